"""What Vuillien et al. report: the posterior of the kernels' weights, and where features lie.

Their method, ``tda-mkl``, is scored with the others in `search`, on random splits like theirs.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from paleoml.core.results import Writer
from paleoml.modelling.cache import remembered
from paleoml.modelling.cells import Cell
from paleoml.studies.shape.config import TOPOLOGICAL
from paleoml.studies.shape.features import Specimen
from paleoml.studies.shape.inputs.data import Collection
from paleoml.studies.shape.outputs import places
from paleoml.studies.shape.problems import ScanProblem

POSTERIOR_DRAWS = 2000


@dataclass(frozen=True)
class Findings:
    """Additions to a training's result."""

    tables: dict[str, pd.DataFrame]
    files: dict[str, Writer]
    drawing: dict[str, Any]


def findings(
    problem: ScanProblem, cell: Cell, data: Collection, specimens: list[Specimen], marked: list[str]
) -> Findings:
    """Fit the paper's method to all specimens, and colour the `marked` ones."""

    def fit_and_sample() -> tuple[Any, np.ndarray]:
        model: Any = problem.model(cell).fit(problem.distances, problem.truth)
        return model, model.sample_weights(problem.distances, problem.truth, POSTERIOR_DRAWS)

    tda_mkl, draws = remembered(("posterior", cell.key), fit_and_sample)
    posterior, names = pd.DataFrame(draws, columns=TOPOLOGICAL), data.labelled["specimen"].tolist()
    found = places.place_table(names, specimens)
    return Findings(
        tables={"weight_posterior": _posterior_table(posterior), "places": found},
        files={
            f"marked/{name.removesuffix('.ply')}.ply": partial(
                places.write_marked, data.files[name], found[found["file"] == name]
            )
            for name in marked
        },
        drawing={
            "distances": problem.distances,
            "tda_mkl": tda_mkl,
            "posterior": posterior,
            "marked": {name: (data.files[name], specimens[names.index(name)]) for name in marked},
        },
    )


def _posterior_table(draws: pd.DataFrame) -> pd.DataFrame:
    """The posterior of each kernel's weight, with its central 90% interval."""
    summary = {
        "mean": draws.mean(),
        "sd": draws.std(),
        "lower": draws.quantile(0.05),
        "upper": draws.quantile(0.95),
    }
    return pd.DataFrame(summary).reset_index(names="kernel")

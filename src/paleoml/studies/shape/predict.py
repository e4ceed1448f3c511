"""Identify a new mesh, or a folder of them."""

from functools import partial
from pathlib import Path

import numpy as np

from paleoml.core import parallel
from paleoml.core.results import Prediction
from paleoml.errors import PaleomlError, listed
from paleoml.io.shapes.meshes import find_meshes
from paleoml.studies.shape.config import PredictOptions
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.studies.shape.model import Identifier

# Each task carries the model, and fewer meshes than this do not repay starting the workers.
_MESHES_PER_TASK = 8


def predict(model: Identifier, source: Path, options: PredictOptions) -> Prediction:
    """A row per mesh, in order of name. A broken mesh among sound ones is ``unknown``."""
    files = find_meshes(source) if source.is_dir() else {source.name: source}
    paths = list(files.values())
    tasks = [paths[at : at + _MESHES_PER_TASK] for at in range(0, len(paths), _MESHES_PER_TASK)]
    found = parallel.run(partial(_measure, model=model), tasks, "Identifying meshes")
    outcomes = dict(zip(files, (each for some in found for each in some), strict=True))
    broken = {name: each for name, each in outcomes.items() if isinstance(each, str)}
    sound = {name: each for name, each in outcomes.items() if isinstance(each, tuple)}
    if not sound:
        raise PaleomlError(next(iter(broken.values())))

    table = model.identify(list(sound), list(sound.values())).set_index("id").reindex(files)
    table.loc[list(broken), "status"] = "unknown"
    table.loc[list(broken), "reason"] = list(broken.values())
    table = table.fillna(dict.fromkeys(["prediction", "candidates", "nearest"], ""))
    notes = [f"Could not read {listed(broken)}: see the reason column."] if broken else []
    return Prediction(table.reset_index(names="id"), notes=notes)


def _measure(paths: list[Path], model: Identifier) -> list[tuple[np.ndarray, float] | str]:
    """Each mesh's measurements, or what is wrong with it."""
    outcomes: list[tuple[np.ndarray, float] | str] = []
    for path in paths:
        try:
            outcomes.append(model.measure(read_surface(path).without_debris()))
        except PaleomlError as error:
            outcomes.append(str(error))
    return outcomes

"""Turn scores into probabilities, from the scores that records get while they are hidden."""

from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from paleoml.bundle.storage import storable
from paleoml.core import parallel
from paleoml.studies.distribution.assemblages import (
    EMPTIED_WEIGHT,
    N_PARTS,
    Assemblages,
    Recommender,
    score_cells,
)

_ABSENT_SITES = 1_000
_ABSENCES_PER_PART = 50_000


@storable("distribution.calibration")
@dataclass
class Calibration:
    """A rising curve from a score to the chance that the taxon is recorded at such a site."""

    scores: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, recorded: np.ndarray, weights: np.ndarray) -> "Calibration":
        """Fit an isotonic curve, joined between the centres of its steps."""
        levels, level = np.unique(scores, return_inverse=True)
        total, found = np.bincount(level, weights), np.bincount(level, weights * recorded)
        # Half a contrary case at either end keeps the curve from claiming certainty.
        found[0] += 0.5
        total[0] += 0.5
        total[-1] += 0.5
        fit = isotonic_regression(found / total, weights=total)
        starts = fit.blocks[:-1]
        return cls(np.add.reduceat(levels * total, starts) / fit.weights, fit.x[starts])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Give the probabilities of these scores."""
        return np.interp(scores, self.scores, self.probabilities)


@dataclass
class HeldOut:
    """Scores from fits that had not seen the cell: each occurrence, and a sample of absences.

    `weights` makes the sample stand for all the absences, and `rows` gives each score's site.
    """

    scores: np.ndarray
    recorded: np.ndarray
    weights: np.ndarray
    rows: np.ndarray

    def calibration(self, subset: np.ndarray | slice = slice(None)) -> Calibration:
        """Fit the curve."""
        return Calibration.fit(self.scores[subset], self.recorded[subset], self.weights[subset])

    def reliability(self) -> np.ndarray:
        """Give the mean probability, share recorded and weight of ten bins of probability.

        Odd sites are judged by a curve fitted to the even ones, and the other way round.
        """
        odd, claimed = self.rows % 2 == 1, np.empty(len(self.scores))
        for half in (odd, ~odd):
            claimed[half] = self.calibration(~half)(self.scores[half])
        bins = np.minimum(claimed * 10, 9).astype(int)
        sums = np.array(
            [np.bincount(bins, self.weights * one) for one in (claimed, self.recorded, 1)]
        )
        sums = sums[:, sums[2] > 0]
        return np.array([sums[0] / sums[2], sums[1] / sums[2], sums[2]])


def hold_out(model: Recommender, sites: Assemblages, seed: int) -> HeldOut:
    """Hide each tenth of the occurrences in turn from a copy of the unfitted `model`."""
    task = partial(_score_part, model, sites, sites.parts(seed), seed)
    cells = pd.concat(parallel.run(task, range(N_PARTS), "Judging each record", threads=True))
    cells = cells.sort_values(["row", "column"], kind="stable")
    recorded = cells["recorded"].to_numpy()
    n_absences = len(sites) * sites.n_taxa - sites.certainty.nnz
    weights = np.where(recorded, 1, n_absences / np.count_nonzero(~recorded))
    weights *= np.where(cells["emptied"], EMPTIED_WEIGHT, 1)
    return HeldOut(cells["score"].to_numpy(), recorded, weights, cells["row"].to_numpy())


def _score_part(
    model: Recommender, sites: Assemblages, parts: np.ndarray, seed: int, part: int
) -> pd.DataFrame:
    """Score one part's occurrences, and some absences."""
    visible = sites.without(parts == part)
    hidden = np.ravel_multi_index(sites.cells, sites.certainty.shape)[parts == part]
    sample = sites.sample(_ABSENT_SITES, seed + part)
    absent = np.flatnonzero(sites.presence[sample].toarray() == 0)
    rng = np.random.default_rng([seed, part])
    absent = rng.choice(absent, min(len(absent), _ABSENCES_PER_PART), replace=False)
    absent = sample[absent // sites.n_taxa] * sites.n_taxa + absent % sites.n_taxa
    cells = np.sort(np.append(hidden, absent))
    rows, columns = np.divmod(cells, sites.n_taxa)
    return pd.DataFrame(
        {
            "row": rows,
            "column": columns,
            "score": score_cells(copy(model).fit(visible), visible, rows, columns),
            "recorded": np.isin(cells, hidden),
            "emptied": (visible.richness[rows] == 0) | (visible.occupancy[columns] == 0),
        }
    )

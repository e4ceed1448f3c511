"""Turn scores into probabilities, from the scores that records get while they are hidden."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from paleoml.core import parallel
from paleoml.modelling.calibration import IsotonicCalibration
from paleoml.modelling.threshold import lowest_safe_score
from paleoml.studies.distribution.methods.assemblages import (
    EMPTIED_WEIGHT,
    N_PARTS,
    Assemblages,
    outside_range,
)
from paleoml.studies.distribution.methods.recommender import Recommender

# Absences are nearly all of a table's cells, and a sample of this size stands for them well.
_ABSENT_SITES = 1_000
_ABSENCES_PER_PART = 50_000


def score_while_hidden(model: Recommender, sites: Assemblages, seed: int) -> pd.DataFrame:
    """Score each occurrence while its tenth is hidden, and a sample of the absences with it.

    The result has ``row``, ``column``, ``score``, ``recorded``, ``outside_age_range``, and a
    ``weight`` that makes the sample stand for all the absences.
    """
    task = partial(_score_part, model, sites, sites.parts(seed), seed)
    cells = pd.concat(parallel.run(task, range(N_PARTS), "Judging each record"))
    cells = cells.sort_values(["row", "column"], kind="stable", ignore_index=True)
    n_absences = len(sites) * sites.n_taxa - sites.certainty.nnz
    weights = np.where(cells["recorded"], 1, n_absences / (~cells["recorded"]).sum())
    return cells.assign(weight=weights * np.where(cells.pop("emptied"), EMPTIED_WEIGHT, 1))


def calibration_of(cells: pd.DataFrame) -> IsotonicCalibration:
    """Fit the curve from a score to the chance that the taxon is recorded at such a site."""
    return IsotonicCalibration.fit(
        *(cells[one].to_numpy() for one in ("score", "recorded", "weight"))
    )


def sure_scores(cells: pd.DataFrame, threshold: float, level: float) -> tuple[float, float]:
    """Give the scores up to which an absence is ``ok``, and from which a recommendation is.

    Each answer must have a probability of `level`, and there must be enough such answers among
    the held-out cells to show that the promise holds.
    """
    scores, recorded = cells["score"].to_numpy(float), cells["recorded"].to_numpy()
    probability, weights = calibration_of(cells)(scores), cells["weight"].to_numpy()[None]
    in_range = ~cells["outside_age_range"].to_numpy()
    absent = np.where(
        in_range & (scores < threshold) & (probability <= 1 - level), -scores, -np.inf
    )
    present = np.where(in_range & (scores >= threshold) & (probability >= level), scores, -np.inf)
    return (
        -lowest_safe_score(absent, recorded, weights, level),
        lowest_safe_score(present, ~recorded, weights, level),
    )


def at_unseen_sites(
    cells: pd.DataFrame, threshold: float, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give each cell its probability, and whether it is ``ok``, by the other half of the sites."""
    odd, scores = cells["row"].to_numpy() % 2 == 1, cells["score"].to_numpy()
    claimed, is_ok = np.empty(len(cells)), np.empty(len(cells), dtype=bool)
    for half in (odd, ~odd):
        claimed[half] = calibration_of(cells[~half])(scores[half])
        low, high = sure_scores(cells[~half], threshold, level)
        is_ok[half] = (scores[half] <= low) | (scores[half] >= high)
    return claimed, is_ok & ~cells["outside_age_range"].to_numpy()


def reliability(cells: pd.DataFrame, claimed: np.ndarray) -> np.ndarray:
    """Give the mean probability, share recorded and weight of ten bins of probability."""
    bins = np.minimum(claimed * 10, 9).astype(int)
    sums = np.array(
        [np.bincount(bins, cells["weight"] * one) for one in (claimed, cells["recorded"], 1)]
    )
    sums = sums[:, sums[2] > 0]
    return np.array([sums[0] / sums[2], sums[1] / sums[2], sums[2]])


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
            "score": clone(model).fit(visible).score_cells(visible, rows, columns),
            "recorded": np.isin(cells, hidden),
            "outside_age_range": outside_range(sites.ages[rows], visible.age_ranges()[columns]),
            "emptied": (visible.richness[rows] == 0) | (visible.occupancy[columns] == 0),
        }
    )

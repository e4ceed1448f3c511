"""The paper's eleven measures of a factorisation, with its pseudo-cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paleoml.studies.distribution.methods.assemblages import Assemblages, outside_range
from paleoml.studies.distribution.methods.recommender import PRESENT_SCORE, Recommender
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation, factorise

SURE = 0.9
"""The certainty from which an occurrence is a true positive."""

_MEANS = ["positive_score", "negative_score", "auc_plus"]
_SDS = [f"{name}_sd" for name in _MEANS]
MEASURES = ["added_share", "mean_score", "mae_all", "mae_taxa", "mae_sites", "auc_all"]
MEASURES += _MEANS + _SDS

# The paper hides ten true positives, ten times.
_REPEATS = _DRAWN = 10
_MOST_NEGATIVES = 300_000
_WARM_ITERATIONS = 2


@dataclass
class Truths:
    """True positives and negatives, and the draws from them that every grid cell shares.

    `positives` and `drawn_positives` are positions in `Assemblages.cells`; `negatives` holds rows
    and columns, which `drawn_negatives` indexes. `dated` is false where no age rules a taxon out,
    and every absence stands in for a true negative.
    """

    positives: np.ndarray
    negatives: np.ndarray
    n_negatives: int
    drawn_positives: np.ndarray
    drawn_negatives: np.ndarray
    dated: bool


def find_truths(sites: Assemblages, seed: int) -> Truths:
    """Take sure records as true positives, and sites outside a taxon's ages as true negatives."""
    rng = np.random.default_rng(seed)
    positives = np.flatnonzero(sites.certainty.data >= np.float32(SURE))
    if len(positives) < _DRAWN:
        positives = np.arange(sites.certainty.nnz)
    negatives, count = _negatives(sites, rng, by_age=True)
    if not (dated := count >= _DRAWN):
        negatives, count = _negatives(sites, rng, by_age=False)
    size = min(_DRAWN, len(positives) // 4, negatives.shape[1])
    drawn = [
        np.array([rng.choice(pool, size, replace=False) for _ in range(_REPEATS)])
        for pool in (positives, negatives.shape[1])
    ]
    return Truths(positives, negatives, count, drawn[0], drawn[1], dated)


def _negatives(
    sites: Assemblages, rng: np.random.Generator, by_age: bool
) -> tuple[np.ndarray, int]:
    """Count the negatives, and list them: all, or an even sample where they are millions."""
    ranges, found, count = sites.age_ranges(), [], 0
    step = len(sites) * sites.n_taxa // (10 * _MOST_NEGATIVES) * 10 + 1
    for block in sites.blocks():
        some = sites[block]
        negative = outside_range(some.ages[:, None], ranges) | (not by_age)
        negative[some.cells] = False
        cells = np.flatnonzero(negative)
        count += len(cells)
        if step > 1:
            cells = np.sort(rng.choice(cells, -(-len(cells) // step), replace=False))
        found.append(cells + block.start * sites.n_taxa)
    return np.array(np.divmod(np.concatenate(found), sites.n_taxa)), count


def area_under_curve(positive: np.ndarray, negative: np.ndarray) -> float:
    """Give the chance that a positive outscores a negative, with ties counted as half.

    >>> area_under_curve(np.array([0.9, 0.3]), np.array([0.3, 0.1]))
    0.875

    A fit that could not be solved has no scores to rank:

    >>> area_under_curve(np.array([np.nan, 0.3]), np.array([0.3, 0.1]))
    nan
    """
    if not (np.isfinite(positive).all() and np.isfinite(negative).all()):
        return np.nan
    negative = np.sort(negative)
    below = np.searchsorted(negative, positive) + np.searchsorted(negative, positive, "right")
    return float(below.mean() / (2 * len(negative)))


def paper_measures(
    models: Sequence[WeightedFactorisation], sites: Assemblages, truths: Truths
) -> list[dict[str, float]]:
    """Give the eleven measures and `added_share` of models that were fitted together to `sites`."""
    tested = _pseudo_cross_validation(models, sites, truths)
    return [
        _reconstruction(model, sites, truths) | own
        for model, own in zip(models, tested, strict=True)
    ]


def added_share(model: Recommender, sites: Assemblages) -> float:
    """Count the unrecorded taxa that a model calls present, as a share of the occurrences."""
    added = 0
    for block in sites.blocks():
        is_called = model.transform(sites[block]) >= PRESENT_SCORE
        added += int(is_called.sum() - is_called[sites[block].cells].sum())
    return added / sites.certainty.nnz


def _reconstruction(
    model: WeightedFactorisation, sites: Assemblages, truths: Truths
) -> dict[str, float]:
    total = error = site_error = added = 0.0
    by_taxon, recorded, negative = np.zeros(sites.n_taxa), [], []
    for block in sites.blocks():
        some = sites[block]
        scores, values = model.transform(some), some.certainty.toarray()
        excess = np.round(scores) - np.round(values)
        total += scores.sum(dtype=float)
        error += np.abs(scores - values).sum(dtype=float)
        site_error += np.abs(excess.sum(axis=1)).sum(dtype=float)
        by_taxon += excess.sum(axis=0)
        recorded.append(scores[some.cells])
        added += np.count_nonzero(scores >= PRESENT_SCORE) - (recorded[-1] >= PRESENT_SCORE).sum()
        run = slice(*np.searchsorted(truths.negatives[0], [block.start, block.stop]))
        negative.append(scores[truths.negatives[0, run] - block.start, truths.negatives[1, run]])
    n_cells = len(sites) * sites.n_taxa
    return {
        "added_share": float(added / sites.certainty.nnz),
        "mean_score": float(total / n_cells),
        "mae_all": float(error / n_cells),
        "mae_taxa": float(np.abs(by_taxon).mean()),
        "mae_sites": float(site_error / len(sites)),
        "auc_all": area_under_curve(
            np.concatenate(recorded)[truths.positives], np.concatenate(negative)
        ),
    }


def _pseudo_cross_validation(
    models: Sequence[WeightedFactorisation], sites: Assemblages, truths: Truths
) -> list[dict[str, float]]:
    """Hide ten true positives, refit, and score them against ten true negatives, ten times.

    The refits differ little, so they carry on from one fit that saw none of the hundred. That
    takes a third of the work, and no refit learns of what is hidden from it.
    """
    start, sweeps, cells = None, None, np.array(sites.cells)
    repeats: list[list[tuple[float, float, float]]] = [[] for _ in models]
    if truths.drawn_positives.size < 0.1 * sites.certainty.nnz:
        _, start = factorise(models, sites.without(truths.drawn_positives.ravel()))
        sweeps = min(_WARM_ITERATIONS, models[0].iterations)
    for hidden, drawn in zip(truths.drawn_positives, truths.drawn_negatives, strict=True):
        site_factors, taxon_factors = factorise(models, sites.without(hidden), start, sweeps)
        for at, own in enumerate(repeats):
            positive, negative = (
                (site_factors[rows, :, at] * taxon_factors[columns, :, at]).sum(axis=1)
                for rows, columns in (cells[:, hidden], truths.negatives[:, drawn])
            )
            own.append((positive.mean(), negative.mean(), area_under_curve(positive, negative)))
    return [
        dict(zip(_MEANS + _SDS, [*np.mean(own, axis=0), *np.std(own, axis=0, ddof=1)], strict=True))
        for own in repeats
    ]

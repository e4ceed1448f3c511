"""How far beyond its records a taxon's range may reach, given how well each age is sampled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from paleoml.modelling.spatial import great_circle_km
from paleoml.studies.distribution.methods.assemblages import Assemblages

# Finer steps of age than these change no bound visibly, and cost memory for each taxon.
_MOST_STEPS = 1_000
# A site further than this from all of a taxon's finds is on another landmass or in another
# biome, and says nothing of when the taxon lived.
_REACH_KM = 2_000
_CELL_DEGREES = 5
# Taxa wane towards the ends of their ranges, so only the last few finds tell the rate there.
_LAST_FINDS = 5
_TAXA_PER_BLOCK = 500


def chance_of_gap(gap: np.ndarray, span: np.ndarray, n_finds: np.ndarray) -> np.ndarray:
    r"""Give the chance that a taxon that was there left no record in this much sampling.

    With :math:`n` finds in sampling :math:`S`, a gap :math:`G` has the chance
    :math:`(1 + G / S)^{-n}` (Strauss and Sadler 1989, Mathematical Geology 21, 411-427).

    >>> float(chance_of_gap(np.array(10), np.array(10), np.array(3)))
    0.125
    """
    return (1 + np.maximum(gap, 0) / span) ** -n_finds.astype(float)


@dataclass
class Sampling:
    """The chances of finding each taxon, added up from the youngest site to the oldest.

    A site offers as many chances as it has taxa. Measuring gaps in chances, not in years, allows
    for uneven sampling (Marshall 1997, Paleobiology 23, 165-173).

    Attributes
    ----------
    steps
        The sites' middle ages, youngest first.
    chances
        The chances at sites younger than each step, and at all sites, with a row for each taxon
        or one for all.
    per_find
        The chances that a typical taxon needs for one find. Every taxon is credited with one
        more find in that much more sampling, which gives even a single record its bounds.
    """

    steps: np.ndarray
    chances: np.ndarray
    per_find: float = 1.0

    @classmethod
    def of(cls, sites: Assemblages, *, regional: bool = True) -> "Sampling":
        """Measure the sampling, for each taxon in its own region if `regional`."""
        middle = sites.ages.mean(axis=1)
        dated = np.flatnonzero(np.isfinite(middle))
        steps = np.unique(middle[dated]) if len(dated) else np.zeros(1)
        steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MOST_STEPS).round().astype(int))]
        cell, reached = np.zeros(len(sites), dtype=int), np.ones((1, 1), dtype=np.float32)
        if regional:
            cell, reached = _regions(sites)
        step = np.searchsorted(steps, middle[dated]) + 1
        shape = reached.shape[1], len(steps) + 1
        offered = sparse.csr_array((sites.richness[dated], (cell[dated], step)), shape, "float32")
        sampling = cls(steps, np.cumsum(reached @ offered, axis=1))
        ends, n_finds = sites.middle_age_ranges(), sites.dated_occupancy
        spans = sampling.span(np.arange(sites.n_taxa), ends) - 1
        if (enough := n_finds > 2).any():
            sampling.per_find = max(float(np.median(spans[enough] / n_finds[enough])), 1.0)
        return sampling

    def younger_than(self, taxa: np.ndarray, ages: np.ndarray, *, or_equal: bool) -> np.ndarray:
        """Give each taxon's chances at sites younger than an age."""
        step = np.searchsorted(self.steps, ages)
        if or_equal:
            step = np.where(self._is_step(ages, step), step + 1, step)
        return self.chances[taxa if len(self.chances) > 1 else 0, step]

    def _is_step(self, ages: np.ndarray, step: np.ndarray) -> np.ndarray:
        is_thinned = len(self.steps) == _MOST_STEPS
        found = self.steps[np.minimum(step, len(self.steps) - 1)]
        return (step < len(self.steps)) & (is_thinned | (found == ages))

    def span(self, taxa: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Give the chances between a taxon's `ends`, which are (oldest, youngest)."""
        oldest = self.younger_than(taxa, ends[..., 0], or_equal=True)
        return oldest - self.younger_than(taxa, ends[..., 1], or_equal=False) + self.per_find

    def chance_alive(
        self, taxa: np.ndarray, ends: np.ndarray, n_finds: np.ndarray, ages: np.ndarray
    ) -> np.ndarray:
        """Give the chance of so long a gap between a taxon's finds and a site of these `ages`."""
        before = self.younger_than(taxa, ages[..., 1], or_equal=False)
        before = before - self.younger_than(taxa, ends[..., 0], or_equal=True)
        after = self.younger_than(taxa, ends[..., 1], or_equal=False)
        after = after - self.younger_than(taxa, ages[..., 0], or_equal=True)
        is_dated = np.isfinite(ends[..., 0]) & np.isfinite(ages[..., 0])
        gap = np.where(is_dated, np.maximum(before, after), 0)
        return chance_of_gap(gap, self.span(taxa, ends), n_finds)


def plausible_ranges(sites: Assemblages, level: float = 0.95) -> np.ndarray:
    r"""Give one-sided bounds on each taxon's origin and extinction, in the unit of the ages.

    A range reaches a time :math:`x` beyond its last find with the posterior density

    .. math:: p(x) \propto e^{-x / D} (1 + G(x) / S)^{-n - 1}

    where :math:`G(x)` is the barren sampling up to there, :math:`S` the sampling that gave the
    last :math:`n` finds, and :math:`D` the mean duration of the table's taxa. The second factor is
    the slope of `chance_of_gap`. The first is a constant risk of extinction (Van Valen 1973),
    which alone bounds a range that runs past the table's oldest or youngest site.

    Returns
    -------
    ndarray of shape (n_taxa, 2)
        The oldest and the youngest plausible age. NaN for a taxon with no dated site.

    Examples
    --------
    Each of these taxa is found at ten sites in a row, which lie a million years apart:

    >>> age = np.arange(40.0)
    >>> finds = age[:, None] // 10 == np.arange(4)
    >>> sites = Assemblages.of(finds, ages=np.column_stack([age, age]))
    >>> plausible_ranges(sites)[1].round()
    array([23.,  6.])
    """
    sampling, observed = Sampling.of(sites), sites.age_ranges()
    duration = _mean_duration(sites, sampling)
    rows, columns = sites.cells
    finds = pd.DataFrame({"taxon": columns, "age": sites.ages.mean(axis=1)[rows]}).dropna()
    finds["step"] = np.searchsorted(sampling.steps, finds["age"])
    chances = np.diff(sampling.chances, axis=1)
    oldest = _bound(finds, sampling.steps, chances, sampling.per_find, duration, level)
    # The youngest bound is the oldest of the same table with time reversed.
    finds["step"] = len(sampling.steps) - 1 - finds["step"]
    steps, chances = -sampling.steps[::-1], chances[:, ::-1]
    youngest = -_bound(finds, steps, chances, sampling.per_find, duration, level)
    return np.column_stack(
        [np.maximum(oldest, observed[:, 0]), np.minimum(np.maximum(youngest, 0), observed[:, 1])]
    )


def _mean_duration(sites: Assemblages, sampling: Sampling) -> float:
    """Divide the time that taxa lived by the ends that the table shows, as in survival analysis."""
    ends, n_finds = sites.middle_age_ranges(), sites.dated_occupancy
    taxa = np.flatnonzero(n_finds >= min(_LAST_FINDS, n_finds.max()))
    ends, n_finds = ends[taxa], n_finds[taxa]
    # The finds of a taxon span this share of its range, on average.
    lived = (ends[:, 0] - ends[:, 1]) * (n_finds + 1) / np.maximum(n_finds - 1, 1)
    n_ends = 0.0
    for edge in sampling.steps[[0, -1]]:
        chance = sampling.chance_alive(taxa, ends, n_finds, np.full(ends.shape, edge))
        n_ends += (1 - chance).sum() / 2
    widths = np.nan_to_num(sites.ages[:, 0] - sites.ages[:, 1])
    return float(max(np.nansum(lived) / max(n_ends, 0.5), widths.mean(), 1e-9))


def _bound(
    finds: pd.DataFrame,
    steps: np.ndarray,
    chances: np.ndarray,
    per_find: float,
    duration: float,
    level: float,
) -> np.ndarray:
    """Give the `level` quantile of each taxon's end, towards the last of the `steps`."""
    by_taxon = finds.groupby("taxon")["step"]
    last = finds[by_taxon.rank(method="min", ascending=False) <= _LAST_FINDS].groupby("taxon")
    ends = last["step"].agg(["min", "max", "size"])
    bounds = np.full(len(chances), np.nan)
    for start in range(0, len(ends), _TAXA_PER_BLOCK):
        some = ends.iloc[start : start + _TAXA_PER_BLOCK]
        (first, final, n_finds), row = some.to_numpy().T, np.arange(len(some))
        offered = chances[some.index].astype(float)
        total = offered.cumsum(axis=1)
        span = total[row, final] - total[row, first] + offered[row, first] + per_find
        gaps = chance_of_gap(total - total[row, final, None], span[:, None], n_finds[:, None] + 1)
        # The chance that the range lasts until each step, and the weight of its ending after it.
        lasts = np.exp(-np.maximum(steps - steps[final, None], 0) / duration)
        weights = -np.diff(lasts, axis=1, append=0) * gaps
        before = weights.cumsum(axis=1)
        wanted = level * before[:, -1]
        step = (before < wanted[:, None]).sum(axis=1)
        left = wanted - before[row, step] + weights[row, step]
        bounds[some.index] = steps[final] - duration * np.log(
            lasts[row, step] - left / gaps[row, step]
        )
    return bounds


def _regions(sites: Assemblages) -> tuple[np.ndarray, np.ndarray]:
    """Give each site its cell of a grid, and mark the cells within reach of each taxon's finds."""
    corners = np.nan_to_num(np.floor(sites.lonlat / _CELL_DEGREES), nan=np.inf)
    corners, cell = np.unique(corners, axis=0, return_inverse=True)
    located = np.isfinite(corners).all(axis=1)
    centres = np.clip((corners[located] + 0.5) * _CELL_DEGREES, [-360, -90], [360, 90])
    near = np.ones((len(corners), len(corners)), dtype=np.float32)
    near[np.ix_(located, located)] = great_circle_km(centres, centres) <= _REACH_KM
    # A site with no position counts for every taxon, but widens the region of none.
    near[np.ix_(~located, located)] = 0
    rows, columns = sites.cells
    found = sparse.csr_array((np.ones(len(rows)), (columns, cell[rows])), (sites.n_taxa, len(near)))
    return cell, (found @ near > 0).astype(np.float32)

"""Judge a method by how much ground must be walked to reach a site that it never saw.

A site's *area share* is the share of the map that scores at least as high as its pixel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paleoml.core import parallel
from paleoml.modelling.spatial import great_circle_km, nearest_km
from paleoml.spatial_folds import BufferedSpatialKFold
from paleoml.studies.prospecting.candidates import Candidate, Mask

MAX_SINGLE_FOLDS = 24
_N_REGIONS = 12
_CHOOSING_PIXELS = 10_000
_SMALLEST_SHARE = 0.001
_CLEAR_LEAD = 2.0  # standard errors

Shares = NDArray[np.float64]


@dataclass(frozen=True)
class Folds:
    """For each fold, masks over the searched places: the sites it tests, and all it withholds."""

    is_site: Mask
    is_non_locality: Mask
    tested: Mask
    withheld: Mask
    n_localities: int

    @classmethod
    def around(
        cls, lonlat: NDArray, is_site: Mask, is_non_locality: Mask, buffer_m: float
    ) -> "Folds":
        """A fold for each site or, where there are many, for each of a dozen compact regions."""
        sites = np.flatnonzero(is_site)
        groups = list(sites[:, None])
        if len(sites) > MAX_SINGLE_FOLDS:
            regions = BufferedSpatialKFold(_N_REGIONS, buffer_km=0).split(lonlat[sites])
            groups = [sites[test] for _, test in regions]
        tested = np.array([np.isin(np.arange(len(lonlat)), group) for group in groups])
        near = [1000 * nearest_km(lonlat, lonlat[group])[0][:, 0] <= buffer_m for group in groups]
        n_localities = _count_localities(lonlat[sites], buffer_m)
        return cls(is_site, is_non_locality, tested, tested | np.array(near), n_localities)

    @property
    def unlearnable(self) -> Mask:
        """The sites whose fold leaves no other site to learn from."""
        is_empty = ~(self.is_site & ~self.withheld).any(axis=1)
        return (is_empty @ self.tested)[self.is_site]


@dataclass(frozen=True)
class Evaluation:
    """Held-out area shares of the sites, and the candidate that is best on all of them.

    Attributes
    ----------
    shares
        An array of (candidates, sites).
    nested
        Each site's share under the candidate that was chosen without it or its neighbours.
    """

    shares: Shares
    nested: Shares
    chosen: int


def evaluate(candidates: Sequence[Any], n_eligible: int, folds: Folds) -> Evaluation:
    """Hold out each fold. Only the first `n_eligible` candidates can be chosen."""
    numbers = range(len(folds.tested))
    singles = parallel.run(
        partial(_area_shares, candidates, folds, None), [(n,) for n in numbers], threads=True
    )
    shares = np.fmin.reduce(singles)
    nested = shares[0].copy()
    if n_eligible > 1:
        # A fit without folds i and j tests j inside outer fold i, and i inside outer fold j.
        pairs = list(combinations(numbers, 2))
        task = partial(_area_shares, candidates[:n_eligible], folds, _CHOOSING_PIXELS)
        inner = np.full((len(numbers), n_eligible, len(nested)), np.nan)
        for pair, found in zip(
            pairs, parallel.run(task, pairs, "Comparing methods", threads=True), strict=True
        ):
            inner[list(pair)] = np.fmin(inner[list(pair)], found)
        for number in numbers:
            own = folds.tested[number, folds.is_site]
            others = ~folds.withheld[number, folds.is_site]
            nested[own] = shares[choose(inner[number][:, others]), own]
    return Evaluation(shares, nested, choose(shares[:n_eligible]))


def ranking_skill(shares: Shares) -> Shares:
    """The share of sites found, averaged over budgets from 0.1% to 100% on a logarithmic scale."""
    return np.log(np.maximum(shares, _SMALLEST_SHARE)) / np.log(_SMALLEST_SHARE)


def choose(shares: Shares) -> int:
    """The first candidate, unless others lead it clearly: a few sites rank methods poorly."""
    n_sites = shares.shape[1]
    if n_sites < 5:
        return 0
    leads = ranking_skill(shares) - ranking_skill(shares[0])
    margins = leads.mean(axis=1) - _CLEAR_LEAD * leads.std(axis=1, ddof=1) / np.sqrt(n_sites)
    return int(np.argmax(np.where(margins > 0, leads.mean(axis=1), 0)))


def _count_localities(lonlat: NDArray, buffer_m: float) -> int:
    """How many sites remain when they are thinned until none is within the buffer of another."""
    count = 0
    while len(lonlat):
        lonlat = lonlat[1000 * great_circle_km(lonlat[:1], lonlat)[0] > buffer_m]
        count += 1
    return count


def _area_shares(
    candidates: Sequence[Candidate], folds: Folds, n_pixels: int | None, held_out: tuple[int, ...]
) -> Shares:
    """An array of (candidates, sites) for one split, with NaN for the sites it does not test."""
    known = ~folds.withheld[list(held_out)].any(axis=0)
    tested = folds.tested[list(held_out)].any(axis=0)
    shares = np.tile(np.where(tested, 1.0, np.nan), (len(candidates), 1))
    if (known & folds.is_site).any():
        candidate: Any
        for row, candidate in zip(shares, candidates, strict=True):
            scorer = candidate.fit(known & folds.is_site, known & folds.is_non_locality)
            everywhere = np.sort(candidate.rank(scorer, candidate.pixels.sample[:, :n_pixels]))
            at_sites = candidate.rank(scorer, candidate.pixels.places[:, tested])
            # Ties count against the site, also when rounding has split them.
            row[tested] = 1 - np.searchsorted(everywhere, at_sites - 1e-6) / len(everywhere)
    return shares[:, folds.is_site]

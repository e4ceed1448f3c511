"""Prediction intervals that suit each list: its length, its make-up, and its share of new taxa."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from paleoml.bundle.storage import storable
from paleoml.modelling.calibration import conformal_quantile
from paleoml.studies.climate.methods.lists import Floats, Rows

COVERAGE = 0.9
# A 90% quantile of fewer errors than this rests on under ten of them.
_FEWEST_ERRORS = 100
# The share of the mean squared error that every list keeps, so that no fit promises too much.
_FLOOR = 0.25


@storable("climate.errors")
@dataclass
class Errors:
    """Held-out lists, each with its squared error, length, distance and block of sites.

    An interval must hold in each of the `strata`, such as lists thinned in different ways.
    """

    squares: Floats
    sizes: Floats
    distances: Floats
    units: Rows
    strata: np.ndarray


@storable("climate.error-bound")
@dataclass
class ErrorBound:
    """The squared error that 90% of lists stay under, by normalised conformal prediction.

    It is ``q(n) (a + b / n + c d)`` for a list of n taxa at the distance d from the nearest modern
    site. The `coefficients` a, b and c are fitted to held-out squared errors, and q is the quantile
    of their ratio to that fit among lists of about the same length (Papadopoulos et al. 2008).
    """

    coefficients: Floats
    sizes: Floats
    quantiles: Floats

    @classmethod
    def fit(cls, errors: Errors, beyond: "ErrorBound | None" = None) -> "ErrorBound":
        """Learn the bound, or what must be added to the bound `beyond` for these lists.

        An addition has no constant term: the quirks of new taxa average out in a long list, and
        what they have in common shows in its distance.
        """
        terms, squares = _terms(errors.sizes, errors.distances), errors.squares
        if beyond is not None:
            terms[:, 0] = 0
        even = np.array([1.0, 0, 0] if beyond is None else [0, 1.0, 0])
        even *= squares.mean() / (terms @ even).mean()
        coefficients = (1 - _FLOOR) * nnls(terms, squares)[0] + _FLOOR * even
        if beyond is not None:
            squares = (squares - beyond(errors.sizes, errors.distances)).clip(0)
        scores = squares / (terms @ coefficients).clip(np.finfo(float).tiny)
        sizes, quantiles = length_steps(errors.sizes), []
        for stratum in np.unique(errors.strata):
            own = np.flatnonzero(errors.strata == stratum)
            groups = [own[near] for near in nearest_in_length(errors.sizes[own], sizes)]
            # Neighbours, and the thinned copies of one site, are not independent.
            n_units = len(np.unique(errors.units[own]))
            quantiles.append([conformal_quantile(scores[g], COVERAGE, n_units) for g in groups])
        return cls(coefficients, sizes, np.max(quantiles, axis=0))

    def __call__(self, sizes: Floats, distances: Floats) -> Floats:
        """Give the bound for these lists."""
        quantiles = np.interp(sizes, self.sizes, self.quantiles)
        return quantiles * (_terms(sizes, distances) @ self.coefficients)


def length_steps(found: Floats) -> Floats:
    """Pick some lengths of list that span those found."""
    return np.unique(np.geomspace(found.min(), found.max(), 16).round())


def nearest_in_length(found: Floats, sizes: Floats) -> np.ndarray:
    """For each of the `sizes`, mark enough of the lists that are nearest to it in length."""
    wanted = min(len(found), max(_FEWEST_ERRORS, len(found) // 25))
    gaps = np.abs(np.log(found) - np.log(sizes)[:, None])
    return gaps <= np.partition(gaps, wanted - 1, axis=1)[:, [wanted - 1]]


def sample_coverage(n_specimens: ArrayLike, n_singletons: ArrayLike) -> Floats:
    """Estimate the chance that one more specimen is of a taxon already found (Good 1953).

    It is ``1 - f1 / n`` for n specimens, with f1 taxa found once. One is added to both, so that a
    handful of specimens without a singleton does not pass for a complete fauna.

    >>> sample_coverage([9, 999], [4, 0]).tolist()
    [0.5, 0.999]
    """
    return 1 - np.add(n_singletons, 1) / np.add(n_specimens, 1)


def _terms(sizes: Floats, distances: Floats) -> Floats:
    return np.column_stack([np.ones(len(sizes)), 1 / sizes, distances])

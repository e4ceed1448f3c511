"""How well a map ranks the ground where fossils were found."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc

from paleoml.modelling.guessing import Guessing
from paleoml.modelling.spatial import great_circle_km

_SMALLEST_SHARE = 0.001
_TEST_LEVEL = 0.01  # as in the other studies

#: For each site, the share of the map that scores at least as high as its pixel.
Shares = NDArray[np.float64]


def area_shares(at_sites: NDArray, everywhere: NDArray) -> Shares:
    """The share of the scores `everywhere` that reach each site's. Ties count against the site.

    >>> area_shares(np.array([0.9, 0.2]), np.array([0.1, 0.2, 0.5, 1.0])).tolist()
    [0.25, 0.75]
    """
    # The margin keeps ties that rounding has split.
    return 1 - np.searchsorted(np.sort(everywhere), at_sites - 1e-6) / len(everywhere)


def is_found(shares: Shares, budget_percent: float) -> NDArray[np.bool_]:
    """Which sites lie in the best `budget_percent` of the map."""
    return (100 * shares).round(8) <= budget_percent


def ranking_skill(shares: Shares) -> Shares:
    """The share of sites found, averaged over budgets from 0.1% to 100% on a logarithmic scale."""
    return np.log(np.maximum(shares, _SMALLEST_SHARE)) / np.log(_SMALLEST_SHARE)


def localities(lonlat: NDArray, buffer_m: float) -> NDArray[np.intp]:
    """Number the localities: each is a site with the unnumbered ones within `buffer_m` of it.

    Neighbouring sites succeed or fail together, so intervals and tests count localities.

    >>> localities(np.array([[0, 0], [1, 0], [0.001, 0]]), buffer_m=250).tolist()
    [0, 1, 0]
    """
    numbers = np.full(len(lonlat), -1)
    for site in range(len(lonlat)):
        if numbers[site] < 0:
            is_near = 1000 * great_circle_km(lonlat[[site]], lonlat)[0] <= buffer_m
            numbers[is_near & (numbers < 0)] = numbers.max() + 1
    return numbers


def against_random_ground(shares: Shares, localities: NDArray[np.intp]) -> Guessing:
    r"""Test held-out shares against those of a random map, which are uniform from 0 to 1.

    This is Fisher's (1932) combination: for :math:`n` independent shares,
    :math:`-\sum \log s_i` has a gamma distribution of shape :math:`n`. Each locality counts once,
    with the mean over its sites. Two localities on like ground teach the model each other, so
    they are counted as :math:`n/2` pairs. A sign test would ignore how small the shares are, and
    would fail a perfect map of five localities.

    >>> against_random_ground(np.array([0.01, 0.002, 0.04, 0.03]), np.arange(4)).beaten
    True
    """
    surprises = -np.log(np.maximum(shares, _SMALLEST_SHARE))
    total = (surprises / np.bincount(localities)[localities]).sum()
    n_localities = len(set(localities))
    if n_localities > 1 and gammaincc(n_localities / 2, total / 2) < _TEST_LEVEL:
        return Guessing(True, "Held-out sites were reached sooner than on random ground.")
    return Guessing(
        False, "Do not rely on this map: the model could not be shown to do better than guessing."
    )

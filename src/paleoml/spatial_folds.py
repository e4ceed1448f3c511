"""Cross-validation that keeps neighbouring sites apart."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree
from sklearn.model_selection import BaseCrossValidator

from paleoml.modelling.spatial import EARTH_RADIUS_KM, unit_vectors


class BufferedSpatialKFold(BaseCrossValidator):
    """Hold out one compact region at a time, and a margin around it.

    The sites are cut into `n_splits` regions with equal numbers of sites, by
    repeated cuts across the longest axis. Each site is tested once. Sites within
    `buffer_km` of a test site are left out of that fold's training set, because
    near neighbours would give the answer away (Roberts et al. 2017, Ecography 40).

    Parameters
    ----------
    n_splits : int
        The number of regions.
    buffer_km : float
        The margin. At 0, only sites at the very place of a test site are left out.

    Notes
    -----
    Give the coordinates as `groups`, as in ``search.fit(X, y, groups=lonlat)``.
    Without `groups`, `X` itself is taken for the coordinates.

    Examples
    --------
    >>> lonlat = [[lon, 0] for lon in range(6)]
    >>> for train, test in BufferedSpatialKFold(2, buffer_km=150).split(lonlat):
    ...     print(train, test)
    [4 5] [0 1 2]
    [0 1] [3 4 5]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(self, n_splits: int = 5, buffer_km: float = 100.0):
        self.n_splits = n_splits
        self.buffer_km = buffer_km

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    def split(
        self, X: ArrayLike, y: object = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Yield the training and the test rows of each fold."""
        points = unit_vectors(X if groups is None else groups)
        if not 2 <= self.n_splits <= len(points):
            raise ValueError(f"Cannot cut {len(points)} sites into {self.n_splits} regions.")
        # The tree's bound is exclusive; the extra 6 mm makes a buffer of 0 catch a shared place.
        reach = 2 * np.sin(min(self.buffer_km / EARTH_RADIUS_KM, np.pi) / 2) + 1e-9
        for test in _regions(points, np.arange(len(points)), self.n_splits):
            chords, _ = KDTree(points[test]).query(points, distance_upper_bound=reach)
            train = np.flatnonzero(np.isinf(chords))
            if not len(train):
                raise ValueError(
                    f"A buffer of {self.buffer_km:g} km leaves no site to train on. "
                    "Use a smaller buffer_km."
                )
            yield train, test


def neighbourhoods(lonlat: ArrayLike, count: int = 50) -> NDArray[np.intp]:
    """Number compact blocks of sites, for a test or an interval that needs independent units.

    With fewer sites than `count`, or with unknown positions, each site is its own block.

    >>> neighbourhoods([[0, 0], [1, 0], [40, 0], [41, 0]], 2).tolist()
    [0, 0, 1, 1]
    """
    lonlat = np.asarray(lonlat, dtype=float)
    blocks = np.arange(len(lonlat))
    if len(lonlat) > count and np.isfinite(lonlat).all():
        for number, rows in enumerate(_regions(unit_vectors(lonlat), blocks.copy(), count)):
            blocks[rows] = number
    return blocks


def _regions(
    points: NDArray[np.float64], rows: NDArray[np.intp], count: int
) -> Iterator[NDArray[np.intp]]:
    if count == 1:
        yield np.sort(rows)
        return
    centred = points[rows] - points[rows].mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    # An eigenvector's sign and last digits depend on the LAPACK build; the folds must not.
    axis *= np.sign(axis[np.abs(axis).argmax()])
    ordered = rows[np.argsort((centred @ axis).round(10), kind="stable")]
    cut = len(rows) * (count // 2) // count
    yield from _regions(points, ordered[:cut], count // 2)
    yield from _regions(points, ordered[cut:], count - count // 2)

"""Distances and neighbours on the Earth.

Coordinates are arrays of shape ``(n, 2)``: longitude, then latitude, in degrees.
Everything works on the sphere, so the poles and the date line need no care.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

EARTH_RADIUS_KM = 6371.0088


def great_circle_km(lonlat: ArrayLike, others: ArrayLike) -> NDArray[np.float64]:
    """Measure the distance from each point to each of the others.

    Returns
    -------
    ndarray of shape (n_points, n_others)

    Examples
    --------
    >>> great_circle_km([[179.5, 0]], [[-179.5, 0]]).round().tolist()
    [[111.0]]
    """
    return _arc_km(cdist(unit_vectors(lonlat), unit_vectors(others)))


def nearest_km(
    lonlat: ArrayLike, others: ArrayLike, k: int = 1
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Find each point's `k` nearest among the others, without forming all pairs.

    Returns
    -------
    distances, indices : ndarray of shape (n_points, min(k, n_others))
        Nearest first.
    """
    tree = KDTree(unit_vectors(others))
    chords, indices = tree.query(unit_vectors(lonlat), k=range(1, min(k, tree.n) + 1))
    return _arc_km(chords), indices


def spread_km(lonlat: ArrayLike) -> float:
    """Measure a region's size: the root mean square distance from its centre."""
    return float(EARTH_RADIUS_KM * np.sqrt(unit_vectors(lonlat).var(axis=0).sum()))


def unit_vectors(lonlat: ArrayLike) -> NDArray[np.float64]:
    """Place points on the unit sphere, where straight lines rank as arcs do."""
    degrees = np.asarray(lonlat, dtype=float)
    if degrees.ndim != 2 or degrees.shape[1] != 2:
        raise ValueError(
            f"Coordinates need two columns, longitude and latitude; got shape {degrees.shape}."
        )
    if not np.isfinite(degrees).all() or (np.abs(degrees[:, 1]) > 90).any():
        raise ValueError("Coordinates must be finite degrees, with latitudes from -90 to 90.")
    lon, lat = np.radians(degrees).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def _arc_km(chords: NDArray[np.float64]) -> NDArray[np.float64]:
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1))

"""Recognise one specimen saved twice, even when it was moved, mirrored or converted."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from paleoml.studies.shape.methods.surface import Surface

# Rounding and light remeshing stay within this; two bones differ by ten times as much or more.
_TOLERANCE = 4e-4
# By chance, a tenth or so of real specimens are this much nearer to one than to any other.
_NEAR_RATIO, _NEAR_SHARE = 0.75, 1 / 3


def fingerprint(surface: Surface) -> np.ndarray:
    """The logarithms of a surface's three spreads and of its area."""
    return np.log([*surface.spreads, surface.areas.sum()])


def landmark_fingerprint(points: np.ndarray) -> np.ndarray:
    """The logarithms of some landmarks' distances from their centroid; 0 for a missing one."""
    radii = np.linalg.norm(points - np.nanmean(points, axis=0), axis=1)
    chosen = radii[np.linspace(0, len(points) - 1, 12).astype(int)]
    return np.nan_to_num(np.log(chosen + 0.1 * np.nanmean(radii)))


def are_copies(fingerprints: ArrayLike, of: np.ndarray) -> np.ndarray:
    """Mark the specimens that are copies of any in `of`."""
    return KDTree(of).query(fingerprints, p=np.inf)[0] <= _TOLERANCE


def near_copies(distances: np.ndarray, labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Pairs that are as alike as two bones of one animal, if the collection is full of them.

    Returns
    -------
    array of shape (n_specimens,)
        Each specimen's partner, or -1.
    """
    rows = np.arange(len(distances))
    apart = np.where(units[:, None] == units, np.inf, distances)
    nearest, (first, second) = apart.argmin(axis=1), np.sort(apart, axis=1)[:, :2].T
    is_paired = (nearest[nearest] == rows) & (labels[nearest] == labels)
    is_paired &= first < _NEAR_RATIO * np.minimum(second, second[nearest])
    is_common = is_paired.sum() >= max(_NEAR_SHARE * len(rows), 8)
    return np.where(is_paired & is_common, nearest, -1)


def copy_sets(fingerprints: ArrayLike, groups: ArrayLike | None = None) -> np.ndarray:
    """Number the specimens so that copies of a scan, and members of a group, share a number."""
    tree = KDTree(fingerprints)
    links = tree.query_pairs(_TOLERANCE, p=np.inf, output_type="ndarray")
    if groups is not None:
        _, first, group = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
        links = np.vstack([links, np.column_stack([np.arange(tree.n), first[group]])])
    graph = coo_array((np.ones(len(links)), links.T), shape=(tree.n, tree.n))
    return connected_components(graph, directed=False)[1]

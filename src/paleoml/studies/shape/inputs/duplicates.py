"""Recognise one scan saved twice, even when it was moved, mirrored or converted."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from paleoml.studies.shape.methods.surface import Surface

# Rounding and light remeshing stay within this; two bones differ by ten times as much or more.
_TOLERANCE = 4e-4


def fingerprint(surface: Surface) -> np.ndarray:
    """The logarithms of a surface's three spreads and of its area."""
    return np.log([*surface.spreads, surface.areas.sum()])


def copy_sets(fingerprints: ArrayLike, groups: ArrayLike | None = None) -> np.ndarray:
    """Number the specimens so that copies of a scan, and members of a group, share a number."""
    tree = KDTree(fingerprints)
    links = tree.query_pairs(_TOLERANCE, p=np.inf, output_type="ndarray")
    if groups is not None:
        _, first, group = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
        links = np.vstack([links, np.column_stack([np.arange(tree.n), first[group]])])
    graph = coo_array((np.ones(len(links)), links.T), shape=(tree.n, tree.n))
    return connected_components(graph, directed=False)[1]

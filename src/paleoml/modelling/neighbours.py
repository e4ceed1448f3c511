"""A specimen's nearest references."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def novelty_scores(distances: np.ndarray, k: int = 3) -> np.ndarray:
    """Average each row's ``k`` smallest distances, passing over infinite ones."""
    nearest = np.sort(distances, axis=1)[:, :k]
    return np.ma.masked_invalid(nearest).mean(axis=1).filled(np.inf)


def nearest_references(
    distances: np.ndarray, ids: ArrayLike, labels: ArrayLike, k: int = 3
) -> list[str]:
    """Name each row's ``k`` nearest reference specimens, as ``id (label); id (label)``."""
    pairs = zip(np.asarray(ids).tolist(), np.asarray(labels).tolist(), strict=True)
    return name_smallest(distances, [f"{i} ({label})" for i, label in pairs], k).tolist()


def name_smallest(costs: np.ndarray, names: Sequence[str], k: int) -> np.ndarray:
    """Name each row's columns with the ``k`` smallest finite costs.

    >>> name_smallest(np.array([[2, 1, 3], [np.inf, 1, np.inf]]), ["a", "b", "c"], 2).tolist()
    ['b; a', 'b']
    """
    left, rows = np.array(costs, dtype=float, order="C"), np.arange(len(costs))
    texts, words = np.full(len(left), "", dtype=object), np.array(names, dtype=object)
    for place in range(min(k, len(words))):
        smallest = left.argmin(axis=1)
        found = np.isfinite(left[rows, smallest])
        texts[found] += ("; " + words if place else words)[smallest[found]]
        left[rows, smallest] = np.inf
    return texts

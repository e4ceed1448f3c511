"""A specimen's nearest references."""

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
    names = np.array([f"{i} ({label})" for i, label in pairs], dtype=object)
    left, rows = np.array(distances, dtype=float), np.arange(len(distances))
    texts = np.full(len(left), "", dtype=object)
    for place in range(min(k, len(names))):
        nearest = left.argmin(axis=1)
        found = np.isfinite(left[rows, nearest])
        texts[found] += ("; " + names if place else names)[nearest[found]]
        left[rows, nearest] = np.inf
    return texts.tolist()

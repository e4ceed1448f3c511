"""Place specimens on a plane so that their distances are kept as well as possible."""

import numpy as np
import pandas as pd
from scipy.linalg import eigh


def principal_coordinates(distances: np.ndarray) -> pd.DataFrame:
    """Find the first two principal coordinates of a distance matrix (Gower 1966).

    Parameters
    ----------
    distances : numpy.ndarray
        Square and symmetric, with at least two rows.

    Returns
    -------
    pandas.DataFrame
        A row per specimen. Each column's name gives its share of the total variation.
    """
    squared = np.asarray(distances, dtype=float) ** 2
    centred = (squared.mean(0) + squared.mean(1)[:, None] - squared.mean() - squared) / 2
    values, vectors = eigh(centred, subset_by_index=(len(centred) - 2, len(centred) - 1))
    values, vectors = values[::-1].clip(0), vectors[:, ::-1]
    # An eigenvector's sign is arbitrary; fixing it keeps figures from flipping between runs.
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(0), [0, 1]])
    shares = values / max(np.trace(centred), values.sum(), np.finfo(float).tiny)
    names = [
        f"Coordinate {axis} ({share:.0%} of variation)" for axis, share in enumerate(shares, 1)
    ]
    return pd.DataFrame(vectors * np.sqrt(values), columns=names)

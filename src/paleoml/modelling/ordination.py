"""Place specimens on a plane so that their distances are kept as well as possible."""

import numpy as np
import pandas as pd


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
    values, vectors = np.linalg.eigh(centred)
    # Distances that are not Euclidean also give negative eigenvalues, which no axis can show.
    total = values.clip(0).sum()
    values, vectors = values[:-3:-1].clip(0), vectors[:, :-3:-1]
    # An eigenvector's sign is arbitrary; fixing it keeps figures from flipping between runs.
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(0), [0, 1]])
    shares = values / (total or 1)
    names = [
        f"Coordinate {axis} ({share:.0%} of variation)" for axis, share in enumerate(shares, 1)
    ]
    return pd.DataFrame(vectors * np.sqrt(values), columns=names)

"""Place specimens on a plane so that their distances are kept as well as possible."""

import numpy as np
import pandas as pd
from sklearn.manifold import ClassicalMDS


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
    # Distances that are not Euclidean also give negative eigenvalues, which no axis can show.
    scaling = ClassicalMDS(n_components=len(distances), metric="precomputed")
    with np.errstate(invalid="ignore"):
        placed = np.nan_to_num(scaling.fit_transform((distances + distances.T) / 2)[:, :2])
    values = scaling.eigenvalues_.clip(0)
    shares = values[:2] / (values.sum() or 1)
    names = [
        f"Coordinate {axis} ({share:.0%} of variation)" for axis, share in enumerate(shares, 1)
    ]
    return pd.DataFrame(placed, columns=names)

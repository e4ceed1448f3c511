"""Linear regressions that give a whole path of models for the price of one fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.methods.lists import Floats, ratio


@storable("climate.ridge-path")
@dataclass
class RidgePath:
    """Ridge regression for any penalty, from one eigendecomposition.

    scikit-learn's `Ridge` must be refitted for each penalty, and the search tries several.
    """

    centre: Floats
    mean: float
    variances: Floats
    axes: Floats
    covariances: Floats

    @classmethod
    def fit(cls, features: Floats, y: Floats, weights: Floats) -> "RidgePath":
        """Fit by weighted least squares."""
        centre, mean = np.average(features, 0, weights), float(np.average(y, 0, weights))
        roots = np.sqrt(weights / weights.mean())
        centred = (features - centre) * roots[:, None]
        variances, axes = np.linalg.eigh(centred.T @ centred)
        return cls(centre, mean, variances, axes, axes.T @ (centred.T @ ((y - mean) * roots)))

    def predict(self, features: Floats, penalties: Sequence[float]) -> Floats:
        """Give a column for each penalty, which is a share of the features' total variance."""
        centred, columns = features - self.centre, []
        # One at a time, so that no penalty's last digits depend on which others are in the grid.
        for penalty in penalties:
            damped = self.variances + penalty * self.variances.sum()
            columns.append(centred @ (self.axes @ ratio(self.covariances, damped.round(12))))
        return np.column_stack(columns) + self.mean


def pls_path(X: Any, y: Floats, components: int, weights: Floats | None = None) -> Floats:
    """Fit centred, unscaled partial least squares (Wold 1966) for 1 to `components` components.

    `X` is centred implicitly, so a sparse matrix stays sparse. Components beyond its rank
    repeat the last fit. `weights` are those of the rows.

    Returns
    -------
    ndarray of shape (components, 1 + n_features)
        The intercept, then the coefficients.
    """
    weights = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    centre, mean = X.T @ weights, weights @ y
    residual = y - mean
    rotations, loadings = np.zeros((2, components, X.shape[1]))
    slopes = np.zeros(components)
    negligible = 1e-11 * np.sqrt(((X * X).T @ weights).sum() * (weights @ residual**2))
    for step in range(components):
        direction = X.T @ (weights * residual) - centre * (weights @ residual)
        if np.linalg.norm(direction) <= negligible:
            break
        rotation = direction - rotations[:step].T @ (loadings[:step] @ direction)
        scores = X @ rotation - centre @ rotation
        length = np.sqrt(weights @ scores**2)
        scores /= length
        rotations[step], loadings[step] = rotation / length, X.T @ (weights * scores)
        slopes[step] = scores @ (weights * residual)
        residual = residual - slopes[step] * scores
    coefficients = np.cumsum(rotations * slopes[:, None], axis=0)
    return np.column_stack([mean - (coefficients * centre).sum(axis=1), coefficients])


def linear(X: Any, equations: Floats) -> Floats:
    """Apply equations that each hold an intercept, then coefficients."""
    return X @ equations[:, 1:].T + equations[:, 0]

"""What the study's estimators have in common."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from paleoml.studies.climate.methods.lists import Floats, Lists, as_lists


class CommunityRegressor(RegressorMixin, BaseEstimator):
    """A regressor on a matrix of sites by taxa, dense or sparse.

    One parameter, named by `path_parameter`, can be varied without refitting, which is what
    makes the grid fast.
    """

    path_parameter: ClassVar[str | None] = None

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the lists `X` of sites where the target `y` is known."""
        X, y = validate_data(self, X, y, accept_sparse="csr", y_numeric=True)
        check_non_negative(X, type(self).__name__)
        self._fit(as_lists(X), y.astype(float))
        return self

    def predict(self, X: Any) -> Floats:
        """Estimate the target for lists of the training taxa."""
        check_is_fitted(self)
        lists = as_lists(validate_data(self, X, accept_sparse="csr", reset=False))
        value = getattr(self, self.path_parameter) if self.path_parameter else None
        return self.predict_path(lists, [value])[:, 0]

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        """Estimate the target, with a column for each value of the path parameter.

        A model that works from traits takes lists of any taxa, given their `traits`.
        """
        raise NotImplementedError

    def _fit(self, lists: Lists, y: Floats) -> None:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.regressor_tags.poor_score = True
        return tags


def pls_path(X: Any, y: Floats, components: int) -> Floats:
    """Fit centred, unscaled partial least squares (Wold 1966) for 1 to `components` components.

    `X` is centred implicitly, so a sparse matrix stays sparse. Components beyond its rank
    repeat the last fit.

    Returns
    -------
    ndarray of shape (components, 1 + n_features)
        The intercept, then the coefficients.
    """
    centre, residual = X.mean(axis=0), y - y.mean()
    rotations, loadings = np.zeros((2, components, X.shape[1]))
    slopes = np.zeros(components)
    negligible = 1e-11 * np.sqrt((X * X).sum()) * np.linalg.norm(residual)
    for step in range(components):
        weights = X.T @ residual - centre * residual.sum()
        if np.linalg.norm(weights) <= negligible:
            break
        rotation = weights - rotations.T @ (loadings @ weights)
        scores = X @ rotation - centre @ rotation
        length = np.linalg.norm(scores)
        scores /= length
        rotations[step], loadings[step] = rotation / length, X.T @ scores
        slopes[step] = scores @ residual
        residual = residual - slopes[step] * scores
    coefficients = np.cumsum(rotations * slopes[:, None], axis=0)
    return np.column_stack([y.mean() - coefficients @ centre, coefficients])


def linear(X: Any, equations: Floats) -> Floats:
    """Apply equations that each hold an intercept, then coefficients."""
    return X @ equations[:, 1:].T + equations[:, 0]

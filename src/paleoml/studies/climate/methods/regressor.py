"""What the study's estimators have in common."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from paleoml.studies.climate.methods.lists import Floats, Lists, as_lists
from paleoml.studies.climate.methods.summaries import TraitSpace


class CommunityRegressor(RegressorMixin, BaseEstimator):
    """A regressor on a matrix of sites by taxa, dense or sparse.

    One parameter, named by `path_parameter`, can be varied without refitting, which is what
    makes the grid fast.
    """

    path_parameter: ClassVar[str | None] = None

    @property
    def path_value(self) -> Any:
        """This estimator's own value of the path parameter."""
        return getattr(self, self.path_parameter) if self.path_parameter else None

    @property
    def ignores_length(self) -> bool:
        """Whether a random part of a list gets, on average, the estimate of the whole list."""
        return False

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
        return self.predict_path(lists, [self.path_value])[:, 0]

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        """Estimate the target, with a column for each value of the path parameter.

        A model that works from traits takes lists of any taxa, given their `traits`.
        """
        raise NotImplementedError

    def refit_predict(self, modern: Lists, targets: Floats, lists: Lists) -> Floats:
        """Give the estimates for `lists` if each column of `targets` were the modern target."""
        return np.column_stack([clone(self).fit(modern, y).predict(lists) for y in targets.T])

    def _fit(self, lists: Lists, y: Floats) -> None:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.regressor_tags.poor_score = True
        return tags


class TraitRegressor(CommunityRegressor):
    """A regressor that knows taxa only by their traits.

    `traits` has a row for each column of ``X``, with NaN for what is not known. Without it, each
    taxon is a yes-or-no trait of its own.
    """

    traits: Floats | None

    @property
    def _traits(self) -> Floats:
        return np.eye(self.n_features_in_) if self.traits is None else np.asarray(self.traits)

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        return self._predict(lists, self._traits if traits is None else traits, values)

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        raise NotImplementedError

    def _space(self, lists: Lists) -> TraitSpace:
        return TraitSpace.of(self._traits[lists.sum(axis=0) > 0])

"""What the estimators share: they rank pixels, and learn from sites against a background."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

_FLOATS = [np.float64, np.float32]


class PresenceClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier whose second class is the sites, and whose first is the background."""

    def decision_function(self, X: ArrayLike) -> NDArray:
        """A score for each pixel, which is positive where it is more like the sites."""
        check_is_fitted(self)
        return self.rank(validate_data(self, X, dtype=_FLOATS, reset=False).T)

    def predict(self, X: ArrayLike) -> NDArray:
        """The likelier class, when both are taken to be equally common."""
        is_site = self.decision_function(X) > 0
        return self.classes_[is_site.astype(int)]

    def rank(self, pixels: NDArray) -> NDArray:
        """`decision_function` of an array of (layers, pixels), without scikit-learn's checks."""
        raise NotImplementedError

    def _pixels_and_sites(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray, NDArray[np.bool_]]:
        pixels, labels = validate_data(self, X, y, dtype=float)
        kind = type_of_target(labels, raise_unknown=True)
        if kind != "binary":
            raise ValueError(f"Only binary classification is supported, but y is {kind}.")
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError("Both sites and background are needed, but y has one class.")
        return pixels, labels == self.classes_[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

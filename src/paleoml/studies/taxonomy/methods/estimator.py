"""The study's classifiers as a scikit-learn estimator, for use in one's own scripts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from paleoml.errors import PaleomlError, suggestion
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.sample import Sample
from paleoml.studies.taxonomy.training import Training, grid_cells


class TraitClassifier(ClassifierMixin, BaseEstimator):
    """Classify specimens by traits, some of which may be NaN.

    It fits the first cell of a method's default grid, with no search and no calibration.

    Parameters
    ----------
    method
        Any of the study's methods but ``auto``.
    n_states
        For each trait, 0 if it is a measurement, or else its number of states, which are coded
        from 0. By default all traits are measurements.
    seed
        Seed of every random choice.

    Examples
    --------
    >>> X = [[2.0, 1.1], [2.2, 1.0], [9.0, 4.2], [8.5, 4.0]]
    >>> TraitClassifier().fit(X, ["small", "small", "big", "big"]).predict([[8.0, np.nan]]).item()
    'big'
    """

    def __init__(
        self, method: str = "ensemble", n_states: Sequence[int] | None = None, seed: int = 0
    ):
        self.method = method
        self.n_states = n_states
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> "TraitClassifier":
        """Learn from a row of traits and a label for each specimen."""
        values, labels = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        settings = Settings(seed=self.seed)
        first = {cell.method: cell for cell in reversed(grid_cells(settings))}
        if self.method not in first:
            raise PaleomlError(
                f"There is no method {self.method!r}. {suggestion(self.method, first)}"
            )
        n_states = np.array([0] * values.shape[1] if self.n_states is None else self.n_states)
        sample = Sample(
            values, n_states, codes[:, None], [len(self.classes_)], np.arange(len(codes))
        )
        self.classifier_ = Training(sample, settings).ranks[0].fit(first[self.method])
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each specimen's probability of each of ``classes_``."""
        check_is_fitted(self)
        values = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        return self.classifier_.predict(values)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each specimen's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

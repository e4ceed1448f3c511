"""Kernels on precomputed distances, and what the two multiple-kernel classifiers share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

#: The costly parts of fitting use at most this many training specimens.
MOST_REFERENCES = 256
#: Regression on class indicators scores near 0 and 1. This puts that on the scale of logits.
LOGIT_SCALE = 6.0


class KernelClassifier(ClassifierMixin, BaseEstimator):
    r"""A classifier on a convex combination of kernels.

    .. math::
        p(y \mid x) = \mathrm{softmax}\Big(b + \sum_j w_j \sum_d \beta_d\,
        e^{-D_d(x, x_j) / \lambda_d}\Big)

    `X` is either the distances, as an array of shape (n_kernels, n_specimens,
    n_training_specimens), or a table whose every column gives one kernel.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    weights_, widths_ : arrays of shape (n_kernels,)
        :math:`\beta` and :math:`\lambda`. A kernel that is not used has a weight of zero.
    coef_ : array of shape (n_training_specimens, n_classes)
    intercept_ : array of shape (n_classes,)
    """

    classes_: np.ndarray
    weights_: np.ndarray
    widths_: np.ndarray
    coef_: np.ndarray
    intercept_: np.ndarray

    def kernel(self, distances: np.ndarray) -> np.ndarray:
        """The learned kernel: the weighted sum of the single ones."""
        used = np.flatnonzero(self.weights_)
        return np.tensordot(
            self.weights_[used], similarities(distances[used], self.widths_[used]), 1
        )

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each class, before calibration."""
        if _are_distances(X):
            distances = np.asarray(X)
        else:
            check_is_fitted(self)
            distances = _by_column(validate_data(self, X, reset=False, dtype=float), self.table_)
        return softmax(self.kernel(distances) @ self.coef_ + self.intercept_, axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _training_distances(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        if _are_distances(X):
            return np.asarray(X), np.asarray(y)
        self.table_, labels = validate_data(self, X, y, dtype=float, ensure_min_samples=2)
        check_classification_targets(labels)
        return _by_column(self.table_, self.table_), labels


def similarities(distances: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Turn each kernel's distances into ``exp(-distance / width)``."""
    return np.exp(distances / -widths[:, None, None])


def standard_widths(distances: np.ndarray) -> np.ndarray:
    """The standard deviation of each kernel's distances between different specimens."""
    pairs = distances.shape[1] * (distances.shape[1] - 1)
    mean = distances.sum(axis=(1, 2), dtype=float) / pairs
    variance = np.einsum("dij,dij->d", distances, distances, dtype=float) / pairs - mean**2
    # Distances that do not vary give a constant kernel, whatever its width.
    return np.where(variance > 1e-9 * mean**2, np.sqrt(np.abs(variance)), 1.0)


def reference_rows(labels: np.ndarray) -> np.ndarray:
    """Choose up to `MOST_REFERENCES` rows, spread evenly over the classes' members."""
    count = min(len(labels), MOST_REFERENCES)
    evenly = np.linspace(0, len(labels) - 1, count).round().astype(int)
    firsts = np.unique(labels, return_index=True)[1]
    return np.union1d(np.argsort(labels, kind="stable")[evenly], firsts)


def block(distances: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Every kernel's distances from the specimens `rows` to the specimens `columns`."""
    return distances.take(rows, axis=1).take(columns, axis=2)


def spread_over(
    values: np.ndarray, positions: Sequence[int], count: int, rest: float
) -> np.ndarray:
    """Place `values` at `positions` along a first axis of length `count`."""
    spread = np.full((count, *values.shape[1:]), rest, dtype=float)
    spread[list(positions)] = values
    return spread


def _are_distances(X: ArrayLike) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 3


def _by_column(rows: np.ndarray, references: np.ndarray) -> np.ndarray:
    return np.abs(rows.T[:, :, None] - references.T[:, None, :])

"""Discriminants for shapes, which may have many more coordinates than there are specimens."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from paleoml.bundle.storage import storable
from paleoml.studies.shape.methods.kernels import LOGIT_SCALE

# The usual choice for a robust fit (Lange et al. 1989).
_DEGREES_OF_FREEDOM = 4
_LEAST_VARIANCE = 1e-12
# As if one label in twenty were wrong.
_LABEL_NOISE = 0.05


@storable("shape.discriminant")
class ShapeDiscriminant(ClassifierMixin, BaseEstimator):
    r"""Linear discriminants with a shrunken covariance (Friedman 1989).

    With :math:`S` the pooled covariance within classes, a specimen's Mahalanobis distance to the
    mean :math:`m_k` of a class is

    .. math:: D_k^2 = (x - m_k)^\top (S + r I)^{-1} (x - m_k)

    Parameters
    ----------
    shrinkage : float or None
        :math:`r` is this many times :math:`\mathrm{tr}(S) / n`, as if so many further specimens
        had varied in every direction. None estimates it as Ledoit and Wolf (2004) do.
    robust : bool
        Take classes for Student's t, not normal, so that a specimen far from all of them is not
        named with confidence.

    Attributes
    ----------
    means_ : array of shape (n_classes, n_features)
    usual_ : float
        The median :math:`D^2` of a training specimen to its class, when it is left out of it.

    Examples
    --------
    >>> X = [[0, 0], [4, 4], [2, 2.1], [1, 0], [5, 4], [3, 1.9]]
    >>> ShapeDiscriminant(0.01).fit(X, list("aaabbb")).predict([[5, 5], [0, -1]]).tolist()
    ['a', 'b']
    """

    def __init__(self, shrinkage: float | None = None, robust: bool = False):
        self.shrinkage = shrinkage
        self.robust = robust

    def fit(
        self, X: ArrayLike, y: ArrayLike, distortions: np.ndarray | None = None
    ) -> "ShapeDiscriminant":
        """Learn the classes. Each row of `distortions` is a further way in which all may vary."""
        rows, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_, truth, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self.priors_ = counts / len(truth)
        self.means_ = np.eye(len(counts))[truth].T @ rows / counts[:, None]
        residuals = rows - self.means_[truth]
        freedom = max(len(truth) - len(counts), 1)
        spread = residuals / np.sqrt(freedom)
        self.ridge_ = self._ridge(residuals, np.sum(spread**2)) + _LEAST_VARIANCE
        if distortions is not None:
            spread = np.vstack([spread, distortions])
        self.variances_, self.axes_ = _principal_axes(spread)

        # Leaving a specimen out moves its class's mean and shrinks S (Sherman and Morrison).
        has_company = counts[truth] > 1
        own = np.square(self.whiten(residuals[has_company])).sum(axis=1)
        factor = counts[truth][has_company] / (counts[truth][has_company] - 1)
        left_out = factor**2 * own / (1 - factor * own / freedom).clip(_LEAST_VARIANCE)
        self.usual_ = float(np.median(left_out)) if own.any() else 1.0
        return self

    def whiten(self, X: np.ndarray) -> np.ndarray:
        """Coordinates in which Mahalanobis distances are Euclidean."""
        kept = np.sqrt(self.ridge_ / (self.variances_ + self.ridge_))
        return (X - (X @ self.axes_ * (1 - kept)) @ self.axes_.T) / np.sqrt(self.ridge_)

    def mahalanobis(self, X: ArrayLike) -> np.ndarray:
        """Each specimen's :math:`D^2` to each class."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=float)
        return cdist(self.whiten(rows), self.whiten(self.means_), "sqeuclidean")

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each class, before calibration."""
        return self.probabilities_at(self.mahalanobis(X))

    def probabilities_at(self, misfits: np.ndarray) -> np.ndarray:
        """The same, for specimens whose `mahalanobis` distances are known."""
        if self.robust:
            dimensions = np.sum(self.variances_ / (self.variances_ + self.ridge_))
            misfits = (_DEGREES_OF_FREEDOM + dimensions) * np.log1p(misfits / _DEGREES_OF_FREEDOM)
        return softmax(np.log(self.priors_) - misfits / 2, axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _ridge(self, residuals: np.ndarray, total_variance: float) -> float:
        if self.shrinkage is not None:
            return self.shrinkage * total_variance / len(residuals)
        if len(residuals) < 2:
            return 0.0
        from sklearn.covariance import ledoit_wolf_shrinkage

        share = np.clip(ledoit_wolf_shrinkage(residuals, assume_centered=True), 1e-6, 0.999)
        return share / (1 - share) * total_variance / residuals.shape[1]


@storable("shape.blend")
class DiscriminantBlend(ClassifierMixin, BaseEstimator):
    r"""The mean of a robust `ShapeDiscriminant` and a kernel classifier on Mahalanobis distances.

    The second is Gaussian-process regression on class indicators (Rasmussen and Williams 2006,
    section 6.5), which follows classes that are curved or hold several forms. Its kernel is

    .. math:: k(x, x') = \exp(-D^2(x, x') / (w \operatorname{median} D^2))

    Parameters
    ----------
    shrinkage : float
        That of the linear half.
    width : float
        :math:`w`.

    Examples
    --------
    >>> X = [[0], [0.2], [5], [5.2], [10], [10.2]]
    >>> DiscriminantBlend().fit(X, list("aabbaa")).predict([[4.9], [9.9]]).tolist()
    ['b', 'a']
    """

    def __init__(self, shrinkage: float = 0.1, width: float = 1.0):
        self.shrinkage = shrinkage
        self.width = width

    def fit(self, X: ArrayLike, y: ArrayLike) -> "DiscriminantBlend":
        """Learn the classes."""
        rows, labels = validate_data(self, X, y, dtype=float)
        self.linear_ = ShapeDiscriminant(self.shrinkage, robust=True).fit(rows, labels)
        self.metric_ = ShapeDiscriminant(shrinkage=1.0).fit(rows, labels)
        self.classes_, self.references_ = self.linear_.classes_, self.metric_.whiten(rows)
        squared = euclidean_distances(self.references_, squared=True)
        self.width_ = self.width * float(np.median(squared)) or 1.0
        covariance = np.exp(squared / -self.width_)
        covariance[np.diag_indices(len(rows))] += _LABEL_NOISE
        targets = (labels[:, None] == self.classes_) - self.linear_.priors_
        self.coef_ = cho_solve(cho_factor(covariance.T, lower=True, overwrite_a=True), targets)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability of each class, before calibration."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=float)
        squared = euclidean_distances(self.metric_.whiten(rows), self.references_, squared=True)
        scores = np.exp(-squared / self.width_) @ self.coef_ + self.linear_.priors_
        return (softmax(LOGIT_SCALE * scores, axis=1) + self.linear_.predict_proba(rows)) / 2

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _principal_axes(spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of ``spread.T @ spread``, by the smaller of two routes."""
    is_wide = spread.shape[1] > len(spread)
    variances, vectors = np.linalg.eigh(spread @ spread.T if is_wide else spread.T @ spread)
    real = variances > 1e-10 * max(variances.max(), 0)
    variances, vectors = variances[real], vectors[:, real]
    return variances, spread.T @ vectors / np.sqrt(variances) if is_wide else vectors

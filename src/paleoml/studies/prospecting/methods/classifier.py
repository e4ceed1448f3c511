"""Learn what sets a few fossil sites apart from the rest of an image."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from paleoml.studies.prospecting.model import Discriminant, gaussian_kernel

_KERNEL_PENALTY = 0.1
_MAX_CENTRES = 64


class SiteClassifier(ClassifierMixin, BaseEstimator):
    """Presence-background logistic regression: linear, on a kernel, or the mean of the two.

    The sites, and the background as a whole, each weigh as much as there are sites. So the
    penalty matters less as sites accumulate, and the size of the background does not matter.

    Parameters
    ----------
    penalty : float or None
        Ridge penalty of the linear model. None leaves that model out.
    width : float or None
        The squared width of a Gaussian kernel centred on the sites, as a multiple of the
        background's total variance. None leaves that model out.
    non_locality_weight : float
        The share of the background's weight that goes to places searched in vain.

    Attributes
    ----------
    discriminant_ : Discriminant
        The fitted log-odds, as plain arrays.

    Examples
    --------
    >>> pixels = [[0, 0], [0, 1], [1, 0], [1, 1], [4, 4], [5, 4]]
    >>> SiteClassifier().fit(pixels, [0, 0, 0, 0, 1, 1]).predict([[0, 0], [4, 5]]).tolist()
    [0, 1]
    """

    def __init__(
        self, penalty: float | None = 15, width: float | None = 2, non_locality_weight: float = 0.25
    ):
        self.penalty = penalty
        self.width = width
        self.non_locality_weight = non_locality_weight

    def fit(self, X: ArrayLike, y: ArrayLike, searched: ArrayLike | None = None) -> Self:
        """Fit to sites (the second class) and background. `searched` marks the non-localities."""
        pixels, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        if type_of_target(labels) != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError("Both sites and background are needed, but y has one class.")
        is_site = labels == self.classes_[1]
        is_barren = ~is_site & np.asarray(False if searched is None else searched, dtype=bool)
        self.discriminant_ = fit_discriminant(
            pixels[is_site], pixels[is_barren], pixels[~is_site & ~is_barren], **self.get_params()
        )
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Log-odds of a site against the background."""
        check_is_fitted(self)
        return self.discriminant_.log_odds(validate_data(self, X, dtype=float, reset=False).T)

    def predict(self, X: ArrayLike) -> NDArray:
        """The likelier class, when both are taken to be equally common."""
        is_site = self.decision_function(X) > 0
        return self.classes_[is_site.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def fit_discriminant(
    sites: NDArray,
    non_localities: NDArray,
    background: NDArray,
    *,
    penalty: float | None = None,
    width: float | None = None,
    non_locality_weight: float = 0.25,
) -> Discriminant:
    """`SiteClassifier.fit` for rows that are already sorted by kind, without its checks."""
    pixels = np.concatenate([sites, non_localities, background], dtype=float)
    is_site = np.arange(len(pixels)) < len(sites)
    weights = _weights(len(sites), len(non_localities), len(background), non_locality_weight)
    intercepts, slopes = [], np.zeros(pixels.shape[1])
    centres, gamma, centre_weights = pixels[:0], 0.0, np.zeros(0)
    if penalty is not None:
        slopes, intercept = ridge_logistic(pixels, is_site, weights, penalty)
        intercepts.append(intercept)
    if width is not None:
        chosen = np.linspace(0, len(sites) - 1, min(len(sites), _MAX_CENTRES)).round().astype(int)
        centres = pixels[chosen]
        gamma = 1 / (2 * width * float(pixels[~is_site].var(axis=0).sum() or 1))
        likeness = gaussian_kernel(pixels.T, centres, gamma).T
        # In Nyström's basis, a ridge penalty is the kernel's own norm.
        variances, axes = np.linalg.eigh(likeness[chosen])
        basis = axes / np.sqrt(np.abs(variances) + 1e-3)
        loadings, intercept = ridge_logistic(likeness @ basis, is_site, weights, _KERNEL_PENALTY)
        centre_weights = basis @ loadings
        intercepts.append(intercept)
    n = len(intercepts)
    return Discriminant(sum(intercepts) / n, slopes / n, centres, gamma, centre_weights / n)


def ridge_logistic(
    X: NDArray, y: NDArray, weights: NDArray, penalty: float
) -> tuple[NDArray, float]:
    """The slopes and intercept that minimise weighted log-loss + ``penalty * |slopes|² / 2``.

    Nested validation makes a thousand tiny fits, for which scikit-learn's checks cost more
    than Newton's method does.
    """
    design = np.column_stack([X, np.ones(len(X))])
    ridge = np.append(np.full(X.shape[1], penalty), 1e-12)
    signs = np.where(y, -1.0, 1.0)

    def loss(beta: NDArray) -> float:
        return weights @ np.logaddexp(0, signs * (design @ beta)) + ridge @ beta**2 / 2

    beta = np.zeros(design.shape[1])
    current = loss(beta)
    for _ in range(50):
        chance = expit(design @ beta)
        gradient = (weights * (chance - y)) @ design + ridge * beta
        rooted = design * np.sqrt(weights * chance * (1 - chance))[:, None]
        step = np.linalg.solve(rooted.T @ rooted + np.diag(ridge), gradient)
        while (lower := loss(beta - step)) > current + 1e-9:
            step /= 2
        beta, current = beta - step, lower
        if step @ gradient < 1e-5:
            break
    return beta[:-1], float(beta[-1])


def _weights(n_sites: int, n_barren: int, n_background: int, barren_share: float) -> NDArray:
    # No single non-locality may weigh more than a site.
    barren = min(barren_share * n_sites, n_barren)
    counts = np.array([n_sites, n_barren, n_background])
    return np.repeat(np.array([n_sites, barren, n_sites - barren]) / np.maximum(counts, 1), counts)

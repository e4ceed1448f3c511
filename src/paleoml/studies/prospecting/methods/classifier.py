"""Learn what sets a few fossil sites apart from the rest of an image."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from paleoml.studies.prospecting.methods.presence import PresenceClassifier
from paleoml.studies.prospecting.model import Discriminant, gaussian_kernel

_KERNEL_PENALTY = 0.1  # set on simulated scenes, as the defaults were
_MOST_LOG_ODDS = 700  # beyond this, exp overflows
_MAX_CENTRES = 64  # each centre costs a pass over the scene


class SiteClassifier(PresenceClassifier):
    r"""Presence-background logistic regression: linear, on a kernel, or the mean of the two.

    Each model minimises :math:`\sum_i w_i \log(1 + e^{-y_i f(x_i)}) + \lambda \|f\|^2 / 2`,
    where :math:`y_i` is 1 for a site and -1 for the background (Fithian and Hastie 2013, Annals
    of Applied Statistics 7).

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
        pixels, is_site = self._pixels_and_sites(X, y)
        is_barren = ~is_site & np.asarray(False if searched is None else searched, dtype=bool)
        return self.fit_checked(pixels, is_site, is_barren)

    def fit_checked(self, pixels: NDArray, is_site: NDArray, is_barren: NDArray) -> Self:
        """`fit` without its checks, which would double the time of a search's thousand fits."""
        weights = _weights(is_site, is_barren, self.non_locality_weight)
        intercepts, slopes = [], np.zeros(pixels.shape[1])
        centres, gamma, centre_weights = pixels[:0], 0.0, np.zeros(0)
        if self.penalty is not None:
            slopes, intercept = ridge_logistic(pixels, is_site, weights, self.penalty)
            intercepts.append(intercept)
        if self.width is not None:
            sites = np.flatnonzero(is_site)
            evenly = np.linspace(0, len(sites) - 1, min(len(sites), _MAX_CENTRES))
            chosen = sites[evenly.round().astype(int)]
            centres = pixels[chosen]
            gamma = 1 / (2 * self.width * float(pixels[~is_site].var(axis=0).sum() or 1))
            likeness = gaussian_kernel(pixels.T, centres, gamma)
            # In Nyström's basis, a ridge penalty is the kernel's own norm.
            variances, axes = np.linalg.eigh(likeness[:, chosen])
            basis = axes / np.sqrt(np.abs(variances) + 1e-3)
            loadings, intercept = ridge_logistic(
                (basis.T @ likeness).T, is_site, weights, _KERNEL_PENALTY
            )
            centre_weights = basis @ loadings
            intercepts.append(intercept)
        if not intercepts:
            raise ValueError("Give a penalty, a width or both.")
        n = len(intercepts)
        self.discriminant_ = Discriminant(
            sum(intercepts) / n, slopes / n, centres, gamma, centre_weights / n
        )
        return self

    def rank(self, pixels: NDArray) -> NDArray:
        """The log-odds of a site against the background."""
        return self.discriminant_.log_odds(pixels)


def ridge_logistic(
    X: NDArray, y: NDArray, weights: NDArray, penalty: float
) -> tuple[NDArray, float]:
    """The slopes and intercept that minimise weighted log-loss + ``penalty * |slopes|² / 2``.

    Nested validation makes a thousand tiny fits, for which scikit-learn's checks cost more
    than Newton's method does.
    """
    design = np.vstack([X.T, np.ones(len(X))])
    ridge = np.append(np.full(X.shape[1], penalty), 1e-12)
    signs = np.where(y, -1.0, 1.0)
    # The curvature only steers, so single precision changes neither the optimum nor its test.
    single = design.astype(np.float32)

    def loss_and_chances(beta: NDArray) -> tuple[float, NDArray]:
        """The chances are those given to the wrong class."""
        odds = np.exp((signs * (beta @ design)).clip(max=_MOST_LOG_ODDS))
        return weights @ np.log1p(odds) + ridge @ beta**2 / 2, odds / (1 + odds)

    beta = np.zeros(len(design))
    loss, wrong = loss_and_chances(beta)
    for _ in range(50):
        gradient = design @ (weights * signs * wrong) + ridge * beta
        rooted = single * np.sqrt(weights * wrong * (1 - wrong), dtype=np.float32)
        step = np.linalg.solve(rooted @ rooted.T + np.diag(ridge), gradient)
        lower, wrong = loss_and_chances(beta - step)
        while lower > loss + 1e-9:
            step /= 2
            lower, wrong = loss_and_chances(beta - step)
        beta, loss = beta - step, lower
        if step @ gradient < 1e-5:
            break
    return beta[:-1], float(beta[-1])


def _weights(is_site: NDArray, is_barren: NDArray, barren_share: float) -> NDArray:
    n_sites, n_barren = is_site.sum(), is_barren.sum()
    n_background = len(is_site) - n_sites - n_barren
    # No single non-locality may weigh more than a site.
    barren = min(barren_share * n_sites, n_barren) if n_background else n_sites
    weights = np.full(len(is_site), (n_sites - barren) / max(n_background, 1))
    weights[is_barren] = barren / max(n_barren, 1)
    weights[is_site] = 1
    return weights

"""Multiple kernel learning by marginal likelihood: ``shape-mkl``, and the baselines."""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dposv, dpotrf

from paleoml.bundle.storage import storable
from paleoml.studies.shape.methods.kernels import (
    LOGIT_SCALE,
    KernelClassifier,
    reference_rows,
    spread_over,
    standard_widths,
)

_UPDATES = 30
# Dropping lighter kernels changes nothing, and can spare a prediction their computation.
_LEAST_WEIGHT = 0.002


@storable("shape.evidence_mkl")
class EvidenceMKL(KernelClassifier):
    r"""Gaussian-process regression on class indicators, with learned kernel weights.

    The weights maximise the marginal likelihood (Rasmussen and Williams 2006, chapters 5 and
    6.5). The coefficients are integrated out, so a kernel that only memorises the training
    specimens earns no weight. Each update is the fixed-point step

    .. math::
        \beta_d \leftarrow \beta_d\,
        \mathrm{tr}(Y^\top K^{-1} K_d K^{-1} Y) / \mathrm{tr}(K^{-1} K_d)

    Parameters
    ----------
    kernels : sequence of int, optional
        The kernels to use; all by default.
    width : float
        Kernel width, in standard deviations of the training distances.
    noise : float
        Added to the kernel's diagonal.
    learn_weights : bool
        If false, the kernels are averaged.

    Examples
    --------
    >>> x = np.array([0.0, 0.1, 0.2, 1.0, 1.1, 1.2])
    >>> distances = np.abs(x - x[:, None])[None]
    >>> EvidenceMKL().fit(distances, list("aaabbb")).predict(np.abs(x - 0.9)[None, None]).tolist()
    ['b']
    """

    def __init__(
        self,
        kernels: Sequence[int] | None = None,
        width: float = 1.0,
        noise: float = 0.02,
        learn_weights: bool = True,
    ):
        self.kernels = kernels
        self.width = width
        self.noise = noise
        self.learn_weights = learn_weights

    def fit(self, X: ArrayLike, y: ArrayLike) -> "EvidenceMKL":
        """Learn from distances of shape (n_kernels, n, n), or a table, and the n labels."""
        fit_on_shared_kernels([self], *self._training_distances(X, y))
        return self


def fit_on_shared_kernels(
    models: Sequence[EvidenceMKL], distances: np.ndarray, labels: np.ndarray
) -> None:
    """Fit models to one training set, computing each kernel once for all that use it."""
    classes, truth = np.unique(labels, return_inverse=True)
    indicators = np.eye(len(classes))[truth]
    shares, rows = indicators.mean(axis=0), reference_rows(truth)
    targets, n_kernels = indicators - shares, len(distances)

    @cache
    def standard_width(at: int) -> float:
        return standard_widths(distances[at, None])[0]

    @lru_cache(maxsize=n_kernels)
    def kernel(at: int, width: float) -> tuple[np.ndarray, np.ndarray, float]:
        whole = np.exp(distances[at] / (-width * standard_width(at)))
        part = whole.take(rows, axis=0).take(rows, axis=1)
        return whole, part, _shortfall(part)

    for model in sorted(models, key=lambda each: each.width):
        used = list(range(n_kernels) if model.kernels is None else model.kernels)
        wholes, parts, shortfalls = zip(*(kernel(at, model.width) for at in used), strict=True)
        ridges, weights = model.noise + np.array(shortfalls), np.full(len(used), 1 / len(used))
        if model.learn_weights and len(used) > 1:
            ridged = parts + ridges[:, None, None] * np.eye(len(rows))
            weights = _likeliest_weights(ridged, targets[rows])
        combined = reduce(np.add, (weights[at] * wholes[at] for at in np.flatnonzero(weights)))
        widths = np.array([model.width * standard_width(at) for at in used])
        model.classes_, model.intercept_ = classes, LOGIT_SCALE * shares
        model.weights_ = spread_over(weights, used, n_kernels, 0)
        model.widths_ = spread_over(widths, used, n_kernels, 1)
        model.coef_ = LOGIT_SCALE * _solve(combined, weights @ ridges, targets)


def _shortfall(kernel: np.ndarray) -> float:
    """Kernels on Wasserstein or aligned distances can fall this far short of positive definite."""
    is_definite = dpotrf(kernel.T, clean=False)[1] == 0
    return 0.0 if is_definite else max(-np.linalg.eigvalsh(kernel)[0], 0.0)


def _solve(kernel: np.ndarray, ridge: float, targets: np.ndarray) -> np.ndarray:
    """A ridge that was set on some of the specimens is doubled until it does for all of them."""
    ridged = np.asarray_chkfinite(kernel).copy()
    ridged[np.diag_indices(len(kernel))] += ridge
    _, solution, failed = dposv(ridged.T, targets, lower=True, overwrite_a=True)
    return _solve(kernel, max(2 * ridge, 1e-9), targets) if failed else solution


def _likeliest_weights(kernels: np.ndarray, targets: np.ndarray) -> np.ndarray:
    flat = kernels.reshape(len(kernels), -1)
    weights = np.full(len(kernels), 1 / len(kernels))
    for _ in range(_UPDATES):
        precision = np.linalg.inv((weights @ flat).reshape(kernels.shape[1:]))
        duals = precision @ targets
        weights *= (flat @ (duals @ duals.T).ravel() + 1e-12) / (flat @ precision.ravel())
        weights /= weights.sum()
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()

"""Multiple kernel learning by marginal likelihood: ``shape-mkl``, and the baselines."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from paleoml.bundle.storage import storable
from paleoml.studies.shape.methods.kernels import (
    LOGIT_SCALE,
    KernelClassifier,
    block,
    reference_rows,
    similarities,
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
        distances, labels = self._training_distances(X, y)
        used = list(range(len(distances)) if self.kernels is None else self.kernels)
        self.classes_, truth = np.unique(labels, return_inverse=True)
        indicators = np.eye(len(self.classes_))[truth]
        targets = indicators - indicators.mean(axis=0)

        own, rows = distances[used], reference_rows(truth)
        widths = self.width * standard_widths(own)
        kernels = similarities(block(own, rows, rows), widths)
        # Kernels on Wasserstein or aligned distances can fall short of positive definite.
        ridges = self.noise - np.linalg.eigvalsh(kernels)[:, 0].clip(max=0)
        weights = np.full(len(used), 1 / len(used))
        if self.learn_weights and len(used) > 1:
            kernels += ridges[:, None, None] * np.eye(len(rows))
            weights = _likeliest_weights(kernels, targets[rows])

        self.weights_ = spread_over(weights, used, len(distances), 0)
        self.widths_ = spread_over(widths, used, len(distances), 1)
        covariance = self.kernel(distances) + weights @ ridges * np.eye(len(truth))
        self.coef_ = LOGIT_SCALE * np.linalg.solve(covariance, targets)
        self.intercept_ = LOGIT_SCALE * indicators.mean(axis=0)
        return self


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

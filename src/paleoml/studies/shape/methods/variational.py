"""The paper's classifier, ``tda-mkl``, fitted by importance-weighted variational inference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from paleoml.bundle.storage import storable
from paleoml.studies.shape.methods.kernels import (
    KernelClassifier,
    block,
    reference_rows,
    similarities,
    spread_over,
    standard_widths,
)

STEPS = 300
IMPORTANCE_SAMPLES = 8
_LEARNING_RATE = 0.2
# Adam's usual decay rates and floor (Kingma and Ba 2015).
_MOMENTUM, _MEMORY, _FLOOR = 0.9, 0.999, 1e-8
_MEAN_SAMPLES = 256


@storable("shape.variational_mkl")
class VariationalMKL(KernelClassifier):
    r"""Multi-class kernel logistic regression on a convex combination of kernels.

    The weights are :math:`\beta = u / \sum u`, with independent unit exponential priors on
    :math:`u`. A log-normal :math:`q(u)` and the coefficients :math:`W` together maximise the
    importance-weighted bound (Burda et al. 2016), less a ridge penalty:

    .. math::
        E \log \frac{1}{S} \sum_{s=1}^S \frac{p(y \mid u_s, W)\,p(u_s)}{q(u_s)}
        - \frac{\rho}{2} \lVert W \rVert^2

    Kernel widths are the standard deviations of the training distances. The kernels need not be
    positive definite. Predictions use the posterior mean of the weights.

    Parameters
    ----------
    kernels : sequence of int, optional
        The kernels to use; all by default.
    penalty : float
        :math:`\rho`.
    seed : int

    Attributes
    ----------
    location_, scale_ : arrays of shape (n_used_kernels,)
        The mean and the standard deviation of :math:`\log u` under :math:`q`.

    Examples
    --------
    >>> X = [[0.0, 5], [0.1, 1], [0.2, 3], [1.0, 3], [1.1, 5], [1.2, 1]]
    >>> VariationalMKL().fit(X, list("aaabbb")).predict([[0.9, 5]]).tolist()
    ['b']
    """

    location_: np.ndarray
    scale_: np.ndarray

    def __init__(self, kernels: Sequence[int] | None = None, penalty: float = 0.01, seed: int = 0):
        self.kernels = kernels
        self.penalty = penalty
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> "VariationalMKL":
        """Learn from distances of shape (n_kernels, n, n), or a table, and the n labels."""
        distances, labels = self._training_distances(X, y)
        everything = [np.arange(distances.shape[1])]
        [[fitted]] = fit_together([self], distances, labels, everything)
        self.__dict__.update(vars(fitted))
        return self

    def sample_weights(self, distances: np.ndarray, labels: ArrayLike, count: int) -> np.ndarray:
        """Draw weights from their posterior, given the training data and the coefficients.

        Draws from `q` are resampled by importance, as the bound that was maximised implies.
        """
        used = np.flatnonzero(self.weights_)
        scores = similarities(distances[used], self.widths_[used]) @ self.coef_
        offsets = self.intercept_ + self.weights_[used] @ scores.mean(axis=1)
        scores += offsets - scores.mean(axis=1, keepdims=True)
        truth = np.searchsorted(self.classes_, np.asarray(labels))
        draws, importance = self._weighted_draws(scores, truth, 10 * count)
        return np.random.default_rng(self.seed).choice(draws, count, p=importance)

    def _weighted_draws(
        self, scores: np.ndarray, truth: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draws from `q` and their importance, from each kernel's logits for the training rows."""
        noise = np.random.default_rng(self.seed).standard_normal((count, len(scores)))
        logs = self.location_ + self.scale_ * noise
        draws = softmax(logs, axis=1)
        by_class = np.ascontiguousarray(scores.transpose(2, 0, 1))
        indicators = (np.arange(len(by_class))[:, None] == truth).astype(scores.dtype)
        likelihood = [
            _likelihood(some.astype(scores.dtype) @ by_class, indicators)[0]
            for some in np.array_split(draws, math.ceil(count / _MEAN_SAMPLES))
        ]
        prior_to_proposal = (logs - np.exp(logs) + noise**2 / 2).sum(axis=1)
        return draws, softmax(np.concatenate(likelihood) + prior_to_proposal)


@dataclass(frozen=True)
class _Problem:
    """One training set. `design` has centred kernels, of shape (n_references, n_kernels, n)."""

    truth: np.ndarray
    references: np.ndarray
    widths: np.ndarray
    means: np.ndarray
    design: np.ndarray

    @classmethod
    def of(cls, distances: np.ndarray, truth: np.ndarray) -> "_Problem":
        references, widths = reference_rows(truth), standard_widths(distances)
        kernels = similarities(distances[:, references], widths).transpose(1, 0, 2)
        means = kernels.mean(axis=2)
        return cls(truth, references, widths, means, (kernels - means[..., None]).astype("f4"))


def fit_together(
    models: Sequence[VariationalMKL],
    distances: np.ndarray,
    labels: ArrayLike,
    trains: Sequence[np.ndarray],
) -> list[list[VariationalMKL]]:
    """Fit a copy of each model to each training set, all in one optimisation.

    A single fit is so small that its time goes on calling NumPy, which is here paid once.
    The fits share no parameter, so each is what it would be alone.

    Parameters
    ----------
    models
        They may differ only in their penalty.
    trains
        The rows of each training set.

    Returns
    -------
    list of list
        By training set, then by model.
    """
    kernels, seed = models[0].kernels, models[0].seed
    used = list(range(len(distances)) if kernels is None else kernels)
    classes, truth = np.unique(np.asarray(labels), return_inverse=True)
    own = distances[used]
    problems = [_Problem.of(block(own, rows, rows), truth[rows]) for rows in trains]
    solution = _maximise_bound(problems, len(classes), [each.penalty for each in models], seed)

    def fitted(problem: _Problem, penalty: float, *parameters: np.ndarray) -> VariationalMKL:
        model = VariationalMKL(kernels, penalty, seed)
        coefficients, offsets, model.location_, log_scale = (p.astype(float) for p in parameters)
        model.classes_, model.scale_ = classes, np.exp(log_scale)
        coefficients = coefficients[:, : len(problem.references)].T
        scores = np.tensordot(problem.design, coefficients, (0, 0)) + offsets
        draws, importance = model._weighted_draws(scores.astype("f4"), problem.truth, _MEAN_SAMPLES)
        weights = importance @ draws
        model.weights_ = spread_over(weights, used, len(distances), 0)
        model.widths_ = spread_over(problem.widths, used, len(distances), 1)
        model.coef_ = spread_over(coefficients, problem.references.tolist(), len(problem.truth), 0)
        model.intercept_ = offsets - problem.means @ weights @ coefficients
        return model

    return [
        [
            fitted(problem, model.penalty, *(values[row, column] for values in solution))
            for column, model in enumerate(models)
        ]
        for row, problem in enumerate(problems)
    ]


def _maximise_bound(
    problems: Sequence[_Problem], n_classes: int, penalties: Sequence[float], seed: int
) -> list[np.ndarray]:
    """The coefficients, offsets, locations and log scales, by problem and penalty, from Adam."""
    design, indicators = _padded(problems, n_classes)
    fits, (n_references, n_kernels) = (len(problems), len(penalties)), design.shape[1:3]
    shapes = [(n_classes, n_references), (n_classes,), (n_kernels,), (n_kernels,)]
    parameters, means, squares = ([np.zeros(fits + s, "f4") for s in shapes] for _ in range(3))
    ridges = np.array(penalties, "f4")[:, None, None]
    random = np.random.default_rng(seed)
    for step in range(1, STEPS + 1):
        noise = random.standard_normal((IMPORTANCE_SAMPLES, n_kernels), "f4")
        slopes = bound_gradients(design, indicators, noise, *parameters)
        slopes[0] -= ridges * parameters[0]
        rate = _LEARNING_RATE * (1 - (step - 1) / STEPS) / (1 - _MOMENTUM**step)
        for parameter, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            mean += (1 - _MOMENTUM) * (slope - mean)
            square += (1 - _MEMORY) * (slope * slope - square)
            parameter += rate * mean / (np.sqrt(square / (1 - _MEMORY**step)) + _FLOOR)
    return parameters


def bound_gradients(
    design: np.ndarray, indicators: np.ndarray, noise: np.ndarray, *fit: np.ndarray
) -> list[np.ndarray]:
    """The gradients of one estimate of the importance-weighted bound, in the order of `fit`.

    The axes of the parameters are problem and penalty, and then their own.
    """
    coefficients, offsets, location, log_scale = fit
    steps = np.exp(log_scale)[:, :, None] * noise
    logs = location[:, :, None] + steps
    unscaled = np.exp(logs)
    weights = unscaled / unscaled.sum(axis=-1, keepdims=True)
    flat, indicators = design.reshape(len(design), 1, design.shape[1], -1), indicators[:, None]
    # The further axes are class, kernel or importance sample, and specimen.
    scores = (coefficients @ flat).reshape(*offsets.shape, *design.shape[2:])
    scores += offsets[..., None, None]
    likelihood, probabilities = _likelihood(weights[:, :, None] @ scores, indicators)
    prior_to_proposal = (logs - unscaled + noise**2 / 2).sum(axis=-1)
    importance = softmax(likelihood + prior_to_proposal, axis=-1)[..., None]

    residuals = np.subtract(indicators[..., None, :], probabilities, out=probabilities)
    by_score = (importance * weights).swapaxes(2, 3)[:, :, None] @ residuals
    by_weight = (residuals @ scores.swapaxes(3, 4)).sum(axis=2)
    by_weight -= (weights * by_weight).sum(axis=-1, keepdims=True)
    by_log = importance * (weights * by_weight + 1 - unscaled)
    by_score = by_score.reshape(*offsets.shape, -1)
    return [
        by_score @ flat.swapaxes(2, 3),
        by_score.sum(axis=-1),
        by_log.sum(axis=2),
        (by_log * steps).sum(axis=2) + 1,
    ]


def _likelihood(logits: np.ndarray, indicators: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's log likelihood, and the probabilities, which overwrite the logits.

    The last axes of `logits` are class, sample and specimen. A specimen of no class is padding.
    """
    logits -= logits.max(axis=-3, keepdims=True)
    of_truth = (logits @ indicators[..., None]).sum(axis=-3)
    probabilities = np.exp(logits, out=logits)
    totals, is_real = probabilities.sum(axis=-3), indicators.sum(axis=-2, keepdims=True)
    probabilities *= (is_real / totals)[..., None, :, :]
    return (of_truth - np.log(totals) @ is_real.swapaxes(-1, -2))[..., 0], probabilities


def _padded(problems: Sequence[_Problem], n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Stack the designs and the class indicators. The zeros that pad them count for nothing."""
    shape = np.max([problem.design.shape for problem in problems], axis=0)
    design = np.zeros((len(problems), *shape), dtype="f4")
    indicators = np.zeros((len(problems), n_classes, shape[2]), dtype="f4")
    for at, problem in enumerate(problems):
        design[at, : len(problem.references), :, : len(problem.truth)] = problem.design
        indicators[at, problem.truth, range(len(problem.truth))] = 1
    return design, indicators

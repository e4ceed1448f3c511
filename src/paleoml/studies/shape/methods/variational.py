"""The paper's classifier, ``tda-mkl``, fitted by importance-weighted variational inference."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax

from paleoml.bundle.storage import storable
from paleoml.studies.shape.methods.kernels import (
    KernelClassifier,
    block,
    reference_rows,
    similarities,
    spread_over,
    standard_widths,
)

if TYPE_CHECKING:
    from torch import Tensor

STEPS = 300
IMPORTANCE_SAMPLES = 8
_LEARNING_RATE = 0.2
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
        likelihood = [
            log_softmax(np.tensordot(some, scores, 1), axis=2)[:, range(len(truth)), truth].sum(1)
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

    A single fit is so small that torch spends its time on bookkeeping, which is here paid once.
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
    with _one_thread():
        solution = _maximise_bound(problems, len(classes), [each.penalty for each in models], seed)

    def fitted(problem: _Problem, penalty: float, *parameters: np.ndarray) -> VariationalMKL:
        model = VariationalMKL(kernels, penalty, seed)
        coefficients, offsets, model.location_, log_scale = (p.astype(float) for p in parameters)
        model.classes_, model.scale_ = classes, np.exp(log_scale)
        coefficients = coefficients[:, : len(problem.references)].T
        scores = np.tensordot(problem.design, coefficients, (0, 0)) + offsets
        draws, importance = model._weighted_draws(scores, problem.truth, _MEAN_SAMPLES)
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


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep torch's sums, and so the results, from depending on the number of cores."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _maximise_bound(
    problems: Sequence[_Problem], n_classes: int, penalties: Sequence[float], seed: int
) -> list[np.ndarray]:
    """The coefficients, offsets, locations and log scales, by problem and penalty."""
    import torch

    design, indicators = (torch.from_numpy(array) for array in _padded(problems, n_classes))
    fits, (n_references, n_kernels) = (len(problems), len(penalties)), design.shape[1:3]
    shapes = [(n_classes, n_references), (n_classes,), (n_kernels,), (n_kernels,)]
    parameters = [torch.zeros(*fits, *shape, requires_grad=True) for shape in shapes]
    optimiser = torch.optim.Adam(parameters, fused=True)
    half_penalties = torch.tensor(penalties)[:, None, None] / 2
    random = np.random.default_rng(seed)
    for step in range(STEPS):
        noise = torch.from_numpy(random.standard_normal((IMPORTANCE_SAMPLES, n_kernels), "f4"))
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / STEPS)
        optimiser.zero_grad()
        ridge = (half_penalties * parameters[0].square()).sum()
        (ridge - _bound(design, indicators, noise, *parameters)).backward()
        optimiser.step()
    return [parameter.detach().numpy() for parameter in parameters]


def _bound(design: "Tensor", indicators: "Tensor", noise: "Tensor", *fit: "Tensor") -> "Tensor":
    """One estimate of the importance-weighted bound, up to a constant, summed over the fits."""
    coefficients, offsets, location, log_scale = fit
    logs = location[:, :, None] + log_scale.exp()[:, :, None] * noise
    scores = coefficients.flatten(1, 2) @ design.flatten(2)
    scores = scores.view(*offsets.shape, *design.shape[2:]) + offsets[..., None, None]
    # Axes: problem, penalty, class, importance sample, specimen.
    logits = logs.softmax(-1)[:, :, None] @ scores
    likelihood = (logits.log_softmax(2) * indicators[:, None, :, None]).sum(2).sum(-1)
    prior_to_proposal = (logs - logs.exp() + log_scale[:, :, None] + noise.square() / 2).sum(-1)
    return (likelihood + prior_to_proposal).logsumexp(-1).sum()


def _padded(problems: Sequence[_Problem], n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Stack the designs and the class indicators. The zeros that pad them count for nothing."""
    shape = np.max([problem.design.shape for problem in problems], axis=0)
    design = np.zeros((len(problems), *shape), dtype="f4")
    indicators = np.zeros((len(problems), n_classes, shape[2]), dtype="f4")
    for at, problem in enumerate(problems):
        design[at, : len(problem.references), :, : len(problem.truth)] = problem.design
        indicators[at, problem.truth, range(len(problem.truth))] = 1
    return design, indicators

"""Make probabilities and intervals honest, from answers that were held out of the fit."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from paleoml.bundle.storage import storable

#: A class with at least this probability is a candidate, however easy the data.
_SERIOUS_RIVAL = 0.3

_POWERS = np.geomspace(1 / 16, 16, 41)
_FLOORS = (1e-8, 1e-4, 1e-3, 1e-2)


@storable("reliability.calibration")
class Calibration:
    """Turn a classifier's probabilities into honest ones, and into sets of candidates.

    Probabilities are rescaled as ``(p + floor) ** power``, which is temperature scaling (Guo
    et al. 2017) made safe for models that answer exactly zero. It never reorders classes.
    The candidates are the classes above a conformal threshold (Sadinle et al. 2019).

    Parameters
    ----------
    coverage : float
        The share of specimens whose candidates should include their true class.
    """

    def __init__(self, coverage: float = 0.9):
        self.coverage = coverage

    def fit(self, probabilities: np.ndarray, truth: np.ndarray) -> "Calibration":
        """Learn from held-out probabilities and the column number of each true class."""
        rows = np.arange(len(truth))
        # One imagined error keeps a short run of right answers from implying certainty.
        target = np.full(probabilities.shape, 1 / probabilities.shape[1] / (len(truth) + 1))
        target[rows, truth] += len(truth) / (len(truth) + 1)
        fits = [(*_best_power(probabilities + floor, target), floor) for floor in _FLOORS]
        _, self.power_, self.floor_ = min(fits)
        of_truth = self.calibrate(probabilities)[rows, truth]
        self.threshold_ = -conformal_quantile(-of_truth, self.coverage)
        return self

    def calibrate(self, probabilities: np.ndarray) -> np.ndarray:
        """Rescale the model's probabilities, a row per specimen."""
        scaled = (np.asarray(probabilities, dtype=float) + self.floor_) ** self.power_
        return scaled / scaled.sum(axis=1, keepdims=True)

    def candidates(self, calibrated: np.ndarray) -> np.ndarray:
        """Mark the classes that cannot be ruled out. The most probable is always marked."""
        # On easy data the threshold is close to one, and would drop a serious rival.
        threshold = min(self.threshold_, _SERIOUS_RIVAL)
        return calibrated >= np.minimum(threshold, calibrated.max(axis=1, keepdims=True))


@storable("calibration.isotonic")
@dataclass
class IsotonicCalibration:
    """A rising curve from a score to the chance of a yes (Zadrozny and Elkan 2002).

    >>> curve = IsotonicCalibration.fit(np.array([0.0, 1]), np.array([0, 1]), np.array([9.5, 9.5]))
    >>> curve(np.array([0, 1])).tolist()
    [0.05, 0.95]
    """

    scores: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, yes: np.ndarray, weights: np.ndarray) -> "IsotonicCalibration":
        """Fit an isotonic curve, joined between the centres of its steps."""
        from scipy.optimize import isotonic_regression

        levels, level = np.unique(scores, return_inverse=True)
        total, found = np.bincount(level, weights), np.bincount(level, weights * yes)
        # Half a contrary case at either end keeps the curve from claiming certainty.
        found[0] += 0.5
        total[0] += 0.5
        total[-1] += 0.5
        fit = isotonic_regression(found / total, weights=total)
        starts = fit.blocks[:-1]
        return cls(np.add.reduceat(levels * total, starts) / fit.weights, fit.x[starts])

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Give the probabilities of these scores."""
        return np.interp(scores, self.scores, self.probabilities)


def conformal_quantile(scores: ArrayLike, level: float, n_units: int | None = None) -> float:
    """The value that a new score stays under with probability `level` (Vovk et al. 2005).

    It is the quantile of the held-out scores at ``level * (n + 1) / n``. Of absolute errors, that
    is the half-width of a prediction interval.

    Parameters
    ----------
    n_units
        How many independent units gave the scores, where some are copies of one another.

    Examples
    --------
    >>> conformal_quantile(range(1, 20), 0.9)
    18.0
    """
    scores = np.sort(np.asarray(scores, dtype=float))
    n = n_units or len(scores)
    rank = int(np.ceil(round(len(scores) * level * (n + 1) / n, 9)))
    return float(scores[min(rank, len(scores)) - 1])


def score_probabilities(
    calibrated: np.ndarray, candidates: np.ndarray, truth: np.ndarray
) -> dict[str, float]:
    """Measure finished answers.

    ``calibration_error`` is the mean gap between confidence and accuracy, over ten bins.
    """
    rows = np.arange(len(truth))
    confidence, right = calibrated.max(axis=1), calibrated.argmax(axis=1) == truth
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), weights=confidence - right)
    return {
        "calibration_error": float(np.abs(gaps).sum() / len(truth)),
        "log_loss": float(-np.log(calibrated[rows, truth].clip(1e-12)).mean()),
        "candidate_coverage": float(candidates[rows, truth].mean()),
        "candidate_set_size": float(candidates.sum(axis=1).mean()),
    }


def _best_power(probabilities: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """Return the least cross-entropy and its power, by bisection: the loss is convex."""
    logs = np.log(np.asarray(probabilities, dtype=float))
    of_target = (target * logs).sum()

    @cache
    def loss(step: int) -> float:
        return float(np.log(np.exp(_POWERS[step] * logs).sum(1)).sum() - _POWERS[step] * of_target)

    low, high = 0, len(_POWERS) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if loss(middle) <= loss(middle + 1) else (middle + 1, high)
    return loss(low), float(_POWERS[low])

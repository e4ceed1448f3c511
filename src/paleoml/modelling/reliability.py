"""How far to trust an identification: calibration, candidate sets and novelty.

Everything here is fitted on *held-out* answers: those a model gave for specimens that it
was not trained on.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from paleoml.bundle.storage import storable

#: An identification is ``ok`` only when it is the sole candidate and at least this probable.
CONFIDENT = 0.7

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
        self.threshold_ = -_conformal_quantile(-of_truth, self.coverage)
        return self

    def calibrate(self, probabilities: np.ndarray) -> np.ndarray:
        """Rescale the model's probabilities, a row per specimen."""
        scaled = (np.asarray(probabilities, dtype=float) + self.floor_) ** self.power_
        return scaled / scaled.sum(axis=1, keepdims=True)

    def candidates(self, calibrated: np.ndarray) -> np.ndarray:
        """Mark the classes that cannot be ruled out. The most probable is always marked."""
        # On easy data the threshold is close to one, and would drop a serious rival.
        threshold = min(self.threshold_, 1 - CONFIDENT)
        return calibrated >= np.minimum(threshold, calibrated.max(axis=1, keepdims=True))


def calibration_scores(
    probabilities: np.ndarray, truth: np.ndarray, units: ArrayLike, coverage: float = 0.9
) -> dict[str, float]:
    """Score :class:`Calibration`, fitting it on half of the units and testing on the rest.

    Parameters
    ----------
    probabilities, truth : numpy.ndarray
        As for :meth:`Calibration.fit`.
    units : array-like
        The specimen or group that each row came from; at least two different ones.
    coverage : float
        The coverage that the candidate sets aim at.

    Returns
    -------
    dict
        ``calibration_error`` (the mean gap between confidence and accuracy, over ten bins),
        ``log_loss``, ``candidate_coverage`` and ``candidate_set_size``.
    """
    half = np.unique(np.asarray(units), return_inverse=True)[1] % 2 == 0
    calibrated = np.empty(probabilities.shape)
    sets = np.empty(probabilities.shape, dtype=bool)
    for test in (half, ~half):
        calibration = Calibration(coverage).fit(probabilities[~test], truth[~test])
        calibrated[test] = calibration.calibrate(probabilities[test])
        sets[test] = calibration.candidates(calibrated[test])
    return score_probabilities(calibrated, sets, truth)


def score_probabilities(
    calibrated: np.ndarray, candidates: np.ndarray, truth: np.ndarray
) -> dict[str, float]:
    """Compute the measures of :func:`calibration_scores` for finished answers."""
    rows = np.arange(len(truth))
    confidence, right = calibrated.max(axis=1), calibrated.argmax(axis=1) == truth
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), weights=confidence - right)
    return {
        "calibration_error": float(np.abs(gaps).sum() / len(truth)),
        "log_loss": float(-np.log(calibrated[rows, truth].clip(1e-12)).mean()),
        "candidate_coverage": float(candidates[rows, truth].mean()),
        "candidate_set_size": float(candidates.sum(axis=1).mean()),
    }


@storable("reliability.novelty")
class Novelty:
    """Flag specimens that are stranger than nearly all held-out members of known classes.

    Parameters
    ----------
    false_alarm_rate : float
        The share of specimens of known classes that may be flagged.
    """

    def __init__(self, false_alarm_rate: float = 0.05):
        self.false_alarm_rate = false_alarm_rate

    def fit(self, scores: np.ndarray) -> "Novelty":
        """Learn from the scores of held-out specimens; higher is stranger."""
        self.threshold_ = _conformal_quantile(scores, 1 - self.false_alarm_rate)
        return self

    def is_novel(self, scores: np.ndarray) -> np.ndarray:
        """Mark the scores above the threshold."""
        return np.asarray(scores) > self.threshold_


def novelty_scores(distances: np.ndarray, k: int = 3) -> np.ndarray:
    """Average each row's ``k`` smallest distances, passing over infinite ones."""
    nearest = np.sort(distances, axis=1)[:, :k]
    return np.ma.masked_invalid(nearest).mean(axis=1).filled(np.inf)


def withheld_class_rates(
    distances: np.ndarray,
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    false_alarm_rate: float = 0.05,
) -> pd.DataFrame:
    """Withhold each class in turn, and measure how often its specimens are called novel.

    Returns
    -------
    pandas.DataFrame
        ``class``, ``specimens`` and ``unknown_rate``.
    """
    names = np.asarray(labels)
    units = np.arange(len(names)) if groups is None else np.asarray(groups)
    apart = np.where(units[:, None] == units, np.inf, distances)
    rows = []
    for name in np.unique(names):
        withheld = names == name
        scores = novelty_scores(apart[:, ~withheld])
        novel = Novelty(false_alarm_rate).fit(scores[~withheld]).is_novel(scores[withheld])
        rows.append((name, len(novel), novel.mean()))
    return pd.DataFrame(rows, columns=["class", "specimens", "unknown_rate"])


def nearest_references(
    distances: np.ndarray, ids: ArrayLike, labels: ArrayLike, k: int = 3
) -> list[str]:
    """Name each row's ``k`` nearest reference specimens, as ``id (label); id (label)``."""
    pairs = zip(np.asarray(ids).tolist(), np.asarray(labels).tolist(), strict=True)
    names = np.array([f"{i} ({label})" for i, label in pairs], dtype=object)
    left, rows = np.array(distances, dtype=float), np.arange(len(distances))
    texts = np.full(len(left), "", dtype=object)
    for place in range(min(k, len(names))):
        nearest = left.argmin(axis=1)
        found = np.isfinite(left[rows, nearest])
        texts[found] += ("; " + names if place else names)[nearest[found]]
        left[rows, nearest] = np.inf
    return texts.tolist()


def identifications(
    ids: ArrayLike,
    classes: ArrayLike,
    probabilities: np.ndarray,
    candidates: np.ndarray,
    *,
    novel: np.ndarray,
    nearest: Sequence[str],
    doubts: Sequence[str] | None = None,
    best: np.ndarray | None = None,
) -> pd.DataFrame:
    """Write out the answers, a row per specimen.

    Parameters
    ----------
    ids, classes : array-like
        The names of the rows and of the columns of ``probabilities``.
    probabilities, candidates : numpy.ndarray
        From :class:`Calibration`.
    novel : numpy.ndarray
        From :class:`Novelty`. These rows are ``unknown``, and keep their best guess.
    nearest : sequence of str
        From :func:`nearest_references`.
    doubts : sequence of str, optional
        A further reason for each row, or ``""``. A row with one is at best ``uncertain``.
    best : numpy.ndarray, optional
        The column to predict for each row, where that is not simply the most probable.

    Returns
    -------
    pandas.DataFrame
        ``id, prediction, confidence, candidates, status, reason, nearest``.
    """
    names = np.array([str(name) for name in np.asarray(classes).tolist()], dtype=object)
    best = probabilities.argmax(axis=1) if best is None else best
    confidence = probabilities[np.arange(len(best)), best]
    rows, rivals = np.nonzero(candidates & (np.arange(len(names)) != best[:, None]))
    order = np.lexsort((-probabilities[rows, rivals], rows))
    listed = names[best]
    np.add.at(listed, rows[order], ("; " + names)[rivals[order]])
    n_rivals = np.bincount(rows, minlength=len(best))
    doubts = [""] * len(best) if doubts is None else doubts
    verdicts = list(map(_verdict, confidence.tolist(), n_rivals.tolist(), novel.tolist(), doubts))
    return pd.DataFrame(
        {
            "id": np.asarray(ids),
            "prediction": np.asarray(classes, dtype=object)[best],
            "confidence": confidence.round(4),
            "candidates": listed,
            "status": [status for status, _ in verdicts],
            "reason": [reason for _, reason in verdicts],
            "nearest": list(nearest),
        }
    )


def _verdict(confidence: float, n_rivals: int, novel: bool, doubt: str) -> tuple[str, str]:
    if novel:
        status, reason = "unknown", "unlike the reference specimens of every class"
    elif n_rivals:
        status, reason = "uncertain", f"{n_rivals + 1} classes cannot be told apart"
    elif confidence < CONFIDENT:
        status, reason = "uncertain", f"the best guess is only {confidence:.0%} probable"
    elif doubt:
        return "uncertain", doubt
    else:
        status, reason = "ok", "one class fits"
    return status, f"{reason}; {doubt}" if doubt else reason


def _best_power(probabilities: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """Return the least cross-entropy and its power, by bisection: the loss is convex."""
    logs = np.log(np.asarray(probabilities, dtype=float))
    of_target = (target * logs).sum()

    def loss(step: int) -> float:
        return float(np.log(np.exp(_POWERS[step] * logs).sum(1)).sum() - _POWERS[step] * of_target)

    low, high = 0, len(_POWERS) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if loss(middle) <= loss(middle + 1) else (middle + 1, high)
    return loss(low), float(_POWERS[low])


def _conformal_quantile(scores: np.ndarray, level: float) -> float:
    """Return the value that a new score stays under with probability ``level``."""
    rank = min(int(np.ceil((len(scores) + 1) * level)), len(scores))
    return float(np.sort(scores)[rank - 1])

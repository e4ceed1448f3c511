"""How far to trust an identification: calibration, candidate sets and novelty.

Everything here is fitted on *held-out* answers: those a model gave for specimens that it
was not trained on.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from paleoml.bundle.storage import storable
from paleoml.modelling.calibration import Calibration, conformal_quantile, score_probabilities  # noqa: F401
from paleoml.modelling.neighbours import nearest_references, novelty_scores  # noqa: F401

#: An identification is ``ok`` only when it is the sole candidate and at least this probable.
CONFIDENT = 0.7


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
        self.threshold_ = conformal_quantile(scores, 1 - self.false_alarm_rate)
        return self

    def is_novel(self, scores: np.ndarray) -> np.ndarray:
        """Mark the scores above the threshold."""
        return np.asarray(scores) > self.threshold_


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

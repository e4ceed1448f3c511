"""Format 1's statuses, which promised less than ``ok`` does.

Its rules still choose the rank to answer at, so the best guesses are the same. None is ``ok``.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.modelling.calibration import Calibration
from paleoml.modelling.guessing import verdict
from paleoml.modelling.status import Judgement, Rule, Trust

_UNMEASURED = "this model was trained before ok was tested for; train it again to get ok"
_FORMAT_1_CONFIDENCE = 0.7


@storable("status.format-1-rule")
@dataclass
class _Format1Rule(Rule):
    typical_limit: float = np.inf

    def passes(self, judgement: Judgement, novelty: np.ndarray) -> np.ndarray:
        is_alone = judgement.candidates.sum(axis=1) == 1
        is_typical = ~judgement.novel & (novelty[:, 0] <= self.typical_limit)
        return is_alone & is_typical & (judgement.confidence >= _FORMAT_1_CONFIDENCE)


def novelty_limit(attributes: dict[str, Any]) -> float:
    """The upgrade of ``reliability.novelty``, of which only the limit is needed."""
    return float(attributes["threshold_"])


def format_1_rule(calibration: Calibration, limit: float, typical_limit: float = np.inf) -> Rule:
    """One rank's rule. Past `limit` a specimen is unknown, and past `typical_limit` doubtful."""
    return _Format1Rule(calibration, None, limit, typical_limit=typical_limit)


def format_1_trust(edges: Any, rules: list[list[Rule]]) -> Trust:
    """The rules by band of preservation, and then by rank."""
    return Trust(np.asarray(edges, dtype=float), rules, verdict(True), _UNMEASURED)

"""How scores and settings are put into words, in the terminal and in pages."""

import math
from collections.abc import Mapping
from typing import Any

from paleoml.bundle.manifest import MethodScore

ROLES = {
    "saved": "saved model",
    "published": "published method",
    "baseline": "baseline",
    "candidate": "other candidate",
    "own": "your estimator",
}


def metric_label(metric: str) -> str:
    """A metric's name for readers.

    >>> metric_label("recall_at_10"), metric_label("r2")
    ('recall at 10', 'R²')
    """
    return metric.replace("r2", "R²").replace("_", " ")


def score_text(score: MethodScore | None) -> str:
    """A score with its standard deviation over folds, or as a count if each fold is one case."""
    if score is None or score.mean is None:
        return "not measured"
    if set(score.folds) == {0, 1}:
        return f"{score.mean:.3f} ({sum(score.folds):.0f} of {len(score.folds)})"
    return f"{score.mean:.3f}" + (f" ± {score.sd:.3f}" if round(score.sd or 0, 3) else "")


def cell_text(value: Any) -> str:
    """A table's value, with numbers to a readable precision."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def settings_text(settings: Mapping[str, Any]) -> str:
    """Settings as ``alpha=5, factors=10``."""
    return ", ".join(
        f"{key}={cell_text(value) or None}" for key, value in flattened(settings).items()
    )


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key.

    >>> flattened({"grid": {"k": [8]}, "seed": 0})
    {'grid.k': [8], 'seed': 0}
    """
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        nested = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat

"""The paper's confusion table: searched places against the target cluster."""

from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def near_target(
    clusters: NDArray, target: int, pixels: NDArray, pixel_m: tuple[float, float], reach_m: float
) -> NDArray[np.bool_]:
    """Which (column, row) positions are in, or within `reach_m` of the edge of, a target pixel."""
    size = np.array(clusters.shape[::-1])
    reach = reach_m / np.array(pixel_m)
    near = []
    for position in pixels:
        first = np.floor(position - reach).astype(int).clip(min=0)
        last = np.minimum(np.floor(position + reach).astype(int) + 1, size)
        found = np.argwhere(target == clusters[first[1] : last[1], first[0] : last[0]].T) + first
        gaps_m = (np.abs(found + 0.5 - position) - 0.5).clip(min=0) * pixel_m
        near.append((np.hypot(*gaps_m.T) <= reach_m).any())
    return np.array(near, dtype=bool)


def confusion_table(places: pd.DataFrame, predicted: dict[str, NDArray[np.bool_]]) -> pd.DataFrame:
    """Counts and measures for each matching rule, for all places and for each ``survey`` stage."""
    is_site = (places["fossil"] == "yes").to_numpy()
    stages = {"all": np.ones(len(places), dtype=bool)}
    if places["survey"].nunique() > 1:
        stages |= {stage: (places["survey"] == stage).to_numpy() for stage in ("before", "after")}
    return pd.DataFrame(
        {"rule": rule, "survey": stage, **measures(is_site[rows], flags[rows])}
        for (rule, flags), (stage, rows) in product(predicted.items(), stages.items())
    )


def measures(is_site: NDArray[np.bool_], is_flagged: NDArray[np.bool_]) -> dict[str, float]:
    """The four counts and the usual ratios. A ratio of nothing is NaN."""
    tn, fp, fn, tp = np.bincount(2 * is_site + is_flagged, minlength=4).tolist()
    ratios = {
        "accuracy": (tp + tn, tp + fp + fn + tn),
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "precision": (tp, tp + fp),
        "negative_predictive_value": (tn, tn + fn),
        "false_positive_rate": (fp, fp + tn),
        "false_negative_rate": (fn, fn + tp),
        "false_discovery_rate": (fp, fp + tp),
        "f1": (2 * tp, 2 * tp + fp + fn),
        "matthews": (tp * tn - fp * fn, ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5),
    }
    counts = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    return counts | {
        name: part / whole if whole else np.nan for name, (part, whole) in ratios.items()
    }

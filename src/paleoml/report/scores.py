"""The figure that every bundle has: its score beside the baselines and published methods."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from paleoml.bundle.manifest import Manifest, MethodScore
from paleoml.report.style import BLUE, GREEN, GREY, ORANGE, SKY, Plate, new_figure
from paleoml.report.wording import ROLES, metric_label

ROLE_COLOURS = {
    "saved": BLUE,
    "published": ORANGE,
    "baseline": GREY,
    "candidate": SKY,
    "own": GREEN,
}


def score_plate(manifest: Manifest) -> Iterator[Callable[[], Plate]]:
    """Each method's folds and mean, if any could be scored."""
    if scores := [score for score in manifest.scores if score.folds]:
        yield partial(_draw, scores, manifest.metric)


def _draw(scores: list[MethodScore], metric: str) -> Plate:
    figure, axes = new_figure(size_in=(8, 0.9 + 0.3 * len(scores)))
    for row, score in enumerate(scores):
        colour = ROLE_COLOURS[score.role]
        spread = np.linspace(-0.2, 0.2, len(score.folds) + 2)[1:-1]
        axes.plot(score.folds, row + spread, ".", color=colour, alpha=0.45)
        axes.plot(np.mean(score.folds), row, "D", color=colour, markeredgecolor="black")
    axes.set_yticks(
        range(len(scores)), [f"{score.method} ({ROLES[score.role]})" for score in scores]
    )
    axes.set(ylim=(len(scores) - 0.5, -0.5), xlabel=f"Held-out {metric_label(metric)}")
    axes.grid(axis="x", alpha=0.3)
    caption = "Every method on the same folds. Dots are folds, and diamonds are their means."
    return Plate("scores", caption, figure)

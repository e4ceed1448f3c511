"""Draw the difference between two sets of landmarks, as D'Arcy Thompson's grid."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from paleoml.report.style import BLUE, GREY, RED
from paleoml.studies.shape.methods.procrustes import thin_plate_spline

_LINES, _STEPS = 15, 40
_MOST_NUMBERED = 5
_CROWDED = 60


def draw_deformation(
    axes: Any, start: np.ndarray, end: np.ndarray, numbers: np.ndarray | None = None
) -> None:
    """Show the first two dimensions. With `numbers`, name the landmarks that moved furthest.

    Landmarks that are NaN in `end` are drawn as crosses.
    """
    placed = ~np.isnan(end[:, 0])
    low, high = start.min(axis=0), start.max(axis=0)
    spacing = (high - low).max() / (_LINES - 3)
    xs, ys = (np.arange(low[at] - spacing, high[at] + 1.5 * spacing, spacing) for at in (0, 1))
    lines = [np.linspace((x, ys[0]), (x, ys[-1]), _STEPS) for x in xs]
    lines += [np.linspace((xs[0], y), (xs[-1], y), _STEPS) for y in ys]
    # In three dimensions, the grid is the plane through the middle of the specimen.
    grid = np.pad(np.concatenate(lines), ((0, 0), (0, start.shape[1] - 2)))
    bent = thin_plate_spline(start[placed], end[placed], grid)[:, :2].reshape(len(lines), -1, 2)
    axes.add_collection(LineCollection(list(bent), colors=GREY, linewidths=0.3))
    moves = np.stack([start[placed, :2], end[placed, :2]], axis=1)
    axes.add_collection(LineCollection(list(moves), colors=RED, linewidths=1.2))
    axes.scatter(*end[placed, :2].T, s=12 if len(end) < _CROWDED else 4, c=BLUE, zorder=3)
    axes.scatter(*start[~placed, :2].T, s=14, c=GREY, marker="x", lw=0.8)
    if numbers is not None:
        furthest = np.argsort(-np.nan_to_num(np.linalg.norm(end - start, axis=1)))
        count = _MOST_NUMBERED if len(end) < _CROWDED else 1
        for at in furthest[: min(count, placed.sum())]:
            axes.annotate(
                numbers[at], end[at, :2], xytext=(3, 3), textcoords="offset points", size=8
            )
    axes.set_aspect("equal")
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)

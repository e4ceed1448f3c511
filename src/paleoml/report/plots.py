"""Figures that several studies draw. Each is sized to its content."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from paleoml.report.style import BLACK, DIVERGING, GREY, PALETTE, RED, YELLOW, new_figure

_MOST_NAMES = 120
_MOST_CLASSES = 35
_MOST_CELLS_NAMED = 100
_ROW_IN = 0.15
_LETTER_IN = 0.06
# Yellow is too pale for a dot. Beyond seven classes the colours come closer, so the marker helps.
_COLOURS = [colour for colour in PALETTE if colour != YELLOW]
_COLOURS += ["#882255", "#999933", "#332288", "#8B4513", "#7FC97F", "#AA00AA", "#FF9896"]
_COLOURS += ["#006400", "#B39DDB", "#B2182B", "#00CED1", "#C49C94", "#37535E", "#FF1493"]
_MARKERS = "o^sDv"


def heat_map(table: pd.DataFrame, colour_label: str, *, diverging: bool = False) -> Figure:
    """Draw a table of numbers as colours. `diverging` puts white at zero."""
    reach = np.nanmax(np.abs(table.to_numpy(dtype=float)), initial=0) or 1
    scale = {"cmap": DIVERGING, "vmin": -reach, "vmax": reach} if diverging else {}
    return _matrix(table, colour_label, **scale)[0]


def confusion_matrix(counts: pd.DataFrame) -> Figure:
    """Draw counts of true classes (rows) by predicted ones, shaded by share of the row."""
    shares = counts.div(counts.sum(axis=1).replace(0, 1), axis=0)
    figure, axes = _matrix(shares, "Share of the true class", cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Predicted", ylabel="True")
    if max(counts.shape) <= 30:
        for row, column in np.argwhere(counts.to_numpy() > 0):
            axes.text(
                column,
                row,
                f"{counts.iat[row, column]:.0f}",
                color="white" if shares.iat[row, column] > 0.55 else BLACK,
                size=8 if len(counts) <= 10 else 5.5,
                ha="center",
                va="center",
                in_layout=False,
            )
    return figure


def ordination(coordinates: pd.DataFrame, labels: ArrayLike) -> Figure:
    """Scatter the first two columns, with a colour and a marker for each of the larger classes."""
    points, names = coordinates.to_numpy(), np.asarray(labels)
    looks = _looks(names)
    shown = [name for name, _, _ in looks]
    figure, axes = new_figure(size_in=(8, 5))
    look = {"s": 24 if len(names) < 300 else 10, "lw": 0, "rasterized": len(names) > 500}
    others, entries = ~np.isin(names, shown), shortened(shown)
    if others.any():
        entries.insert(0, "Other classes")
        axes.scatter(*points[others, :2].T, c=GREY, marker=".", **look)
    for name, colour, marker in looks:
        axes.scatter(*points[names == name, :2].T, c=colour, marker=marker, alpha=0.8, **look)
    axes.set(xlabel=coordinates.columns[0], ylabel=coordinates.columns[1])
    axes.set_aspect("equal", adjustable="datalim")
    figure.legend(
        axes.collections,
        entries,
        loc="outside right center",
        fontsize=8,
        markerscale=1.6,
        ncols=2 if len(entries) > 24 else 1,
    )
    return figure


def dendrogram(
    linkage: np.ndarray,
    names: Sequence[str],
    distance_label: str,
    *,
    cut: float | None = None,
    support: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> Figure:
    """Draw a SciPy linkage with its leaves down the right-hand side.

    Parameters
    ----------
    cut
        The distance at which to draw a dashed line.
    support
        A share for each row of `linkage`. Those of a half or more are printed as percentages.
    classes
        A class for each leaf, which is marked beside its name and explained in a legend.
    """
    from scipy.cluster import hierarchy

    order, n_leaves = hierarchy.leaves_list(linkage), len(names)
    y = np.concatenate([np.argsort(order), np.zeros(len(linkage))])
    x = np.concatenate([np.zeros(n_leaves), linkage[:, 2]])
    forks = []
    for node, (a, b) in enumerate(linkage[:, :2].astype(int), n_leaves):
        y[node] = (y[a] + y[b]) / 2
        forks.append([(x[a], y[a]), (x[node], y[a]), (x[node], y[b]), (x[b], y[b])])
    figure, axes = new_figure(size_in=(8, 1.5 + _ROW_IN * min(n_leaves, _MOST_NAMES)))
    axes.add_collection(LineCollection(forks, colors=BLACK, linewidths=0.8))
    axes.set(xlim=(1.06 * x.max() or 1, 0), ylim=(n_leaves - 0.3, -0.7), xlabel=distance_label)
    axes.spines["left"].set_visible(False)
    axes.set_yticks([])
    if cut is not None:
        axes.axvline(cut, color=RED, ls="--", lw=1)
    if classes is not None:
        _mark_classes(figure, axes, y[:n_leaves], np.asarray(classes))
    if n_leaves > _MOST_NAMES:
        axes.set_ylabel(f"{n_leaves:,} leaves, too many to name")
        return figure
    beside = {"textcoords": "offset points", "va": "center", "annotation_clip": False}
    for leaf, name in enumerate(shortened(names)):
        axes.annotate(name, (0, y[leaf]), (3 if classes is None else 7, 0), size=7.5, **beside)
    for node, share in enumerate([] if support is None else np.asarray(support), n_leaves):
        if share >= 0.5 and node < len(x) - 1:
            text = f"{100 * share:.0f} "
            axes.text(x[node], y[node], text, size=6, ha="right", va="bottom", in_layout=False)
    return figure


def _looks(classes: np.ndarray) -> list[tuple[Any, str, str]]:
    """The larger classes in alphabetical order, each with its colour and its marker."""
    shown = sorted(pd.Series(classes).value_counts().index[:_MOST_CLASSES])
    return list(zip(shown, cycle(_COLOURS), cycle(_MARKERS)))


def _mark_classes(figure: Figure, axes: Any, heights: np.ndarray, classes: np.ndarray) -> None:
    marks, looks = [], _looks(classes)
    for name, colour, marker in looks:
        own = heights[classes == name]
        marks += axes.plot(np.zeros(len(own)), own, marker, c=colour, ms=5, clip_on=False, zorder=3)
    names = shortened((name for name, _, _ in looks), 30)
    figure.legend(marks, names, loc="outside upper center", ncols=4, fontsize=8)


def _matrix(table: pd.DataFrame, colour_label: str, **scale: Any) -> tuple[Figure, Any]:
    # A table too large to name every cell names every second or third.
    down, across = (math.ceil(n / _MOST_CELLS_NAMED) or 1 for n in table.shape)
    rows, columns = shortened(table.index[::down]), shortened(table.columns[::across])
    width = 1.5 + _side_in(table.shape[1]) + _LETTER_IN * max(map(len, rows), default=0)
    height = 0.6 + _side_in(len(table)) + _LETTER_IN * max(map(len, columns), default=0)
    figure, axes = new_figure(size_in=(width, height))
    image = axes.imshow(table.to_numpy(dtype=float), aspect="auto", interpolation="none", **scale)
    # Anchored at their ends, names stay beside the matrix in a narrower font.
    upright = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"}
    axes.set_xticks(range(0, table.shape[1], across), columns, **upright)
    axes.set_yticks(range(0, len(table), down), rows)
    axes.tick_params(length=0, labelsize=7.5)
    axes.set(xlabel=table.columns.name or "", ylabel=table.index.name or "")
    figure.colorbar(image, label=colour_label, shrink=0.8, aspect=30)
    return figure, axes


def _side_in(n_cells: int) -> float:
    return float(np.clip(0.19 * n_cells, 2.5, max(8, 0.115 * min(n_cells, _MOST_CELLS_NAMED))))


def shortened(names: Iterable[object], most: int = 44) -> list[str]:
    """Labels of at most `most` letters. One that was cut ends in an ellipsis."""
    return [text if len(text) <= most else f"{text[: most - 1]}…" for text in map(str, names)]

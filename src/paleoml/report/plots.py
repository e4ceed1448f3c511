"""Figures that several studies draw. Each is sized to its content."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy

from paleoml.report.style import BLACK, DIVERGING, GREY, PALETTE, RED, SEQUENTIAL, new_figure

_MOST_NAMES = 120
_MOST_CLASSES = 21
_ROW_IN = 0.15
_LETTER_IN = 0.06
_COLOURS = [colour for colour in PALETTE if colour != "#F0E442"]


def heat_map(table: pd.DataFrame, colour_label: str, *, diverging: bool = False) -> Figure:
    """Draw a table of numbers as colours; `diverging` puts white at zero."""
    values = table.to_numpy(dtype=float)
    reach = np.nanmax(np.abs(values), initial=0) or 1
    scale = (
        {"cmap": DIVERGING, "vmin": -reach, "vmax": reach} if diverging else {"cmap": SEQUENTIAL}
    )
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
    shown = sorted(pd.Series(names).value_counts().index[:_MOST_CLASSES])
    figure, axes = new_figure(size_in=(8, 5))
    look = {"s": 24 if len(names) < 300 else 10, "lw": 0, "rasterized": len(names) > 500}
    others = ~np.isin(names, shown)
    if others.any():
        axes.scatter(*points[others, :2].T, c=GREY, marker=".", **look)
    for name, colour, marker in zip(shown, cycle(_COLOURS), cycle("o^sDv")):
        axes.scatter(*points[names == name, :2].T, c=colour, marker=marker, alpha=0.8, **look)
    axes.set(xlabel=coordinates.columns[0], ylabel=coordinates.columns[1])
    axes.set_aspect("equal", adjustable="datalim")
    entries = ["Other classes"] * bool(others.any()) + _short(shown)
    figure.legend(
        axes.collections, entries, loc="outside right center", fontsize=8, markerscale=1.6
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
        A class for each leaf, which colours its name.
    """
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
    if n_leaves > _MOST_NAMES:
        return figure
    colours = dict(zip(pd.unique(np.asarray(classes).ravel()), cycle(_COLOURS)))
    for leaf, name in enumerate(_short(names)):
        colour = BLACK if classes is None else colours[np.asarray(classes)[leaf]]
        axes.text(0, y[leaf], f" {name}", color=colour, size=7.5, va="center")
    for node, share in enumerate([] if support is None else np.asarray(support), n_leaves):
        if share >= 0.5 and node < len(x) - 1:
            text = f"{100 * share:.0f} "
            axes.text(x[node], y[node], text, size=6, ha="right", va="bottom", in_layout=False)
    return figure


def _matrix(table: pd.DataFrame, colour_label: str, **scale: Any) -> tuple[Figure, Any]:
    rows, columns = (_short(n) if len(n) <= 60 else [] for n in (table.index, table.columns))
    width = 1.5 + _side_in(table.shape[1]) + _LETTER_IN * max(map(len, rows), default=0)
    height = 0.6 + _side_in(len(table)) + _LETTER_IN * max(map(len, columns), default=0)
    figure, axes = new_figure(size_in=(width, height))
    image = axes.imshow(table.to_numpy(dtype=float), aspect="auto", interpolation="none", **scale)
    axes.set_xticks(range(len(columns)), columns, rotation=90)
    axes.set_yticks(range(len(rows)), rows)
    axes.tick_params(length=0, labelsize=7.5)
    axes.set(xlabel=table.columns.name or "", ylabel=table.index.name or "")
    figure.colorbar(image, label=colour_label, shrink=0.8, aspect=30)
    return figure, axes


def _side_in(n_cells: int) -> float:
    return float(np.clip(0.19 * n_cells, 2.5, 8))


def _short(names: Iterable[object], most: int = 44) -> list[str]:
    return [text if len(text) <= most else f"{text[: most - 1]}…" for text in map(str, names)]

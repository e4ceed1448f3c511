"""Figures of the estimates for fossils: down a core, through time, and by length of list."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from paleoml.report.style import BLUE, GREY, ORANGE, PALETTE, Plate, new_figure
from paleoml.studies.climate.outputs import trends

_MOST_CORES, _CORES_IN_A_ROW = 12, 4


def draw_estimates(
    estimates: pd.DataFrame, localities: pd.DataFrame, label: str, depth_label: str
) -> Iterator[Callable[[], Plate]]:
    """Draw the cores or the trend, if there is one, and then the estimates by length of list."""
    table = localities.join(estimates.drop(columns=localities.columns, errors="ignore"))
    table = table.dropna(subset="prediction")
    if table.empty:
        return
    is_core = table["core"].notna().any()
    if trends.is_a_series(table):
        yield (
            partial(_cores, table, label, depth_label) if is_core else partial(_trend, table, label)
        )
    if not is_core:
        yield partial(_by_length, table, label)


def _cores(table: pd.DataFrame, label: str, depth_label: str) -> Plate:
    by_age = table["age_ma"].nunique() >= table["depth"].nunique()
    levels, axis = _ages(table["age_ma"]) if by_age else (table["depth"], _depth_axis(depth_label))
    table = table.assign(level=levels).dropna(subset="level").sort_values("level")
    cores = list(table.groupby("core"))
    shown = cores[:_MOST_CORES]
    columns = min(len(shown), _CORES_IN_A_ROW)
    rows = -(-len(shown) // columns)
    size = (2 + 2.6 * min(columns, 2.7), 1 + 4 * rows)
    figure, axes = new_figure(rows, columns, size, sharex=True, sharey=by_age, squeeze=False)
    for ax, (name, core) in zip(axes.flat, shown, strict=False):
        ax.fill_betweenx(core["level"], core["lower"], core["upper"], color=BLUE, alpha=0.15, lw=0)
        ax.plot(core["prediction"], core["level"], color=BLUE, linewidth=0.8)
        _dots(ax, core["prediction"], core["level"], core, BLUE)
        far = core[core["no_analogue"]]
        ax.scatter(
            far["prediction"], far["level"], 16, ORANGE, marker="x", linewidths=0.8, zorder=4
        )
        ax.yaxis.set_inverted(True)
        ax.tick_params(labelbottom=True)
        ax.set_title(name)
    for spare in axes.flat[len(shown) :]:
        spare.remove()
    figure.supxlabel(label, size="medium")
    figure.supylabel(axis, size="medium")
    cross = Line2D([], [], color=ORANGE, marker="x", linestyle="", label="No modern analogue")
    keys = [*_status_keys(BLUE), cross, _band_key(BLUE)]
    figure.legend(handles=keys, loc="outside upper center", ncols=2)
    caption = "Estimates down the core, with their 90% intervals as a band."
    if len(cores) > len(shown):
        caption += f" The first {len(shown)} of {len(cores)} cores are shown."
    return Plate("core", caption, figure)


def _trend(table: pd.DataFrame, label: str) -> Plate:
    figure, ax = new_figure(size_in=(7.5, 4))
    ages, axis = _ages(table["age_ma"])
    table = table.assign(age_ma=ages)
    means = trends.estimates_through_time(table, table)
    series = means.pivot(index=["area", "age_ma", "member"], columns="series", values="mean")
    lines = []
    for colour, (area, members) in zip(cycle(PALETTE), series.groupby("area")):
        steps, some = members.index.get_level_values("age_ma"), table[table["area"] == area]
        ax.fill_between(steps, members["lower"], members["upper"], color=colour, alpha=0.13, lw=0)
        lines += ax.plot(steps, members["prediction"], color=colour, label=area or "Mean", zorder=4)
        _dots(ax, some["age_ma"], some["prediction"], some, colour)
    ax.set(xlabel=axis, ylabel=label)
    ax.invert_xaxis()
    figure.legend(handles=[*lines, _band_key(GREY), *_status_keys(GREY)], loc="outside right upper")
    caption = (
        "Estimates through time. Dots are localities. Lines join the mean of each member or step "
        "of age, in which precise localities count more. Bands are the means of their 90% "
        "intervals, and are no narrower than those because localities share their errors."
    )
    return Plate("trend", caption, figure)


def _by_length(table: pd.DataFrame, label: str) -> Plate:
    figure, ax = new_figure(size_in=(7, 3.4))
    _dots(ax, table["taxa_used"], table["prediction"], table, BLUE)
    means = table.groupby(np.log2(table["taxa_used"]) // 0.5)[["taxa_used", "prediction"]].mean()
    line = ax.plot(means["taxa_used"], means["prediction"], color=ORANGE, label="Mean")
    ax.set(xlabel="Taxa used", ylabel=label)
    ax.locator_params(axis="x", integer=True)
    figure.legend(handles=[*line, *_status_keys(BLUE)], loc="outside right upper")
    caption = (
        "Estimates against the length of the list. Short lists scatter more. A slope would mean "
        "that short lists hold other kinds of taxa, or that the method follows their length."
    )
    return Plate("estimates_by_length", caption, figure)


def _dots(ax: Axes, x: pd.Series, y: pd.Series, table: pd.DataFrame, colour: str) -> None:
    fill = np.where(table["status"] == "ok", colour, "none")
    is_many = len(table) > 2000
    ax.scatter(x, y, 12, fill, edgecolors=colour, linewidths=0.6, zorder=3, rasterized=is_many)


def _band_key(colour: str) -> Patch:
    return Patch(color=colour, alpha=0.2, lw=0, label="90% interval")


def _status_keys(colour: str) -> list[Line2D]:
    return [
        Line2D([], [], color=colour, marker="o", markerfacecolor=fill, linestyle="", label=status)
        for status, fill in (("ok", colour), ("uncertain", "none"))
    ]


def _ages(ages_ma: pd.Series) -> tuple[pd.Series, str]:
    """Give ages in the unit that suits them, and the axis's label."""
    if ages_ma.max() >= 1:
        return ages_ma, "Age (Ma)"
    if ages_ma.max() >= 0.003:
        return ages_ma * 1e3, "Age (ka)"
    return ages_ma * 1e6, "Age (years BP)"


def _depth_axis(header: str) -> str:
    return header[:1].upper() + header[1:].replace("_", " ")

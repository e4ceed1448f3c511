"""The figure of a grid search: the score against each parameter that varied."""

import json
import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from paleoml.report.style import BLUE, GREY, Plate, new_figure
from paleoml.report.wording import cell_text, flattened, metric_label

_MOST_PANELS = 24
_MOST_TICKS = 8
_PANELS_ACROSS = 4


def grid_plates(trials: pd.DataFrame, metric: str) -> Iterator[Plate]:
    """A panel for each method's parameters, from a table in the form of ``trials.csv``."""
    panels = list(_varied(trials.dropna(subset="score")))[:_MOST_PANELS]
    if not panels:
        return
    n_across = min(len(panels), _PANELS_ACROSS)
    n_down = math.ceil(len(panels) / n_across)
    size_in = (1 + 1.9 * n_across + (n_across == 1), 0.5 + 1.9 * n_down)
    figure, grid = new_figure(n_down, n_across, size_in, sharey=True, squeeze=False)
    for axes, (method, parameter, values, scores) in zip(grid.flat, panels, strict=False):
        names = list(dict.fromkeys(map(_name, sorted(values, key=_order))))
        places = pd.Series([names.index(_name(value)) for value in values], scores.index)
        axes.plot(places, scores, ".", color=GREY)
        axes.plot(scores.groupby(places).max(), "o-", color=BLUE, markersize=4)
        step = math.ceil(len(names) / _MOST_TICKS)
        is_crowded = sum(len(name) + 1 for name in names[::step]) > 24
        slant = {"rotation": 40, "ha": "right"} if is_crowded else {}
        axes.set_xticks(range(0, len(names), step), names[::step], **slant)
        axes.set(title=method, xlabel=parameter.replace("_", " "), xlim=(-0.4, len(names) - 0.6))
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel(f"Validation {metric_label(metric)}")
    caption = (
        "The score against each parameter that was searched. Each grey dot is one combination of "
        "parameters, and the blue line joins the best at each value. If it still rises at an end, "
        "try values beyond it. These scores chose the model, so the highest is a little optimistic."
    )
    yield Plate("grid", caption, figure)


def _varied(trials: pd.DataFrame) -> Iterator[tuple[str, str, list[Any], pd.Series]]:
    for method, cells in trials.groupby("method", sort=False):
        settings = [flattened(json.loads(text)) for text in cells["parameters"]]
        for parameter in dict.fromkeys(key for each in settings for key in each):
            values = [each.get(parameter) for each in settings]
            if len(set(map(_name, values))) > 1:
                yield str(method), parameter, values, cells["score"].astype(float)


def _name(value: Any) -> str:
    return cell_text(value)[:24] or "none"


def _order(value: Any) -> tuple[bool, float, str]:
    is_number = isinstance(value, int | float)
    return not is_number, value if is_number else 0, str(value)

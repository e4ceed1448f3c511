"""The figure of a grid search: the score against each parameter that varied."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from paleoml.report.style import BLUE, GREY, Plate, new_figure
from paleoml.report.wording import cell_text, flattened, metric_label

_MOST_PANELS = 24
_LEAST_SPAN = 0.05
_MOST_TICKS = 11
_SLANTED_LETTER_IN = 0.05
_PANELS_ACROSS = 4


@dataclass
class _Panel:
    """One method's scores, each with the place of its value among the `names`."""

    method: str
    parameter: str
    names: list[str]
    places: list[int]
    scores: list[float]
    is_numeric: bool

    @property
    def step(self) -> int:
        return math.ceil(len(self.names) / _MOST_TICKS)

    @property
    def slant_in(self) -> float:
        """The height of the names if they are too crowded to lie flat, or else 0."""
        is_crowded = sum(len(name) + 1 for name in self.names[:: self.step]) > 24
        return _SLANTED_LETTER_IN * max(map(len, self.names)) if is_crowded else 0


def grid_plates(trials: pd.DataFrame, metric: str) -> Iterator[Callable[[], Plate]]:
    """A panel for each method's parameters, from a table in the form of ``trials.csv``."""
    if panels := list(_panels(trials.dropna(subset="score")))[:_MOST_PANELS]:
        yield partial(_draw, panels, metric)


def _draw(panels: list[_Panel], metric: str) -> Plate:
    rows = [panels[at : at + _PANELS_ACROSS] for at in range(0, len(panels), _PANELS_ACROSS)]
    width_in = max(4, 1 + 1.9 * len(rows[0]))
    height_in = 0.4 + sum(1.7 + max(panel.slant_in for panel in row) for row in rows)
    figure, grid = new_figure(
        len(rows), len(rows[0]), (width_in, height_in), sharey=True, squeeze=False
    )
    for axes, panel in zip(grid.flat, panels, strict=False):
        best = pd.Series(panel.scores).groupby(np.array(panel.places)).max()
        axes.plot(panel.places, panel.scores, ".", color=GREY)
        axes.plot(best, "o-" if panel.is_numeric else "o", color=BLUE, markersize=4)
        slant = {"rotation": 45, "rotation_mode": "anchor", "ha": "right"} if panel.slant_in else {}
        axes.set_xticks(best.index[:: panel.step], panel.names[:: panel.step], **slant)
        axes.set(title=panel.method, xlabel=panel.parameter, xlim=(-0.4, len(best) - 0.6))
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    # A narrower axis would make a slope out of noise.
    low, high = grid[0, 0].get_ylim()
    grid[0, 0].set_ylim(min(low, high - _LEAST_SPAN), high)
    for axes in grid[:, 0]:
        axes.set_ylabel(f"Validation {metric_label(metric)}")
    caption = (
        "The score against each parameter that was searched. Each grey dot is one combination of "
        "parameters, and blue marks the best at each value. If a line still rises at an end, "
        "try values beyond it. These scores chose the model, so the highest is a little optimistic."
    )
    return Plate("grid", caption, figure)


def _panels(trials: pd.DataFrame) -> Iterator[_Panel]:
    for method, cells in trials.groupby("method", sort=False):
        settings = [flattened(json.loads(text)) for text in cells["parameters"]]
        for parameter in dict.fromkeys(key for each in settings for key in each):
            values = [each.get(parameter) for each in settings]
            names = list(dict.fromkeys(map(_name, sorted(values, key=_order))))
            if len(names) > 1:
                yield _Panel(
                    str(method),
                    parameter.replace("_", " "),
                    names,
                    places=[names.index(_name(value)) for value in values],
                    scores=cells["score"].astype(float).tolist(),
                    is_numeric=not any(isinstance(value, str | bool) for value in values),
                )


def _name(value: Any) -> str:
    return cell_text(value)[:24] or "none"


def _order(value: Any) -> tuple[bool, float, str]:
    is_number = isinstance(value, int | float)
    return not is_number, value if is_number else 0, str(value)

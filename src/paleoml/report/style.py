"""The look that all figures share."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import pandas as pd
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from paleoml.report.italics import italicised

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, BLACK = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
    "#000000",
)
GREY = "#8A8A8A"
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"

_RASTER_DPI = 150

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    # A title at a fixed height is placed without measuring the ticks.
    "axes.titley": 1.0,
    "font.size": 9,
    # Verdana is as wide as DejaVu Sans, with which the text was measured.
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "image.cmap": SEQUENTIAL,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "paleoml",
    # A dollar sign in a user's text is not mathematics.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}


@dataclass
class Plate:
    """A figure, its file name without the extension, and a caption that says how to read it.

    Figures are saved as SVG: pass ``rasterized=True`` to layers with thousands of marks. Text is
    never parsed as mathematics, so a logarithmic axis needs a plain tick formatter. Names of taxa
    are set in italics as it is saved.
    """

    name: str
    caption: str
    figure: Figure


@dataclass
class Exhibit:
    """A small table of evidence for one answer, and a caption that says how to read it."""

    caption: str
    table: pd.DataFrame


def svg_of(figure: Figure, taxa: Iterable[str] = ()) -> bytes:
    """A figure as SVG, with `taxa` in italics and the same bytes each time. Call it in `styled`."""
    svg = io.StringIO()
    for axes in figure.axes:
        _spare_measuring(axes)
    figure.set_dpi(_RASTER_DPI)
    # `savefig` would draw it all twice.
    FigureCanvasSVG(figure).print_svg(svg, metadata={"Date": None})
    # Slanted letters are as wide as upright ones, so the layout holds.
    tags = '<tspan style="font-style: italic">', "</tspan>"
    return italicised(svg.getvalue(), taxa, *tags).encode()


def _spare_measuring(axes: Axes) -> None:
    """Matplotlib places and measures every tick anew for each spine and label, even a blank one."""
    for spine in axes.spines.values():
        spine.set_in_layout(False)
    for axis in (axes.xaxis, axes.yaxis):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)


def styled() -> Any:
    """The context in which figures are drawn and saved."""
    return mpl.rc_context(STYLE)


def new_figure(
    rows: int = 1, columns: int = 1, size_in: tuple[float, float] = (8, 4), **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as `Figure.subplots` returns them, with no window behind it."""
    figure = Figure(figsize=size_in, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)

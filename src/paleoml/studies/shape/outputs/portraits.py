"""Draw bones, shaded, with the places of their loops and voids."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LightSource
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy import ndimage

from paleoml.report.style import new_figure
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.studies.shape.outputs.places import KIND_RGB, paint

_PIXELS = 160
_DRAWS = 250_000
# The principal axes that run across, up and towards the viewer.
_VIEWS = ((0, 1, 2), (0, 2, 1))


def portraits(bones: dict[str, tuple[Path, pd.DataFrame]]) -> Figure:
    """A column per bone, from its title, its file and its rows of the table of places."""
    size_in = (max(4, min(2.5 * len(bones), 11)), 4.6)
    figure, grid = new_figure(len(_VIEWS), len(bones), size_in, squeeze=False, sharex="col")
    for column, (title, (path, places)) in zip(grid.T, bones.items(), strict=True):
        surface = read_surface(path).without_debris()
        points = surface.draw(_DRAWS) @ surface.axes
        turned = places.copy()
        turned[["x", "y", "z"]] = (places[["x", "y", "z"]] - surface.centroid) @ surface.axes
        for axes, view in zip(column, _VIEWS, strict=True):
            _draw_view(axes, points, turned, view)
        column[0].set_title(title)
    figure.supxlabel("Along the longest axis (scan units)", size=9)
    return figure


def _draw_view(axes: Any, points: np.ndarray, places: pd.DataFrame, view: tuple) -> None:
    across, up, depth = points[:, view].T
    pixel = np.ptp(points, axis=0).max() / _PIXELS
    rows, columns = (((side - side.min()) / pixel).astype(int) for side in (up, across))
    nearest = np.full((rows.max() + 2, columns.max() + 2), -1)
    back_to_front = np.argsort(depth)
    np.maximum.at(nearest, (rows[back_to_front], columns[back_to_front]), np.arange(len(depth)))
    # A pixel that no point of the front happened to hit takes its neighbours' point.
    nearest = ndimage.median_filter(nearest, 3)
    seen = back_to_front[nearest]
    relief = ndimage.gaussian_filter(depth[seen], 0.8)
    light = LightSource(altdeg=60).hillshade(relief, dx=pixel, dy=-pixel)
    colours = paint(points[seen.ravel()], places).reshape(*seen.shape, 3) / 255
    image = np.dstack([colours * (0.35 + 0.65 * light[..., None]), nearest >= 0])
    left, bottom = across.min(), up.min()
    extent = (left, left + seen.shape[1] * pixel, bottom, bottom + seen.shape[0] * pixel)
    axes.imshow(image, origin="lower", extent=extent)
    for place in places.itertuples():
        centre = np.array([place.x, place.y, place.z])[list(view[:2])]
        colour, dashes = np.divide(KIND_RGB[place.kind], 255), "--" if place.kind == "void" else "-"
        circle = Circle(tuple(centre), place.death_radius, fill=False, ec=colour, ls=dashes, lw=1)
        axes.add_artist(circle)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)

"""Draw bones, shaded, with the places of their loops and voids."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LightSource
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy import ndimage
from scipy.spatial import ConvexHull

from paleoml.report.style import new_figure
from paleoml.studies.shape.methods.surface import Surface, read_surface
from paleoml.studies.shape.outputs.places import KIND_RGB, paint

_PIXELS = 160
DRAWS = 250_000
#: From above and from the side. The columns run across, up and towards the viewer.
VIEWS = (np.eye(3), np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]))


def portraits(bones: dict[str, tuple[Path, pd.DataFrame]]) -> Figure:
    """A column per bone, from its title, its file and its rows of the table of places."""
    size_in = (max(4, min(2.5 * len(bones), 11)), 4.6)
    figure, grid = new_figure(len(VIEWS), len(bones), size_in, squeeze=False, sharex="col")
    for column, (title, (path, places)) in zip(grid.T, bones.items(), strict=True):
        surface = read_surface(path).without_debris()
        frame = upright_axes(surface)
        points = surface.draw(DRAWS) @ frame
        turned = places.copy()
        turned[["x", "y", "z"]] = (places[["x", "y", "z"]] - surface.centroid) @ frame
        for axes, view in zip(column, VIEWS, strict=True):
            draw_view(axes, points, view, partial(paint, places=turned))
            for place in turned.itertuples():
                across, up, _ = np.array([place.x, place.y, place.z]) @ view
                colour = np.divide(KIND_RGB[place.kind], 255)
                look = {"fill": False, "ec": colour, "ls": "--" if place.kind == "void" else "-"}
                axes.add_artist(Circle((across, up), place.death_radius, lw=1, **look))
        column[0].set_title(title)
    figure.supxlabel("Along the longest axis (scan units)", size=9)
    return figure


def upright_axes(surface: Surface) -> np.ndarray:
    """The principal axes, turned so that an open surface such as a crown has its opening below.

    The convex hull puts a lid on the opening, which draws its centroid that way.
    """
    points = surface.draw(2000)
    opening = Surface.from_corners(points[ConvexHull(points).simplices]).centroid @ surface.axes
    axes = surface.axes * np.where(opening > 0, -1, 1)
    # A left bone must not be drawn as a right one.
    axes[:, np.abs(opening).argmin()] *= np.sign(np.linalg.det(axes))
    return axes


def draw_view(
    axes: Any, points: np.ndarray, view: np.ndarray, colour: Callable[[np.ndarray], np.ndarray]
) -> None:
    """Shade a surface from one of `VIEWS`. `colour` gives points' red, green and blue bytes."""
    across, up, depth = (points @ view).T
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
    colours = colour(points[seen.ravel()]).reshape(*seen.shape, 3) / 255
    image = np.dstack([colours * (0.35 + 0.65 * light[..., None]), nearest >= 0])
    left, bottom = across.min(), up.min()
    extent = (left, left + seen.shape[1] * pixel, bottom, bottom + seen.shape[0] * pixel)
    axes.imshow(image, origin="lower", extent=extent)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)

"""The figures that are maps, with degrees on their frames and a scale bar."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib.colors import BoundaryNorm, ListedColormap, LogNorm
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from paleoml.io.geo.grids import Grid
from paleoml.report.style import ORANGE, RED, SEQUENTIAL, Plate, new_figure
from paleoml.studies.prospecting.outputs.fieldkit import FieldKit
from paleoml.studies.prospecting.outputs.pictures import area_percent, cluster_colours, false_colour

PERCENT_TICKS = {0.1: "0.1", 1: "1", 5: "5", 20: "20", 100: "100"}
_MAP_SIDE = 500  # pixels of a picture
_MAP_POINTS = 210  # about the longer side of a panel, to judge where labels fit
_NAMED_PATCHES, _NAMED_STOPS = 10, 30


@dataclass(frozen=True)
class Maps:
    """What the maps show, at the size at which they show it. `waypoints` are in pixels."""

    grid: Grid
    picture: np.ndarray
    composite: str
    area_percent: np.ndarray
    clusters: np.ndarray
    places: pd.DataFrame | None
    waypoints: np.ndarray
    names: list[str]
    warning: str

    @classmethod
    def of(cls, kit: FieldKit, places: pd.DataFrame | None) -> "Maps":
        """Shrink a plan's layers. `places` are the searched points that were used."""
        scene_map = kit.scene_map
        picture, composite = false_colour(scene_map, kit.model.bands)
        step = math.ceil(max(picture.shape) / _MAP_SIDE)
        coarse = step * scene_map.preview_step
        return cls(
            scene_map.grid,
            picture[::step, ::step].copy(),
            composite,
            area_percent(scene_map)[::step, ::step].copy(),
            scene_map.clusters[::coarse, ::coarse].copy(),
            places,
            kit.plan.waypoints,
            kit.table["name"].tolist(),
            kit.warning,
        )


def survey_maps(maps: Maps) -> Plate:
    """The image with the searched places, beside the scores with the first patches."""
    figure, (left, right) = _image_and_panel(maps)
    _mark_places(left, maps.places)
    style = {"cmap": f"{SEQUENTIAL}_r", "norm": LogNorm(0.1, 100)}
    image = _show(right, maps.grid, maps.area_percent, "Scores", **style)
    bar = figure.colorbar(image, ax=right, shrink=0.8, label="Rank (best % of the map)")
    bar.set_ticks(list(PERCENT_TICKS), labels=list(PERCENT_TICKS.values()))
    bar.minorticks_off()
    bar.ax.invert_yaxis()
    ranks = [str(rank) for rank in range(1, min(len(maps.names), _NAMED_PATCHES) + 1)]
    _mark_waypoints(right, maps, ranks, "Waypoint, with its patch's rank")
    figure.legend(loc="outside lower center", ncols=4)
    caption = "The satellite image, and its scores with the first patches to walk. Yellow is best."
    return Plate("survey_maps", f"{caption}{_masked(maps)} {maps.warning}".strip(), figure)


def cluster_maps(maps: Maps, k: int, target: int | None, target_percent: float | None) -> Plate:
    """The clusters, beside their target or, where there is none, with the scouting stops."""
    grid, clusters = maps.grid, np.ma.masked_equal(maps.clusters, 0)
    if target is None:
        figure, (_, axes) = _image_and_panel(maps)
        caption = "The image, and its k-means clusters with the stops that visit each."
    else:
        figure, (axes, right) = _panels(grid)
        style = {"cmap": ListedColormap(["#C9D6DF", ORANGE]), "vmin": 0, "vmax": 1}
        title = f"Target: cluster {target}, {target_percent:.2f}%"
        _show(right, grid, clusters == target, title, **style)
        right.scatter([], [], 40, ORANGE, marker="s", label="Target cluster")
        _mark_places(right, maps.places)
        caption = "The k-means clusters, numbered from the brightest, and the target among them."
    style = {
        "cmap": ListedColormap(cluster_colours(k)),
        "norm": BoundaryNorm(np.arange(k + 1) + 0.5, k),
    }
    image = _show(axes, grid, clusters, "Clusters", **style)
    bar = figure.colorbar(image, ax=axes, shrink=0.8, label="Cluster")
    bar.set_ticks(range(1, k + 1, k // 12 + 1))
    bar.minorticks_off()
    if target is None:
        _mark_waypoints(axes, maps, maps.names[:_NAMED_STOPS], "Scouting stop")
    figure.legend(loc="outside lower center", ncols=4)
    return Plate("cluster_maps", caption + _masked(maps), figure)


def _masked(maps: Maps) -> str:
    return " White is masked." if np.isnan(maps.area_percent).any() else ""


def _panels(grid: Grid) -> tuple[Any, Any]:
    shape = grid.height * grid.pixel_m[1] / (grid.width * grid.pixel_m[0])
    return new_figure(1, 2, size_in=(8.5, 1.1 + 3.2 * float(np.clip(shape, 0.5, 1.5))))


def _image_and_panel(maps: Maps) -> tuple[Any, Any]:
    figure, panels = _panels(maps.grid)
    _show(panels[0], maps.grid, maps.picture, f"False colour ({maps.composite})")
    return figure, panels


def _show(axes: Any, grid: Grid, layer: np.ndarray, title: str, **style: Any) -> Any:
    """Draw a layer on axes whose units are the grid's columns and rows."""
    image = axes.imshow(
        layer,
        extent=(0, grid.width, grid.height, 0),
        aspect=grid.pixel_m[1] / grid.pixel_m[0],
        interpolation="none",
        **style,
    )
    along = np.linspace(0, 1, 50)[:, None]
    bottom, left = along * [grid.width, 0] + [0, grid.height], along * [0, grid.height]
    axes.set_xticks(*_degree_ticks(bottom[:, 0], grid.lonlat(bottom)[:, 0], "EW"))
    axes.set_yticks(*_degree_ticks(left[:, 1], grid.lonlat(left)[:, 1], "NS"))
    axes.tick_params(axis="y", labelrotation=90)
    for label in axes.get_yticklabels():
        label.set_verticalalignment("center")
    axes.set(title=title, xlabel="Longitude (WGS84)", ylabel="Latitude")
    _scale_bar(axes, grid)
    return image


def _degree_ticks(pixels: np.ndarray, degrees: np.ndarray, sides: str) -> tuple[Any, list[str]]:
    """Where round degrees cross one edge of the frame."""
    degrees = np.unwrap(degrees, period=360)
    order = np.argsort(degrees)
    low, high = degrees[order[[0, -1]]]
    ticks = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high))
    decimals = max(0, -math.floor(math.log10(ticks[1] - ticks[0]) + 1e-6))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    wrapped = (ticks + 180) % 360 - 180
    labels = [f"{abs(tick):.{decimals}f}°{sides[int(tick < 0)]}" for tick in wrapped]
    return np.interp(ticks, degrees[order], pixels[order]), labels


def _scale_bar(axes: Any, grid: Grid) -> None:
    most = grid.width * grid.pixel_m[0] / 4
    power = 10 ** math.floor(math.log10(most))
    metres = max(step * power for step in (1, 2, 5) if step * power <= most)
    text = f"{metres:g} m" if metres < 1000 else f"{metres / 1000:g} km"
    # Below the frame, where it can hide no site.
    below = axes.transAxes + ScaledTranslation(0, -0.3, axes.figure.dpi_scale_trans)
    place = {"bbox_to_anchor": (1, 0), "bbox_transform": below}
    size = {"size_vertical": grid.height / 120, "pad": 0, "borderpad": 0, "sep": 3}
    length = metres / grid.pixel_m[0]
    bar = AnchoredSizeBar(
        axes.transData, length, text, "upper right", frameon=False, **size, **place
    )
    axes.add_artist(bar)


def _mark_places(axes: Any, places: pd.DataFrame | None) -> None:
    if places is None:
        return
    is_site, is_later = places["fossil"] == "yes", places["survey"] == "after"
    for label, rows, marker, colour, size in [
        ("Searched in vain", ~is_site, "o", "black", 10),
        ("Fossil site", is_site & ~is_later, "o", "white", 28),
        ("Fossil site found after the survey", is_site & is_later, "^", RED, 34),
    ]:
        if rows.any():
            x, y = places.loc[rows, ["column", "row"]].to_numpy().T
            edge = "white" if colour == "black" else "black"
            axes.scatter(x, y, size, colour, marker=marker, edgecolors=edge, lw=0.7, label=label)


def _mark_waypoints(axes: Any, maps: Maps, texts: list[str], legend: str) -> None:
    grid, waypoints = maps.grid, maps.waypoints[: len(texts)]
    axes.scatter(*waypoints.T, 16, "white", marker="D", edgecolors="black", lw=0.8, label=legend)
    size_m = np.array([grid.width, grid.height]) * grid.pixel_m
    to_points = np.array(grid.pixel_m) * _MAP_POINTS / size_m.max()
    box = np.array([4 + 6 * max(map(len, texts)), 12])
    spots = label_spots(waypoints * to_points, box, size_m * _MAP_POINTS / size_m.max())
    halo = [patheffects.withStroke(linewidth=2.2, foreground="white")]
    line = {"arrowstyle": "-", "lw": 0.7, "shrinkA": 0, "shrinkB": 2, "path_effects": halo}
    style = {"ha": "center", "va": "center", "weight": "bold", "size": 8, "path_effects": halo}
    for text, waypoint, spot in zip(texts, waypoints, spots / to_points, strict=True):
        axes.annotate(text, waypoint, spot, arrowprops=line, **style)


def label_spots(marks: np.ndarray, box: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """For each mark, the nearest place for a label that covers no mark and no other label.

    `box` and `frame` are the width and height of a label and of the map, with y downward.
    """
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False) - np.pi / 4
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    offsets = np.vstack([circle * box * reach for reach in (0.9, 1.3, 1.8, 2.5, 3.3, 4.2, 5.2)])
    spots = np.empty((0, 2))
    for mark in marks:
        tried = mark + offsets
        clashes = (np.abs(tried[:, None] - spots) < box).all(axis=2).sum(axis=1)
        clashes += (np.abs(tried[:, None] - marks) < box / 2 + 2).all(axis=2).sum(axis=1)
        clashes += 10 * ((tried < box / 2) | (tried > frame - box / 2)).any(axis=1)
        spots = np.vstack([spots, tried[clashes.argmin()]])
    return spots

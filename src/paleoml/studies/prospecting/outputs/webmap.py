"""A zoomable map in one HTML file that needs no network."""

import base64
import io
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Template
from numpy.typing import NDArray
from PIL import Image, ImageColor

from paleoml.io.geo.exports import Outline
from paleoml.io.geo.grids import WGS84
from paleoml.studies.prospecting.outputs.pictures import area_percent, cluster_colours, false_colour

if TYPE_CHECKING:
    from paleoml.studies.prospecting.outputs.fieldkit import FieldKit

# The best percentages of the map, and their colours, from viridis.
_CLASSES = {1: "#FDE725", 2: "#5EC962", 5: "#21918C", 10: "#3B528B", 20: "#440154"}
_LATTICE = 33


def write_map(path: Path, kit: "FieldKit", patches: pd.DataFrame, report: str) -> None:
    """Write the image, the scores, the patches and the searched places as layers of one page."""
    scene_map, plan, sites = kit.scene_map, kit.plan, kit.places
    grid, step = scene_map.grid, scene_map.preview_step
    picture, composite = false_colour(scene_map, kit.model.bands)
    across, down = np.meshgrid(
        *(np.linspace(0, side, _LATTICE) for side in (grid.width, grid.height))
    )
    lattice = grid.lonlat(np.column_stack([across.ravel(), down.ravel()]))
    lattice[:, 0] = np.unwrap(lattice[:, 0], period=360)
    columns, rows = grid.pixels(sites[["lon", "lat"]].to_numpy(), WGS84).round(2).T
    sites = sites.assign(x=columns, y=rows)[grid.contains(np.column_stack([columns, rows]))]
    x, y = plan.waypoints.T
    patches = patches[["name", "lon", "lat", "area_ha", "description"]].assign(
        x=x, y=y, path=[_svg_path(outline) for outline in plan.outlines]
    )
    key: dict[Any, str]
    if kit.model.is_scouting:
        colours = cluster_colours(int(scene_map.clusters.max()))
        key = dict(enumerate(colours, start=1))
        clusters = scene_map.clusters[::step, ::step]
        classes = np.where(clusters > 0, clusters - 1, len(key))
    else:
        key = {f"{percent}%": colour for percent, colour in _CLASSES.items()}
        classes = np.searchsorted(list(_CLASSES), area_percent(scene_map))
    template = files(__package__).joinpath("map.html.jinja").read_text(encoding="utf-8")
    page = Template(template, autoescape=True).render(
        composite=composite,
        key=key,
        is_scouting=kit.model.is_scouting,
        warning=kit.warning,
        report=report,
        walked=_svg_path(kit.walked_outline),
        picture=_data_address(Image.fromarray(picture), "png" if step == 1 else "jpeg"),
        scores=_data_address(_painted(classes, list(key.values())), "png"),
        picture_size=[step * side for side in picture.shape[1::-1]],
        total_ha=plan.table["area_ha"].sum(),
        data={
            "width": grid.width,
            "height": grid.height,
            "pixel_m": grid.pixel_m[0],
            "lattice": lattice.round(6).reshape(_LATTICE, _LATTICE, 2).tolist(),
            "patches": patches.to_dict("records"),
            "sites": sites[["name", "lon", "lat", "fossil", "x", "y"]].to_dict("records"),
        },
    )
    path.write_text(page, encoding="utf-8")


def _painted(classes: NDArray, colours: list[str]) -> Image.Image:
    """A picture of classes, in which the one after the last colour is transparent."""
    image = Image.fromarray(classes.astype(np.uint8))
    image.putpalette([part for colour in [*colours, "#000"] for part in ImageColor.getrgb(colour)])
    image.info["transparency"] = len(colours)
    return image


def _data_address(image: Image.Image, kind: str) -> str:
    content = io.BytesIO()
    image.save(content, kind, compress_level=1)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _svg_path(outline: Outline) -> str:
    rings = (ring.tolist() for polygon in outline for ring in polygon)
    return "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring) + "Z" for ring in rings)

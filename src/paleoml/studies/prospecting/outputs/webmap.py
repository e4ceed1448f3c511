"""A zoomable map in one HTML file that needs no network."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Template
from PIL import Image

from paleoml.io.geo.exports import Outline
from paleoml.io.geo.grids import WGS84
from paleoml.studies.prospecting.mapping import SceneMap
from paleoml.studies.prospecting.outputs.pictures import area_percent, false_colour
from paleoml.studies.prospecting.patches import Plan

# The best percentages of the map, and their colours, from viridis.
_CLASSES = {
    1: (253, 231, 37),
    2: (94, 201, 98),
    5: (33, 145, 140),
    10: (59, 82, 139),
    20: (68, 1, 84),
}
_LATTICE = 33


def write_map(
    path: Path,
    scene_map: SceneMap,
    bands: list[str],
    plan: Plan,
    descriptions: Sequence[str],
    sites: pd.DataFrame,
) -> None:
    """Write the image, the scores, the patches and the searched places as layers of one page."""
    grid, step = scene_map.grid, scene_map.preview_step
    picture, composite = false_colour(scene_map, bands)
    across, down = np.meshgrid(
        *(np.linspace(0, side, _LATTICE) for side in (grid.width, grid.height))
    )
    lattice = grid.lonlat(np.column_stack([across.ravel(), down.ravel()]))
    lattice[:, 0] = np.unwrap(lattice[:, 0], period=360)
    columns, rows = grid.pixels(sites[["lon", "lat"]].to_numpy(), WGS84).round(2).T
    sites = sites.assign(x=columns, y=rows)[grid.contains(np.column_stack([columns, rows]))]
    x, y = plan.waypoints.T
    patches = plan.table[["name", "lon", "lat", "area_ha", "nearest_site_m"]].assign(
        x=x, y=y, text=descriptions, path=[_svg_path(outline) for outline in plan.outlines]
    )
    template = files(__package__).joinpath("map.html.jinja").read_text(encoding="utf-8")
    page = Template(template, autoescape=True).render(
        composite=composite,
        classes=_CLASSES,
        picture=_data_address(Image.fromarray(picture), "png" if step == 1 else "jpeg"),
        scores=_data_address(_score_classes(scene_map), "png"),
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


def _score_classes(scene_map: SceneMap) -> Image.Image:
    classes = np.searchsorted(list(_CLASSES), area_percent(scene_map))
    image = Image.fromarray(classes.astype(np.uint8))
    image.putpalette([*(part for colour in _CLASSES.values() for part in colour), 0, 0, 0])
    image.info["transparency"] = len(_CLASSES)
    return image


def _data_address(image: Image.Image, kind: str) -> str:
    content = io.BytesIO()
    image.save(content, kind, compress_level=1)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _svg_path(outline: Outline) -> str:
    rings = (ring.tolist() for polygon in outline for ring in polygon)
    return "".join("M" + " ".join(f"{x:.0f},{y:.0f}" for x, y in ring) + "Z" for ring in rings)

"""Find the pixels that GPS tracks and polygons cover."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.geo import vectors
from paleoml.io.geo.grids import Grid
from paleoml.io.tables.reader import read_table

_STEPS_PER_PIXEL = 4


def covered_pixels(paths: Sequence[Path], grid: Grid, reach_m: float) -> NDArray[np.intp]:
    """The pixels that were walked, in ascending order, each as ``row * width + column``.

    A pixel counts if a track crosses it, or if its centre is within `reach_m` of a track or
    inside a polygon.
    """
    parts = [np.empty(0, dtype=np.intp)]
    for path in paths:
        found = _read_ground(path)
        some = [
            *(_along(grid.pixels(line, found.crs), grid, reach_m) for line in found.lines),
            *(
                _inside([grid.pixels(r, found.crs) for r in rings], grid)
                for rings in found.polygons
            ),
        ]
        parts.append(np.unique(np.concatenate(some)))
        line = (
            f"{path.name}: {len(found.lines)} tracks and {len(found.polygons)} polygons cover "
            f"{len(parts[-1]) * grid.pixel_ha:,.1f} ha of the image."
        )
        if found.lines:
            line += f" A track covers {reach_m:g} m to each side; --walked-m changes that."
        if len(found.points) > len(found.polygons):
            line += " Its waypoints were left out: give finds to --sites."
        account.record(line)
    return np.unique(np.concatenate(parts))


def _read_ground(path: Path) -> vectors.Vectors:
    if path.suffix.lower() in vectors.FORMATS:
        found = vectors.read_vectors(path)
    else:
        found = _read_outlines(path)
    if not found.lines and not found.polygons:
        raise PaleomlError(
            f"{path.name} holds no track and no outline, so it does not say what ground was "
            "walked. Give a GPX track, polygons in GeoJSON or KML, or a plan's patches.geojson."
        )
    return found


def _read_outlines(path: Path) -> vectors.Vectors:
    """The polygons of a table, such as a plan's ``patches.csv``."""
    table, found = read_table(path), vectors.Vectors()
    column = table.find("outline", "wkt", "geometry")
    for row, text in table.text(column).fillna("").items() if column else ():
        try:
            found.polygons += vectors.parse_polygons(text)
        except (ValueError, IndexError):
            raise PaleomlError(
                f"{path.name}, row {row}: {column} is not a whole polygon. It may have been too "
                "long for a spreadsheet. Give the plan's patches.geojson or patches.kml."
            ) from None
    return found


def _along(vertices: NDArray, grid: Grid, reach_m: float) -> NDArray[np.intp]:
    """The pixels near a line of (column, row) positions."""
    reach = np.ceil(reach_m / np.array(grid.pixel_m)).astype(int)
    size = np.array([grid.width, grid.height])
    starts, ends = vertices, np.vstack([vertices[1:], vertices[-1:]])
    is_near = (np.maximum(starts, ends) >= -reach) & (np.minimum(starts, ends) <= size + reach)
    # A receiver without a fix records 0°, 0°. Nobody walks twice the image's width in one step.
    is_step = np.abs(ends - starts) <= 2 * size.max() + 1000
    starts, ends = (side[(is_near & is_step).all(axis=1)] for side in (starts, ends))
    counts = (_STEPS_PER_PIXEL * np.hypot(*(ends - starts).T)).astype(int) + 1
    segment = np.repeat(np.arange(len(counts)), counts)
    part = (np.arange(len(segment)) - (counts.cumsum() - counts)[segment]) / counts[segment]
    points = starts[segment] + part[:, None] * (ends - starts)[segment]
    found = []
    for shift in product(*(range(-side, side + 1) for side in reach)):
        pixels = np.floor(points) + shift
        distances_m = np.hypot(*((pixels + 0.5 - points) * grid.pixel_m).T)
        is_covered = ((distances_m <= reach_m) | (shift == (0, 0))) & grid.contains(pixels)
        found.append(np.unique(pixels[is_covered].astype(np.intp) @ [1, grid.width]))
    return np.concatenate(found)


def _inside(rings: list[NDArray], grid: Grid) -> NDArray[np.intp]:
    """The pixels whose centres are in a polygon of (column, row) positions."""
    window = grid.window_around(np.vstack(rings)) if rings else None
    if window is None:
        return np.empty(0, dtype=np.intp)
    polygon = {"type": "Polygon", "coordinates": [[*ring.tolist(), ring[0]] for ring in rings]}
    corner = Affine.translation(window.col_off, window.row_off)
    inside = rasterize([polygon], (window.height, window.width), transform=corner, dtype="uint8")
    rows, columns = np.nonzero(inside)
    return (rows + window.row_off) * grid.width + columns + window.col_off

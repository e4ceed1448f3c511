"""Read named points from a table, GeoJSON, GPX or KML, and place them on an image."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.crs import CRS

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.geo import vectors
from paleoml.io.geo.grids import WGS84, Grid
from paleoml.io.tables.reader import Table, read_table

COLUMNS = {
    "name": ("name", "site", "locality", "site name", "locality name", "collection_name", "id"),
    "lon": ("lon", "longitude", "long", "lng", "decimalLongitude"),
    "lat": ("lat", "latitude", "decimalLatitude"),
    "x": ("x", "easting", "utm x", "utm e", "utm easting", "east", "point_x", "xcoord"),
    "y": ("y", "northing", "utm y", "utm n", "utm northing", "north", "point_y", "ycoord"),
}

Coordinates = NDArray[np.float64]

_POSITION = r"\d[.,]\d{3,}\D+\d+[.,]\d{3,}|\d ?[°º] ?\d|\d{6}\D+\d{7}"
_FALSE_NORTHING = np.array([0, 10_000_000])


@dataclass(frozen=True)
class Points:
    """Points in the order of their file, whose other columns or properties are in `table`."""

    table: Table
    names: pd.Series
    coordinates: Coordinates
    crs: CRS


def read_points(
    path: Path,
    image_crs: CRS,
    *,
    crs: CRS | None = None,
    columns: Mapping[str, str] | None = None,
    expect: Iterable[str] = (),
    sheet: str | None = None,
) -> Points:
    """Read points. A missing coordinate is NaN.

    Parameters
    ----------
    image_crs, crs
        Coordinates are in `crs` if it is given, in WGS84 if they are degrees, and otherwise
        in `image_crs`, whatever their columns are called.
    columns
        The user's own names for ``name``, ``lon``, ``lat``, ``x`` and ``y``.
    expect, sheet
        As in `paleoml.io.tables.reader.read_table`.
    """
    columns = columns or {}
    if path.suffix.lower() in vectors.FORMATS:
        table, coordinates, stated = _from_vectors(path)
    else:
        usual = [name for names in COLUMNS.values() for name in names]
        table = read_table(path, expect=[*usual, *expect, *columns.values()], sheet=sheet)
        coordinates, stated = _coordinates(table, columns, prefer_xy=crs is not None), WGS84
    sizes = np.abs(coordinates[np.isfinite(coordinates).all(axis=1)]).max(axis=1, initial=0)
    if crs is None and stated == WGS84 and len(sizes) and np.median(sizes) > 360:
        if image_crs.is_geographic:
            raise PaleomlError(
                f"{path.name} gives its points in metres, and the image is in degrees. Say which "
                "system they are in, as --sites-crs EPSG:32736, or give lon and lat."
            )
        stated = image_crs
    column = table.role(COLUMNS["name"], columns)
    numbered = "point " + table.rows.to_series().astype("str")
    names = table.text(column).fillna(numbered) if column else numbered
    # Names go into shared reports, and an app may name a pin by its position.
    names = names.mask(names.str.contains(_POSITION), numbered)
    return Points(table, names, coordinates, crs or stated)


def _from_vectors(path: Path) -> tuple[Table, Coordinates, CRS]:
    found = vectors.read_vectors(path)
    if not found.points:
        raise PaleomlError(
            f"{path.name} holds no points. Mark each site with a waypoint or pin, and give "
            "tracks and searched polygons to --walked."
        )
    records = [
        {
            key: unicodedata.normalize("NFC", " ".join(str(value).split()))
            for key, value in properties.items()
            if value is not None
        }
        for _, _, properties in found.points
    ]
    cells = pd.DataFrame(records, index=range(1, len(records) + 1), dtype="str").fillna("")
    table = Table(path.name, cells.astype("category"))
    if found.polygons or found.lines:
        account.record(
            f"{path.name}: left out {len(found.lines)} tracks and {len(found.polygons)} polygons, "
            "since sites are points. If that ground was searched, also give the file to --walked."
        )
    return table, np.array([point[:2] for point in found.points]), found.crs


def _coordinates(table: Table, columns: Mapping[str, str], prefer_xy: bool) -> Coordinates:
    """Take the pair of columns that is most often filled."""
    lon, lat, x, y = (table.role(COLUMNS[role], columns) for role in ("lon", "lat", "x", "y"))
    pairs = [(x, y), (lon, lat)] if prefer_xy or "x" in columns else [(lon, lat), (x, y)]
    complete = [(first, second) for first, second in pairs if first and second]
    if not complete:
        raise PaleomlError(
            f"{table.name} has no columns lon and lat, nor x and y: it has "
            f"{listed(table.columns)}. Rename its coordinate columns."
        )
    pair = max(complete, key=lambda pair: table.text(pair[0]).count())
    if pair == (lon, lat):
        return np.column_stack([table.degrees(pair[0], "lon"), table.degrees(pair[1], "lat")])
    return np.column_stack([table.degrees(column) for column in pair])


def explain_misplaced(points: Points, grid: Grid) -> pd.Series:
    """For each point off the grid, a usual slip that would put it there, or ``""``."""
    slips: dict[str, Callable[[Coordinates], Coordinates]]
    if points.crs.is_geographic:
        slips = {
            "lon and lat are swapped. Exchange them.": lambda xy: xy[:, ::-1],
            "the latitude has the wrong sign. South is negative.": lambda xy: xy * [1, -1],
            "the longitude has the wrong sign. West is negative.": lambda xy: xy * [-1, 1],
            "both signs are wrong. South and west are negative.": lambda xy: -xy,
        }
    else:
        hemisphere = f"the northing is for the other UTM hemisphere than {grid.crs_name}"
        name_it = "or name the sites' system with --sites-crs."
        slips = {
            "x and y are swapped. Exchange them.": lambda xy: xy[:, ::-1],
            f"{hemisphere}. Subtract 10,000,000 from y, {name_it}": lambda xy: xy - _FALSE_NORTHING,
            f"{hemisphere}. Add 10,000,000 to y, {name_it}": lambda xy: xy + _FALSE_NORTHING,
            f"x and y are swapped, and {hemisphere}. Exchange them, and give --sites-crs.": (
                lambda xy: xy[:, ::-1] - np.sign(xy[:, :1]) * _FALSE_NORTHING
            ),
        }
    reasons = pd.Series("", index=points.names.index)
    unexplained = ~grid.contains(grid.pixels(points.coordinates, points.crs))
    for reason, undo in slips.items():
        rows = np.flatnonzero(unexplained)
        rows = rows[grid.contains(grid.pixels(undo(points.coordinates[rows]), points.crs))]
        reasons.iloc[rows] = reason
        unexplained[rows] = False
    return reasons

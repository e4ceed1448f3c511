"""Write rasters and ranked places for a GIS, a GPS unit and Google Earth.

The tables of places have ``name``, ``lon`` and ``lat`` in WGS84, and any other columns.
"""

import errno
import html
import json
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pandas as pd
import rasterio
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.warp import transform_geom

from paleoml.core import parallel
from paleoml.io.geo.grids import WGS84, Grid, reproject
from paleoml.io.geo.layers import SOFTWARE

#: Polygons, each an outer ring and then its holes, each ring an array of (x, y) rows.
Outline = list[list[NDArray[np.float64]]]

_CACHE_BYTES = 32_000_000
_HEADER_BYTES = 100_000


def write_cog(
    path: Path,
    values: NDArray,
    grid: Grid,
    name: str,
    *,
    nodata: int,
    scale: float = 1,
    tags: Mapping[str, str] | None = None,
) -> None:
    """Write one band of integers as a cloud-optimised GeoTIFF."""
    options = {"compress": "deflate", "level": 1, "overview_resampling": "nearest"}
    # By default GDAL would keep a second copy of the image in its cache, and would compress
    # the overviews that it is about to read back.
    settings = rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, COG_TMP_COMPRESSION="NONE")
    # GDAL does not report a full disk as one.
    if shutil.disk_usage(path.parent).free < 2 * values.nbytes + _HEADER_BYTES:
        raise OSError(errno.ENOSPC, "No space left on device", str(path))
    with (
        settings,
        rasterio.open(
            path,
            "w",
            driver="COG",
            count=1,
            dtype=values.dtype,
            nodata=nodata,
            num_threads=parallel.job_count(),
            bigtiff="if_safer",
            **options,
            **grid.profile,
        ) as target,
    ):
        target.write(values[None])
        target.descriptions, target.scales = (name,), (scale,)
        target.update_tags(**SOFTWARE, **(tags or {}))


def outlines_in_wgs84(outlines: Sequence[Outline], grid: Grid) -> list[Outline]:
    """Move outlines from pixel positions to degrees, as RFC 7946 asks.

    Outer rings run anticlockwise, and a polygon that crosses 180° is cut in two there.
    """
    rings = [ring for outline in outlines for polygon in outline for ring in polygon]
    if not rings:
        return []
    ends = np.cumsum([len(ring) for ring in rings])
    moved = iter(np.split(grid.lonlat(np.vstack(rings)), ends))
    return [
        [
            [_wound(ring.round(7), is_outer=at == 0) for at, ring in enumerate(part)]
            for polygon in outline
            for part in _cut_at_180([next(moved) for _ in polygon])
        ]
        for outline in outlines
    ]


def outline_text(outline: Outline) -> str:
    """An outline as well-known text (WKT), which a GIS reads from a table."""

    def bracketed(parts: Iterable[str]) -> str:
        return f"({','.join(parts)})"

    return "MULTIPOLYGON " + bracketed(
        bracketed(bracketed(f"{x:.6f} {y:.6f}" for x, y in ring.tolist()) for ring in polygon)
        for polygon in outline
    )


def write_geojson(path: Path, places: pd.DataFrame, outlines: Sequence[Outline]) -> None:
    """Write each place's outline, with its row as the properties."""
    rows = places.astype(object).where(places.notna(), None).to_dict("records")
    features = [
        {
            "type": "Feature",
            "properties": properties,
            "geometry": {"type": "MultiPolygon", "coordinates": outline},
        }
        for properties, outline in zip(rows, outlines, strict=True)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    path.write_text(json.dumps(collection, default=np.ndarray.tolist), encoding="utf-8")


def write_gpx(path: Path, places: pd.DataFrame, outlines: Sequence[Outline], about: str) -> None:
    """Write a waypoint for each place, with its ``description``. `about` describes the file."""
    root = Element(
        "gpx", version="1.1", creator="paleoml", xmlns="http://www.topografix.com/GPX/1/1"
    )
    _add(root, "metadata/desc", about)
    for place, outline in zip(places.itertuples(), outlines, strict=True):
        point = SubElement(root, "wpt", lat=f"{place.lat:.6f}", lon=f"{place.lon:.6f}")
        _add(point, "name", place.name)
        _add(point, "desc", place.description)
        extension = SubElement(SubElement(point, "extensions"), "outline", xmlns="urn:paleoml")
        extension.text = outline_text(outline)
    _write_xml(path, root)


def write_kml(path: Path, places: pd.DataFrame, outlines: Sequence[Outline], about: str) -> None:
    """Write a pin and an outline for each place, as `write_gpx` does."""
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    # Viewers show a description as HTML, so it is escaped once more than XML needs.
    _add(document, "description", html.escape(about))
    style = SubElement(document, "Style", id="patch")
    _add(style, "LineStyle/color", "ff009fe6")
    _add(style, "PolyStyle/color", "55009fe6")
    for place, outline in zip(places.itertuples(), outlines, strict=True):
        mark = SubElement(document, "Placemark")
        _add(mark, "name", place.name)
        _add(mark, "description", html.escape(place.description))
        _add(mark, "styleUrl", "#patch")
        geometry = SubElement(mark, "MultiGeometry")
        _add(geometry, "Point/coordinates", f"{place.lon:.6f},{place.lat:.6f}")
        for rings in outline:
            polygon = SubElement(geometry, "Polygon")
            for at, ring in enumerate(rings):
                side = "innerBoundaryIs" if at else "outerBoundaryIs"
                text = " ".join(f"{lon:.7f},{lat:.7f}" for lon, lat in ring.tolist())
                _add(polygon, f"{side}/LinearRing/coordinates", text)
    _write_xml(path, root)


def _cut_at_180(polygon: list[NDArray[np.float64]]) -> Outline:
    if np.ptp(polygon[0][:, 0]) < 180:
        return [polygon]
    # GDAL cuts a polygon when it comes from a map in which it is whole.
    pacific = CRS.from_dict(proj="eqc", lon_0=180, datum="WGS84")
    rings = [reproject(ring, WGS84, pacific).tolist() for ring in polygon]
    cut = transform_geom(pacific, WGS84, {"type": "MultiPolygon", "coordinates": [rings]})
    parts = cut["coordinates"] if cut["type"] == "MultiPolygon" else [cut["coordinates"]]
    return [[np.array(ring) for ring in part] for part in parts]


def _wound(ring: NDArray[np.float64], is_outer: bool) -> NDArray[np.float64]:
    x, y = (ring - ring[0]).T
    is_anticlockwise = x[:-1] @ y[1:] > x[1:] @ y[:-1]
    return ring if is_anticlockwise == is_outer else ring[::-1]


def _add(parent: Element, tags: str, text: str) -> None:
    for tag in tags.split("/"):
        parent = SubElement(parent, tag)
    parent.text = re.sub(r"[\x00-\x1f]", " ", text)  # XML cannot hold control characters


def _write_xml(path: Path, root: Element) -> None:
    text = ElementTree.tostring(root, encoding="unicode")
    path.write_text(f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n', encoding="utf-8")

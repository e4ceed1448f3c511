"""Read points, lines and polygons from GeoJSON, GPX, KML and KMZ files."""

import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml.ElementTree import fromstring
from numpy.typing import NDArray
from rasterio.crs import CRS

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed
from paleoml.io.geo.grids import WGS84, parse_crs

FORMATS = {".geojson": "GeoJSON", ".json": "GeoJSON", ".gpx": "GPX", ".kml": "KML", ".kmz": "KMZ"}

Rings = list[NDArray[np.float64]]


@dataclass
class Vectors:
    """A file's points, each as (x, y, properties), its lines, and its polygons as their rings."""

    crs: CRS = WGS84
    points: list[tuple[float, float, dict[str, Any]]] = field(default_factory=list)
    lines: list[NDArray[np.float64]] = field(default_factory=list)
    polygons: list[Rings] = field(default_factory=list)


def read_vectors(path: Path) -> Vectors:
    """Read the points, the lines or tracks, and the polygons of a file."""
    if not path.is_file():
        raise PaleomlError(f"There is no file {path}. Check its name and folder.")
    kind = FORMATS.get(path.suffix.lower())
    if kind is None:
        raise PaleomlError(f"{path.name} is not one of {listed(FORMATS)}. Export it as GeoJSON.")
    _enforce_size(path, path.stat().st_size)
    try:
        content = _unzipped(path) if kind == "KMZ" else path.read_bytes()
        if kind == "GeoJSON":
            return _geojson(json.loads(content))
        root = fromstring(content.lstrip())
        return _gpx(root) if kind == "GPX" else _kml(root)
    except PaleomlError:
        raise
    except (
        ValueError, LookupError, TypeError, AttributeError, RecursionError,
        ParseError, zipfile.BadZipFile,
    ) as error:  # fmt: skip
        raise PaleomlError(
            f"{path.name} is not valid {kind} ({error}). Export it again from its source."
        ) from error


def _enforce_size(path: Path, size: int) -> None:
    limits.enforce(path.name, size, limits.VECTOR_BYTES, "bytes", "Export it without its tracks.")


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        documents = [one for one in archive.infolist() if one.filename.lower().endswith(".kml")]
        _enforce_size(path, documents[0].file_size)
        return archive.read(documents[0])


def _geojson(document: dict[str, Any]) -> Vectors:
    # QGIS and R still write the "crs" member that the standard has dropped.
    crs_name = (document.get("crs") or {}).get("properties", {}).get("name", "CRS84")
    found = Vectors(WGS84 if crs_name.endswith("CRS84") else parse_crs(crs_name))
    for feature in document.get("features", [document]):
        geometry = feature.get("geometry", feature) or {"type": "Point"}
        _add_geometry(found, geometry, feature.get("properties") or {})
    return found


def _add_geometry(found: Vectors, geometry: dict[str, Any], properties: dict[str, Any]) -> None:
    kind = str(geometry.get("type")).strip().lower()
    if geometry.get("coordinates") == [] and kind != "point":
        return
    coordinates = geometry.get("coordinates") or [np.nan, np.nan]
    for part in coordinates if kind.startswith("multi") else [coordinates]:
        match kind.removeprefix("multi"):
            case "point":
                x, y = np.array(part[:2], dtype=float).tolist()
                found.points.append((x, y, properties))
            case "linestring":
                found.lines.append(np.array(part, dtype=float)[:, :2])
            case "polygon":
                found.polygons.append([np.array(ring, dtype=float)[:, :2] for ring in part])
            case "geometrycollection":
                for member in geometry["geometries"]:
                    _add_geometry(found, member, properties)
            case _:
                raise ValueError(f"a geometry has the type {geometry.get('type')!r}")


def parse_polygons(text: str) -> list[Rings]:
    """Read a polygon or several from well-known text (WKT).

    >>> [len(rings) for rings in parse_polygons("MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)))")]
    [1]
    """
    found = re.fullmatch(r"(MULTI)?POLYGON[ ZM]*([-+.,()\d\seE]+)", text.strip(), re.IGNORECASE)
    if found is None:
        raise ValueError("an outline is not a polygon")
    bodies = re.findall(r"\(\s*\([^()]*\)(?:\s*,\s*\([^()]*\))*\s*\)", found[2])
    if not bodies or found[2].count("(") != found[2].count(")"):
        raise ValueError("an outline is cut short")
    return [
        [
            np.array([pair.split() for pair in ring.split(",")], dtype=float)[:, [0, 1]]
            for ring in re.findall(r"\(([^()]*)\)", body)
        ]
        for body in bodies
    ]


def _gpx(root: Element) -> Vectors:
    def position(point: Element) -> tuple[float, float]:
        return float(point.attrib["lon"]), float(point.attrib["lat"])

    found = Vectors()
    for point in root.iterfind(".//{*}wpt"):
        properties = _leaves(point.iter())
        # GPX has no polygons, so paleoml's waypoints carry their patch's outline.
        if outline := properties.pop("outline", None):
            found.polygons += parse_polygons(outline)
        found.points.append((*position(point), properties))
    for line, vertex in (("trkseg", "trkpt"), ("rte", "rtept")):
        for part in root.iterfind(f".//{{*}}{line}"):
            if vertices := [position(point) for point in part.iterfind(f"{{*}}{vertex}")]:
                found.lines.append(np.array(vertices))
    return found


def _kml(root: Element) -> Vectors:
    found = Vectors()
    folders = {
        mark: folder.findtext("{*}name", "")
        for folder in root.iterfind(".//{*}Folder")
        for mark in folder.iterfind("{*}Placemark")
    }
    for mark in root.iterfind(".//{*}Placemark"):
        properties = {"folder": folders.get(mark, "")} | _leaves(iter(mark))
        for data in mark.iterfind("{*}ExtendedData//*[@name]"):
            properties[data.attrib["name"]] = data.findtext("{*}value", data.text or "")
        for point in mark.iterfind(".//{*}Point/{*}coordinates"):
            lon, lat = _kml_coordinates(point)[0]
            found.points.append((float(lon), float(lat), properties))
        found.lines += map(_kml_coordinates, mark.iterfind(".//{*}LineString/{*}coordinates"))
        for track in mark.iterfind(".//{*}Track"):
            if steps := [(step.text or "").split()[:2] for step in track.iterfind("{*}coord")]:
                found.lines.append(np.array(steps, dtype=float))
        for polygon in mark.iterfind(".//{*}Polygon"):
            found.polygons.append(
                list(map(_kml_coordinates, polygon.iterfind(".//{*}coordinates")))
            )
    return found


def _kml_coordinates(element: Element) -> NDArray[np.float64]:
    tuples = (element.text or "").replace(", ", ",").split()
    return np.array([one.split(",")[:2] for one in tuples], dtype=float)[:, [0, 1]]


def _leaves(elements: Iterator[Element]) -> dict[str, Any]:
    return {one.tag.rpartition("}")[2]: one.text or "" for one in elements if len(one) == 0}

"""Crop a scene to an area of interest."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from paleoml.errors import PaleomlError
from paleoml.io.geo.grids import WGS84, reproject
from paleoml.io.geo.scenes import Scene
from paleoml.io.geo.vectors import read_vectors


def crop_to_bounds(scene: Scene, bounds: str) -> Scene:
    """Keep the pixels around a box, ``west,south,east,north``, in degrees or the image's CRS."""
    try:
        west, south, east, north = map(float, re.split(r"[,;\s]+", bounds.strip("[]() ")))
    except ValueError:
        raise PaleomlError(
            f"--bounds is {bounds!r}. Give four numbers: west,south,east,north."
        ) from None
    corners = np.array([[west, south], [west, north], [east, north], [east, south]])
    crs = WGS84 if np.abs(corners).max() <= 180 else scene.whole.crs
    return _crop(scene, scene.grid.pixels(corners, crs), f"--bounds {bounds}")


def crop_to_polygons(scene: Scene, path: Path) -> Scene:
    """Keep the pixels whose centres lie in the polygons of a GeoJSON or KML file."""
    vectors = read_vectors(path)
    if not vectors.polygons:
        raise PaleomlError(f"{path.name} holds no polygon. Draw the area as a polygon, not a line.")
    polygons = [
        [reproject(ring, vectors.crs, scene.whole.crs) for ring in rings]
        for rings in vectors.polygons
    ]
    corners = scene.grid.pixels(np.vstack([ring for rings in polygons for ring in rings]))
    outline = [
        {"type": "Polygon", "coordinates": [ring.tolist() for ring in rings]} for rings in polygons
    ]
    return replace(_crop(scene, corners, path.name), outline=outline)


def _crop(scene: Scene, corners: NDArray[np.float64], subject: str) -> Scene:
    window = scene.whole.window_around(corners + np.array(scene.window.flatten()[:2]))
    if window is None or not scene.grid.window_around(corners):
        raise PaleomlError(
            f"{subject} lies outside {scene.name}, which covers {scene.grid.describe_extent()}. "
            "Check the coordinates: longitude, or x, comes first."
        )
    return replace(scene, window=window.intersection(scene.window))

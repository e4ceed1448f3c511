"""The pixel grid of an image, and the way between pixels, map coordinates and WGS84."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import ArrayLike, NDArray
from rasterio import warp
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.windows import Window

from paleoml.errors import PaleomlError
from paleoml.modelling.spatial import great_circle_km

WGS84 = CRS.from_epsg(4326)


def parse_crs(name: str) -> CRS:
    """The CRS that ends in an EPSG code, such as ``EPSG:32736``."""
    code = re.fullmatch(r"(?:.*epsg\D*)?(\d{4,6})", name.strip(), re.IGNORECASE)
    try:
        with rasterio.Env():  # sends PROJ's own complaint to the log
            return CRS.from_epsg(int(code[1]) if code else 0)
    except CRSError:
        raise PaleomlError(
            f"{name!r} is not a known coordinate reference system. Give its code, as EPSG:32736."
        ) from None


def reproject(points: ArrayLike, source: CRS, target: CRS) -> NDArray[np.float64]:
    """Transform (x, y) or (lon, lat) rows. A point with no image in `target` gives NaN."""
    points = np.asarray(points, dtype=float).reshape(-1, 2)
    if source == target or not len(points):
        return points.copy()
    try:
        moved = np.column_stack(warp.transform(source, target, *points.T))
    except Exception:  # GDAL fails the whole batch for one point, with a private error class
        if len(points) == 1:
            return np.full((1, 2), np.nan)
        return np.vstack([reproject(half, source, target) for half in np.array_split(points, 2)])
    return np.where(np.isfinite(moved), moved, np.nan)


@dataclass(frozen=True)
class Grid:
    """Where an image's pixels lie.

    Pixel coordinates are (column, row), with (0, 0) at the outer corner of the first pixel.
    """

    crs: CRS
    transform: Affine
    height: int
    width: int

    @property
    def n_pixels(self) -> int:
        """Number of pixels, masked ones included."""
        return self.height * self.width

    @property
    def profile(self) -> dict[str, Any]:
        """The grid as rasterio's keyword arguments."""
        return {name: getattr(self, name) for name in ("crs", "transform", "height", "width")}

    @cached_property
    def pixel_m(self) -> tuple[float, float]:
        """Width and height of the central pixel on the ground, in metres."""
        middle = np.array([self.width, self.height]) / 2
        centre, *steps = self.lonlat(middle + np.array([[0, 0], [1, 0], [0, 1]]))
        measured = 1000 * great_circle_km(np.array([centre]), np.array(steps)).ravel()
        step = self.transform
        nominal = np.hypot([step.a, step.b], [step.d, step.e])
        # UTM's metres are good; those of Web Mercator, feet and degrees are not.
        width, height = nominal if np.allclose(nominal, measured, rtol=0.01) else measured
        return float(width), float(height)

    @property
    def pixel_ha(self) -> float:
        """Area of the central pixel, in hectares."""
        return self.pixel_m[0] * self.pixel_m[1] / 10_000

    @property
    def corners(self) -> NDArray[np.float64]:
        """The (column, row) of the four outer corners."""
        return np.array([[0, 0], [1, 0], [0, 1], [1.0, 1]]) * [self.width, self.height]

    def north_up(self) -> "Grid":
        """A grid of the same ground whose columns run east and whose rows run south."""
        step = self.transform
        if step.a > 0 > step.e and step.b == step.d == 0:
            return self
        size = np.hypot([step.a, step.b], [step.d, step.e])
        corners = self.coordinates(self.corners)
        width, height = np.ceil(np.ptp(corners, axis=0) / size - 1e-6).astype(int).tolist()
        west, north = corners[:, 0].min(), corners[:, 1].max()
        return Grid(self.crs, Affine(size[0], 0, west, 0, -size[1], north), height, width)

    def coordinates(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """Map (x, y) of (column, row) positions."""
        return _apply(self.transform, pixels)

    def pixels(self, points: ArrayLike, crs: CRS | None = None) -> NDArray[np.float64]:
        """Fractional (column, row) of points given in `crs`, by default the grid's own."""
        moved = reproject(points, crs or self.crs, self.crs)
        if self.crs.is_geographic:  # an image may run on past 180°
            middle = self.coordinates([self.width / 2, self.height / 2])[0, 0]
            moved[:, 0] = _wrapped(moved[:, 0], middle)
        return _apply(~self.transform, moved)

    def lonlat(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """WGS84 (lon, lat) of (column, row) positions."""
        lonlat = reproject(self.coordinates(pixels), self.crs, WGS84)
        lonlat[:, 0] = _wrapped(lonlat[:, 0], 0)
        return lonlat

    def contains(self, pixels: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which (column, row) positions lie on the grid."""
        columns, rows = pixels.T
        return (columns >= 0) & (columns < self.width) & (rows >= 0) & (rows < self.height)

    def crop(self, window: Window) -> "Grid":
        """The grid of a window."""
        shift = Affine.translation(window.col_off, window.row_off)
        return Grid(self.crs, self.transform @ shift, int(window.height), int(window.width))

    def window_around(self, pixels: NDArray[np.float64]) -> Window | None:
        """The pixels whose centres lie in the bounding box of some positions, if there are any."""
        if not np.isfinite(pixels).all():
            return None
        size = [self.width, self.height]
        left, top = np.clip(np.round(pixels.min(axis=0)), 0, size).astype(int).tolist()
        right, bottom = np.clip(np.round(pixels.max(axis=0)), 0, size).astype(int).tolist()
        if right <= left or bottom <= top:
            return None
        return Window(left, top, right - left, bottom - top)

    def describe_extent(self) -> str:
        """The grid's extent in words, for messages."""
        lon, lat = self.lonlat(self.corners).T
        text = f"lon {lon[0]:.5f} to {lon[-1]:.5f}, lat {lat.min():.5f} to {lat.max():.5f}"
        if self.crs.is_geographic:
            return text
        x, y = self.coordinates(self.corners).T
        return (
            f"{text} (x {x.min():.0f} to {x.max():.0f}, y {y.min():.0f} to {y.max():.0f} "
            f"in {self.crs_name})"
        )

    @property
    def crs_name(self) -> str:
        """The CRS's code, such as ``EPSG:32636``."""
        return ":".join(self.crs.to_authority() or ["the image's CRS"])


def _wrapped(lon: NDArray[np.float64], middle: float) -> NDArray[np.float64]:
    """The same longitudes, within 180° of `middle`."""
    return lon + 360 * (lon < middle - 180) - 360 * (lon > middle + 180)


def _apply(transform: Affine, points: ArrayLike) -> NDArray[np.float64]:
    x, y = np.asarray(points, dtype=float).reshape(-1, 2).T
    t = transform
    return np.column_stack([t.a * x + t.b * y + t.c, t.d * x + t.e * y + t.f])

"""Read a satellite scene in windows: its bands on one grid, calibrated and masked."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import MaskFlags, Resampling
from rasterio.errors import RasterioIOError
from rasterio.features import geometry_mask
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from paleoml.core import limits
from paleoml.errors import PaleomlError
from paleoml.io.geo import sensors
from paleoml.io.geo.grids import Grid
from paleoml.io.geo.layers import Layer, damaged, file_layers, find_contents, open_raster

STRIP_PIXELS = 2_000_000
_UNTAGGED_FILL = (0, -9999, -32768, 65535)


@dataclass(frozen=True)
class Block:
    """A window of a scene, as stored. `clear` is False for fill, cloud and other masked pixels."""

    stored: NDArray
    clear: NDArray[np.bool_]
    elevation: NDArray[np.float32] | None
    scales: NDArray[np.float32]
    offsets: NDArray[np.float32]

    def values(self, rows: Any, columns: Any) -> NDArray[np.float32]:
        """Calibrated bands at some slices or indices, with NaN where masked.

        The bands lie along the first axis, followed by the elevation if there is one.
        """
        stored = self.stored[:, rows, columns]
        per_band = (-1,) + (1,) * (stored.ndim - 1)
        with np.errstate(over="ignore"):  # a nodata value may not fit single precision
            values = stored.astype(np.float32, order="C")
            values *= self.scales.reshape(per_band)
        values += self.offsets.reshape(per_band)
        clear = self.clear[rows, columns]
        if not clear.all():
            values += np.where(clear, np.float32(0), np.float32(np.nan))
        if self.elevation is None:
            return values
        return np.concatenate([values, self.elevation[rows, columns][None]])

    def padded(self, margins: Sequence[tuple[int, int]]) -> "Block":
        """The block with masked rows and columns added, as (before, after) for each."""
        if not np.any(margins):
            return self
        elevation = self.elevation
        return replace(
            self,
            stored=np.pad(self.stored, [(0, 0), *margins]),
            clear=np.pad(self.clear, margins),
            elevation=None
            if elevation is None
            else np.pad(elevation, margins, constant_values=np.nan),
        )


@dataclass(frozen=True)
class Scene:
    """An image that is not yet read. It holds no open file, so any worker can be given it.

    Attributes
    ----------
    whole
        The grid of the finest band, to which the other layers are resampled.
    window, outline
        The part of `whole` that is used, and polygons in its CRS outside which all is masked.
    """

    name: str
    bands: list[Layer]
    masks: list[Layer]
    elevation: Layer | None
    whole: Grid
    window: Window
    outline: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def grid(self) -> Grid:
        """The grid of the part that is used. Windows and pixel positions refer to it."""
        return self.whole.crop(self.window)

    @property
    def band_names(self) -> list[str]:
        """The bands' names, in the order in which they are read."""
        return [band.name for band in self.bands]

    def encloses(self, pixels: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which (column, row) positions are in a pixel that `outline` does not mask."""
        inside = self.grid.contains(pixels)
        for at in np.flatnonzero(inside) if self.outline else ():
            pixel = self.grid.crop(Window(*pixels[at].astype(int), 1, 1))
            inside[at] = not geometry_mask(self.outline, (1, 1), pixel.transform).item()
        return inside

    def strips(self) -> list[Window]:
        """Bands of whole rows that follow the file's tiles, so that each is decoded once."""
        limits.enforce(
            self.name, self.grid.n_pixels, limits.IMAGE_PIXELS, "pixels", "Crop it with --bounds."
        )
        tile = min(max(band.block_rows for band in self.bands), 1024)
        step = tile * max(1, STRIP_PIXELS // (tile * self.grid.width))
        first, height = step - self.window.row_off % tile, self.grid.height
        edges = [0, *range(first, height, step), height]
        return [Window(0, top, self.grid.width, bottom - top) for top, bottom in pairwise(edges)]

    @contextmanager
    def reader(self) -> Iterator["Reader"]:
        """Open the files, for one thread."""
        with ExitStack() as stack:
            yield Reader(self, stack)


class Reader:
    """Reads windows of a scene from files that stay open."""

    def __init__(self, scene: Scene, stack: ExitStack):
        self.scene = scene
        self._stack = stack
        self._sources: dict[Path, Any] = {}

    def read(self, window: Window, halo: int = 0) -> Block:
        """Read a window and `halo` pixels around it. What lies beyond the scene is masked."""
        scene = self.scene
        (top, bottom), (left, right) = window.toranges()
        rows = max(top - halo, 0), min(bottom + halo, scene.grid.height)
        columns = max(left - halo, 0), min(right + halo, scene.grid.width)
        inside = Window(
            columns[0] + scene.window.col_off,
            rows[0] + scene.window.row_off,
            columns[1] - columns[0],
            rows[1] - rows[0],
        )
        stored = self._stack_of(scene.bands, inside)
        block = Block(
            stored,
            self._clear(stored, inside),
            self._elevation(scene.elevation, inside) if scene.elevation else None,
            np.array([band.scale for band in scene.bands], dtype=np.float32),
            np.array([band.offset for band in scene.bands], dtype=np.float32),
        )
        return block.padded(
            [
                (rows[0] - top + halo, bottom + halo - rows[1]),
                (columns[0] - left + halo, right + halo - columns[1]),
            ]
        )

    def _stack_of(self, layers: Sequence[Layer], window: Window) -> NDArray:
        dtype = np.result_type(*(layer.dtype for layer in layers))
        stored = np.empty((len(layers), window.height, window.width), dtype)
        start = 0
        for path, group in groupby(layers, key=lambda layer: layer.path):
            indexes = [layer.index for layer in group]
            part = stored[start : start + len(indexes)]
            try:
                self._source(layers[start]).read(indexes, window=window, out=part)
            except RasterioIOError as error:
                raise damaged(path) from error
            start += len(indexes)
        return stored

    def _clear(self, stored: NDArray, window: Window) -> NDArray[np.bool_]:
        scene = self.scene
        masked = _is_fill(stored)
        for band, values in zip(scene.bands, stored, strict=True):
            if band.nodata is not None and np.isfinite(band.nodata):
                masked |= values == values.dtype.type(band.nodata)
            if values.dtype.kind == "f":
                masked |= ~(np.abs(values) < 1e30)  # NaN, infinity, or the -3.4e38 of a GIS
        source = self._source(scene.bands[0])
        if MaskFlags.per_dataset in source.mask_flag_enums[0]:
            masked |= source.read_masks(1, window=window) == 0
        for layer in scene.masks:
            (flags,) = self._stack_of([layer], window)
            if flags.dtype.kind == "f":
                masked |= ~(np.abs(flags) < 65536)
                flags = np.where(masked, 0, flags).astype(np.int32)
            masked |= sensors.MASKS.get(layer.name, lambda flags: flags != 0)(flags)
        if scene.outline:
            masked |= geometry_mask(scene.outline, masked.shape, scene.whole.crop(window).transform)
        return ~masked

    def _elevation(self, layer: Layer, window: Window) -> NDArray[np.float32]:
        (stored,) = self._stack_of([replace(layer, dtype="float32")], window)
        # Voids are often -9999 or -32768 without a tag that says so.
        known = (stored != layer.nodata) & (stored > -9000) & (stored < 1e30)
        return np.where(known, stored, np.nan) * np.float32(layer.scale)

    def _source(self, layer: Layer) -> Any:
        if layer.path not in self._sources:
            source = self._stack.enter_context(open_raster(layer.path))
            grid = self.scene.whole
            if layer.grid != grid:
                smooth = {"resampling": Resampling.bilinear, "dtype": "float32", "nodata": np.nan}
                is_height = self.scene.elevation and layer.path == self.scene.elevation.path
                options = grid.profile | (smooth if is_height else {})
                source = self._stack.enter_context(WarpedVRT(source, tolerance=0.01, **options))
            self._sources[layer.path] = source
        return self._sources[layer.path]


def _is_fill(stored: NDArray) -> NDArray[np.bool_]:
    """Pixels with the same usual fill value in every band, which many files leave untagged."""
    fill = np.zeros(stored.shape[1:], dtype=bool)
    for value in _UNTAGGED_FILL:
        everywhere = stored[0] == value
        if everywhere.any():
            for band in stored[1:]:
                everywhere &= band == value
            fill |= everywhere
    return fill


def open_scene(
    image: Path,
    *,
    bands: Sequence[str] = (),
    mask: Path | None = None,
    elevation: Path | None = None,
) -> Scene:
    """Describe a stacked raster, or a folder of bands as Landsat and Sentinel-2 deliver them.

    Parameters
    ----------
    bands
        What the bands of a stacked file hold, in its order, if it does not say.
    mask
        A product's quality layer, or any raster whose pixels other than 0 are to be left out.
    elevation
        Heights in metres, in any CRS and resolution.
    """
    contents = find_contents(image, bands)
    finest = min(contents.bands, key=lambda band: band.grid.pixel_ha)
    masks = list(contents.masks)
    if mask is not None:
        layer = file_layers(mask)[0]
        kind = sensors.identify_layer(layer.label, None) or sensors.identify_layer(mask.stem, None)
        masks.append(replace(layer, name=kind or "mask"))
    for layer in (*contents.bands, *masks):
        _require_cover(layer, finest)
    whole = finest.grid
    heights = file_layers(elevation)[0] if elevation else None
    window = Window(0, 0, whole.width, whole.height)
    return Scene(image.name, contents.bands, masks, heights, whole, window, notes=contents.notes)


def _require_cover(layer: Layer, finest: Layer) -> None:
    grid = finest.grid
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [grid.width - 1, grid.height - 1] + 0.5
    pixels = layer.grid.pixels(grid.coordinates(corners), grid.crs)
    if not ((pixels > -1) & (pixels < [layer.grid.width + 1, layer.grid.height + 1])).all():
        raise PaleomlError(
            f"{layer.path.name} does not cover the same ground as {finest.path.name}. "
            "Use the bands and masks of one scene, cropped alike."
        )

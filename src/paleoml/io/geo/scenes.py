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
from paleoml.io.geo import sensors
from paleoml.io.geo.grids import Grid
from paleoml.io.geo.layers import Layer, damaged, open_raster

STRIP_PIXELS = 2_000_000
#: The usual fill values, which many files leave untagged. None is a height or a reflectance.
FILL_CODES = (-99999, -32768, -32767, -9999, 65535)
_HUGE = 1e30  # a GIS fills with -3.4e38
_AS_FLOATS: dict[str, Any] = {"dtype": "float32", "nodata": np.nan}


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

    def rows(self, rows: Sequence[int]) -> "Block":
        """A copy of some rows."""
        elevation = None if self.elevation is None else self.elevation[rows]
        return replace(
            self, stored=self.stored[:, rows], clear=self.clear[rows], elevation=elevation
        )

    @classmethod
    def stack(cls, blocks: Sequence["Block"]) -> "Block":
        """Blocks of one width, one below the other."""
        heights = [block.elevation for block in blocks if block.elevation is not None]
        return replace(
            blocks[0],
            stored=np.concatenate([block.stored for block in blocks], axis=1),
            clear=np.concatenate([block.clear for block in blocks]),
            elevation=np.concatenate(heights) if heights else None,
        )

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
        # One dark band is no fill, but 0 in all of them is.
        masked = np.asarray(~stored.any(axis=0))
        for band, values in zip(scene.bands, stored, strict=True):
            _mask_fill(band, values, masked)
        for band in {band.path: band for band in scene.bands}.values():
            source = self._source(band)
            if MaskFlags.per_dataset in source.mask_flag_enums[0]:
                masked |= source.read_masks(1, window=window) == 0
        for layer in scene.masks:
            masked |= _flagged(layer, self._stack_of([layer], window)[0])
        if scene.outline:
            masked |= geometry_mask(scene.outline, masked.shape, scene.whole.crop(window).transform)
        return ~masked

    def _elevation(self, layer: Layer, window: Window) -> NDArray[np.float32]:
        (stored,) = self._stack_of([replace(layer, dtype="float32")], window)
        return np.where(np.abs(stored) < _HUGE, stored, np.nan) * np.float32(layer.scale)

    def _source(self, layer: Layer) -> Any:
        """The layer's file, as if it were on the scene's grid."""
        if layer.path not in self._sources:
            source = self._stack.enter_context(open_raster(layer.path))
            grid, heights = self.scene.whole, self.scene.elevation
            if heights and layer.path == heights.path:
                # Voids must be gone before resampling, which would blend them into pits.
                for void in heights.voids:
                    source = self._warped(source, layer.grid, src_nodata=void, **_AS_FLOATS)
                source = self._warped(source, grid, resampling=Resampling.bilinear, **_AS_FLOATS)
            elif layer.grid != grid:
                source = self._warped(source, grid)
            self._sources[layer.path] = source
        return self._sources[layer.path]

    def _warped(self, source: Any, grid: Grid, **options: Any) -> WarpedVRT:
        return self._stack.enter_context(
            WarpedVRT(source, tolerance=0.01, **grid.profile, **options)
        )


def _mask_fill(band: Layer, stored: NDArray, masked: NDArray[np.bool_]) -> None:
    """Add to `masked` the pixels where this one band has no value."""
    # A comparison is made only if the extremes show that it can find something.
    least, most = float(stored.min()), float(stored.max())
    low, high = max(band.valid[0], -_HUGE), min(band.valid[1], _HUGE)
    if not low <= least <= most <= high:
        masked |= ~((stored >= low) & (stored <= high))
    for code in (band.nodata, *band.voids):
        if code is not None and abs(code) < _HUGE and not (code < least or code > most):
            masked |= stored == stored.dtype.type(code)


def _flagged(layer: Layer, flags: NDArray) -> NDArray[np.bool_]:
    """The pixels that a quality layer, or a user's own mask, rules out."""
    if layer.name not in sensors.MASKS:
        return np.asarray(flags != 0)
    # An empty cell flags nothing: Earth Engine's QA60 is empty for two whole years.
    is_known = np.abs(flags) < 65536 if flags.dtype.kind == "f" else np.True_
    if layer.name in ("qa60", "msk_classi") and layer.nodata is not None:
        is_known = is_known & (flags != layer.nodata)
    if flags.dtype.kind == "f" or flags.dtype.itemsize == 1:
        flags = np.where(is_known, np.ceil(flags), 0).astype(np.int32)
    return sensors.MASKS[layer.name](flags) & is_known

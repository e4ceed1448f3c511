"""Take pixels, each with its eight neighbours, from a scene of any size.

Such *chips* have the shape (layers, 3, 3, n). Their layers are the bands, then any elevation.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from paleoml.core import parallel
from paleoml.io.geo.scenes import Block, Scene

SAMPLE_PIXELS = 50_000
# Enough is drawn to fill the sample when only a quarter of the scene is clear.
_OVERSAMPLING = 4

Chips = NDArray[np.float32]


@dataclass(frozen=True)
class Sample:
    """Clear pixels in random order, which are all of them in a small scene."""

    chips: Chips
    n_clear: int


def sample_scene(scene: Scene, size: int = SAMPLE_PIXELS) -> Sample:
    """Draw clear pixels uniformly, in one pass. The same scene always gives the same sample."""
    rate = min(1, _OVERSAMPLING * size / scene.grid.n_pixels)
    parts = parallel.run(
        partial(_sample_strip, scene, rate), scene.strips(), "Reading the image", threads=True
    )
    chips = np.concatenate([part.chips for part in parts], axis=-1)
    order = np.random.default_rng(0).permutation(chips.shape[-1])[:size]
    return Sample(chips.take(order, axis=-1), sum(part.n_clear for part in parts))


def chips_at(scene: Scene, rows: NDArray, columns: NDArray) -> Chips:
    """The chips around some pixels of the scene. A masked pixel's bands are NaN."""
    n_layers = len(scene.bands) + (scene.elevation is not None)
    chips = np.empty((n_layers, 3, 3, len(rows)), dtype=np.float32)
    strips = np.searchsorted([strip.row_off for strip in scene.strips()], rows, side="right")
    groups = [np.flatnonzero(strips == strip) for strip in np.unique(strips)]
    pixels = [np.column_stack([columns[group], rows[group]]).tolist() for group in groups]
    found = parallel.run(partial(_read_chips, scene), pixels, threads=True)
    for group, some in zip(groups, found, strict=True):
        chips[..., group] = some
    return chips


def _read_chips(scene: Scene, pixels: list[list[int]]) -> Chips:
    # Closing the files after each strip frees GDAL's cache of decoded tiles.
    with scene.reader() as reader:
        blocks = [reader.read(Window(column, row, 1, 1), halo=1) for column, row in pixels]
    return np.stack([block.values(slice(None), slice(None)) for block in blocks], axis=-1)


def _sample_strip(scene: Scene, rate: float, strip: Window) -> Sample:
    # A halo would decode the tiles above and below, for the neighbours of two rows in hundreds.
    with scene.reader() as reader:
        block = reader.read(strip)
    rng = np.random.default_rng(strip.row_off)
    drawn = rng.choice(block.clear.size, round(rate * block.clear.size), replace=False)
    rows, columns = np.divmod(np.sort(drawn[block.clear.ravel()[drawn]]), strip.width)
    return Sample(_gather(block, rows, columns), int(np.count_nonzero(block.clear)))


def _gather(block: Block, rows: NDArray, columns: NDArray) -> Chips:
    steps = np.arange(-1, 2)
    rows, columns = rows + steps[:, None, None], columns + steps[None, :, None]
    height, width = block.clear.shape
    chips = block.values(rows.clip(0, height - 1), columns.clip(0, width - 1))
    chips[:, (rows < 0) | (rows >= height) | (columns < 0) | (columns >= width)] = np.nan
    return chips

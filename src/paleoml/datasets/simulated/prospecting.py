"""A simulated satellite scene, with fossil sites on beds whose extent is known."""

from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.windows import Window

from paleoml.datasets.simulated.landscape import BANDS, Ground, Landscape
from paleoml.io.geo.grids import Grid
from paleoml.io.tables.exports import write_csv

_TILE = 256
_SCALE, _OFFSET = 2.75e-5, -0.2  # as Landsat stores reflectance
_CLEAR, _CLOUD = 21824, 22280  # values of Landsat's QA_PIXEL
_POSITION_ERROR_PIXELS = 0.5
_CHANCE_FINDS = 0.1


def write(
    folder: Path,
    seed: int = 0,
    scale: float = 1,
    n_sites: int = 16,
    n_non_localities: int = 50,
    cover: Literal["woodland", "desert"] = "woodland",
) -> None:
    """Write ``image.tif``, ``quality.tif``, ``elevation.tif``, ``sites.csv`` and ``truth.tif``.

    The truth is the percentage of each pixel that is fossil beds. Sites favour it, but one in ten
    is a chance find, and all have a position error. Non-localities favour barren bare ground.

    Parameters
    ----------
    scale
        The area, as a multiple of 240 × 240 pixels of 30 m.
    """
    size = round(240 * scale**0.5)
    grid = Grid(CRS.from_epsg(32736), Affine(30, 0, 400_000, 0, -30, 8_000_000), size, size)
    landscape, rng = Landscape(size, seed, cover), np.random.default_rng(seed)
    sites: list[NDArray] = []
    barren: list[NDArray] = []
    with ExitStack() as stack:
        options = {"tiled": True, "compress": "deflate", "zlevel": 1, **grid.profile}
        image, quality, elevation, truth = (
            stack.enter_context(rasterio.open(folder / name, "w", count=n, dtype=dtype, **options))
            for name, n, dtype in [
                ("image.tif", len(BANDS), "uint16"),
                ("quality.tif", 1, "uint16"),
                ("elevation.tif", 1, "int16"),
                ("truth.tif", 1, "uint8"),
            ]
        )
        image.descriptions, image.nodata = BANDS, 0
        image.scales, image.offsets = [_SCALE] * len(BANDS), [_OFFSET] * len(BANDS)
        quality.descriptions, elevation.scales = ["QA_PIXEL"], [0.1]
        for top in range(0, size, _TILE):
            ground = landscape.rows(top, min(top + _TILE, size))
            window = Window(0, top, size, len(ground.cloud))
            image.write(((ground.reflectance - _OFFSET) / _SCALE).astype("uint16"), window=window)
            quality.write(np.where(ground.cloud, _CLOUD, _CLEAR).astype("uint16"), 1, window=window)
            elevation.write((10 * ground.elevation_m).astype("int16"), 1, window=window)
            truth.write((100 * ground.fossil_beds).astype("uint8"), 1, window=window)
            for found, weights, count in zip(
                (sites, barren), _attraction(ground), (n_sites, n_non_localities), strict=True
            ):
                found.append(_race(weights * ~ground.cloud, count, top, rng))
    pixels = np.vstack([_winners(sites, n_sites), _winners(barren, n_non_localities)])
    pixels = (pixels + rng.normal(0.5, _POSITION_ERROR_PIXELS, pixels.shape)).clip(0.1, size - 0.1)
    write_csv(_site_table(grid.lonlat(pixels), n_sites), folder / "sites.csv")


def _attraction(ground: Ground) -> tuple[NDArray, NDArray]:
    """How likely each pixel is to be a fossil site, and to have been searched in vain."""
    beds = ground.fossil_beds**2
    return beds + _CHANCE_FINDS * beds.mean() + 1e-9, (ground.bare + 0.03) * (beds < 0.01)


def _race(weights: NDArray, count: int, top: int, rng: np.random.Generator) -> NDArray:
    """Rows of (time, column, row). The earliest over all strips are a weighted sample."""
    times = rng.standard_exponential(weights.size, "f4") / (weights.ravel() + np.float32(1e-20))
    first = np.argpartition(times, min(count, len(times) - 1))[:count]
    rows, columns = np.divmod(first, weights.shape[1])
    return np.column_stack([times[first], columns, rows + top])


def _winners(races: list[NDArray], count: int) -> NDArray:
    runners = np.vstack(races)
    return runners[np.argsort(runners[:, 0])[:count], 1:]


def _site_table(lonlat: NDArray, n_sites: int) -> pd.DataFrame:
    numbers = np.arange(len(lonlat))
    return pd.DataFrame(
        {
            "name": [f"SIM-{n + 1}" if n < n_sites else f"Stop {n + 1 - n_sites}" for n in numbers],
            "fossil": np.where(numbers < n_sites, "yes", "no"),
            "survey": np.where(numbers % 4 == 3, "after", "before"),
            "lon": lonlat[:, 0].round(6),
            "lat": lonlat[:, 1].round(6),
        }
    )

"""Sample climate rasters, such as WorldClim's, at sites."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from rasterio.errors import RasterioIOError
from rasterio.windows import Window

from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.io.geo.companions import raster_files
from paleoml.io.geo.grids import WGS84
from paleoml.io.geo.layers import Layer, damaged, file_layers, open_raster
from paleoml.io.tables.sheets import column_key
from paleoml.studies.climate.methods.lists import Floats

_TILE = 1024
# CHELSA 1.2 calls its files bio10_01 to bio10_19, where the 10 is no layer.
_BIOCLIM = re.compile(r"bio(?:10_(?=\d\d?(?:_land)?$)|_)?0?(\d\d?)(?!\d)", re.IGNORECASE)


def sample_raster(path: Path, name: str, lonlat: Floats) -> Floats:
    """Read the layer `name` in the cell of each site; NaN where it has no value."""
    layer = _find_layer(path, name)
    grid = layer.grid
    lon = lonlat[:, 0]
    if grid.crs.is_geographic:
        lon = (lon - grid.transform.c) % 360 + grid.transform.c
    pixels = grid.pixels(np.column_stack([lon, lonlat[:, 1]]), WGS84)
    inside = np.flatnonzero(grid.contains(pixels))
    if not len(inside):
        raise PaleomlError(
            f"No site lies on {layer.path.name}, which covers {grid.describe_extent()}. Check "
            "that it is the right raster, and that lon and lat are not swapped."
        )
    cells = pd.DataFrame(pixels[inside].astype(int), index=inside, columns=["x", "y"])
    values = np.full(len(lonlat), np.nan)
    with open_raster(layer.path) as source:
        for _, tile in cells.groupby([cells["y"] // _TILE, cells["x"] // _TILE]):
            corner, size = tile.min(), tile.max() - tile.min() + 1
            try:
                block = source.read(layer.index, window=Window(*corner, *size), masked=True)
            except RasterioIOError as error:
                raise damaged(layer.path) from error
            picked = block[tile["y"] - corner["y"], tile["x"] - corner["x"]]
            values[tile.index] = picked.astype(float).filled(np.nan)
    return values * layer.scale + layer.offset


def _find_layer(path: Path, name: str) -> Layer:
    """Find a layer by its band's description, its file's name, or as ``band3``."""
    files = raster_files(path) if path.is_dir() else [path]
    found = []
    for layers in map(file_layers, files):
        for layer in layers:
            alone = [layer.path.stem] if len(layers) == 1 else []
            found.append((layer, [*alone, layer.label, f"band{layer.index}"]))
    matches = [layer for layer, names in found if _key(name) in map(_key, names)]
    if len(matches) > 1:
        raise PaleomlError(
            f"{path.name} has more than one layer {name!r}, in "
            f"{listed(layer.path.name for layer in matches)}. Give one of the files."
        )
    if matches:
        return matches[0]
    if len(found) == 1 and not (_BIOCLIM.search(name) and _BIOCLIM.search(" ".join(found[0][1]))):
        return found[0][0]
    labels = [next(filter(None, names)) for _, names in found]
    raise PaleomlError(f"{path.name} has no layer {name!r}. {suggestion(name, labels)}")


def _key(name: str) -> str:
    """Make ``wc2.1_10m_bio_12``, ``CHELSA_bio10_12`` and ``BIO12`` one name."""
    bioclim = _BIOCLIM.search(name)
    return f"bio{bioclim[1]}" if bioclim else column_key(name)

"""Open a satellite image with its masks and heights, as the user describes it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.errors import RasterioIOError
from rasterio.windows import Window, subdivide

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.geo import sensors
from paleoml.io.geo.areas import crop_to_bounds, crop_to_polygons
from paleoml.io.geo.contents import find_contents
from paleoml.io.geo.grids import Grid
from paleoml.io.geo.layers import Layer, damaged, file_layers, open_raster
from paleoml.io.geo.reflectance import calibrate
from paleoml.io.geo.scenes import FILL_CODES, Scene
from paleoml.io.values import units

_VOIDS = (*FILL_CODES, -999, 9999, 32767)


def open_scene(
    image: Path,
    *,
    bands: Sequence[str] = (),
    sensor: str | None = None,
    scale: float | None = None,
    offset: float | None = None,
    mask: Path | None = None,
    elevation: Path | None = None,
    bounds: str | None = None,
    area: Path | None = None,
) -> Scene:
    """Describe a stacked raster, or a folder of bands as a satellite's archive delivers them.

    The scene has north at the top, however its files are stored.

    Parameters
    ----------
    bands
        What the bands of a stacked file hold, in its order, if it does not say.
    sensor
        The satellite, if numbered bands do not say.
    scale, offset
        Reflectance is ``stored * scale + offset``. By default they are the product's own.
    mask
        A product's quality layer, or any raster whose pixels other than 0 are to be left out.
    elevation
        Heights, in any CRS and resolution. They are metres unless the file states a unit.
    bounds, area
        Crop to ``west,south,east,north``, or to the polygons of a file.
    """
    contents = find_contents(image, bands, sensor)
    finest = min(contents.bands, key=lambda band: band.grid.pixel_ha)
    masks = [*contents.masks, *(_own_masks(mask) if mask else [])]
    for layer in (*contents.bands, *masks):
        _require_cover(layer, finest)
    whole = finest.grid.north_up()
    spectra = [replace(band, voids=_fill_codes(band)) for band in contents.bands]
    scene = Scene(image.name, spectra, masks, None, whole, Window(0, 0, whole.width, whole.height))
    if bounds:
        scene = crop_to_bounds(scene, bounds)
    if area:
        scene = crop_to_polygons(scene, area)
    scene = calibrate(scene, contents, scale, offset)
    if masks:
        names = dict.fromkeys(layer.name.upper() for layer in masks if layer.name != "mask")
        own = [mask.name] if mask and masks[-1].name == "mask" else []
        account.record(f"{image.name}: masked by {listed([*names, *own])}.")
    return replace(scene, elevation=_heights(elevation, scene.grid)) if elevation else scene


def _fill_codes(band: Layer) -> tuple[float, ...]:
    # In other types, these two can be real values of a scaled product.
    of_type = {"int16": [32767], "float32": [-999], "float64": [-999]}
    return (*FILL_CODES, *of_type.get(band.dtype, []))


def _own_masks(path: Path) -> list[Layer]:
    layers = file_layers(path)
    kinds = (sensors.identify_layer(label, None) for label in (layers[0].label, path.stem))
    kind = next((kind for kind in kinds if kind in sensors.MASKS), "mask")
    return [replace(layer, name=kind) for layer in (layers if kind == "msk_classi" else layers[:1])]


def _heights(path: Path, scene: Grid) -> Layer:
    """The layer of heights in metres, with the codes that stand for its voids over the scene."""
    layer = file_layers(path)[0]
    corners = layer.grid.pixels(scene.coordinates(scene.corners), scene.crs)
    around = layer.grid.window_around(np.vstack([corners - 3, corners + 3]))
    untagged = {void for void in _VOIDS if void != layer.nodata}
    found: set[float] = set()
    with open_raster(path) as source:
        for window in subdivide(around, 1024, layer.grid.width) if around else []:
            try:
                stored = source.read(layer.index, window=window)
            except RasterioIOError as error:
                raise damaged(path) from error
            # With a scale, as in decimetres, 9999 is an ordinary height.
            is_void = (stored <= -999) | (stored * layer.scale >= 9999)
            found |= {
                void for void in np.unique(stored[is_void]).tolist()
                if void in untagged or (1e30 < abs(void) < math.inf and void != layer.nodata)
            }  # fmt: skip
    if found:
        codes = listed(f"{void:g}" for void in sorted(found))
        account.record(f"{path.name}: {codes} was read as a void, not as a height.")
    unit = units.parse(layer.unit) or "m"
    metres = float(units.convert(np.ones(1), unit, "m", path.name)[0])
    if metres != 1:
        account.record(f"{path.name}: the heights were converted from {unit} to m.")
    tagged = [layer.nodata] if found and layer.nodata is not None else []
    return replace(layer, scale=layer.scale * metres, voids=(*tagged, *sorted(found)))


def _require_cover(layer: Layer, finest: Layer) -> None:
    grid = finest.grid
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [grid.width - 1, grid.height - 1] + 0.5
    pixels = layer.grid.pixels(grid.coordinates(corners), grid.crs)
    if not ((pixels > -1) & (pixels < [layer.grid.width + 1, layer.grid.height + 1])).all():
        raise PaleomlError(
            f"{layer.path.name} does not cover the same ground as {finest.path.name}. "
            "Use the bands and masks of one scene, cropped alike."
        )

"""Find an image's bands and masks, in one stacked file or in a folder of files."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

from paleoml.errors import PaleomlError, listed
from paleoml.io.geo import sensors
from paleoml.io.geo.grids import Grid

# The driver is never guessed: a virtual raster could make GDAL open other files or addresses.
DRIVERS = {
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".jp2": "JP2OpenJPEG",
    ".img": "HFA",
    ".grd": "RRASTER",
    ".bil": "EHdr",
}


@dataclass(frozen=True)
class Layer:
    """One band of one file. Its values are ``stored * scale + offset``."""

    path: Path
    index: int
    label: str
    grid: Grid
    dtype: str
    nodata: float | None
    block_rows: int
    name: str = ""
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Contents:
    """An image's spectral bands, its quality layers, and what was assumed or left out."""

    bands: list[Layer]
    masks: list[Layer]
    notes: list[str]


def open_raster(path: Path) -> rasterio.DatasetReader:
    """Open a raster file, or say why it cannot be opened."""
    if not path.is_file():
        raise PaleomlError(f"There is no file or folder {path}. Check its name and place.")
    if path.suffix.lower() not in DRIVERS:
        raise PaleomlError(
            f"{path.name} is not a kind of raster that paleoml reads ({listed(DRIVERS)}). "
            "Export it as a GeoTIFF or, if it is an archive, unpack it and give the folder."
        )
    try:
        return rasterio.open(path, driver=DRIVERS[path.suffix.lower()])
    except RasterioIOError as error:
        raise damaged(path) from error


def damaged(path: Path) -> PaleomlError:
    """The error for a raster that GDAL cannot decode."""
    return PaleomlError(
        f"{path.name} cannot be read: it is damaged, incomplete or not a raster. "
        "Download or export it again."
    )


def file_layers(path: Path) -> list[Layer]:
    """The bands of one file, labelled by their descriptions."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        source = open_raster(path)
    with source:
        if not source.crs or source.transform.is_identity:
            raise PaleomlError(
                f"{path.name} does not say where on the Earth it lies. Export it as a GeoTIFF "
                "with a coordinate reference system."
            )
        grid = Grid(source.crs, source.transform, source.height, source.width)
        colours = [colour.name for colour in source.colorinterp]
        # GDAL calls any three bytes red, green and blue, so only alpha is taken on trust.
        return [
            Layer(
                path.absolute(),  # a cluster's workers have their own working folders
                at + 1,
                source.descriptions[at] or ("alpha" if colours[at] == "alpha" else ""),
                grid,
                source.dtypes[at],
                source.nodatavals[at],
                source.block_shapes[at][0],
                scale=source.scales[at],
                offset=source.offsets[at],
            )
            for at in range(source.count)
        ]


def find_contents(path: Path, names: Sequence[str] = ()) -> Contents:
    """Sort the layers of a file or folder into bands and masks.

    Parameters
    ----------
    names
        What the bands of a stacked file hold, in the file's order, in place of its own labels.
    """
    layers = _folder_layers(path) if path.is_dir() else file_layers(path)
    if names:
        if len(names) != len(layers) or layers[0].path != layers[-1].path:
            raise PaleomlError(
                f"--bands gives {len(names)} names, but {path.name} is not one file of "
                f"{len(names)} bands: it has {len(layers)}. Name each band of a stacked file."
            )
        layers = [replace(one, label=name) for one, name in zip(layers, names, strict=True)]
    context = [path.stem, *(sorted(file.name for file in path.iterdir()) if path.is_dir() else [])]
    sensor = sensors.identify_sensor([layer.label for layer in layers], context)
    layers = _named(layers, sensor)
    masks = _finest(path, [layer for layer in layers if layer.name in sensors.MASKS])
    bands = [layer for layer in layers if layer.name not in (*sensors.MASKS, sensors.OTHER)]
    bands = [_scaled(band, sensor) for band in _finest(path, bands)]
    if not bands:
        raise PaleomlError(
            f"{path.name} holds no spectral band, only {listed(one.label for one in layers)}. "
            "Give the folder with all of the scene's bands, or a stacked GeoTIFF."
        )
    if all(band.name in sensors.SPECTRUM for band in bands):
        bands.sort(key=lambda band: sensors.SPECTRUM.index(band.name))
    others = [layer.label for layer in layers if layer.name == sensors.OTHER]
    note = f"{path.name}: left out {listed(others, 4)}, as not spectra of the ground."
    return Contents(bands, masks, [note] * bool(others))


def _folder_layers(folder: Path) -> list[Layer]:
    files = [
        file
        for file in sorted(folder.rglob("*"), key=_natural_order)
        if file.suffix.lower() in DRIVERS
        and not file.name.startswith(".")
        and not re.search(r"^MSK_|_PVI$|thumb", file.stem)  # these may have no georeference
    ]
    if not files:
        raise PaleomlError(
            f"{folder.name} holds no raster ({listed(DRIVERS)}). If the scene came as an "
            "archive, unpack it first."
        )
    found = [file_layers(file) for file in files]
    singles = [replace(one[0], label=one[0].path.stem) for one in found if len(one) == 1]
    stacks = [layers for layers in found if len(layers) > 1]
    if not stacks or any(sensors.is_band(one.label) for one in singles):
        return singles
    if len(stacks) > 1:
        raise PaleomlError(
            f"{folder.name} holds several stacked images: "
            f"{listed(layers[0].path.name for layers in stacks)}. Give one of the files."
        )
    # Whatever lies beside a stack is its mask, or no part of it.
    beside = [replace(one, name=sensors.OTHER) for one in singles]
    return [*stacks[0], *beside]


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(12) for part in re.split(r"(\d+)", path.as_posix().lower())]


def _named(layers: list[Layer], sensor: str | None) -> list[Layer]:
    """Name each layer by what it holds or, failing that, by its label or its place."""
    # A GIS calls a stack's first layer "Band 1", whichever of the sensor's bands it is.
    labels = [re.sub(rf"^band[ _]?{one.index}$", "", one.label.lower()) for one in layers]
    is_folder = len({layer.path for layer in layers if not layer.name}) > 1
    labels = [layer.label.lower() for layer in layers] if is_folder else labels
    names = [sensors.identify_layer(label, sensor) for label in labels]
    # Beside a product's bands, a file with another kind of name is a map made from them.
    is_product = is_folder and any(name in sensors.SPECTRUM for name in names)
    named = []
    for place, (layer, name, label) in enumerate(zip(layers, names, labels, strict=True), 1):
        is_own = label and labels.count(label) == 1 and not is_folder
        own = sensors.OTHER if is_product else label if is_own else f"band_{place}"
        named.append(
            replace(layer, name=name if name in sensors.MASKS else layer.name or name or own)
        )
    return named


def _finest(path: Path, layers: list[Layer]) -> list[Layer]:
    """Keep one layer of each name: Sentinel-2 delivers some at several resolutions."""
    kept = []
    for name in dict.fromkeys(layer.name for layer in layers):
        same = [layer for layer in layers if layer.name == name]
        sizes = [round(abs(layer.grid.transform.determinant), 12) for layer in same]
        if len(set(sizes)) < len(same):
            raise PaleomlError(
                f"{path.name} holds more than one {name} band: "
                f"{listed((layer.label for layer in same), 3)}. Keep one scene in a folder."
            )
        kept.append(same[int(np.argmin(sizes))])
    return kept


def _scaled(band: Layer, sensor: str | None) -> Layer:
    """Use the product's scaling only where neither the file's tags nor an earlier tool did."""
    if (band.scale, band.offset) != (1, 0) or band.dtype not in ("uint16", "int16", "uint8"):
        return band
    scaling = sensors.reflectance_scaling(band.label, sensor, band.path, band.dtype)
    return replace(band, scale=scaling[0], offset=scaling[1]) if scaling else band

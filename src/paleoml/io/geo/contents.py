"""Find an image's sensor, bands and masks, in one stacked file or in a folder of files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.geo import sensors
from paleoml.io.geo.companions import DRIVERS, granule_masks, raster_files, sentinel_product
from paleoml.io.geo.layers import Layer, UnplacedError, file_layers
from paleoml.io.geo.metadata import Metadata, read_metadata

_NAME_THE_SENSOR = "--sensor landsat5, landsat8, sentinel2 or aster"


@dataclass(frozen=True)
class Contents:
    """An image's spectral bands in order of wavelength, and its quality layers."""

    sensor: str | None
    metadata: Metadata
    bands: list[Layer]
    masks: list[Layer]


def find_contents(path: Path, names: Sequence[str] = (), sensor: str | None = None) -> Contents:
    """Sort the layers of a file or folder into bands and masks.

    Parameters
    ----------
    names
        What the bands of a stacked file hold, in the file's order, in place of its own labels.
    sensor
        The satellite, such as ``landsat8``, in place of what the product says.
    """
    layers = _folder_layers(path) if path.is_dir() else file_layers(path)
    if names:
        if len(names) != len(layers) or layers[0].path != layers[-1].path:
            raise PaleomlError(
                f"--bands gives {len(names)} names, but {path.name} is not one file of "
                f"{len(names)} bands: it has {len(layers)}. Name each band of a stacked file."
            )
        layers = [replace(one, label=name) for one, name in zip(layers, names, strict=True)]
    first_band = next((layer for layer in layers if sensors.is_band(layer.label)), layers[0])
    metadata = read_metadata(path, first_band.path)
    sensor = _stated_sensor(sensor) if sensor else _find_sensor(path, layers, metadata)
    layers = _named(layers, sensor)
    bands = [layer for layer in layers if layer.name not in (*sensors.MASKS, sensors.OTHER)]
    if not bands:
        raise PaleomlError(
            f"{path.name} holds no spectral band, only {listed(one.label for one in layers)}. "
            "Give the folder with all of the scene's bands, or a stacked GeoTIFF."
        )
    bands = _finest(path, bands)
    if all(band.name in sensors.SPECTRUM for band in bands):
        bands.sort(key=lambda band: sensors.SPECTRUM.index(band.name))
    masks = [layer for layer in layers if layer.name in sensors.MASKS] + _cloud_classes(path)
    _record(path, sensor, bands, [layer for layer in layers if layer.name == sensors.OTHER])
    return Contents(sensor, metadata if metadata.sensor == sensor else Metadata(), bands, masks)


def _record(path: Path, sensor: str | None, bands: list[Layer], others: list[Layer]) -> None:
    line = f"{path.name}: read {len(bands)} bands ({listed((band.name for band in bands), 13)})"
    if sensor and any(sensors.band_number(band.label) for band in bands):
        line += f", numbered as on {sensor}. --sensor names another satellite."
    elif all(band.name in sensors.SPECTRUM for band in bands):
        line += "."
    elif any(sensors.band_number(band.label) for band in bands):
        line += f", of unknown wavelengths. If they are one satellite's, give {_NAME_THE_SENSOR}."
    else:
        line += ", of unknown wavelengths. --bands names those of a stacked file."
    account.record(line)
    if others:
        labels = listed((layer.label for layer in others), 4)
        account.record(f"{path.name}: left out {labels}, as not spectra of the ground.")


def _stated_sensor(name: str) -> str:
    sensor = sensors.named_sensor([name])
    if sensor is None:
        raise PaleomlError(f"--sensor is {name!r}, which is not known. Give {_NAME_THE_SENSOR}.")
    return sensor


def _find_sensor(path: Path, layers: list[Layer], metadata: Metadata) -> str | None:
    """Trust the metadata, then the bands' own names, then their numbers, then other names."""
    labels = [layer.label for layer in layers if not layer.name]
    numbered = [layer for layer in layers if not layer.name and sensors.band_number(layer.label)]
    own = [layer.label for layer in numbered] + [layer.path.stem for layer in numbered]
    around = [*labels, path.absolute().name, (sentinel_product(path) or path).name]
    by_numbers = sensors.sensor_of_numbers(
        labels,
        is_landsat=any("landsat" in text.lower() for text in (*own, *around)),
        is_8_bit=all(layer.dtype == "uint8" for layer in numbered),
    )
    # A single file may lie beside the metadata of another product.
    stated = metadata.sensor if path.is_dir() else None
    sensor = stated or sensors.named_sensor(own) or metadata.sensor
    sensor = sensor or sensors.named_sensor(around) or by_numbers
    if sensor is None and any(sensors.find_words(r"b0\d", label) for label in labels):
        raise PaleomlError(
            f"{path.name} does not say which satellite its bands ({listed(labels, 3)}) are from. "
            "B05 is the red edge on Sentinel-2, but the near infrared on Landsat 8. "
            f"Give {_NAME_THE_SENSOR}."
        )
    return sensor


def _folder_layers(folder: Path) -> list[Layer]:
    found = []
    for file in raster_files(folder):
        if re.search(r"^MSK_|_PVI$|thumb", file.stem):
            continue
        try:
            found.append(file_layers(file))
        except UnplacedError:
            if sensors.is_band(file.stem):
                raise
            account.record(f"{folder.name}: left out {file.name}, which has no georeference.")
    found = [layers for layers in found if not layers[0].is_ours]
    if not found:
        raise PaleomlError(
            f"{folder.name} holds no georeferenced raster ({listed(DRIVERS)}). If the scene came "
            "as an archive, unpack it first."
        )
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


def _cloud_classes(path: Path) -> list[Layer]:
    """Sentinel-2's mask of cloud, cirrus and snow, which has a band for each."""
    inside = raster_files(path) if path.is_dir() else []
    layers = []
    for file in (*inside, *granule_masks(path)):
        try:
            layers += file_layers(file) if file.name.startswith("MSK_CLASSI") else []
        except UnplacedError:
            account.record(f"{path.name}: left out {file.name}, which has no georeference.")
    return [replace(layer, name="msk_classi") for layer in layers]


def _named(layers: list[Layer], sensor: str | None) -> list[Layer]:
    """Name each layer by what it holds or, failing that, by its label or its place."""
    # A GIS calls a stack's first layer "Band 1", whichever of the sensor's bands it is.
    labels = [re.sub(rf"^band[ _]?0*{one.index}$", "", one.label.lower()) for one in layers]
    is_folder = len({layer.path for layer in layers if not layer.name}) > 1
    labels = [layer.label.lower() for layer in layers] if is_folder else labels
    names = [sensors.identify_layer(label, sensor) for label in labels]
    # In catalogues of Landsat scenes, nir08 is the only near-infrared band.
    if "nir" not in names:
        pairs = zip(names, labels, strict=True)
        names = ["nir" if label.endswith("nir08") else name for name, label in pairs]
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

"""What the files and bands of Landsat and Sentinel-2 products mean."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

#: Band names, from the shortest wavelength to the longest.
SPECTRUM = (
    "coastal", "blue", "green", "red", "rededge1", "rededge2", "rededge3",
    "nir", "nir_narrow", "vapour", "swir1", "swir2",
)  # fmt: skip

#: The name of every layer that is neither a spectrum of the ground nor a mask that we can read.
OTHER = "other"

_NUMBERED = {
    "Landsat 8-9": {
        "1": "coastal", "2": "blue", "3": "green", "4": "red", "5": "nir",
        "6": "swir1", "7": "swir2",
    },
    "Landsat 4-7": {"1": "blue", "2": "green", "3": "red", "4": "nir", "5": "swir1", "7": "swir2"},
    "Sentinel-2": {
        "1": "coastal", "2": "blue", "3": "green", "4": "red", "5": "rededge1", "6": "rededge2",
        "7": "rededge3", "8": "nir", "8a": "nir_narrow", "9": "vapour", "11": "swir1",
        "12": "swir2",
    },
}  # fmt: skip
_PRODUCT_IDS = {
    "Landsat 8-9": r"l[co]0?[89]|landsat_?[89]|l30",
    "Landsat 4-7": r"lt0?[45]|le0?7|landsat_?[457]",
    "Sentinel-2": r"s2[a-d]?|sentinel_?2[a-d]?|msil[12][ac]|t\d\d[a-z]{3}",
}
_ALIASES = {
    **{name.replace("_", ""): name for name in SPECTRUM},
    "ultrablue": "coastal", "aerosol": "coastal", "coastalaerosol": "coastal",
    "nearinfrared": "nir", "nir08": "nir_narrow", "nir09": "vapour", "watervapour": "vapour",
    "swir16": "swir1", "swir22": "swir2",
    "shortwaveinfrared1": "swir1", "shortwaveinfrared2": "swir2",
}  # fmt: skip
_NOT_SPECTRA = (
    r"qa\d*|msk|st|bt|tci|pvi|aot|wvp|cld|snw|vaa|vza|saa|sza|pan|panchromatic|cirrus|thermal|"
    r"tirs?\d*|lwir\d*|alpha|opacity|thumb|thumbnail|preview|visual|browse"
)

#: For each quality layer, the pixels that are fill, cloud, cloud shadow or snow.
MASKS: dict[str, Callable[[NDArray], NDArray[np.bool_]]] = {
    "qa_pixel": lambda flags: flags & 0b111111 > 0,
    "pixel_qa": lambda flags: flags & 0b111001 > 0,
    "bqa": lambda flags: (flags & 0b10001 > 0) | (flags >> 7 & 3 == 3),
    "fmask": lambda flags: flags & 0b11110 > 0,
    "scl": lambda classes: np.isin(classes, (0, 1, 3, 8, 9, 10, 11)),
    "qa60": lambda flags: flags >> 10 & 3 > 0,
}


def _find(pattern: str, label: str) -> re.Match[str] | None:
    """Search for whole words, whatever their case and whatever separates them."""
    return re.search(rf"(?:^|_)(?:{pattern})(?=_|$)", re.sub(r"[\W_]+", "_", label.lower()))


def _band_number(label: str) -> str | None:
    found = _find(r"b(?:and)?_?0?(\d\d?|8a)", label)
    return found[1] if found else None


def is_band(label: str) -> bool:
    """Whether a label names a spectral band of some sensor."""
    return any(identify_layer(label, sensor) in SPECTRUM for sensor in _NUMBERED)


def identify_sensor(labels: Sequence[str], context: Sequence[str] = ()) -> str | None:
    """Name the sensor from a product id in the labels or their context, or from the bands."""
    for text in (*labels, *context):
        for sensor, pattern in _PRODUCT_IDS.items():
            if _find(pattern, text):
                return sensor
    if any(_find(r"b8a|b0[1-9]|b12", label) for label in labels):
        return "Sentinel-2"
    if any(_find(r"sr_b6|b10", label) for label in labels):
        return "Landsat 8-9"
    if any(_find(r"st_b6", label) for label in labels):
        return "Landsat 4-7"
    return None


def identify_layer(label: str, sensor: str | None) -> str | None:
    """Say what a file name or a band description holds.

    Returns
    -------
    str or None
        A name in `SPECTRUM` or `MASKS`, `OTHER`, or None if the label tells nothing.

    Examples
    --------
    >>> identify_layer("LC08_L2SP_008059_20191201_20200825_02_T1_SR_B5", "Landsat 8-9")
    'nir'
    """
    for mask in MASKS:
        if _find(mask, label):
            return mask
    number = _band_number(label)
    # Only the end of a label counts: "St_Marys_B4" is no surface temperature.
    ending = "_".join(re.split(r"[\W_]+", label)[-2:])
    if _find(_NOT_SPECTRA, ending) or _find("msk|qa", label):
        return OTHER
    if sensor and number:
        return _NUMBERED[sensor].get(number, OTHER)
    words = re.findall(r"[a-z0-9]+", label.lower())
    endings = ("".join(words[start:]) for start in range(len(words)))
    return next((_ALIASES[ending] for ending in endings if ending in _ALIASES), None)


def reflectance_scaling(
    label: str, sensor: str | None, path: Path, dtype: str
) -> tuple[float, float] | None:
    """The scale and offset that turn a band's integers into reflectance, if its product says."""
    number = _band_number(label)
    if number is None or sensor is None:
        return None
    if sensor == "Sentinel-2":
        return None if dtype == "uint8" else (1e-4, _sentinel_offset(path) * 1e-4)
    if _find(r"sr_b(?:and)?\d", label) and dtype == "int16":  # Collection 1
        return 1e-4, 0.0
    if _find(r"sr_b\d", label):
        return 2.75e-5, -0.2
    return _landsat_level1_scaling(number, path)


def _landsat_level1_scaling(number: str, path: Path) -> tuple[float, float] | None:
    product = re.sub(r"_b\d+$", "", path.stem, flags=re.IGNORECASE)
    metadata = path.with_name(f"{product}_MTL.txt")
    if not metadata.is_file():
        return None
    fields = dict(re.findall(r"(\w+) = ([-+.\dEe]+)\s", metadata.read_text(errors="replace")))
    try:
        sun = math.sin(math.radians(float(fields["SUN_ELEVATION"])))
        scale = float(fields[f"REFLECTANCE_MULT_BAND_{number}"])
        return scale / sun, float(fields[f"REFLECTANCE_ADD_BAND_{number}"]) / sun
    except KeyError:
        return None


def _sentinel_offset(path: Path) -> float:
    """Products of processing baseline 04.00 and later store reflectance plus 1000."""
    safe = [folder.parent for folder in path.parents if folder.name == "GRANULE"]
    folders = [path.parent, *safe]
    for metadata in (file for folder in folders for file in sorted(folder.glob("MTD_MSIL*.xml"))):
        offset = re.search(r"_ADD_OFFSET [^>]*>\s*(-?\d+)", metadata.read_text(errors="replace"))
        return float(offset[1]) if offset else 0.0
    names = (path.name, *(folder.name for folder in folders))
    return -1000.0 if any(_find(r"n0[4-9]\d\d_r\d{3}", name) for name in names) else 0.0

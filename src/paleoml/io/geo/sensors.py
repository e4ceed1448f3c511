"""What the files and bands of Landsat, Sentinel-2 and ASTER products mean."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

#: Band names, from the shortest wavelength to the longest. A number of four digits is nanometres.
SPECTRUM = (
    "coastal", "blue", "green", "red", "rededge1", "rededge2", "rededge3", "nir", "nir_narrow",
    "vapour", "swir1", "swir2165", "swir2", "swir2260", "swir2330", "swir2395",
)  # fmt: skip

#: The name of every layer that is neither a spectrum of the ground nor a mask that we can read.
OTHER = "other"

OLI, TM, SENTINEL, ASTER = "Landsat 8-9", "Landsat 4-7", "Sentinel-2", "ASTER"
EARLY_MSS, LATE_MSS = "Landsat 1-3 MSS", "Landsat 4-5 MSS"

# Thermal, panchromatic, cirrus and backward-looking bands are absent.
_NUMBERED = {
    OLI: {
        "1": "coastal", "2": "blue", "3": "green", "4": "red", "5": "nir",
        "6": "swir1", "7": "swir2",
    },
    TM: {"1": "blue", "2": "green", "3": "red", "4": "nir", "5": "swir1", "7": "swir2"},
    EARLY_MSS: {"4": "green", "5": "red", "6": "rededge2", "7": "nir"},
    LATE_MSS: {"1": "green", "2": "red", "3": "rededge2", "4": "nir"},
    ASTER: {
        "1": "green", "2": "red", "3": "nir", "3n": "nir", "4": "swir1", "5": "swir2165",
        "6": "swir2", "7": "swir2260", "8": "swir2330", "9": "swir2395",
    },
    SENTINEL: {
        "1": "coastal", "2": "blue", "3": "green", "4": "red", "5": "rededge1", "6": "rededge2",
        "7": "rededge3", "8": "nir", "8a": "nir_narrow", "9": "vapour", "11": "swir1",
        "12": "swir2",
    },
}  # fmt: skip

# Until 2016 a Landsat scene's id ran on from its satellite, as in LT52240631988227CUB02.
_OLD_ID = r"\d{13}[a-z]{3}\d\d"
_RUN_ON = r"(?:\d{6}\w*?)?"
_PRODUCT_IDS = {
    OLI: rf"l[co]0?[89]{_RUN_ON}|landsat_?0?[89]|l30|oli",
    EARLY_MSS: rf"lm0?[123]{_RUN_ON}",
    LATE_MSS: rf"lm0?[45]{_RUN_ON}",
    TM: rf"(?:lt0?[45]|le0?7){_RUN_ON}|l[457]\d{{6,7}}_\d{{11}}|landsat_?0?[457]|etm",
    ASTER: r"aster|ast_(?:l1[abt]|0[79]\w*?)",
    SENTINEL: r"s2[a-d]?|sentinel_?2[a-d]?|msil[12][ac]|t\d\d[a-z]{3}",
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
    r"tirs?\d*|lwir\d*|opacity|thumb|thumbnail|preview|visual|browse|"
    r"sr_aerosol|azimuth|zenith|conf"
)


def _is_confident(flags: NDArray, *first_bits: int) -> NDArray[np.bool_]:
    """Where any of Landsat's two-bit confidences is high."""
    return np.any([flags >> bit & 3 == 3 for bit in first_bits], axis=0)


#: For each quality layer, the pixels that are fill, cloud, cloud shadow or snow, as the products'
#: guides define their bits and classes.
MASKS: dict[str, Callable[[NDArray], NDArray[np.bool_]]] = {
    "qa_pixel": lambda flags: flags & 0b111111 > 0,
    "pixel_qa": lambda flags: flags & 0b111001 > 0,
    "bqa": lambda flags: (flags & 0b10001 > 0) | _is_confident(flags, 7, 9, 11),
    "old_bqa": lambda flags: (flags & 1 > 0) | _is_confident(flags, 10, 12, 14),
    "cfmask": lambda classes: classes > 1,
    "fmask": lambda flags: flags & 0b11110 > 0,
    "scl": lambda classes: np.isin(classes, (0, 1, 3, 8, 9, 10, 11)),
    "qa60": lambda flags: flags >> 10 & 3 > 0,
    "msk_classi": lambda flags: flags > 0,
    "alpha": lambda opacity: opacity == 0,
}


def find_words(pattern: str, label: str) -> re.Match[str] | None:
    """Search for whole words, whatever their case and whatever separates them."""
    return re.search(rf"(?:^|_)(?:{pattern})(?=_|$)", re.sub(r"[\W_]+", "_", label.lower()))


def band_number(label: str) -> str | None:
    """The band's number in a label, without a leading zero.

    >>> band_number("T36KXE_20230628T073621_B04_10m"), band_number("sr_band7"), band_number("B3N")
    ('4', '7', '3n')
    """
    # Landsat 5 and 7 once added a digit for the gain: B10 is band 1, and B61 is band 6.
    if found := find_words(r"l[457]\d{6,7}_\d{11}_b(\d)\d", label):
        return found[1]
    found = find_words(r"(?:b|band|imagedata)_?0?(\d\d?|8a|3[nb])", label)
    return found[1] if found else None


def is_band(label: str) -> bool:
    """Whether a label names a spectral band of some sensor."""
    return any(identify_layer(label, sensor) in SPECTRUM for sensor in _NUMBERED)


def named_sensor(texts: Sequence[str]) -> str | None:
    """The sensor of the first text that holds a product's id or a satellite's name.

    >>> named_sensor(["B4", "LT52240631988227CUB02_B4"])
    'Landsat 4-7'
    """
    for text in texts:
        for sensor, pattern in _PRODUCT_IDS.items():
            if find_words(pattern, text):
                return sensor
    return None


def sensor_of_numbers(labels: Sequence[str], is_landsat: bool, is_8_bit: bool) -> str | None:
    """The one sensor that these numbered bands can come from, if there is just one."""
    numbers = {number for label in labels if (number := band_number(label))}
    reflective = set(_NUMBERED[TM])

    def is_labelled(pattern: str) -> bool:
        return any(find_words(pattern, label) for label in labels)

    if "3n" in numbers:
        return ASTER
    if is_labelled("st_b6|vcid") or numbers == reflective or (is_8_bit and numbers > reflective):
        return TM
    if "8a" in numbers or ("12" in numbers and "13" not in numbers):
        return SENTINEL
    if is_labelled("sr_b(?:and)?6|st_b10") or ("10" in numbers and "12" not in numbers):
        return OLI
    if is_landsat:
        # On Landsat 4 to 7, band 6 is thermal, and those sensors store 8 bits.
        return OLI if "6" in numbers and not is_8_bit else None
    # Landsat's band 8 is panchromatic, and its bands 1 to 4 mean what Sentinel-2's do.
    if is_labelled("b08") or (is_labelled(r"b0\d") and numbers <= {"1", "2", "3", "4", "11"}):
        return SENTINEL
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
    if find_words(rf"l[a-z]\d{_OLD_ID}_bqa", label):
        return "old_bqa"
    # Only the end of a label counts: "St_Marys_B4" is no surface temperature.
    ending = "_".join(re.split(r"[\W_]+", label)[-2:])
    for mask in MASKS:
        if find_words("alpha$" if mask == "alpha" else f"{mask}(?!_conf)", label):
            return mask
    if find_words(_NOT_SPECTRA, ending) or find_words("msk|qa", label):
        return OTHER
    number = band_number(label)
    if sensor and number:
        return _NUMBERED[sensor].get(number, OTHER)
    words = re.findall(r"[a-z0-9]+", re.sub(r"_\d+m$", "", label.lower()))
    endings = ("".join(words[start:]) for start in range(len(words)))
    return next((_ALIASES[ending] for ending in endings if ending in _ALIASES), None)

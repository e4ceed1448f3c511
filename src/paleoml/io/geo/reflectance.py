"""Turn stored values into reflectance as the product says, and check that the result can be one."""

import re
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.geo import sensors
from paleoml.io.geo.companions import sentinel_product
from paleoml.io.geo.contents import Contents
from paleoml.io.geo.layers import Layer
from paleoml.io.geo.scenes import Scene

# From the products' guides.
_COLLECTION_2 = (2.75e-5, -0.2)
_TIMES_10_000 = (1e-4, 0.0)
_TIMES_10_000_PLUS_1000 = (1e-4, -0.1)
_SENTINEL_OFFSET_SINCE = "20220125"  # the first day of processing baseline 04.00

# The median of a band over land. Atmospheric correction leaves dark ground a little below 0.
_LOWEST_MEDIAN, _HIGHEST_MEDIAN = -0.01, 1.3
_DARKEST_SCENE = 0.005  # even clear water is brighter than this in some band
# No single pixel lies outside this range. Landsat's saturated pixels are 2.
_POSSIBLE = (-0.5, 3.0)
_WINDOW_SIDE = 64
_ENOUGH_PIXELS = 500


@dataclass(frozen=True)
class Scaling:
    """Each band's (scale, offset), and words that say where they are from."""

    factors: NDArray[np.float64]
    source: str

    def apply(self, stored: NDArray) -> NDArray:
        """Scale an array of (bands, pixels)."""
        return stored * self.factors[:, :1] + self.factors[:, 1:]

    def __str__(self) -> str:
        scale, offset = self.factors[0]
        shift = f" {'-' if offset < 0 else '+'} {abs(offset):.4g}" if offset else ""
        varies = " in the first band" if np.ptp(self.factors, axis=0).any() else ""
        return f"stored value × {scale:.4g}{shift}{varies}, {self.source}"


def calibrate(scene: Scene, contents: Contents, scale: float | None, offset: float | None) -> Scene:
    """Give the bands their scaling. The user's `scale` and `offset` replace the product's."""
    stored = sample_stored(scene)
    as_stored = _uniform(scene, (1, 0), "")
    stated = _stated_scalings(scene, contents)
    if scale is not None or offset is not None:
        chosen = _own_scaling(scene.name, stored, [*stated, as_stored][0], scale, offset)
    elif not stated or (_has_fractions(stored) and _is_reflectance(scene, stored)):
        chosen = as_stored
    else:
        chosen = _checked(scene, stored, stated)
    values = chosen.apply(stored)
    _require_one_unit(scene, values)
    is_reflectance = _is_reflectance(scene, values)
    if chosen is not as_stored:
        account.record(f"{scene.name}: each band is its {chosen}. --scale and --offset change it.")
    elif not is_reflectance:
        account.record(
            f"{scene.name}: no scaling is stated, so the values are used as stored. "
            "--scale and --offset turn them into reflectance."
        )
    bands = [
        _rescaled(band, factor, shift, is_reflectance)
        for band, (factor, shift) in zip(scene.bands, chosen.factors.tolist(), strict=True)
    ]
    return replace(scene, bands=bands)


def sample_stored(scene: Scene) -> NDArray[np.float64]:
    """Stored values of clear pixels from windows across the scene, as (bands, pixels)."""
    parts: list[NDArray] = []
    with scene.reader() as reader:
        for n_across in (3, 8):  # the closer look is for a scene that is mostly masked
            if sum(part.shape[1] for part in parts) >= _ENOUGH_PIXELS:
                break
            spans = [_spans(side, n_across) for side in (scene.grid.height, scene.grid.width)]
            blocks = [reader.read(Window.from_slices(*span)) for span in product(*spans)]
            parts = [block.stored[:, block.clear] for block in blocks]
    return np.concatenate(parts, axis=1, dtype=float)


def _spans(side: int, count: int) -> list[tuple[int, int]]:
    if side <= count * _WINDOW_SIDE:
        return [(0, side)]
    starts = ((np.arange(count) + 0.5) * side / count).astype(int) - _WINDOW_SIDE // 2
    return [(start, start + _WINDOW_SIDE) for start in starts.tolist()]


def _uniform(scene: Scene, factors: tuple[float, float], source: str) -> Scaling:
    return Scaling(np.tile(np.array(factors, dtype=float), (len(scene.bands), 1)), source)


def _stated_scalings(scene: Scene, contents: Contents) -> list[Scaling]:
    """What the tags, or else the metadata, state. Without them, what the names suggest."""
    bands, metadata = scene.bands, contents.metadata
    tags = np.array([(band.scale, band.offset) for band in bands])
    if (tags != (1, 0)).any():
        return [Scaling(tags, "as its tags state")]
    is_surface = any(sensors.find_words(r"sr_b(?:and)?\d", band.label) for band in bands)
    is_sentinel = contents.sensor == sensors.SENTINEL
    if is_sentinel and all(band.dtype == "uint8" for band in bands):  # a picture made from it
        return []
    factors = [metadata.scaling(sensors.band_number(band.label), is_surface) for band in bands]
    if None not in factors:
        return [Scaling(np.array(factors), f"as {metadata.name} states")]
    if is_sentinel:
        return _sentinel_scalings(scene)
    plain = _uniform(scene, _TIMES_10_000, "as in Landsat Collection 1")
    if any(sensors.find_words(r"sr_b\d", band.label) for band in bands):
        return [_uniform(scene, _COLLECTION_2, "as in Landsat Collection 2"), plain]
    return [plain] if is_surface else []


def _sentinel_scalings(scene: Scene) -> list[Scaling]:
    """Since processing baseline 04.00, Sentinel-2 products store reflectance plus 1000."""
    path = scene.bands[0].path
    shifted = _uniform(scene, _TIMES_10_000_PLUS_1000, "as on Sentinel-2 since baseline 04.00")
    plain = _uniform(scene, _TIMES_10_000, "as on Sentinel-2 before baseline 04.00")
    for name in (path.name, path.parent.name, (sentinel_product(path) or path).name):
        if baseline := sensors.find_words(r"n0(\d)\d\d_r\d{3}", name):
            return [shifted if int(baseline[1]) >= 4 else plain]
    sensed = re.match(r"T\d\d[A-Z]{3}_(\d{8})T\d{6}_", path.name)
    return [shifted, plain] if sensed and sensed[1] >= _SENTINEL_OFFSET_SINCE else [plain]


def _checked(scene: Scene, stored: NDArray, stated: list[Scaling]) -> Scaling:
    """The first scaling that gives reflectances."""
    for scaling in stated:
        if not stored.size or _is_reflectance(scene, scaling.apply(stored)):
            return scaling
    first = stated[0]
    values = first.apply(stored)
    medians = _land_medians(scene, values)
    is_tagged = any((band.scale, band.offset) != (1, 0) for band in scene.bands)
    if is_tagged and medians.min() >= 0 and medians.max() > _HIGHEST_MEDIAN:
        return first  # tags may lead to another quantity, such as radiance
    if medians.min() < 0 and first.factors[:, 1].any():
        problem = f"{np.mean(values < 0):.0%} of them are negative"
        remedy = "If the offset was already taken off, give --offset 0. Otherwise give"
    else:
        problem = f"the bands' medians run from {medians.min():.3g} to {medians.max():.3g}"
        remedy = "Give"
    raise PaleomlError(
        f"The values of {scene.name} cannot be reflectances: taking the {first}, {problem}. "
        f"{remedy} the right --scale and --offset, where reflectance is stored × scale + offset."
    )


def _own_scaling(
    name: str, stored: NDArray, stated: Scaling, scale: float | None, offset: float | None
) -> Scaling:
    factors = stated.factors.copy()
    if scale is not None:
        factors[:, 0] = scale
    if scale == 1 or offset is not None:  # --scale 1 asks for the values as they are stored
        factors[:, 1] = offset or 0
    own = Scaling(factors, "as given")
    if stored.size and (median := np.median(own.apply(stored))) < _POSSIBLE[0]:
        raise PaleomlError(
            f"Taking the {own}, the median of {name} is {median:.4g}. The offset is added after "
            "scaling, so Sentinel-2's -1000 is --scale 0.0001 --offset -0.1."
        )
    return own


def _has_fractions(stored: NDArray) -> bool:
    return bool((stored % 1).any())


def _land_medians(scene: Scene, values: NDArray) -> NDArray:
    """Medians of the brighter half, since water is often corrected to less than nothing."""
    brightness = values.sum(axis=0)
    medians = np.median(values[:, brightness >= np.median(brightness)], axis=1)
    # Haze makes the coastal band's correction the least certain.
    is_coastal = np.array([band.name == "coastal" for band in scene.bands])
    return np.where(is_coastal, np.abs(medians), medians)


def _is_reflectance(scene: Scene, values: NDArray) -> bool:
    if not values.size:
        return False
    medians = _land_medians(scene, values)
    return medians.min() >= _LOWEST_MEDIAN and _DARKEST_SCENE <= medians.max() <= _HIGHEST_MEDIAN


def _require_one_unit(scene: Scene, values: NDArray) -> None:
    """Refuse a band, such as a temperature in kelvin, that would drown reflectances beside it."""
    bands = [
        (band, float(np.median(row)))
        for band, row in zip(scene.bands, values, strict=True)
        if row.size and (band.name in sensors.SPECTRUM or sensors.band_number(band.label))
    ]
    odd = [(band, median) for band, median in bands if median > 100]
    if odd and 2 * sum(0 < median < 1 for _, median in bands) >= len(bands):
        band, median = odd[0]
        raise PaleomlError(
            f"In {scene.name}, {band.label} has a median of {median:.4g}, but the other bands are "
            "reflectances below 1. If it is a thermal band, name the satellite with --sensor. "
            "Otherwise export all the bands with one scaling."
        )


def _rescaled(band: Layer, scale: float, offset: float, is_reflectance: bool) -> Layer:
    band = replace(band, scale=scale, offset=offset)
    if not is_reflectance:
        return band
    low, high = sorted((end - offset) / scale for end in _POSSIBLE)
    # Products add an offset so that 0 is free to mean no data.
    return replace(band, valid=(low, high), voids=(*band.voids, 0) if offset < 0 else band.voids)

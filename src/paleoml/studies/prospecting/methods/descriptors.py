"""Describe a pixel by its spectrum, its vegetation, its neighbours and its terrain.

Arrays have the shape (layers, rows, columns, ...), so windows and chips share this code.
Results lack the outer row and column on each side.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from paleoml.bundle.storage import storable

#: Normalised differences, with their signs reversed so that a maximum is the barest ground.
INDICES = {"NDVI": ("red", "nir"), "NDMI": ("swir1", "nir"), "NBR2": ("swir2", "swir1")}

_CLIP_DEVIATIONS = 5
_WHITENING_RIDGE = 1.0

Array = NDArray[np.float32]


def available_indices(bands: Sequence[str]) -> list[str]:
    """The indices that these bands allow."""
    return [name for name, needed in INDICES.items() if set(needed) <= set(bands)]


def describe(values: Array, bands: Sequence[str], pixel_m: tuple[float, float]) -> Array:
    """Bands and indices, their 3 × 3 means and maxima, then any terrain.

    A recorded position is often a pixel away from the outcrop, hence the neighbours.
    Masked neighbours are ignored.
    """
    own = np.concatenate([values[: len(bands)], *_indices(values, bands)])
    clear = ~np.isnan(own[:1])
    if clear.all():
        means = _over_neighbours(np.add, own) / np.float32(9)
    else:
        counts = _over_neighbours(np.add, clear.astype(np.float32))
        means = _over_neighbours(np.add, np.where(clear, own, 0)) / np.maximum(counts, 1)
    parts = [own[:, 1:-1, 1:-1], means, _over_neighbours(np.fmax, own)]
    if len(values) > len(bands):
        parts.append(terrain(values[-1], pixel_m))
    return np.concatenate(parts)


def terrain(heights: Array, pixel_m: tuple[float, float]) -> Array:
    """Slope in degrees, aspect as eastness and northness, and height above the neighbours.

    Gradients follow Horn (1981, Proceedings of the IEEE 69). Eastness and northness are scaled
    by the sine of the slope, because flat ground faces nowhere.
    """
    down = heights[:-2] + 2 * heights[1:-1] + heights[2:]
    across = heights[:, :-2] + 2 * heights[:, 1:-1] + heights[:, 2:]
    east = (down[:, :-2] - down[:, 2:]) / (8 * pixel_m[0])
    north = (across[2:] - across[:-2]) / (8 * pixel_m[1])
    steepness = np.sqrt(east**2 + north**2)
    length = np.sqrt(1 + steepness**2)
    relief = heights[1:-1, 1:-1] - _over_neighbours(np.add, heights[None])[0] / 9
    return np.stack([np.degrees(np.arctan(steepness)), east / length, north / length, relief])


def _indices(values: Array, bands: Sequence[str]) -> list[Array]:
    pairs = [
        [values[bands.index(band), None] for band in INDICES[name]]
        for name in available_indices(bands)
    ]
    return [(a - b) / (np.abs(a) + np.abs(b) + np.float32(1e-12)) for a, b in pairs]


def _over_neighbours(combine: Callable, values: Array) -> Array:
    rows = combine(values[:, :-2], values[:, 1:-1])
    combine(rows, values[:, 2:], out=rows)
    both = combine(rows[:, :, :-2], rows[:, :, 1:-1])
    return combine(both, rows[:, :, 2:], out=both)


@storable("prospecting.whitening")
@dataclass(frozen=True)
class Whitening:
    """Standardises descriptors, clips outliers, and partly removes their correlation.

    Bands rise and fall together with brightness, which would drown the smaller contrasts
    that tell rocks apart. It is learned from the image alone, never from the sites.
    """

    means: Array
    deviations: Array
    rotation: Array

    @classmethod
    def of(cls, descriptors: Array) -> "Whitening":
        """Learn from an array of (descriptors, pixels)."""
        means = np.nanmean(descriptors, axis=1, dtype=float)
        deviations = np.nanstd(descriptors, axis=1, dtype=float)
        # What is left of a constant layer is rounding error.
        deviations[deviations <= 1e-5 * np.abs(means) + 1e-12] = np.inf
        plain = cls(means.astype("f4"), deviations.astype("f4"), np.eye(len(means), dtype="f4"))
        variances, axes = np.linalg.eigh(np.cov(plain.apply(descriptors)))
        rotation = (axes / np.sqrt(variances + _WHITENING_RIDGE)) @ axes.T
        return cls(plain.means, plain.deviations, rotation.astype("f4"))

    def apply(self, descriptors: Array) -> Array:
        """Whiten an array of (descriptors, pixels). A missing value counts as average."""
        standard = descriptors - self.means[:, None]
        standard *= 1 / self.deviations[:, None]
        np.clip(standard, -_CLIP_DEVIATIONS, _CLIP_DEVIATIONS, out=standard)
        np.copyto(standard, 0, where=np.isnan(standard))
        return self.rotation @ standard

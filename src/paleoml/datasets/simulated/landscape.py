"""A simulated landscape as a satellite sees it, with fossil beds at known places.

Each pixel mixes the spectra of a few kinds of cover. Gullies cut through the cover and
expose rock, but only one of two formations holds fossils; clearings are bare and barren.
Any band of rows can be made on its own, so a scene need not fit in memory.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

BANDS = ("coastal", "blue", "green", "red", "nir", "swir1", "swir2")

# Made-up reflectances of a plausible shape.
SPECTRA = {
    "canopy": (0.015, 0.020, 0.040, 0.030, 0.270, 0.120, 0.050),
    "grass": (0.025, 0.035, 0.060, 0.065, 0.240, 0.200, 0.105),
    "red soil": (0.050, 0.065, 0.110, 0.170, 0.250, 0.330, 0.270),
    "pale sand": (0.150, 0.180, 0.240, 0.300, 0.380, 0.460, 0.400),
    "dark rock": (0.045, 0.055, 0.075, 0.090, 0.130, 0.170, 0.140),
    "fossil beds": (0.085, 0.105, 0.150, 0.185, 0.300, 0.370, 0.240),
    "water": (0.030, 0.035, 0.045, 0.030, 0.015, 0.008, 0.005),
    "cloud": (0.550, 0.560, 0.570, 0.580, 0.620, 0.500, 0.380),
}
_COVER = {"woodland": ("canopy", "grass", "red soil"), "desert": ("red soil", "pale sand", "grass")}

Field = NDArray[np.float32]


@dataclass(frozen=True)
class Ground:
    """Some rows of a landscape. `fossil_beds` is the planted truth: their share of each pixel."""

    reflectance: Field
    elevation_m: Field
    cloud: NDArray[np.bool_]
    fossil_beds: Field
    bare: Field


@dataclass(frozen=True)
class Landscape:
    """A square of `size` pixels of woodland, where outcrops are bright, or of desert."""

    size: int = 240
    seed: int = 0
    cover: Literal["woodland", "desert"] = "woodland"

    def rows(self, start: int, stop: int) -> Ground:
        """Make the rows from `start` up to `stop`."""

        def field(number: int, wavelength: float) -> Field:
            return _smooth_noise(self.size, (self.seed, number), wavelength, start, stop)

        gully = np.exp(-np.square(field(0, 22) / 0.22))
        outcrop = np.clip(gully * (0.35 * field(1, 2.5) + 0.1 * field(2, 14)), 0, 0.8)
        formation = _step(field(3, 45) + 0.2, 0.2)
        clearing = 0.6 * _step(field(4, 5) - 2.1, 0.5)
        water = _step(field(5, 30) - 2.1, 0.05)
        cloud = field(6, 16) > 2.0
        main, second, patchy = _COVER[self.cover]
        shares = {main: np.ones_like(gully)}
        for name, share in [
            (second, _step(field(7, 18) + 0.5 * field(8, 3) - 0.4, 2.0)),
            (patchy, clearing),
            ("dark rock", outcrop * (1 - formation)),
            ("fossil beds", outcrop * formation),
            ("water", water),
            ("cloud", cloud.astype(np.float32)),
        ]:
            shares = {below: part * (1 - share) for below, part in shares.items()} | {name: share}
        spectra = np.array([SPECTRA[name] for name in shares], dtype=np.float32)
        reflectance = np.tensordot(spectra.T, np.stack(list(shares.values())), axes=1)
        reflectance *= 1 + 0.05 * field(9, 2) + 0.03 * field(10, 25)  # sunlit and shaded slopes
        reflectance[4] *= 1 + 0.06 * field(11, 6)  # vigour of the plants
        noise = np.random.default_rng([self.seed, 12, start])
        reflectance += 0.003 * noise.standard_normal(reflectance.shape, dtype=np.float32)
        elevation_m = 300 + 25 * field(13, 50) + 3 * field(14, 8) - 8 * gully
        return Ground(reflectance, elevation_m, cloud, shares["fossil beds"], outcrop + clearing)


def _step(values: NDArray, width: float) -> Field:
    """Rise from 0 to 1 across `width`, around zero."""
    return np.clip(values / width + 0.5, 0, 1)


@lru_cache(maxsize=16)
def _splines(size: int, wavelength: float) -> csr_array:
    knots = np.arange(-3.0, size / wavelength + 5)
    return BSpline.design_matrix(np.arange(size) / wavelength, knots, 3).astype(np.float32)


def _smooth_noise(
    size: int, seed: tuple[int, int], wavelength: float, start: int, stop: int
) -> Field:
    """Rows of a smooth random field with a mean of 0 and a standard deviation near 1."""
    across = _splines(size, wavelength)
    down = across[start:stop]
    used = np.unique(down.indices)
    lattice = np.stack(
        [np.random.default_rng([*seed, row]).standard_normal(across.shape[1], "f4") for row in used]
    )
    return down[:, used] @ (across @ lattice.T).T / np.float32(0.48)

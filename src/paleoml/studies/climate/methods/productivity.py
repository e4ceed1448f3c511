"""Net primary productivity (NPP) by the Miami model of Lieth (1975), in g/m²/yr of dry matter."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def lieth_npp(temperature_c: ArrayLike, precipitation_mm: ArrayLike) -> NDArray[np.float64]:
    """Give the lower of what temperature and precipitation allow.

    Temperature allows ``3000 / (1 + exp(1.315 - 0.119 MAT))``.

    >>> int(lieth_npp(16.4, 34).round())
    67
    """
    by_temperature = 3000 / (1 + np.exp(1.315 - 0.119 * np.asarray(temperature_c)))
    return np.minimum(by_temperature, rain_limited_npp(precipitation_mm))


def rain_limited_npp(precipitation_mm: ArrayLike) -> NDArray[np.float64]:
    """Give ``3000 (1 - exp(-0.000664 MAP))``."""
    return -3000 * np.expm1(-0.000664 * np.asarray(precipitation_mm))

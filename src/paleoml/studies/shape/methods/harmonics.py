"""Whole shapes as spherical harmonics, and their distance at the best alignment."""

from functools import cache

import numpy as np
from scipy.special import sph_harm_y

DEGREE = 12
SHELL_RADII = np.linspace(0.3, 1.9, 7)
LATITUDES = 36
TURNS = 120

ORDERS, DEGREES = np.triu_indices(DEGREE + 1)
_POLAR, _AZIMUTH = np.mgrid[:LATITUDES, : 2 * LATITUDES].reshape(2, -1) + 0.5
_POLAR, _AZIMUTH = _POLAR * np.pi / LATITUDES, _AZIMUTH * np.pi / LATITUDES
DIRECTIONS = np.column_stack(
    [np.sin(_POLAR) * np.cos(_AZIMUTH), np.sin(_POLAR) * np.sin(_AZIMUTH), np.cos(_POLAR)]
)
SOLID_ANGLES = np.sin(_POLAR) / np.sin(_POLAR).sum()


def shell_harmonics(points: np.ndarray) -> np.ndarray:
    """Expand the density of a unit-sized surface on soft concentric shells.

    Parameters
    ----------
    points : array of shape (n_points, 3)
        Drawn uniformly by area, in the frame of the principal axes.

    Returns
    -------
    complex array of shape (3, n_shells, n_harmonics)
        The coefficients with each principal axis in turn as the pole.
    """
    radii = np.linalg.norm(points, axis=1)
    polar = np.arctan2(np.hypot(points[:, 0], points[:, 1]), points[:, 2])
    azimuth = np.arctan2(points[:, 1], points[:, 0])
    row, column = (np.floor(angle * LATITUDES / np.pi).astype(int) for angle in (polar, azimuth))
    patch = row.clip(max=LATITUDES - 1) * 2 * LATITUDES + column % (2 * LATITUDES)
    blur = 0.6 * (SHELL_RADII[1] - SHELL_RADII[0])
    shares = np.exp(-0.5 * ((radii - SHELL_RADII[:, None]) / blur) ** 2) / len(points)
    densities = np.array([np.bincount(patch, share, len(DIRECTIONS)) for share in shares])
    # Damping the high degrees blurs each shell about as much as the shells blur the radius.
    damping = np.exp(-0.5 * DEGREES * (DEGREES + 1) * (blur / SHELL_RADII[:, None]) ** 2)
    return densities @ _basis() * damping / SHELL_RADII[:, None]


def outline_harmonics(hull: np.ndarray) -> np.ndarray:
    """Expand how far a shape reaches in every direction: the support function of its hull.

    It ignores inner surfaces, which CT scans have and surface scans lack. The result is laid
    out as that of `shell_harmonics`, with one shell.
    """
    # A few directions at a time, in single precision, keep the products in the processor's cache.
    corners, batches = hull.T.astype("f4", "C"), DIRECTIONS.astype("f4").reshape(-1, 8, 3)
    touching = np.ravel([(some @ corners).argmax(axis=1) for some in batches])
    reach = (hull[touching] * DIRECTIONS).sum(axis=1)
    # This gives the reach's gradient, which leads to the touching point, its due weight.
    weights = np.sqrt(1 + DEGREES * (DEGREES + 1)) * (DEGREES != 1)
    return (reach * SOLID_ANGLES)[None] @ _basis() * weights


def aligned_distances(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The distance from each shape to each of the others, in the pose that fits best.

    Each principal axis is tried as the shared pole, either way up, mirrored or not, through a
    full turn. So the distance holds when two axes are about equally long, as in tooth crowns.
    """
    upside_down = np.where((DEGREES + ORDERS) % 2, -shapes, shapes)
    poses = np.concatenate([shapes, shapes.conj(), upside_down, upside_down.conj()])
    angles = 2 * np.pi * np.outer(np.arange(TURNS), np.arange(DEGREE + 1)) / TURNS
    turns, squared = np.hstack([np.cos(angles), -np.sin(angles)]), []
    for pole in range(3):
        pairs = zip(_by_order(poses[:, pole]), _by_order(others[:, pole].conj()), strict=True)
        products = np.array([(own @ theirs.T).ravel() for own, theirs in pairs])
        overlaps = turns @ np.vstack([products.real, products.imag])
        best = overlaps.reshape(-1, len(shapes), len(others)).max(axis=0)
        squared.append(_energy(shapes[:, pole])[:, None] + _energy(others[:, pole]) - 2 * best)
    return np.sqrt(np.min(squared, axis=0).clip(0))


def power_spectrum(shape: np.ndarray) -> np.ndarray:
    """The amplitude of each degree on each shell, which no rotation or mirroring changes."""
    by_degree = np.abs(shape[0]) ** 2 @ (DEGREES[:, None] == np.arange(DEGREE + 1))
    return np.sqrt(by_degree).ravel()


def _by_order(shapes: np.ndarray) -> list[np.ndarray]:
    """For each order, a row of each shape's coefficients."""
    firsts = np.flatnonzero(ORDERS == DEGREES)
    return [part.reshape(len(shapes), -1) for part in np.split(shapes, firsts[1:], axis=-1)]


def _energy(shapes: np.ndarray) -> np.ndarray:
    return (shapes.real**2 + shapes.imag**2).sum(axis=(-2, -1))


@cache
def _basis() -> np.ndarray:
    """The harmonics of order zero and above, weighted to stand for the negative orders too."""
    x, y, z = np.array([np.roll(DIRECTIONS, pole, axis=1) for pole in range(3)]).T[..., None]
    values = sph_harm_y(DEGREES, ORDERS, np.arccos(z), np.arctan2(y, x)).transpose(1, 0, 2)
    return values * np.where(ORDERS > 0, np.sqrt(2), 1)

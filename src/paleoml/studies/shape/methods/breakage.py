"""Damage a surface as the ground does, to learn what can be said of fragments.

A surface is an array of points in random order, drawn evenly by area. The amounts of damage are
those that the manual promises to cope with.
"""

import numpy as np

KEPT_SHARES = (0.35, 0.95)
MOST_SHEAR = 0.1
_MOST_WEAR = 0.06  # of the bone's extent
_LUMP_RADII = (0.1, 0.3)  # of the bone's size
_CAPPED_SHARE = 0.5
_OTHER_DAMAGE_SHARE = 0.2
_UNSCALED_SHARE = 0.15


def damaged(points: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Keep `share` of a surface. The break may be capped, and the rest worn, lumpy or sheared."""
    size = float(np.sqrt(points.var(axis=0).sum()))
    is_worn, has_lump, is_sheared = random.random(3) < _OTHER_DAMAGE_SHARE
    if is_worn:
        points = worn(points, random.uniform(0, _MOST_WEAR), random)
    points = cut(points, share, random, capped=random.random() < _CAPPED_SHARE)
    if has_lump:
        points = with_lump(points, size * random.uniform(*_LUMP_RADII), random)
    if is_sheared:
        points = sheared(points, random.uniform(0, MOST_SHEAR), random)
    return points


def cut(
    points: np.ndarray, share: float, random: np.random.Generator, capped: bool = False
) -> np.ndarray:
    """Keep the `share` on one side of a random plane. A solid bone's break is `capped`."""
    [normal] = directions(1, random)
    heights = points @ normal
    last = round(share * (len(points) - 1))
    heights -= np.partition(heights, last)[last]
    kept = points[heights <= 0]
    if not capped or share >= 1:
        return kept
    nearest = np.argsort(np.abs(heights))[: max(len(points) // 30, 10)]
    rim = points[nearest] - np.outer(heights[nearest], normal)
    # The area of the rim's ellipse, beside that of a sphere of the bone's size.
    variances = np.linalg.eigvalsh(np.cov(rim.T))[1:].clip(0)
    count = round(len(points) * np.sqrt(variances.prod()) / 2 / points.var(axis=0).sum())
    spokes = random.choice(rim, count) - rim.mean(axis=0)
    cap = rim.mean(axis=0) + np.sqrt(random.random((count, 1))) * spokes
    return random.permutation(np.vstack([kept, cap]))


def worn(points: np.ndarray, depth: float, random: np.random.Generator) -> np.ndarray:
    """Grind a flat facet, `depth` of the way through the bone."""
    [normal] = directions(1, random)
    heights = points @ normal
    excess = heights - (heights.max() - depth * np.ptp(heights))
    return points - np.outer(excess.clip(0), normal)


def with_lump(points: np.ndarray, radius: float, random: np.random.Generator) -> np.ndarray:
    """Hide part of the surface under a ball of matrix."""
    centre = random.choice(points)
    is_hidden = np.linalg.norm(points - centre, axis=1) < radius
    # A sphere has four times the area of the disc that it hides.
    lump = centre + radius * directions(4 * int(is_hidden.sum()), random)
    return random.permutation(np.vstack([points[~is_hidden], lump]))


def sheared(points: np.ndarray, amount: float, random: np.random.Generator) -> np.ndarray:
    """Apply a simple shear along a random plane."""
    along, across = np.linalg.qr(directions(2, random).T)[0].T
    return points + amount * np.outer(points @ across, along)


def with_landmarks_lost(
    specimens: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Lose landmarks from each specimen, at one end or here and there, and now and then its scale.

    Returns
    -------
    specimens, is_scaled
    """
    broken, is_scaled = specimens.copy(), random.random(len(specimens)) > _UNSCALED_SHARE
    shares = np.linspace(*KEPT_SHARES, len(specimens))
    for points, share, has_scale in zip(broken, shares, is_scaled, strict=True):
        # A direction made of the landmarks themselves does not depend on how the specimen lay.
        placed = np.flatnonzero(~np.isnan(points[:, 0]))
        centred = points[placed] - points[placed].mean(axis=0)
        heights = centred @ (random.normal(size=len(placed)) @ centred)
        order = np.argsort(heights) if random.random() < 0.5 else random.permutation(len(placed))
        most = len(placed) - 1 if has_scale else len(placed)
        points[placed[order[max(min(round(share * len(points)), most), 3) :]]] = np.nan
    return broken, is_scaled


def directions(count: int, random: np.random.Generator) -> np.ndarray:
    """Unit vectors, spread evenly at random."""
    vectors = random.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

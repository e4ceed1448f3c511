"""Wasserstein distances between persistence diagrams, each solved as coarsely as it can bear.

A diagram is reduced once to weighted centres, at several resolutions. A pair is first solved at the
coarsest level, and again on a finer one only if the two diagrams are so alike that the
reduction could matter. A whole collection is compared through a few of its members instead.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from paleoml.bundle.storage import storable

# POT otherwise imports torch wherever that is installed, which takes two seconds.
os.environ.setdefault("POT_BACKEND_DISABLE_PYTORCH", "1")

LEVEL_SIZES = (48, 72, 108, 162, 243, 365, 548)
# Both constants were measured against finely solved distances; no labels were involved.
# Reducing two diagrams raises their squared distance by about this multiple of the variance lost.
REDUCTION_BIAS = 0.95
# A level will do when it loses at most this share of the squared distance. The correction above
# is less sure on coarse levels, which blur the sparse tail of a diagram.
TOLERATED_LOSSES = np.array([0.003, 0.015, 0.05, 0.08, 0.1, 0.12, np.inf])
# Finer choices brought the linearised distances no nearer to the solved ones.
_PIVOT_LEVEL, _MATCHED_LEVEL, _SLICES = 3, 4, 48


@storable("shape.quantised_diagram")
@dataclass(frozen=True)
class QuantisedDiagram:
    """A diagram of a unit-sized specimen, at several resolutions.

    Attributes
    ----------
    centres : array of shape (n_centres, 2)
        The centres of every level, coarsest level first.
    masses : array of shape (n_centres,)
    bounds : array of shape (n_levels + 1,)
        Where each level starts and ends.
    losses : array of shape (n_levels,)
        The mean squared distance from a point of the diagram to its centre.
    moment : float
        The mean squared norm of the diagram's points.
    """

    centres: np.ndarray
    masses: np.ndarray
    bounds: np.ndarray
    losses: np.ndarray
    moment: float

    @classmethod
    def from_diagram(cls, diagram: np.ndarray, exact: bool = False) -> "QuantisedDiagram":
        """Reduce a diagram, or with `exact` keep it whole as a single level."""
        # Uniform mass needs at least one point, so a diagram without any stands at the origin.
        points = diagram if len(diagram) else np.zeros((1, 2))
        levels = [np.arange(len(points))] if exact else list(_partitions(points))
        centres = [_centres(points, cells) for cells in levels]
        residuals = [points - found[cells] for found, cells in zip(centres, levels, strict=True)]
        return cls(
            centres=np.concatenate(centres),
            masses=np.concatenate([np.bincount(cells) for cells in levels]) / len(points),
            bounds=np.cumsum([0, *map(len, centres)]),
            losses=np.square(residuals).sum(axis=2).mean(axis=1),
            moment=float(np.square(points).sum(axis=1).mean()),
        )

    def at(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """The centres and masses of one level."""
        rows = slice(self.bounds[level], self.bounds[level + 1])
        return self.centres[rows], self.masses[rows]


def wasserstein(
    first: QuantisedDiagram,
    second: QuantisedDiagram,
    first_size: float = 1.0,
    second_size: float = 1.0,
) -> tuple[float, float]:
    r"""Order-2 Wasserstein distances, with uniform mass on each diagram and no diagonal.

    Scaling a diagram leaves the optimal plan unchanged, so one solution gives both distances:

    .. math::
        W^2(sA, tB) = st\,W^2(A, B) + (s - t)(s\,E|a|^2 - t\,E|b|^2)

    Returns
    -------
    raw, normalised : float
        The distance between the diagrams at the specimens' own sizes, and at unit size.
    """
    product = first_size * second_size
    moments = first_size * first.moment - second_size * second.moment
    size_term = (first_size - second_size) * moments / product
    losses = first.losses + second.losses
    level = 0
    while True:
        squared = _solve(*first.at(level), *second.at(level))[1] - REDUCTION_BIAS * losses[level]
        smaller = max(min(squared, squared + size_term), losses[level] / 10)
        needed = int(np.argmax(losses / TOLERATED_LOSSES <= smaller))
        if needed <= level:
            return max(product * (squared + size_term), 0) ** 0.5, max(squared, 0) ** 0.5
        level = needed


def linearised(diagrams: Sequence[QuantisedDiagram], sizes: np.ndarray, pivot: int) -> np.ndarray:
    r"""All the `wasserstein` distances, from one plan for each diagram (after Wang et al. 2013).

    Each diagram is matched to the pivot. Lining its mass up by the pivot's centres, and within a
    centre by death, makes it a function :math:`f` on the unit interval, and

    .. math:: W^2(A, B) \le \int_0^1 \lVert f_A - f_B \rVert^2

    The bound is closest for diagrams that are like the pivot.

    Returns
    -------
    array of shape (2, n, n)
        The raw distances, then the normalised ones.
    """
    anchors, shares = diagrams[pivot].at(_PIVOT_LEVEL)
    edges = np.append(0, np.cumsum(np.repeat(shares / _SLICES, _SLICES)))
    root_widths = np.sqrt(np.diff(edges))
    functions = np.empty((len(diagrams), 2, len(root_widths)))
    for function, diagram in zip(functions, diagrams, strict=True):
        centres, masses = diagram.at(_MATCHED_LEVEL)
        by_death = np.argsort(centres[:, 1])
        plan = _solve(anchors, shares, centres[by_death], masses[by_death])[0]
        moved, targets = plan[plan > 0], centres[by_death[np.nonzero(plan > 0)[1]]]
        for row, values in zip(function, targets.T, strict=True):
            mass, integral = (np.append(0, np.cumsum(each)) for each in (moved, moved * values))
            row[:] = np.diff(np.interp(edges, mass, integral)) / root_widths
    flat = functions.reshape(len(diagrams), -1)
    products = flat @ flat.T
    return np.array([_distances(products * np.outer(sizes, sizes)), _distances(products)])


def _distances(products: np.ndarray) -> np.ndarray:
    squares = np.diag(products)
    return np.sqrt((squares[:, None] + squares - 2 * products).clip(0)).astype("f4")


def _solve(
    sources: np.ndarray, supply: np.ndarray, targets: np.ndarray, demand: np.ndarray
) -> tuple[np.ndarray, float]:
    """The optimal plan, and its cost."""
    # The solver behind ot.emd2, whose argument checks take longer than a coarse level does.
    from ot.lp.emd_wrap import emd_c

    # At its iteration cap POT returns a wrong plan, so the cap is out of reach.
    costs = cdist(sources, targets, "sqeuclidean")
    plan, cost, _, _, status = emd_c(supply, demand, costs, 2**40, 1)
    if status != 1:
        raise ArithmeticError(f"POT found no optimal transport plan (status {status}).")
    return plan, cost


def _partitions(points: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each point's cell at ever finer levels: split the widest cells, then run k-means."""
    cells = np.zeros(len(points), dtype=np.intp)
    for size in LEVEL_SIZES:
        while cells.max() + 1 < size:
            count = cells.max() + 1
            cells = _split_widest(points, cells, size - count)
            if cells.max() + 1 == count:
                # Each cell is down to one distinct point.
                break
        for _ in range(2):
            cells = _renumbered(KDTree(_centres(points, cells)).query(points)[1])
        yield cells


def _split_widest(points: np.ndarray, cells: np.ndarray, most: int) -> np.ndarray:
    x, y = (points - _centres(points, cells)[cells]).T
    xx, yy, xy = (np.bincount(cells, product) for product in (x * x, y * y, x * y))
    widths = xx + yy + np.hypot(2 * xy, xx - yy)
    widest = np.argsort(-widths)[:most]
    is_split = np.zeros(len(widths), dtype=bool)
    is_split[widest] = widths[widest] > widths.max() / 3
    angles = np.arctan2(2 * xy, xx - yy) / 2
    is_beyond = x * np.cos(angles)[cells] + y * np.sin(angles)[cells] > 0
    return _renumbered(2 * cells + (is_split[cells] & is_beyond))


def _renumbered(cells: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(cells) > 0) - 1)[cells]


def _centres(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(cells, values) for values in points.T])
    return sums / np.bincount(cells)[:, None]

"""Turn a scan into points that depend on the bone's surface and on nothing else."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from paleoml.errors import PaleomlError
from paleoml.io.shapes.meshes import Mesh, read_mesh

DRAWS_PER_POINT = 12
PATCH_NEIGHBOURS = 8
FEWEST_CLOUD_POINTS = 100
# A detached piece with less than this share of the surface is debris.
DEBRIS_SHARE = 0.02
_DEBRIS_PROBES = 3000


@dataclass(frozen=True)
class Surface:
    """A surface as triangles, with its exact moments.

    Attributes
    ----------
    corners : array of shape (n_triangles, 3, 3)
        The triangles, with the surface's centroid at the origin.
    areas : array of shape (n_triangles,)
    centroid : array of shape (3,)
        Where the origin lies in the scan's own coordinates.
    axes : array of shape (3, 3)
        The principal axes as columns, longest first.
    spreads : array of shape (3,)
        The surface's standard deviation along each axis.
    """

    corners: np.ndarray
    areas: np.ndarray
    centroid: np.ndarray
    axes: np.ndarray
    spreads: np.ndarray

    @classmethod
    def from_corners(cls, corners: np.ndarray) -> "Surface":
        """Measure triangles, given as an array of shape (n_triangles, 3, 3)."""
        areas = _areas(corners)
        shares = areas / areas.sum()
        centroid = (shares @ corners.reshape(-1, 9)).reshape(3, 3).mean(axis=0)
        corners = (corners.reshape(-1, 9) - np.tile(centroid, 3)).reshape(-1, 3, 3)
        # The second moment of a triangle is (aa' + bb' + cc' + ss') / 12, with s = a + b + c.
        flat = corners.reshape(-1, 9)
        products = ((flat * shares[:, None]).T @ flat).reshape(3, 3, 3, 3)
        moment = (np.einsum("cxcy->xy", products) + products.sum(axis=(0, 2))) / 12
        variances, axes = np.linalg.eigh(moment)
        return cls(corners, areas, centroid, axes[:, ::-1], np.sqrt(variances[::-1].clip(0)))

    @property
    def size(self) -> float:
        """The root mean square distance of the surface from its centroid."""
        return float(np.linalg.norm(self.spreads))

    def draw(self, count: int) -> np.ndarray:
        """Draw points uniformly by area.

        Triangles and corners are first put in order of distance from the centroid, so
        the same points are drawn however the scan is turned, mirrored or numbered.
        """
        reach, order, running_area = self._ranking
        random = np.random.default_rng(0)
        strata = (np.arange(count) + random.random(count)) / count
        chosen = order[np.searchsorted(running_area, strata * running_area[-1])]
        corners = self.corners[chosen[:, None], np.argsort(reach[chosen], axis=1)]
        return np.einsum("pc,pcx->px", random.dirichlet(np.ones(3), count), corners)

    @cached_property
    def _ranking(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        reach = np.einsum("tcx,tcx->tc", self.corners, self.corners)
        order = np.argsort(reach @ np.ones(3))
        return reach, order, np.cumsum(self.areas[order])

    def even_sample(self, count: int) -> np.ndarray:
        """Choose evenly spaced points, by farthest-point sampling of a denser draw."""
        from gudhi.subsampling import choose_n_farthest_points

        drawn = self.draw(DRAWS_PER_POINT * count)
        outermost = len(drawn) - 1
        return np.array(choose_n_farthest_points(drawn, nb_points=count, starting_point=outermost))

    def without_debris(self) -> "Surface":
        """Leave out small pieces that float clear of the bone, as they would distort its hull."""
        probes = self.draw(_DEBRIS_PROBES)
        spacing = np.sqrt(self.areas.sum() / _DEBRIS_PROBES)
        links = KDTree(probes).query_pairs(3 * spacing, output_type="ndarray")
        graph = coo_array((np.ones(len(links)), links.T), shape=(_DEBRIS_PROBES,) * 2)
        piece = connected_components(graph, directed=False)[1]
        counts = np.bincount(piece)
        bone = probes[counts[piece] >= min(DEBRIS_SHARE * _DEBRIS_PROBES, counts.max())]
        # Sharing a cube with a probe settles all but a few triangles, and needs no search.
        middles, reach = np.einsum("tcx->tx", self.corners) / 3, 5 * spacing
        is_far = ~np.isin(_cubes(middles, reach / 3**0.5), _cubes(bone, reach / 3**0.5))
        is_far[is_far] = KDTree(bone).query(middles[is_far])[0] > reach
        if not is_far.any():
            return self
        return Surface.from_corners(self.corners[~is_far] + self.centroid)


def read_surface(path: Path) -> Surface:
    """Read a mesh or a point cloud, refusing one that has no 3D shape."""
    corners = _triangles(read_mesh(path), path.name)
    if not _areas(corners).any():
        raise PaleomlError(f"{path.name} has no surface: its faces have no area. Export it again.")
    surface = Surface.from_corners(corners)
    if surface.spreads[2] < 1e-4 * surface.size:
        raise PaleomlError(f"{path.name} is flat. Export the scan with all three coordinates.")
    return surface


def _triangles(mesh: Mesh, name: str) -> np.ndarray:
    if len(mesh.faces):
        return mesh.vertices.take(mesh.faces, axis=0)
    cloud = np.unique(mesh.vertices, axis=0)
    if len(cloud) < FEWEST_CLOUD_POINTS:
        raise PaleomlError(
            f"{name} has no faces and only {len(cloud)} distinct points. Export the mesh, or a "
            f"cloud of at least {FEWEST_CLOUD_POINTS} points."
        )
    return tangent_patches(cloud)


def _areas(corners: np.ndarray) -> np.ndarray:
    first, second, third = np.ascontiguousarray(corners.transpose(1, 2, 0))
    (x, y, z), (a, b, c) = second - first, third - first
    return np.sqrt((y * c - z * b) ** 2 + (z * a - x * c) ** 2 + (x * b - y * a) ** 2) / 2


def _cubes(points: np.ndarray, side: float) -> np.ndarray:
    """A number for the cube of a grid that each point lies in."""
    x, y, z = np.floor(points.T / side).clip(-(2**19), 2**19).astype(np.int64)
    return (x * 2**21 + y) * 2**21 + z


def tangent_patches(cloud: np.ndarray) -> np.ndarray:
    """Cover a point cloud with a small tangent square at each point.

    Each square has the area that its point stands for, so a densely scanned region
    weighs no more than a sparse one.

    Returns
    -------
    array of shape (2 * n_points, 3, 3)
        The corners of two triangles per point.
    """
    distances, neighbours = KDTree(cloud).query(cloud, k=PATCH_NEIGHBOURS + 2)
    # Halfway between two neighbours' distances is fair to lattices and to random clouds alike.
    areas = np.pi * (distances[:, -2:] ** 2).mean(axis=1) / (PATCH_NEIGHBOURS + 0.5)
    # A stray point far from the bone would otherwise grow into a large sheet.
    areas = np.minimum(areas, 5 * np.quantile(areas, 0.95))
    local = cloud[neighbours] - cloud[neighbours].mean(axis=1, keepdims=True)
    directions = np.linalg.eigh(local.transpose(0, 2, 1) @ local)[1]
    across, along = (directions[:, :, axis] * np.sqrt(areas / 2)[:, None] for axis in (1, 2))
    halves = [
        np.stack([cloud - along, cloud + along, cloud + side], 1) for side in (across, -across)
    ]
    return np.concatenate(halves)

"""Find where a scan, whole or broken, lies on a whole bone of any size.

Pieces are cut from the whole bone in advance. Matching a scan's principal axes to each piece's
gives thousands of starting poses, each with a scale. A table of distances ranks them, and the best
are refined by point-to-plane ICP (Chen and Medioni 1992), with small_gicp (Koide 2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from paleoml.bundle.storage import storable
from paleoml.studies.shape.methods.breakage import cut

# Lengths are in units of size: a surface's root mean square distance from its centroid.
_TEMPLATE_POINTS = 2500
_PIECE_SHARES = np.linspace(0.25, 0.95, 360)
_VOXEL = 0.06
#: A point further than this from the template belongs to a break, or to matrix.
_REACH = 0.2
# Each stage keeps the best of the last. Twice as many placed no more fragments rightly.
_PIECES_TRIED, _POINTS_TO_RANK = 60, 96
_POSES_REFINED, _POINTS_TO_REFINE = 48, 150
_POINTS_TO_SCORE = 300

# Principal axes have no direction, and a bone may be left or right.
_FLIPS = np.array([np.diag(signs) for signs in product((1, -1), repeat=3)])
# Where two axes are about equally long, as in a tooth's crown, they may point anywhere.
_TURNS = Rotation.from_rotvec(
    [[0, 0, 0], *(angle * axis for axis in np.eye(3) for angle in range(30, 180, 30))], degrees=True
).as_matrix()


@dataclass(frozen=True)
class Pose:
    """A turn, perhaps mirrored, with a change of scale, and then a shift."""

    matrix: np.ndarray
    shift: np.ndarray

    @property
    def scale(self) -> float:
        """What lengths are multiplied by."""
        return float(np.abs(np.linalg.det(self.matrix)) ** (1 / 3))

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Move points."""
        return points @ self.matrix.T + self.shift

    def undo(self, points: np.ndarray) -> np.ndarray:
        """Move points back."""
        return (points - self.shift) @ np.linalg.inv(self.matrix).T

    def then(self, other: "Pose") -> "Pose":
        """This pose followed by the other."""
        return Pose(other.matrix @ self.matrix, other.apply(self.shift))


@storable("shape.template")
@dataclass(frozen=True, eq=False)
class Template:
    """A whole bone of about unit size, and the `principal_frame` of each of its pieces."""

    points: np.ndarray
    centres: np.ndarray
    axes: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, seed: int | None = None) -> "Template":
        """With a `seed`, cut pieces at random. Without, only whole bones can be placed on it."""
        points = points[:_TEMPLATE_POINTS]
        centre, axes, spreads = principal_frame(points)
        frames = [(centre, axes @ turn, np.sqrt(spreads**2 @ turn**2)) for turn in _TURNS]
        if seed is not None:
            random = np.random.default_rng(seed)
            frames += [
                principal_frame(cut(points[:1000], share, random, capped=number % 3 == 0))
                for number, share in enumerate(_PIECE_SHARES)
            ]
        return cls(points, *(np.array(each) for each in zip(*frames, strict=True)))


def principal_frame(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centroid; the axes as columns, longest first; the standard deviation along each."""
    centre = points.mean(axis=0)
    centred = points - centre
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    # Pointing each axis towards the longer tail makes the frame independent of the pose.
    along = centred @ axes
    axes = axes * np.where((along * along * along).sum(axis=0) < 0, -1, 1)
    return centre, axes[:, ::-1], np.sqrt(variances[::-1].clip(0))


def standard_pose(points: np.ndarray) -> Pose:
    """The pose that lays points along their principal axes, at unit size."""
    centre, axes, spreads = principal_frame(points)
    matrix = axes.T / np.linalg.norm(spreads)
    return Pose(matrix, -matrix @ centre)


def register(points: np.ndarray, templates: Sequence[Template]) -> list[tuple[float, Pose]]:
    """Poses that lay the points on the templates, best first, each after its misfit.

    The templates share one frame. The misfit is the root mean square distance from the points to
    a template, relative to their own size, with each distance capped.
    """
    to_standard = standard_pose(points)
    standard = to_standard.apply(points)
    starts = [start for template in templates for start in _starts(standard, template)]
    starts.sort(key=lambda start: start[0])
    found = [_refined(standard, template, pose) for _, template, pose in starts[:_POSES_REFINED]]
    found.sort(key=lambda each: each[0])
    return [(misfit, to_standard.then(pose)) for misfit, pose in found]


def _starts(standard: np.ndarray, template: Template) -> list[tuple[float, Template, Pose]]:
    """The best poses among those that match the scan to a piece of like proportions."""
    sizes = np.linalg.norm(template.spreads, axis=1)
    unlikeness = np.linalg.norm(template.spreads / sizes[:, None] - standard.std(axis=0), axis=1)
    # The whole bone is always tried, since inner surfaces can change its proportions.
    pieces = np.union1d(np.argsort(unlikeness)[:_PIECES_TRIED], range(len(_TURNS)))
    scales = np.repeat(sizes[pieces], len(_FLIPS))
    shifts = np.repeat(template.centres[pieces], len(_FLIPS), axis=0)
    matrices = (template.axes[pieces, None] @ _FLIPS).reshape(-1, 3, 3) * scales[:, None, None]
    moved = matrices @ standard[:_POINTS_TO_RANK].T + shifts[:, :, None]
    distances = _index(template).rough_distances(moved) / scales[:, None]
    misfits = np.square(distances.clip(max=1.5 * _REACH)).mean(axis=1)
    best = np.argsort(misfits)[: _POSES_REFINED // 2]
    return [(misfits[at], template, Pose(matrices[at], shifts[at])) for at in best]


def _refined(standard: np.ndarray, template: Template, start: Pose) -> tuple[float, Pose]:
    import small_gicp

    index, scale = _index(template), start.scale
    step = small_gicp.align(
        index.cloud,
        small_gicp.PointCloud(start.apply(standard[:_POINTS_TO_REFINE])),
        index.cloud_tree,
        registration_type="PLANE_ICP",
        max_correspondence_distance=_REACH,
        max_iterations=8,
        rotation_epsilon=0.01,
        translation_epsilon=0.01,
    ).T_target_source
    pose = start.then(Pose(step[:3, :3], step[:3, 3]))
    moved = pose.apply(standard[:_POINTS_TO_SCORE])
    distances = index.tree.query(moved, distance_upper_bound=_REACH * scale)[0] / scale
    return float(np.sqrt(np.square(distances.clip(max=_REACH)).mean())), pose


class _Index:
    """What finds the nearest point of a template quickly. It is not saved."""

    def __init__(self, points: np.ndarray):
        import small_gicp

        self.tree = KDTree(points)
        self.cloud: Any = small_gicp.PointCloud(points)
        self.cloud_tree: Any = small_gicp.KdTree(self.cloud)
        small_gicp.estimate_normals_covariances(self.cloud, self.cloud_tree, num_neighbors=10)
        self.corner = points.min(axis=0) - 2 * _REACH
        voxels = ((points - self.corner) / _VOXEL).astype(int)
        is_empty = np.ones(voxels.max(axis=0) + round(2 * _REACH / _VOXEL), dtype=bool)
        is_empty[tuple(voxels.T)] = False
        self.distances = ndimage.distance_transform_edt(is_empty, sampling=_VOXEL)

    def rough_distances(self, points: np.ndarray) -> np.ndarray:
        """For points of shape (poses, 3, n), the distances to within a voxel."""
        voxels = ((points - self.corner[:, None]) / _VOXEL).astype(np.intp).swapaxes(0, 1)
        flat = np.ravel_multi_index(tuple(voxels), self.distances.shape, mode="clip")
        return self.distances.ravel()[flat]


@lru_cache(maxsize=32)
def _index(template: Template) -> _Index:
    return _Index(template.points)

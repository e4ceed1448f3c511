"""Find where a scan, whole or broken, lies on a whole bone of any size.

Pieces are cut from the whole bone in advance. Matching a scan's principal axes to each piece's
gives thousands of starting poses, each with a scale. A table of distances ranks them, and the best
are refined by point-to-plane ICP (Chen and Medioni 1992), all at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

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
_PIECES_TRIED = 60
# Each stage judges the poses on so many points, and keeps so many of them for the next.
_RANKINGS = ((24, 600), (96, 48))
_REFINEMENTS = ((100, 16), (250, 4))
_STEPS_EACH = 4
_POINTS_TO_SCORE = 300
_NORMAL_NEIGHBOURS = 10

# Principal axes have no direction, and a bone may be left or right.
_FLIPS = np.array([(*signs, 1) for signs in product((1, -1), repeat=3)], dtype="f4")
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
    columns = np.ascontiguousarray(points.T, dtype=float)
    centre = columns.mean(axis=1)
    centred = columns - centre[:, None]
    variances, axes = np.linalg.eigh(centred @ centred.T / len(points))
    # Pointing each axis towards the longer tail makes the frame independent of the pose.
    along = axes.T @ centred
    axes = axes * np.where((along * along * along).sum(axis=1) < 0, -1, 1)
    return centre, axes[:, ::-1], np.sqrt(variances[::-1].clip(0))


def standard_pose(points: np.ndarray) -> Pose:
    """The pose that lays points along their principal axes, at unit size."""
    centre, axes, spreads = principal_frame(points)
    matrix = axes.T / np.linalg.norm(spreads)
    return Pose(matrix, -matrix @ centre)


class Target:
    """Templates that share one frame, with a table of the point nearest to every voxel."""

    def __init__(self, templates: Sequence[Template]):
        self.templates, self.trees = templates, [KDTree(each.points) for each in templates]
        points = np.concatenate([each.points for each in templates])
        self.corner = points.min(axis=0) - 2 * _REACH
        self.shape = np.ceil((points.max(axis=0) + 2 * _REACH - self.corner) / _VOXEL).astype(int)
        self.points = points.T.astype("f4", order="C")
        self.normals = np.concatenate([_normals(tree) for tree in self.trees]).T.astype("f4", "C")
        firsts = np.cumsum([0, *(len(each.points) for each in templates)])
        nearest, distances = zip(*map(self._tabulate, templates, firsts), strict=True)
        self.nearest, self.distances = np.ravel(nearest), np.ravel(distances)

    def register(
        self, points: np.ndarray, among: Sequence[int] | None = None
    ) -> tuple[float, Pose]:
        """The misfit and the pose that best lay the points on a template, or on one `among` them.

        The misfit is the root mean square distance from the points to the template, relative to
        their own size, with each distance capped.
        """
        to_standard = standard_pose(points)
        standard = to_standard.apply(points[:_POINTS_TO_SCORE])
        columns = np.vstack([standard.T, np.ones(len(standard))]).astype("f4")
        poses = self._starts(principal_frame(points)[2], among or range(len(self.templates)))
        for n_points, n_kept in _RANKINGS:
            poses = poses.best(self._rough_misfits(poses, columns[:, :n_points]), n_kept)
        for n_points, n_kept in _REFINEMENTS:
            for _ in range(_STEPS_EACH):
                poses = self._refined(poses, columns[:, :n_points])
            poses = poses.best(self._misfits(poses, columns), n_kept)
        found = []
        for matrix, owner, scale in zip(poses.matrices.astype(float), *poses[1:], strict=True):
            pose = Pose(matrix[:, :3], matrix[:, 3])
            distances = self.trees[owner].query(pose.apply(standard))[0] / scale
            found.append((float(np.sqrt(np.square(distances.clip(max=_REACH)).mean())), pose))
        misfit, pose = min(found, key=lambda each: each[0])
        return misfit, to_standard.then(pose)

    def _starts(self, spreads: np.ndarray, among: Sequence[int]) -> "_Poses":
        """The poses that match a scan of these spreads to the pieces of like proportions."""
        matrices, owners, scales = [], [], []
        for owner in among:
            template = self.templates[owner]
            sizes = np.linalg.norm(template.spreads, axis=1)
            likeness = template.spreads @ spreads / sizes
            # The whole bone is always tried, since inner surfaces can change its proportions.
            likeness[: len(_TURNS)] = np.inf
            pieces = np.argsort(-likeness, kind="stable")[: len(_TURNS) + _PIECES_TRIED]
            axes = template.axes[pieces] * sizes[pieces, None, None]
            matrices.append(np.dstack([axes, template.centres[pieces]]))
            owners.append(np.full(len(pieces), owner))
            scales.append(sizes[pieces])
        flipped = np.concatenate(matrices, dtype="f4")[:, None] * _FLIPS[:, None]
        return _Poses(
            flipped.reshape(-1, 3, 4),
            np.concatenate(owners).repeat(len(_FLIPS)),
            np.concatenate(scales, dtype="f4").repeat(len(_FLIPS)),
        )

    def _rough_misfits(self, poses: "_Poses", columns: np.ndarray) -> np.ndarray:
        distances = self.distances.take(self._voxels(poses, poses.apply(columns)))
        np.minimum(distances, 1.5 * _REACH * poses.scales, out=distances)
        return np.einsum("np,np->p", distances, distances) / poses.scales**2

    def _misfits(self, poses: "_Poses", columns: np.ndarray) -> np.ndarray:
        gaps = self._matches(poses, poses.apply(columns))[0]
        return (np.square(gaps).sum(axis=0) / poses.scales**2).clip(max=_REACH**2).mean(axis=0)

    def _refined(self, poses: "_Poses", columns: np.ndarray) -> "_Poses":
        """One Gauss-Newton step for each pose, on the points that are within reach."""
        moved = poses.apply(columns)
        gaps, normals = self._matches(poses, moved)
        normals *= np.square(gaps).sum(axis=0) < _REACH**2
        (x, y, z), (a, b, c) = moved, normals
        terms = [y * c - z * b, z * a - x * c, x * b - y * a, a, b, c, (gaps * normals).sum(axis=0)]
        rows = np.ascontiguousarray(np.transpose(terms, (2, 0, 1)))
        products = rows[:, :6] @ rows.swapaxes(1, 2)
        steps = np.linalg.solve(products[..., :6] + 0.1 * np.eye(6), products[..., 6:])[..., 0]
        matrices = Rotation.from_rotvec(steps[:, :3]).as_matrix() @ poses.matrices
        matrices[..., 3] += steps[:, 3:]
        return poses._replace(matrices=matrices.astype("f4"))

    def _matches(self, poses: "_Poses", moved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The way from each point to about the nearest of its template, and the normal there."""
        nearest = self.nearest.take(self._voxels(poses, moved))
        return self.points.take(nearest, axis=1) - moved, self.normals.take(nearest, axis=1)

    def _voxels(self, poses: "_Poses", moved: np.ndarray) -> np.ndarray:
        """Each point's place in the tables. One beyond them takes the place at their edge."""
        flat = poses.owners.astype("i4")
        for along, low, count in zip(moved, self.corner.tolist(), self.shape.tolist(), strict=True):
            flat = flat * count + ((along - low) / _VOXEL).clip(0, count - 1).astype("i4")
        return flat

    def _tabulate(self, template: Template, first: int) -> tuple[np.ndarray, np.ndarray]:
        numbers = np.full(self.shape, -1, dtype="i4")
        voxels = ((template.points - self.corner) / _VOXEL).astype(int)
        numbers[tuple(voxels.T)] = first + np.arange(len(voxels))
        distances, places = ndimage.distance_transform_edt(numbers < 0, return_indices=True)
        return numbers[tuple(places)], (_VOXEL * distances).astype("f4")


class _Poses(NamedTuple):
    """Many poses: `matrices` of shape (n, 3, 4) that end in the shift, and each one's template."""

    matrices: np.ndarray
    owners: np.ndarray
    scales: np.ndarray

    def apply(self, columns: np.ndarray) -> np.ndarray:
        """Move points, given as columns that end in 1, to an array of shape (3, points, poses)."""
        return columns.T @ np.ascontiguousarray(self.matrices.transpose(1, 2, 0))

    def best(self, misfits: np.ndarray, count: int) -> "_Poses":
        kept = np.argsort(misfits)[:count]
        return _Poses(*(each[kept] for each in self))


def _normals(tree: KDTree) -> np.ndarray:
    patches = tree.data[tree.query(tree.data, _NORMAL_NEIGHBOURS)[1]]
    patches -= patches.mean(axis=1, keepdims=True)
    return np.linalg.eigh(patches.swapaxes(1, 2) @ patches)[1][..., 0]

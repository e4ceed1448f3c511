"""Put scans into one frame, and measure each from the same places around it.

The places, or probes, lie on two envelopes outside a central reference. A scan's shape is the
distance from each probe to its surface: a sample of its distance field, as in basis point sets
(Prokudin et al. 2019). Inner surfaces play no part, and a probe whose part of the bone is gone is
simply left out. No label is used.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations
from operator import call

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from paleoml.bundle.storage import storable
from paleoml.core import parallel
from paleoml.studies.shape.methods import breakage
from paleoml.studies.shape.methods.morphospace import Morphospace, Placement
from paleoml.studies.shape.methods.registration import Pose, Target, Template, standard_pose
from paleoml.studies.shape.methods.surface import Surface

# Lengths are in units of size. The inner envelope sees cusps and basins, the outer the outline.
_ENVELOPES = (0.15, 0.5)
_PROBES_EACH = 400
_POINTS = 8000
_MOST_TEMPLATES = 10
_ROUNDS = 4
# Beyond what the references vary by: about the spacing of the points, and of the probes' feet.
_DISTANCE_SLACK, _FOOT_SLACK = 0.03, 0.07
_NEIGHBOURHOOD = 0.12
_FEWEST_PROBES = 30
# The most shear is this much strain, along one of five independent directions.
_STRAIN_SD = breakage.MOST_SHEAR / 2 / np.sqrt(5)


def scatter(surface: Surface) -> np.ndarray:
    """The points that stand for a surface here, about its centroid and in random order."""
    return np.random.default_rng(0).permutation(surface.draw(_POINTS))


@dataclass(frozen=True)
class Fit:
    """Where a scan lies in the atlas.

    Attributes
    ----------
    placement
        With NaN at the probes over what is missing, worn away or hidden.
    departures
        The same at every probe.
    misfit
        How badly the scan as a whole fits the best template; see `Target.register`.
    """

    placement: Placement
    departures: np.ndarray
    pose: Pose
    misfit: float


@storable("shape.atlas")
@dataclass(frozen=True, eq=False)
class Atlas:
    """The probes, with what the references show at each.

    Attributes
    ----------
    templates, template_rows
        A few references that stand for the rest, and which they are.
    probes, feet : arrays of shape (n_probes, 3)
        The foot is the usual place of the surface's nearest point.
    normals : array of shape (n_probes, 3)
        The mean direction from foot to probe.
    distances, distance_limits, foot_limits : arrays of shape (n_probes,)
        The mean distance, and how far a distance and a foot may stray on undamaged bone.
    """

    templates: list[Template]
    template_rows: list[int]
    probes: np.ndarray
    feet: np.ndarray
    normals: np.ndarray
    distances: np.ndarray
    distance_limits: np.ndarray
    foot_limits: np.ndarray

    def fit(self, points: np.ndarray, without: Collection[int] = ()) -> Fit:
        """Place a scan, using no template that is one of the references `without`."""
        target, neighbourhoods = self.tables()
        others = [at for at, row in enumerate(self.template_rows) if row not in without]
        misfit, pose = target.register(points, others)
        tree, effects = _tree(points), _pose_effects(self.feet, self.normals)
        for round_ in range(_ROUNDS):
            distances, feet = _measure(tree, self.probes, pose)
            departures = distances - self.distances
            is_sound = np.linalg.norm(feet - self.feet, axis=1) < self.foot_limits
            is_sound &= np.abs(departures) < self.distance_limits
            # A probe beside a break sees its edge, so its neighbours must be sound too.
            sound_nearby = neighbourhoods @ is_sound
            is_sound &= sound_nearby > 0.75
            if round_ < _ROUNDS - 1:
                pose = pose.then(_correction(effects[is_sound], departures[is_sound]))
        preserved = float(np.mean(sound_nearby[:_PROBES_EACH] > 0.6))
        placement = Placement(
            shape=np.where(is_sound, departures, np.nan),
            log_size=-np.log(pose.scale),
            preserved=preserved if is_sound.sum() >= _FEWEST_PROBES else 0.0,
        )
        return Fit(placement, departures, pose, misfit)

    def tables(self) -> tuple[Target, np.ndarray]:
        """What fitting needs and is not saved. It is built once, best before workers start."""
        return _tables(self)


def build_atlas(scans: Sequence[np.ndarray], unlikeness: np.ndarray) -> tuple[Atlas, Morphospace]:
    """Superimpose whole references, given their `scatter` and some distances between them."""
    rows = medoids(unlikeness, _MOST_TEMPLATES)
    poses = _first_poses(scans, unlikeness, rows)
    probes = _probes(poses[rows[0]].apply(scans[rows[0]]))
    for round_ in range(_ROUNDS - 1):
        found = parallel.run(
            partial(_measure_scan, probes=probes), list(zip(scans, poses, strict=True))
        )
        distances, all_feet = (np.array(each) for each in zip(*found, strict=True))
        feet, shapes = np.median(all_feet, axis=0), distances - distances.mean(axis=0)
        normals = ((probes - all_feet) / distances[..., None]).mean(axis=0)
        effects = _pose_effects(feet, normals)
        if round_ < _ROUNDS - 2:
            poses = [p.then(_correction(effects, s)) for p, s in zip(poses, shapes, strict=True)]
    straying = np.quantile(np.linalg.norm(all_feet - feet, axis=2), 0.9, axis=0)
    atlas = Atlas(
        templates=parallel.run(
            call, [partial(Template.of, poses[at].apply(scans[at]), at) for at in rows]
        ),
        template_rows=rows,
        probes=probes,
        feet=feet,
        normals=normals,
        distances=distances.mean(axis=0),
        distance_limits=3 * shapes.std(axis=0) + _DISTANCE_SLACK,
        foot_limits=straying + _FOOT_SLACK,
    )
    log_sizes = -np.log([pose.scale for pose in poses])
    return atlas, Morphospace(shapes, log_sizes, effects, _strain_effects(feet, normals))


def medoids(distances: np.ndarray, most: int) -> list[int]:
    """Choose in turn the specimen that brings all the others nearest to a chosen one."""
    rows: list[int] = []
    nearest = np.full(len(distances), np.inf)
    for _ in range(min(most, len(distances))):
        totals = np.minimum(distances, nearest).sum(axis=1)
        totals[rows] = np.inf
        rows.append(int(totals.argmin()))
        nearest = np.minimum(nearest, distances[rows[-1]])
    return rows


def _first_poses(
    scans: Sequence[np.ndarray], unlikeness: np.ndarray, rows: list[int]
) -> list[Pose]:
    """Register each medoid to the most alike of the earlier ones, and then the rest to them."""
    poses: dict[int, Pose] = {}
    targets: dict[int, Target] = {}
    for row in rows:
        if targets:
            poses[row] = _pose_on_nearest((scans[row], unlikeness[row]), targets)
        else:
            poses[row] = standard_pose(scans[row])
        targets[row] = Target([Template.of(poses[row].apply(scans[row]))])
    rest = [row for row in range(len(scans)) if row not in poses]
    tasks = [(scans[row], unlikeness[row]) for row in rest]
    found = parallel.run(partial(_pose_on_nearest, targets=targets), tasks)
    poses.update(zip(rest, found, strict=True))
    return [poses[row] for row in range(len(scans))]


def _pose_on_nearest(task: tuple[np.ndarray, np.ndarray], targets: dict[int, Target]) -> Pose:
    points, unlikeness = task
    return targets[min(targets, key=unlikeness.__getitem__)].register(points)[1]


def _probes(points: np.ndarray) -> np.ndarray:
    """Evenly spaced places on each envelope, with open space behind them."""
    from gudhi.subsampling import choose_n_farthest_points

    tree, random, probes = _tree(points), np.random.default_rng(0), []
    for offset in _ENVELOPES:
        places = points + offset * breakage.directions(len(points), random)
        for _ in range(3):
            distances, nearest = tree.query(places)
            outward = (places - points[nearest]) / distances[:, None]
            places = points[nearest] + offset * outward
        is_open = tree.query(places)[0] > 0.97 * offset
        # From inside a hollow bone, a long step outward meets the far wall.
        for step in (0.5, 1, 2):
            is_open &= tree.query(places + step * outward)[0] > offset + step / 2
        chosen = choose_n_farthest_points(places[is_open], nb_points=_PROBES_EACH, starting_point=0)
        probes.append(np.resize(chosen, (_PROBES_EACH, 3)))
    return np.concatenate(probes)


def _tree(points: np.ndarray) -> KDTree:
    """Large leaves are the quickest for places as far from the surface as the probes are."""
    return KDTree(points, leafsize=64, balanced_tree=False)


def _measure_scan(task: tuple[np.ndarray, Pose], probes: np.ndarray) -> tuple[np.ndarray, ...]:
    return _measure(_tree(task[0]), probes, task[1])


def _measure(tree: KDTree, probes: np.ndarray, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Each probe's distance to a posed scan, and its foot there."""
    distances, nearest = tree.query(pose.undo(probes))
    return distances * pose.scale, pose.apply(tree.data[nearest])


def _pose_effects(feet: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The change in each distance with three shifts, three turns and a growth of the scan."""
    return -np.column_stack([normals, np.cross(feet, normals), (feet * normals).sum(axis=1)])


def _strain_effects(feet: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """The same for the five strains that keep the volume."""
    (x, y, z), pairs = (feet * normals).T, combinations(range(3), 2)
    shears = [feet[:, a] * normals[:, b] + feet[:, b] * normals[:, a] for a, b in pairs]
    return -_STRAIN_SD * np.column_stack([*shears, x - y, (x + y - 2 * z) / np.sqrt(3)])


def _correction(effects: np.ndarray, departures: np.ndarray) -> Pose:
    """A Gauss-Newton step towards the mean shape, damped where a fragment could slide."""
    step = -np.linalg.solve(effects.T @ effects + 0.3 * np.eye(7), effects.T @ departures)
    return Pose(np.exp(step[6]) * Rotation.from_rotvec(step[3:6]).as_matrix(), step[:3])


@lru_cache(maxsize=2)
def _tables(atlas: Atlas) -> tuple[Target, np.ndarray]:
    """The target, and each probe's weights on those that see the same side of the same part."""
    weights = np.exp(-cdist(atlas.feet, atlas.feet, "sqeuclidean") / (2 * _NEIGHBOURHOOD**2))
    weights *= atlas.normals @ atlas.normals.T > -0.3
    return Target(atlas.templates), (weights / weights.sum(axis=1, keepdims=True)).astype("f4")

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from paleoml.datasets.simulated.shape import SPECIES, bone
from paleoml.io.shapes.meshes import Mesh
from paleoml.studies.shape.config import KERNELS, Features
from paleoml.studies.shape.methods.signatures import compare, find_topology, sign
from paleoml.studies.shape.methods.surface import Surface, tangent_patches
from paleoml.studies.shape.methods.topology import persistence

FEATURES = Features(points=600)
BONE = bone(SPECIES["common"], 3000, [0], [1])
ALIGNED = [KERNELS.index(name) for name in ("surface", "relief", "outline")]


def surface_of(mesh):
    return Surface.from_corners(mesh.vertices[mesh.faces])


def signature(surface):
    return sign(surface, find_topology(surface, FEATURES), FEATURES)


@pytest.fixture(scope="module")
def distance_to():
    original = signature(surface_of(BONE))
    return lambda surface: compare(signature(surface), [original])[:, 0]


@pytest.fixture(scope="module")
def between_species(distance_to):
    return distance_to(surface_of(bone(SPECIES["wide-canal"], 3000, [2], [3])))


def renumbered(mesh):
    random = np.random.default_rng(0)
    order = random.permutation(len(mesh.vertices))
    faces = random.permuted(random.permutation(np.argsort(order)[mesh.faces]), axis=1)
    return Mesh(mesh.vertices[order], faces)


@pytest.mark.parametrize(
    "changed",
    [
        pytest.param(Mesh(Rotation.random(rng=0).apply(BONE.vertices), BONE.faces), id="rotated"),
        pytest.param(Mesh(BONE.vertices + np.array([900, -40, 7]), BONE.faces), id="moved"),
        pytest.param(Mesh(BONE.vertices * [-1, 1, 1], BONE.faces[:, ::-1]), id="mirrored"),
        pytest.param(renumbered(BONE), id="renumbered"),
    ],
)
def test_pose_side_and_vertex_order_change_no_distance(changed, distance_to, between_species):
    assert (distance_to(surface_of(changed)) <= 1e-3 * between_species).all()


def test_remeshing_is_small_beside_a_change_of_species(distance_to, between_species):
    finer = surface_of(bone(SPECIES["common"], 30_000, [0], [1]))
    ratios = dict(zip(KERNELS, distance_to(finer) / between_species, strict=True))
    assert max(ratios[name] for name in KERNELS[4:]) < 0.25
    # Diagrams are mostly the gaps between sampled points, so they are noisier.
    assert max(ratios[name] for name in KERNELS[:2]) < 0.6


def test_an_uneven_cloud_is_close_to_its_mesh(distance_to, between_species):
    points = surface_of(BONE).draw(40_000)
    is_kept = np.random.default_rng(0).random(len(points)) < np.where(points[:, 0] > 0, 1, 0.25)
    cloud = Surface.from_corners(tangent_patches(points[is_kept]))
    assert (distance_to(cloud) / between_species)[ALIGNED].max() < 0.3


def test_scaling_changes_only_size_and_the_raw_diagrams(distance_to):
    distances = distance_to(surface_of(Mesh(2 * BONE.vertices, BONE.faces)))
    changed = [name for name, value in zip(KERNELS, distances, strict=True) if value > 1e-6]
    assert changed == ["loops", "voids", "size"]
    assert distances[KERNELS.index("size")] == pytest.approx(np.log(2))


def test_the_sample_is_even_though_the_vertices_are_not():
    points = surface_of(BONE).even_sample(600)
    gaps = KDTree(points).query(points, k=2)[0][:, 1]
    assert gaps.max() < 2 * gaps.min()


def test_floating_debris_is_left_out():
    corners = BONE.vertices[BONE.faces]
    cleaned = Surface.from_corners(np.vstack([corners, corners[:20] + 60])).without_debris()
    assert len(cleaned.corners) == len(corners)
    assert cleaned.centroid == pytest.approx(surface_of(BONE).centroid)


def crown(cusps, stretch_angle):
    """An open, nearly round tooth crown, whose longest axis points wherever it is stretched."""
    radius, turn = np.mgrid[0.01:1:30j, 0 : 2 * np.pi : 91j]
    height = 0.25 * np.sin(np.pi * radius) * (1 + 0.6 * np.cos(cusps * turn)) - 0.4 * radius**6
    turn = turn - stretch_angle
    grid = np.dstack([1.01 * radius * np.cos(turn), radius * np.sin(turn), height])
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return Surface.from_corners(np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3))


def test_open_crowns_align_though_their_principal_axes_are_arbitrary():
    one, same, other = (sign(crown(*form), [], FEATURES) for form in ((4, 0), (4, 0.6), (5, 0)))
    to_same, to_other = compare(one, [same, other])[ALIGNED].T
    assert (to_same < 0.5 * to_other).all()


def test_the_widest_loop_of_a_torus_is_its_hole():
    turn, twist = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 3000))
    radius = 5 + 2 * np.cos(twist)
    torus = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), 2 * np.sin(twist)])
    loops, voids = persistence(torus + np.array([10, 20, 30]))
    assert loops.diagram[:2, 1] == pytest.approx([3, 2], rel=0.03)
    assert loops.centres[0] == pytest.approx([10, 20, 30], abs=0.3)
    assert voids.diagram[0, 1] == pytest.approx(2, rel=0.05)
    assert np.linalg.norm(voids.centres[0] - [10, 20, 30]) == pytest.approx(5, abs=0.3)


def test_flat_faces_give_no_feature_larger_than_the_specimen():
    corners = Rotation.random(rng=0).apply(np.array([*np.eye(3), [0, 0, 0]]))
    surface = Surface.from_corners(corners[[[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]])
    assert all(each.diagram.max() < 2 for each in find_topology(surface, FEATURES))

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from paleoml.datasets.simulated.shape import SPECIES, bone
from paleoml.studies.shape.methods import breakage
from paleoml.studies.shape.methods.atlas import build_atlas, scatter
from paleoml.studies.shape.methods.morphospace import WHOLE
from paleoml.studies.shape.methods.surface import Surface
from paleoml.studies.shape.outputs.portraits import upright_axes


def crown(seed):
    """An open, nearly round crown with three unequal cusps, varied a little."""
    random = np.random.default_rng(seed)
    radius, turn = np.mgrid[0.01:1:20j, 0 : 2 * np.pi : 61j]
    x, y = radius * np.cos(turn), radius * np.sin(turn)
    height = -0.6 * radius**6
    for cusp in [[0.5, 0.1, 0.55], [-0.3, 0.45, 0.35], [-0.1, -0.55, 0.2]]:
        a, b, top = cusp + random.normal(0, 0.02, 3)
        height += top * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 0.09)
    grid = np.dstack([x, y, height])
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return Surface.from_corners(np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3))


def posed(points, seed):
    return 7 * (-1) ** seed * Rotation.random(rng=seed).apply(points) + 40


@pytest.fixture(scope="module")
def atlas():
    scans = [posed(scatter(crown(seed)), seed) for seed in range(6)]
    return build_atlas(scans, 1 - np.eye(6))[0]


DAMAGES = {
    "open": lambda points, random: points,
    "worn": lambda points, random: breakage.worn(points, 0.06, random),
    "lump": lambda points, random: breakage.with_lump(points, 0.15, random),
    "sheared": lambda points, random: breakage.sheared(points, 0.1, random),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(("share", "capped"), [(0.75, True), (0.5, False)])
def test_a_fragment_is_put_back_in_its_place(atlas, damage, share, capped):
    points, random = scatter(crown(9)), np.random.default_rng(1)
    fragment = DAMAGES[damage](breakage.cut(points, share, random, capped), random)
    whole, broken = atlas.fit(posed(points, 2)), atlas.fit(posed(fragment, 3))
    assert whole.placement.preserved >= WHOLE
    assert broken.placement.preserved == pytest.approx(share, abs=0.12)
    assert broken.placement.log_size == pytest.approx(whole.placement.log_size, abs=0.08)
    gaps = whole.pose.apply(posed(points, 2)) - broken.pose.apply(posed(points, 3))
    assert np.linalg.norm(gaps, axis=1).mean() < 0.15


def test_pose_and_side_change_nothing(atlas):
    fragment = breakage.cut(scatter(crown(9)), 0.6, np.random.default_rng(0))
    one, other = (atlas.fit(posed(fragment, seed)).placement for seed in (4, 5))
    np.testing.assert_allclose(one.shape, other.shape, atol=1e-6)


def test_another_kind_of_bone_fits_badly(atlas):
    mesh = bone(SPECIES["common"], 1000, [0], [1])
    foreign = atlas.fit(scatter(Surface.from_corners(mesh.vertices[mesh.faces])))
    own = atlas.fit(breakage.cut(scatter(crown(9)), 0.5, np.random.default_rng(0)))
    assert foreign.misfit > 2 * own.misfit


@pytest.mark.parametrize("seed", range(4))
def test_a_crown_is_drawn_with_its_cusps_up_and_is_not_mirrored(seed):
    turn = Rotation.random(rng=seed).as_matrix()
    axes = upright_axes(Surface.from_corners(crown(0).corners @ turn.T))
    assert turn[:, 2] @ axes[:, 2] > 0.9
    assert np.linalg.det(axes) == pytest.approx(1)

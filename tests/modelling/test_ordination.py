import numpy as np
import pytest
from scipy.spatial.distance import cdist

from paleoml.modelling.ordination import principal_coordinates


def test_negative_eigenvalues_do_not_inflate_the_share_of_variation():
    distances = cdist(*[np.random.default_rng(0).normal(size=(40, 6))] * 2) ** 3
    shares = principal_coordinates(distances).columns.str.extract(r"(\d+)%")[0].astype(int)
    centring = np.eye(40) - 1 / 40
    values = np.linalg.eigvalsh(-centring @ distances**2 @ centring / 2)[::-1]
    assert values[-1] < -0.1 * values[0]
    assert shares.tolist() == pytest.approx(100 * values[:2] / values[values > 0].sum(), abs=0.5)


def test_principal_coordinates_recover_a_plane():
    points = np.random.default_rng(0).normal(size=(20, 2))
    placed = principal_coordinates(cdist(points, points))
    assert cdist(placed, placed) == pytest.approx(cdist(points, points))

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import haversine_distances
from sklearn.model_selection import GridSearchCV

from paleoml.modelling.spatial import EARTH_RADIUS_KM, great_circle_km, nearest_km
from paleoml.spatial_folds import BufferedSpatialKFold


def scatter(seed, n=200, centre=(0, 0), half_width=20):
    lonlat = np.random.default_rng(seed).uniform(-half_width, half_width, (n, 2)) + centre
    return np.column_stack([(lonlat[:, 0] + 180) % 360 - 180, lonlat[:, 1]])


def test_distances_match_the_haversine_formula():
    points = scatter(0, half_width=89)
    expected = haversine_distances(np.radians(points[:, ::-1])) * EARTH_RADIUS_KM
    np.testing.assert_allclose(great_circle_km(points, points), expected, atol=1e-6)


def test_nearest_matches_all_pairs():
    points, others = scatter(1, centre=(180, 60)), scatter(2, centre=(180, 60))
    distances, indices = nearest_km(points, others, k=3)
    pairs = great_circle_km(points, others)
    np.testing.assert_array_equal(indices, pairs.argsort(axis=1)[:, :3])
    np.testing.assert_allclose(distances, np.sort(pairs, axis=1)[:, :3])


@pytest.mark.parametrize("centre", [(0, 0), (180, -30), (-100, 69)])
@pytest.mark.parametrize("n_splits", [2, 3, 7])
def test_folds_test_each_site_once_and_drop_exactly_the_buffer(centre, n_splits):
    points = scatter(n_splits, centre=centre)
    folds = list(BufferedSpatialKFold(n_splits, buffer_km=300).split(points))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(points)))
    assert np.ptp([len(test) for _, test in folds]) <= 1
    for train, test in folds:
        far = great_circle_km(points, points[test]).min(axis=1) > 300
        np.testing.assert_array_equal(train, np.flatnonzero(far))


def test_sites_at_one_place_never_straddle_a_fold():
    points = np.repeat(scatter(3, n=7), 3, axis=0)
    for train, test in BufferedSpatialKFold(4, buffer_km=0).split(points):
        assert not set(train // 3) & set(test // 3)


def test_grid_search_takes_coordinates_as_groups():
    X = np.random.default_rng(0).normal(size=(200, 4))
    search = GridSearchCV(Ridge(), {"alpha": [1e-3, 1e4]}, cv=BufferedSpatialKFold(3))
    search.fit(X, X[:, 0], groups=scatter(0))
    assert search.best_params_ == {"alpha": 1e-3}


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (scatter(0, half_width=0.1), "A buffer of 100 km leaves no site to train on"),
        (scatter(0, n=3), "Cannot cut 3 sites into 5 regions"),
        (np.ones((9, 3)), "two columns, longitude and latitude"),
        (np.full((9, 2), 120), "latitudes from -90 to 90"),
    ],
)
def test_impossible_folds_are_explained(points, message):
    with pytest.raises(ValueError, match=message):
        list(BufferedSpatialKFold().split(points))

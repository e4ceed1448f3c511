from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from paleoml.modelling.cells import Cell
from paleoml.modelling.search import choose
from paleoml.studies.prospecting import comparison
from paleoml.studies.prospecting.comparison import compare, site_folds
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.fitting import Trainer
from paleoml.studies.prospecting.measures import against_random_ground, ranking_skill
from paleoml.studies.prospecting.methods.classifier import SiteClassifier, ridge_logistic
from paleoml.studies.prospecting.methods.clustering import PixelGroups, TargetCluster
from paleoml.studies.prospecting.methods.descriptors import describe, terrain
from paleoml.studies.prospecting.methods.importance import band_importance
from paleoml.studies.prospecting.paper import confusion_measures, near_target

QUICK = {"grid": {"kmeans": {"seed": [0]}, "logistic": {"penalty": 15}, "kernel": {"width": 2}}}


@pytest.fixture(scope="module")
def trainer(loaded):
    return Trainer.of(loaded, Settings(**QUICK))


@pytest.mark.parametrize("estimator", [SiteClassifier(), TargetCluster()])
def test_scikit_learn_conventions(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("penalty", [0.01, 15])
def test_newton_solver_agrees_with_scikit_learn(penalty):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 5)), rng.random(300)
    y = X[:, 0] + 0.3 * rng.normal(size=300) > 1
    reference = LogisticRegression(C=1 / penalty, tol=1e-10, max_iter=999).fit(X, y, weights)
    slopes, intercept = ridge_logistic(X, y, weights, penalty)
    assert slopes == pytest.approx(reference.coef_[0], abs=1e-3)
    assert intercept == pytest.approx(reference.intercept_[0], abs=1e-3)


def test_non_localities_lower_the_score_of_a_decoy():
    rng = np.random.default_rng(0)
    sites, decoys = rng.normal([3, 1], 0.5, (10, 2)), rng.normal([3, -2], 0.5, (20, 2))
    X, rows = np.vstack([sites, decoys, rng.normal(size=(2000, 2))]), np.arange(2030)
    blind, told = (
        SiteClassifier().fit(X, rows < 10, searched).decision_function([[3, 1], [3, -2]])
        for searched in (None, rows < 30)
    )
    assert told[0] - told[1] > blind[0] - blind[1] + 0.5


def test_the_kernel_finds_sites_in_the_middle_of_the_spectrum():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(0, 0.1, (15, 2)), rng.uniform(-2, 2, (1000, 2))])
    model = SiteClassifier(width=0.5).fit(X, np.arange(len(X)) < 15)
    assert model.predict([[0, 0], [2, 0], [-2, 0], [0, 2]]).tolist() == [True, False, False, False]


def test_planted_clusters_and_the_band_that_makes_them_are_found():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 3000, p=[0.05, 0.45, 0.5])
    pixels = rng.normal(size=(3000, 3)) + np.outer(-12 * truth, [0, 1, 0])
    clustering = PixelGroups.of(pixels).cluster(3)
    assert (clustering.labels == truth).all()
    importance = band_importance(pixels, truth, 0, ["a", "b", "c"], seed=0).set_index("band")
    assert importance.loc["b", "target"] > 0.7
    assert importance.loc[["a", "c"], ["overall", "target"]].abs().max(axis=None) < 0.05


@pytest.mark.parametrize("seed", range(4))
def test_no_single_move_improves_the_clusters(seed):
    pixels = np.random.default_rng(seed).gamma(2, size=(60, 3)).round(1)
    clustering = PixelGroups.of(pixels).cluster(5, seed)

    def wcss(labels):
        return sum(pixels[labels == k].var(axis=0).sum() * sum(labels == k) for k in set(labels))

    assert clustering.wcss == pytest.approx(wcss(clustering.labels))
    for row, cluster in np.ndindex(len(pixels), 5):
        moved = np.where(np.arange(len(pixels)) == row, cluster, clustering.labels)
        assert wcss(moved) >= clustering.wcss - 1e-9


def test_descriptors_agree_with_plain_filters_and_ignore_masked_neighbours():
    values = np.random.default_rng(0).random((2, 9, 9), dtype="float32")
    values[:, 4, 4] = np.nan
    own = np.stack([*values, (values[0] - values[1]) / values.sum(axis=0)])
    filters = [ndimage.generic_filter(own, f, (1, 3, 3)) for f in (np.nanmean, np.nanmax)]
    expected = np.concatenate([own, *filters])[:, 1:-1, 1:-1]
    assert describe(values, ["red", "nir"], (30, 30)) == pytest.approx(
        expected, abs=1e-5, nan_ok=True
    )


def test_slope_and_aspect_of_planes():
    rows, columns = np.mgrid[:3, :3].astype("float32")
    half = 0.5**0.5
    assert terrain(-30 * columns, (30, 10)).ravel() == pytest.approx([45, half, 0, 0], abs=1e-4)
    assert terrain(10 * rows, (30, 10)).ravel() == pytest.approx([45, 0, half, 0], abs=1e-4)


def test_the_measures_of_the_papers_table():
    is_site = np.repeat([True, False, True, False], [15, 12, 2, 62])
    found = confusion_measures(is_site, np.arange(91) < 27)
    names = ("accuracy", "sensitivity", "specificity", "precision", "negative_predictive_value")
    expected = [0.846, 0.8824, 0.8378, 0.5556, 0.9688]
    assert [found[name] for name in names] == pytest.approx(expected, abs=2e-4)


def test_the_matching_rule_measures_to_the_pixels_edge():
    clusters = np.zeros((5, 5), dtype="uint8")
    clusters[1, 2] = 1
    points = np.array([[2.5, 1.5], [3.9, 1.5], [4.1, 1.5], [3.7, 2.7], [3.8, 2.8], [2.5, 0.1]])
    assert near_target(clusters, 1, points, (30, 30), 30).tolist() == [1, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("n_sites", [10, 60])
def test_folds_test_each_site_once_and_withhold_all_within_the_buffer(n_sites):
    metres = np.random.default_rng(0).uniform(0, 3000, (100, 2))
    folds = site_folds(metres / 111_195, np.arange(100) < n_sites, buffer_m=250)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(n_sites))
    is_near = np.linalg.norm(metres[:, None] - metres, axis=2) <= 250
    for train, test in folds:
        assert train.tolist() == np.flatnonzero(~is_near[test].any(axis=0)).tolist()


def test_nested_scores_equal_a_plain_nested_loop(trainer, loaded, monkeypatch):
    monkeypatch.setattr(comparison, "_CLEAR_LEAD", 0)  # so that the choice varies between folds
    monkeypatch.setattr(comparison, "_CHOOSING_PIXELS", None)
    cells = [Cell("ensemble", {"penalty": penalty, "width": 2}) for penalty in (0.3, 3)]
    lonlat, pixels = loaded.places[["lon", "lat"]].to_numpy(), trainer.descriptors
    folds = site_folds(lonlat, trainer.is_site, 250)

    def share(cell, rows, site):
        rank = trainer.discriminant(cell, rows).log_odds
        return (rank(pixels.sample) >= rank(pixels.places[:, site]) - 1e-6).mean()

    expected, choices = [], set()
    for train, test in folds:
        inner = [
            [share(cell, np.intersect1d(train, other.train), other.test) for cell in cells]
            for other in folds
            if other.test[0] in train
        ]
        best = choose(ranking_skill(np.array(inner)))
        expected.append(share(cells[best], train, test))
        choices.add(best)
    assert len(choices) > 1
    assert compare(replace(trainer, cells=cells), lonlat).nested == pytest.approx(
        expected, abs=1e-4
    )


def test_sites_on_random_ground_score_at_chance(trainer, loaded):
    """Each site gets the pixels of a random place, so nothing can be learned."""
    lonlat, pixels, shares = loaded.places[["lon", "lat"]].to_numpy(), trainer.descriptors, []
    for start in range(4000, 6000, 100):
        shuffled = replace(pixels, places=pixels.sample[:, start : start + len(lonlat)])
        found = compare(replace(trainer, cells=trainer.cells[:1], descriptors=shuffled), lonlat)
        shares.append((found.nested, found.guessing.beaten))
    nested = np.concatenate([nested for nested, _ in shares])
    assert nested.mean() == pytest.approx(0.5, abs=0.08)
    assert (nested <= 0.05).mean() < 0.1
    assert sum(beaten for _, beaten in shares) <= 1


def test_one_rich_locality_does_not_beat_guessing():
    shares = np.array([0.002] * 38 + [0.4, 0.7])
    assert against_random_ground(shares, np.arange(40)).beaten
    assert not against_random_ground(shares, np.array([0] * 38 + [1, 2])).beaten

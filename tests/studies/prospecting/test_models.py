from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from paleoml.studies.prospecting import evaluation
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.confusion import measures, near_target
from paleoml.studies.prospecting.evaluation import Folds, choose, evaluate
from paleoml.studies.prospecting.fitting import fit
from paleoml.studies.prospecting.gain import wilson_interval
from paleoml.studies.prospecting.importance import band_importance
from paleoml.studies.prospecting.methods.classifier import SiteClassifier, ridge_logistic
from paleoml.studies.prospecting.methods.clustering import cluster_pixels
from paleoml.studies.prospecting.methods.descriptors import describe, terrain

QUICK = {"grid": {"kmeans": {"seed": [0]}, "logistic": {"penalty": 15}, "kernel": {"width": 2}}}


@pytest.fixture(scope="module")
def fitted(loaded):
    return fit(loaded, Settings(**QUICK))


def test_scikit_learn_conventions():
    check_estimator(SiteClassifier(), on_skip=None)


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
    clustering = cluster_pixels(pixels, 3)
    assert (clustering.labels == truth).all()
    importance = band_importance(pixels, truth, 0, ["a", "b", "c"], seed=0).set_index("band")
    assert importance.loc["b", "target"] > 0.7
    assert importance.loc[["a", "c"], ["overall", "target"]].abs().max(axis=None) < 0.05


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
    found = measures(is_site, np.arange(91) < 27)
    names = ("accuracy", "sensitivity", "specificity", "precision", "negative_predictive_value")
    expected = [0.846, 0.8824, 0.8378, 0.5556, 0.9688]
    assert [found[name] for name in names] == pytest.approx(expected, abs=2e-4)


def test_the_matching_rule_measures_to_the_pixels_edge():
    clusters = np.zeros((5, 5), dtype="uint8")
    clusters[1, 2] = 1
    points = np.array([[2.5, 1.5], [3.9, 1.5], [4.1, 1.5], [3.7, 2.7], [3.8, 2.8], [2.5, 0.1]])
    assert near_target(clusters, 1, points, (30, 30), 30).tolist() == [1, 1, 0, 1, 0, 1]


def test_the_interval_is_wilsons():
    expected = binomtest(10, 17).proportion_ci(method="wilson")
    assert wilson_interval(10 / 17, 17) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("n_sites", [10, 60])
def test_folds_test_each_site_once_and_withhold_all_within_the_buffer(n_sites):
    metres = np.random.default_rng(0).uniform(0, 3000, (100, 2))
    is_site = np.arange(100) < n_sites
    folds = Folds.around(metres / 111_195, is_site, ~is_site, buffer_m=250)
    assert (folds.tested.sum(axis=0) == is_site).all()
    is_near = np.linalg.norm(metres[:, None] - metres, axis=2) <= 250
    assert (folds.withheld == (folds.tested @ is_near)).all()


def test_the_first_candidate_gives_way_only_to_a_clear_lead():
    first = np.array([0.02, 0.3, 0.01, 0.1, 0.05, 0.2])
    assert choose(np.stack([first, first * [0.01, 2, 2, 0.5, 2, 0.5]])) == 0
    assert choose(np.stack([first, first * 0.8, first * 0.5])) == 2


def test_nested_scores_equal_a_plain_nested_loop(fitted, monkeypatch):
    monkeypatch.setattr(evaluation, "_CLEAR_LEAD", 0)  # so that the choice varies between folds
    monkeypatch.setattr(evaluation, "_CHOOSING_PIXELS", None)
    folds, first = fitted.folds, fitted.candidates[1]
    cells = [replace(first, non_locality_weight=weight) for weight in (0.2, 0.35, 0.5)]
    sites, withheld = np.flatnonzero(folds.is_site), folds.withheld

    def share(cell, known, site):
        scorer = cell.fit(known & folds.is_site, known & folds.is_non_locality)
        own = cell.rank(scorer, cell.pixels.places[:, [site]])
        return (cell.rank(scorer, cell.pixels.sample) >= own - 1e-6).mean()

    expected, choices = [], set()
    for site, out in zip(sites, withheld, strict=True):
        inner = [
            (other, hidden) for other, hidden in zip(sites, withheld, strict=True) if not out[other]
        ]
        best = choose(
            np.array([[share(c, ~out & ~hidden, s) for s, hidden in inner] for c in cells])
        )
        expected.append(share(cells[best], ~out, site))
        choices.add(best)
    assert len(choices) > 1
    assert evaluate(cells, 3, folds).nested == pytest.approx(expected, abs=1e-4)


def test_sites_on_random_ground_score_at_chance(loaded):
    """Each site gets the pixels of a random place, so nothing can be learned."""
    shares = []
    for start in range(0, 400, 100):
        chips = loaded.sample.chips[..., -start - 1 - len(loaded.used) : -start - 1]
        shares += fit(replace(loaded, chips=chips), Settings(**QUICK)).evaluation.nested.tolist()
    assert 0.35 < np.mean(shares) < 0.7
    assert np.mean(np.array(shares) <= 0.05) < 0.15

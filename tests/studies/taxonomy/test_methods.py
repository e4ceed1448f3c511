"""Each fast method against a slow or a library version of it."""

import numpy as np
import pytest
from scipy.spatial.distance import squareform
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from paleoml.bundle import storage
from paleoml.bundle.migrations.taxonomy import FROM_FORMAT_1
from paleoml.modelling.cells import Cell, grid_cells
from paleoml.studies.taxonomy.config import Selection, Settings
from paleoml.studies.taxonomy.cross_validation import CrossValidation
from paleoml.studies.taxonomy.inputs.traits import Trait, TraitMatrix
from paleoml.studies.taxonomy.methods import extra_trees, phenetics, published, screening, selection
from paleoml.studies.taxonomy.methods.encoding import LogScaled
from paleoml.studies.taxonomy.methods.sample import Sample, thin


def validation(X, y, settings):
    lineages = np.unique(y)[:, None]
    ids = np.arange(len(y)).astype(str)
    return CrossValidation(Sample.of_one_rank(X, y), lineages, np.arange(8), ids, settings)


def problem(n_classes, n=200, **options):
    weights = np.arange(2, n_classes + 2) / np.arange(2, n_classes + 2).sum()
    return make_classification(
        n, 8, n_informative=5, n_classes=n_classes, weights=weights, random_state=0, **options
    )


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("method", published.FITTERS)
def test_the_published_classifiers_agree_with_scikit_learn(method, n_classes, tmp_path):
    X, y = problem(n_classes)
    balanced = {"class_weight": "balanced"}
    parameters, reference = {
        "lr": ([3], LogisticRegression(C=3, tol=1e-8, **balanced)),
        "knn": ([3], KNeighborsClassifier(3)),
        "nb": ([0.1], GaussianNB(priors=[1 / n_classes] * n_classes, var_smoothing=0.1)),
        "cart": (
            [4, 2],
            DecisionTreeClassifier(max_depth=4, min_samples_leaf=2, random_state=0, **balanced),
        ),
        "svm": ([3, 1], SVC(C=3, break_ties=True, **balanced)),
    }[method]
    weights = selection.balanced_weights(y[:120])
    fitted = published.FITTERS[method](X[:120], y[:120], weights, 0, *parameters)
    fitted.predict(X[:2])
    storage.save(fitted, tmp_path)
    ours = storage.load(tmp_path).predict(X[120:])
    reference.fit(X[:120], y[:120])
    np.testing.assert_equal(ours.argmax(axis=1), reference.predict(X[120:]))
    if method != "svm":
        tolerance = 0.005 if method == "lr" else 1e-6
        np.testing.assert_allclose(ours, reference.predict_proba(X[120:]), atol=tolerance)


@pytest.mark.parametrize("c", [0.3, 100])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_stored_support_vectors_give_the_same_names(n_classes, c):
    X, y = problem(n_classes, n=500)
    old = SVC(C=c, gamma=0.05, class_weight="balanced", break_ties=True).fit(X[:100], y[:100])
    stored = {"vectors": old.support_vectors_, "coefficients": old.dual_coef_, "gamma": 0.05}
    stored["starts"] = np.cumsum([0, *old.n_support_])
    upgraded = FROM_FORMAT_1["taxonomy.support_vectors"](stored)
    np.testing.assert_equal(upgraded.predict(X).argmax(axis=1), old.predict(X))


def test_the_nested_search_agrees_with_grid_search_cv():
    X, y = problem(3, n=100)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    keep_all = Selection(max_correlation=1, cumulative_importance=1)
    settings = Settings(repeats=1, selection=keep_all, grid={"knn": {"neighbours": [1, 5]}})
    crossed = validation(X, y, settings)
    found = crossed.search(grid_cells(settings.grid, ["knn"]))
    folds = sum(at * np.isin(np.arange(100), fold.test) for at, fold in enumerate(crossed.folds))
    model = KNeighborsClassifier()
    pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), model)
    plain = GridSearchCV(
        pipeline, {"kneighborsclassifier__n_neighbors": [1, 5]}, cv=LeaveOneGroupOut()
    )
    for fold in range(5):
        ours = crossed.accuracies(found.inside(fold), 0).mean(axis=0)
        plain.fit(X[folds != fold], y[folds != fold], groups=folds[folds != fold])
        np.testing.assert_allclose(ours, plain.cv_results_["mean_test_score"])


def test_the_choice_for_a_fold_ignores_that_folds_traits():
    X, y = problem(3, n=60)
    crossed, cells = validation(X, y, Settings(repeats=1)), [Cell("nb"), Cell("ensemble")]
    before, test = crossed.search(cells), crossed.folds[0].test
    X[test] = 100 * np.random.default_rng(0).normal(size=(len(test), 8))
    after = crossed.search(cells)
    np.testing.assert_equal(before.inside(0).answers, after.inside(0).answers)
    assert (before.inside(1).answers != after.inside(1).answers).any()


@pytest.mark.parametrize(("n", "n_inner"), [(100, 10), (600, 5), (1100, 3)])
def test_every_fold_of_a_large_table_has_rows_to_choose_by(n, n_inner):
    found = validation(*problem(3, n=n), Settings(repeats=1)).search([Cell("lda")])
    assert len(found.inner) == n_inner
    for at, fold in enumerate(found.nesting.outer):
        rows = found.inside(at).rows
        assert len(rows) > min(0.6 * n, 180)
        assert not np.isin(rows, fold.test).any()


def test_codes_count_as_ordered_only_where_that_tests_better():
    rng, y = np.random.default_rng(0), np.arange(120) % 10
    series = (y / 2 + rng.normal(0, 0.6, 120)).round().clip(0, 4)
    unrelated = np.where(rng.random(120) < 0.3, rng.integers(5, size=120), y // 2).astype(float)
    scrambled = np.array([2.0, 0, 4, 1, 3])[series.astype(int)]
    verdicts = [screening.tests_as_ordered(x, 5, y) for x in (series, unrelated, scrambled)]
    assert verdicts == [True, False, False]


def test_screening_keeps_the_planted_traits_of_a_wide_table():
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    X = rng.normal(size=(60, 1000))
    X[:, 990:] += y[:, None]
    kept = screening.most_telling(X, np.zeros(1000, dtype=int), y)
    assert len(kept) == screening.MOST_FEATURES
    assert set(range(990, 1000)) <= set(kept)


def test_extra_trees_match_scikit_learns_in_distribution():
    X, y = problem(4, n=600)
    forest, importance = extra_trees.grow(X[:300], y[:300], np.ones(300), 300, 0)
    reference = ExtraTreesClassifier(300, random_state=0).fit(X[:300], y[:300])
    assert np.abs(forest.predict(X[300:]) - reference.predict_proba(X[300:])).mean() < 0.025
    np.testing.assert_allclose(importance, reference.feature_importances_, atol=0.01)
    np.testing.assert_allclose(forest.predict(X[:300]), np.eye(4)[y[:300]], atol=1e-6)


def test_extra_trees_stop_at_rows_that_cannot_be_told_apart():
    forest, _ = extra_trees.grow(np.ones((4, 2)), np.array([0, 1, 1, 1]), np.ones(4), 5, 0)
    np.testing.assert_allclose(forest.predict(np.ones((1, 2))), [[0.25, 0.75]])


def test_selection_follows_the_three_steps():
    correlation = np.eye(5)
    correlation[0, 2] = correlation[2, 0] = -0.8
    chosen = selection.choose(np.array([0.25, 0.2, 0.4, 0.11, 0.04]), correlation, Selection())
    assert chosen["trait"].tolist() == [2, 0, 1, 3, 4]
    assert chosen["key"].tolist() == [True, False, True, True, False]
    assert chosen["redundant_with"].tolist() == [-1, 2, -1, -1, -1]


def test_gaps_are_filled_along_a_planted_allometry():
    rng = np.random.default_rng(0)
    size = rng.lognormal(size=300)
    X = np.column_stack([size, 2 * size**1.5, rng.lognormal(size=300)])
    gapped = X.copy()
    gapped[::3, 1] = np.nan
    encoding = LogScaled.fit(gapped, np.zeros(3, dtype=int), np.arange(3))
    assert np.abs(encoding.transform(gapped) - encoding.transform(X))[::3, 1].mean() < 0.05


def test_gaps_get_the_conditional_mean_and_covariance_of_a_normal():
    rng = np.random.default_rng(0)
    X = np.exp(rng.normal(size=(200, 12)) @ rng.normal(size=(12, 12)) / 5)
    # From whole rows to empty ones, and each pattern twice.
    X[np.tile(rng.random((100, 12)) < np.linspace(0, 1, 100)[:, None], (2, 1))] = np.nan
    encoding = LogScaled.fit(X, np.zeros(12, dtype=int), np.arange(12))
    scaled, covariance = encoding.scaled(X), np.linalg.inv(encoding.precision)
    expected, errors = scaled.copy(), np.zeros((12, 12))
    for row in expected:
        known = ~np.isnan(row)
        slopes = covariance[:, known] @ np.linalg.inv(covariance[known][:, known])
        row[:] = encoding.mean + slopes @ (row - encoding.mean)[known]
        errors += (covariance - slopes @ covariance[known]) / len(X)
    for ours, slow in zip(encoding._fill(scaled), (expected, errors), strict=True):
        np.testing.assert_allclose(ours, slow, atol=1e-9)


def test_gower_distance_skips_unknown_traits():
    X = np.array([[0, 0, 1], [10, 2, np.nan], [5, 0, 3]])
    length, shape = Trait("length", "quantitative"), Trait("shape", "qualitative", list("abc"))
    (distances,) = phenetics.gower(TraitMatrix([length, shape, length], X))(np.ones((1, 3)))
    np.testing.assert_allclose(squareform(distances)[[0, 0, 1], [1, 2, 2]], [1, 0.5, 0.75])


def test_summaries_are_means_and_commonest_states():
    X = np.array([[1, 2], [2, 2], [6, 0], [np.nan, 1]])
    traits = [Trait("length", "quantitative"), Trait("shape", "qualitative", list("abc"))]
    summary = phenetics.summarise(TraitMatrix(traits, X), np.array([0, 0, 0, 1]))
    np.testing.assert_equal(summary, [[3, 2], [np.nan, 1]])


def test_a_phenogram_supports_planted_groups_and_not_noise():
    X = np.random.default_rng(0).normal(size=(12, 20)) + np.repeat([0, 4], 6)[:, None]
    tree = phenetics.Phenogram.grow(
        phenetics.standardised_euclidean(X), "ward", np.arange(20), 50, 0
    )
    for n_groups in (2, None):
        assert np.bincount(tree.groups(tree.height_for(n_groups))[:6]).max() == 6
        assert tree.groups(tree.height_for(n_groups)).max() == 2
    assert tree.support[tree.linkage[:, 3] == 6].tolist() == [1, 1]
    assert tree.support[tree.linkage[:, 3] < 6].mean() < 0.6


def test_newick_quotes_names_and_halves_heights():
    tree = phenetics.Phenogram(np.array([[0, 1, 2, 2], [2, 3, 6, 3]]), np.array([0.8, 1]))
    assert tree.newick(["A b", "O'c", "D"]) == "(D:3,('A b':1,'O''c':1)80:2);\n"


def test_thinning_spares_small_classes():
    y = np.repeat([0, 1, 2], [9000, 997, 3])
    assert np.bincount(y[thin(y, 100, 0)]).tolist() == [90, 10, 3]

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

from paleoml.bundle import storage
from paleoml.studies.climate.methods.forests import TaxonForest, TraitForest, even_weights
from paleoml.studies.climate.methods.lists import as_lists, lengths, renamed, thinned
from paleoml.studies.climate.methods.summaries import TraitSpace, most_alike
from paleoml.studies.climate.methods.taxon_models import (
    ModernAnalogue,
    TaxonAssemblage,
    WeightedAveraging,
    nearest_lists,
)
from paleoml.studies.climate.methods.trait_models import Ecometric, TraitKernel, TraitLinear

RNG = np.random.default_rng(0)
TRAITS = RNG.integers(0, 3, (30, 3)).astype(float)
X = (RNG.random((200, 30)) < 0.4).astype(float)
MEANS = X @ TRAITS / X.sum(axis=1, keepdims=True)
Y = 5 + MEANS @ [3, -2, 0]
PATHS = [
    (WeightedAveraging(tolerance=True), ["none", "inverse", "classical"]),
    (TaxonAssemblage(), [1, 4]),
    (ModernAnalogue(), [1, 10]),
    (TaxonForest(trees=5), [0, 0.25, 1]),
    (Ecometric(TRAITS, [0, 1, 2]), [1, 4]),
    (TraitLinear(TRAITS, "mean+spread+extremes+combinations"), [1, 4]),
    (TraitKernel(TRAITS), [0.01, 1]),
    (TraitForest(TRAITS, trees=5), [0, 0.25, 1]),
]


@pytest.mark.parametrize(
    "estimator", [WeightedAveraging(), TaxonAssemblage(), ModernAnalogue(), TaxonForest(trees=2)]
)
def test_scikit_learn_conventions(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(("estimator", "values"), PATHS)
def test_a_saved_path_equals_separate_fits(estimator, values, tmp_path):
    storage.save(clone(estimator).fit(X, Y), tmp_path)
    path = storage.load(tmp_path).predict_path(as_lists(X), values)
    for column, value in zip(path.T, values, strict=True):
        alone = clone(estimator).set_params(**{estimator.path_parameter: value})
        np.testing.assert_allclose(column, alone.fit(X, Y).predict(X))


@pytest.mark.parametrize("estimator", [estimator for estimator, _ in PATHS[4:]])
def test_trait_models_ignore_which_taxon_has_the_traits(estimator):
    fitted, order = clone(estimator).fit(X, Y), np.arange(30)[::-1]
    value = getattr(fitted, fitted.path_parameter)
    strangers = fitted.predict_path(as_lists(X[:, order]), [value], TRAITS[order])
    np.testing.assert_allclose(strangers[:, 0], fitted.predict(X))


@pytest.mark.parametrize("components", [1, 4, 12])
def test_sparse_pls_matches_scikit_learn(components):
    expected = PLSRegression(components, scale=False).fit(X, Y).predict(X)
    np.testing.assert_allclose(TaxonAssemblage(components).fit(X, Y).predict(X), expected)


def test_ecometric_recovers_planted_coefficients_with_too_many_components():
    fitted = Ecometric(TRAITS, [0, 1, 2], components=6).fit(X, Y)
    np.testing.assert_allclose(fitted.equations_[-1], [5, 3, -2, 0], atol=1e-8)


def test_weighted_averaging_matches_the_textbook():
    counts = X * np.random.default_rng(1).integers(1, 9, X.shape)
    optima = [np.average(Y, weights=taxon) for taxon in counts.T]
    first = np.array([np.average(optima, weights=site) for site in counts])
    inverse = LinearRegression().fit(first[:, None], Y).predict(first[:, None])
    slope, intercept = np.polyfit(Y, first, 1)
    path = WeightedAveraging().fit(counts, Y).predict_path(as_lists(counts), PATHS[0][1])
    np.testing.assert_allclose(path.T, [first, inverse, (first - intercept) / slope])


def test_nearest_lists_match_all_pairs():
    counts = X * np.random.default_rng(2).random(X.shape)
    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
    pairs = cdist(roots[:50], roots[50:], "sqeuclidean")
    distances, nearest = nearest_lists(as_lists(counts[:50]), as_lists(counts[50:]), 4)
    np.testing.assert_array_equal(nearest, pairs.argsort(axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sort(pairs, axis=1)[:, :4], atol=1e-8)


@pytest.mark.parametrize("size", [1, 10, 40])
def test_thinning_keeps_a_fair_sample_of_each_list(size):
    sample = thinned(as_lists(X), size, np.random.default_rng(size))
    np.testing.assert_array_equal(lengths(sample), np.minimum(X.sum(axis=1), size))
    assert (sample.toarray() <= X + 1e-12).all()
    assert sample[:, :15].sum() / sample.sum() == pytest.approx(X[:, :15].sum() / X.sum(), abs=0.1)


def test_thinning_finds_abundant_taxa_more_often():
    sample = thinned(as_lists(np.tile([9, 1], (2000, 1))), 1, np.random.default_rng(0))
    assert sample.mean(axis=0)[0] == pytest.approx(0.9, abs=0.02)


def test_taxa_with_one_relative_count_once():
    lists = renamed(as_lists([[1, 1, 1]]), np.array([1, 1, -1]), 2)
    assert lists.toarray().tolist() == [[0, 1]]


def test_summaries_skip_what_is_not_known():
    traits = np.array([[0, 0], [0, 1], [1, np.nan], [1, np.nan]])
    space = TraitSpace.of(traits)
    summary = space.summarise(as_lists([[1, 0, 1, 0]]), traits, "mean+spread+extremes", False)
    np.testing.assert_allclose(summary, [[0, -1, 1, 0, -1, -1, 1, -1]])


def test_inferred_relatives_are_nearest_in_traits_then_most_widespread():
    living = np.array([[1.0, 10], [3, 900], [3, 900], [2, 50]])
    extinct = np.array([[3, 5000], [1, np.nan], [np.nan, np.nan]])
    frequency = np.array([5, 1, 9, 5])
    assert most_alike(extinct, living, frequency).tolist() == [2, 0, -1]
    assert most_alike(living, living, frequency, skip_self=True).tolist() == [3, 2, 1, 0]


def test_even_weights_flatten_the_target_but_not_for_an_outlier():
    y = np.append(np.random.default_rng(0).beta(2, 4, 1000), 50)
    weights = even_weights(y)
    assert np.average(y[:-1], weights=weights[:-1]) > y[:-1].mean() + 0.04
    assert weights[-1] < 6 * weights.mean()

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from paleoml.bundle import storage
from paleoml.studies.climate.estimators import (
    AssemblageKernelRidge,
    Ecometric,
    ModernAnalogue,
    TaxonAssemblage,
    TaxonForest,
    TaxonRidge,
    TraitForest,
    TraitKernel,
    TraitLinear,
    TraitPairs,
    WeightedAveraging,
    WeightedAveragingPLS,
)
from paleoml.studies.climate.methods.analogues import nearest_distances, nearest_lists
from paleoml.studies.climate.methods.forests import merge_repeats
from paleoml.studies.climate.methods.intervals import ErrorBound, Errors
from paleoml.studies.climate.methods.lists import as_lists, even_weights, lengths, renamed, thinned
from paleoml.studies.climate.methods.regressor import TraitRegressor
from paleoml.studies.climate.methods.summaries import TraitSpace, most_alike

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
    (TraitPairs(TRAITS), [0.001, 0.1]),
    (TaxonRidge(), [0.001, 0.1]),
    (WeightedAveragingPLS(4, power=0.5), [1, 4]),
    (AssemblageKernelRidge(), [0.01, 1]),
]
ESTIMATORS = [estimator for estimator, _ in PATHS]
COUNTS = X * np.random.default_rng(1).integers(1, 9, X.shape)


@pytest.mark.parametrize(("estimator", "values"), PATHS)
def test_a_saved_path_equals_separate_fits(estimator, values, tmp_path):
    storage.save(clone(estimator).fit(X, Y), tmp_path)
    path = storage.load(tmp_path).predict_path(as_lists(X), values)
    for column, value in zip(path.T, values, strict=True):
        alone = clone(estimator).set_params(**{estimator.path_parameter: value})
        np.testing.assert_allclose(column, alone.fit(X, Y).predict(X))


@pytest.mark.parametrize(
    "estimator", [one for one in ESTIMATORS if isinstance(one, TraitRegressor)]
)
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
    nearest_only = nearest_distances(as_lists(counts[:50]), as_lists(counts[50:]))
    np.testing.assert_allclose(nearest_only, pairs.min(axis=1), atol=1e-8)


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


@pytest.mark.parametrize(
    "estimator", [*ESTIMATORS, WeightedAveraging(), TraitLinear(TRAITS, "mean+combinations")]
)
def test_a_method_that_says_so_gives_all_triples_the_mean_of_their_list(estimator):
    fitted = clone(estimator).fit(X, Y + 0.2 * X.sum(axis=1) + (MEANS[:, 0] - 1) ** 2)
    triples = np.array(
        [np.eye(30)[list(some)].sum(0) for some in combinations(X[0].nonzero()[0], 3)]
    )
    shift = fitted.predict(triples).mean() - fitted.predict(X[:1])[0]
    assert (abs(shift) < 1e-6) == fitted.ignores_length


def test_a_taxon_with_a_gap_in_its_traits_counts_as_the_taxa_that_it_fits():
    fitted = TraitPairs(TRAITS[:, :2]).fit(X, Y)
    traits = np.array([[1, 1], [0, np.nan], *([0, second] for second in range(3))])
    with_first = np.column_stack([np.ones(4), np.eye(4)])
    gap, *whole = fitted.predict_path(as_lists(with_first), [0.001], traits)[:, 0]
    assert gap == pytest.approx(np.mean(whole))


def test_wa_pls_matches_the_published_algorithm():
    totals, columns = COUNTS.sum(axis=1), COUNTS.sum(axis=0)
    weights = totals / totals.sum()
    mean, components = weights @ Y, []
    residual = Y - mean
    for count in range(1, 5):
        scores = COUNTS @ (COUNTS.T @ residual / columns) / totals
        for earlier in components:
            scores = scores - (weights * scores) @ earlier * earlier
        components.append(scores / np.sqrt(weights @ scores**2))
        expected = mean + sum((weights * Y) @ one * one for one in components)
        residual = Y - expected
        fitted = WeightedAveragingPLS(count).fit(COUNTS, Y)
        np.testing.assert_allclose(fitted.predict(COUNTS), expected)


def test_kernel_ridge_matches_scikit_learn():
    roots = np.sqrt(COUNTS / COUNTS.sum(axis=1, keepdims=True))
    gamma = 1 / (3 * cdist(roots[:150], roots[:150], "sqeuclidean").mean())
    theirs = KernelRidge(0.1, kernel="rbf", gamma=gamma).fit(roots[:150], Y[:150] - Y[:150].mean())
    ours = AssemblageKernelRidge(analogue_weight=0).fit(COUNTS[:150], Y[:150])
    expected = theirs.predict(roots[150:]) + Y[:150].mean()
    np.testing.assert_allclose(ours.predict(COUNTS[150:]), expected, atol=1e-3)


@pytest.mark.parametrize("estimator", [ModernAnalogue(), AssemblageKernelRidge()])
def test_many_targets_at_once_equal_separate_fits(estimator):
    targets, modern, new = MEANS[:150], as_lists(COUNTS[:150]), as_lists(COUNTS[150:])
    expected = [clone(estimator).fit(modern, y).predict(new) for y in targets.T]
    found = clone(estimator).fit(modern, Y[:150]).refit_predict(modern, targets, new)
    np.testing.assert_allclose(found.T, expected)


def test_intervals_hold_for_near_far_short_and_long_lists_alike():
    def sample(seed):
        rng = np.random.default_rng(seed)
        sizes, distances = rng.integers(1, 20, 8000).astype(float), rng.random(8000)
        squares = rng.normal(0, np.sqrt(1 + 8 / sizes + 6 * distances)) ** 2
        return Errors(squares, sizes, distances, np.arange(8000), np.zeros(8000))

    bound, new = ErrorBound.fit(sample(0)), sample(1)
    inside = new.squares <= bound(new.sizes, new.distances)
    for some in (new.sizes < 4, new.sizes > 12, new.distances < 0.3, new.distances > 0.7):
        assert inside[some].mean() == pytest.approx(0.9, abs=0.035)


@pytest.mark.parametrize("seed", range(3))
def test_trees_grow_alike_on_merged_repeats(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.integers(0, 4, (150, 3)), rng.normal(size=150), rng.random(150)
    merged = merge_repeats(X, y, weights, keep=2)
    assert len(merged[0]) < 120
    tree = DecisionTreeRegressor(min_samples_leaf=2, random_state=0)
    assert tree.fit(*merged).predict(X) == pytest.approx(tree.fit(X, y, weights).predict(X))

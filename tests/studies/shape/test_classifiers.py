import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist, squareform
from scipy.special import log_softmax, logsumexp, softmax
from scipy.stats import lognorm
from sklearn.base import clone

from paleoml.studies.shape.methods import kernels
from paleoml.studies.shape.methods.kernels import block, similarities, standard_widths
from paleoml.studies.shape.methods.marginal_likelihood import EvidenceMKL, fit_on_shared_kernels
from paleoml.studies.shape.methods.variational import VariationalMKL, bound_gradients, fit_together

MODELS = pytest.mark.parametrize("model", [EvidenceMKL, VariationalMKL])


def planted(n, signals, seed=0):
    """A kernel for each signal, which is how far apart it sets three classes."""
    random = np.random.default_rng(seed)
    truth = np.arange(n) % 3
    points = [signal * np.eye(3)[truth] + random.normal(size=(n, 3)) for signal in signals]
    return np.array([cdist(each, each) for each in points]), truth


@MODELS
@pytest.mark.parametrize("informative", [0, 2])
def test_the_informative_kernel_wins_and_new_specimens_are_identified(model, informative):
    distances, truth = planted(120, 4 * np.eye(4)[informative])
    labels, train, test = np.array(list("xyz"))[truth], np.arange(75), np.arange(75, 120)
    fitted = model().fit(block(distances, train, train), labels[train])
    assert fitted.weights_.sum() == pytest.approx(1)
    assert fitted.weights_[informative] > 2 * np.delete(fitted.weights_, informative).max()
    assert np.mean(fitted.predict(block(distances, test, train)) == labels[test]) > 0.9


@MODELS
def test_a_constant_kernel_and_an_unused_one_do_no_harm(model):
    distances, truth = planted(30, [0, 5, 0])
    distances[0], distances[2] = 0, np.nan
    fitted = model(kernels=[0, 1]).fit(distances, truth)
    assert fitted.weights_[2] == 0
    assert np.array_equal(fitted.predict(distances), truth)


@MODELS
def test_a_large_collection_is_fitted_through_a_subset(model, monkeypatch):
    monkeypatch.setattr(kernels, "MOST_REFERENCES", 24)
    distances, truth = planted(150, [0, 4])
    train, test = np.arange(100), np.arange(100, 150)
    fitted = model().fit(block(distances, train, train), truth[train])
    assert np.mean(fitted.predict(block(distances, test, train)) == truth[test]) > 0.9


def test_widths_are_the_standard_deviation_of_the_distances():
    distances, _ = planted(12, [1, 3])
    assert standard_widths(distances) == pytest.approx([squareform(d).std() for d in distances])


def test_the_posterior_agrees_with_numerical_integration():
    distances, truth = planted(36, [2.5, 1.5, 0])
    model = VariationalMKL(penalty=0.3).fit(distances, truth)
    # Normalised exponentials are uniform on the simplex, so the posterior is the likelihood.
    steps = (np.arange(100) + 0.4) / 100
    grid = np.array([(a, b, 1 - a - b) for a in steps for b in steps if a + b < 1])
    each = similarities(distances, model.widths_) @ model.coef_
    means = each.mean(axis=1)
    logits = (
        np.tensordot(grid, each - means[:, None], 1) + model.weights_ @ means + model.intercept_
    )
    mass = softmax(log_softmax(logits, axis=2)[:, range(len(truth)), truth].sum(axis=1))
    mean = mass @ grid
    spread = np.sqrt(mass @ (grid - mean) ** 2)

    draws = model.sample_weights(distances, truth, 4000)
    assert mean[0] > 0.5
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.015)
    assert draws.std(axis=0) == pytest.approx(spread, rel=0.1)
    assert model.weights_ == pytest.approx(mean, abs=0.04)
    # The proposal is broader than the posterior, but has moved there from the prior's third.
    noise = np.random.default_rng(1).normal(size=(4000, 3))
    proposed = softmax(model.location_ + model.scale_ * noise, axis=1)
    assert proposed.mean(axis=0) == pytest.approx(mean, abs=0.1)


def test_fitting_together_equals_fitting_alone():
    distances, truth = planted(45, [2, 1])
    trains = [np.arange(30), np.arange(8, 45)]
    together = fit_together(
        [VariationalMKL(penalty=p) for p in (0.01, 1)], distances, truth, trains
    )
    for rows, penalty, fitted in (
        (trains[0], 1, together[0][1]),
        (trains[1], 0.01, together[1][0]),
    ):
        alone = VariationalMKL(penalty=penalty).fit(block(distances, rows, rows), truth[rows])
        everyone = distances[:, :, rows]
        assert fitted.predict_proba(everyone) == pytest.approx(
            alone.predict_proba(everyone), abs=1e-3
        )


def test_the_weights_maximise_the_marginal_likelihood():
    distances, truth = planted(45, [2.5, 2])
    model = EvidenceMKL().fit(distances, truth)
    first, second = similarities(distances, model.widths_)
    targets = np.eye(3)[truth] - 1 / 3

    def deviance(weight):
        covariance = weight * first + (1 - weight) * second + model.noise * np.eye(45)
        misfit = np.sum(targets * np.linalg.solve(covariance, targets))
        return 45 * np.log(misfit) + np.linalg.slogdet(covariance)[1]

    best = minimize_scalar(deviance, bounds=(0, 1)).x
    assert 0.05 < best < 0.95
    assert model.weights_[0] == pytest.approx(best, abs=0.01)


def test_the_gradients_are_those_of_the_importance_weighted_bound():
    random = np.random.default_rng(0)
    design, noise = random.normal(size=(5, 2, 7)), random.normal(size=(4, 2))
    truth = np.arange(6) % 3  # The seventh specimen is padding.
    fit = [random.normal(0, 0.3, shape) for shape in [(3, 5), 3, 2, 2]]

    def bound():
        coefficients, offsets, location, log_scale = fit
        terms = []
        for draw in noise:
            u = np.exp(location + np.exp(log_scale) * draw)
            logits = (coefficients @ (u / u.sum() @ design)).T + offsets
            proposal = lognorm.logpdf(u, np.exp(log_scale), scale=np.exp(location))
            terms.append(log_softmax(logits, 1)[range(6), truth].sum() + np.sum(-u - proposal))
        return logsumexp(terms)

    indicators = np.pad(np.eye(3)[truth].T, ((0, 0), (0, 1)))
    found = bound_gradients(design[None], indicators[None], noise, *(p[None, None] for p in fit))
    for values, slopes in zip(fit, found, strict=True):
        for at in np.ndindex(values.shape):
            before = bound()
            values[at] += 1e-7
            assert slopes[0, 0][at] == pytest.approx((bound() - before) / 1e-7, abs=1e-5)


def test_sharing_kernels_changes_no_model():
    distances, truth = planted(30, [2, 1, 0])
    models = [EvidenceMKL(width=4), EvidenceMKL([1]), EvidenceMKL([0, 1], 4, learn_weights=False)]
    fit_on_shared_kernels(models, distances, truth)
    for model in models:
        assert np.array_equal(model.coef_, clone(model).fit(distances, truth).coef_)


def test_a_kernel_that_is_indefinite_only_on_all_specimens_gets_a_larger_ridge(monkeypatch):
    monkeypatch.setattr(kernels, "MOST_REFERENCES", 9)
    distances, truth = planted(150, [4])
    errors = squareform(np.random.default_rng(0).uniform(0.7, 1.3, 150 * 149 // 2))
    model = EvidenceMKL(width=4).fit(distances * errors, truth)
    assert np.mean(model.predict(distances) == truth) > 0.9

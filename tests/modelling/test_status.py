"""The promise of ok, on simulated classes whose truth is known."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from paleoml.core.config import NamingSettings
from paleoml.modelling.evidence import Cases, Evidence
from paleoml.modelling.folds import repeated_folds, withheld_class_folds
from paleoml.modelling.guessing import NO_BETTER, names_against_guessing
from paleoml.modelling.identifications import finest_ok, identifications
from paleoml.modelling.promise import measure_promise
from paleoml.modelling.status import TOO_FEW, Trust
from paleoml.modelling.threshold import lowest_safe_score

SETTINGS = NamingSettings()
N_CLASSES = 8
NAMES = [list("abcdefgh")]


def draw(rng, centres, n):
    y = np.arange(n) % len(centres)
    return centres[y] + rng.normal(size=(n, centres.shape[1])), y


def nearest_centre(X, y, new):
    """The evidence of a classifier that names the nearest class mean."""
    distances = np.full((len(new), N_CLASSES), np.inf)
    seen = np.unique(y)
    distances[:, seen] = cdist(new, [X[y == each].mean(axis=0) for each in seen])
    likelihoods = np.exp(-(distances**2 - distances.min(axis=1, keepdims=True) ** 2) / 2)
    probabilities = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    return Evidence.at_one_rank(probabilities, distances.min(axis=1))


def held_out(X, y, units=None, evidence=nearest_centre, truth=None):
    units = np.arange(len(y)) if units is None else units
    truth = y if truth is None else truth
    finest = truth.reshape(len(y), -1).shape[1] - 1
    fits = [(fold, -1) for fold in repeated_folds(y, units)]
    fits += [(fold, finest) for fold in withheld_class_folds(y, units)]
    return Cases.join(
        [
            Cases.of(
                evidence(X[train], y[train], X[test]),
                truth[test],
                test,
                units[test],
                fold=number,
                withheld=withheld,
            )
            for number, ((train, test), withheld) in enumerate(fits)
        ]
    )


@pytest.mark.parametrize(("n", "least_ok"), [(100, 0.25), (1000, 0.4)])
def test_ok_is_right_as_often_as_promised_on_new_specimens_and_new_classes(n, least_ok):
    right, ok_share = [], []
    for seed in range(4000 // n):
        rng = np.random.default_rng(seed)
        centres = rng.normal(0, 1.6, (N_CLASSES, 6))
        X, y = draw(rng, centres, n)
        known, truth = draw(rng, centres, 1800)
        unseen, _ = draw(rng, rng.normal(0, 1.6, (200, 6)), 200)
        trust = Trust.fit(held_out(X, y), SETTINGS)
        (judged,) = trust.judge(nearest_centre(X, y, np.vstack([known, unseen])))
        right.append((judged.best == np.append(truth, [-1] * 200))[judged.ok])
        ok_share.append(judged.ok[:1800].mean())
    assert np.concatenate(right).mean() >= 0.95
    assert np.mean(ok_share) >= least_ok


def test_the_measured_promise_is_near_the_level_and_names_each_withheld_class():
    rng = np.random.default_rng(2)
    cases = held_out(*draw(rng, rng.normal(0, 1.4, (N_CLASSES, 6)), 800))
    promise = measure_promise(Trust.fit(cases, SETTINGS), cases, NAMES, SETTINGS)
    assert 0.95 <= promise.metrics["ok_right"] <= 0.99
    assert promise.metrics["calibration_error"] < 0.04
    assert promise.withheld_classes["class"].tolist() == NAMES[0]
    assert "the promise is 95%" in promise.sentences[0]


def test_a_model_that_clearly_misses_the_promise_gives_no_ok():
    rng = np.random.default_rng(20)
    X, y = draw(rng, rng.normal(0, 1.4, (N_CLASSES, 6)), 800)
    trust = Trust.fit(held_out(X, y), SETTINGS)
    assert measure_promise(trust, held_out(X, y), NAMES, SETTINGS).metrics["ok_right"] < 0.92
    (table,) = identifications(trust, nearest_centre(X, y, X), NAMES)
    assert "ok" not in set(table["status"])


def test_a_degree_of_damage_that_misses_the_promise_loses_its_ok():
    rng = np.random.default_rng(0)
    X, y = draw(rng, np.eye(N_CLASSES) * 9, 400)
    whole = held_out(X, y)
    # A few broken copies that look as sure as the rest, but are all misnamed.
    broken = whole[np.flatnonzero(whole.withheld < 0)[:6]]
    broken.evidence.preserved, broken.truth = np.full(6, 0.5), (broken.truth + 1) % N_CLASSES
    broken.about["damage"] = 1
    cases = Cases.join([whole, broken])
    trust = Trust.fit(cases, SETTINGS)
    assert trust.can_be_ok(np.array([0.5, 1]), 0).tolist() == [True, True]
    measure_promise(trust, cases, NAMES, SETTINGS, finer_edges=[0.7])
    assert trust.can_be_ok(np.array([0.5, 1]), 0).tolist() == [False, True]


def test_shuffled_labels_beat_guessing_in_at_most_one_seed_of_twenty():
    trusts = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, y = draw(rng, rng.normal(0, 3, (2, 4)), 40)
        trusts.append(Trust.fit(held_out(X, rng.permutation(y)), SETTINGS))
    assert sum(trust.why_never != NO_BETTER for trust in trusts) <= 1


def test_naming_a_rare_class_well_beats_guessing_and_ignoring_it_does_not():
    truth = np.repeat([0, 1], [180, 20])
    assert names_against_guessing(truth, truth).beaten
    assert not names_against_guessing(np.zeros(200, int), truth).beaten


def test_a_very_small_table_asks_for_more_references():
    rng = np.random.default_rng(0)
    X, y = draw(rng, rng.normal(0, 9, (4, 6)), 16)
    trust = Trust.fit(held_out(X, y), SETTINGS)
    (table,) = identifications(trust, nearest_centre(X, y, X), NAMES)
    assert set(table["status"]) == {"uncertain"}
    assert set(table["reason"]) == {TOO_FEW}


def test_rows_of_one_individual_do_not_pass_for_more_evidence():
    scores, wrong, weights = np.ones(60), np.zeros(60), np.ones((1, 60))
    assert lowest_safe_score(scores, wrong, weights, 0.95, unit_size=1) == 1
    assert lowest_safe_score(scores, wrong, weights, 0.95, unit_size=6) == np.inf


def test_each_doubt_has_its_reason_and_unknown_has_no_confidence():
    rng = np.random.default_rng(0)
    centres = np.vstack([np.eye(7) * 12, [12, 2.5, 0, 0, 0, 0, 0]])
    X, y = draw(rng, centres, 400)
    trust = Trust.fit(held_out(X, y), SETTINGS)
    between = (centres[0] + centres[7]) / 2
    evidence = nearest_centre(X, y, np.array([centres[3], between, [50] * 7, *centres[[3, 3]]]))
    evidence.preserved = np.array([1, 1, 1, 0, 1.0])
    (table,) = identifications(trust, evidence, NAMES, ["", "", "", "", "check its units"])
    assert table["status"].tolist() == ["ok", "uncertain", "unknown", "unknown", "uncertain"]
    for reason, word in zip(
        table["reason"], ["fits", "rival", "unseen", "little", "units"], strict=True
    ):
        assert word in reason
    assert table["confidence"].isna().tolist() == [False, False, True, True, False]
    assert table["prediction"][3] == ""


def test_species_that_cannot_be_told_apart_are_ok_as_their_genus():
    def by_genus(X, y, new):
        species = nearest_centre(X, y, new)
        genera = species.probabilities[0].reshape(len(new), -1, 2).sum(axis=2)
        best = np.column_stack([species.best // 2, species.best])
        probabilities = [genera, *species.probabilities]
        return Evidence(probabilities, species.novelty * 2, species.preserved, best)

    rng = np.random.default_rng(0)
    X, y = draw(rng, np.repeat(np.eye(4) * 9, 2, axis=0), 320)
    cases = held_out(X, y, evidence=by_genus, truth=np.column_stack([y // 2, y]))
    tables = identifications(Trust.fit(cases, SETTINGS), by_genus(X, y, X), [list("ABCD"), *NAMES])
    answers = finest_ok(tables, ["genus", "species"])
    assert set(answers["rank"]) == {"genus"}
    assert (answers["status"] == "ok").mean() > 0.9


@pytest.mark.parametrize(("shared", "low", "high"), [(0.0, 0, 0.15), (0.99, 0.85, 1)])
def test_pooling_measures_how_alike_an_individual_s_rows_are(shared, low, high):
    rng = np.random.default_rng(0)
    units = np.arange(600) // 4
    y = units % N_CLASSES
    noise = shared**0.5 * rng.normal(size=(150, 6))[units]
    noise += (1 - shared) ** 0.5 * rng.normal(size=(600, 6))
    cases = held_out(rng.normal(0, 0.8, (N_CLASSES, 6))[y] + noise, y, units)
    assert low <= cases.correlation() <= high
    pooled = cases.pooled(cases.correlation())
    assert (pooled.withheld < 0).sum() == 150
    gain = [(c.evidence.best == c.truth)[c.withheld < 0].mean() for c in (pooled, cases)]
    assert (gain[0] - gain[1] > 0.1) == (shared == 0)

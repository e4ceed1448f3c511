import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from paleoml.modelling import reliability
from paleoml.modelling.calibration import Calibration, score_probabilities
from paleoml.modelling.ordination import principal_coordinates


def overconfident(seed, n=3000):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(n, 5))
    return softmax(3 * logits, axis=1), (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_calibration_undoes_a_planted_temperature():
    assert reliability.Calibration().fit(*overconfident(0)).power_ == pytest.approx(1 / 3, rel=0.2)


def test_candidate_sets_reach_their_coverage_on_other_specimens():
    calibration = Calibration().fit(*overconfident(2))
    probabilities, truth = overconfident(1)
    calibrated = calibration.calibrate(probabilities)
    scores = score_probabilities(calibrated, calibration.candidates(calibrated), truth)
    assert scores["candidate_coverage"] == pytest.approx(0.9, abs=0.02)
    assert scores["calibration_error"] < 0.04


def test_a_few_right_answers_do_not_imply_certainty():
    certain = np.eye(2)[[0, 1, 0, 1]]
    calibration = reliability.Calibration().fit(certain, np.array([0, 1, 0, 1]))
    assert 0.8 < calibration.calibrate(certain).max() < 0.95


def test_novelty_keeps_its_false_alarm_rate():
    known, new = np.random.default_rng(0).exponential(size=(2, 4000))
    assert reliability.Novelty().fit(known).is_novel(new).mean() == pytest.approx(0.05, abs=0.015)


def test_only_a_distinct_withheld_class_is_called_novel():
    points = np.random.default_rng(0).normal(size=(120, 2)) + np.repeat([0, 0, 9], 40)[:, None]
    rates = reliability.withheld_class_rates(cdist(points, points), np.repeat(list("abc"), 40))
    assert rates["unknown_rate"].tolist() == pytest.approx([0.05, 0.05, 1], abs=0.15)


def test_identifications_give_a_status_and_its_reason():
    probabilities = np.array([[0.95, 0.05], [0.45, 0.55], [0.9, 0.1], [0.9, 0.1]])
    nearest = reliability.nearest_references(np.tile([2.0, 1.0], (4, 1)), ["r1", "r2"], ["x", "y"])
    answers = reliability.identifications(
        list("abcd"),
        ["sheep", "goat"],
        probabilities,
        probabilities > 0.3,
        novel=np.array([False, False, True, False]),
        nearest=nearest,
        doubts=["", "", "", "worn"],
    )
    assert answers["status"].tolist() == ["ok", "uncertain", "unknown", "uncertain"]
    assert answers["candidates"].tolist() == ["sheep", "goat; sheep", "sheep", "sheep"]
    assert answers.loc[3, ["reason", "nearest"]].tolist() == ["worn", "r2 (y); r1 (x)"]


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

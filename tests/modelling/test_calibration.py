import numpy as np
import pytest
from scipy.special import softmax

from paleoml.modelling.calibration import Calibration, conformal_quantile, score_probabilities


def overconfident(seed, n=3000):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.normal(size=(n, 5))
    return softmax(3 * logits, axis=1), (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_calibration_undoes_a_planted_temperature():
    assert Calibration().fit(*overconfident(0)).power_ == pytest.approx(1 / 3, rel=0.2)


def test_candidate_sets_reach_their_coverage_on_other_specimens():
    calibration = Calibration().fit(*overconfident(2))
    probabilities, truth = overconfident(1)
    calibrated = calibration.calibrate(probabilities)
    scores = score_probabilities(calibrated, calibration.candidates(calibrated), truth)
    assert scores["candidate_coverage"] == pytest.approx(0.9, abs=0.02)
    assert scores["calibration_error"] < 0.04


def test_a_few_right_answers_do_not_imply_certainty():
    certain = np.eye(2)[[0, 1, 0, 1]]
    calibration = Calibration().fit(certain, np.array([0, 1, 0, 1]))
    assert 0.8 < calibration.calibrate(certain).max() < 0.95


def test_a_conformal_limit_from_few_scores_is_passed_as_seldom_as_promised():
    draws = np.random.default_rng(0).exponential(size=(4000, 20))
    beyond = [new > conformal_quantile(known, 0.9) for new, *known in draws]
    assert np.mean(beyond) == pytest.approx(0.1, abs=0.015)

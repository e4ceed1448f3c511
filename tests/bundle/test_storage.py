import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

from paleoml.bundle import storage
from paleoml.modelling.forest import Forest


def round_trip(value, folder):
    storage.save(value, folder)
    return storage.load(folder)


def test_values_come_back_as_they_were(tmp_path):
    frame = pd.DataFrame(
        {"a": [1.5, np.nan], "b": ["x", None]}, index=pd.Index(["p", "q"], name="i")
    )
    plain = {1: ("a", None), "array": [True, 2.5]}
    arrays = [np.eye(2, dtype="f4"), np.array(["a", "bc"]), np.array([["a", None]], dtype=object)]
    back = round_trip([plain, frame, sparse.csr_array(np.eye(3)), *arrays], tmp_path)
    assert back[0] == plain
    pd.testing.assert_frame_equal(back[1], frame)
    np.testing.assert_array_equal(back[2].toarray(), np.eye(3))
    for loaded, saved in zip(back[3:], arrays, strict=True):
        np.testing.assert_array_equal(loaded, saved, strict=True)


def test_only_allowed_classes_are_saved_or_loaded(tmp_path):
    with pytest.raises(TypeError, match="cannot be saved"):
        storage.save(DecisionTreeClassifier(), tmp_path)
    storage.save(None, tmp_path)
    (tmp_path / "state.json").write_text(
        json.dumps({"object": ["subprocess.Popen", {"dict": [[], []]}]})
    )
    with pytest.raises(ValueError, match="that paleoml does not write"):
        storage.load(tmp_path)


@pytest.mark.parametrize(
    "estimator", [ExtraTreesClassifier(9), RandomForestRegressor(9), DecisionTreeClassifier()]
)
def test_a_saved_forest_predicts_as_scikit_learn_does(tmp_path, estimator):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 4)) < 0.1, np.nan, rng.normal(size=(300, 4)))
    fitted = estimator.set_params(random_state=0).fit(X[:200], rng.integers(3, size=200))
    expected = getattr(fitted, "predict_proba", fitted.predict)(X[200:])
    forest = round_trip(Forest.from_sklearn(fitted), tmp_path)
    np.testing.assert_allclose(forest.predict(X[200:]), expected.reshape(100, -1))


def test_a_tree_that_loops_is_refused():
    forest = Forest.from_sklearn(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
    forest.children[0] = 0
    with pytest.raises(ValueError, match="loops"):
        forest.predict([[0]])

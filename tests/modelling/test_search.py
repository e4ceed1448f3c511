import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit

from paleoml.core import parallel
from paleoml.modelling.cache import caching, remembered, remembered_each
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.folds import Fold
from paleoml.modelling.search import Nesting, choose, search

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 12))
Y = X[:, 0] + RNG.normal(size=40)
FOLDS = [Fold(*split) for split in KFold(4).split(X)]
CELLS = [Cell("ridge", {"alpha": alpha}) for alpha in (1, 5, 10, 20, 100)]


@pytest.fixture
def fits():
    with parallel.workers(1):
        yield []


def ridge_search(cells, fits):
    def answer(cells, fold, inner):
        fits.extend(cells)
        models = [Ridge(**cell.parameters).fit(X[fold.train], Y[fold.train]) for cell in cells]
        return HeldOut.of_rows(fold.test, [model.predict(X[fold.test]) for model in models])

    return search(answer, cells, Nesting.in_pairs(FOLDS))


def least_error(held_out):
    return choose(-((held_out.answers - Y[held_out.rows, None]) ** 2))


def test_the_nested_answers_are_those_of_a_plain_nested_grid_search(fits):
    grid = {"alpha": [cell.parameters["alpha"] for cell in CELLS]}
    expected = [
        GridSearchCV(
            Ridge(), grid, cv=PredefinedSplit(train // 10), scoring="neg_mean_squared_error"
        )
        .fit(X[train], Y[train])
        .predict(X[test])
        for train, test in FOLDS
    ]
    found = ridge_search(CELLS, fits)
    assert len(set(found.choices(least_error))) > 1
    np.testing.assert_allclose(found.nested(least_error).answers, np.concatenate(expected))


def test_a_wider_grid_fits_only_its_new_cell_and_gives_the_same_answers(fits, tmp_path):
    with caching(tmp_path):
        ridge_search(CELLS[1:], [])
        cached = ridge_search(CELLS, fits)
    assert set(fits) == {CELLS[0]}
    fresh = ridge_search(CELLS, [])
    assert cached.held_out.answers.tobytes() == fresh.held_out.answers.tobytes()
    assert cached.inside(2).cases.equals(fresh.inside(2).cases)


def test_a_damaged_cache_is_fitted_again(fits, tmp_path):
    with caching(tmp_path):
        ridge_search(CELLS, [])
        next(tmp_path.rglob("arrays.npz")).write_bytes(b"cut short")
        ridge_search(CELLS, fits)
    assert fits == CELLS


def test_work_is_remembered_by_its_key_and_only_inside_a_cache(tmp_path):
    with caching(tmp_path):
        assert remembered(("fit", np.arange(3)), lambda: "first") == "first"
        assert remembered(("fit", np.arange(3)), lambda: "second") == "first"
        assert remembered(("fit", np.arange(4)), lambda: "third") == "third"
        for state in tmp_path.glob("*/state.json"):
            state.write_text("{")
        assert remembered(("fit", np.arange(3)), lambda: "fourth") == "fourth"
    assert remembered(("fit", np.arange(3)), lambda: "fifth") == "fifth"


def test_only_the_tasks_that_are_new_are_run(tmp_path):
    with caching(tmp_path), parallel.workers(1):
        assert remembered_each("Fitting", lambda n: n or None, [0, 2]) == [None, 2]
        assert remembered_each("Fitting", str, [2, 1, 0]) == [2, "1", None]
        assert remembered_each("Refitting", str, [2]) == ["2"]

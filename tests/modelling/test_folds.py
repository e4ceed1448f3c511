import numpy as np
import pytest

from paleoml.modelling.folds import fold_numbers, holdouts, rare_classes, repeated_folds, scorable


def random_design(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(40, size=150)
    return rng.integers(12, size=40)[groups], groups


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("splitter", [repeated_folds, holdouts])
def test_groups_stay_whole_and_tested_classes_are_trained_on(splitter, seed):
    labels, groups = random_design(seed)
    for train, test in splitter(labels, groups, n_repeats=3, seed=seed):
        assert not set(groups[train]) & set(groups[test])
        assert set(labels[train]) == set(labels)
        assert sorted([*train, *test]) == list(range(len(labels)))


def test_each_repeat_tests_every_scorable_row_once():
    labels, groups = random_design(0)
    tested = np.concatenate([test for _, test in repeated_folds(labels, groups, n_repeats=2)])
    assert np.array_equal(np.bincount(tested, minlength=150), 2 * scorable(labels, groups))


def test_folds_are_stratified_at_both_ranks():
    species = np.repeat([f"G{g} s{s}" for g in range(2) for s in range(5)], 2)
    folds = fold_numbers(species, seed=3)
    assert np.bincount(folds[:10]).tolist() == np.bincount(folds[10:]).tolist() == [2] * 5


def test_holdouts_test_the_stated_share_of_each_class():
    labels = np.repeat(["a", "b", "c"], [29, 14, 11])
    tested = np.concatenate([labels[test] for _, test in holdouts(labels, n_repeats=500)])
    shares = np.unique(tested, return_counts=True)[1] / 500 / [29, 14, 11]
    assert shares == pytest.approx(0.2, abs=0.01)


def test_a_class_from_one_group_is_rare():
    assert rare_classes(["a", "a", "b", "b", "c"], [1, 1, 2, 3, 4]) == ["a", "c"]


def test_a_named_specimen_keeps_its_fold_when_other_rows_change():
    rng = np.random.default_rng(0)
    ids, labels = np.array([f"KNM {n}" for n in range(200)]), rng.integers(0, 5, 200)
    before = fold_numbers(labels, ids=ids)
    assert all(len(set(before[labels == each])) == 5 for each in range(5))
    order = rng.permutation(200)
    assert (fold_numbers(labels[order], ids=ids[order]) == before[order]).all()
    kept, corrected = order[:190], labels.copy()
    corrected[kept[:3]] = 0
    assert (fold_numbers(corrected[kept], ids=ids[kept]) == before[kept]).mean() > 0.95

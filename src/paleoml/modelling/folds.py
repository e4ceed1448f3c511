"""Stratified folds and hold-outs that keep each group of specimens together.

A *unit* is what may not be divided between training and testing: a group (the teeth of one
jaw, the bones of one individual) or, without groups, a single row. A class with one unit can
never be both learned and tested, so it is *rare*: it is trained on, left out of the scores,
and named by :func:`rare_classes`.
"""

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Fold(NamedTuple):
    """The rows to fit on, and the rows to test."""

    train: np.ndarray
    test: np.ndarray


def scorable(labels: ArrayLike, groups: ArrayLike | None = None) -> np.ndarray:
    """Mark the rows whose class has at least two units.

    Examples
    --------
    >>> scorable(["a", "a", "b", "b"], groups=[1, 2, 3, 3]).tolist()
    [True, True, False, False]
    """
    classes, units = _encode(labels, groups)
    _, first_rows = np.unique(classes * len(units) + units, return_index=True)
    return np.bincount(classes[first_rows])[classes] >= 2


def rare_classes(labels: ArrayLike, groups: ArrayLike | None = None) -> list:
    """List the classes that have a single unit, and so cannot be scored."""
    return np.unique(np.asarray(labels)[~scorable(labels, groups)]).tolist()


def fold_numbers(
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    n_splits: int = 5,
    seed: int = 0,
    ids: ArrayLike | None = None,
) -> np.ndarray:
    """Give every row a fold, dealing each class's units round the folds in turn.

    Classes are dealt in sorted order, so labels such as ``"Genus species"`` are stratified
    by genus as well as by species.

    Parameters
    ----------
    ids
        Each row's name, or its individual's. With them, a unit's fold follows from its name, so
        it nearly always stays when other rows are added, removed, reordered or corrected.

    Returns
    -------
    numpy.ndarray
        A number below ``n_splits`` for each row.
    """
    if ids is not None:
        folds = _by_name(labels, groups, ids, n_splits, seed)
        if len(np.unique(folds)) == n_splits:
            return folds
    return _places(labels, groups, np.random.default_rng(seed)) % n_splits


def repeated_folds(
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    n_splits: int = 5,
    n_repeats: int = 1,
    seed: int = 0,
    ids: ArrayLike | None = None,
) -> list[Fold]:
    """Make repeated stratified folds, usable as scikit-learn's ``cv`` argument.

    Returns
    -------
    list of (train, test)
        Row numbers. Each repeat tests every scorable row once. Folds with nothing to test
        are left out.
    """
    seeds = np.random.SeedSequence(seed).generate_state(n_repeats).tolist()
    folds = [fold_numbers(labels, groups, n_splits=n_splits, seed=each, ids=ids) for each in seeds]
    return _splits([fold == k for fold in folds for k in range(n_splits)], labels, groups)


def holdouts(
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    test_share: float = 0.2,
    n_repeats: int = 50,
    seed: int = 0,
    ids: ArrayLike | None = None,
) -> list[Fold]:
    """Make random stratified hold-outs, each testing ``test_share`` of every class's units.

    Returns
    -------
    list of (train, test)
        Row numbers. A draw with nothing to test is left out.
    """
    n_splits = round(1 / test_share)
    if ids is not None and np.isclose(n_splits * test_share, 1):
        repeats = -(-n_repeats // n_splits)
        folds = repeated_folds(
            labels, groups, n_splits=n_splits, n_repeats=repeats, seed=seed, ids=ids
        )
        return folds[:n_repeats]
    rng = np.random.default_rng(seed)
    # Systematic sampling rounds each class's share up or down at random, without bias.
    held = [
        (_places(labels, groups, rng) * test_share + rng.random()) % 1 < test_share
        for _ in range(n_repeats)
    ]
    return _splits(held, labels, groups)


def withheld_class_folds(
    labels: ArrayLike, groups: ArrayLike | None = None, *, most: int = 8, seed: int = 0
) -> list[Fold]:
    """Withhold whole classes, to see what a model says of a class that it never saw.

    Every class is tested once. With more than `most` classes, several are withheld together.

    Examples
    --------
    >>> [fold.test.tolist() for fold in withheld_class_folds(["a", "b", "a"], seed=1)]
    [[0, 2], [1]]
    """
    classes, units = _encode(labels, groups)
    n_classes = classes.max() + 1
    parts = np.random.default_rng(seed).permutation(n_classes)[classes] % most
    tests = [np.flatnonzero(parts == part) for part in range(min(most, n_classes))]
    folds = [Fold(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests]
    return [fold for fold in folds if len(fold.train)]


def _encode(labels: ArrayLike, groups: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    classes = np.unique(np.asarray(labels), return_inverse=True)[1]
    if groups is None:
        return classes, np.arange(len(classes))
    return classes, np.unique(np.asarray(groups), return_inverse=True)[1]


def _places(labels: ArrayLike, groups: ArrayLike | None, rng: np.random.Generator) -> np.ndarray:
    """Queue the units by class, at random within it, and give each row its unit's place."""
    classes, units = _encode(labels, groups)
    of_units = _unit_classes(classes, units)
    return np.argsort(np.lexsort((rng.random(len(of_units)), of_units)))[units]


def _by_name(
    labels: ArrayLike, groups: ArrayLike | None, ids: ArrayLike, n_splits: int, seed: int
) -> np.ndarray:
    """Consistent hashing with bounded loads (Mirrokni et al. 2018), within each class.

    A unit takes the fold that its name hashes to, or the next one that has room for its class.
    """
    classes, units = _encode(labels, groups)
    names = np.asarray(ids).astype(str)
    by_name = np.argsort(names, kind="stable")
    unit_names = names[by_name[np.unique(units[by_name], return_index=True)[1]]]
    digests = [hashlib.sha256(f"{seed} {name}".encode()).digest() for name in unit_names]
    of_units = _unit_classes(classes, units)
    # A fold may hold about one standard deviation more than its share, so few units must move.
    fair = np.bincount(of_units) / n_splits
    room = np.maximum(np.ceil(fair), np.floor(fair + np.sqrt(fair) - 0.5))
    filled, folds = np.zeros((len(room), n_splits)), np.empty(len(digests), dtype=int)
    for unit in sorted(range(len(digests)), key=digests.__getitem__):
        own, fold = of_units[unit], int.from_bytes(digests[unit][-8:]) % n_splits
        while filled[own, fold] >= room[own]:
            fold = (fold + 1) % n_splits
        filled[own, fold] += 1
        folds[unit] = fold
    return folds[units]


def _unit_classes(classes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A unit that mixes classes counts for the smallest, which can least spare it."""
    smallest_first = np.lexsort((classes, np.bincount(classes)[classes], units))
    return classes[smallest_first[np.unique(units[smallest_first], return_index=True)[1]]]


def _splits(held: list[np.ndarray], labels: ArrayLike, groups: ArrayLike | None) -> list[Fold]:
    testable = scorable(labels, groups)
    units = _encode(labels, groups)[1]
    tests = [np.flatnonzero(mask & testable) for mask in held]
    return [Fold(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests if len(test)]

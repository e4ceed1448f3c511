"""Stratified folds and hold-outs that keep each group of specimens together.

A *unit* is what may not be divided between training and testing: a group (the teeth of one
jaw, the bones of one individual) or, without groups, a single row. A class with one unit can
never be both learned and tested, so it is *rare*: it is trained on, left out of the scores,
and named by :func:`rare_classes`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Fold(NamedTuple):
    """The rows to fit on, and the rows to test."""

    train: np.ndarray
    test: np.ndarray


Split = Fold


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
    labels: ArrayLike, groups: ArrayLike | None = None, *, n_splits: int = 5, seed: int = 0
) -> np.ndarray:
    """Give every row a fold, dealing each class's units round the folds in turn.

    Classes are dealt in sorted order, so labels such as ``"Genus species"`` are stratified
    by genus as well as by species.

    Returns
    -------
    numpy.ndarray
        A number below ``n_splits`` for each row.
    """
    return _places(labels, groups, np.random.default_rng(seed)) % n_splits


def repeated_folds(
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    n_splits: int = 5,
    n_repeats: int = 1,
    seed: int = 0,
) -> list[Fold]:
    """Make repeated stratified folds, usable as scikit-learn's ``cv`` argument.

    Returns
    -------
    list of (train, test)
        Row numbers. Each repeat tests every scorable row once. Folds with nothing to test
        are left out.
    """
    rng = np.random.default_rng(seed)
    folds = [_places(labels, groups, rng) % n_splits for _ in range(n_repeats)]
    return _splits([fold == k for fold in folds for k in range(n_splits)], labels, groups)


def holdouts(
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    test_share: float = 0.2,
    n_repeats: int = 50,
    seed: int = 0,
) -> list[Fold]:
    """Make random stratified hold-outs, each testing ``test_share`` of every class's units.

    Returns
    -------
    list of (train, test)
        Row numbers. A draw with nothing to test is left out.
    """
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
    # A unit that mixes classes counts for the smallest, which can least spare it.
    smallest_first = np.lexsort((classes, np.bincount(classes)[classes], units))
    first_rows = smallest_first[np.unique(units[smallest_first], return_index=True)[1]]
    queue = np.lexsort((rng.random(len(first_rows)), classes[first_rows]))
    return np.argsort(queue)[units]


def _splits(held: list[np.ndarray], labels: ArrayLike, groups: ArrayLike | None) -> list[Fold]:
    testable = scorable(labels, groups)
    units = _encode(labels, groups)[1]
    tests = [np.flatnonzero(mask & testable) for mask in held]
    return [Fold(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests if len(test)]

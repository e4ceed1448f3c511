"""The modern analogue technique, and the distance between communities."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.methods.lists import Floats, Lists, Rows, shares
from paleoml.studies.climate.methods.regressor import CommunityRegressor

# Both keep a block of distances within a few tens of megabytes.
_PAIRS_AT_ONCE = 1_000_000
_DENSE_CELLS = 2_000_000
_STEPS = 1e9


@storable("climate.modern-analogue")
class ModernAnalogue(CommunityRegressor):
    """The mean of the target over the most similar modern sites (Overpeck et al. 1985).

    The squared chord distance between shares p and q is ``sum((sqrt(p) - sqrt(q)) ** 2)``.

    Parameters
    ----------
    analogues : int
        How many sites are averaged.

    Examples
    --------
    >>> model = ModernAnalogue(2).fit([[9, 1], [7, 3], [1, 9]], [4, 6, 20])
    >>> model.predict([[80, 20]]).tolist()
    [5.0]
    """

    path_parameter = "analogues"

    def __init__(self, analogues: int = 10):
        self.analogues = analogues

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.lists_, self.target_ = lists, y

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        _, nearest = nearest_lists(lists, self.lists_, max(values))
        return np.column_stack([self.target_[nearest[:, :k]].mean(axis=1) for k in values])

    def refit_predict(self, modern: Lists, targets: Floats, lists: Lists) -> Floats:
        _, nearest = nearest_lists(lists, modern, self.analogues)
        return sum(targets[rows] for rows in nearest.T) / nearest.shape[1]


def nearest_lists(lists: Lists, references: Lists, k: int) -> tuple[Floats, Rows]:
    """Find each list's `k` nearest references, nearest first, and the earlier of equals.

    The squared chord distance is 0 for equal lists, and 2 for lists with no taxon in common.
    """
    n_references = references.shape[0]
    k = min(k, n_references)
    # Distances are rounded to whole steps, and the row is added as a fraction of a step. So one
    # partition finds both, and ties never hang on the last digit.
    scale = 2 ** n_references.bit_length()
    fractions, best = np.arange(n_references) / scale, [np.empty((0, k))]
    for keys in _products(shares(lists, 0.5) * -_STEPS, shares(references, 0.5)):
        np.rint(keys, out=keys)
        keys += fractions
        keys.partition(k - 1, axis=1)
        best.append(np.sort(keys[:, :k], axis=1))
    steps, rows = np.divmod(np.vstack(best), 1)
    return 2 * (steps + _STEPS) / _STEPS, (rows * scale).astype(np.intp)


def nearest_distances(lists: Lists, references: Lists) -> Floats:
    """Give each list's squared chord distance to the nearest reference."""
    own, others = shares(lists, 0.5), shares(references, 0.5)
    # Single precision finds the nearest twice as fast, and double precision then measures it.
    blocks = _products(own.astype(np.float32), others.astype(np.float32))
    nearest = np.concatenate([block.argmax(axis=1) for block in blocks])
    return (2 - 2 * (own * others[nearest]).sum(axis=1)).clip(0).round(9)


def _products(lists: Lists, references: Lists) -> Iterator[Floats]:
    """Yield blocks of rows of ``sum(p q)``. On square roots, that is 1 less half the distance."""
    n_references, n_taxa = references.shape
    others = references.toarray() if n_references * n_taxa <= _DENSE_CELLS else references
    step = max(1, _PAIRS_AT_ONCE // n_references)
    for start in range(0, lists.shape[0], step):
        yield np.ascontiguousarray(lists[start : start + step].toarray() @ others.T)

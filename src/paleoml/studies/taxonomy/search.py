"""Repeated nested cross-validation of every cell of the grid.

The inner folds of an outer fold are the other outer folds. A fit that leaves out folds ``a``
and ``b`` then serves twice, as ``a``'s inner fold ``b`` and as ``b``'s inner fold ``a``, which
halves the work. Imputation, scaling and trait selection are redone in every fit.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from paleoml.core import parallel
from paleoml.modelling.folds import fold_numbers
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.sample import Sample
from paleoml.studies.taxonomy.training import Cell, Training


@dataclass
class Search:
    """The inner folds' results.

    Attributes
    ----------
    tests
        The rows of each outer fold, repeat by repeat.
    right
        Whether each cell named each row rightly at each rank while each outer fold was held out,
        with shape (outer folds, cells, rows, ranks).
    scorable
        The rows that count at each rank.
    """

    cells: list[Cell]
    tests: list[np.ndarray]
    right: np.ndarray
    scorable: np.ndarray

    def accuracies(self, rank: int) -> np.ndarray:
        """Each cell's inner accuracy under each outer fold, with shape (outer folds, cells)."""
        return np.array([self._hits(rank, fold).mean(axis=1) for fold in range(len(self.tests))])

    def choose(self, method: str, rank: int, fold: int | None = None) -> Cell:
        """The best cell of a method, judged without outer fold `fold`, or else on all the data.

        With ``auto``, the best of many noisy scores is mostly luck, so the ensemble is kept
        unless the best cell leads it by more than one standard error.
        """
        hits = self._hits(rank, fold)
        allowed = [method in ("auto", cell.method) for cell in self.cells]
        best = int(np.where(allowed, hits.mean(axis=1), -1).argmax())
        if method == "auto":
            lead = hits[best] - hits[self.cells.index(Cell("ensemble"))]
            if lead.mean() <= lead.std() / np.sqrt(len(lead)):
                return Cell("ensemble")
        return self.cells[best]

    def _hits(self, rank: int, fold: int | None) -> np.ndarray:
        rows = self.scorable[:, rank].copy()
        if fold is None:
            n_inner = len(self.tests) - sum(map(len, self.tests)) // len(rows)
            return self.right[:, :, rows, rank].sum(axis=0) / n_inner
        rows[self.tests[fold]] = False
        return self.right[fold, :, :, rank][:, rows].astype(float)


def search(sample: Sample, cells: list[Cell], settings: Settings) -> Search:
    """Score every cell on the inner folds of every outer fold."""
    n_folds = min(settings.folds, len(np.unique(sample.units)))
    tests: list[np.ndarray] = []
    pairs: list[tuple[int, int]] = []
    for seed in np.random.SeedSequence(settings.seed).generate_state(settings.repeats):
        folds = fold_numbers(sample.lineages(), sample.units, n_splits=n_folds, seed=seed)
        pairs += combinations(range(len(tests), len(tests) + n_folds), 2)
        tests += [np.flatnonzero(folds == fold) for fold in range(n_folds)]
    held = [np.concatenate([tests[a], tests[b]]) for a, b in pairs]
    outcomes = parallel.stream(partial(_right, sample, cells, settings), held, "Searching")
    right = np.zeros((len(tests), len(cells), *sample.y.shape), dtype=bool)
    for (a, b), outcome in zip(pairs, outcomes, strict=True):
        right[b][:, tests[a]], right[a][:, tests[b]] = np.split(outcome, [len(tests[a])], axis=1)
    return Search(cells, tests, right, sample.scorable())


def train_without(sample: Sample, held: np.ndarray, settings: Settings) -> Training:
    """The training set that is left when the rows `held` are set aside."""
    return Training(sample.rows(np.delete(np.arange(len(sample.y)), held)), settings)


def _right(sample: Sample, cells: list[Cell], settings: Settings, held: np.ndarray) -> np.ndarray:
    return train_without(sample, held, settings).guesses(cells, sample.X[held]) == sample.y[held]

"""What the classifiers say of specimens that they were not trained on.

Imputation, scaling, the effects of contexts and the selection of traits are redone in every fit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd

from paleoml.modelling.cache import remembered_each
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.evidence import Cases, Evidence
from paleoml.modelling.folds import Fold, fold_numbers, withheld_class_folds
from paleoml.modelling.guessing import names_against_guessing
from paleoml.modelling.search import Nesting, Search, choose, search
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.methods.estimator import fit_identifier, fit_ranks
from paleoml.studies.taxonomy.methods.identifier import agree
from paleoml.studies.taxonomy.methods.sample import Sample
from paleoml.studies.taxonomy.methods.training import Training

#: The share of traits that is hidden in each damaged copy of a held-out specimen.
HIDDEN_SHARES = (0, 0.3, 0.55, 0.8)
#: The last axis of a search's answers: with the ranks made to agree, or each on its own.
AGREED, ALONE = 0, 1

_WITHHOLDING_FITS = 6
# About this many held-out rows are enough to choose a cell for an outer fold.
_ENOUGH_TO_CHOOSE = 200
# Two of its five folds hold that many.
_LARGE_TABLE = 500
# Further repeats add little once the statuses are learned from this many answers.
_ENOUGH_ANSWERS = 1000


@dataclass
class CrossValidation:
    """A sample and its folds.

    Attributes
    ----------
    lineages
        The combinations of classes that exist.
    columns
        The number of each trait's column in the file. A column's traits are hidden together.
    ids
        What decides each row's fold, so that it stays there when other rows change.
    """

    sample: Sample
    lineages: np.ndarray
    columns: np.ndarray
    ids: np.ndarray
    settings: Settings

    @cached_property
    def scorable(self) -> np.ndarray:
        """Of shape (rows, ranks): the names that count in a score."""
        return self.sample.scorable()

    @property
    def n_folds(self) -> int:
        """The number of folds in each repeat."""
        return min(self.settings.folds, len(np.unique(self.sample.individuals)))

    @cached_property
    def folds(self) -> list[Fold]:
        """The outer folds, repeat by repeat."""
        strata, individuals, folds = self.sample.lineages(), self.sample.individuals, []
        seeds = np.random.SeedSequence(self.settings.seed).generate_state(self.settings.repeats)
        for seed in seeds:
            deal = partial(fold_numbers, strata, individuals, n_splits=self.n_folds, seed=seed)
            numbers = deal(ids=self.ids)
            if len(np.unique(numbers)) < self.n_folds:
                # By their names, a few individuals may leave a fold empty.
                numbers = deal()
            folds += [
                Fold(np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold))
                for fold in range(self.n_folds)
            ]
        return folds

    def scored_folds(self) -> list[Fold]:
        """The outer folds, testing only the rows that the headline counts."""
        return [Fold(train, test[self.scorable[test, -1]]) for train, test in self.folds]

    def search(self, cells: list[Cell], *, nested: bool = True, label: str = "Searching") -> Search:
        """Each cell's guesses, of shape (cases, cells, ranks, 2)."""
        starts = range(0, len(self.folds), self.n_folds) if nested else []
        pairs = [(start + a, start + b) for start in starts for a, b in self._pairs()]
        return search(self._guess, cells, Nesting.in_pairs(self.folds, pairs), label)

    def _pairs(self) -> list[tuple[int, int]]:
        """The folds that choose for one another. In a large table, each needs just one or two."""
        n_rows, n_folds = len(self.sample.y), self.n_folds
        ring = [(fold, (fold + 1) % n_folds) for fold in range(n_folds)]
        if n_rows / n_folds > _ENOUGH_TO_CHOOSE:
            return ring[::2]
        if n_rows > _LARGE_TABLE:
            return ring
        return list(combinations(range(n_folds), 2))

    def _guess(self, cells: Sequence[Cell], fold: Fold, inner: bool) -> HeldOut:
        training = Training(self.sample.rows(fold.train), self.settings)
        placed = training.contexts.place(self.sample.X[fold.test], self.sample.contexts[fold.test])
        guesses = []
        for cell in cells:
            fits = fit_ranks(cell, training)
            by_rank = [placed.average(each.predict(placed.query)) for each in fits]
            alone = np.column_stack([each.argmax(axis=1) for each in by_rank])
            guesses.append(np.stack([agree(by_rank, self.lineages)[1], alone], axis=-1))
        return HeldOut.of_rows(fold.test, guesses)

    def best_cell(self, found: Search, method: str, held_out: HeldOut) -> int:
        """A method's best cell at all ranks. ``auto`` keeps the ensemble unless clearly beaten."""
        scorable, truth = self.scorable[held_out.rows], self.sample.y[held_out.rows]
        right = (held_out.answers[..., AGREED] == truth[:, None]) & scorable[:, None]
        # A specimen's repeats are not independent, so they are averaged first.
        merits = pd.DataFrame(right.mean(axis=2)).groupby(held_out.rows).mean()
        default = None
        if method == "auto":
            # Only the discriminants let taxa differ in another way in each context.
            usual = ["ensemble", "lda"] if self.sample.contexts.size else ["ensemble"]
            default = choose(merits, [found.cells_of(each)[0] for each in usual])
        return choose(merits, found.cells_of(method), default=default)

    def nested_guesses(self, found: Search, method: str) -> HeldOut:
        """The guesses of whichever of a method's cells was best inside each outer fold."""
        cells = found.cells_of(method)
        if len(cells) == 1:
            return HeldOut(found.held_out.cases, found.held_out.answers[:, cells[0]])
        return found.nested(partial(self.best_cell, found, method))

    def accuracies(self, guesses: HeldOut, rank: int, kind: int = AGREED) -> np.ndarray:
        """The accuracy in each fold that has something to score."""
        scored = guesses.where(self.scorable[guesses.rows, rank])
        truth = self.sample.y[scored.rows, rank]
        return scored.fold_means(np.equal(scored.answers[..., rank, kind].T, truth).T)

    def beats_guessing(self, guesses: HeldOut) -> bool:
        """Whether the guesses are better than chance at any rank."""
        for rank in range(self.sample.y.shape[1]):
            scored = guesses.where(self.scorable[guesses.rows, rank])
            truth, units = self.sample.y[scored.rows, rank], self.sample.individuals[scored.rows]
            if names_against_guessing(scored.answers[:, rank, AGREED], truth, units).beaten:
                return True
        return False

    def cases(self, cell: Cell) -> Cases:
        """A cell's evidence on held-out specimens and withheld classes, whole and damaged."""
        sample = self.sample
        n_repeats = math.ceil(_ENOUGH_ANSWERS / len(sample.y))
        folds = self.folds[: n_repeats * self.n_folds]
        withheld = [-1] * len(folds)
        for rank, labels in enumerate(sample.y.T):
            named = np.flatnonzero(labels >= 0)
            for _, test in withheld_class_folds(
                labels[named], most=_WITHHOLDING_FITS, seed=self.settings.seed
            ):
                # A specimen with no name at this rank could be of the withheld class.
                parents = sample.y[named[test], max(rank - 1, 0)]
                may_be_it = (labels < 0) & np.isin(sample.y[:, max(rank - 1, 0)], parents)
                shares_jaw = np.isin(sample.individuals, sample.individuals[named[test]])
                train = np.flatnonzero(~may_be_it & ~shares_jaw)
                if len(train):
                    folds.append(Fold(train, named[test]))
                    withheld.append(rank)
        tasks = [(cell, fold) for fold in folds]
        tested = remembered_each("Testing the statuses", self._weigh, tasks)
        parts = []
        for number, (evidence, rows, damage) in enumerate(tested):
            about: dict = {"fold": number, "withheld": withheld[number], "damage": damage}
            truth, units = sample.y[rows], sample.individuals[rows]
            parts.append(Cases.of(Evidence(**evidence), truth, rows, units, **about))
        return Cases.join(parts)

    def _weigh(self, task: tuple[Cell, Fold]) -> tuple[dict, np.ndarray, np.ndarray]:
        """The evidence on damaged copies of a fold's test rows, and each copy's row and damage."""
        cell, (train, test) = task
        training = Training(self.sample.rows(train), self.settings)
        rows = np.tile(test, len(HIDDEN_SHARES))
        damage = np.arange(len(HIDDEN_SHARES)).repeat(len(test))
        rng = np.random.default_rng([self.settings.seed, *test])
        is_hidden = _hidden(np.array(HIDDEN_SHARES)[damage], self.columns.max() + 1, rng)
        X = np.where(is_hidden[:, self.columns], np.nan, self.sample.X[rows])
        identifier = fit_identifier(cell, training, self.lineages)
        return vars(identifier.compare(X, self.sample.contexts[rows]).evidence), rows, damage

    def testable(self, cases: Cases) -> Cases:
        """The cases that can test a name: it is sure and, in an ordinary fold, could be learned."""
        rows, ranks = cases.about["row"].to_numpy(), np.arange(cases.truth.shape[1])
        is_sure = (cases.truth >= 0) & ~self.sample.doubted[rows]
        is_ordinary = cases.withheld < 0
        could_learn = (self.scorable[rows] == is_sure).all(axis=1) & is_sure.any(axis=1)
        keep = np.where(
            is_ordinary, could_learn, (is_sure & (ranks == cases.withheld[:, None])).any(axis=1)
        )
        return Cases(cases.evidence, np.where(is_sure, cases.truth, -1), cases.about)[keep]


def _hidden(shares: np.ndarray, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Hide columns at random in half of the rows, and in the rest a run, as a lost organ does."""
    scattered = rng.random((len(shares), n_columns))
    in_a_run = (rng.random((len(shares), 1)) + np.arange(n_columns) / n_columns) % 1
    return np.where(rng.random((len(shares), 1)) < 0.5, scattered, in_a_run) < shares[:, None]

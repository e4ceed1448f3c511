"""Compare the methods on random splits, and gather the held-out cases that statuses rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn import config_context

from paleoml.errors import PaleomlError
from paleoml.modelling.calibration import Calibration
from paleoml.modelling.cells import HeldOut
from paleoml.modelling.evidence import Cases, Evidence
from paleoml.modelling.folds import Fold, holdouts, repeated_folds, withheld_class_folds
from paleoml.modelling.search import Nesting, Search, choose, search_in_batches
from paleoml.studies.shape.methods.morphospace import Morphospace, Placement, probabilities
from paleoml.studies.shape.model import damaged_share
from paleoml.studies.shape.problems import Problem

# Fixed, so that results do not depend on the number of workers.
_FITS_PER_TASK = 30
# Inner folds are added until this many specimens have been held out.
_ENOUGH_TO_CHOOSE = 200


@dataclass(frozen=True)
class Choices:
    """The finished search, and the choices that follow from it."""

    problem: Problem
    search: Search

    @cached_property
    def merits(self) -> np.ndarray:
        """Those of the outer folds together, which choose the cell to save."""
        return _merits(self.search.held_out, self.problem.truth)

    def best(self, method: str, merits: np.ndarray | None = None) -> int:
        """The position of a method's best cell."""
        methods = self.problem.automatic if method == "auto" else [method]
        preferred = self.search.cells_of(self.problem.PREFERRED)
        default = preferred[0] if self.problem.PREFERRED in methods else None
        own = self.merits if merits is None else merits
        return choose(own, self.search.cells_of(*methods), default=default)

    def by_split(self, method: str) -> list[int]:
        """The cell that a method chose inside each training set."""
        return [self.best(method, merits) for merits in self._inner_merits]

    def guesses(self, method: str) -> np.ndarray:
        """The class that a method gave each held-out case, with its cell chosen without it."""
        pairs = zip(self.search.outer, self.by_split(method), strict=True)
        return np.concatenate([fit.answers[:, cell].argmax(axis=1) for fit, cell in pairs])

    @cached_property
    def _inner_merits(self) -> list[np.ndarray]:
        folds = range(len(self.search.outer))
        return [_merits(self.search.inside(fold), self.problem.truth) for fold in folds]


def compare_methods(problem: Problem) -> Choices:
    """Run the nested search over ``settings.splits`` random splits."""
    settings = problem.settings
    splits = holdouts(
        problem.truth,
        problem.units,
        test_share=settings.test_share,
        n_repeats=settings.splits,
        seed=settings.seed,
        ids=problem.ids,
    )
    nests = [(split, inner) for split in splits if (inner := _inner_folds(problem, split.train))]
    if len(nests) < 2:
        raise PaleomlError(
            "Too few independent specimens are left to score a model, once duplicates and groups "
            "are kept together. Two classes need at least three each."
        )
    nesting = Nesting.apart([split for split, _ in nests], [inner for _, inner in nests])
    found = search_in_batches(
        problem.answer, problem.cells(), nesting, "Fitting splits", batch=_FITS_PER_TASK
    )
    return Choices(problem, found)


def whole_cases(choices: Choices, cell: int, space: Morphospace) -> Cases:
    """The saved cell's answers for held-out specimens, and for whole classes that it never saw."""
    problem, search = choices.problem, choices.search
    truth, overlap = problem.truth, space.beside()
    # A group that spans the classes, such as a locality, would leave nothing to train on.
    withheld = withheld_class_folds(truth, seed=problem.settings.seed)
    refits = problem.answer([search.cells[cell]], [(fold, False) for fold in withheld])
    folds = [*search.nesting.outer, *withheld]
    answers = [fit.answers[:, cell] for fit in search.outer] + [fit.answers[:, 0] for fit in refits]
    parts = []
    for number, ((train, test), found) in enumerate(zip(folds, answers, strict=True)):
        model = overlap.discriminant(truth, train)
        named = model.classes_[found[:, model.classes_].argmax(axis=1)]
        novelty = overlap.novelty(model, truth, train, overlap.references[test], named)
        evidence = Evidence.at_one_rank(found, novelty)
        rank = np.where(np.isin(truth[test], truth[train]), -1, 0)
        parts.append(
            Cases.of(evidence, truth[test], test, problem.units[test], fold=number, withheld=rank)
        )
    return Cases.join(parts)


@config_context(assume_finite=True)
def damaged_cases(
    problem: Problem, space: Morphospace, damaged: Sequence[tuple[int, Placement]]
) -> list[Cases]:
    """Answer each damaged reference without its individual, and again without its class."""
    truth, units, parts = problem.truth, problem.units, []
    times_damaged = np.zeros(len(truth), dtype=int)
    for row, placement in damaged:
        if not placement.preserved:
            continue
        times_damaged[row] += 1
        is_other, is_rival = units != units[row], truth != truth[row]
        trains = {-1: is_other, 0: is_rival} if (is_other & ~is_rival).any() else {0: is_rival}
        for rank, is_trained in trains.items():
            train = np.flatnonzero(is_trained)
            overlap = space.beside([space.without_damage(placement, train)], is_damaged=True)
            model = overlap.discriminant(truth, train)
            found = probabilities(model, overlap.specimens, problem.n_classes)
            novelty = overlap.novelty(model, truth, train, overlap.specimens, found.argmax(axis=1))
            evidence = Evidence.at_one_rank(found, novelty, damaged_share(placement))
            about = {"withheld": rank, "damage": times_damaged[row]}
            parts.append(Cases.of(evidence, truth[[row]], [row], [units[row]], **about))
    return parts


def _merits(held_out: HeldOut, truth: np.ndarray) -> np.ndarray:
    """The calibrated log probability of the truth, which ranks cells more steadily than accuracy.

    It has a row for each specimen, as a specimen's repeats are no further evidence.
    """
    tested, cases = truth[held_out.rows], np.arange(len(held_out.rows))
    by_cell = [
        np.log(Calibration().fit(answers, tested).calibrate(answers)[cases, tested])
        for answers in held_out.answers.swapaxes(0, 1)
    ]
    _, specimen, counts = np.unique(held_out.rows, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(specimen, each) / counts for each in by_cell])


def _inner_folds(problem: Problem, train: np.ndarray) -> list[Fold]:
    folds = repeated_folds(
        problem.truth[train],
        problem.units[train],
        seed=problem.settings.seed,
        ids=problem.ids[train],
    )
    held_out = np.cumsum([len(test) for _, test in folds])
    enough = folds[: np.searchsorted(held_out, _ENOUGH_TO_CHOOSE) + 1]
    return [Fold(train[fit], train[test]) for fit, test in enough if len(fit) > 1]

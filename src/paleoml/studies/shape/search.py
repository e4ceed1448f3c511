"""Compare the methods on random splits, and gather the held-out cases that statuses rest on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, combinations

import numpy as np
import pandas as pd
from sklearn import config_context

from paleoml.core import parallel
from paleoml.errors import PaleomlError
from paleoml.modelling.cache import remembered, remembered_each
from paleoml.modelling.calibration import Calibration
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.evidence import Cases, Evidence
from paleoml.modelling.folds import Fold, holdouts, withheld_class_folds
from paleoml.modelling.search import Nesting, Search, choose, search_in_batches
from paleoml.studies.shape.methods.morphospace import Morphospace, Overlap, Placement, Verdict
from paleoml.studies.shape.model import damaged_share
from paleoml.studies.shape.problems import Problem

# Small fits are batched, up to about this many specimens in all. The number of workers plays no
# part, so that results do not depend on it.
_SPECIMENS_PER_TASK = 1000
# Inner fits are added until this many specimens have been held out.
_ENOUGH_TO_CHOOSE = 200
_MOST_IN_A_SET = 5
# Further splits of a large collection would test the same specimens again, and tell nothing new.
_ENOUGH_TO_SCORE = 4000
_DAMAGED_PER_TASK = 20


@dataclass(frozen=True)
class Choices:
    """The finished search, and the choices that follow from it."""

    problem: Problem
    search: Search

    @cached_property
    def merits(self) -> np.ndarray:
        """Those of the outer folds together, which choose the cell to save."""
        held_out, cells = self.search.held_out, range(len(self.search.cells))
        return np.column_stack([_merits(held_out, cell, self.problem.truth) for cell in cells])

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
        inside = [self.search.inside(fold) for fold in range(len(self.search.outer))]
        work = partial(_merits_inside, inside, self.search.cells, self.problem.truth)
        by_cell = remembered_each("Choosing", work, self.search.cells)
        ends = np.cumsum([len(set(each.rows)) for each in inside])
        return np.split(np.column_stack(by_cell), ends[:-1])


def compare_methods(problem: Problem) -> Choices:
    """Run the nested search over ``settings.splits`` random splits."""
    settings = problem.settings
    splits = holdouts(
        problem.truth,
        problem.units,
        test_share=settings.test_share,
        n_repeats=settings.splits or usual_splits(len(problem.truth) * settings.test_share),
        seed=settings.seed,
        ids=problem.ids,
    )
    pairs = _pairs(splits, settings.test_share)
    served = sorted({at for pair in pairs for at in pair})
    if not served:
        raise PaleomlError(
            "Too few independent specimens are left to score a model, once duplicates and groups "
            "are kept together. Two classes need at least three each."
        )
    nesting = Nesting.in_pairs(
        [splits[at] for at in served], [(served.index(a), served.index(b)) for a, b in pairs]
    )
    batch = 1 + _SPECIMENS_PER_TASK // len(problem.truth)
    found = search_in_batches(
        problem.answer, problem.cells(), nesting, "Fitting splits", batch=batch
    )
    return Choices(problem, found)


def usual_splits(n_held_out: float) -> int:
    """The paper's 50, or as few whole rounds of five as give `_ENOUGH_TO_SCORE` tests.

    >>> usual_splits(14), usual_splits(300), usual_splits(1000)
    (50, 15, 10)
    """
    return min(max(5 * math.ceil(_ENOUGH_TO_SCORE / n_held_out / 5), 10), 50)


def whole_cases(choices: Choices, cell: int, space: Morphospace) -> Cases:
    """The saved cell's answers for held-out specimens, and for whole classes that it never saw."""
    problem, search = choices.problem, choices.search
    truth, saved = problem.truth, search.cells[cell]
    # A group that spans the classes, such as a locality, would leave nothing to train on.
    withheld = withheld_class_folds(truth, seed=problem.settings.seed)
    refits = search_in_batches(problem.answer, [saved], Nesting(withheld), "Withholding classes")
    folds = [*search.nesting.outer, *withheld]
    answers = [fit.answers[:, cell] for fit in search.outer]
    answers += [fit.answers[:, 0] for fit in refits.outer]
    work = partial(_whole_novelty, overlap=space.beside(), truth=truth)
    tasks = list(zip(folds, answers, strict=True))
    novelty = remembered(("novelty", saved.key), lambda: np.vstack(parallel.run(work, tasks)))
    rows = np.concatenate([test for _, test in folds])
    is_known = np.concatenate([np.isin(truth[test], truth[train]) for train, test in folds])
    return Cases.of(
        Evidence.at_one_rank(np.vstack(answers), novelty),
        truth[rows],
        rows,
        problem.units[rows],
        fold=np.repeat(range(len(folds)), [len(test) for _, test in folds]),
        withheld=np.where(is_known, -1, 0),
    )


def damaged_cases(
    problem: Problem, space: Morphospace, damaged: Sequence[tuple[int, Placement]]
) -> list[Cases]:
    """Answer each damaged reference without its individual, and again without its class."""
    truth, units = problem.truth, problem.units
    records, times_damaged = [], np.zeros(len(truth), dtype=int)
    for number, (row, placement) in enumerate(damaged):
        if placement.preserved:
            times_damaged[row] += 1
            if ((units != units[row]) & (truth == truth[row])).any():
                records.append((number, row, times_damaged[row], -1, units[row]))
            records.append((number, row, times_damaged[row], 0, truth[row]))
    if not records:
        return []
    about = pd.DataFrame(records, columns=["number", "row", "damage", "withheld", "without"])
    about = about.sort_values(["withheld", "without"], kind="stable")
    tasks = []
    for (rank, without), numbers in about.groupby(["withheld", "without"])["number"]:
        train = np.flatnonzero((units if rank == -1 else truth) != without)
        placements = [damaged[number][1] for number in numbers]
        starts = range(0, len(placements), _DAMAGED_PER_TASK)
        tasks += [(placements[at : at + _DAMAGED_PER_TASK], train) for at in starts]

    def answer_all() -> list[np.ndarray]:
        work = partial(_answer_damaged, space=space, truth=truth)
        found = chain.from_iterable(parallel.run(work, tasks, "Answering fragments"))
        return [np.vstack(each) for each in zip(*found, strict=True)]

    answers, novelty, _ = remembered("damaged", answer_all)
    shares = [damaged_share(damaged[number][1]) for number in about["number"]]
    rows, times, ranks = about[["row", "damage", "withheld"]].to_numpy().T
    evidence = Evidence.at_one_rank(answers, novelty, shares)
    return [Cases.of(evidence, truth[rows], rows, units[rows], withheld=ranks, damage=times)]


def _whole_novelty(
    task: tuple[Fold, np.ndarray], overlap: Overlap, truth: np.ndarray
) -> np.ndarray:
    (train, test), answers = task
    return overlap.judge(truth, train, overlap.references[test], answers).novelty


@config_context(assume_finite=True, skip_parameter_validation=True)
def _answer_damaged(
    task: tuple[list[Placement], np.ndarray], space: Morphospace, truth: np.ndarray
) -> list[Verdict]:
    """For specimens that are compared with the same references."""
    placements, train = task
    cleaned = space.without_damage(placements, train)
    overlaps = (space.beside([each], is_damaged=True) for each in cleaned)
    return [overlap.judge(truth, train, overlap.specimens) for overlap in overlaps]


def _merits_inside(
    inside: list[HeldOut], cells: list[Cell], truth: np.ndarray, cell: Cell
) -> np.ndarray:
    return np.concatenate([_merits(each, cells.index(cell), truth) for each in inside])


def _merits(held_out: HeldOut, cell: int, truth: np.ndarray) -> np.ndarray:
    """The calibrated log probability of the truth, which ranks cells more steadily than accuracy.

    It has a row for each specimen, as a specimen's repeats are no further evidence.
    """
    rows, answers = held_out.rows, held_out.answers[:, cell]
    calibrated = Calibration().fit(answers, truth[rows]).calibrate(answers)
    _, specimen, counts = np.unique(rows, return_inverse=True, return_counts=True)
    return np.bincount(specimen, np.log(calibrated[np.arange(len(rows)), truth[rows]])) / counts


def _pairs(splits: list[Fold], test_share: float) -> list[tuple[int, int]]:
    """Part the splits into sets, within which each serves the others as an inner fold."""
    n_tested = np.mean([len(test) for _, test in splits]) if splits else 1
    size = min(_MOST_IN_A_SET, round(1 / test_share), 1 + math.ceil(_ENOUGH_TO_CHOOSE / n_tested))
    sets = np.array_split(np.arange(len(splits)), max(len(splits) // size, 1))

    def can_serve(one: Fold, other: Fold) -> bool:
        has_tests = np.isin(one.test, other.train).any() and np.isin(other.test, one.train).any()
        return bool(has_tests and np.isin(one.train, other.train).sum() > 1)

    pairs = [pair for members in sets for pair in combinations(members.tolist(), 2)]
    return [(a, b) for a, b in pairs if can_serve(splits[a], splits[b])]

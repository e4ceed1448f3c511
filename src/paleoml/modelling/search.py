"""The one nested search: choose a cell inside each training set, and score it outside.

A study brings its cells, its folds, a function that fits and answers, and its measure.

Examples
--------
Estimate a constant by its mean, shrunk or not:

>>> y = np.array([4.0, 5, 6, 5, 4, 6])
>>> def answer(cells, fold, inner):
...     means = [cell.parameters["keep"] * y[fold.train].mean() for cell in cells]
...     return HeldOut.of_rows(fold.test, [np.full(len(fold.test), mean) for mean in means])
>>> def least_error(held_out):
...     return choose(-((held_out.answers - y[held_out.rows, None]) ** 2))
>>> folds = [Fold(np.delete(np.arange(6), test), test) for test in np.arange(6).reshape(3, 2)]
>>> cells = [Cell("mean", {"keep": 0.5}), Cell("mean", {"keep": 1})]
>>> found = search(answer, cells, Nesting.in_pairs(folds))
>>> found.choices(least_error)
[1, 1, 1]
>>> found.nested(least_error).answers.tolist()
[5.25, 5.25, 4.75, 4.75, 5.0, 5.0]
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from paleoml.core import parallel
from paleoml.modelling import cache
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.folds import Fold

#: Fits some cells on ``fold.train`` and answers for ``fold.test``. The flag marks an inner fit.
Answer = Callable[[Sequence[Cell], Fold, bool], HeldOut]
#: The same for several fits at once.
AnswerMany = Callable[[Sequence[Cell], Sequence[tuple[Fold, bool]]], list[HeldOut]]
#: The position of the best cell, by the study's measure.
Chooser = Callable[[HeldOut], int]


@dataclass(frozen=True)
class Nesting:
    """The outer folds, the inner fits, and the inner fits that serve each outer fold."""

    outer: Sequence[Fold]
    inner: Sequence[Fold] = ()
    serving: Sequence[Sequence[int]] = ()

    @classmethod
    def apart(cls, outer: Sequence[Fold], inner: Sequence[Sequence[Fold]]) -> "Nesting":
        """Give each outer fold inner folds of its own, which are cut from its training rows."""
        ends = np.cumsum([len(folds) for folds in inner])
        serving = [range(end - len(folds), end) for end, folds in zip(ends, inner, strict=True)]
        return cls(outer, [fold for folds in inner for fold in folds], serving)

    @classmethod
    def in_pairs(
        cls, outer: Sequence[Fold], pairs: Sequence[tuple[int, int]] | None = None
    ) -> "Nesting":
        """Take the other outer folds as each one's inner folds, which halves the work.

        A fit without folds a and b is tested on b to choose for a, and on a to choose for b. By
        default every pair is fitted. Name the `pairs` to keep within repeats, or to fit fewer.
        """
        pairs = list(combinations(range(len(outer)), 2)) if pairs is None else pairs
        inner = [
            Fold(
                np.intersect1d(outer[a].train, outer[b].train),
                np.union1d(outer[a].test, outer[b].test),
            )
            for a, b in pairs
        ]
        serving = [[at for at, pair in enumerate(pairs) if k in pair] for k in range(len(outer))]
        return cls(outer, inner, serving)


@dataclass
class Search:
    """Every cell's held-out answers, with a record for each outer and each inner fit."""

    cells: list[Cell]
    nesting: Nesting
    outer: list[HeldOut]
    inner: list[HeldOut] = field(default_factory=list)

    @cached_property
    def held_out(self) -> HeldOut:
        """The outer folds together. They score each cell, and choose the one to save."""
        return HeldOut.join(self.outer)

    def inside(self, fold: int) -> HeldOut:
        """The inner answers that owe nothing to this outer fold's test rows."""
        train = self.nesting.outer[fold].train
        fits = [self.inner[at] for at in self.nesting.serving[fold]]
        return HeldOut.join([fit.where(np.isin(fit.rows, train)) for fit in fits])

    def choices(self, chooser: Chooser) -> list[int]:
        """The cell that is chosen inside each outer fold."""
        return [chooser(self.inside(fold)) for fold in range(len(self.outer))]

    def nested(self, chooser: Chooser) -> HeldOut:
        """Each outer case, answered by the cell that was chosen without it.

        `answers` loses its axis of cells, and `cases` gains the column ``cell``.
        """
        pairs = zip(self.outer, self.choices(chooser), strict=True)
        return HeldOut.join(
            [HeldOut(fit.cases.assign(cell=cell), fit.answers[:, cell]) for fit, cell in pairs]
        )

    def cells_of(self, *methods: str) -> list[int]:
        """The positions of these methods' cells, less those that failed. ``auto`` takes all."""
        failed = {at for fit in (*self.outer, *self.inner) for at in fit.errors}
        return [
            at
            for at, cell in enumerate(self.cells)
            if at not in failed and (cell.method in methods or "auto" in methods)
        ]


def search(
    answer: Answer,
    cells: Sequence[Cell],
    nesting: Nesting,
    label: str = "Searching",
    *,
    threads: bool = False,
) -> Search:
    """Try every cell on every outer and inner fold, in parallel.

    Finished fits are cached. So `answer` may be asked for any subset of the cells, and must give
    a cell the same answers whichever others come with it. Two searches of one training that
    answer differently need different labels.
    """
    return search_in_batches(partial(_one_by_one, answer), cells, nesting, label, threads=threads)


def search_in_batches(
    answer: AnswerMany,
    cells: Sequence[Cell],
    nesting: Nesting,
    label: str = "Searching",
    *,
    threads: bool = False,
    batch: int = 1,
) -> Search:
    """`search`, for methods that gain from fitting `batch` folds together."""
    cells = list(cells)
    fits = [(fold, False) for fold in nesting.outer] + [(fold, True) for fold in nesting.inner]
    batches = [fits[at : at + batch] for at in range(0, len(fits), batch)]
    entries = [cache.Entry.of(label, some) for some in batches]
    pending = [at for at, entry in enumerate(entries) if entry.lacking(cells)]
    tasks = [(entries[at].lacking(cells), batches[at]) for at in pending]
    work = cache.passed_on(partial(_answer_task, answer))
    outcomes = parallel.stream(work, tasks, label, threads=threads)
    for at, (lacking, _), outcome in zip(pending, tasks, outcomes, strict=True):
        entries[at].add(lacking, outcome)
    records = [record for entry in entries for record in entry.records(cells)]
    outer, inner = records[: len(nesting.outer)], records[len(nesting.outer) :]
    for number, record in (*enumerate(outer), *enumerate(inner)):
        record.cases = record.cases.assign(fold=number)
    return Search(cells, nesting, outer, inner)


def choose(
    merits: ArrayLike,
    among: Sequence[int] | None = None,
    *,
    default: int | None = None,
    clear_lead: float = 1.0,
) -> int:
    """The cell with the highest mean merit. Of equals, the first wins.

    Parameters
    ----------
    merits
        Of shape (cases, cells). Higher is better.
    among
        The positions of the cells that may win.
    default
        The best of many noisy scores is mostly luck, so this cell is kept unless another leads it
        by more than `clear_lead` standard errors of their paired difference.

    Examples
    --------
    >>> merits = [[1, 1], [0, 1], [1, 0], [0, 1]]
    >>> choose(merits), choose(merits, default=0)
    (1, 0)
    """
    merits = np.asarray(merits, dtype=float)
    allowed = np.arange(merits.shape[1]) if among is None else np.asarray(among)
    if default is not None:
        if len(merits) < 2:
            return default
        leads = merits[:, allowed] - merits[:, [default]]
        errors = leads.std(axis=0, ddof=1) / np.sqrt(len(leads))
        allowed = allowed[leads.mean(axis=0) > clear_lead * errors]
        if not len(allowed):
            return default
    means = np.nan_to_num(merits[:, allowed].mean(axis=0), nan=-np.inf)
    return int(allowed[means.argmax()])


def _one_by_one(
    answer: Answer, cells: Sequence[Cell], fits: Sequence[tuple[Fold, bool]]
) -> list[HeldOut]:
    return [answer(cells, fold, inner) for fold, inner in fits]


def _answer_task(
    answer: AnswerMany, task: tuple[Sequence[Cell], Sequence[tuple[Fold, bool]]]
) -> list[HeldOut]:
    return answer(*task)

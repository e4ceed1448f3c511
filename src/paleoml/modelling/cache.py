"""Keep a training's finished work, so that a wider grid or a killed training redoes none."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import joblib
import numpy as np
import pandas as pd

from paleoml.bundle import storage
from paleoml.core import parallel
from paleoml.core.folders import replacing
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.folds import Fold

Task = TypeVar("Task")
Value = TypeVar("Value")

_FOLDER: ContextVar[Path | None] = ContextVar("cell cache", default=None)
_DAMAGED = (OSError, ValueError, KeyError, EOFError, BadZipFile)


@contextmanager
def caching(folder: Path | None) -> Iterator[None]:
    """Cache the block's searches in `folder`, which must stand for the data, code and settings."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def passed_on(function: Callable[[Task], Value]) -> Callable[[Task], Value]:
    """`function`, made to use this cache even where it runs on a worker."""
    return partial(_call_with_cache, _FOLDER.get(), function)


def remembered(key: Any, compute: Callable[[], Value]) -> Value:
    """What `compute` returns, from the cache if an earlier training had the same `key`.

    The cache already stands for the data, the code and every setting but the grid. `key` names
    the work and holds whatever the grid decided for it, such as the chosen cells. The value may be
    anything that `paleoml.bundle.storage` saves.

    >>> remembered(("final fit", Cell("knn", {"k": 3}).key), lambda: [1, 2])
    [1, 2]
    """
    folder = _folder_of(key)
    if known := recall(folder):
        return known[0]
    value = compute()
    keep([value], folder)
    return value


def remembered_each(
    label: str, function: Callable[[Task], Value], tasks: Sequence[Task], *, threads: bool = False
) -> list[Value]:
    """`parallel.run`, with each outcome `remembered` by the label and its task, which is small."""
    folders = [_folder_of((label, task)) for task in tasks]
    known = [recall(folder) for folder in folders]
    lacking = [at for at in range(len(tasks)) if not known[at]]
    outcomes = parallel.stream(function, [tasks[at] for at in lacking], label, threads=threads)
    for at, value in zip(lacking, outcomes, strict=True):
        known[at] = [value]
        keep([value], folders[at])
    return [value for (value,) in known]


@dataclass
class Entry:
    """One batch of fits: each fit's cases, and by cell's key each fit's answers and error."""

    folder: Path | None = None
    cases: list[pd.DataFrame] = field(default_factory=list)
    answers: dict[str, list[tuple[np.ndarray, str]]] = field(default_factory=dict)

    @classmethod
    def of(cls, label: str, fits: Sequence[tuple[Fold, bool]]) -> "Entry":
        """What is known of these fits already."""
        rows = [np.concatenate([[inner, len(train)], train, test]) for (train, test), inner in fits]
        folder = _folder_of((label, rows))
        cases, packed = recall(folder) or ([], {})
        return cls(folder, cases, {key: _unpacked(*each) for key, each in packed.items()})

    def lacking(self, cells: Sequence[Cell]) -> list[Cell]:
        """The cells that are still to be fitted."""
        return [cell for cell in cells if cell.key not in self.answers]

    def add(self, cells: Sequence[Cell], records: Sequence[HeldOut]) -> None:
        """Take in each fit's answers by these cells."""
        self.cases = [record.cases.reset_index(drop=True) for record in records]
        for at, cell in enumerate(cells):
            self.answers[cell.key] = [(r.answers[:, at], r.errors.get(at, "")) for r in records]
        keep([self.cases, {key: _packed(fits) for key, fits in self.answers.items()}], self.folder)

    def records(self, cells: Sequence[Cell]) -> list[HeldOut]:
        """Each fit's answers by these cells."""
        records = []
        for fit, cases in enumerate(self.cases):
            answers, errors = zip(*(self.answers[cell.key][fit] for cell in cells), strict=True)
            failed = {at: error for at, error in enumerate(errors) if error}
            records.append(HeldOut(cases, np.stack(answers, axis=1), failed))
        return records


def _packed(fits: list[tuple[np.ndarray, str]]) -> tuple[np.ndarray, list[Any]]:
    """A cell's answers as one array, since each array costs a member of a zip file."""
    values = np.concatenate([answers.ravel() for answers, _ in fits])
    return values, [[list(answers.shape), answers.dtype.str, error] for answers, error in fits]


def _unpacked(values: np.ndarray, forms: list[Any]) -> list[tuple[np.ndarray, str]]:
    parts = np.split(values, np.cumsum([math.prod(shape) for shape, _, _ in forms])[:-1])
    return [
        (part.reshape(shape).astype(kind), error)
        for part, (shape, kind, error) in zip(parts, forms, strict=True)
    ]


def _call_with_cache(folder: Path | None, function: Callable[[Task], Value], task: Task) -> Value:
    # A worker on another machine has no such folder.
    with caching(folder if folder and folder.is_dir() else None):
        return function(task)


def _folder_of(key: Any) -> Path | None:
    parent = _FOLDER.get()
    return parent / joblib.hash(key, "sha1") if parent else None


def recall(folder: Path | None) -> list[Any]:
    """What `keep` was given. It is empty if there is no entry, or a damaged one."""
    try:
        return storage.load(folder) if folder else []
    except _DAMAGED:
        return []


def keep(values: list[Any], folder: Path | None) -> None:
    """Save values for `recall`."""
    if folder is not None:
        # A cache that cannot be written costs only time.
        with suppress(OSError), replacing(folder) as draft:
            storage.save(values, draft)

"""Keep a training's finished work, so that a wider grid or a killed training redoes none."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile

import joblib
import numpy as np
import pandas as pd

from paleoml.bundle import storage
from paleoml.core.folders import replacing
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.folds import Fold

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


def remembered(key: Any, compute: Callable[[], Value]) -> Value:
    """What `compute` returns, from the cache if an earlier training had the same `key`.

    The cache already stands for the data, the code and every setting but the grid. `key` names
    the work and holds whatever the grid decided for it, such as the chosen cells. The value may be
    anything that `paleoml.bundle.storage` saves.

    >>> remembered(("final fit", Cell("knn", {"k": 3}).key), lambda: [1, 2])
    [1, 2]
    """
    parent = _FOLDER.get()
    if parent is None:
        return compute()
    folder = parent / joblib.hash(key, "sha1")
    with suppress(*_DAMAGED):
        return storage.load(folder)
    value = compute()
    _keep(value, folder)
    return value


@dataclass
class Entry:
    """One batch of fits: each fit's cases, and by cell's key each fit's answers and error."""

    folder: Path | None = None
    cases: list[pd.DataFrame] = field(default_factory=list)
    answers: dict[str, list[tuple[np.ndarray, str]]] = field(default_factory=dict)

    @classmethod
    def of(cls, label: str, fits: Sequence[tuple[Fold, bool]]) -> "Entry":
        """What is known of these fits already. A damaged entry counts as empty."""
        parent = _FOLDER.get()
        if parent is None:
            return cls()
        digest = hashlib.sha256(label.encode())
        for (train, test), inner in fits:
            digest.update(np.concatenate([[inner, len(train), len(test)], train, test]).tobytes())
        folder = parent / digest.hexdigest()[:24]
        try:
            return cls(folder, *storage.load(folder))
        except _DAMAGED:
            return cls(folder)

    def lacking(self, cells: Sequence[Cell]) -> list[Cell]:
        """The cells that are still to be fitted."""
        return [cell for cell in cells if cell.key not in self.answers]

    def add(self, cells: Sequence[Cell], records: Sequence[HeldOut]) -> None:
        """Take in each fit's answers by these cells."""
        self.cases = [record.cases.reset_index(drop=True) for record in records]
        for at, cell in enumerate(cells):
            self.answers[cell.key] = [(r.answers[:, at], r.errors.get(at, "")) for r in records]
        if self.folder is not None:
            _keep((self.cases, self.answers), self.folder)

    def records(self, cells: Sequence[Cell]) -> list[HeldOut]:
        """Each fit's answers by these cells."""
        records = []
        for fit, cases in enumerate(self.cases):
            answers, errors = zip(*(self.answers[cell.key][fit] for cell in cells), strict=True)
            failed = {at: error for at, error in enumerate(errors) if error}
            records.append(HeldOut(cases, np.stack(answers, axis=1), failed))
        return records


def _keep(value: Any, folder: Path) -> None:
    # A cache that cannot be written costs only time.
    with suppress(OSError), replacing(folder) as draft:
        storage.save(value, draft)

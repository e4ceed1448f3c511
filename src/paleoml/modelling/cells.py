"""The cells of a grid, and the record of what they answered for held-out cases."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Cell:
    """A method with one value for each of its parameters.

    >>> Cell("knn", {"k": 3}) in {Cell("knn", {"k": 3})}
    True
    """

    method: str
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """Text that is the same for equal cells."""
        return json.dumps([self.method, self.parameters], sort_keys=True)

    def __hash__(self) -> int:
        return hash(self.key)


def grid_cells(grids: Any, methods: Sequence[str] | None = None) -> list[Cell]:
    """Every distinct cell of a study's ``grid`` setting, or those of some `methods` alone."""
    cells = [
        Cell(name.replace("_", "-"), values) for name, grid in grids for values in grid.cells()
    ]
    return [cell for cell in dict.fromkeys(cells) if methods is None or cell.method in methods]


@dataclass
class HeldOut:
    """What some cells answered for cases that their fit never saw.

    Attributes
    ----------
    cases
        ``row`` is the row of the data that each case came from, and ``fold`` numbers the fit. A
        row may give several cases, such as thinned or broken copies. A study adds the columns
        that its measure needs.
    answers
        Of shape (cases, cells, ...): estimates, probabilities, or whatever the measure takes.
    errors
        Why a cell could not be fitted, by its position. Its answers mean nothing.
    """

    cases: pd.DataFrame
    answers: np.ndarray
    errors: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, rows: ArrayLike, by_cell: Sequence[ArrayLike]) -> "HeldOut":
        """One case for each row, from a list with each cell's answers."""
        return cls(pd.DataFrame({"row": rows}), np.stack([np.asarray(a) for a in by_cell], axis=1))

    @classmethod
    def join(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        """The cases of several fits, one after another."""
        cases = pd.concat([part.cases for part in parts], ignore_index=True)
        errors = {at: error for part in parts for at, error in part.errors.items()}
        return cls(cases, np.concatenate([part.answers for part in parts]), errors)

    @property
    def rows(self) -> np.ndarray:
        """The row of the data that each case came from."""
        return self.cases["row"].to_numpy()

    def where(self, keep: ArrayLike) -> "HeldOut":
        """The cases that a mask marks."""
        keep = np.asarray(keep)
        return HeldOut(self.cases[keep].reset_index(drop=True), self.answers[keep], self.errors)

    def fold_means(self, values: ArrayLike) -> np.ndarray:
        """Average values that have a row per case over each fold, to shape (folds, ...)."""
        values, folds = np.asarray(values), self.cases["fold"].to_numpy()
        return np.array([values[folds == fold].mean(axis=0) for fold in np.unique(folds)])

"""What training and prediction hand back to the runner."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Writer = Callable[[Path], None]


@dataclass
class Score:
    """One method's held-out scores, a value per fold. Higher is better, and 1 is perfect.

    The role ``saved`` is the headline: the whole procedure that made the saved model, choosing
    included. The first ``baseline`` is the one that skill is measured against.
    """

    method: str
    role: Literal["saved", "published", "baseline", "candidate"]
    folds: Sequence[float]


@dataclass
class Trial:
    """One grid cell: its scores on the folds that chose the model, or why it failed."""

    method: str
    parameters: dict[str, Any]
    folds: Sequence[float] = ()
    measures: dict[str, float] = field(default_factory=dict)
    error: str = ""


@dataclass
class Result:
    """Everything that one training produced.

    Attributes
    ----------
    model
        Anything that `paleoml.bundle.storage` can save. `predict` gets it back.
    method, parameters
        The method that was saved, and its chosen parameters.
    metric
        Name of the headline measure, in snake case, such as ``recall_at_10``.
    protocol
        One sentence on how the scores were measured, and what their folds are.
    scores
        The saved procedure, the baselines and the published methods, on the same folds.
    folds
        `fold_digest` of those folds, so that comparisons can tell when runs differ.
    trials
        Every grid cell.
    methods_text
        A paragraph, with citations, that a user could adapt for a paper.
    prediction_columns
        The columns that `predict` writes, each with `str`, `float`, `int` or `bool`. Empty when
        it writes a raster.
    metrics
        Further figures, with snake-case names.
    tables
        Saved as ``tables/<name>.csv``, without the index.
    shown
        The tables whose first rows the report shows, each with its caption.
    files
        Other outputs, by path inside the bundle. Each is given the path to write to.
    notes
        What a reader must know, such as columns left out or classes too rare to score.
    drawing
        Anything else that the figures need. It is not saved.
    """

    model: Any
    method: str
    parameters: dict[str, Any]
    metric: str
    protocol: str
    scores: list[Score]
    folds: str
    trials: list[Trial]
    methods_text: str
    prediction_columns: dict[str, type] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    shown: dict[str, str] = field(default_factory=dict)
    files: dict[str, Writer] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    drawing: dict[str, Any] = field(default_factory=dict)


@dataclass
class Prediction:
    """Answers for new fossils.

    Attributes
    ----------
    table
        The answers. None when `write` makes them, as for a raster.
    write
        Writes answers that are not a table in memory to the path it is given. It may add notes.
    notes
        What the user must know, such as names that matched nothing.
    account
        How the files were read. The runner fills it in.
    """

    table: pd.DataFrame | None = None
    write: Writer | None = None
    notes: list[str] = field(default_factory=list)
    account: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Measure:
    """A figure with its 95% interval, where it has one."""

    value: float
    low: float = math.nan
    high: float = math.nan


@dataclass
class Evaluation:
    """How a saved model did on new data whose true answers are known.

    Attributes
    ----------
    metric
        The name of the headline in `measures`.
    measures
        By snake-case name. ``baseline`` is the headline measure of a guess.
    table
        The answers, each beside the truth.
    mistakes
        The rows of `table` that were wrong.
    promise
        A sentence on how the promise of ``ok`` held.
    n_in_training
        How many rows of `table` were also in the training data.
    notes, account
        As in `Prediction`.
    """

    metric: str
    measures: dict[str, Measure]
    table: pd.DataFrame
    mistakes: pd.DataFrame
    promise: str
    n_in_training: int
    notes: list[str] = field(default_factory=list)
    account: list[str] = field(default_factory=list)


def fold_digest(held_out: Iterable[ArrayLike]) -> str:
    """A short fingerprint of folds, from the integer positions that each one holds out."""
    digest = hashlib.sha256()
    for positions in held_out:
        digest.update(np.asarray(positions, dtype="<i8").tobytes() + b"|")
    return digest.hexdigest()[:16]

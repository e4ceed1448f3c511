"""What a training hands back to the runner."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from paleoml.modelling.guessing import Guessing

if TYPE_CHECKING:
    from paleoml.modelling.folds import Fold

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
class Summary:
    """A report's first screen, in the field's words.

    Attributes
    ----------
    question
        What was estimated, and from what.
    finding, figure
        The main finding, and the name of the figure that shows it.
    performance
        The held-out result, such as "11 of 17 sites were found".
    caveat
        The one that matters most for the result.
    """

    question: str = ""
    finding: str = ""
    figure: str = ""
    performance: str = ""
    caveat: str = ""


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
    guessing
        The test against guessing. None only where nothing could be held out.
    promise
        Sentences on how the promise of ``ok`` held, which training prints.
    fold_table
        `fold_table` of the folds, saved as ``folds.csv``.
    private
        Patterns of the bundle's paths that hold exact positions, maps of them or survey plans.
    summary, headings, explanations
        For the report: its first screen, a heading with units for any column of the tables, and
        a sentence on each method.
    taxa
        The genera and species to set in italics, from `paleoml.report.italics.italic_names`.
    metrics
        Further figures, with snake-case names.
    tables
        Saved as ``tables/<name>.csv``, without the index.
    shown
        The tables that the report shows, each with its caption.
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
    guessing: Guessing | None = None
    promise: list[str] = field(default_factory=list)
    fold_table: pd.DataFrame | None = None
    private: list[str] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    headings: dict[str, str] = field(default_factory=dict)
    explanations: dict[str, str] = field(default_factory=dict)
    taxa: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    shown: dict[str, str] = field(default_factory=dict)
    files: dict[str, Writer] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    drawing: dict[str, Any] = field(default_factory=dict)


def fold_table(folds: Sequence["Fold"], ids: ArrayLike) -> pd.DataFrame:
    """The rows that each fold tests, and those that it leaves out, such as a buffer's.

    It trains on all the other rows, of which those that no fold holds out are listed in fold 0.
    `ids` names each row as the user does.

    >>> from paleoml.modelling.folds import Fold
    >>> fold_table([Fold(np.array([0]), np.array([2]))], ["a", "b", "c"]).to_numpy().tolist()
    [[0, 'a', 'train'], [1, 'c', 'test'], [1, 'b', 'left out']]
    """
    ids = np.asarray(ids, dtype=object)
    parts, never_held = [], np.ones(len(ids), dtype=bool)
    for number, (train, test) in enumerate(folds, start=1):
        left_out = np.setdiff1d(np.arange(len(ids)), np.union1d(train, test))
        parts += [(number, test, "test"), (number, left_out, "left out")]
        never_held[test] = never_held[left_out] = False
    tables = [
        pd.DataFrame({"fold": number, "id": ids[rows], "role": role})
        for number, rows, role in [(0, never_held, "train"), *parts]
    ]
    return pd.concat(tables, ignore_index=True)


def fold_digest(held_out: Iterable[ArrayLike]) -> str:
    """A short fingerprint of folds, from the integer positions that each one holds out."""
    digest = hashlib.sha256()
    for positions in held_out:
        digest.update(np.asarray(positions, dtype="<i8").tobytes() + b"|")
    return digest.hexdigest()[:16]

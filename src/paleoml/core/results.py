"""What training and prediction hand back to the runner."""

import hashlib
import html
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from paleoml.modelling.guessing import NO_BETTER, Guessing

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
    headings, overview, evidence
        For a page of answers: headings with units, the plates of the whole set, and the plates
        and exhibits of the answer at a position. The last two are called only for a page.
    account, model, warning
        How the files were read, the bundle's short hash, and the warning of a model that is no
        better than guessing. The runner fills them in before it calls `write`.
    """

    table: pd.DataFrame | None = None
    write: Writer | None = None
    notes: list[str] = field(default_factory=list)
    headings: dict[str, str] = field(default_factory=dict)
    overview: Callable[[], Iterable[Any]] | None = None
    evidence: Callable[[int], Iterable[Any]] | None = None
    account: list[str] = field(default_factory=list)
    model: str = ""
    warning: str = ""

    def stamped(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Name the model in some answers. If it is no better than guessing, say so in each."""
        if self.warning and "status" in answers:
            reason = answers["reason"].fillna("").astype(str)
            is_ok = answers["status"] == "ok"
            added = (NO_BETTER + "; " + reason).mask(is_ok | (reason == ""), NO_BETTER)
            answers = answers.assign(
                status=answers["status"].mask(is_ok, "uncertain"),
                reason=reason.where(reason.str.contains(NO_BETTER, regex=False), added),
            )
        return answers.assign(model=self.model)

    def tally(self) -> str:
        """How many answers have each status."""
        if self.table is None or "status" not in self.table:
            return ""
        counts = self.table["status"].value_counts()
        return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)

    def _repr_html_(self) -> str:
        lines = [self.warning, self.tally(), *self.account, *self.notes]
        return notebook_html(lines, self.table)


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
    warnings
        What undermines the scores. The runner fills it in.
    """

    metric: str
    measures: dict[str, Measure]
    table: pd.DataFrame
    mistakes: pd.DataFrame
    promise: str
    n_in_training: int
    notes: list[str] = field(default_factory=list)
    account: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def metrics(self) -> dict[str, float]:
        """Every figure that could be measured. Its limits end in ``_low`` and ``_high``."""
        figures: dict[str, float] = {
            "cases": len(self.table),
            "cases_in_training": self.n_in_training,
        }
        for name, measure in self.measures.items():
            limits = {f"{name}_low": measure.low, f"{name}_high": measure.high}
            figures |= {name: measure.value} | limits
        return {name: float(value) for name, value in figures.items() if math.isfinite(value)}

    def measures_table(self) -> pd.DataFrame:
        """The measures, a row each."""
        rows = [
            (name.replace("r2", "R²").replace("_", " "), each.value, each.low, each.high)
            for name, each in self.measures.items()
            if math.isfinite(each.value)
        ]
        columns = ["measure", "value", "lower 95% limit", "upper 95% limit"]
        return pd.DataFrame(rows, columns=columns)

    def summary(self) -> str:
        """The measures and the promise, for the terminal."""
        lines = [f"On {len(self.table):,} cases (with 95% intervals):"]
        for name, value, low, high in self.measures_table().to_numpy():
            limits = f" ({low:.3f} to {high:.3f})" if math.isfinite(low) else ""
            lines.append(f"  {value:.3f}{limits}  {name}")
        return "\n".join([*lines, self.promise])

    def _repr_html_(self) -> str:
        return notebook_html([*self.warnings, self.promise, *self.notes], self.measures_table())


def notebook_html(lines: Iterable[str], table: pd.DataFrame | None) -> str:
    """Some sentences above a table, as a notebook shows them."""
    text = "".join(f"<p>{html.escape(line)}</p>" for line in lines if line)
    if table is None:
        return text
    # The class keeps a notebook from reading a user's dollar signs as mathematics.
    rows = table.to_html(max_rows=20, index=False, na_rep="", show_dimensions="truncate")
    return f'<div class="tex2jax_ignore mathjax_ignore">{text}{rows}</div>'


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

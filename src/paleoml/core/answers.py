"""What prediction and evaluation hand back, and how a notebook shows it."""

import html
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from paleoml.core.results import Writer
from paleoml.modelling.guessing import NO_BETTER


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
    taxa
        The genera and species to set in italics on that page, beyond those of the model.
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
    taxa: list[str] = field(default_factory=list)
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

"""Rules that a study states about its inputs, and the findings that come of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    """Something wrong with a file. An error stops training; a warning goes into the report.

    A suite may yield findings of its own, for what no rule can express.
    """

    file: str
    problem: str
    remedy: str
    severity: Severity = "error"

    def __str__(self) -> str:
        return f"{self.file}: {self.problem} {self.remedy}".rstrip()


@dataclass(frozen=True)
class Rule:
    """What every rule has: what to do when it fails, and whether that stops training."""

    remedy: str = field(kw_only=True)
    severity: Severity = field(default="error", kw_only=True)


@dataclass(frozen=True)
class MinRows(Rule):
    """The table has at least `count` rows."""

    count: int


@dataclass(frozen=True)
class ColumnRule(Rule):
    """A rule on one column. `problem` replaces the stock wording of a failure.

    It follows the row and the value, as in "row 4: lat is 95, which *is above 90*".
    """

    column: str
    problem: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Filled(ColumnRule):
    """No cell is empty. The other column rules pass empty cells."""


@dataclass(frozen=True)
class Between(ColumnRule):
    """Every value is finite, and within the bounds that are given, inclusive."""

    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Unique(ColumnRule):
    """No value is repeated."""


@dataclass(frozen=True)
class OneOf(ColumnRule):
    """Every value is in `allowed`, which may come from another file."""

    allowed: Collection[object]


@dataclass(frozen=True)
class Varies(ColumnRule):
    """The column has at least `count` different values."""

    count: int = 2


@dataclass(frozen=True)
class Checked:
    """A table, or a summary of a matrix, raster or meshes, with the rules it must meet.

    The frame's index says where a row is: its row number in the file, or a name, in which case
    `unit` says what is named ("mesh", "band", "site"). Keep frames narrow, as each is hashed.
    """

    file: str
    frame: pd.DataFrame
    rules: Sequence[Rule]
    unit: str = "row"

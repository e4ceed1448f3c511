"""The cells of a wide occurrence table: which columns are taxa, and what their values mean."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.io.occurrences.columns import refuse_cells
from paleoml.io.tables.reader import MISSING_NUMBER, Table
from paleoml.io.tables.sheets import column_key
from paleoml.io.values.names import DOUBTFUL, VERY_DOUBTFUL, parse_name

_PRESENT = ("x", "×", "+", "*", "•", "●", "✓", "✔", "y", "yes", "t", "true", "p", "present")
_ABSENT = (*MISSING_NUMBER, "n", "no", "f", "false", "absent")
_MARKS = dict.fromkeys(_PRESENT, 1.0) | dict.fromkeys(_ABSENT, 0.0)
_DOUBTS = {"?": DOUBTFUL, "x?": DOUBTFUL, "1?": DOUBTFUL, "cf": DOUBTFUL, "cf.": DOUBTFUL}
_DOUBTS |= {"aff": VERY_DOUBTFUL, "aff.": VERY_DOUBTFUL}
_NOT_A_TAXON = re.compile(
    r"(site|locality|loc|cell|grid|sample|row)?(id|no|number|check|code)|index|cell|grid|plot"
    r"|column\d+|unnamed\d+|(grand)?totals?|sum|n(gen|genera|sp|species|taxa)|(species)?richness"
    r"|(elevation|elev|altitude|alt|depth|height)m?|area|year|easting|northing"
    r"|pala?eol(at|on|ng)|npp|bio\d+|mat|map|temp(erature)?|precip(itation)?|rainfall"
    r"|country|region|basin|formation|member|bed|level|layer|unit|zone|mn|notes?|comments?"
)
REMEDY = "is not a presence, a certainty or a count. Write 0 or nothing for an absence."


@dataclass
class Cells:
    """The cells of one column that record something. A value is NaN if it cannot be read."""

    positions: np.ndarray
    values: np.ndarray
    certainty: np.ndarray
    has_gaps: bool


def read_cells(table: Table, column: str) -> Cells:
    """Read numbers, and marks such as ``x``, ``yes`` and ``?``."""
    cells = table.cells[column].array
    texts = [text.casefold() for text in cells.categories.tolist()]
    plain = [float(text) if text.isdecimal() else _MARKS.get(text, np.nan) for text in texts]
    values = np.array(
        [1.0 if text in _DOUBTS else value for text, value in zip(texts, plain, strict=True)]
    )
    if (unread := np.isnan(values)).any():
        values[unread] = table.parse_numbers(pd.Series(cells.categories[unread]), column).to_numpy()
    values[(values < 0) | np.isinf(values)] = np.nan
    positions = np.flatnonzero((values != 0)[cells.codes]).astype(np.int32)
    codes = cells.codes[positions]
    certainty = np.array([_DOUBTS.get(text, 1.0) for text in texts], dtype=np.float32)
    return Cells(positions, values[codes], certainty[codes], len(positions) < len(cells))


def refuse_unread(table: Table, column: str, cells: Cells) -> None:
    """Name the cells that are neither marks nor numbers from zero up."""
    bad = np.zeros(len(table.cells), dtype=bool)
    bad[cells.positions[np.isnan(cells.values)]] = True
    refuse_cells(table, column, bad, REMEDY)


def read_matrix(table: Table, skip: Collection[str]) -> dict[str, Cells]:
    """Read the columns that hold occurrences, leaving out those that describe the rows."""
    columns = {
        column: read_cells(table, column)
        for column in table.columns
        if column not in skip and not _NOT_A_TAXON.fullmatch(column_key(column))
    }
    columns = {name: cells for name, cells in columns.items() if not _is_text(table, name, cells)}
    # These letters may name taxa too, but then hold nothing above 1.
    for name in [name for name in columns if name.lower() in ("x", "y", "n")]:
        if not (columns[name].values <= 1).all():
            del columns[name]
    for departs in (lambda values: values > 1, lambda values: values % 1 > 0):
        odd = {name for name, cells in columns.items() if departs(cells.values).any()}
        if len(odd) <= 0.25 * len(columns):
            measured = {
                name
                for name in odd
                if not columns[name].has_gaps and departs(columns[name].values).mean() > 0.5
            }
            columns = {name: cells for name, cells in columns.items() if name not in measured}
    for name, cells in columns.items():
        refuse_unread(table, name, cells)
    return columns


def _is_text(table: Table, column: str, cells: Cells) -> bool:
    """Tell a column of words or signed measurements from a taxon's with a slip or two."""
    unread = np.isnan(cells.values)
    if not unread.any():
        return False
    has_zeros = "0" in table.cells[column].cat.categories
    return unread.mean() > (0.5 if cells.has_gaps else 0.2) and not (has_zeros and unread.sum() < 5)


def holds_ids(table: Table, column: str) -> bool:
    """Tell whether a first column with an unfamiliar header names the rows."""
    texts, cells = table.text(column), read_cells(table, column)
    if not texts.is_unique or texts.isna().any():
        return bool(np.isnan(cells.values).all() and len(cells.values))
    if np.isnan(cells.values).any() or _NOT_A_TAXON.fullmatch(column_key(column)):
        return True
    if len(texts) < 3 or (cells.values % 1 > 0).any() or parse_name(column).rank == "species":
        return False
    others = (read_cells(table, other).values for other in table.columns[1:20])
    return bool((np.diff(cells.values) > 0).all()) or not any((v > 1).any() for v in others)

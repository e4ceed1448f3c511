"""The cells of an occurrence table, and what their values mean."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError
from paleoml.io.occurrences.columns import refuse_cells
from paleoml.io.tables.reader import Table
from paleoml.io.tables.rows import named_rows
from paleoml.io.tables.sheets import column_key
from paleoml.io.values.missing import MISSING_NUMBER
from paleoml.io.values.names import DOUBTFUL, VERY_DOUBTFUL, looks_latin

Values = Literal["presences", "certainties", "abundances"]

_PRESENT = ("x", "×", "+", "*", "•", "●", "✓", "✔", "y", "yes", "t", "true", "p", "present")
_ABSENT = (*MISSING_NUMBER, "n", "no", "f", "false", "absent")
_MARKS = dict.fromkeys(_PRESENT, 1.0) | dict.fromkeys(_ABSENT, 0.0)
_DOUBTS = {"?": DOUBTFUL, "x?": DOUBTFUL, "1?": DOUBTFUL, "cf": DOUBTFUL, "cf.": DOUBTFUL}
_DOUBTS |= {"aff": VERY_DOUBTFUL, "aff.": VERY_DOUBTFUL}
_ID_HEADER = re.compile(
    r"(site|locality|loc|cell|grid|sample|row|core)?(id|no|number|check|code)\d?"
    r"|index|cell|grid|plot|core|cave|lake|quarry|station|section|rownames?|column\d+|unnamed\d+"
)
# Shares that were rounded for print miss their total by up to this much.
ROUNDING = 0.03


@dataclass
class Cells:
    """The cells of one column that record something. A value is NaN if it cannot be read."""

    positions: np.ndarray
    values: np.ndarray
    certainty: np.ndarray


def read_cells(table: Table, column: str) -> Cells:
    """Read numbers, and marks such as ``x``, ``yes`` and ``?``. Codes such as -999 are blanks."""
    cells = table.encoded(column)
    texts = [text.casefold() for text in cells.categories.tolist()]
    plain = [float(text) if text.isdecimal() else _MARKS.get(text, np.nan) for text in texts]
    values = np.array(
        [1.0 if text in _DOUBTS else value for text, value in zip(texts, plain, strict=True)]
    )
    if (unread := np.isnan(values)).any():
        numbers = pd.Series(cells.categories[unread]).str.removesuffix("%").str.strip()
        values[unread] = table.parse_numbers(numbers, column).to_numpy()
    values[np.isinf(values)] = np.nan
    # 99 and 999 are ordinary counts.
    if (odd := (values < -1) | (values == 9999) | (values == 99999)).any():
        numbers = pd.Series(values)
        values[odd] = table.without_codes(numbers.replace({99: 98, 999: 998}), column).fillna(0)[
            odd
        ]
    positions = np.flatnonzero((values != 0)[cells.codes]).astype(np.int32)
    codes = cells.codes[positions]
    certainty = np.array([_DOUBTS.get(text, 1.0) for text in texts], dtype=np.float32)
    return Cells(positions, values[codes], certainty[codes])


def refuse_unread(table: Table, column: str, positions: np.ndarray, values: np.ndarray) -> None:
    """Name the cells that are neither marks nor numbers from zero up."""
    bad = np.zeros(len(table.rows), dtype=bool)
    bad[positions[~(values >= 0)]] = True
    problem = "is not a presence, a certainty or a count. Write 0 or nothing for an absence."
    refuse_cells(table, column, bad, problem)


def is_id_header(header: str) -> bool:
    """Tell whether a header says that its column holds ids."""
    return bool(_ID_HEADER.fullmatch(column_key(header)))


def holds_ids(table: Table, column: str) -> bool:
    """Tell whether a first column with an unfamiliar header names the rows."""
    texts, cells = table.text(column), read_cells(table, column)
    unread = np.isnan(cells.values)
    if not texts.is_unique or texts.isna().any():
        return bool(len(unread) and unread.mean() > 0.5)
    if unread.any() or is_id_header(column):
        return True
    if len(texts) < 3 or (cells.values % 1 > 0).any() or looks_latin(column):
        return False
    others = (read_cells(table, other).values for other in table.columns[1:20])
    return bool((np.diff(cells.values) > 0).all()) or not any((v > 1).any() for v in others)


def judge_values(file: str, records: pd.DataFrame, stated: str) -> Values:
    """Tell what the ``value`` of the records is. `stated` is the user's ``--values``.

    Shares of a sample add up to no more than one. Certainties add up to more, and are mostly high.
    """
    values = records["value"]
    large, fractional = values > 1, values < 1
    if stated == "abundances":
        return "abundances"
    has_slips = large.mean() < 0.01 and fractional.any() and (values == 1).mean() > 0.05
    if large.any() and (has_slips or stated == "certainties"):
        raise PaleomlError(
            f"{file}, {named_rows(records['row'][large].unique())}: a value is "
            f"{values[large].iloc[0]:g}, where the others are certainties from 0 to 1. Correct "
            "it, or give --values abundances."
        )
    if large.any():
        return "abundances"
    if not fractional.any():
        return "presences"
    if stated == "certainties":
        return "certainties"
    by_site = values.groupby(records["site"], observed=True)
    sums = by_site.sum()[by_site.size() > 1]
    if len(sums) and (sums <= 1 + ROUNDING).mean() > 0.9:
        return "abundances"
    if values.median() >= VERY_DOUBTFUL:
        return "certainties"
    raise PaleomlError(
        f"{file}: the values lie between 0 and 1. They are low for certainties of identification, "
        "but add up to more than 1 at a site, as shares would not. Say which they are with "
        "--values abundances or --values certainties."
    )

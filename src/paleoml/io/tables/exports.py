"""Write tables that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import IO

import pandas as pd

from paleoml.core import limits

_EXCEL_ROWS = 1_048_575

# A spreadsheet runs text that starts like a formula. A bare number or dash is harmless.
_FORMULA = r"\s*[=+\-@]"
_HARMLESS = r"[+-]?(\d+\.?\d*([eE][+-]?\d+)?)?"


def write_csv(table: pd.DataFrame, target: Path | IO[str], *, header: bool = True) -> None:
    """Write UTF-8 CSV without the index, with an apostrophe before text that looks like a formula.

    To write a table in pieces, pass an open file, and ``header=False`` after the first piece.
    """
    _inert(table).to_csv(
        target, index=False, header=header, lineterminator="\n", float_format="%.10g"
    )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a workbook if the name ends in ``.xlsx``, and CSV otherwise."""
    if path.suffix.lower() != ".xlsx":
        write_csv(table, path)
        return
    limits.enforce(path.name, len(table), _EXCEL_ROWS, "rows", "Write CSV instead.")
    _inert(table).to_excel(path, index=False)


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    safe = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _as_text(table.iloc[:, position]))
    safe.columns = pd.Index(_as_text(table.columns.to_series()))
    return safe


def _as_text(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_HARMLESS)
    return text.mask(risky, "'" + text) if risky.any() else text

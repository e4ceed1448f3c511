"""Write tables that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import IO

import pandas as pd

# A spreadsheet runs text that starts like a formula. A bare number or dash is harmless.
_FORMULA = r"\s*[=+\-@]"
_HARMLESS = r"[+-]?(\d+\.?\d*([eE][+-]?\d+)?)?"


def write_csv(table: pd.DataFrame, target: Path | IO[str], *, header: bool = True) -> None:
    """Write UTF-8 CSV without the index, with an apostrophe before text that looks like a formula.

    To write a table in pieces, pass an open file, and ``header=False`` after the first piece.
    """
    safe = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _as_text(table.iloc[:, position]))
    safe.columns = pd.Index(_as_text(table.columns.to_series()))
    safe.to_csv(target, index=False, header=header, lineterminator="\n", float_format="%.10g")


def _as_text(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    risky = text.str.match(_FORMULA) & ~text.str.fullmatch(_HARMLESS)
    return text.mask(risky, "'" + text) if risky.any() else text

"""Write tables that are safe to open in a spreadsheet."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core import limits, parallel
from paleoml.errors import PaleomlError

SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}

_BLOCK_CELLS = 400_000
_BLOCKS_AT_ONCE = 16
_EXCEL_ROWS = 1_048_575
_EXCEL_COLUMNS = 16_384
# XML cannot hold these, and Word puts one in place of a line break.
_CONTROL = "[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|\\x00"

# A spreadsheet runs text that starts like a formula. A bare number or dash is harmless.
_FORMULA = r"\s*[=+\-@]"
_HARMLESS = r"[+-]?(\d+\.?\d*([eE][+-]?\d+)?)?"


def write_csv(table: pd.DataFrame, path: Path, separator: str = ",") -> None:
    """Write UTF-8 CSV with no index, and an apostrophe before text that looks like a formula."""
    n_rows = _BLOCK_CELLS // (table.shape[1] + 1) + 1
    blocks = [table.iloc[start : start + n_rows] for start in range(0, len(table), n_rows)]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(separator.join(_text_fields(table.columns.to_series(), separator)) + "\n")
        for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
            some = blocks[first : first + _BLOCKS_AT_ONCE]
            file.writelines(parallel.run_unpicklable(partial(_lines, separator), some))


def _lines(separator: str, block: pd.DataFrame) -> str:
    """Joining the fields is several times quicker than `to_csv`, which formats cell by cell."""
    columns = [_fields(cells, separator) for _, cells in block.items()]
    # A lone empty cell must not pass for an empty line.
    lines = [separator.join(row) or '""' for row in zip(*columns, strict=True)]
    return "\n".join([*lines, ""])


def _fields(cells: pd.Series, separator: str) -> list[str]:
    if cells.dtype.kind not in "fiub":
        return _text_fields(cells, separator)
    codes, distinct = pd.factorize(cells.array)
    spell = "{:z.10g}".format if cells.dtype.kind == "f" else str
    return _spread(map(spell, np.asarray(distinct).tolist()), codes)


def _text_fields(cells: pd.Series, separator: str) -> list[str]:
    codes, distinct = pd.factorize(cells.astype("str"))
    texts = _as_text(distinct.to_series())
    needs_quotes = texts.str.contains(f'["\n\r{separator}]')
    if needs_quotes.any():
        texts = texts.mask(needs_quotes, '"' + texts.str.replace('"', '""') + '"')
    return _spread(texts.to_numpy(object), codes)


def _spread(distinct: Iterable[str], codes: np.ndarray) -> list[str]:
    """Each row's text. A missing value has the code -1, and so takes the last."""
    return np.array([*distinct, ""], dtype=object)[codes].tolist()


def require_table_suffix(path: Path) -> None:
    """Refuse a name that promises a format which `write_table` does not write."""
    if path.suffix.lower() not in (*SEPARATORS, ".xlsx", ""):
        raise PaleomlError(
            f"paleoml does not write a table as {path.suffix}. In place of {path.name}, give a "
            "name that ends in .csv, .tsv or .xlsx."
        )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a workbook, or text with commas or tabs, as the name's ending says."""
    require_table_suffix(path)
    if path.suffix.lower() != ".xlsx":
        write_csv(table, path, separator=SEPARATORS.get(path.suffix.lower(), ","))
        return
    limits.enforce(path.name, len(table), _EXCEL_ROWS, "rows", "Write CSV instead.")
    limits.enforce(path.name, table.shape[1], _EXCEL_COLUMNS, "columns", "Write CSV instead.")
    with path.open("wb") as file:
        _inert(table).to_excel(file, index=False, engine="openpyxl", freeze_panes=(1, 0))


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    safe = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, _as_text(table.iloc[:, position]))
    safe.columns = pd.Index(_as_text(table.columns.to_series()))
    return safe


def _as_text(cells: pd.Series) -> pd.Series:
    text = cells.astype("str").str.replace(_CONTROL, " ", regex=True)
    risky = text.str.match(_FORMULA)
    if not risky.any():
        return text
    return text.mask(risky & ~text.str.fullmatch(_HARMLESS), "'" + text)

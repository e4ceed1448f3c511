"""The one reader of tables, which takes them as people really save them."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from paleoml.core import limits
from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.tables import delimited, rows, workbooks
from paleoml.io.tables.sheets import Sheet, column_key, side_by_side
from paleoml.io.tables.table import Table

__all__ = ["Table", "read_table"]

_SAMPLE = 1_000
# NOAA's template declares its code in the description above the table.
_STATED_MISSING = re.compile(r"#*\s*missing[ _]values?\s*[:=]\s*(-?\d[\d.]*)\s*$", re.IGNORECASE)


def read_table(
    path: Path | str,
    *,
    expect: Iterable[str] = (),
    sheet: str | None = None,
    most_columns: int = limits.TABLE_COLUMNS,
) -> Table:
    """Read delimited text, a spreadsheet, or a data frame that R saved.

    Titles above the header, empty rows, comments, a row of units, repeated headers and totals
    are left out, and the account says so.

    Parameters
    ----------
    expect
        Every name that a wanted column may have. They help to find the sheet and the header.
    sheet
        The workbook's sheet or the R object, where that is ambiguous.
    most_columns
        A wider table is refused before its rows are read.
    """
    path = Path(path)
    expected = {column_key(name.partition("(")[0]) for name in expect} - {""}
    found = _read_sheet(path, expected, sheet, most_columns)
    if not found.columns or not len(found.columns[0]):
        raise _no_rows(path)
    if found.remarks:
        account.record(
            f"{path.name}: the header is row {found.header_row}; what is above it is not data."
        )
    columns = side_by_side(_tidy_cells, _without_stated_missing(path, found))
    filled = np.array(side_by_side(lambda cells: np.asarray(cells != ""), columns))
    header = _tidy_text(pd.Index(found.header, dtype="str")).tolist()
    numbers = np.arange(filled.shape[1]) + found.header_row + 1
    if _has_row_names(header, filled) and not _may_be_decimals(found, columns, expected):
        header.insert(0, "")
    body = rows.Body(header, columns[: len(header)], filled[: len(header)])
    header, has_second_row = rows.joined_header(body, found.above)
    if header != body.header:
        account.record(f"{path.name}: the header has two rows, which were joined.")
        body.header = header
        filled[:, 0] &= not has_second_row
    if second := rows.second_table(path.name, body, numbers):
        account.record(f"{path.name}: left out a second table, from row {numbers[second[0]]} on.")
        filled[:, second.start :] = False
    left_out = {
        at: why for at, why in rows.other_rows(body, found.widths).items() if at not in second
    }
    keep = np.asarray(filled.any(axis=0))
    keep[list(left_out)] = False
    if not keep.any():
        raise _no_rows(path)
    _refuse_long_rows(path, len(header), numbers[keep & filled[len(header) :].any(axis=0)])
    unit_cells = next((body.row(at) for at, why in left_out.items() if why == "units"), [])
    if not keep.all():
        kept = [_rows_of(cells, keep) for cells in body.columns]
        body = rows.Body(header, kept, body.filled[:, keep])
    if found.widths is not None:
        rows.refuse_short_rows(path.name, body, found.widths[keep], numbers[keep])
    for why in dict.fromkeys(left_out.values()):
        where = rows.named_rows([numbers[at] for at in sorted(left_out) if left_out[at] == why])
        account.record(f"{path.name}: left out {where} ({why}).")
    used = [at for at, title in enumerate(header) if title or body.filled[at].any()]
    names = _distinct_names(header[at] or f"column {at + 1}" for at in used)
    cells = pd.DataFrame(
        {name: body.columns[at] for name, at in zip(names, used, strict=True)},
        index=numbers[keep],
        copy=False,
    )
    unit_row = {name: unit_cells[at] for name, at in zip(names, used, strict=True) if unit_cells}
    return Table(path.name, cells, found.separator, unit_row, found.remarks)


def _read_sheet(path: Path, expected: set[str], sheet: str | None, most_columns: int) -> Sheet:
    if not path.is_file():
        raise PaleomlError(f"There is no file {path}. Check its name and folder.")
    limits.enforce(path.name, path.stat().st_size, limits.TABLE_BYTES, "bytes", "Split the table.")
    with path.open("rb") as file:
        signature = file.read(4)
    # Databases offer text under the name .xls, and workbooks get renamed to .csv.
    if signature in workbooks.WORKBOOK_SIGNATURES or path.suffix.lower() in workbooks.R_SUFFIXES:
        found = workbooks.read_sheet(path, expected, sheet)
        limits.enforce(
            path.name, len(found.header), most_columns, "columns", "Keep those that you need."
        )
        return found
    if signature.startswith(b"\x1f\x8b"):
        raise PaleomlError(f"{path.name} is compressed with gzip. Unpack it first.")
    return delimited.read_delimited(path, expected, most_columns)


def _no_rows(path: Path) -> PaleomlError:
    return PaleomlError(f"{path.name} has no rows of data. Check that it is the right file.")


def _without_stated_missing(path: Path, sheet: Sheet) -> list[pa.ChunkedArray]:
    code = next((found[1] for found in map(_STATED_MISSING.match, sheet.remarks) if found), None)
    if code is None:
        return sheet.columns
    account.record(f"{path.name}: {code} was read as missing, as the file says.")
    spellings = rf"^ *{re.escape(re.sub(r'[.]0*$', '', code))}(\.0*)? *$"
    return [pc.replace_substring_regex(cells, spellings, "") for cells in sheet.columns]


def _tidy_text(values: pd.Index) -> pd.Index:
    if not values.str.isascii().all():
        values = values.str.normalize("NFC").str.replace("[\u200b\ufeff\u00ad]", "", regex=True)
        values = values.str.replace("[\u00a0\u202f\u2009\u3000]", " ", regex=True)
    # Excel's ="007" keeps a leading zero, and our own apostrophe keeps a formula from running.
    values = values.str.replace(r'^="(.*)"$', r"\1", regex=True)
    values = values.str.replace(r"^'([=+@-])", r"\1", regex=True)
    # Control characters are line breaks pasted from Word.
    return values.str.replace(r"(?:[\x01-\x20]|_x000[9ABD]_)+", " ", regex=True).str.strip()


def _tidy_cells(chunks: pa.ChunkedArray) -> ExtensionArray:
    """Encode a column whose values repeat. A long one of measurements is quicker left as text."""
    cells = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    characters = np.frombuffer(cells.buffers()[2], np.uint8)
    lowest, highest = characters.min(initial=ord("0")), characters.max(initial=0)
    is_tidy = lowest > ord("'") and highest <= ord("~")
    if is_tidy and len(cells) > _SAMPLE and len(cells[:_SAMPLE].unique()) > 0.1 * _SAMPLE:
        return pd.array(cells, "str")
    encoded = cells.dictionary_encode()
    codes, distinct = encoded.indices.to_numpy(), pd.Index(pd.array(encoded.dictionary, "str"))
    if not is_tidy:
        recoded, distinct = pd.factorize(_tidy_text(distinct))
        codes = recoded[codes]
    return pd.Categorical.from_codes(codes, distinct, validate=False)


def _rows_of(cells: ExtensionArray, keep: np.ndarray) -> ExtensionArray:
    kept = cells[keep]
    return kept.remove_unused_categories() if isinstance(kept, pd.Categorical) else kept


def _has_row_names(header: list[str], filled: np.ndarray) -> bool:
    """R's write.table() gives every row one cell more than the header."""
    if len(filled) <= len(header) or filled[len(header) + 1 :].any():
        return False
    return bool(filled[0].any()) and np.array_equal(filled[len(header)], filled[0])


def _may_be_decimals(sheet: Sheet, columns: list[ExtensionArray], expected: set[str]) -> bool:
    """Whether the extra cell may come from a decimal comma, as in ``T1,Equus,30,2``."""
    first, last = (pd.Series(columns[at][:50]).astype("str") for at in (0, len(sheet.header)))
    is_named = column_key(sheet.header[0]) in expected and not first.str.fullmatch(r"\d*").all()
    return sheet.separator == "," and is_named and bool(last.str.fullmatch(r"\d*").all())


def _refuse_long_rows(path: Path, width: int, numbers: np.ndarray) -> None:
    if len(numbers):
        raise PaleomlError(
            f"{path.name}, {rows.named_rows(numbers)}: there are more cells than the header's "
            f"{width}. Put quotation marks around values that hold the separator."
        )


def _distinct_names(names: Iterable[str]) -> list[str]:
    seen: dict[str, None] = {}
    copies: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in seen:
            copies[name] = copies.get(name, 1) + 1
            candidate = f"{name} ({copies[name]})"
        seen[candidate] = None
    return list(seen)

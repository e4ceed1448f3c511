"""Find the table inside a text file or a workbook: its separator, sheet and header row."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed, suggestion

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_HEAD_ROWS = 100
_HEAD_BYTES = 4_000_000
_SPARE_COLUMNS = 4
_CELLS_AT_ONCE = 5_000_000


@dataclass
class Sheet:
    """A header and the cells below it, as categorical text indexed by row number."""

    header: list[str]
    body: pd.DataFrame
    separator: str | None = None
    note: str = ""


def column_key(name: str) -> str:
    """A column's name without its letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def read_text_sheet(path: Path, expected: Collection[str]) -> Sheet:
    """Read a delimited text file. `expected` holds the keys of columns that it may have."""
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise PaleomlError(f"{path.name} is not a text table. Save it as CSV (UTF-8) or as .xlsx.")
    content = text.encode()
    del text
    head = content[:_HEAD_BYTES].decode(errors="ignore")
    separators = "\t;,| " if path.suffix.lower() == ".txt" else "\t;,|"
    try:
        splits = {separator: _head_rows(head, separator) for separator in separators}
        separator = max(splits, key=lambda each: _regularity(splits[each], expected, each))
        rows = splits[separator]
        position = _header_position(rows, expected)
        width = max(map(len, rows), default=0)
        limits.enforce(path.name, width, limits.TABLE_COLUMNS, "columns", "Use the long form.")
        body = _categorical_cells(content, separator, width + _SPARE_COLUMNS)
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise PaleomlError(
            f"{path.name} cannot be split into columns ({cause}). Look there for an unclosed "
            "quotation mark, or a separator inside a value."
        ) from error
    body.index += 1
    header = rows[position] if rows else []
    return Sheet(header, body.iloc[position + 1 :], separator)


def read_workbook_sheet(path: Path, expected: Collection[str], wanted: str | None) -> Sheet:
    """Read the wanted sheet of a workbook, or else the one that has the expected columns."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            if wanted is not None:
                names = [name for name in names if column_key(name) == column_key(wanted)]
            if not names:
                hint = suggestion(str(wanted), book.sheet_names)
                raise PaleomlError(f"{path.name} has no sheet {wanted!r}. {hint}")
            merges = path.suffix.lower() != ".ods"
            grids = {
                name: _text_rows(book.get_sheet_by_name(name, load_merged_cells=merges))
                for name in names
            }
    except CalamineError as error:
        raise PaleomlError(
            f"{path.name} cannot be opened as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from error
    name = _choose_sheet(path, grids, expected)
    rows = grids[name]
    position = _header_position(rows[:_HEAD_ROWS], expected)
    body = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype="str").iloc[position + 1 :]
    others = listed((repr(other) for other in grids if other != name and grids[other]), 4)
    note = f"{path.name}: read the sheet {name!r}, and not {others}." if others else ""
    return Sheet(rows[position] if rows else [], body.astype("category"), note=note)


def _categorical_cells(content: bytes, separator: str, width: int) -> pd.DataFrame:
    """Encode a piece at a time: pandas' own categories would turn 007 and 1.200 into numbers."""
    pieces = pd.read_csv(
        io.BytesIO(content),
        sep=separator,
        names=range(width),
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=max(1, _CELLS_AT_ONCE // width),
    )
    encoded: list[list[Any]] = [[] for _ in range(width)]
    for piece in pieces:
        for column, (_, cells) in zip(encoded, piece.items(), strict=True):
            column += pa.chunked_array([cells], pa.large_string()).dictionary_encode().chunks
    kind = pa.dictionary(pa.int32(), pa.large_string())
    return pd.DataFrame(
        {at: pa.chunked_array(encoded.pop(0), kind).to_pandas() for at in range(width)}, copy=False
    )


def _head_rows(head: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        return list(islice(reader, _HEAD_ROWS))
    except csv.Error:
        # Split by the wrong separator, a wide row is one overlong field.
        return []


def _matches(row: Sequence[str], expected: Collection[str]) -> int:
    words = {cell for cell in row if not cell.isdigit()}
    return len({column_key(cell.partition("(")[0]) for cell in words}.intersection(expected))


def _regularity(rows: list[list[str]], expected: Collection[str], separator: str) -> tuple:
    """How well a separator splits the rows: into known columns, then into rows of one width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return (False, 0, False, 0, len(rows))
    known = _matches(rows[_header_position(rows, expected)], expected)
    return (True, known, separator != " ", max(widths.values()), len(rows))


def _header_position(rows: list[list[str]], expected: Collection[str]) -> int:
    """The row with the most expected names, among those wide enough not to be a title."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(filled, default=0)
    wide = [at for at, count in enumerate(filled) if count > 0.6 * widest]
    # A header may leave columns unnamed, but a title does not name two that we know.
    wide += [at for at in range(wide[0] if wide else 0) if _matches(rows[at], expected) > 1]
    return max(sorted(wide), key=lambda at: _matches(rows[at], expected), default=0)


def _text_rows(sheet: Any) -> list[list[str]]:
    def text(cell: object) -> str:
        return f"{cell:.15g}" if isinstance(cell, float) else str(cell)

    rows = [[text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged down several rows, such as a genus beside its specimens, speaks for them all.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _choose_sheet(path: Path, grids: dict[str, list[list[str]]], expected: Collection[str]) -> str:
    headers = {
        name: rows[_header_position(rows[:_HEAD_ROWS], expected)] if rows else []
        for name, rows in grids.items()
    }
    known = {name: _matches(header, expected) for name, header in headers.items()}
    size = {name: sum(sum(map(bool, row)) for row in rows) for name, rows in grids.items()}
    names = [name for name in grids if not _is_copy(name, size)]
    best = max(names, key=lambda name: (known[name], size[name]))
    rivals = [
        name
        for name in names
        if known[name] == known[best]
        and (headers[name] == headers[best] or size[name] > 0.75 * size[best])
    ]
    if len(rivals) > 1 and size[best]:
        raise PaleomlError(
            f"{path.name} has several sheets that could be the table: {listed(map(repr, rivals))}. "
            "Name one with --sheet, or save it as a file of its own."
        )
    return best


def _is_copy(name: str, sizes: dict[str, int]) -> bool:
    """Excel calls a copy of the sheet ``Data`` ``Data (2)``."""
    numbered = re.fullmatch(r"(.+) \(\d+\)", name)
    return numbered is not None and sizes.get(numbered[1]) == sizes[name]

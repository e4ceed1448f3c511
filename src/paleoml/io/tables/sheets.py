"""What the readers of text files and of workbooks share: finding the header among the top rows."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from paleoml.io.values import units

HEAD_ROWS = 100

# Below this many rows, Python takes more of the time than Arrow, and threads would only wait.
_LONG_COLUMN = 20_000
_NUMBER = re.compile(r"\s*[-+−]?[\d.,]*\d([eE][-+]?\d+)?\s*")


@dataclass
class Sheet:
    """A header and the text below it.

    Attributes
    ----------
    columns
        There may be more of these than the header names.
    header_row
        The header's row number, as a spreadsheet shows it.
    remarks
        The lines above the header that hold anything.
    above
        The cells of the row just above the header.
    widths
        How many cells each row had, if they differ.
    """

    header: list[str]
    columns: list[pa.ChunkedArray]
    header_row: int
    remarks: list[str] = field(default_factory=list)
    separator: str | None = None
    above: list[str] = field(default_factory=list)
    widths: np.ndarray | None = None


def side_by_side(read: Callable[[Any], Any], columns: Sequence[Any]) -> list[Any]:
    """Apply `read` to each column, on Arrow's number of threads if the columns are long."""
    if not columns or len(columns[0]) < _LONG_COLUMN:
        return list(map(read, columns))
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return list(threads.map(read, columns))


def column_key(name: str) -> str:
    """A column's name without its letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def bare_key(name: str) -> str:
    """As `column_key`, and without a unit or a remark in brackets."""
    bracket = re.fullmatch(r"(.+?) ?[(\[](?!\d+\)).*[)\]]", name)
    return column_key(bracket[1] if bracket else units.split_header(name)[0])


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def count_known(row: Sequence[str], expected: Collection[str]) -> int:
    """How many of the `expected` column keys a row holds."""
    if not expected:
        return 0
    words = [cell for cell in set(row) if len(cell) < 60 and not is_number(cell)]
    keys = {column_key(re.split(r"[(\[]", cell)[0]) for cell in words}
    return len(keys.intersection(expected))


def header_position(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The first row that is too wide for a title, unless a later one is more like a header."""
    used = [[at for at, cell in enumerate(row) if cell.strip()] for row in rows]
    left = min((places[0] for places in used if places), default=0)
    # R leaves the corner above its row names empty.
    filled = [len(places) + (places[:1] == [left + 1]) for places in used]
    widest = max(filled, default=0)
    if not widest:
        return 0
    wide = [at for at, count in enumerate(filled) if count > 0.6 * widest]
    first = wide[0]
    n_numbers = sum(map(is_number, rows[first]))
    # A header may leave columns unnamed, but a title does not name two that we know.
    candidates = [at for at in range(first) if count_known(rows[at], expected) > 1]
    if n_numbers and first and len(rows[first - 1]) == filled[first - 1] == len(rows[first]) - 1:
        candidates.append(first - 1)
    # Nor does a title reach the last column, above a row of numbers.
    reaches_end = first and filled[first - 1] > 1 and used[first - 1][-1] == used[first][-1]
    if n_numbers > 1 and reaches_end and not any(map(is_number, rows[first - 1])):
        candidates.append(first - 1)
    candidates.append(first)
    for at in wide[1:]:
        # Below a row of data there is no header, whatever words a row holds.
        if sum(map(is_number, rows[at])) > n_numbers:
            break
        if count_known([cell for cell in rows[at] if len(cell) > 1], expected):
            candidates.append(at)
    return max(candidates, key=lambda at: count_known(rows[at], expected))

"""Split a text file into cells: its separator, its comments and its quotation marks."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.tables.sheets import HEAD_ROWS, Sheet, count_known, header_position, is_number
from paleoml.io.values.text import read_utf8

# The description and the first rows are looked for in this much of the file.
_TOP_BYTES = 4_000_000
_HEAD_CHARACTERS = 1_000_000
_SPARE_COLUMNS = 4
# Arrow needs each row to fit in a block, and is quickest with small ones.
_BLOCK_BYTES = 1_000_000
_CELL_BYTES = 1_000
# ASCII's unit separator, which stands for "none" in a file of one column.
_NO_SEPARATOR = "\x1f"
# NOAA starts each line of its description with #, and PANGAEA puts /* */ around its own.
_PREAMBLE = re.compile(r'(?:/\*(?s:.*?)\*/.*\n|"?#.*\n|sep=.\n|[ \t]*\n)*+')
_WHOLE_ROWS_QUOTED = re.compile(r'(?:".*[,;\t].*"\n){2}')


def read_delimited(path: Path, expected: Collection[str], most_columns: int) -> Sheet:
    """Read a delimited text file. `expected` holds the keys of columns that it may have."""
    content = read_utf8(path)
    if b"\r" in content:
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not content.endswith(b"\n"):
        # Ctrl-Z ends a file from DOS.
        content = content.removesuffix(b"\x1a") + b"\n"
    text = content[: content.find(b"\n", _TOP_BYTES) + 1 or None].decode()
    if re.match(r"\s*<(\?xml|!doctype|html|table)", text, re.IGNORECASE):
        raise PaleomlError(f"{path.name} is a web page or XML. Save its table as .xlsx or CSV.")
    start = _PREAMBLE.match(text).end()  # type: ignore[union-attr]
    preamble = text[:start].split("\n")[:-1]
    separator = _choose_separator(text, start, expected)
    if separator == _NO_SEPARATOR and _WHOLE_ROWS_QUOTED.match(text, start):
        # A spreadsheet has opened the file into one column, and saved it again.
        lines = (cells[0] for cells, _ in _records(content.decode(), start, separator))
        text = text[:start] + "\n".join(lines) + "\n"
        content = text.encode()
        separator = _choose_separator(text, start, expected)
    head = _head(text, start, separator)
    rows, above = [cells for cells, _ in head], []
    if header := _commented_header(preamble, rows, separator, expected):
        preamble.pop()
    elif rows:
        position = header_position(rows, expected)
        header, start = head[position]
        above = rows[position - 1] if position else []
        preamble += [" ".join(row).strip() for row in rows[:position]]
    limits.enforce(path.name, len(header), most_columns, "columns", "Keep those that you need.")
    sheet = Sheet(
        header, [], len(preamble) + 1, [line for line in preamble if line], separator, above
    )
    if (offset := len(text[:start].encode())) < len(content):
        _read_body(path, sheet, content, offset, separator)
    return sheet


def _records(
    text: str, start: int, separator: str, width: int = 0, strays: list[int] | None = None
) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and where the next row starts.

    A quotation mark that does not enclose a whole cell is text. So is a pair of them with whole
    rows of `width` cells in between. `strays` collects the places of such rows.
    """
    end_of_cell = re.escape(separator) + "\n"
    pattern = r' *(?:"((?:[^"{0}]++|"")*+)" *?(?=[{1}])|([^{1}]*)).'
    in_line = re.compile(pattern.format("\n", end_of_cell), re.DOTALL)
    over_lines = re.compile(pattern.format("", end_of_cell), re.DOTALL)

    def split(cell: re.Pattern[str], at: int) -> tuple[list[str], int]:
        cells = []
        for found in cell.finditer(text, at):
            cells.append(found[2] if found[1] is None else found[1].replace('""', '"'))
            if found[0][-1] == "\n":
                break
        return cells, found.end()

    def are_whole_rows(at: int, end: int) -> bool:
        while at < end:
            cells, at = split(in_line, at)
            if len(cells) != width and any(cells):
                return False
        return width > 2

    place = 0
    while start < len(text):
        end = text.index("\n", start) + 1
        line = text[start : end - 1]
        if '"' not in line:
            cells = line.split(None if separator == " " else separator)
        else:
            cells, further = split(over_lines, start)
            if further > end and are_whole_rows(start, further):
                cells, further = split(in_line, start)
            if strays is not None and any(c[:1] == '"' and c.count('"') == 1 for c in cells):
                strays.append(place)
            end = further
        yield cells, end
        start, place = end, place + 1


def _head(text: str, start: int, separator: str) -> list[tuple[list[str], int]]:
    head = []
    for cells, end in islice(_records(text, start, separator), HEAD_ROWS):
        head.append((cells, end))
        if end - start > _HEAD_CHARACTERS and len(head) > 10:
            break
    return head


def _choose_separator(text: str, start: int, expected: Collection[str]) -> str:
    """The one that gives known columns, and then rows of one width."""
    if stated := re.match(r"sep=(.)\n", text):
        return stated[1]

    def merit(separator: str) -> tuple[bool, int, bool, int]:
        rows = [cells for cells, _ in _head(text, start, separator) if any(cells)]
        position = header_position(rows, expected)
        known = count_known(rows[position], expected) if rows else 0
        if separator == _NO_SEPARATOR:
            return True, known, False, 0
        widths = Counter(len(row) for row in rows[position:] if len(row) > 1)
        n_alike = max(widths.values(), default=0)
        if separator == " ":
            # Names hold spaces too, so a list of them must not pass for two columns.
            has_numbers = any(is_number(cell) for row in rows for cell in row)
            is_likely = n_alike >= 0.8 * len(rows) - 1 and (has_numbers or known > 1)
            return n_alike > 0 and is_likely and position <= 5, known, False, n_alike
        return 2 * widths.total() > len(rows) - position, known, True, n_alike

    sample = text[start : start + _HEAD_CHARACTERS]
    best = max([*(each for each in "\t;,|" if each in sample), _NO_SEPARATOR], key=merit)
    # Only a comma can belong to the cells of a table that is aligned with spaces.
    return max(best, " ", key=merit) if best in (",", _NO_SEPARATOR) else best


def _commented_header(
    preamble: list[str], rows: list[list[str]], separator: str, expected: Collection[str]
) -> list[str]:
    """The last comment, if it names the columns, as NumPy writes it, or the first is called #."""
    if not preamble or not preamble[-1].lstrip('"').startswith("#"):
        return []
    line = re.sub(r"^#+ ?(?=\w)", "", preamble[-1])
    cells, _ = next(_records(line + "\n", 0, separator))
    if not rows or len(cells) != len(rows[0]) or 2 * sum(map(bool, cells)) <= len(cells):
        return []
    known, known_below = count_known(cells, expected), count_known(rows[0], expected)
    is_above_data = any(map(is_number, rows[0])) and not any(map(is_number, cells))
    return cells if known > known_below or (is_above_data and known == known_below) else []


def _read_body(path: Path, sheet: Sheet, content: bytes, offset: int, separator: str) -> None:
    width, body = len(sheet.header), memoryview(content)[offset:]
    is_quoted = content.find(b'"', offset) >= 0
    if separator != " " and (not is_quoted or _is_well_quoted(body, separator)):
        try:
            sheet.columns = _columns(body, separator, width)
        except pa.ArrowInvalid:
            pass  # Some row has another width.
        else:
            return
    # Arrow reads only regular files, so write one.
    regular, widths, strays = io.StringIO(), [], list[int]()
    writer = csv.writer(regular, lineterminator="\n")
    room = width + _SPARE_COLUMNS
    for cells, _ in _records(str(body, "utf-8"), 0, separator, width, strays):
        widths.append(len(cells))
        if len(cells) > room:
            cells[room - 1 :] = [separator.join(filter(None, cells[room - 1 :]))]
        writer.writerow(cells + [""] * (room - len(cells)))
        if len(widths) * room > limits.TABLE_BYTES:
            raise PaleomlError(f"{path.name} has too many rows for its width. Use the long form.")
    try:
        sheet.columns = _columns(regular.getvalue().encode(), ",", room)
    except pa.ArrowInvalid as error:
        raise PaleomlError(
            f"{path.name} has a row of more than {_BLOCK_BYTES:,} bytes. Remove the column that "
            "holds such long text, or look for an unclosed quotation mark."
        ) from error
    sheet.widths = np.array(widths)
    if strays:
        rows = listed(sheet.header_row + 1 + place for place in strays)
        account.record(f"{path.name}: an unclosed quotation mark in row {rows} was kept as text.")


def _is_well_quoted(body: memoryview, separator: str) -> bool:
    """Whether every quotation mark encloses a whole cell within one line."""
    ends = f"\\x{ord(separator):02x}\\n"
    pattern = f'^(?:(?:"(?:[^"\\n]|"")*"|[^"{ends}]*)[{ends}])*$'
    return bool(pc.match_substring_regex(pa.scalar(body, pa.large_binary()), pattern).as_py())


def _columns(content: bytes | memoryview, separator: str, width: int) -> list[pa.ChunkedArray]:
    names = [str(at) for at in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(
            column_names=names, block_size=max(_BLOCK_BYTES, _CELL_BYTES * width)
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    return list(table.columns)

"""Files that may hold several tables: spreadsheets, and R's saved data."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from defusedxml import ElementTree
from python_calamine import CalamineError, CalamineWorkbook

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.io import account
from paleoml.io.tables.sheets import HEAD_ROWS, Sheet, column_key, count_known, header_position

R_SUFFIXES = (".rda", ".rdata", ".rds")
# A zip archive (.xlsx, .ods), and Microsoft's older compound file (.xls).
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Grid = list[list[str]]

_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_sheet(path: Path, expected: Collection[str], wanted: str | None) -> Sheet:
    """Read the wanted sheet or R object, or else the one that has the expected columns."""
    is_from_r = path.suffix.lower() in R_SUFFIXES
    grids = _r_grids(path) if is_from_r else _workbook_grids(path)
    if wanted is None:
        name = _choose_sheet(path, grids, expected)
        if others := listed((repr(other) for other in grids if other != name and grids[other]), 4):
            account.record(
                f"{path.name}: read the sheet {name!r}, and not {others}. --sheet names another."
            )
    else:
        name = next((each for each in grids if column_key(each) == column_key(wanted)), "")
        if not name:
            raise PaleomlError(f"{path.name} has no sheet {wanted!r}. {suggestion(wanted, grids)}")
    rows = grids[name] or [[]]
    position = 0 if is_from_r else header_position(rows[:HEAD_ROWS], expected)
    columns = [
        pa.chunked_array([cells], pa.string()) for cells in zip(*rows[position + 1 :], strict=True)
    ]
    remarks = [" ".join(row).strip() for row in rows[:position] if any(row)]
    return Sheet(
        rows[position], columns, position + 1, remarks, above=rows[position - 1] if position else []
    )


def _workbook_grids(path: Path) -> dict[str, Grid]:
    try:
        content, ods_merges = path.read_bytes(), None
        if content.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
                limits.enforce(path.name, size, limits.TABLE_BYTES, "bytes", "Save it as CSV.")
                if "content.xml" in archive.namelist():
                    ods_merges = _ods_merges(archive.read("content.xml"))
                else:
                    content = _without_dimensions(archive)
        grids = {}
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=ods_merges is None)
                merges = sheet.merged_cell_ranges if ods_merges is None else ods_merges.get(name)
                grids[name] = _text_rows(sheet.to_python(skip_empty_area=False), merges or [])
        return grids
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise PaleomlError(
            f"{path.name} cannot be opened as a workbook ({error}). Save it again as .xlsx or "
            "CSV, without a password. If it is a zip archive, unpack it."
        ) from error


def _without_dimensions(archive: zipfile.ZipFile) -> bytes:
    """Drop each sheet's optional hint of its size, which calamine refuses in the form ``1:21``."""
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as mended:
        for name in archive.namelist():
            content = archive.read(name)
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                content = re.sub(rb"<(\w+:)?dimension [^>]*/>", b"", content, count=1)
            mended.writestr(name, content)
    return copy.getvalue()


def _ods_merges(content: bytes) -> dict[str, list[Any]]:
    """Each sheet's cells that span rows, which calamine reports only for Excel's formats."""
    if b"number-rows-spanned" not in content:
        return {}
    merges: dict[str, list[Any]] = {}
    for table in ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table"):
        spans, top = merges.setdefault(table.get(f"{_ODS_TABLE}name"), []), 0
        for row in table.iter(f"{_ODS_TABLE}table-row"):
            left = 0
            for cell in row:
                if (height := int(cell.get(f"{_ODS_TABLE}number-rows-spanned", 1))) > 1:
                    spans.append(((top, left), (top + height - 1, left)))
                left += int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
            top += int(row.get(f"{_ODS_TABLE}number-rows-repeated", 1))
    return merges


def _text(cell: object) -> str:
    # A spreadsheet shows 15 digits, which hides the error in 0.1 + 0.2.
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _text_rows(cells: list[list[Any]], merges: list[Any]) -> Grid:
    rows = [[_text(cell) for cell in row] for row in cells]
    # A cell merged down several rows, such as a genus beside its specimens, speaks for them all.
    for (top, left), (bottom, _) in merges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _r_grids(path: Path) -> dict[str, Grid]:
    import rdata

    try:
        with warnings.catch_warnings(action="ignore"):
            if path.suffix.lower() == ".rds":
                objects = {path.stem: rdata.read_rds(path, default_encoding="utf-8")}
            else:
                objects = rdata.read_rda(path, default_encoding="utf-8")
            grids = {name: _frame_rows(frame) for name, frame in _r_frames(objects)}
    except MemoryError:
        raise
    except Exception as error:  # rdata has no error class of its own.
        raise PaleomlError(
            f"{path.name} cannot be read as R data ({error}). Save it with write.csv() instead."
        ) from error
    if not grids:
        raise PaleomlError(f"{path.name} holds no data frame, and no matrix with column names.")
    return grids


def _r_frames(objects: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, pd.DataFrame]]:
    """Data frames, named matrices and named vectors, also in lists such as ``SWAP$spec``."""
    for name, value in objects.items():
        if isinstance(value, pd.DataFrame):
            yield f"{prefix}{name}", value
        elif isinstance(value, dict):
            yield from _r_frames(value, f"{prefix}{name}$")
        elif hasattr(value, "to_pandas") and value.ndim == 2:
            yield f"{prefix}{name}", value.to_pandas()
        elif hasattr(value, "to_pandas") and value.ndim == 1:
            yield f"{prefix}{name}", value.to_pandas().to_frame(name)


def _frame_rows(frame: pd.DataFrame) -> Grid:
    """Row names come first, as write.csv() puts them, unless they only count the rows."""
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    rows = [[_text(cell) for cell in row] for row in [frame.columns.tolist(), *cells]]
    if pd.api.types.is_integer_dtype(frame.index):
        return rows
    names = ["", *map(str, frame.index)]
    return [[name, *row] for name, row in zip(names, rows, strict=True)]


def _choose_sheet(path: Path, grids: dict[str, Grid], expected: Collection[str]) -> str:
    headers = {
        name: rows[header_position(rows[:HEAD_ROWS], expected)] if rows else []
        for name, rows in grids.items()
    }
    known = {name: count_known(header, expected) for name, header in headers.items()}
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

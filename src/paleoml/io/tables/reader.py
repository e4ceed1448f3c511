"""The one reader of tables, which takes them as people really save them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.io import account
from paleoml.io.tables import sheets
from paleoml.io.tables.sheets import column_key
from paleoml.io.values import ages, coordinates, missing, numerals, units
from paleoml.io.values.missing import MISSING_NUMBER, MISSING_TEXT

_UNIT_CELL = re.compile(r"\(.*\)|\[.*\]|units?:?|-|°[NSEW]", re.IGNORECASE)
_TOTAL_CELL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass
class Table:
    """A table's cells as text, with the means to find its columns and read its numbers.

    Attributes
    ----------
    name
        The file's name, for messages.
    cells
        Categorical text without stray spaces, where an empty cell is ``""``. The index is the row
        number that a spreadsheet shows. A repeated header gains `` (2)``, and a column with no
        header is called ``column 3``.
    separator
        The separator of a text file; None for a workbook.
    unit_row
        What a row of units under the header says of each column.
    """

    name: str
    cells: pd.DataFrame
    separator: str | None = None
    unit_row: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        """The column names, as the file spells them."""
        return list(self.cells.columns)

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names, in any case, spacing or punctuation."""
        for name in names:
            found = [name] if name in self.cells else self._by_key.get(column_key(name), [])
            twins = found + [f"{one} (2)" for one in found if f"{one} (2)" in self.cells]
            if any(not self.text(twin).equals(self.text(found[0])) for twin in twins[1:]):
                raise PaleomlError(
                    f"{self.name} has more than one column {name!r}, with different values. "
                    "Rename or remove all but one."
                )
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        """As `find`, but a missing column is an error."""
        found = self.find(*names)
        if found is None:
            hint = suggestion(names[0], self.columns)
            raise PaleomlError(f"{self.name} has no column {names[0]!r}. {hint}")
        return found

    def role(self, names: Sequence[str], mapping: Mapping[str, str]) -> str | None:
        """The column for the standard name ``names[0]``: the user's own, or a usual one."""
        own = [mapping[names[0]]] if names[0] in mapping else []
        return self.find(*own, *names)

    def text(self, column: str) -> pd.Series:
        """A column as text, with NaN for empty cells and for ``NA``, ``\\N`` and the like."""
        values = self._distinct(column, MISSING_TEXT)
        # A spreadsheet or pandas may have turned the id 12 into 12.0.
        if values.dropna().str.fullmatch(r"-?\d+[.,]0").all():
            values = values.str[:-2]
        return self._spread(column, values)

    def unit(self, column: str) -> str:
        """The unit that a column's header or row of units states, or else its cells' commonest."""
        stated = units.parse(self.unit_row.get(column, "")) or units.split_header(column)[1]
        if stated:
            return stated
        _, written = self._split(column, units.split_cell)
        used = self._spread(column, written.mask(written == "")).mode()
        return str(used.iloc[0]) if len(used) else ""

    def numbers(self, column: str, *, strict: bool = True, positive: bool = False) -> pd.Series:
        """A column as floats in its own `unit`, with NaN for empty cells and codes such as -999.

        A cell that is not a number is an error that names it, or NaN if not `strict`.
        `positive` says that the quantity cannot be negative, so that -1 and -9 are codes too.
        """
        values, written = self._numbers(column, units.split_cell, strict, positive)
        for other in sorted(set(written.unique()) - {""}):
            rows = (written == other).to_numpy()
            values[rows] = self.convert(values[rows].to_numpy(), column, other, self.unit(column))
        return self._spread(column, values)

    def quantities(
        self, column: str, unit: str, *, strict: bool = True, positive: bool = False
    ) -> pd.Series:
        """As `numbers`, converted to `unit`. A column that states no unit is taken to be in it."""
        values = self.numbers(column, strict=strict, positive=positive)
        converted = self.convert(values.to_numpy(), column, self.unit(column) or unit, unit)
        return pd.Series(converted, index=values.index, name=column)

    def convert(self, values: np.ndarray, column: str, unit: str, to: str) -> np.ndarray:
        """Convert values taken from `column`, and say so in the account."""
        converted = units.convert(values, unit, to, f"{self.name}: {column}")
        if converted is not values:
            account.record(f"{self.name}: {column} was converted from {unit} to {to}.")
        return np.asarray(converted)

    def age_unit(self, column: str) -> str:
        """The unit of age that a column states anywhere, or ``""``. An unknown one is an error."""
        below = self.unit_row.get(column, "").strip("()[]-")
        header = f"{column} ({below})" if below else column
        if unknown := ages.unknown_unit(header):
            raise PaleomlError(
                f"{self.name}: {column} is in {unknown!r}, which is not a known unit of age. "
                "Give it in Ma, ka or years BP, and say which in the header, as in 'age (ka)'."
            )
        stated = ages.parse_unit(header)
        if stated:
            return stated
        _, written = self._split(column, ages.split_cell)
        used = self._spread(column, written.mask(written == "")).mode()
        return str(used.iloc[0]) if len(used) else ""

    def ages_ma(self, column: str, *, assumed: str = "Ma", strict: bool = True) -> pd.Series:
        """A column of ages in millions of years. Its unit is `assumed` if it states none."""
        unit = self.age_unit(column) or ages.parse_unit(assumed)
        if not unit:
            raise PaleomlError(f"{assumed!r} is not a known unit of age. Give Ma, ka or years.")
        values, written = self._numbers(column, ages.split_cell, strict, False)
        written = written.mask(written == "", unit)
        for each in sorted(set(written[values.notna()]) - {"Ma"}):
            rows = (written == each).to_numpy()
            values[rows] = ages.to_ma(values[rows].to_numpy(), each)
            account.record(f"{self.name}: {column} was converted from {each} to Ma.")
        self._refuse(
            column,
            values > ages.EARTH_MA,
            f"in {unit} is older than the Earth. State the unit in the header, as in "
            f"'{column} (years BP)'",
        )
        return self._spread(column, values)

    def degrees(self, column: str, axis: coordinates.Axis | None = None) -> pd.Series:
        """A column of coordinates as decimal degrees, with south and west negative.

        Plain numbers are not checked against the globe, since they may be metres.
        """
        texts = self._distinct(column, MISSING_NUMBER)
        # No coordinate in degrees has a thousands mark.
        plain = numerals.tidy(texts.dropna())
        values = numerals.parse(plain, None).reindex(texts.index)
        if values.abs().median() > coordinates.LIMITS["lon"]:
            values = self.parse_numbers(texts, column)
        codes = missing.find_codes(values.to_numpy())
        codes = [code for code in codes if abs(code) > coordinates.LIMITS[axis or "lon"]]
        spelled = texts[values.isna()].dropna()
        values = self._mask_codes(values, column, codes)
        header = f"{column} {self.unit_row.get(column, '')}"
        if axis and coordinates.header_sign(header, axis) < 0 and not (values < 0).any():
            account.record(f"{self.name}: {column} counts south or west, so it was made negative.")
            values = -values
        for at, text in spelled.items():
            try:
                values[at] = coordinates.parse_degrees(text, axis)
            except ValueError as reason:
                self._refuse(column, texts == text, str(reason))
        return self._spread(column, values)

    def without_codes(self, values: pd.Series, column: str, *, positive: bool = False) -> pd.Series:
        """Numbers taken from `column`, with NaN for codes such as -999, which the account names."""
        codes = missing.find_codes(values.to_numpy(), positive=positive)
        return self._mask_codes(values, column, codes)

    def _mask_codes(self, values: pd.Series, column: str, codes: list[float]) -> pd.Series:
        if not codes:
            return values
        account.record(
            f"{self.name}: in {column}, {listed(f'{code:.10g}' for code in codes)} was read as "
            "a code for a missing value."
        )
        return values.mask(values.isin(codes))

    def _numbers(
        self, column: str, split: Callable[[str], tuple[str, str]], strict: bool, positive: bool
    ) -> tuple[pd.Series, pd.Series]:
        """The number and the unit of each distinct cell."""
        texts, written = self._split(column, split)
        values = self.parse_numbers(texts, column)
        if strict:
            problem = "is not a number. Correct it, or leave the cell empty"
            self._refuse(column, texts.notna() & values.isna(), problem)
        return self.without_codes(values, column, positive=positive).copy(), written

    def _split(
        self, column: str, split: Callable[[str], tuple[str, str]]
    ) -> tuple[pd.Series, pd.Series]:
        texts = self._distinct(column, MISSING_NUMBER)
        written = pd.Series("", index=texts.index, dtype="str")
        marked = texts.str.contains(r"\d.*[^\d.,]").to_numpy()
        if marked.any():
            numbers, found = zip(*map(split, texts[marked].tolist()), strict=True)
            texts[marked], written[marked] = list(numbers), list(found)
        return texts, written

    def _refuse(self, column: str, is_bad: pd.Series, problem: str) -> None:
        """Name the rows whose distinct cell `is_bad`, if there are any."""
        if is_bad.any():
            cells = self.cells[column][self._spread(column, is_bad)]
            raise PaleomlError(
                f"{self.name}, {'rows' if len(cells) > 1 else 'row'} {listed(cells.index)}: "
                f"{column} is {listed(map(repr, cells.unique()), 3)}, which {problem}."
            )

    def parse_numbers(self, texts: pd.Series, column: str) -> pd.Series:
        """Text taken from `column` as floats, with NaN for what is not a number.

        Whether ``1,234`` has a decimal or a thousands mark is settled by the other values, then by
        the rest of the table. Where nothing settles it, that is an error.
        """
        tidy = numerals.tidy(texts.dropna().astype("str"))
        return numerals.parse(tidy, self._decimal_mark(tidy, column)).reindex(texts.index)

    def _decimal_mark(self, texts: pd.Series, column: str) -> numerals.Mark | None:
        doubtful = numerals.ambiguous(texts, ",")
        # Only files from decimal-comma countries group thousands with points.
        if self.separator not in (None, ",") or (self.separator and texts.str.contains(",").any()):
            doubtful |= numerals.ambiguous(texts, ".")
        if not doubtful.any():
            return None
        marks = numerals.decimal_marks(texts) or set(self._table_marks)
        if len(marks) == 1:
            # A workbook's true numbers always come with a point, whatever its text cells have.
            return marks.pop() if self.separator or "." in marks else None
        example = texts[doubtful].iloc[0]
        if not texts[doubtful].str.contains(",").any() and (marks or self.separator != ";"):
            return "."
        raise PaleomlError(
            f"{self.name}: in {column}, {example!r} could have a decimal mark or a thousands mark. "
            "Save the column without thousands marks, and with a point for decimals."
        )

    @cached_property
    def _table_marks(self) -> set[numerals.Mark]:
        samples = [cells.cat.categories[:500].to_series() for _, cells in self.cells.items()]
        return numerals.decimal_marks(numerals.tidy(pd.concat(samples, ignore_index=True)))

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        """Columns by key, then by key without a unit."""
        exact: dict[str, list[str]] = {}
        bare: dict[str, list[str]] = {}
        for column in self.columns:
            exact.setdefault(column_key(column), []).append(column)
            bracket = re.fullmatch(r"(.+?) ?[(\[]\D.*[)\]]", column)
            name = bracket[1] if bracket else units.split_header(column)[0]
            bare.setdefault(column_key(name), []).append(column)
        return bare | exact

    def _distinct(self, column: str, missing: Sequence[str]) -> pd.Series:
        values = pd.Series(self.cells[column].cat.categories, dtype="str")
        return values.mask(values.str.lower().isin(missing))

    def _spread(self, column: str, distinct: pd.Series) -> pd.Series:
        codes = self.cells[column].array.codes
        return pd.Series(distinct.array.take(codes), index=self.cells.index, name=column)


def read_table(path: Path | str, *, expect: Iterable[str] = (), sheet: str | None = None) -> Table:
    """Read a CSV, other delimited text or Excel file.

    Titles above the header, empty rows, comment lines, a row of units, repeated headers and a
    closing row of totals are left out.

    Parameters
    ----------
    expect
        Every name that a wanted column may have. They help to find the sheet and the header.
    sheet
        The workbook's sheet, where that is ambiguous.
    """
    path = Path(path)
    if not path.is_file():
        raise PaleomlError(f"There is no file {path}. Check its name and folder.")
    limits.enforce(path.name, path.stat().st_size, limits.TABLE_BYTES, "bytes", "Split the table.")
    expected = {column_key(name.partition("(")[0]) for name in expect} - {""}
    if path.suffix.lower() in sheets.WORKBOOK_SUFFIXES:
        found = sheets.read_workbook_sheet(path, expected, sheet)
    else:
        found = sheets.read_text_sheet(path, expected)
    header = _tidy_text(pd.Index(found.header, dtype="str")).tolist()
    columns = [_tidy_cells(cells.array) for _, cells in found.body.items()]
    filled = [(cells != "") for cells in columns]
    header = _fit_header(path, header, filled, found.body.index)
    kept = [at for at, title in enumerate(header) if title or filled[at].any()]
    cells = pd.DataFrame({at: columns[at] for at in kept}, index=found.body.index)
    n_filled = sum((filled[at] for at in kept), np.zeros(len(cells), dtype=int))
    cells, notes, unit_cells = _data_rows(cells, [header[at] for at in kept], n_filled)
    if cells.empty:
        raise PaleomlError(f"{path.name} has no rows of data. Check that it is the right file.")
    cells.columns = pd.Index(_distinct_names(header[at] or f"column {at + 1}" for at in kept))
    for note in [found.note] * bool(found.note) + [f"{path.name}: {note}" for note in notes]:
        account.record(note)
    return Table(path.name, cells, found.separator, dict(zip(cells, unit_cells, strict=False)))


def _tidy_text(values: pd.Index) -> pd.Index:
    if not values.str.isascii().all():
        values = values.str.normalize("NFC").str.replace("[\u200b\ufeff]", "", regex=True)
        values = values.str.replace("[\u00a0\u202f\u2009]", " ", regex=True)
    return values.str.replace(r"[ \t\r\n]+", " ", regex=True).str.strip()


def _tidy_cells(cells: pd.Categorical) -> pd.Categorical:
    used = np.bincount(cells.codes, minlength=len(cells.categories)) > 0
    values = cells.categories[used].astype("str")
    if len(values) > 20 or not all(value.isdecimal() or not value for value in values.tolist()):
        values = _tidy_text(values)
    codes, distinct = pd.factorize(values)
    recoded = np.zeros(len(used), dtype=cells.codes.dtype)
    recoded[used] = codes
    return pd.Categorical.from_codes(recoded[cells.codes], distinct, validate=False)


def _fit_header(path: Path, header: list[str], filled: list, rows: pd.Index) -> list[str]:
    """Refuse rows that are longer than the header, unless all start with R's row names."""
    beyond = filled[len(header) :]
    if not any(cells.any() for cells in beyond):
        return header
    if np.array_equal(beyond[0], filled[0]) and not any(cells.any() for cells in beyond[1:]):
        return ["", *header]
    raise PaleomlError(
        f"{path.name}, row {listed(rows[np.any(beyond, axis=0)])}: there are more cells than the "
        f"header's {len(header)}. Put quotation marks around values that hold the separator."
    )


def _data_rows(
    cells: pd.DataFrame, header: list[str], n_filled: np.ndarray
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Leave out the rows that are not data, and say which."""
    keep = n_filled > 0
    if not keep.any():
        return cells.iloc[:0], [], []
    first = cells.iloc[:, 0].array
    left_out: dict[int, str] = {}
    if len(header) > 1:
        is_remark = first.categories.str.match(r"#|[-=_*`]{3,}$")[first.codes] & (n_filled == 1)
        left_out |= dict.fromkeys(np.flatnonzero(is_remark), "a comment")
        repeats = np.flatnonzero(first == header[0])
        repeats = repeats[(cells.iloc[repeats].to_numpy() == header).all(axis=1)]
        left_out |= dict.fromkeys(repeats, "the header again")
    top, bottom = np.flatnonzero(keep)[[0, -1]]
    top_cells = [cell for cell in cells.iloc[top] if cell]
    unit_cells = []
    below = cells.iloc[top + 1 : top + 20, (cells.iloc[top] != "").to_numpy()].to_numpy().ravel()
    has_numbers = any(cell[-1:].isdigit() for cell in below)
    if all(map(_is_unit, top_cells)) and len(header) > 1 and has_numbers:
        left_out[top] = "units"
        unit_cells = cells.iloc[top].tolist()
    if _TOTAL_CELL.fullmatch(next(cell for cell in cells.iloc[bottom] if cell)):
        left_out[bottom] = "totals"
    keep[list(left_out)] = False
    notes = [
        f"left out row {listed(cells.index[at] for at in left_out if left_out[at] == why)} ({why})."
        for why in dict.fromkeys(left_out.values())
    ]
    if not keep.all():
        cells = cells[keep].apply(lambda column: column.cat.remove_unused_categories())
    return cells, notes, unit_cells


def _is_unit(cell: str) -> bool:
    return bool(_UNIT_CELL.fullmatch(cell) or units.parse(cell) or ages.parse_unit(cell))


def _distinct_names(names: Iterable[str]) -> list[str]:
    seen: dict[str, None] = {}
    for name in names:
        candidate, copy = name, 1
        while candidate in seen:
            copy += 1
            candidate = f"{name} ({copy})"
        seen[candidate] = None
    return list(seen)

"""A table's cells, read as text, numbers, quantities, ages or coordinates."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.io import account
from paleoml.io.tables.rows import named_rows
from paleoml.io.tables.sheets import bare_key, column_key, side_by_side
from paleoml.io.values import ages, coordinates, missing, numerals, units
from paleoml.io.values.missing import MISSING_NUMBER, MISSING_TEXT

# The rows that are looked at for a decimal mark.
_SAMPLE = 200
_MAY_HAVE_UNIT = rf"\d.*[^\d.,]|^{ages.ABOUT}\d"


class Table:
    """A table's cells as text, with the means to find its columns and read its values.

    Parameters
    ----------
    name
        The file's name, for messages.
    texts
        Plain or categorical text without stray spaces, where an empty cell is ``""``. The index
        is the row number that a spreadsheet shows. A repeated header gains `` (2)``, and a column
        with no header is called ``column 3``.
    separator
        The separator of a text file; None for a workbook.
    unit_row
        What a row of units under the header says of each column.
    remarks
        The lines above the header, such as a title or NOAA's description.
    """

    def __init__(
        self,
        name: str,
        texts: pd.DataFrame,
        separator: str | None = None,
        unit_row: Mapping[str, str] | None = None,
        remarks: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.texts = texts
        self.separator = separator
        self.unit_row = dict(unit_row or {})
        self.remarks = list(remarks)
        self._encoded: dict[str, pd.Categorical] = {}

    @property
    def rows(self) -> pd.Index:
        """The row numbers that a spreadsheet shows."""
        return self.texts.index

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every column as categorical text. For many measurements this is slower than reading."""
        encoded = {column: self.encoded(column) for column in self.texts}
        return pd.DataFrame(encoded, index=self.rows, copy=False)

    def with_texts(self, texts: pd.DataFrame) -> "Table":
        """The same file's table with other rows or columns, keeping its units and remarks."""
        return Table(self.name, texts, self.separator, self.unit_row, self.remarks)

    def encoded(self, column: str) -> pd.Categorical:
        """One column as its distinct texts, and each row's place among them."""
        if column not in self._encoded:
            cells = self.texts[column].array
            if not isinstance(cells, pd.Categorical):
                cells = pd.Categorical.from_codes(*cells.factorize(), validate=False)
            self._encoded[column] = cells
        return self._encoded[column]

    @property
    def columns(self) -> list[str]:
        """The column names, as the file spells them."""
        return list(self.texts.columns)

    def find(self, *names: str) -> str | None:
        """The column that has the first of these names, in any case, spacing or punctuation."""
        for name in names:
            found = [name] if name in self.texts else self._by_key.get(column_key(name), [])
            twins = found + [f"{one} (2)" for one in found if f"{one} (2)" in self.texts]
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
        return stated or self._commonest_unit(column, units.split_cell)

    def numbers(self, column: str, *, strict: bool = True, positive: bool = False) -> pd.Series:
        """A column as floats in its own `unit`, with NaN for empty cells and codes such as -999.

        A cell that is not a number is an error that names it, or NaN if not `strict`.
        `positive` says that the quantity cannot be negative, so that -1 and -9 are codes too.
        """
        values = self.plain_numbers(column)
        if values is not None:
            return self.without_codes(values, column, positive=positive)
        values, written = self._numbers(column, units.split_cell, strict, positive)
        for other in sorted(set(written.unique()) - {""}):
            rows = (written == other).to_numpy()
            values[rows] = self.convert(values[rows].to_numpy(), column, other, self.unit(column))
        return self._spread(column, values)

    def plain_numbers(self, column: str) -> pd.Series | None:
        """A column as floats, codes and all, if it holds nothing but bare numbers and gaps."""
        if self.texts[column].dtype != "category":
            values = self._measurements[column]
            return None if values is None else pd.Series(values, self.rows, name=column)
        values = numerals.plain(pd.Series(self.encoded(column).categories))
        return None if values is None else self._spread(column, pd.Series(values))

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
        return ages.parse_unit(header) or self._commonest_unit(column, ages.split_cell)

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
        values = self._spread(column, values)
        return self._with_neighbours(values, column, axis) if axis else values

    def _with_neighbours(self, values: pd.Series, column: str, axis: coordinates.Axis) -> pd.Series:
        """Add the minutes, seconds and hemisphere, where they have the next columns."""
        following, used = self.columns[self.columns.index(column) + 1 :], []
        size, is_negative = values.abs(), np.signbit(values)
        # After "lat_deg", a bare "min" will do. After "lat", it may be a minimum.
        prefix = "(l[aon][a-z]*)?" if "deg" in column.lower() else "(l[aon][a-z]*)"
        for part, per_degree in (("min(ute)?s?", 60), ("sec(ond)?s?", 3600)):
            if not following or not re.fullmatch(prefix + part, column_key(following[0])):
                break
            numbers = self.numbers(following[0], strict=False).fillna(0)
            if (values % 1 > 0).any() or not numbers.between(0, 60).all():
                break
            size += numbers / per_degree
            used.append(following.pop(0))
        if following:
            sides = self.text(following[0]).str.upper().str.rstrip(".")
            positive, negative = coordinates.SIDES[axis]
            if sides.isin(negative).any() and sides.dropna().isin(positive + negative).all():
                is_negative |= sides.isin(negative)
                used.append(following[0])
        if not used:
            return values
        account.record(f"{self.name}: {column} was read together with {listed(used)}.")
        return size.mask(is_negative, -size)

    def without_codes(self, values: pd.Series, column: str, *, positive: bool = False) -> pd.Series:
        """Numbers taken from `column`, with NaN for codes such as -999, which the account names."""
        codes = missing.find_codes(values.to_numpy(), positive=positive)
        return self._mask_codes(values, column, codes)

    def _mask_codes(self, values: pd.Series, column: str, codes: list[float]) -> pd.Series:
        if not codes:
            return values
        reading = "were read as codes" if len(codes) > 1 else "was read as a code"
        account.record(
            f"{self.name}: in {column}, {listed(f'{code:.10g}' for code in codes)} {reading} "
            "for a missing value."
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
        marked = texts.str.contains(_MAY_HAVE_UNIT).to_numpy()
        if marked.any():
            numbers, found = zip(*map(split, texts[marked].tolist()), strict=True)
            texts[marked], written[marked] = list(numbers), list(found)
        return texts, written

    def _commonest_unit(self, column: str, split: Callable[[str], tuple[str, str]]) -> str:
        if self.plain_numbers(column) is not None:
            return ""
        _, written = self._split(column, split)
        if not (written != "").any():
            return ""
        return str(self._spread(column, written.mask(written == "")).mode().iloc[0])

    def _refuse(self, column: str, is_bad: pd.Series, problem: str) -> None:
        """Name the rows whose distinct cell `is_bad`, if there are any."""
        if is_bad.any():
            cells = self.texts[column][self._spread(column, is_bad)]
            raise PaleomlError(
                f"{self.name}, {named_rows(cells.index)}: "
                f"{column} is {listed(map(repr, cells.unique()), 3)}, which {problem}."
            )

    def parse_numbers(self, texts: pd.Series, column: str) -> pd.Series:
        """Text taken from `column` as floats, with NaN for what is not a number.

        Whether ``1,234`` has a decimal or a thousands mark is settled by the other values, then by
        the rest of the table. Where nothing settles it, that is an error.
        """
        values = numerals.plain(texts.astype("str"))
        if values is not None:
            return pd.Series(values, index=texts.index, name=texts.name, copy=False)
        tidy = numerals.tidy(texts.dropna().astype("str"))
        return numerals.parse(tidy, self._decimal_mark(tidy, column)).reindex(texts.index)

    @cached_property
    def _measurements(self) -> dict[str, np.ndarray | None]:
        """The long columns of varied values as `numerals.plain` reads them."""
        texts = {name: cells for name, cells in self.texts.items() if cells.dtype != "category"}
        return dict(zip(texts, side_by_side(numerals.plain, list(texts.values())), strict=True))

    def _decimal_mark(self, texts: pd.Series, column: str) -> numerals.Mark | None:
        doubtful = numerals.ambiguous(texts, ",")
        # A workbook's true numbers always come with a point, whatever its text cells have. Only
        # text ends in a spare zero, or has both marks.
        is_text = self.separator is not None or texts.str.contains(r"\.\d\d0$|\.\d+,").any()
        if is_text:
            doubtful |= numerals.ambiguous(texts, ".")
        if not doubtful.any():
            return None
        marks = numerals.decimal_marks(texts) or set(self._table_marks)
        if len(marks) == 1:
            return marks.pop() if is_text or "." in marks else None
        example = texts[doubtful].iloc[0]
        if not texts[doubtful].str.contains(",").any() and (marks or self.separator != ";"):
            return "."
        raise PaleomlError(
            f"{self.name}: in {column}, {example!r} could have a decimal mark or a thousands mark. "
            "Save the column without thousands marks, and with a point for decimals."
        )

    @cached_property
    def _table_marks(self) -> set[numerals.Mark]:
        top = self.texts.iloc[:_SAMPLE].astype("str")
        texts = pd.concat([top[column] for column in top], ignore_index=True).drop_duplicates()
        texts = numerals.tidy(texts.str.replace(r" [^\d ].*", "", regex=True))
        if self.separator != ";":
            # "0,1" may list two character states.
            texts = texts[~texts.str.fullmatch(r"\d,\d")]
        return numerals.decimal_marks(texts)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        """Columns by key, then by key without a unit."""
        exact: dict[str, list[str]] = {}
        bare: dict[str, list[str]] = {}
        for column in self.columns:
            exact.setdefault(column_key(column), []).append(column)
            bare.setdefault(bare_key(column), []).append(column)
        return bare | exact

    def _distinct(self, column: str, missing: Sequence[str]) -> pd.Series:
        values = pd.Series(self.encoded(column).categories, dtype="str")
        return values.mask(values.str.lower().isin(missing))

    def _spread(self, column: str, distinct: pd.Series) -> pd.Series:
        codes = self.encoded(column).codes
        return pd.Series(distinct.array.take(codes), index=self.rows, name=column)

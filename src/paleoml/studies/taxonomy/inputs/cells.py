"""What the cells of a trait table mean, as taxonomists write them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io.tables.reader import MISSING_NUMBER, Table
from paleoml.io.values.numerals import UNITS

ID_NAMES = ["id", "specimen id", "specimen", "specimen number", "specimen no", "catalog number"]
ID_NAMES += ["catalogue number", "sample id", "sample"]

NOT_KNOWN = {*MISSING_NUMBER, "??", "???", "--", "unknown", "missing", "not preserved"} - {"none"}
NOT_KNOWN |= {"-999", "-9999", "-999.0", "-9999.0"}
INAPPLICABLE = {"/", "inapplicable", "not applicable"}
# In a column of characters these are ordinary states.
_NOTHING_TO_MEASURE = INAPPLICABLE | {"x", "absent", "none"}

MEANINGS = {
    "approximate": "read as the number",
    "range": "read as its midpoint",
    "limit": "read as the limit itself",
    "inapplicable": "nothing to measure, which is kept as a character of its own",
    "unreadable": "not a number, so read as not known",
}

_POLYMORPHISM = re.compile(r"[(\[]\d{2,}[)\]]")
_NUMBER = r"(?:\d[\d.,]*|[.,]\d+)"
_ANNOTATED = re.compile(
    r"(?P<before>(?:[~≈?(\[ ]|ca?\.|ca|approx\.?|about|est\.?)*)(?P<above>[<>≤≥]=?)? ?"
    rf"(?P<low>-?{_NUMBER})(?:\?? ?(?:-|to|or) ?(?P<high>{_NUMBER})| ?(?:±|\+/-) ?{_NUMBER})?"
    rf" ?(?P<unit>{UNITS})?(?P<plus>\+)?(?P<after>[?*)\] ]*(?:est\.?|\(\D*\))?)",
    re.IGNORECASE,
)


@dataclass
class Measurements:
    """A column read as numbers: each cell's value and meaning, and the units written in it."""

    values: np.ndarray
    meanings: pd.Categorical
    units: set[str]

    def require_one_unit(self, file: str, column: str) -> None:
        """Refuse a column whose cells name different units."""
        if len(self.units) > 1:
            raise PaleomlError(
                f"{file}: {column} mixes the units {listed(sorted(self.units))}. "
                "Convert it to one unit."
            )


def read_measurements(table: Table, column: str) -> Measurements:
    """Read a column of numbers, some of them approximate, ranges, limits or inapplicable.

    A meaning is ``exact``, ``missing`` or a key of `MEANINGS`.
    """
    cells = table.cells[column].array
    texts = cells.categories.astype("str")
    # Meaning, number, upper end and unit. Most cells are bare numbers, and need no closer look.
    parts = np.full((len(texts), 4), None, dtype=object)
    parts[:, 0], parts[:, 1] = "exact", texts
    marked = np.flatnonzero(~texts.str.fullmatch(r"[\d.]*\d"))
    for at, text in zip(marked, texts[marked].tolist(), strict=True):
        parts[at] = _take_apart(text)
    meanings, lows, highs, units = parts.T
    ranges = np.flatnonzero(meanings == "range")
    # Parsed together, so that one decimal mark holds for the whole column.
    ends = pd.Series(np.concatenate([lows, highs[ranges]]), dtype="str")
    values, high = np.split(table.parse_numbers(ends, column).to_numpy(copy=True), [len(texts)])
    values[ranges] = (values[ranges] + high) / 2
    values[np.abs(values) > 1e30] = np.nan
    # Among one-digit codes, "(01)" and "[12]" list several states.
    several = [at for at in marked if _POLYMORPHISM.fullmatch(texts[at])]
    if (
        0 < len(several) < len(texts)
        and np.isin(np.nan_to_num(np.delete(values, several)), range(10)).all()
    ):
        values[several] = np.nan
    meanings[np.isnan(values) & pd.notna(lows)] = "unreadable"
    meaning = pd.Categorical(meanings)[cells.codes]
    return Measurements(values[cells.codes], meaning, set(filter(None, units[marked])))


def _take_apart(text: str) -> tuple[str, str | None, str | None, str]:
    """A cell's meaning, its number, the upper end if it is a range, and its unit."""
    word = text.lower()
    if word in NOT_KNOWN:
        return "missing", None, None, ""
    if word.rstrip("?") in _NOTHING_TO_MEASURE:
        return "inapplicable", None, None, ""
    if not (parts := _ANNOTATED.fullmatch(re.sub("[−–—‐]", "-", word))):
        return "exact", text, None, ""
    if parts["above"] or parts["plus"]:
        meaning = "limit"
    elif parts["high"]:
        meaning = "range"
    else:
        meaning = "approximate" if parts["before"] or parts["after"] else "exact"
    return meaning, parts["low"], parts["high"], parts["unit"] or ""


def read_states(table: Table, column: str, *, dash_is_state: bool) -> pd.Series:
    """Read a column of character states, with NaN for those that are not known.

    A question mark beside a state is dropped, and ``1.0`` is the state ``1``.
    """
    cells = table.cells[column].array
    states = [_state(text, dash_is_state) for text in cells.categories.tolist()]
    return pd.Series(pd.array(states, dtype="str").take(cells.codes), index=table.cells.index)


def _state(text: str, dash_is_state: bool) -> str | None:
    state = re.sub(r"^(\d+)[.,]0+$", r"\1", text.strip("? "))
    if state in ("-", "−", "–", "—"):
        return "-" if dash_is_state else None
    if state.lower() in INAPPLICABLE:
        return "inapplicable"
    return None if state.lower() in NOT_KNOWN else state


def read_ids(table: Table, column: str | None) -> np.ndarray:
    """Each row's id, or else its row number."""
    rows = "row " + table.cells.index.to_series().astype("str")
    return (table.text(column).fillna(rows) if column else rows).to_numpy(dtype=object)

"""What the cells of a trait table mean, as taxonomists write them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.io.tables.reader import Table
from paleoml.io.values import missing, units

NOT_KNOWN = {*missing.MISSING_NUMBER, "not preserved"} - {"none"}
INAPPLICABLE = {"/", "inapplicable", "not applicable"}
# In a column of characters these are ordinary states.
_NOTHING_TO_MEASURE = INAPPLICABLE | {"x", "absent", "none"}

_MOST_CODE_SPELLINGS = 60

MEANINGS = {
    "approximate": "read as the number",
    "range": "read as its midpoint",
    "limit": "read as the limit itself",
    "inapplicable": "nothing to measure, which is kept as a character of its own",
    "unreadable": "not a number, so read as not known",
}

# Several one-digit states in a cell, as NEXUS, TNT and Mesquite write them.
_POLYMORPHIC = re.compile(r"[(\[]\d(?:[ ,]?\d)+[)\]]|\d(?: ?[&+] ?\d)+")
_UNCERTAIN = re.compile(r"\{\d(?:[ ,]?\d)+\}|\d(?: ?/ ?\d)+")
_NUMBER = r"(?:\d[\d.,]*|[.,]\d+)"
_ANNOTATED = re.compile(
    r"(?P<before>(?:[~≈?(\[ ]|ca?\.|ca|approx\.?|about|est\.?)*)(?P<above>[<>≤≥]=?)? ?"
    rf"(?P<low>-?{_NUMBER})(?:\?? ?(?:-|to|or) ?(?P<high>{_NUMBER})| ?(?:±|\+/-) ?{_NUMBER})?"
    r" ?(?P<unit>(?!est)(?:[^\W\d_]|[°%‰])[\w°/^]*)?"
    r"(?P<plus>\+)?(?P<after>[?*)\] ]*(?:est\.?|\(\D*\))?)",
    re.IGNORECASE,
)


@dataclass
class Measurements:
    """A column read as numbers: each cell's value and meaning, and the unit that it states."""

    values: np.ndarray
    meanings: pd.Categorical
    unit: str


def read_measurements(table: Table, column: str) -> Measurements:
    """Read a column of numbers, some of them approximate, ranges, limits or inapplicable.

    A meaning is ``exact``, ``missing`` or a key of `MEANINGS`.
    """
    plain = table.plain_numbers(column)
    if plain is not None:
        values = _without_codes(table, column, plain.to_numpy())
        meaning = pd.Categorical.from_codes(np.isnan(values).view("i1"), ["exact", "missing"])
        return Measurements(values, meaning, table.unit(column))
    cells = table.encoded(column)
    texts = cells.categories.astype("str")
    # Meaning, number, upper end and unit. Most cells are bare numbers, and need no closer look.
    parts = np.full((len(texts), 4), "", dtype=object)
    parts[:, 0], parts[:, 1] = "exact", texts
    marked = np.flatnonzero(~texts.str.fullmatch(r"[\d.]*\d"))
    for at, text in zip(marked, texts[marked].tolist(), strict=True):
        parts[at] = _take_apart(text)
    meanings, lows, highs, written = parts.T
    ranges = np.flatnonzero(meanings == "range")
    # Parsed together, so that one decimal mark holds for the whole column.
    ends = pd.Series(np.concatenate([lows, highs[ranges]]), dtype="str")
    values, high = np.split(table.parse_numbers(ends, column).to_numpy(copy=True), [len(texts)])
    values[ranges] = (values[ranges] + high) / 2
    meanings[np.isnan(values) & pd.notna(lows)] = "unreadable"
    usable = _without_codes(table, column, values)
    meanings[np.isnan(usable) & ~np.isnan(values)] = "missing"
    in_cells = sorted(set(written[marked]) - {""})
    unit = table.unit(column) or next(iter(in_cells), "")
    for other in in_cells:
        usable[written == other] = table.convert(usable[written == other], column, other, unit)
    return Measurements(usable[cells.codes], pd.Categorical(meanings)[cells.codes], unit)


def _without_codes(table: Table, column: str, values: np.ndarray) -> np.ndarray:
    # Beside sizes, a lone -1 can only be a code. Beside values near zero, it may be a value.
    are_sizes = np.count_nonzero(values > 0) >= 5 and not (np.abs(values) < 1).any()
    positive = bool(are_sizes and len(np.unique(values[values < 0])) == 1)
    return table.without_codes(pd.Series(values), column, positive=positive).to_numpy(copy=True)


def _take_apart(text: str) -> tuple[str, str | None, str | None, str]:
    """A cell's meaning, its number, the upper end if it is a range, and its unit."""
    word = text.lower()
    if word in NOT_KNOWN:
        return "missing", None, None, ""
    if word.rstrip("?") in _NOTHING_TO_MEASURE:
        return "inapplicable", None, None, ""
    parts = _ANNOTATED.fullmatch(re.sub("[−–—‐]", "-", word))
    unit = units.split_cell(f"1{parts['unit']}")[1] if parts and parts["unit"] else ""
    if parts is None or (parts["unit"] and not unit):
        number, unit = units.split_cell(text)
        return "exact", number, None, unit
    if parts["above"] or parts["plus"]:
        meaning = "limit"
    elif parts["high"]:
        meaning = "range"
    else:
        meaning = "approximate" if parts["before"] or parts["after"] else "exact"
    return meaning, parts["low"], parts["high"], unit


def read_states(table: Table, column: str, *, dash_is_state: bool) -> pd.Series:
    """Read a column of character states, with NaN for those that are not known."""
    cells = table.encoded(column)
    states = [state_of(text, dash_is_state) for text in cells.categories.tolist()]
    return pd.Series(pd.array(states, dtype="str").take(cells.codes), index=table.rows)


def state_of(text: str, dash_is_state: bool) -> str | None:
    """A cell's state, or None if it is not known.

    A question mark beside a state is dropped, and ``1.0`` is the state ``1``. Several digits
    become ``0&1`` if they are polymorphic, and ``0/1`` if it is uncertain which is right.
    """
    state = re.sub(r"^(-?\d+)[.,]0+$", r"\1", text.strip("? "))
    if state in ("-", "−", "–", "—"):
        return "-" if dash_is_state else None
    if state.lower() in INAPPLICABLE:
        return "inapplicable"
    if state.lower() in NOT_KNOWN or re.fullmatch(r"-9+|9{2,}", state):
        return None
    for joint, pattern in (("&", _POLYMORPHIC), ("/", _UNCERTAIN)):
        if pattern.fullmatch(state):
            return joint.join(sorted(set(re.findall(r"\d", state))))
    return state


def holds_codes(table: Table, column: str) -> bool:
    """Whether a column's numbers are all one-digit codes that count up from 0 or 1."""
    texts = table.encoded(column).categories
    if len(texts) > _MOST_CODE_SPELLINGS:
        return False
    states = {state_of(text, False) or "" for text in texts.tolist()}
    numeric = [state for state in states if re.search(r"\d", state)]
    are_digits = all(re.fullmatch(r"\d([&/]\d)*", state) for state in numeric)
    return bool(numeric) and are_digits and min(numeric)[0] in "01"

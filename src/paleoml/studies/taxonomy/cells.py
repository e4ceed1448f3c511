"""What the cells of a trait table mean, as taxonomists write them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io.numerals import UNITS
from paleoml.io.tables import MISSING_NUMBER, Table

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

_NUMBER = r"(?:\d[\d.,]*|[.,]\d+)"
_ANNOTATED = re.compile(
    rf"^(?:[~≈?(\[ ]|ca?\.|ca|approx\.?|about|est\.?)*(?P<above>[<>≤≥]=?)? ?(?P<low>-?{_NUMBER})\??"
    rf"(?: ?(?:-|to|or) ?(?P<high>{_NUMBER})| ?(?:±|\+/-) ?{_NUMBER})?"
    rf" ?(?P<unit>{UNITS})?(?P<plus>\+)?[?*)\] ]*(?:est\.?|\(\D*\))?$",
    re.IGNORECASE,
)


@dataclass
class Measurements:
    """A column read as numbers: each cell's value and meaning, and any unit written in it."""

    values: np.ndarray
    meanings: pd.Categorical
    unit: str


def read_measurements(table: Table, column: str) -> Measurements:
    """Read a column of numbers, some of them approximate, ranges, limits or inapplicable.

    A meaning is ``exact``, ``missing`` or a key of `MEANINGS`.
    """
    cells = table.cells[column].array
    texts = pd.Series(cells.categories, dtype="str")
    words = texts.str.lower()
    missing = words.isin(NOT_KNOWN)
    marked = texts[~missing & ~texts.str.fullmatch(r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?")]
    marked = marked.str.replace("[−–—‐]", "-", regex=True)
    parts = marked.str.extract(_ANNOTATED).dropna(subset="low")
    low, high = texts.mask(missing), parts["high"].dropna()
    low[parts.index] = parts["low"]
    # Parsed together, so that one decimal mark holds for the whole column.
    parsed = table.parse_numbers(pd.concat([low, high], ignore_index=True), column).to_numpy()
    values = parsed[: len(low)].copy()
    values[high.index] = (values[high.index] + parsed[len(low) :]) / 2
    values[np.abs(values) > 1e30] = np.nan

    meanings = np.full(len(texts), "exact", dtype=object)
    meanings[parts.index[marked[parts.index].str.contains(r"[~≈?*(\[]|^[ace]|est")]] = "approximate"
    meanings[high.index] = "range"
    meanings[parts.dropna(subset=["above", "plus"], how="all").index] = "limit"
    meanings[np.isnan(values)] = "unreadable"
    meanings[words.str.rstrip("?").isin(_NOTHING_TO_MEASURE)] = "inapplicable"
    meanings[missing] = "missing"
    units = sorted(set(parts["unit"].dropna().str.lower()))
    if len(units) > 1:
        raise PaleomlError(
            f"{table.name}: {column} mixes the units {listed(units)}. Convert it to one unit."
        )
    return Measurements(values[cells.codes], pd.Categorical(meanings)[cells.codes], "".join(units))


def read_states(table: Table, column: str, *, dash_is_state: bool) -> pd.Series:
    """Read a column of character states, with NaN for those that are not known.

    A question mark beside a state is dropped, and ``1.0`` is the state ``1``.
    """
    cells = table.cells[column].array
    texts = pd.Series(cells.categories, dtype="str").str.replace("^[−–—]$", "-", regex=True)
    texts = texts.str.strip("? ").str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    words = texts.str.lower()
    texts = texts.mask(words.isin(INAPPLICABLE), "inapplicable")
    texts = texts.mask(words.isin(NOT_KNOWN - {"-"} if dash_is_state else NOT_KNOWN))
    return pd.Series(texts.array.take(cells.codes), index=table.cells.index)


def read_ids(table: Table, column: str | None) -> np.ndarray:
    """Each row's id, or else its row number."""
    rows = "row " + table.cells.index.to_series().astype("str")
    return (table.text(column).fillna(rows) if column else rows).to_numpy(dtype=object)


def spelling_key(text: str) -> str:
    """What two spellings of a state or name share: all but letter case and underscores."""
    return " ".join(text.replace("_", " ").split()).casefold()


def one_spelling(texts: pd.Series) -> pd.Series:
    """Respell each text in the commonest way that it is written."""
    commonest_first = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual: dict[str, str] = {}
    return texts.map({t: usual.setdefault(spelling_key(t), t) for t in commonest_first.index})

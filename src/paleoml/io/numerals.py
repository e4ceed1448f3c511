"""Numbers as people spell them: decimal commas, thousands marks, typographic minus signs."""

import re
from typing import Literal

import pandas as pd

Mark = Literal[".", ","]

UNITS = r"(?:[µμumck]?m[23]?|[mk]?g|Ma|°C?|deg(?:rees)?|mm/y(?:ea)?r|%)"

_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def _grouped(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+"


def tidy(texts: pd.Series) -> pd.Series:
    """Respell signs, digits and spaces, and drop a unit that every value shares."""
    if texts.str.fullmatch(r"[0-9eE.,+-]*").all():
        return texts
    texts = texts.str.normalize("NFKC").str.replace("[−–—‐]", "-", regex=True)
    units = texts.str.extract(rf"^[\d .,+-]*\d ?({UNITS})$")[0]
    if units.notna().all() and units.nunique() == 1:
        texts = texts.str.removesuffix(units.iloc[0]).str.strip()
    spaced = texts.str.fullmatch(_grouped("[ '’]") + r"(?:[.,]\d+)?")
    return texts.mask(spaced, texts.str.replace("[ '’]", "", regex=True))


def ambiguous(texts: pd.Series, mark: Mark) -> pd.Series:
    """Which values, such as 1,234, could have `mark` as a decimal or as a thousands mark."""
    return texts.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}{re.escape(mark)}\d{{3}}")


def decimal_marks(texts: pd.Series) -> set[Mark]:
    """The marks that some value shows to be decimal."""
    pairs: tuple[tuple[Mark, Mark], ...] = ((".", ","), (",", "."))
    found: set[Mark] = set()
    for mark, other in pairs:
        point, group = re.escape(mark), _grouped(re.escape(other))
        fraction = texts.str.fullmatch(rf"(?:[+-]?\d*|{group}){point}\d+(?:[eE][+-]?\d+)?")
        millions = texts.str.fullmatch(rf"{group}{re.escape(other)}\d{{3}}")
        if (fraction & ~ambiguous(texts, mark)).any() or millions.any():
            found.add(mark)
    return found


def parse(texts: pd.Series, decimal: Mark | None) -> pd.Series:
    """Tidied text as floats, with NaN for what is not a number.

    The mark that is not `decimal` separates thousands where it groups digits in threes, and is
    read as a decimal mark elsewhere, since people mix the two. With None, both are decimal.
    """
    if decimal is not None:
        thousands = "," if decimal == "." else "."
        pattern = _grouped(re.escape(thousands)) + rf"(?:{re.escape(decimal)}\d*)?"
        texts = texts.mask(texts.str.fullmatch(pattern), texts.str.replace(thousands, ""))
    texts = texts.str.replace(",", ".")
    return texts.where(texts.str.fullmatch(_PLAIN)).astype("float64")

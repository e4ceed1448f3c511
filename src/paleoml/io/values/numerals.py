"""Numbers as people spell them: decimal commas, thousands marks, typographic minus signs."""

import re
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Mark = Literal[".", ","]

#: A point that cannot be a thousands mark.
DECIMAL_POINT = re.compile(r"\.(?:\d{1,2}|\d{4,})$|(?:^-?0?|\d{4})\.\d")
_SAMPLE = 200

_MARK_PAIRS: tuple[tuple[Mark, Mark], ...] = ((".", ","), (",", "."))
_PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


def _grouped(mark: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+"


def plain(texts: pd.Series) -> np.ndarray | None:
    """Text as floats, the quick way, or None if a value needs `parse`.

    Each must be empty, ``NA``, ``?`` or spelled as programs do, with any point plainly decimal.
    """
    cells = pa.array(texts.array)
    is_gap = reduce(pc.or_, (pc.equal(cells, gap) for gap in ("", "NA", "?")))
    if pc.any(is_gap).as_py():
        cells = pc.if_else(is_gap, None, cells)
    sample = cells[:_SAMPLE]
    try:
        # Arrow goes on to the end after a failure, slowly, so words are caught by the first few.
        pc.cast(sample, pa.float64())
        values = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    is_decimal = any(map(DECIMAL_POINT.search, sample.drop_null().to_pylist()))
    if not is_decimal and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    numbers = np.array(values.to_numpy(zero_copy_only=False))
    return None if np.isinf(numbers).any() else numbers


def tidy(texts: pd.Series) -> pd.Series:
    """Respell signs, digits and spaces."""
    if texts.str.fullmatch(r"[0-9eE.,+-]*").all():
        return texts
    texts = texts.str.normalize("NFKC").str.replace("[−–—‐]", "-", regex=True)
    spaced = texts.str.fullmatch(_grouped("[ '’]") + r"(?:[.,]\d+)?")
    return texts.mask(spaced, texts.str.replace("[ '’]", "", regex=True))


def ambiguous(texts: pd.Series, mark: Mark) -> pd.Series:
    """Which values, such as 1,234, could have `mark` as a decimal or as a thousands mark."""
    return texts.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}{re.escape(mark)}\d{{3}}")


def decimal_marks(texts: pd.Series) -> set[Mark]:
    """The marks that some value shows to be decimal."""
    found: set[Mark] = set()
    for mark, other in _MARK_PAIRS:
        point, group = re.escape(mark), _grouped(re.escape(other))
        fraction = texts.str.fullmatch(rf"(?:[+-]?\d*|{group}){point}\d+(?:[eE][+-]?\d+)?")
        millions = texts.str.fullmatch(rf"{group}{re.escape(other)}\d{{3}}")
        if (fraction & ~ambiguous(texts, mark)).any() or millions.any():
            found.add(mark)
    return found


def parse(texts: pd.Series, decimal: Mark | None) -> pd.Series:
    """Tidied text as floats, with NaN for what is not a number.

    Each value speaks for itself, since people mix the marks. `decimal` settles the `ambiguous`
    ones; with None, their mark is decimal.
    """
    bare = texts
    for mark, other in _MARK_PAIRS:
        grouped = texts.str.fullmatch(_grouped(re.escape(other)) + rf"(?:{re.escape(mark)}\d*)?")
        if decimal != mark:
            grouped &= ~ambiguous(texts, other)
        if grouped.any():
            bare = bare.mask(grouped, texts.str.replace(other, ""))
    bare = bare.str.replace(",", ".")
    return bare.where(bare.str.fullmatch(_PLAIN)).astype("float64")

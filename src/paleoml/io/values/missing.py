"""The words and the numbers that stand for a value that is not known."""

import re

import numpy as np

# "None" is not here: it is a real character state.
MISSING_TEXT = (
    *("", "na", "n/a", "nan", "null", "\\n", "<na>"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
MISSING_NUMBER = (
    *MISSING_TEXT,
    *("none", "-", "--", "---", "–", "—", "−", "?", "??", "???", ".", "n.a.", "n.a", "n.d.", "nd"),
    *("n/d", "nr", "n.r.", "unknown", "missing", "no data", "nodata", "not recorded"),
)
# For a column of names, such as sites or individuals, where none of these can be a name.
MISSING_NAME = (*MISSING_NUMBER, "unk", "unk.", "not known", "not given", "unspecified", "unnamed")

_NINES = re.compile(r"-?9{2,}(\.9+)?|-9\.9+")
# The ends of 16-bit integers, which rasters and loggers use as fill.
_FILLS = (-32768, -32767, 32767, 65535)
# Surveys use these to tell one kind of gap from another.
_SECOND_CODES = (-777, -888, -998, -7777, -8888, -9998)
_HUGE = 1e20


def find_codes(values: np.ndarray, *, positive: bool = False) -> list[float]:
    """The numbers in a column that stand for "not known", such as -999.

    A number is a code only if it has the form of one and lies far from the column's other values,
    so 999 is a code among tooth lengths and a value among rainfalls.

    Parameters
    ----------
    positive
        The quantity cannot be negative, so -1 and -9 are codes too.

    Examples
    --------
    >>> find_codes(np.array([14.2, -99, 31.5, 9999, 22.0]))
    [-99.0, 9999.0]
    >>> find_codes(np.array([420, 999, 1310.0]))
    []
    """
    if not ((values <= (-1 if positive else -9.9)) | (values >= 99)).any():
        return []
    values = values[np.isfinite(values)]
    is_suspect = np.isin(values, _SUSPECTS) | (np.abs(values) >= _HUGE)
    if positive:
        is_suspect |= (values == -1) | (values == -9)
    rest = values[~is_suspect]
    return [
        code for code in np.unique(values[is_suspect]).tolist() if _is_far(code, rest, positive)
    ]


def _is_far(code: float, rest: np.ndarray, positive: bool) -> bool:
    if abs(code) >= _HUGE or (positive and code < 0):
        return True
    if not len(rest):
        return code <= -99 or code >= 9999
    low, high = rest.min(), rest.max()
    if code <= -99:
        return bool(code < 1.5 * low)
    if code < 0:
        return bool(low >= 0 and low - code > high - low)
    if code >= 9999:
        return bool(code > 2 * high)
    if len(rest) >= 2 and code > 20 * high:
        return True
    # 99 and 999 are ordinary counts and masses, so the rest must be many and close together.
    return bool(len(rest) >= 5 and code > 3 * high and high < 10 * np.median(rest) and low > 0)


_SUSPECTS = [
    *_FILLS,
    *_SECOND_CODES,
    *(
        float(text)
        for sign in ("", "-")
        for whole in range(1, 10)
        for fraction in ("", ".9", ".99", ".999", ".9999")
        if _NINES.fullmatch(text := sign + "9" * whole + fraction)
    ),
]

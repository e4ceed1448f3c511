"""One specimen's landmarks, as every reader of landmarks returns them."""

import re
from dataclasses import dataclass, field

import numpy as np

from paleoml.errors import PaleomlError
from paleoml.io.values.missing import MISSING_NUMBER

# tpsDig writes -1 for a skipped landmark, and Landmark Editor and Checkpoint 9999.
_CODES = (-1, 999, -99, -999, 9999, -9999, 99999, -99999)


@dataclass(frozen=True)
class Configuration:
    """The landmarks of one specimen.

    Attributes
    ----------
    name
        Its id, or empty if its file gives none.
    points : array of shape (n_landmarks, 2 or 3)
        NaN where a landmark is missing.
    fields
        What else the file says of it, such as its species.
    curves
        The landmarks that the file marks as curves, each as positions in `points`.
    landmark_names
        Empty if the file names none.
    is_scaled
        False when the coordinates are known to be pixels, which say nothing of size.
    unit
        Empty if the file states none.
    """

    name: str
    points: np.ndarray
    fields: dict[str, str] = field(default_factory=dict)
    curves: list[list[int]] = field(default_factory=list)
    landmark_names: list[str] = field(default_factory=list)
    is_scaled: bool = True
    unit: str = ""


def read_numbers(line: str, place: str) -> list[float]:
    """The numbers on a line of coordinates. `place` names the file and the line, for errors.

    >>> read_numbers("1,5 2,25", ""), read_numbers("1.5, 2.25, NA", "")
    ([1.5, 2.25], [1.5, 2.25, nan])
    """
    words = [word.strip(",") for word in re.split(r"[\s;]+", line.replace("−", "-").strip())]
    has_decimal_commas = len(words) > 1 and "." not in line
    if not has_decimal_commas:
        words = ",".join(words).split(",")
    numbers = []
    for word in filter(None, words):
        try:
            number = np.nan if word.lower() in MISSING_NUMBER else float(word.replace(",", "."))
        except ValueError:
            number = np.inf
        if np.isinf(number):
            raise PaleomlError(
                f"{place}: {word[:40]!r} is not a coordinate. Correct it, or write NA if the "
                "landmark is missing."
            )
        numbers.append(number)
    return numbers


def without_codes(points: np.ndarray) -> np.ndarray:
    """Put NaN in every coordinate of the landmarks that were not placed.

    Such a landmark lacks a coordinate, repeats one code in all of them, or lies at the origin
    together with another.

    >>> without_codes(np.array([[3.0, 4], [-1, -1], [0, 0]])).tolist()
    [[3.0, 4.0], [nan, nan], [0.0, 0.0]]
    """
    is_uniform = (points == points[:, :1]).all(axis=1)
    is_code = is_uniform & np.isin(points[:, 0], _CODES)
    # Where other coordinates are negative too, (-1, -1) is a place like any other.
    if (points[~is_uniform] < 0).any() and (np.abs(points[~is_uniform]) < 3).any(axis=1).all():
        is_code &= points[:, 0] != -1
    # Some programs scale the code along with the coordinates.
    if (points[~is_uniform] >= 0).all():
        is_code |= is_uniform & (points[:, 0] < 0)
    is_zero = is_uniform & (points[:, 0] == 0)
    is_missing = is_code | np.isnan(points).any(axis=1) | (is_zero & (is_zero.sum() > 1))
    return np.where(is_missing[:, None], np.nan, points)

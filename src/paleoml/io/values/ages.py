"""Geological ages, in the many ways that their unit is written."""

import re
import unicodedata

import numpy as np

from paleoml.io.values import units

EARTH_MA = 4_600
ABOUT = r"(?:[~≈]|ca?\.|ca|circa) ?"
# "Before present" counts from 1950.
_PRESENT_CE = 1950
_PER_MA = {"yr": 1e6, "ka": 1e3, "Ma": 1.0, "Ga": 1e-3}

_YEARS = r"(?:a|y|yrs?|years?)"
# In order of precedence, since "ka BP" and "million years" also hold a word for years.
_SPELLINGS = {
    "Ga": r"ga|gya|gyrs?|billions?",
    "Ma": r"ma|my|mya|myrs?|myears?|mio|millions?|megayears?",
    "ka": r"ka|ky|kya|kyrs?|kyears?|thousands?|kiloyears?|k(?=bp|cal)|millenni(?:a|um)",
    "BCE": r"bce?",
    "CE": r"ce|ad",
    "yr": r"yrs?|years?|ya|[ay]?bp|rcybp|b2k",
}
_OTHER_TIMES = re.compile(r"days|weeks|months|decades|centuries|generations")
_QUALIFIER = re.compile(
    r"age|cal|calibrated|calendar|uncal|before|present|ago|of|in|max(imum)?|min(imum)?|mean|median"
    r"|mid(dle|point)?|old(er|est)?|young(er|est)?|upper|lower|top|base|bottom|early|late|best"
    r"|approx|est(imated?)?|model(l?ed)?|radiocarbon|c14|14c|c|gts\d*|ics|\d"
)


def parse_unit(text: str) -> str:
    """The unit of age that a header or a phrase names: Ga, Ma, ka, yr, CE, BCE or ``""``.

    >>> [parse_unit(text) for text in ("Age (Myr BP)", "age_calyrBP", "kya", "max_age")]
    ['Ma', 'yr', 'ka', '']
    """
    words = _words(text)
    for unit, spellings in _SPELLINGS.items():
        pattern = rf"(?:m(?:ax|in))?(?:age)?(?:cal|14c|c14)?(?:{spellings})(?:cal)?(?:bp|b2k)?"
        if any(re.fullmatch(pattern, word) for word in words):
            return unit
    return "yr" if words[-1:] in (["a"], ["y"]) else ""


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text)
    plain = re.sub(r"\b([A-Za-z])\.(?=[A-Za-z]\b)", r"\1", plain)
    plain = re.sub(rf"(?:10\^?3|1[, ]?000s?) ?(?={_YEARS}\b)", " thousand ", plain)
    plain = re.sub(rf"10\^?6 ?(?={_YEARS}\b)", " million ", plain)
    plain = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", plain)
    return re.findall(r"[^\W_]+", plain.lower())


def unknown_unit(header: str) -> str:
    """What a header holds in brackets, if that is neither a unit of age nor a word like "max".

    >>> unknown_unit("Age (Ms)"), unknown_unit("Age (max)"), unknown_unit("Age (10^4 yr)")
    ('Ms', '', '10^4 yr')
    """
    for bracket in re.findall(r"[(\[]([^()\[\]]+)[)\]]", header):
        words = _words(bracket)
        is_scaled = any(word.startswith(("10", "x10")) for word in words)
        if is_scaled or not (parse_unit(header) or all(map(_QUALIFIER.fullmatch, words))):
            return str(bracket)
    return next((word for word in _words(header) if _OTHER_TIMES.fullmatch(word)), "")


def split_cell(text: str) -> tuple[str, str]:
    """A cell's number and its unit of age, or the whole cell and ``""``.

    >>> split_cell("12.5 cal ka BP"), split_cell("ca. 45 ± 2 ka")
    (('12.5', 'ka'), ('45', 'ka'))
    """
    text = re.sub(rf"^{ABOUT}| ?(?:±|\+/?-) ?\d[\d.,]*", "", text)
    found = units.CELL.fullmatch(text)
    unit = parse_unit(found["unit"]) if found else ""
    if found is None or not unit or re.search(r"\d", re.sub("(?i)14c|c14|b2k", "", found["unit"])):
        return text, ""
    return found["number"], unit


def to_ma(values: np.ndarray, unit: str) -> np.ndarray:
    """Convert ages in a unit that `parse_unit` gives to millions of years before 1950.

    >>> to_ma(np.array([120.0]), "ka").tolist()
    [0.12]
    """
    if unit == "CE":
        values, unit = _PRESENT_CE - values, "yr"
    elif unit == "BCE":
        # There is no year 0.
        values, unit = _PRESENT_CE - 1 + values, "yr"
    return values / _PER_MA[unit]

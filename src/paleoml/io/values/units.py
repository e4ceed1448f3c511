"""Units as people write them in a header, a row of units or a cell, converted with pint.

Spellings are recognised here, since pint alone would take ``min`` for minutes and ``P`` for poise.
"""

import re
import unicodedata
from functools import cache
from typing import Any

from paleoml.errors import PaleomlError

_METRE = "met(?:er|re)s?"
_DEGREE = "(?:°|o|deg(?:rees?)?)"
# Each symbol, with pint's name for it and its other spellings in lower case.
_SYMBOLS = {
    "nm": ("nanometer", f"nano{_METRE}"),
    "µm": ("micrometer", f"μm|um|microns?|micro{_METRE}"),
    "mm": ("millimeter", f"milli{_METRE}"),
    "cm": ("centimeter", f"centi{_METRE}"),
    "dm": ("decimeter", f"deci{_METRE}"),
    "m": ("meter", _METRE),
    "km": ("kilometer", f"kilo{_METRE}"),
    "in": ("inch", "inch(?:es)?"),
    "ft": ("foot", "foot|feet"),
    "ha": ("hectare", "hectares?"),
    "ml": ("milliliter", "cc"),
    "mg": ("milligram", "milligram(?:me)?s?"),
    "g": ("gram", "gr|gram(?:me)?s?"),
    "kg": ("kilogram", "kgs|kilos?|kilogram(?:me)?s?"),
    "t": ("tonne", "tonnes?"),
    "lb": ("pound", "lbs|pounds?"),
    "oz": ("ounce", "ounces?"),
    "day": ("day", "d|days"),
    "month": ("month", "mo|months"),
    "yr": ("year", "a|y|yrs|years?|annum"),
    "ka": ("kiloyear", "ky|kya|kyrs?"),
    "Ma": ("megayear", "my|mya|myrs?"),
    "Ga": ("gigayear", "gya|gyrs?"),
    "°C": ("degC", f"{_DEGREE}?(?:c|celsius|centigrade)"),
    "°F": ("degF", f"{_DEGREE}?(?:f|fahrenheit)"),
    "K": ("kelvin", "kelvins?"),
    "°": ("degree", "deg|degrees?"),
    "rad": ("radian", "radians?"),
    "%": ("percent", "pct|percent"),
    "‰": ("permille", "permill?e?"),
}
_TERM = re.compile(r"(/?)([^\W\d_]+|°[cf]?|%|‰)\^?(-?[1-3])?")
_POWERS = {1: "", 2: "²", 3: "³"}

# In a header these are more often teeth or codes (m2, dm, C), unless it names such a quantity.
_NEEDS_CONTEXT = {
    r"[cfk]": r"temp|sst|^t(jul|jan|ann)?\b|\bm[aw]a?t\b|mt[cw]|bio",
    r"[cd]?m[23]": r"area|surface|vol",
    r"dm": r"precip|rain|depth",
    r"t|gr": r"mass|weight",
    r"a|y|d|mo|my|ga|ha|ml|cc|rad|days?|months?|years?|nm": r"age|area|vol|angle|duration",
}
# These are plain enough in brackets, but not as the last word of a header.
_NEEDS_BRACKETS_OR_CONTEXT = {
    r"m": r"depth|elev|alt|length|height|width|dist|thick|size|diam|precip|rain|north|east"
    r"|^(?:[xyz]|map|pann)$",
    r"in|ft": r"precip|rain|\bmap\b|elev|alti|depth",
    r"g": r"mass|weight|\bb[mw]\b|npp",
}
_GLUED = r"(?:(?<=[A-Z]{3})|(?<=length|precip|height)|(?<=width|depth)|(?<=mass|rain|fall))"
_GLUED += r"(?=[mc]m$|k?g$)"
_GAP = re.compile(rf"[ _,]+in[ _]|[ _.,/-]+|(?<=[a-z])(?=[A-Z][a-z]|[MC]M$|KG$|°|%)|{_GLUED}")
# A unit with a factor or a substance, such as "0.1 mm", "°C x 10" or "g C/m2/yr".
_QUALIFIED = re.compile(r"(?=.*[\d/*×]).*(?:(?<![a-z])(?:[mckµμ]m|k?g ?C?)(?![a-z])|°C)")

CELL = re.compile(r"(?P<number>[^a-df-zA-DF-Z]*?[\d.]) ?(?P<unit>[^\d\s.,+-].*)")


@cache
def parse(text: str) -> str:
    """The standard spelling of a unit, or ``""`` if the text is no unit that is known here.

    >>> [parse(text) for text in ("Centimetres", "deg C", "g m-2 yr-1", "sq. mm", "left")]
    ['cm', '°C', 'g/m²/yr', 'mm²', '']
    """
    plain = unicodedata.normalize("NFKC", text.replace("º", "°").replace("˚", "°")).lower()
    plain = re.sub("[−–]", "-", plain).strip("()[]{} .").removeprefix("in ")
    plain = re.sub(r"^(?:square|sq)[ ._]*([a-zμ]+)$", r"\g<1>2", plain)
    plain = re.sub(r"^cubic[ _]([a-zμ]+)$", r"\g<1>3", plain)
    plain = re.sub(rf"^({_DEGREE})[ ._]+(?=[cf])", r"\1", plain)
    plain = re.sub(r"[ _]per[ _]| ?/ ?", " /", plain)
    spelled = ""
    for word in re.split(r"[ _.·*]+", plain):
        term = _TERM.fullmatch(word)
        symbol = _symbol(term[2]) if term else ""
        if term is None or not symbol:
            return ""
        power = int(term[3] or 1)
        divides = bool(term[1]) or power < 0
        # Only the first term multiplies, so mm_yr is a rate. "m1" is a molar.
        if (not spelled and (divides or term[3] == "1")) or len(spelled) > 13:
            return ""
        # In "g C m-2", C is carbon.
        if spelled and symbol in ("°C", "°F", "K"):
            return ""
        spelled += f"/{symbol}{_POWERS[abs(power)]}"
    return spelled.removeprefix("/")


def _symbol(word: str) -> str:
    for symbol, (_, spellings) in _SYMBOLS.items():
        if word == symbol.lower() or re.fullmatch(spellings, word):
            return symbol
    return ""


@cache
def split_header(header: str) -> tuple[str, str]:
    """A header's name and the unit that it states, which is ``""`` if it states none.

    A unit that cannot be converted, such as ``0.1 mm`` or ``log g``, is given as it is written.

    >>> [split_header(text) for text in ("Length (cm)", "rain_mm_yr", "length_m2", "Width (left)")]
    [('Length', 'cm'), ('rain', 'mm/yr'), ('length_m2', ''), ('Width (left)', '')]
    """
    name, unit = _split_header(header)
    is_logarithm = re.search(r"(?<![a-z])(log\d*|ln)(?![a-z])", name.lower())
    return name, f"log {unit}" if unit and is_logarithm else unit


def _split_header(header: str) -> tuple[str, str]:
    for bracket in re.finditer(r"[(\[{]([^()\[\]{}]+)[)\]}]", header):
        name = f"{header[: bracket.start()].strip()} {header[bracket.end() :].strip()}".strip()
        # A length may be followed by a remark, as in "cm annual" or "mm p.a.".
        length = re.findall(r"^([mc]m|inches) (?!per|sq|cub|x\b)[A-Za-z. ]+$", bracket[1])
        for part in [bracket[1], *re.split(r"[,;] ", bracket[1]), *length]:
            if name and (unit := _header_unit(name, part, _NEEDS_CONTEXT)):
                return (name if part in (bracket[1], *length) else header), unit
        if name and _QUALIFIED.match(bracket[1]):
            return name, bracket[1]
    for gap in _GAP.finditer(header):
        name, rest = header[: gap.start()], header[gap.end() :]
        # "Denticles per mm" and "denticles/5 mm" are not lengths.
        if not name or re.search(r"[(\[{][^)\]}]*$|(?<![a-z])per(?![a-z])|/ ?\d+$", name):
            continue
        if unit := _header_unit(name, rest, _NEEDS_CONTEXT | _NEEDS_BRACKETS_OR_CONTEXT):
            return name, unit
    return header, ""


def _header_unit(name: str, text: str, needs_context: dict[str, str]) -> str:
    written = text.strip("()[] .")
    words = name.lower().replace("_", " ")
    # Capital M and G are molars, males and genera; "ML" is mediolateral.
    if written in ("M", "G", "ML"):
        return ""
    first = re.split(r"[ _.]", written.lower())[0]
    for doubtful, context in needs_context.items():
        if re.fullmatch(doubtful, first) and not re.search(context, words):
            return ""
    unit = parse(written)
    # "length_m2_mm" is a molar's length: only a rate or a density has several terms.
    if "/" in unit and not re.search(r"/(yr|day|month|ka|Ma|[cmk]?m[²³]|ha)$", unit):
        return ""
    return unit


def split_cell(text: str) -> tuple[str, str]:
    """A cell's number and its unit, or the whole cell and ``""``.

    >>> split_cell("3,5 cm"), split_cell("1e5"), split_cell("12a")
    (('3,5', 'cm'), ('1e5', ''), ('12a', ''))
    """
    found = CELL.fullmatch(text)
    # A single letter after a number is usually part of a label, such as bed 12a.
    if found is None or (re.fullmatch(r"[adtycfkA-Z]", found["unit"]) and " " not in text):
        return text, ""
    unit = parse(found["unit"])
    return (found["number"], unit) if unit else (text, "")


def convert(values: Any, unit: str, to: str, subject: str = "A value") -> Any:
    """Convert a number or an array between two units, in any spelling that `parse` knows.

    A yearly total may leave out its "per year". `subject` opens the message if it cannot be done.

    >>> convert(3.0, "cm", "mm"), round(convert(50.0, "deg F", "°C"), 6)
    (30.0, 10.0)
    """
    source, target = parse(unit), parse(to)
    if unit == to or (source and source == target):
        return values
    if source and target:
        import pint

        for pair in ((source, target), (source, f"{target}/yr"), (f"{source}/yr", target)):
            try:
                return _registry().convert(values, *map(_expression, pair))
            except pint.PintError:
                continue
    raise PaleomlError(
        f"{subject} is in {unit}, which cannot be converted to {to}. Check its unit."
    )


def _expression(unit: str) -> str:
    terms = [(term.rstrip("²³"), term[len(term.rstrip("²³")) :]) for term in unit.split("/")]
    return "/".join(_SYMBOLS[symbol][0] + power for symbol, power in terms)


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()

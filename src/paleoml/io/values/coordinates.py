"""Longitudes and latitudes, in decimal degrees or in degrees, minutes and seconds."""

import re
import unicodedata
from typing import Literal

Axis = Literal["lon", "lat"]

LIMITS = {"lon": 360, "lat": 90}
NAMES = {"lon": "longitude", "lat": "latitude"}
SIDES = {"lon": (("E", "EAST"), ("W", "WEST")), "lat": (("N", "NORTH"), ("S", "SOUTH"))}

_SIDE = r"(north|south|east|west|[NSEW])\.?"
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_ANGLE = re.compile(
    rf"(?:{_SIDE} ?)?([+-])? ?{_NUMBER}"
    rf"(?:[°:_ -]+{_NUMBER}(?:[':_ -]+{_NUMBER})?)?[°'\" ]*(?:{_SIDE})?",
    re.IGNORECASE,
)
_MARKS = str.maketrans("º˚*′’‘´`″”“−–—‐", "°°°'''''\"\"\"----")
_LETTERED = re.compile(r"(\d) ?d ?(\d[\d.,]*) ?m(?: ?(\d[\d.,]*) ?s)?")
_HEADER = re.compile(
    r"(?:site|gps|dec(?:imal)?)?(?:(lat(?:itude?)?)|lon(?:g|gitude?)?|lng)"
    r"(?:dd|dec(?:imal)?|deg(?:rees?)?|dms|wgs84|north|south|east|west)*(?:(?<!^lat)[ew]|[ns])?"
)


def parse_degrees(text: str, axis: Axis | None = None) -> float:
    """Read one coordinate, with south and west negative.

    Raises
    ------
    ValueError
        With the reason, worded to follow "which".

    Examples
    --------
    >>> parse_degrees("18°45'00\\"S"), parse_degrees("E 36 04.5"), parse_degrees("-3:57")
    (-18.75, 36.075, -3.95)
    """
    plain = unicodedata.normalize("NFKC", text.translate(_MARKS)).strip()
    plain = _LETTERED.sub(lambda found: f"{found[1]}°{found[2]}'{found[3] or ''}", plain)
    for word, mark in (("d(eg(rees?)?)?|o(?= ?[\\dNSEW])", "°"), ("min", "'"), ("sec", '"')):
        plain = re.sub(rf"(?<=\d) ?(?:{word})\.?", mark, plain)
    # A GPS unit may put the hemisphere in place of the degree sign, as in 18S45.
    plain = re.sub(r"^(\d+)°? ?([NSW]|E(?= )) ?(\d.*)", r"\2\1 \3", plain)
    plain = re.sub(r"(\d+)\.(\d\d)\.(\d\d)\b", r"\1 \2 \3", plain)
    # Gazetteers pack the parts together, as in 184500S and 04730E.
    packed = re.fullmatch(r"([NSEW]?) ?(\d{2,3}?)(\d\d)(\d\d)?(\.\d+)? ?([NSEW]?)", plain)
    if packed and axis and (packed[1] or packed[6]):
        plain = "{}{} {} {}".format(*packed.groups("")[:4]).strip() + "".join(packed.groups("")[4:])
    found = _ANGLE.fullmatch(plain)
    if found is None:
        raise ValueError("is not a coordinate. Write it as -18.75 or as 18°45'00\"S")
    before, sign, *written, after = found.groups()
    parts = [float(part.replace(",", ".")) for part in written if part]
    side = (before or after or "")[:1].upper()
    if any(part >= 60 for part in parts[1:]):
        raise ValueError("has minutes or seconds of 60 or more. Correct it")
    if any(part % 1 for part in parts[:-1]):
        raise ValueError("has a fraction before its last part. Give one coordinate in each cell")
    if (before and after) or (sign == "-" and side in ("N", "E")):
        raise ValueError("names two hemispheres. Keep one")
    if axis and side and not any(side in names for names in SIDES[axis]):
        raise ValueError(f"is not a {NAMES[axis]}. Check whether the two columns are swapped")
    degrees = sum(part / 60**place for place, part in enumerate(parts))
    return -degrees if sign == "-" or side in ("S", "W") else degrees


def header_axis(header: str) -> str:
    """``lon`` or ``lat`` if a header names one, with nothing but its side, unit or datum.

    >>> [header_axis(one) for one in ("Latitude_S", "site_long", "lngdec", "paleolat", "lat_min")]
    ['lat', 'lon', 'lon', '', '']
    """
    found = _HEADER.fullmatch(re.sub(r"[\W_]+", "", header.lower()))
    return "" if found is None else "lat" if found[1] else "lon"


def header_sign(header: str, axis: Axis) -> int:
    """-1 if a header says that its numbers count south or west, as ``Lat (°S)`` does, or else 1."""
    side = "s|south" if axis == "lat" else "w|west"
    other = "n|north" if axis == "lat" else "e|east"
    words = re.findall(r"[a-z]+", header.lower())
    named = [any(re.fullmatch(f"(deg)?({each})", word) for word in words) for each in (side, other)]
    is_remark = any(word.startswith("neg") for word in words)
    return -1 if named == [True, False] and not is_remark else 1

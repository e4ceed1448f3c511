"""Whether a user's file may give away where fossils were found.

A file is sent to others on the strength of this, so in doubt the answer is yes.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_TABLES = (".csv", ".tsv", ".tab", ".txt", ".md", ".json", ".nex", ".nexus", ".tnt")
_LANDMARKS = (".tps", ".nts", ".dta", ".fcsv", ".pts")
_MESHES = (".ply", ".obj", ".stl", ".off")

_GEOGRAPHIC = re.compile(
    r"(latitud|longitud)(?!inal)|easting|northing|(breiten|längen)grad|[经經纬緯]度|широта|долгота"
    r"|(?<![a-z])(gps|utm|wkt|mgrs|geohash|grid.?ref|lat.?lo?ng?|lo?ng?.?lat)(?![a-z])"
    r"|(point|polygon|linestring) ?z? ?\(+ ?-?\d"
    r"|\d ?[°º][\d .,'′’\"″”]*[nsew](?![a-z])"
)
_LATITUDE = re.compile(r"(?<![a-z])(paleo|site|dec)?lat(dd|deg)?(?![a-z])")
_LONGITUDE = re.compile(r"(?<![a-z])(paleo|site|dec)?(lon|long|lng)(dd|deg)?(?![a-z])")
# These are positions on the ground in a table of sites, but on the bone in one of landmarks.
_PLANE = re.compile(
    r"(?<![a-z])(coord(inate)?s|geom(etry)?)(?![a-z])"
    r"|(^|[,;\t|]) ?\"?(point_|coord_)?(?P<axis>[xy])(_?coord)?( \(m\))?\"?(?=[,;\t|])"
    r".*[,;\t|] ?\"?(point_|coord_)?(?!(?P=axis))[xy](_?coord)?( \(m\))?\"?([,;\t|]|$)"
    r"|\"-?\d{1,3}\.\d{3,}[,; ] ?-?\d{1,3}\.\d{3,}\""
)


def holds_positions(file: Path, *, of_landmarks: bool = False) -> bool:
    """Whether a file has coordinates, or is of a kind that may: an image, a track or a map."""
    suffix = file.suffix.lower()
    if suffix in _MESHES:
        return False
    if suffix not in (*_TABLES, *_LANDMARKS, *WORKBOOK_SUFFIXES):
        return True
    of_landmarks = of_landmarks or suffix in _LANDMARKS
    try:
        return any(_tells_position(line.lower(), of_landmarks) for line in _lines(file))
    except CalamineError:
        return True


def _tells_position(line: str, of_landmarks: bool) -> bool:
    if _GEOGRAPHIC.search(line) or (_LATITUDE.search(line) and _LONGITUDE.search(line)):
        return True
    return not of_landmarks and bool(_PLANE.search(line))


def _lines(file: Path) -> Iterator[str]:
    """Every row of every sheet, not only those that a study reads."""
    if file.suffix.lower() in WORKBOOK_SUFFIXES:
        with CalamineWorkbook.from_path(file) as book:
            for name in book.sheet_names:
                for row in book.get_sheet_by_name(name).to_python():
                    yield ",".join(f'"{cell}"' for cell in row)
        return
    with file.open("rb") as lines:
        for line in lines:
            # Without its zeros, UTF-16 reads as the others do. A degree sign may be a lone byte.
            text = line.replace(b"\0", b"").decode(errors="surrogateescape")
            yield text.replace("\udcb0", "°").strip()

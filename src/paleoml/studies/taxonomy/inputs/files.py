"""Open a file of specimens as a table, whatever its format, or say which study reads it."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.values import units
from paleoml.io.values.text import read_text
from paleoml.studies.taxonomy.inputs.matrices import TAXON, Matrix, read_nexus, read_tnt

_HEAD_BYTES = 20_000
_LANDMARK_SIGNATURES = {
    "TPS": r"^\s*LM3?\s*=\s*\d+\s*$",
    "Morphologika": r"^\s*\[(individuals|landmarks)\]\s*$",
    "Slicer": r"^# Markups fiducial file|markups-schema|\"controlPoints\"",
}
_LANDMARK_SUFFIXES = {".tps": "TPS", ".nts": "NTS", ".fcsv": "Slicer", ".mrk.json": "Slicer"}
# X1, x_01, LM1_x, 1.X, RawCoordX1, nasion_x and nasionX.
_AXIS_FIRST = re.compile(r"(|.*[\W_]|.*[a-z](?=[XYZ]))([xyzXYZ])([\W_]?\d+|[\W_].+)")
_AXIS_LAST = re.compile(r"(.*[\W_\d]|.*[a-z](?=[XYZ]))([xyzXYZ])(\)?)")
_FEWEST_LANDMARKS = 3


def open_table(
    path: Path, expect: Sequence[str], sheet: str | None, most_columns: int = limits.TABLE_COLUMNS
) -> tuple[Table, Matrix | None]:
    """The file's cells, and the character matrix that they came from, if it is one."""
    if path.is_dir():
        raise PaleomlError(
            f"{path} is a folder, but this study reads one table. For a folder of landmark files, "
            f"run: paleoml train shape --landmarks {path} --label COLUMN --out FOLDER"
        )
    head = ""
    if path.is_file():
        limits.enforce(path.name, path.stat().st_size, limits.TABLE_BYTES, "bytes", "Split it.")
        with path.open("rb") as file:
            # The signatures are ASCII, so dropping zeros finds them in UTF-16 too.
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", errors="ignore")
    _refuse_landmark_file(path, head)
    if re.match(r"\s*#NEXUS", head, re.IGNORECASE):
        matrix = read_nexus(read_text(path), path.name)
    elif re.search(r"(^|;)\s*xread(\s|')", head, re.IGNORECASE | re.MULTILINE):
        matrix = read_tnt(read_text(path), path.name)
    else:
        return read_table(path, expect=expect, sheet=sheet, most_columns=most_columns), None
    table = matrix.table(path.name)
    # A matrix has only the names of its rows, whose first words are the genera.
    if any(name.lower() == "genus" for name in expect):
        table = table.with_texts(table.texts.assign(genus=table.text(TAXON).str.split().str[0]))
    return table, matrix


def _refuse_landmark_file(path: Path, head: str) -> None:
    flags = re.IGNORECASE | re.MULTILINE
    lines = head.replace("\r", "\n")
    found = [name for name, mark in _LANDMARK_SIGNATURES.items() if re.search(mark, lines, flags)]
    found += [name for end, name in _LANDMARK_SUFFIXES.items() if path.name.lower().endswith(end)]
    if found:
        raise PaleomlError(
            f"{path.name} is a {found[0]} file of landmarks. {_use_the_shape_study(path.name)}"
        )


def refuse_coordinates(file: str, columns: Collection[str]) -> None:
    """Stop if some of these columns are the x and y of three or more landmarks."""
    axes: dict[tuple[str, str], dict[str, str]] = {}
    for column in columns:
        name = units.split_header(column)[0]
        if found := _AXIS_FIRST.fullmatch(name) or _AXIS_LAST.fullmatch(name):
            axes.setdefault((found[1], found[3]), {})[found[2].lower()] = column
    landmarks = [each for each in axes.values() if {"x", "y"} <= each.keys()]
    if len(landmarks) >= _FEWEST_LANDMARKS:
        shown = listed((column for each in landmarks for column in each.values()), 4)
        raise PaleomlError(
            f"{file}: {shown} are the coordinates of {len(landmarks)} landmarks. "
            f"{_use_the_shape_study(file)} To use the other columns alone, leave these out with a "
            "pattern such as --ignore 'X*'. If they are not coordinates, name them with --keep."
        )


def _use_the_shape_study(file: str) -> str:
    return (
        "Raw coordinates say where a specimen lay, so they must be aligned first. "
        f"Run: paleoml train shape --landmarks {file} --label COLUMN --out FOLDER."
    )

"""Read landmarks from a file, a folder or a zip archive, in any of the usual formats."""

import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.shapes import landmark_tables, morphologika, nts, slicer, tps
from paleoml.io.shapes.configurations import Configuration
from paleoml.io.shapes.meshes import MESH_SUFFIXES
from paleoml.io.tables.reader import read_table
from paleoml.io.values.clutter import is_clutter
from paleoml.io.values.text import read_text

Reader = Callable[[str, str], list[Configuration]]

SUFFIXES = (".mrk.json", ".json", ".tps", ".nts", ".dta", ".fcsv", ".txt")
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"),
    *(".rda", ".rds", ".rdata"),
)
_FORMATS = "TPS, NTS, Morphologika, .fcsv or .mrk.json files, or a table with X1, Y1, Z1 and so on"
# Slicer numbers points as they are placed, and keeps the numbers when the list is put in order.
_AUTOMATIC_NAME = re.compile(r".*[-_]\d+|")


def read_landmarks(
    source: Path,
    *,
    sheet: str | None = None,
    id_column: str | None = None,
    besides: Collection[Path] = (),
) -> list[Configuration]:
    """Every specimen, each with a name of its own and the fields ``file`` and ``folder``.

    Parameters
    ----------
    sheet, id_column
        For tables, where they cannot be found unaided.
    besides
        Files in the folder that hold something else.
    """
    if not source.exists():
        raise PaleomlError(f"There is no file or folder {source}. Check its name.")
    if source.suffix.lower() in MESH_SUFFIXES:
        raise PaleomlError(f"{source.name} is a mesh, not landmarks. Give {_FORMATS}.")
    if source.suffix.lower() == ".zip" and source.is_file():
        with TemporaryDirectory() as scratch:
            folder = _unpacked(source, Path(scratch) / source.name)
            return read_landmarks(folder, sheet=sheet, id_column=id_column)
    by_file = {}
    for name, path in _text_files(source).items():
        _limit(name, path.stat().st_size)
        text = read_text(path)
        if reader := _reader(name, text):
            by_file[name] = reader(text, name)
    if not by_file and source.is_dir():
        by_file = dict(_tables(source, sheet, id_column, besides))
    elif not by_file:
        table = read_table(source, expect=landmark_tables.EXPECTED, sheet=sheet)
        by_file = {source.name: landmark_tables.read_landmark_table(table, id_column)}
    if not by_file:
        raise PaleomlError(f"{source.name} holds no landmarks. Give {_FORMATS}.")
    return _named(by_file)


def in_order(specimen: Configuration, names: Sequence[str]) -> Configuration:
    """Put landmarks in the order of `names`, if the specimen has just those or some of them."""
    own = [name.casefold() for name in specimen.landmark_names]
    wanted = [name.casefold() for name in names]
    is_named = len(set(own)) == len(own) > 0 and len(set(wanted)) == len(wanted)
    if own == wanted or not is_named or not set(own) <= set(wanted):
        return specimen
    if all(map(_AUTOMATIC_NAME.fullmatch, own)):
        return specimen
    points = np.full((len(names), specimen.points.shape[1]), np.nan)
    positions = [wanted.index(name) for name in own]
    points[positions] = specimen.points
    account.record("Landmarks that stand in another order, or are absent, were matched by name.")
    curves = [[positions[at] for at in curve] for curve in specimen.curves]
    return replace(specimen, points=points, landmark_names=list(names), curves=curves)


def stem(file: str) -> str:
    """A file's name without its folders, or the suffix of a file of landmarks.

    >>> stem("Pan/USNM 1.2.mrk.json")
    'USNM 1.2'
    """
    name = PurePosixPath(file).name
    endings = [end for end in SUFFIXES + TABLE_SUFFIXES if name.lower().endswith(end)]
    return name[: -len(endings[0])] if endings else name


def _unpacked(source: Path, folder: Path) -> Path:
    folder.mkdir()
    try:
        with zipfile.ZipFile(source) as archive:
            names = _with_suffix(archive.namelist(), SUFFIXES + TABLE_SUFFIXES)
            _limit(source.name, sum(archive.getinfo(name).file_size for name in names))
            archive.extractall(folder, names)
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise PaleomlError(f"{source.name} cannot be opened. Unpack it first.") from error
    return folder


def _text_files(source: Path) -> dict[str, Path]:
    """The files that may be in one of the formats made for landmarks."""
    if source.is_dir():
        return {name: source / name for name in _with_suffix(_files(source), SUFFIXES)}
    is_table = source.suffix.lower() in set(TABLE_SUFFIXES) - set(SUFFIXES)
    return {} if is_table else {source.name: source}


def _reader(name: str, text: str) -> Reader | None:
    """The reader that a file's content calls for, or else its suffix."""
    suffix = PurePosixPath(name).suffix.lower()
    if tps.SIGNATURE.search(text):
        return tps.read_tps
    if morphologika.SIGNATURE.search(text):
        return morphologika.read_morphologika
    if suffix == ".fcsv" or slicer.FCSV_SIGNATURE.match(text):
        return slicer.read_fcsv
    if name.lower().endswith(".mrk.json") or (suffix == ".json" and '"markups"' in text):
        return slicer.read_markups
    if suffix == ".tps":
        raise PaleomlError(f"{name} has no line such as LM=12. Save it from tpsDig again.")
    return nts.read_nts if suffix in (".nts", ".dta") else None


def _tables(
    folder: Path, sheet: str | None, id_column: str | None, besides: Collection[Path]
) -> Iterator[tuple[str, list[Configuration]]]:
    others = {path.resolve() for path in besides}
    skipped = []
    for name in _with_suffix(_files(folder), TABLE_SUFFIXES):
        if (folder / name).resolve() not in others:
            table = read_table(folder / name, expect=landmark_tables.EXPECTED, sheet=sheet)
            try:
                yield name, landmark_tables.read_landmark_table(table, id_column)
            except landmark_tables.NoCoordinates:
                skipped.append(name)
    if skipped:
        account.record(f"{folder.name}: left out {listed(skipped)}, with no coordinates.")


def _named(by_file: dict[str, list[Configuration]]) -> list[Configuration]:
    """Name a file's only specimen after the file, and tell namesakes apart."""
    specimens = []
    for file, found in by_file.items():
        origin = {"file": stem(file), "folder": PurePosixPath(file).parent.name}
        for number, each in enumerate(found, 1):
            is_whole_file = len(found) == 1 and (not each.name or len(by_file) > 1)
            name = file if is_whole_file else each.name or str(number)
            fields = {"id": each.name or name} | origin | each.fields
            specimens.append((file, replace(each, name=name, fields=fields)))
    counts = Counter(each.name for _, each in specimens)
    seen: Counter[str] = Counter()
    named = []
    for file, each in specimens:
        name = f"{file}: {each.name}" if counts[each.name] > 1 and len(by_file) > 1 else each.name
        seen[name] += 1
        named.append(replace(each, name=name if seen[name] == 1 else f"{name} ({seen[name]})"))
    return named


def _files(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _with_suffix(names: Collection[str], suffixes: tuple[str, ...]) -> list[str]:
    return sorted(
        name for name in names if name.lower().endswith(suffixes) and not is_clutter(name)
    )


def _limit(name: str, size: int) -> None:
    limits.enforce(name, size, limits.VECTOR_BYTES, "bytes", "Split it.")

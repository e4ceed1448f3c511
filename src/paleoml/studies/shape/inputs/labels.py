"""Find what each specimen is: in a table of labels, or in what its own file says."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.io import account
from paleoml.io.shapes.landmark_tables import ID_HEADERS
from paleoml.io.shapes.landmarks import SUFFIXES, TABLE_SUFFIXES
from paleoml.io.shapes.meshes import MESH_SUFFIXES
from paleoml.io.tables.individuals import find_individuals, individual_names
from paleoml.io.tables.reader import read_table
from paleoml.io.tables.table import Table
from paleoml.io.values.spelling import one_spelling

FILE_HEADERS = ("file", "filename", "mesh", "meshfile", "scan", "path", *ID_HEADERS, "image")
_NOT_IDENTIFIED = ("?", "-", "indet", "indet.", "unknown", "unidentified")

#: By specimen, what its own file says of it.
Fields = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Labels:
    """A table, with the name that each row writes and the specimen that it means (or NaN)."""

    table: Table
    written: pd.Series
    specimens: pd.Series
    is_separate: bool

    def column(self, header: str) -> str:
        """The table's column of this name."""
        if self.is_separate:
            return self.table.require(header)
        found = self.table.find(header)
        if found is None:
            raise PaleomlError(
                f"{self.table.name} does not say what each specimen's {header!r} is. Give a table "
                f"that does, with --labels. {suggestion(header, self.table.columns)}"
            )
        return found

    def classes(self, header: str) -> pd.Series:
        """Each row's class in one spelling, with NaN if it was not identified."""
        names = one_spelling(self.table.text(self.column(header)))
        return names.mask(names.str.casefold().isin(_NOT_IDENTIFIED))

    def individuals(self, header: str | None, label: str) -> tuple[str, pd.Series | None]:
        """The column of individuals, found unaided if need be, and each row's individual."""
        if header:
            return header, individual_names(self.table, self.column(header))
        classes = self.classes(label).fillna("")
        if column := find_individuals(self.table, [self.column(label)]):
            names = individual_names(self.table, column)
            is_shared = classes.groupby(names).nunique() > 1
            if is_shared.mean() > 0.5 and names.dropna().str.fullmatch(r"\d{1,3}").all():
                account.record(f"{self.table.name}: {column} starts again in each {label}.")
                return column, classes + " " + names
            return column, names
        if not self.is_separate and {"id", "file"} <= set(self.table.columns):
            names = classes + " " + self.table.text("file") + " " + self.table.text("id")
            # Some programs give every specimen the id 0.
            if len(names) / 5 < names.nunique() < names.count():
                account.record(f"{self.table.name}: rows with one id are tested together.")
                return "id", names
        return "", None

    def by_specimen(self, values: pd.Series) -> pd.Series:
        """Index a column by specimen, leaving out the rows that name none."""
        pairs = pd.DataFrame({"specimen": self.specimens, "value": values})
        pairs = pairs.dropna().drop_duplicates()
        if pairs["specimen"].duplicated().any():
            twice = pairs["specimen"][pairs["specimen"].duplicated()]
            raise PaleomlError(
                f"{self.table.name} has rows that disagree on {listed(twice)}. Keep one of each."
            )
        return pairs.set_index("specimen")["value"]


def read_labels(
    path: Path | None,
    source: Path,
    fields: Fields,
    wanted: Iterable[str],
    sheet: str | None = None,
    own_header: str | None = None,
) -> Labels:
    """The table at `path`, or without one, the `fields` that were read from `source`."""
    if path is None:
        frame = pd.DataFrame(list(fields.values()), dtype="str").fillna("")
        frame.index += 1
        names = pd.Series(list(fields), frame.index, dtype="str")
        return Labels(Table(source.name, _without_shadowed(frame)), names, names, False)
    headers = [own_header] if own_header else FILE_HEADERS
    table = read_table(path, expect=[*headers, *wanted], sheet=sheet)
    table.require(*headers)
    columns = [table.text(column) for column in dict.fromkeys(map(table.find, headers)) if column]
    # Of several likely columns, the one that names the most specimens is meant.
    readings = [Labels(table, columns[0], _match(columns[0], fields, table.name), True)]
    for written in columns[1:]:
        with suppress(PaleomlError):
            readings.append(Labels(table, written, _match(written, fields, table.name), True))
    return max(readings, key=lambda reading: reading.specimens.nunique())


def folder_fields(names: Iterable[str]) -> Fields:
    """All that a mesh says of itself is the folder that it lies in."""
    return {name: {"folder": PurePosixPath(name).parent.name} for name in names}


def _without_shadowed(frame: pd.DataFrame) -> pd.DataFrame:
    """A table's own ``ID`` or ``File`` takes the place of the one that the reader added."""
    is_shadowed = frame.columns.str.casefold().duplicated(keep="last")
    return frame.loc[:, ~is_shadowed]


def _match(written: pd.Series, fields: Fields, source: str) -> pd.Series:
    """Match by name, and failing that by a TPS file's own id or image."""
    found = match_files(written, list(fields), source)
    for key in ("id", "image"):
        own = pd.Series(
            {name: each[key] for name, each in fields.items() if each.get(key)}, dtype="str"
        )
        keys = own.map(_without_image_suffix).drop_duplicates(keep=False)
        names = dict(zip(keys, keys.index, strict=True))
        found = found.fillna(
            written.map(_without_image_suffix, na_action="ignore").map(names).astype("str")
        )
    return found


def _without_image_suffix(name: str) -> str:
    return re.sub(r"\.(jpe?g|tiff?|png|bmp)$", "", name.casefold())


def match_files(written: pd.Series, names: list[str], source: str) -> pd.Series:
    """The file that each text names, whatever its case and with or without folders or suffix."""
    by_stem: dict[str, list[str]] = {}
    for name in names:
        by_stem.setdefault(_plain_path(name).stem, []).append(name)

    def match(text: str) -> str | None:
        fits = {name: _fit(text, name) for name in by_stem.get(_plain_path(text).stem, [])}
        found = [name for name, fit in fits.items() if fit and fit == max(fits.values())]
        if len(found) > 1:
            raise PaleomlError(
                f"{source}: {text!r} could be any of {listed(found)}. Write the whole name."
            )
        return found[0] if found else None

    return written.map(match, na_action="ignore").astype("str")


def _fit(text: str, name: str) -> tuple[int, ...]:
    """How well a text fits a file of the same stem; empty if they name different folders."""
    one, other = _plain_path(text), _plain_path(name)
    folders = list(zip(one.parent.parts[::-1], other.parent.parts[::-1], strict=False))
    if any(written != real for written, real in folders):
        return ()
    return (text == name, len(folders), one.suffix == other.suffix)


def _plain_path(name: str) -> PurePosixPath:
    """A name in one spelling. It always has a suffix, so that a dot inside it is not one."""
    plain = " ".join(unicodedata.normalize("NFC", name).casefold().split()).replace("\\", "/")
    plain = plain.replace(".mrk.json", ".json")
    return PurePosixPath(
        plain if plain.endswith(MESH_SUFFIXES + SUFFIXES + TABLE_SUFFIXES) else f"{plain}.any"
    )

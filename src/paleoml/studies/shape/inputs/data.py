"""Read the table of labels, and find the mesh that each row names."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io.shapes.meshes import MESH_SUFFIXES, find_meshes
from paleoml.io.tables.reader import read_table
from paleoml.io.values.spelling import one_spelling
from paleoml.studies.shape.config import Inputs

FILE_HEADERS = ("file", "filename", "mesh", "meshfile", "scan", "path", "specimen", "id", "name")
_NOT_IDENTIFIED = ("?", "-", "indet", "indet.", "unknown", "unidentified")


@dataclass(frozen=True)
class Collection:
    """Labelled scans. The meshes themselves are read only when they are needed.

    Attributes
    ----------
    rows : DataFrame
        The table by row number: ``file`` as written, the ``mesh`` that it names (NaN if there
        is none), ``label``, and ``group`` if there is one.
    files : dict
        Every mesh in the folder, by relative name.
    """

    inputs: Inputs
    rows: pd.DataFrame
    files: dict[str, Path]
    notes: list[str]

    @property
    def labelled(self) -> pd.DataFrame:
        """The rows with a mesh and a label, in the order of the meshes' names."""
        return self.rows.dropna(subset=["mesh", "label"]).sort_values("mesh", kind="stable")

    @property
    def paths(self) -> list[Path]:
        """The files of the labelled rows."""
        return [self.files[name] for name in self.labelled["mesh"]]


def load(inputs: Inputs) -> Collection:
    """Read the labels and list the meshes."""
    files = find_meshes(inputs.meshes)
    named = {"label": inputs.label} | ({"group": inputs.group} if inputs.group else {})
    own = [inputs.columns["file"]] if "file" in inputs.columns else []
    table = read_table(
        inputs.labels, expect=[*own, *FILE_HEADERS, *named.values()], sheet=inputs.sheet
    )
    written = table.text(table.require(*own, *FILE_HEADERS))
    rows = pd.DataFrame({"file": written, "mesh": match_files(written, list(files), table.name)})
    for role, header in named.items():
        rows[role] = one_spelling(table.text(table.require(header)))
    rows["label"] = rows["label"].mask(rows["label"].str.casefold().isin(_NOT_IDENTIFIED))
    return Collection(inputs, rows.dropna(how="all"), files, table.notes)


def match_files(written: pd.Series, names: list[str], source: str) -> pd.Series:
    """The mesh that each text names, whatever its case and with or without folders or suffix."""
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
    return PurePosixPath(plain if plain.endswith(MESH_SUFFIXES) else f"{plain}.any")

"""Read the labels, and find the scan or the landmarks that each row names."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core.study import find_study
from paleoml.io import account
from paleoml.io.shapes.configurations import Configuration
from paleoml.io.shapes.landmarks import read_landmarks
from paleoml.io.shapes.meshes import find_meshes
from paleoml.studies.shape.config import Inputs
from paleoml.studies.shape.inputs.labels import Fields, folder_fields, read_labels
from paleoml.studies.shape.inputs.scheme import Scheme, find_scheme


@dataclass(frozen=True)
class Collection:
    """Labelled specimens. Meshes are read only when they are needed.

    Attributes
    ----------
    source, table
        Where the specimens are, and the name of the file that labels them.
    rows : DataFrame
        The labels by row number: ``file`` as written, the ``specimen`` that it names (NaN if
        there is none), ``label``, and ``group`` if there is one.
    group
        The header of that last column.
    files, landmarks : dict
        Every mesh, or every specimen's landmarks, by name. The other is empty.
    """

    inputs: Inputs
    source: Path
    table: str
    rows: pd.DataFrame
    group: str
    files: dict[str, Path] = field(default_factory=dict)
    landmarks: dict[str, Configuration] = field(default_factory=dict)
    scheme: Scheme | None = None

    @property
    def labelled(self) -> pd.DataFrame:
        """The rows with a specimen and a label, in the order of the specimens' names."""
        return self.rows.dropna(subset=["specimen", "label"]).sort_values("specimen", kind="stable")

    @property
    def paths(self) -> list[Path]:
        """The meshes of the labelled rows."""
        return [self.files[name] for name in self.labelled["specimen"]]

    @property
    def units(self) -> np.ndarray:
        """`units_of` the labelled rows."""
        return units_of(self.labelled)

    @property
    def ids(self) -> np.ndarray:
        """The name of each labelled row's individual, or else its own."""
        rows = self.labelled
        return rows.get("group", rows["specimen"]).fillna(rows["specimen"]).to_numpy()


def load(inputs: Inputs) -> Collection:
    """Read the labels, and list the meshes or read the landmarks."""
    if inputs.meshes:
        find_study("shape").require_installed()
        files = find_meshes(inputs.meshes)
        table, rows, group = _rows(inputs, inputs.meshes, folder_fields(files))
        account.record(f"{inputs.meshes.name}: of {len(files):,} meshes, {_tally(rows, inputs)}")
        return Collection(inputs, inputs.meshes, table, rows, group, files=files)

    assert inputs.landmarks
    found = read_landmarks(
        inputs.landmarks,
        sheet=None if inputs.labels else inputs.sheet,
        id_column=inputs.columns.get("id"),
        besides=[inputs.labels] if inputs.labels else [],
    )
    landmarks = {each.name: each for each in found}
    table, rows, group = _rows(inputs, inputs.landmarks, {each.name: each.fields for each in found})
    labels = rows.dropna(subset=["specimen", "label"]).set_index("specimen")["label"].to_dict()
    scheme, left_out = find_scheme(landmarks, labels, inputs) if labels else (None, [])
    rows = rows[~rows["specimen"].isin(left_out)]
    landmarks = {name: each for name, each in landmarks.items() if name not in left_out}
    account.record(f"{inputs.landmarks.name}: of {len(found):,} specimens, {_tally(rows, inputs)}")
    return Collection(inputs, inputs.landmarks, table, rows, group, {}, landmarks, scheme)


def units_of(rows: pd.DataFrame) -> np.ndarray:
    """Number the groups. A row without a group is one of its own."""
    alone = np.arange(len(rows))
    groups = pd.factorize(rows["group"])[0] if "group" in rows else alone
    return np.where(groups < 0, len(rows) + alone, groups)


def _rows(inputs: Inputs, source: Path, fields: Fields) -> tuple[str, pd.DataFrame, str]:
    wanted = [inputs.label, inputs.group or ""]
    own = inputs.columns.get("file")
    labels = read_labels(inputs.labels, source, fields, wanted, inputs.sheet, own)
    rows = pd.DataFrame({"file": labels.written, "specimen": labels.specimens})
    rows["label"] = labels.classes(inputs.label)
    group, individuals = labels.individuals(inputs.group, inputs.label)
    if individuals is not None:
        rows["group"] = individuals
    return labels.table.name, rows.dropna(how="all"), group


def _tally(rows: pd.DataFrame, inputs: Inputs) -> str:
    labels = rows.dropna(subset="specimen")["label"]
    return f"{labels.count():,} are labelled, in {labels.nunique()} classes of {inputs.label}."

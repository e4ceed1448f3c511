"""What the labels and the meshes must satisfy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.errors import PaleomlError, listed
from paleoml.io.values.names import suggest_spellings
from paleoml.studies.shape.inputs.data import Collection
from paleoml.studies.shape.inputs.duplicates import copy_sets, fingerprint
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.validation.rules import Between, Checked, Filled, Finding, OneOf, Rule, Unique

FEWEST_PER_CLASS = 3
#: Sizes this far apart more likely mean centimetres and millimetres than biology.
UNIT_RATIO = 5
MOST_SPECIMENS = 5_000
_FEWEST_TRIANGLES = 200


def check(data: Collection) -> Iterator[Checked | Finding]:
    """Check the table, a summary of each mesh, and how the two fit together."""
    yield _table_rules(data)
    yield from _class_findings(data)
    folder = data.inputs.meshes.name
    if unlisted := sorted(set(data.files) - set(data.rows["mesh"])):
        problem = f"no row of {data.inputs.labels.name} names {listed(unlisted)}."
        yield Finding(folder, problem, "Add rows for them, or they are left out.", "warning")

    rows = data.labelled.drop_duplicates("mesh").set_index("mesh")
    if len(rows) > MOST_SPECIMENS:
        problem = f"it has {len(rows):,} labelled meshes; the limit is {MOST_SPECIMENS:,}."
        yield Finding(folder, problem, "Train on one kind of bone at a time.")
        return
    found = parallel.run(summarise, [data.files[name] for name in rows.index], "Checking meshes")
    summaries = dict(zip(rows.index, found, strict=True))
    for summary in found:
        if isinstance(summary, str):
            yield Finding(folder, summary, "Or remove its row from the labels.")
    sound = {name: summary for name, summary in summaries.items() if isinstance(summary, dict)}
    if sound:
        meshes = pd.DataFrame.from_dict(sound, orient="index").join(rows["label"])
        yield _mesh_rules(meshes, data)
        yield from _copy_findings(meshes, folder)


def _table_rules(data: Collection) -> Checked:
    rows, folder = data.rows, data.inputs.meshes.name
    labelled = rows[rows["label"].notna()]
    frame = rows.assign(file=rows["file"].where(rows["label"].notna(), "-"))
    frame["mesh"] = labelled["mesh"]
    rules: list[Rule] = [
        Filled("file", remedy="Write the name of the mesh file."),
        OneOf(
            "file",
            [*labelled.dropna(subset="mesh")["file"], "-"],
            problem=f"is not in {folder}",
            remedy="Correct the name, add the file, or remove the row.",
        ),
        Unique("mesh", problem="is listed more than once", remedy="Keep one row for each mesh."),
        Filled(
            "label",
            problem="is empty or unknown",
            remedy="Fill it in, or the mesh is left out.",
            severity="warning",
        ),
    ]
    if "group" in rows:
        remedy = "Fill it in, or the mesh is a group of its own."
        rules.append(Filled("group", remedy=remedy, severity="warning"))
    return Checked(data.inputs.labels.name, frame, rules)


def _class_findings(data: Collection) -> Iterator[Finding]:
    rows, table = data.rows.dropna(subset="label"), data.inputs.labels.name
    counts = pd.Series(units_of(rows), rows.index).groupby(rows["label"]).nunique()
    if (counts >= FEWEST_PER_CLASS).sum() < 2:
        unit = "groups" if "group" in rows else "meshes"
        have = listed(f"{label}: {n}" for label, n in counts.sort_values(ascending=False).items())
        yield Finding(
            table,
            f"two classes of {data.inputs.label} need at least {FEWEST_PER_CLASS} {unit} each "
            f"({have or 'there are no labels'}).",
            "Add specimens, or merge classes.",
        )
    for written, likely in suggest_spellings(rows["label"].tolist()).items():
        problem = f"{written!r} is spelled almost as {likely!r}."
        yield Finding(table, problem, "Correct it if they are one class.", "warning")


def units_of(rows: pd.DataFrame) -> np.ndarray:
    """Number the groups. A row without a group is one of its own."""
    alone = np.arange(len(rows))
    groups = pd.factorize(rows["group"])[0] if "group" in rows else alone
    return np.where(groups < 0, len(rows) + alone, groups)


def summarise(path: Path) -> dict[str, Any] | str:
    """A mesh's measurements, or what is wrong with it."""
    try:
        whole = read_surface(path)
    except PaleomlError as error:
        return str(error)
    surface = whole.without_debris()
    return {
        "size": surface.size,
        "triangles": len(surface.areas),
        "percent of debris": float(f"{100 * (1 - surface.areas.sum() / whole.areas.sum()):.2g}"),
        "fingerprint": fingerprint(surface),
    }


def _mesh_rules(meshes: pd.DataFrame, data: Collection) -> Checked:
    ratios = _size_ratios(meshes["size"], meshes["label"])
    rules = [
        Between(
            "relative size",
            1 / UNIT_RATIO,
            UNIT_RATIO,
            problem="points to other units than those of the rest",
            remedy="Rescale to one unit, or pass --mixed-sizes if the sizes are right.",
            severity="warning" if data.inputs.mixed_sizes else "error",
        ),
        Between(
            "triangles",
            low=_FEWEST_TRIANGLES,
            problem="is too few to show much shape",
            remedy="Export a finer mesh.",
            severity="warning",
        ),
        Between(
            "percent of debris",
            high=0,
            problem="floats clear of the bone and is left out",
            remedy="Check that it is not part of the specimen.",
            severity="warning",
        ),
    ]
    frame = meshes.assign(**{"relative size": [float(f"{ratio:.3g}") for ratio in ratios]})
    return Checked(data.inputs.meshes.name, frame, rules, unit="mesh")


def _size_ratios(sizes: pd.Series, labels: pd.Series) -> pd.Series:
    """Each size over its class's typical one, or over the majority's if a gap parts them."""
    ordered = sizes.sort_values()
    run = (ordered / ordered.shift() > UNIT_RATIO).cumsum().reindex(sizes.index)
    is_usual = run == run.mode()[0]
    typical = sizes[is_usual].groupby(labels).transform("quantile", 0.5, interpolation="lower")
    return sizes / typical.reindex(sizes.index, fill_value=sizes[is_usual].median())


def _copy_findings(meshes: pd.DataFrame, folder: str) -> Iterator[Finding]:
    for _, copies in meshes.groupby(copy_sets(meshes["fingerprint"].tolist())):
        problem = f"{listed(copies.index)} are duplicates of one scan"
        if copies["label"].nunique() > 1:
            problem += f", with different labels ({listed(copies['label'].unique())})."
            yield Finding(folder, problem, "Keep the right one.")
        elif len(copies) > 1:
            remedy = "Keep one; until then they stay on one side of every split."
            yield Finding(folder, f"{problem}.", remedy, "warning")

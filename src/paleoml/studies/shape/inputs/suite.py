"""What the labels, and the meshes or landmarks, must satisfy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from paleoml.core import parallel
from paleoml.errors import PaleomlError, listed
from paleoml.io.values.names import suggest_spellings
from paleoml.studies.shape.inputs.data import Collection, units_of
from paleoml.studies.shape.inputs.duplicates import copy_sets, fingerprint, landmark_fingerprint
from paleoml.studies.shape.methods.procrustes import centroid_sizes
from paleoml.studies.shape.methods.screening import LandmarkScreen
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.validation.rules import Between, Checked, Filled, Finding, OneOf, Rule, Unique

FEWEST_PER_CLASS = 3
#: Sizes this far apart more likely mean centimetres and millimetres than biology.
UNIT_RATIO = 5
MOST_SPECIMENS = 5_000
_FEWEST_TRIANGLES = 200


def check(data: Collection) -> Iterator[Checked | Finding]:
    """Check the table, a summary of each specimen, and how the two fit together."""
    yield _table_rules(data)
    yield from _class_findings(data)
    source = data.source.name
    if unlisted := sorted({*data.files, *data.landmarks} - set(data.rows["specimen"])):
        problem = f"no row of {data.table} names {listed(unlisted)}."
        yield Finding(source, problem, "Add rows for them, or they are left out.", "warning")

    rows = data.labelled.drop_duplicates("specimen").set_index("specimen")
    if len(rows) > MOST_SPECIMENS:
        problem = f"it has {len(rows):,} labelled specimens; the limit is {MOST_SPECIMENS:,}."
        yield Finding(source, problem, "Train on one kind of bone at a time.")
    elif data.landmarks:
        yield from _landmark_checks(data, rows["label"])
    else:
        yield from _mesh_checks(data, rows["label"])


def _mesh_checks(data: Collection, labels: pd.Series) -> Iterator[Checked | Finding]:
    found = parallel.run(summarise, [data.files[name] for name in labels.index], "Checking meshes")
    summaries = dict(zip(labels.index, found, strict=True))
    for summary in found:
        if isinstance(summary, str):
            yield Finding(data.source.name, summary, "Or remove its row from the labels.")
    sound = {name: summary for name, summary in summaries.items() if isinstance(summary, dict)}
    if sound:
        meshes = pd.DataFrame.from_dict(sound, orient="index").join(labels)
        yield _mesh_rules(meshes, data)
        yield from _copy_findings(meshes, data.source.name, "scan")


def _landmark_checks(data: Collection, labels: pd.Series) -> Iterator[Checked | Finding]:
    if labels.empty or data.scheme is None:
        return
    source, points = data.source.name, data.scheme.points([data.landmarks[n] for n in labels.index])
    summaries = labels.to_frame().assign(
        size=centroid_sizes(points), fingerprint=[landmark_fingerprint(each) for each in points]
    )
    if data.scheme.is_sized:
        yield Checked(source, _with_relative_sizes(summaries), [_size_rule(data)], unit="specimen")
    yield from _copy_findings(summaries, source, "specimen")
    faults = LandmarkScreen.fit(points).faults(points, data.scheme.used + 1)
    if odd := [
        f"{name} ({fault})" for name, fault in zip(labels.index, faults, strict=True) if fault
    ]:
        remedy = "Check them; until then they are used as they are."
        yield Finding(source, f"some landmarks look wrong: {listed(odd, 20)}.", remedy, "warning")


def _table_rules(data: Collection) -> Checked:
    rows, folder = data.rows, data.source.name
    labelled = rows[rows["label"].notna()]
    frame = rows.assign(file=rows["file"].where(rows["label"].notna(), "-"))
    frame["specimen"] = labelled["specimen"]
    rules: list[Rule] = [
        Filled("file", remedy="Write the specimen's file or id."),
        OneOf(
            "file",
            [*labelled.dropna(subset="specimen")["file"], "-"],
            problem=f"is not in {folder}",
            remedy="Correct the name, add the file, or remove the row.",
        ),
        Unique("specimen", problem="is listed more than once", remedy="Keep one row for each."),
        Filled(
            "label",
            problem="is empty or unknown",
            remedy="Fill it in, or the specimen is left out.",
            severity="warning",
        ),
    ]
    if "group" in rows:
        remedy = "Fill it in, or the specimen is a group of its own."
        rules.append(Filled("group", remedy=remedy, severity="warning"))
    return Checked(data.table, frame, rules)


def _class_findings(data: Collection) -> Iterator[Finding]:
    rows, table = data.rows.dropna(subset="label"), data.table
    counts = pd.Series(units_of(rows), rows.index).groupby(rows["label"]).nunique()
    if (counts >= FEWEST_PER_CLASS).sum() < 2:
        unit = "groups" if "group" in rows else "specimens"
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


def _size_rule(data: Collection) -> Rule:
    return Between(
        "relative size",
        1 / UNIT_RATIO,
        UNIT_RATIO,
        problem="points to other units than those of the rest",
        remedy="Rescale to one unit, or pass --mixed-sizes if the sizes are right.",
        severity="warning" if data.inputs.mixed_sizes else "error",
    )


def _with_relative_sizes(summaries: pd.DataFrame) -> pd.DataFrame:
    ratios = _size_ratios(summaries["size"], summaries["label"])
    return summaries.assign(**{"relative size": [float(f"{ratio:.3g}") for ratio in ratios]})


def _mesh_rules(meshes: pd.DataFrame, data: Collection) -> Checked:
    rules = [
        _size_rule(data),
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
    return Checked(data.source.name, _with_relative_sizes(meshes), rules, unit="mesh")


def _size_ratios(sizes: pd.Series, labels: pd.Series) -> pd.Series:
    """Each size over its class's typical one, or over the majority's if a gap parts them."""
    ordered = sizes.sort_values()
    run = (ordered / ordered.shift() > UNIT_RATIO).cumsum().reindex(sizes.index)
    is_usual = run == run.mode()[0]
    typical = sizes[is_usual].groupby(labels).transform("quantile", 0.5, interpolation="lower")
    return sizes / typical.reindex(sizes.index, fill_value=sizes[is_usual].median())


def _copy_findings(summaries: pd.DataFrame, folder: str, noun: str) -> Iterator[Finding]:
    for _, copies in summaries.groupby(copy_sets(summaries["fingerprint"].tolist())):
        problem = f"{listed(copies.index)} are duplicates of one {noun}"
        if copies["label"].nunique() > 1:
            problem += f", with different labels ({listed(copies['label'].unique())})."
            yield Finding(folder, problem, "Keep the right one.")
        elif len(copies) > 1:
            remedy = "Keep one; until then they stay on one side of every split."
            yield Finding(folder, f"{problem}.", remedy, "warning")

"""What a table of specimens must meet before it is trained on."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from paleoml.errors import listed
from paleoml.io.values.names import suggest_spellings
from paleoml.studies.taxonomy.inputs.data import Specimens, scorable_classes
from paleoml.validation.rules import Between, Checked, Filled, Finding, MinRows, Rule, Varies

_FEWEST_SPECIMENS = 8
_FEWEST_TO_CLUSTER = 3
_OUTLYING_SPREADS = 6


def check(data: Specimens) -> Iterator[Checked | Finding]:
    """Yield the rules on the rows, then what is wrong with the classes and the traits."""
    yield _rows(data)
    if not data.is_descriptive:
        yield from _classes(data)
    yield from _spellings(data)
    yield from _traits(data)
    yield from _outliers(data)


def _rows(data: Specimens) -> Checked:
    n_known = (~np.isnan(data.matrix.X)).sum(axis=1)
    frame = data.names.assign(**{"number of traits known": n_known})
    fewest = _FEWEST_TO_CLUSTER if data.is_descriptive else _FEWEST_SPECIMENS
    left_out = "These rows are left out of training"
    rules: list[Rule] = [MinRows(fewest, remedy="Add specimens.")]
    for broadest in data.names.columns[:1]:
        rules += [
            Varies(
                broadest, remedy="Give specimens of at least two taxa, or choose another label."
            ),
            Filled(
                broadest,
                problem="names no taxon",
                remedy=f"{left_out}; paleoml predict can identify them.",
                severity="warning",
            ),
        ]
    rules.append(
        Between("number of traits known", low=1, remedy=f"{left_out}.", severity="warning")
    )
    return Checked(data.file, frame, rules)


def _classes(data: Specimens) -> Iterator[Finding]:
    usable = data.names.iloc[:, 0].notna().to_numpy() & ~(
        np.isnan(data.matrix.X).all(axis=1) & bool(data.matrix.traits)
    )
    for rank in data.names:
        if len(scorable_classes(data.names[rank][usable], data.individuals[usable])) < 2:
            apart = f" with different {data.group_column}" if data.group_column else ""
            yield Finding(
                data.file,
                f"fewer than two classes of {rank} have two specimens{apart}, so nothing can be "
                "tested.",
                "Add specimens, or use a broader label.",
            )
    if data.group_column and len(np.unique(data.individuals[usable])) == 2:
        yield Finding(
            data.file,
            f"{data.group_column} has two values, but nested folds need at least three groups.",
            "Group by individual, or leave out --group.",
        )
    for broad, fine in pairwise(data.names.columns):
        parents = data.names.groupby(fine)[broad].nunique()
        if (parents > 1).any():
            yield Finding(
                data.file,
                f"{listed(parents.index[parents > 1])} in {fine} is under more than one {broad}.",
                "Correct the names, if the labels are ranks of one classification.",
                "warning",
            )


def _spellings(data: Specimens) -> Iterator[Finding]:
    for rank, labels in data.names.items():
        if near := suggest_spellings(labels.value_counts().index.tolist()):
            pairs = listed(f"{wrong!r} and {right!r}" for wrong, right in near.items())
            problem = f"{rank} has names one letter apart: {pairs}."
            yield Finding(data.file, problem, "If they are one taxon, spell them alike.", "warning")


def _traits(data: Specimens) -> Iterator[Finding]:
    if not data.matrix.traits:
        left_out = data.columns[data.columns["used_as"] == "left out"]
        reasons = (
            listed(left_out["column"] + " " + left_out["detail"]) or "there is no other column"
        )
        yield Finding(
            data.file,
            f"no column is a usable trait: {reasons}.",
            "Add measurements or characters, or name a column with --keep.",
        )
    unreadable = data.readings[data.readings["meaning"] == "unreadable"]
    for column, cells in unreadable.groupby("column", sort=False):
        written = listed(map(repr, cells["cell"].unique()), 3)
        yield Finding(
            data.file,
            f"row {listed(cells['row'])}: {column} is {written}, "
            "which is not a number and is read as not known.",
            "Correct it, or make the trait qualitative under `types`.",
            "warning",
        )


def _outliers(data: Specimens) -> Iterator[Finding]:
    """A slipped decimal mark or unit leaves a value far from the others, even as a logarithm."""
    for trait, column in zip(data.matrix.traits, data.matrix.X.T, strict=True):
        values = pd.Series(column, index=data.names.index)
        logs = np.log(values[values > 0])
        if trait.kind != "quantitative" or (values < 0).any() or logs.nunique() < 10:
            continue
        low, middle, high = logs.quantile([0.1, 0.5, 0.9])
        far = logs.index[(logs - middle).abs() > max(_OUTLYING_SPREADS * (high - low) / 2, 2)]
        if len(far):
            yield Finding(
                data.file,
                f"row {listed(far)}: {trait.name} is {listed(f'{v:g}' for v in values[far])}, far "
                f"from the usual {np.exp(middle):.3g}.",
                "Check its unit and decimal mark.",
                "warning",
            )

"""The account of what a table of reference specimens was read as."""

from collections import Counter
from typing import TYPE_CHECKING

import pandas as pd

from paleoml.errors import listed
from paleoml.io import account
from paleoml.studies.taxonomy.inputs import giveaways
from paleoml.studies.taxonomy.inputs.cells import MEANINGS
from paleoml.studies.taxonomy.inputs.columns import LEFT_OUT
from paleoml.studies.taxonomy.inputs.matrices import Matrix

if TYPE_CHECKING:
    from paleoml.studies.taxonomy.inputs.data import Specimens


def record(data: "Specimens", source: Matrix | None) -> None:
    """Say how many specimens, taxa and traits there are, and what was left out or assumed."""
    for line in [_counts(data, source), *_columns(data), *_cells(data)]:
        account.record(f"{data.file}: {line}")


def _counts(data: "Specimens", source: Matrix | None) -> str:
    kinds = data.columns["used_as"].value_counts()
    n_ordered, n_measured = kinds.get("ordered", 0), kinds.get("quantitative", 0)
    characters = f"{kinds.get('qualitative', 0) + n_ordered:,} characters"
    if n_ordered:
        characters += f" ({n_ordered:,} ordered)"
    if source:
        return f"a {source.format} matrix of {len(data.ids):,} taxa and {characters}" + (
            f", with {n_measured:,} measurements." if n_measured else "."
        )
    classes = [f"{labels.nunique():,} in {rank}" for rank, labels in data.names.items()]
    named = f"Names: {listed(classes)}." if classes else "There is no --label."
    return f"{len(data.ids):,} specimens, {n_measured:,} measurements and {characters}. {named}"


def _columns(data: "Specimens") -> list[str]:
    lines = []
    if data.within:
        shown = listed(f"{each.column} ({listed(each.values, 4)})" for each in data.within)
        lines.append(f"like is compared with like within {shown}. --within names other columns.")
    left_out = data.columns[data.columns["used_as"] == LEFT_OUT]
    reasons = [
        f"{listed(columns, 8)} ({'each ' if len(columns) > 1 else ''}{reason})"
        for reason, columns in left_out.groupby("detail", sort=False)["column"]
    ]
    if reasons:
        lines.append(f"left out {'; '.join(reasons)}. --keep makes a column a trait.")
    traits = data.matrix.traits
    if untested := [trait.column for trait in traits if trait.ordered is None]:
        lines.append(
            f"the codes in {listed(untested, 4)} count as ordered only where that tests better. "
            "`types` settles it."
        )
    fixed = [
        trait.column
        for trait, values in zip(traits, data.matrix.X.T, strict=True)
        if data.names.shape[1]
        and trait.kind == "qualitative"
        and not all(map(str.isdecimal, trait.states))
        and giveaways.is_fixed_by(pd.Series(values), data.names.iloc[:, -1])
    ]
    if fixed:
        lines.append(
            f"{listed(fixed, 4)} never varies within a taxon. If it was filled in from the name, "
            "and not seen on each specimen, leave it out with --ignore."
        )
    return lines


def _cells(data: "Specimens") -> list[str]:
    lines = []
    for meaning, cells in data.readings.groupby("meaning")["cell"]:
        examples = listed(map(repr, cells.unique()[:3]))
        lines.append(f"cells such as {examples} ({len(cells):,} in all): {MEANINGS[meaning]}.")
    kinds = Counter(
        "inapplicable" if text == "-" else "polymorphic" if "&" in text else "uncertain"
        for texts in data.matrix.compounds.values()
        for text in texts[texts != ""]
    )
    if kinds:
        n_missing = int(pd.isna(data.matrix.X).sum()) - kinds.total()
        counts = listed(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
        lines.append(f"cells with no single state: {n_missing:,} missing, {counts}.")
    return lines

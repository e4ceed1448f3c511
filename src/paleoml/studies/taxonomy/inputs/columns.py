"""Settle which columns of a table are traits, and of which kind."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from paleoml.errors import listed
from paleoml.io.tables.reader import Table
from paleoml.io.values.spelling import one_spelling, spelling_key
from paleoml.studies.taxonomy.config import Inputs
from paleoml.studies.taxonomy.inputs import cells, giveaways, traits
from paleoml.studies.taxonomy.inputs.matrices import Matrix
from paleoml.studies.taxonomy.inputs.traits import Trait, TraitMatrix

LEFT_OUT = "left out"
_EMPTY = "is empty or never varies (a blank cell means not known)"


@dataclass
class Column:
    """What one column of the file turned out to be."""

    used_as: str
    reason: str = ""
    traits: list[tuple[Trait, np.ndarray]] = field(default_factory=list)
    compounds: np.ndarray | None = None
    readings: pd.DataFrame | None = None


def matching(table: Table, pattern: str) -> list[str]:
    """The columns that a name, or a pattern such as ``leaf*``, stands for."""
    if pattern in table.texts:
        return [pattern]
    wanted = pattern.replace("_", " ").casefold()
    found = [column for column in table.columns if fnmatchcase(spelling_key(column), wanted)]
    return found or [table.require(pattern)]


def all_matching(table: Table, patterns: Iterable[str]) -> set[str]:
    """The columns that any of the patterns stands for."""
    return {column for pattern in patterns for column in matching(table, pattern)}


def read_columns(
    table: Table, names: pd.DataFrame, wanted: list[str], inputs: Inputs
) -> dict[str, Column]:
    """Read the `wanted` columns of a plain table as traits, or say why one is left out."""
    kinds = {name: kind for key, kind in inputs.types.items() for name in matching(table, key)}
    trusted = {*all_matching(table, inputs.keep), *kinds}
    columns, headings = {}, table.columns
    for name in wanted:
        original = name.removesuffix(" (2)")
        is_twin = original != name and original in table.texts
        if is_twin and table.text(name).equals(table.text(original)):
            columns[name] = Column(LEFT_OUT, f"repeats {original}")
        elif name not in trusted and (reason := giveaways.reason_in_header(name, headings)):
            columns[name] = Column(LEFT_OUT, reason)
        else:
            columns[name] = _read_trait(table, name, kinds.get(name), names, name in trusted)
    _leave_out_properties_of_sites(table, names, columns, trusted)
    return columns


def _read_trait(
    table: Table, name: str, kind: str | None, names: pd.DataFrame, trusted: bool
) -> Column:
    is_coded = kind is None and cells.holds_codes(table, name) and not table.unit(name)
    measured = None
    if kind == "quantitative" or (kind is None and not is_coded):
        measured = cells.read_measurements(table, name)
    if measured and (kind or traits.is_mostly_numbers(measured)):
        reason = giveaways.reason_in_numbers(name, measured.unit, measured.values, names)
        if _is_catalogue_number(table, name, measured, names):
            reason = giveaways.IDENTIFIER
        found = [
            (trait, traits.measurement_values(trait, measured))
            for trait in traits.measurement_traits(name, measured)
        ]
        column = Column("quantitative", traits=found, readings=_readings(table, name, measured))
    else:
        states = one_spelling(cells.read_states(table, name, dash_is_state=False))
        reason = giveaways.reason_in_text(name, states, names)
        trait = traits.character_trait(table, name)
        if kind == "ordered":
            trait.ordered = True
        elif is_coded and len(trait.states) > 2 and all(map(str.isdecimal, trait.states)):
            trait.ordered = None
        column = _character(trait, table, is_matrix=False)
    named = names.iloc[:, :1].notna().all(axis=1).to_numpy()
    named = named | ~named.any()
    column.traits = [pair for pair in column.traits if _varies(pair[1][named])]
    if not column.traits:
        return Column(LEFT_OUT, _EMPTY)
    return Column(LEFT_OUT, reason) if reason and not trusted else column


def _character(trait: Trait, table: Table, *, is_matrix: bool) -> Column:
    read = traits.character_values(trait, table, trait.column, is_matrix=is_matrix)
    used_as = "ordered" if trait.ordered else "qualitative"
    return Column(used_as, traits=[(trait, read.values)], compounds=read.compounds)


def _varies(values: np.ndarray) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1


def _is_catalogue_number(
    table: Table, name: str, measured: cells.Measurements, names: pd.DataFrame
) -> bool:
    """Whole numbers that never repeat, first in the row, and in order or beside the name."""
    values, headings = pd.Series(measured.values), table.texts.columns
    if name != headings[0] or measured.unit or len(values) < 8 or len(headings) < 3:
        return False
    is_beside_name = headings[1] in names and values.min() >= 100
    are_distinct = values.is_unique and (values % 1 == 0).all()
    return bool(are_distinct and (values.is_monotonic_increasing or is_beside_name))


def _leave_out_properties_of_sites(
    table: Table, names: pd.DataFrame, columns: dict[str, Column], trusted: set[str]
) -> None:
    """Leave out what is the same for every taxon at a place or time, such as its rock or depth."""
    places = [name for name, column in columns.items() if column.reason == giveaways.PROVENANCE]
    for place in places if names.shape[1] else []:
        sites = table.text(place)
        is_mixed = names.iloc[:, 0].groupby(sites).transform("nunique") > 1
        if sites[is_mixed].nunique() < 2 or is_mixed.mean() < 0.5:
            continue
        for name, column in columns.items():
            if column.traits and name not in trusted:
                values = pd.Series(column.traits[0][1], sites.index)
                if giveaways.is_fixed_by(values[is_mixed], sites[is_mixed]):
                    columns[name] = Column(LEFT_OUT, f"has one value for each {place}")


def read_characters(table: Table, matrix: Matrix, wanted: list[str]) -> dict[str, Column]:
    """Read the `wanted` columns of a character matrix, as the file defines them."""
    columns = {}
    numbers = matrix.headings
    for name in wanted:
        number = numbers[name]
        if number in matrix.excluded:
            columns[name] = Column(LEFT_OUT, "is excluded by the file")
        elif number in matrix.continuous:
            columns[name] = _read_trait(table, name, "quantitative", table.texts[[]], True)
        else:
            trait = traits.character_trait(table, name)
            words = matrix.state_names.get(number)
            shown = tuple(words.get(state, state) for state in trait.states) if words else ()
            trait = replace(trait, ordered=number in matrix.ordered, state_names=shown)
            column = _character(trait, table, is_matrix=True)
            columns[name] = column if trait.states else Column(LEFT_OUT, "is never scored")
    return columns


def trait_matrix(columns: Iterable[Column], n_rows: int) -> TraitMatrix:
    """Join the traits of all the columns."""
    found: list[tuple[Trait, np.ndarray]] = []
    compounds = {}
    for column in columns:
        if column.compounds is not None:
            compounds[len(found)] = column.compounds
        found += column.traits
    X = np.array([values for _, values in found]).reshape(-1, n_rows).T
    return TraitMatrix([trait for trait, _ in found], X, compounds)


def _readings(table: Table, name: str, measured: cells.Measurements) -> pd.DataFrame | None:
    marked = measured.meanings.isin(cells.MEANINGS)
    if not marked.any():
        return None
    return pd.DataFrame(
        {
            "row": table.rows[marked],
            "column": name,
            "cell": np.asarray(table.encoded(name)[marked]),
            "meaning": np.asarray(measured.meanings[marked]),
            "value": measured.values[marked],
        }
    )


def describe(name: str, column: Column) -> dict[str, object]:
    """A row of the table that shows how each column was read."""
    row: dict[str, object] = {"column": name, "used_as": column.used_as, "detail": column.reason}
    if column.traits:
        trait, values = column.traits[0]
        span = "" if trait.states else f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g}"
        row |= {
            "detail": listed(trait.states, 6) or f"{span} {trait.unit}".strip(),
            "share_known": np.mean(~np.isnan(values)),
        }
    return row

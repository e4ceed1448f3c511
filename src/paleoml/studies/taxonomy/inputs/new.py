"""Read new specimens as the traits that a model learned."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.tables.reader import Table
from paleoml.io.tables.sheets import column_key
from paleoml.io.values import units
from paleoml.studies.taxonomy.config import PredictOptions
from paleoml.studies.taxonomy.inputs import cells, files, ids, traits
from paleoml.studies.taxonomy.inputs.contexts import MISSING, ContextColumn
from paleoml.studies.taxonomy.inputs.matrices import TAXON
from paleoml.studies.taxonomy.inputs.traits import Trait, TraitMatrix


@dataclass
class NewSpecimens:
    """A table's rows in a model's terms.

    Attributes
    ----------
    contexts
        A column of codes for each of the model's contexts.
    doubts
        What there is to distrust in each row, or ``""``.
    unmatched_units
        By a trait's position, the unit that this table states where the references state none.
    """

    table: Table
    ids: np.ndarray
    matrix: TraitMatrix
    contexts: np.ndarray
    doubts: np.ndarray
    unmatched_units: dict[int, str]


def read_new(
    source: Path,
    known: list[Trait],
    within: list[ContextColumn],
    id_column: str | None,
    labels: list[str],
    options: PredictOptions,
) -> NewSpecimens:
    """Read a table or a matrix with any of the `known` traits, converted to their units."""
    wanted = list(dict.fromkeys(trait.column for trait in known))
    table, matrix = files.open_table(source, [*wanted, *labels], options.sheet)
    found = _find_columns(table, wanted)
    if not found:
        files.refuse_coordinates(table.name, table.columns)
        raise PaleomlError(
            f"{table.name} has none of the model's traits: {listed(wanted)}. "
            "Head its columns as in the training table."
        )
    absent = [column for column in wanted if column not in found]
    lacks = f" It lacks {listed(absent)}." if absent else ""
    account.record(
        f"{table.name}: {len(table.rows):,} to name, with {len(found):,} of the model's "
        f"{len(wanted):,} traits.{lacks}"
    )
    context_columns = [table.find(each.column) for each in within]
    codes = np.full((len(table.rows), len(within)), MISSING)
    for at, (context, column) in enumerate(zip(within, context_columns, strict=True)):
        if column:
            codes[:, at] = context.codes(table, column)
        else:
            account.record(f"{table.name} has no {context.column}, so every one is tried.")
    if options.id or matrix:
        named_by: str | None = table.require(options.id or TAXON)
    else:
        taken = {*found.values(), *context_columns, *(table.find(label) for label in labels)}
        spare = [column for column in table.columns if column not in taken]
        named_by = table.find(*filter(None, [id_column]), *ids.ID_NAMES)
        named_by = named_by or ids.unfamiliar_id(table, spare)
    values, doubts, unmatched = _read_traits(table, known, found, is_matrix=matrix is not None)
    return NewSpecimens(table, ids.read_ids(table, named_by), values, codes, doubts, unmatched)


def _find_columns(table: Table, wanted: list[str]) -> dict[str, str]:
    """The table's column for each trait. A heading may differ in case, or in its unit."""
    found = {column: column for column in wanted if column in table.texts}
    for ours, theirs in (
        (str, str),
        (_without_unit, _without_unit),
        (_without_brackets, _without_unit),
        (str, _without_brackets),
        (_character_name, str),
        (_character_number, _character_number),
    ):
        taken = set(found.values())
        free = {column_key(theirs(c)): c for c in reversed(table.columns) if c not in taken}
        for column in wanted:
            key = column_key(ours(column))
            if key and column not in found and key in free:
                found[column] = free.pop(key)
    return found


def _without_unit(heading: str) -> str:
    return units.split_header(heading)[0]


def _without_brackets(heading: str) -> str:
    return heading.partition("(")[0]


def _character_name(heading: str) -> str:
    found = re.fullmatch(r"character \d+ \((.*)\)", heading)
    return found[1] if found else ""


def _character_number(heading: str) -> str:
    """A matrix's seventh character may be headed 7, C7 or char_7 in a table."""
    found = re.fullmatch(r"(?i)(?:c|ch|char|character|x|v)?[\W_]*(\d+)", heading)
    return found[1].lstrip("0") if found else ""


def _read_traits(
    table: Table, known: list[Trait], found: dict[str, str], *, is_matrix: bool
) -> tuple[TraitMatrix, np.ndarray, dict[int, str]]:
    matrix = TraitMatrix(known, np.full((len(table.rows), len(known)), np.nan, order="F"))
    doubts = np.full(len(table.rows), "", dtype=object)
    measured: dict[str, cells.Measurements] = {}
    unmatched, assumed = {}, {}
    for at, trait in enumerate(known):
        column, problems = found.get(trait.column), {}
        if column is None:
            continue
        if trait.kind == "qualitative":
            read = traits.character_values(trait, table, column, is_matrix=is_matrix)
            matrix.X[:, at] = read.values
            if read.compounds is not None:
                matrix.compounds[at] = read.compounds
            problems = {"a state that no reference specimen has": read.is_new}
        else:
            if column not in measured:
                measured[column] = cells.read_measurements(table, column)
                meanings = measured[column].meanings
                problems = {
                    "not a number": meanings == "unreadable",
                    "only a limit": meanings == "limit",
                }
            matrix.X[:, at] = traits.measurement_values(trait, measured[column])
        if trait.kind == "quantitative":
            unit, learned = measured[column].unit, trait.unit or units.split_header(trait.column)[1]
            if unit and learned:
                matrix.X[:, at] = table.convert(matrix.X[:, at], column, unit, learned)
            elif unit:
                unmatched[at] = unit
            elif learned:
                assumed[column] = learned
        for problem, is_marked in problems.items():
            if len(rows := np.flatnonzero(is_marked)):
                texts = [f"{column} is {c!r}, {problem}" for c in table.texts[column].iloc[rows]]
                doubts[rows] = add_doubts(doubts[rows], np.array(texts, dtype=object))
    if assumed:
        shown = listed(f"{column} in {unit}" for column, unit in assumed.items())
        account.record(f"{table.name} states no unit, so those of training are assumed: {shown}.")
    if unmatched:
        shown = listed(f"{known[at].column} in {unit}" for at, unit in unmatched.items())
        account.record(
            f"{table.name} has {shown}, but the training table stated no unit, so nothing was "
            "converted. Check that they agree, or train again with units in the headings."
        )
    return matrix, doubts, unmatched


def add_doubts(doubts: np.ndarray, more: np.ndarray) -> np.ndarray:
    """Join two arrays of reasons, either of which may be empty in a row."""
    return np.where((doubts == "") | (more == ""), doubts + more, doubts + "; " + more)

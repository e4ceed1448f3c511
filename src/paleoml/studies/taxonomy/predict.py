"""Identify the specimens in a new table."""

from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.core.results import Prediction
from paleoml.errors import PaleomlError, listed
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.tables.sheets import column_key
from paleoml.studies.taxonomy.config import PredictOptions
from paleoml.studies.taxonomy.inputs import cells, traits
from paleoml.studies.taxonomy.inputs.traits import Trait
from paleoml.studies.taxonomy.model import Model

_ROWS_AT_ONCE = 2000


def predict(model: Model, source: Path, options: PredictOptions) -> Prediction:
    """Give each row a name, a confidence, candidates, a status and the trait to measure next."""
    wanted = list(dict.fromkeys(trait.column for trait in model.traits))
    table = read_table(source, expect=wanted, sheet=options.sheet)
    found = _find_columns(table, wanted)
    if not found:
        raise PaleomlError(
            f"{table.name} has none of the model's traits: {listed(wanted)}. "
            "Head its columns as in the training table."
        )
    usual_ids = [*filter(None, [model.id_column]), *cells.ID_NAMES]
    ids = cells.read_ids(table, table.require(options.id) if options.id else table.find(*usual_ids))
    X, doubts = _read_matrix(table, model.traits, found)

    def identify(start: int) -> pd.DataFrame:
        rows = slice(start, start + _ROWS_AT_ONCE)
        return model.identify(X[rows], ids[rows], doubts[rows], probabilities=options.probabilities)

    blocks = parallel.run(identify, range(0, len(X), _ROWS_AT_ONCE), "Identifying", threads=True)
    absent = [column for column in wanted if column not in found]
    notes = [f"{table.name} lacks {len(absent)} of the model's traits: {listed(absent)}."]
    return Prediction(
        pd.concat(blocks, ignore_index=True), notes=table.notes + notes * bool(absent)
    )


def _find_columns(table: Table, wanted: list[str]) -> dict[str, str]:
    """The table's column for each trait. A heading may differ in case, or lack its unit."""
    found = {column: column for column in wanted if column in table.cells}
    for spell in (str, lambda column: column.partition("(")[0]):
        free = {column_key(c): c for c in reversed(table.columns) if c not in found.values()}
        for column in wanted:
            if column not in found and (key := column_key(spell(column))) in free:
                found[column] = free.pop(key)
    for column in wanted:
        if column not in found and (near := table.find(column)) and near not in found.values():
            found[column] = near
    return found


def _read_matrix(
    table: Table, known: list[Trait], found: dict[str, str]
) -> tuple[np.ndarray, list[str]]:
    """The trait matrix, and what there is to doubt in each row."""
    X = np.full((len(table.cells), len(known)), np.nan)
    doubts: list[dict[str, str]] = [{} for _ in X]
    measured: dict[str, cells.Measurements] = {}
    for at, trait in enumerate(known):
        if not (column := found.get(trait.column)):
            continue
        if trait.kind == "qualitative":
            X[:, at], is_new = traits.character_values(trait, table, column)
            problems = {"a state that no reference specimen has": is_new}
        else:
            if column not in measured:
                measured[column] = _measurements(table, column, trait)
            X[:, at] = traits.measurement_values(trait, measured[column])
            meanings = measured[column].meanings
            problems = {
                "not a number": meanings == "unreadable",
                "only a limit": meanings == "limit",
            }
        written = table.cells[column].array
        for problem, rows in problems.items():
            for row in np.flatnonzero(rows):
                doubts[row][column] = f"{column} is {written[row]!r}, {problem}"
    return X, ["; ".join(row.values()) for row in doubts]


def _measurements(table: Table, column: str, trait: Trait) -> cells.Measurements:
    measured = cells.read_measurements(table, column)
    measured.require_one_unit(table.name, column)
    if trait.unit and measured.units - {trait.unit}:
        raise PaleomlError(
            f"{table.name}: {column} is in {listed(measured.units)}, but the model learned it in "
            f"{trait.unit}. Convert the column."
        )
    return measured

"""Settle which columns of a table are traits, and of which kind."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from paleoml.errors import listed
from paleoml.io.tables.reader import Table
from paleoml.io.values.spelling import one_spelling
from paleoml.studies.taxonomy.config import Inputs
from paleoml.studies.taxonomy.inputs import cells, giveaways, traits
from paleoml.studies.taxonomy.inputs.traits import Trait


@dataclass
class Column:
    """What one column of the file turned out to be."""

    used_as: str
    reason: str = ""
    traits: list[tuple[Trait, np.ndarray]] = field(default_factory=list)
    readings: pd.DataFrame | None = None


def read_columns(
    table: Table, names: pd.DataFrame, roles: dict[str | None, str], inputs: Inputs
) -> dict[str, Column]:
    """Read every column that is a trait. `roles` names those that are labels, id or group."""

    def named(name: str) -> str:
        return name if name in table.cells else table.require(name)

    ignored = set(map(named, inputs.ignore))
    kinds = {named(name): kind for name, kind in inputs.types.items()}
    trusted = {*map(named, inputs.keep), *kinds}
    columns = {}
    for name in table.columns:
        original = name.removesuffix(" (2)")
        is_twin = original != name and original in table.cells
        if name in roles:
            columns[name] = Column(roles[name])
        elif name in ignored or (is_twin and original in ignored):
            columns[name] = Column("ignored")
        elif is_twin and table.text(name).equals(table.text(original)):
            columns[name] = Column("left out", f"repeats {original}")
        elif name not in trusted and (reason := giveaways.reason_in_header(name, table.columns)):
            columns[name] = Column("left out", reason)
        else:
            columns[name] = _read_trait(table, name, kinds.get(name), names, name in trusted)
    return columns


def _read_trait(
    table: Table, name: str, kind: str | None, names: pd.DataFrame, trusted: bool
) -> Column:
    measured = None if kind == "qualitative" else cells.read_measurements(table, name)
    if measured and (kind or traits.infer_kind(measured)) == "quantitative":
        measured.require_one_unit(table.name, name)
        reason = giveaways.reason_in_numbers(measured.values, names)
        found = [
            (trait, traits.measurement_values(trait, measured))
            for trait in traits.measurement_traits(name, measured)
        ]
        column = Column("quantitative", readings=_readings(table, name, measured))
    else:
        states = one_spelling(cells.read_states(table, name, dash_is_state=False))
        reason = giveaways.reason_in_text(states, names)
        trait = traits.character_trait(table, name)
        found = [(trait, traits.character_values(trait, table, name)[0])]
        column = Column("qualitative")
    named = names.iloc[:, 0].notna().to_numpy()
    named = named | ~named.any()
    column.traits = [pair for pair in found if pd.Series(pair[1][named]).nunique() > 1]
    if not column.traits:
        return Column("left out", "is empty or never varies (a blank cell means not known)")
    return Column("left out", reason) if reason and not trusted else column


def _readings(table: Table, name: str, measured: cells.Measurements) -> pd.DataFrame:
    marked = measured.meanings.isin(cells.MEANINGS)
    return pd.DataFrame(
        {
            "row": table.cells.index[marked],
            "column": name,
            "cell": np.asarray(table.cells[name].array[marked]),
            "meaning": np.asarray(measured.meanings[marked]),
            "value": measured.values[marked],
        }
    )


def describe(name: str, column: Column) -> dict[str, object]:
    """A row of the table that shows how each column was read."""
    row: dict[str, object] = {"column": name, "used_as": column.used_as, "detail": column.reason}
    if column.traits:
        trait, values = column.traits[0]
        span = f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g} {trait.unit}".strip()
        row |= {
            "detail": listed(trait.states, 6) or span,
            "share_known": np.mean(~np.isnan(values)),
        }
    return row

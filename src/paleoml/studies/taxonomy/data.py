"""Read a table of identified specimens."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from paleoml import limits
from paleoml.errors import PaleomlError, listed
from paleoml.io.tables import Table, read_table
from paleoml.splits import scorable
from paleoml.studies.taxonomy import cells, giveaways, traits
from paleoml.studies.taxonomy.config import Inputs
from paleoml.studies.taxonomy.ranks import read_names
from paleoml.studies.taxonomy.traits import Trait

MOST_TRAITS = 2000


@dataclass
class Specimens:
    """Every row of the table, identified or not.

    Attributes
    ----------
    names
        A column per rank, broadest first, indexed by row number.
    units
        A number shared by the rows that come from one individual.
    values
        The trait matrix of `paleoml.studies.taxonomy.traits`.
    columns
        What each column of the file was taken for.
    readings
        The cells of measurements that are not plain numbers, and how each was read.
    """

    file: str
    ids: np.ndarray
    id_column: str | None
    names: pd.DataFrame
    units: np.ndarray
    group_column: str | None
    traits: list[Trait]
    values: np.ndarray
    trait_groups: dict[str, np.ndarray]
    columns: pd.DataFrame
    readings: pd.DataFrame
    notes: list[str]


@dataclass
class _Column:
    """What one column of the file turned out to be."""

    used_as: str
    reason: str = ""
    traits: list[tuple[Trait, np.ndarray]] = field(default_factory=list)
    readings: pd.DataFrame | None = None


def load(inputs: Inputs) -> Specimens:
    """Read the specimens, settle which columns are traits, and read those."""
    given = [*inputs.label, *filter(None, [inputs.id, inputs.group])]
    table = read_table(inputs.specimens, expect=given, sheet=inputs.sheet)
    limits.enforce(table.name, len(table.columns), MOST_TRAITS, "columns", "Remove some traits.")
    labels = list(dict.fromkeys(map(table.require, inputs.label)))
    names, notes = read_names(table, labels)
    id_column = (
        table.require(inputs.id) if inputs.id else table.role(cells.ID_NAMES, inputs.columns)
    )
    id_column = None if id_column in labels else id_column
    group_column = table.require(inputs.group) if inputs.group else None
    units = _units(table, group_column or id_column, None if group_column else names)
    if not group_column and len(np.unique(units)) < len(units):
        group_column = id_column
        notes.append(f"Rows with the same {id_column} are kept together in the folds.")
    names = _scorable_ranks(names, units, notes)

    roles = {id_column: "id", group_column: "group"} | dict.fromkeys(labels, "label")
    columns = _read_columns(table, names, roles, inputs)
    found = [pair for column in columns.values() for pair in column.traits]
    first = table.columns[0]
    if not id_column and giveaways.IDENTIFIER in columns[first].reason:
        id_column = first
    readings = [column.readings for column in columns.values() if column.readings is not None]
    return Specimens(
        file=table.name,
        ids=cells.read_ids(table, id_column),
        id_column=id_column,
        names=names,
        units=units,
        group_column=group_column,
        traits=[trait for trait, _ in found],
        values=np.array([values for _, values in found]).reshape(-1, len(names)).T,
        trait_groups=_trait_groups(table, [trait for trait, _ in found], inputs.trait_groups),
        columns=pd.DataFrame([_describe(name, column) for name, column in columns.items()]),
        readings=pd.concat(
            readings or [pd.DataFrame(columns=["row", "column", "cell", "meaning"])]
        ),
        notes=table.notes + notes,
    )


def _units(table: Table, column: str | None, names: pd.DataFrame | None) -> np.ndarray:
    """Number the individuals. With `names`, an id counts only within its taxon."""
    if column is None:
        return np.arange(len(table.cells))
    # "PR2100" and "pr 2100" are one jaw, and must not fall on both sides of a fold.
    keys = table.text(column).str.lower().str.replace(" ", "")
    keys = keys.mask(keys.isin(cells.NOT_KNOWN))
    for _, labels in () if names is None else names.items():
        keys = keys + "|" + labels.fillna("")
    return pd.factorize(keys.fillna(" " + keys.index.to_series().astype("str")))[0]


def _scorable_ranks(names: pd.DataFrame, units: np.ndarray, notes: list[str]) -> pd.DataFrame:
    """Leave out ranks that cannot be scored, unless that is all of them."""
    usable = [rank for rank in names if len(scorable_classes(names[rank], units)) >= 2]
    if usable and len(usable) < names.shape[1]:
        notes.append(
            f"Left out the label {listed(names.columns.difference(usable))}: fewer than two of its "
            "classes have two independent specimens."
        )
    return names[usable or names.columns]


def scorable_classes(labels: pd.Series, units: np.ndarray) -> np.ndarray:
    """The classes that have at least two independent specimens."""
    named = labels.notna().to_numpy()
    codes, classes = pd.factorize(labels[named])
    return np.asarray(classes)[np.unique(codes[scorable(codes, units[named])])]


def _read_columns(
    table: Table, names: pd.DataFrame, roles: dict[str | None, str], inputs: Inputs
) -> dict[str, _Column]:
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
            columns[name] = _Column(roles[name])
        elif name in ignored or (is_twin and original in ignored):
            columns[name] = _Column("ignored")
        elif is_twin and table.text(name).equals(table.text(original)):
            columns[name] = _Column("left out", f"repeats {original}")
        elif name not in trusted and (reason := giveaways.reason_in_header(name)):
            columns[name] = _Column("left out", reason)
        else:
            columns[name] = _read_trait(table, name, kinds.get(name), names, name in trusted)
    return columns


def _read_trait(
    table: Table, name: str, kind: str | None, names: pd.DataFrame, trusted: bool
) -> _Column:
    measured = None if kind == "qualitative" else cells.read_measurements(table, name)
    if measured and (kind or traits.infer_kind(measured)) == "quantitative":
        reason = giveaways.reason_in_numbers(measured.values, names)
        found = [
            (trait, traits.measurement_values(trait, measured))
            for trait in traits.measurement_traits(name, measured)
        ]
        column = _Column("quantitative", readings=_readings(table, name, measured))
    else:
        states = cells.one_spelling(cells.read_states(table, name, dash_is_state=False))
        reason = giveaways.reason_in_text(states, names)
        trait = traits.character_trait(table, name)
        found = [(trait, traits.character_values(trait, table, name)[0])]
        column = _Column("qualitative")
    named = names.iloc[:, 0].notna().to_numpy()
    column.traits = [pair for pair in found if pd.Series(pair[1][named]).nunique() > 1]
    if not column.traits:
        return _Column("left out", "is empty or never varies (a blank cell means not known)")
    return _Column("left out", reason) if reason and not trusted else column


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


def _describe(name: str, column: _Column) -> dict[str, object]:
    row: dict[str, object] = {"column": name, "used_as": column.used_as, "detail": column.reason}
    if column.traits:
        trait, values = column.traits[0]
        span = f"{np.nanmin(values):.4g} to {np.nanmax(values):.4g} {trait.unit}".strip()
        row |= {
            "detail": listed(trait.states, 6) or span,
            "share_known": np.mean(~np.isnan(values)),
        }
    return row


def _trait_groups(
    table: Table, found: list[Trait], patterns: dict[str, list[str]]
) -> dict[str, np.ndarray]:
    def matches(column: str, pattern: str) -> bool:
        column, pattern = cells.spelling_key(column), pattern.replace("_", " ").casefold()
        return column == pattern or fnmatchcase(column, pattern)

    groups = {}
    for group, wanted in patterns.items():
        for pattern in wanted:
            if not any(matches(column, pattern) for column in table.columns):
                raise PaleomlError(
                    f"{table.name} has no column that matches {pattern!r}, in the trait group "
                    f"{group!r}. Give a column's name, or a pattern such as 'leaf*'."
                )
        groups[group] = np.flatnonzero([any(matches(t.column, p) for p in wanted) for t in found])
    return groups

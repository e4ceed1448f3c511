"""Read a table of identified specimens."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.tables.sheets import column_key
from paleoml.io.values.spelling import spelling_key
from paleoml.modelling.folds import scorable
from paleoml.studies.taxonomy.config import Inputs
from paleoml.studies.taxonomy.inputs import cells, giveaways
from paleoml.studies.taxonomy.inputs.columns import describe, read_columns
from paleoml.studies.taxonomy.inputs.ranks import read_names
from paleoml.studies.taxonomy.inputs.traits import Trait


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
        The trait matrix of `paleoml.studies.taxonomy.inputs.traits`.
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


def load(inputs: Inputs) -> Specimens:
    """Read the specimens, settle which columns are traits, and read those."""
    given = [*inputs.label, *filter(None, [inputs.id, inputs.group])]
    table = read_table(inputs.specimens, expect=given, sheet=inputs.sheet)
    limits.enforce(table.name, len(table.columns), limits.TRAITS, "columns", "Remove some traits.")
    labels = list(dict.fromkeys(map(table.require, inputs.label)))
    names, notes = read_names(table, labels)
    for rank, labelled in names.items():
        subject, remedy = f"{table.name}: {rank}", "Use a broader label, or split the table."
        limits.enforce(subject, labelled.nunique(), limits.CLASSES, "classes", remedy)
    id_column = _id_column(table, inputs, labels)
    group_column = table.require(inputs.group) if inputs.group else None
    units = _units(table, group_column or id_column, None if group_column else names)
    if not group_column and len(np.unique(units)) < len(units):
        group_column = id_column
        notes.append(f"Rows with the same {id_column} are kept together in the folds.")

    roles = {id_column: "id", group_column: "group"} | dict.fromkeys(labels, "label")
    columns = read_columns(table, names, roles, inputs)
    found = [pair for column in columns.values() for pair in column.traits]
    values = np.array([column for _, column in found]).reshape(-1, len(names)).T
    units = _join_copies(units, values, table.cells.index, notes)
    first = table.columns[0]
    if not id_column and giveaways.IDENTIFIER in columns[first].reason:
        id_column = first
    readings = [column.readings for column in columns.values() if column.readings is not None]
    return Specimens(
        file=table.name,
        ids=cells.read_ids(table, id_column),
        id_column=id_column,
        names=_scorable_ranks(names, units, notes),
        units=units,
        group_column=group_column,
        traits=[trait for trait, _ in found],
        values=values,
        trait_groups=_trait_groups(table, [trait for trait, _ in found], inputs.trait_groups),
        columns=pd.DataFrame([describe(name, column) for name, column in columns.items()]),
        readings=pd.concat(
            readings or [pd.DataFrame(columns=["row", "column", "cell", "meaning"])]
        ),
        notes=table.notes + notes,
    )


def _id_column(table: Table, inputs: Inputs, labels: list[str]) -> str | None:
    if inputs.id:
        return table.require(inputs.id)
    usual = table.role(cells.ID_NAMES, inputs.columns)
    ignored = map(column_key, inputs.ignore)
    return None if usual is None or usual in labels or column_key(usual) in ignored else usual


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


def _join_copies(
    units: np.ndarray, values: np.ndarray, rows: pd.Index, notes: list[str]
) -> np.ndarray:
    """Merge the units of rows that agree in three or more fractional measurements and all else."""
    precise = np.flatnonzero((values % 1 > 0).sum(axis=1) >= 3)
    if not len(precise):
        return units
    hashes = pd.util.hash_pandas_object(pd.DataFrame(values[precise]), index=False)
    _, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    ends = units[precise], units[precise[first[copy_of]]]
    if not (copies := precise[ends[0] != ends[1]]).size:
        return units
    notes.append(
        f"Row {listed(rows[copies])}: every trait repeats an earlier row's, so the copies are kept "
        "together in the folds."
    )
    links = sparse.coo_array((np.ones(len(precise)), ends), shape=(units.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][units]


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


def _trait_groups(
    table: Table, found: list[Trait], patterns: dict[str, list[str]]
) -> dict[str, np.ndarray]:
    def matches(column: str, pattern: str) -> bool:
        column, pattern = spelling_key(column), pattern.replace("_", " ").casefold()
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

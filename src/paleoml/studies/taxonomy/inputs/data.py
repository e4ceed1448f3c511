"""Read a table of reference specimens, or a character matrix."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from paleoml.core import limits
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.tables.individuals import find_individuals
from paleoml.io.tables.reader import Table
from paleoml.modelling.folds import scorable
from paleoml.studies.taxonomy.config import Inputs
from paleoml.studies.taxonomy.inputs import columns, contexts, files, ids, individuals, summary
from paleoml.studies.taxonomy.inputs.columns import LEFT_OUT, Column
from paleoml.studies.taxonomy.inputs.contexts import ContextColumn
from paleoml.studies.taxonomy.inputs.matrices import TAXON, Matrix
from paleoml.studies.taxonomy.inputs.ranks import read_names
from paleoml.studies.taxonomy.inputs.traits import TraitMatrix

# Room for the labels, ids and remarks beside the most traits that are allowed.
_OTHER_COLUMNS = 20


@dataclass
class Specimens:
    """Every row of the table, identified or not.

    Attributes
    ----------
    names, doubted
        A column per rank, broadest first, indexed by row number: the name, and whether it is
        marked ``cf.`` or ``?``. With no label there are no columns.
    individuals
        A number shared by the rows that come from one individual.
    apart
        The same before near copies were joined, if any were.
    contexts
        A column for each of `within`, with each row's position in its values.
    columns
        What each column of the file was taken for.
    readings
        The cells of measurements that are not plain numbers, and how each was read.
    """

    file: str
    ids: np.ndarray
    id_column: str | None
    names: pd.DataFrame
    doubted: pd.DataFrame
    individuals: np.ndarray
    apart: np.ndarray | None
    individual_names: np.ndarray | None
    group_column: str | None
    within: list[ContextColumn]
    contexts: np.ndarray
    matrix: TraitMatrix
    trait_groups: dict[str, np.ndarray]
    columns: pd.DataFrame
    readings: pd.DataFrame

    def rows(self, rows: np.ndarray) -> "Specimens":
        """Some of the rows."""
        return replace(
            self,
            ids=self.ids[rows],
            names=self.names.iloc[rows],
            doubted=self.doubted.iloc[rows],
            individuals=self.individuals[rows],
            apart=None if self.apart is None else self.apart[rows],
            individual_names=None if self.individual_names is None else self.individual_names[rows],
            contexts=self.contexts[rows],
            matrix=self.matrix.rows(rows),
        )

    def context_names(self) -> np.ndarray:
        """Each row's context in words, or ``""`` if some part of it is not given."""
        combinations, rows = np.unique(self.contexts, axis=0, return_inverse=True)
        names = [
            ", ".join(each.values[code] for each, code in zip(self.within, codes, strict=True))
            if (codes >= 0).all()
            else ""
            for codes in combinations
        ]
        return np.array(names, dtype=object)[rows]

    @property
    def is_descriptive(self) -> bool:
        """Whether there is nothing to test a classifier on: no label, or one row for each taxon."""
        named = [labels.dropna() for _, labels in self.names.items()]
        return all(
            labels.nunique() > 2 and (labels.value_counts() > 1).sum() < 2 for labels in named
        )


def load(inputs: Inputs) -> Specimens:
    """Read the specimens, settle what each column is, and give an account of it."""
    given = [*inputs.label, *inputs.within, *filter(None, [inputs.id, inputs.group])]
    most_columns = limits.TRAITS + _OTHER_COLUMNS
    table, source = files.open_table(inputs.specimens, given, inputs.sheet, most_columns)
    labels = list(dict.fromkeys(map(table.require, inputs.label or [TAXON] * bool(source))))
    names, doubted = read_names(table, labels, as_references=True)
    for rank, labelled in names.items():
        subject, remedy = f"{table.name}: {rank}", "Use a broader label, or split the table."
        limits.enforce(subject, labelled.nunique(), limits.CLASSES, "classes", remedy)
    taxa = pd.factorize(names.fillna("").sum(axis=1))[0]

    roles = _roles(table, inputs, labels, source)
    id_column, group_column = (next(iter(roles[role]), None) for role in ("id", "group"))
    found = _read_columns(table, source, names, taxa, roles, inputs)
    if id_column is None:
        spare = [name for name, column in found.items() if column.used_as == LEFT_OUT]
        if id_column := ids.unfamiliar_id(table, spare):
            found[id_column] = Column("id")
    matrix = columns.trait_matrix(found.values(), len(names))
    within = [ContextColumn.read(table, name) for name in found if found[name].used_as == "context"]
    codes = np.array([each.codes(table, each.column) for each in within], dtype=int)
    codes = codes.reshape(-1, len(names)).T

    numbers = individuals.number_individuals(
        table, group_column or id_column, None if inputs.group else taxa
    )
    if not group_column and numbers.max() + 1 < len(numbers):
        group_column = id_column
        account.record(f"{table.name}: rows with the same {id_column} are tested together.")
    numbers, apart = _join_copies(table, matrix, numbers, None if group_column else (taxa, codes))
    names = _scorable_ranks(table.name, names, numbers)
    readings = [column.readings for column in found.values() if column.readings is not None]
    specimens = Specimens(
        file=table.name,
        ids=ids.read_ids(table, id_column),
        id_column=id_column,
        names=names,
        doubted=doubted[names.columns],
        individuals=numbers,
        apart=apart,
        individual_names=individuals.individual_keys(table, group_column).to_numpy(dtype=object)
        if group_column
        else None,
        group_column=group_column,
        within=within,
        contexts=codes,
        matrix=matrix,
        trait_groups=_trait_groups(table, matrix, inputs.trait_groups),
        columns=pd.DataFrame([columns.describe(name, column) for name, column in found.items()]),
        readings=pd.concat(
            readings or [pd.DataFrame(columns=["row", "column", "cell", "meaning"])]
        ),
    )
    summary.record(specimens, source)
    return specimens


def _roles(
    table: Table, inputs: Inputs, labels: list[str], source: Matrix | None
) -> dict[str, list[str]]:
    """The columns that the user names, and the usual ones for ids and individuals."""
    ignored = columns.all_matching(table, inputs.ignore)
    ignored |= {f"{name} (2)" for name in ignored}
    within = list(dict.fromkeys(map(table.require, inputs.within)))
    if clash := set(within) & set(labels):
        raise PaleomlError(f"{listed(clash)} is given as --label and as --within. Choose one.")
    roles = {"label": labels, "context": within, "group": [], "id": [], "ignored": list(ignored)}
    taken = {*labels, *within, *ignored, *columns.all_matching(table, inputs.keep)}
    free = table.with_texts(table.texts.drop(columns=list(taken - set(labels)), errors="ignore"))
    group = table.require(inputs.group) if inputs.group else find_individuals(free, labels)
    own_id = table.require(inputs.id) if inputs.id else table.role(ids.ID_NAMES, inputs.columns)
    roles["group"] += [group] if group else []
    roles["id"] += [own_id] if own_id and (inputs.id or own_id not in taken) else []
    roles["id"] += [TAXON] if source and not roles["id"] else []
    return roles


def _read_columns(
    table: Table,
    source: Matrix | None,
    names: pd.DataFrame,
    taxa: np.ndarray,
    roles: dict[str, list[str]],
    inputs: Inputs,
) -> dict[str, Column]:
    """Give every column its part, in the order of the file."""
    found = {name: Column(role) for role, named in reversed(roles.items()) for name in named}
    free = [name for name in table.columns if name not in found]
    limits.enforce(table.name, len(free), limits.TRAITS, "possible traits", "Remove some.")
    if source:
        found |= columns.read_characters(table, source, free)
        return {name: found[name] for name in table.columns}
    trusted = columns.all_matching(table, [*inputs.keep, *inputs.types])
    doubtful = [name for name in free if name not in trusted]
    files.refuse_coordinates(table.name, doubtful)
    possible = [name for name in doubtful if contexts.may_be_context(table, name)]
    found |= columns.read_columns(table, names, [n for n in free if n not in possible], inputs)
    X = columns.trait_matrix(found.values(), len(names)).X
    for name in possible:
        reason = "was not named with --within" if inputs.within else ""
        reason = reason or contexts.reason_against(table, name, taxa, X)
        if not reason:
            found[name] = Column("context")
        elif contexts.may_be_character(table, name):
            found |= columns.read_columns(table, names, [name], inputs)
        else:
            found[name] = Column(LEFT_OUT, f"names a part or stage, but {reason}")
    return {name: found[name] for name in table.columns}


def _join_copies(
    table: Table,
    matrix: TraitMatrix,
    numbers: np.ndarray,
    classes: tuple[np.ndarray, np.ndarray] | None,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Join the individuals of exact copies and, given each row's taxon and contexts, near ones."""
    rows = table.rows
    pairs = individuals.exact_copies(matrix.X)
    if (copies := pairs[numbers[pairs[:, 0]] != numbers[pairs[:, 1]], 0]).size:
        account.record(
            f"{table.name}: row {listed(rows[copies])} repeats every trait of an earlier row, so "
            "the copies are tested together."
        )
        numbers = individuals.join(numbers, pairs)
    if classes is None:
        return numbers, None
    measured = [not trait.states for trait in matrix.traits]
    like = np.unique(np.column_stack(classes), axis=0, return_inverse=True)[1]
    pairs = individuals.near_copies(matrix.X[:, measured], like)
    if not len(pairs):
        return numbers, None
    example = np.unique(pairs[pairs[:, 1] == pairs[0, 1], 0])
    account.record(
        f"{table.name}: {len(np.unique(pairs))} rows are near copies of others with the same name, "
        f"as the parts of one individual are (such as rows {listed(rows[example])}). They are "
        "tested together. --group names the true individuals."
    )
    return individuals.join(numbers, pairs), numbers


def _scorable_ranks(file: str, names: pd.DataFrame, numbers: np.ndarray) -> pd.DataFrame:
    """Leave out ranks that cannot be scored, unless that is all of them."""
    usable = [rank for rank in names if len(scorable_classes(names[rank], numbers)) >= 2]
    if usable and len(usable) < names.shape[1]:
        account.record(
            f"{file}: left out the label {listed(names.columns.difference(usable))}, since fewer "
            "than two of its classes have two independent specimens."
        )
    return names[usable or names.columns]


def scorable_classes(labels: pd.Series, numbers: np.ndarray) -> np.ndarray:
    """The classes that have at least two individuals."""
    named = labels.notna().to_numpy()
    codes, classes = pd.factorize(labels[named])
    return np.asarray(classes)[np.unique(codes[scorable(codes, numbers[named])])]


def _trait_groups(
    table: Table, matrix: TraitMatrix, patterns: dict[str, list[str]]
) -> dict[str, np.ndarray]:
    groups = {}
    for group, wanted in patterns.items():
        members = set()
        for pattern in wanted:
            try:
                members.update(columns.matching(table, pattern))
            except PaleomlError:
                raise PaleomlError(
                    f"{table.name} has no column that matches {pattern!r}, in the trait group "
                    f"{group!r}. Give a column's name, or a pattern such as 'leaf*'."
                ) from None
        groups[group] = np.flatnonzero([trait.column in members for trait in matrix.traits])
    return groups

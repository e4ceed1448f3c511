"""Tables with a row per taxon: traits, and living relatives."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.io import account
from paleoml.io.occurrences.columns import ROLES, age_role
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.tables.rows import named_rows
from paleoml.io.tables.sheets import column_key
from paleoml.io.values.ages import parse_unit
from paleoml.io.values.missing import MISSING_NUMBER
from paleoml.io.values.names import match_names, name_key, parse_name
from paleoml.io.values.units import split_header
from paleoml.studies.climate.methods.lists import Floats

Coding = list[tuple[str, str | None]]
"""For each trait: its column and, for a column of words, the word that it stands for."""

_RELATIVE = ("relative", "living_relative", "nearest_relative", "nearest_living_relative", "nlr")
_NAME_HEADERS = (*ROLES["taxon"], *ROLES["genus"], *ROLES["species"])
_NOT_A_TRAIT = re.compile(
    r"(sub|super|infra)?(class|order|family|tribe|genus|species)|(taxon|row)?(id|no|number)|index"
    r"|column\d+|unnamed\d+|notes?|comments?|references?|sources?|author(ity)?|living|extinct"
    r"|clade|continent|country|n(specimens|individuals)?|samplesize"
)
_PLACEHOLDERS = {"indet", "incertae", "sedis", "gen", "et", "sp", "spp", "nov", "unidentified"}
_MOST_STATES = 12
_FEWEST_IDS = 8
_TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "present": 1.0}
_TRUTH |= {"no": 0.0, "n": 0.0, "false": 0.0, "absent": 0.0}


@dataclass
class TraitTable:
    """Traits as numbers, indexed by the file's rows, with the `taxa` that the rows name."""

    file: str
    taxa: pd.Series
    values: pd.DataFrame
    coding: Coding
    units: dict[str, str]
    families: pd.Series

    def by_taxon(self) -> pd.DataFrame:
        """Give a row per taxon. Rows with one name are averaged."""
        return self.values.groupby(self.taxa.map(name_key, na_action="ignore")).mean()

    def families_of(self, names: Sequence[str]) -> list[str]:
        """Give the family of each name's genus, or an empty text."""
        rows = pd.concat([self.taxa, self.families], axis=1).dropna().to_numpy()
        by_genus = {parse_name(taxon).genus: family.casefold() for taxon, family in rows} | {"": ""}
        return [by_genus.get(parse_name(name).genus, "") for name in names]


def read_traits(
    path: Path,
    columns: Mapping[str, str],
    use: Sequence[str] = (),
    ignore: Collection[str] = (),
    *,
    coding: Coding | None = None,
    units: Mapping[str, str] | None = None,
    partly: bool = False,
) -> TraitTable:
    """Read a trait table. A column of a few different words becomes a yes-or-no trait for each.

    With `coding` and `units`, it reads the traits of an earlier table, in that table's units;
    `partly` lets it lack some of them.
    """
    expected = [*_NAME_HEADERS, *columns.values(), *use, *(column for column, _ in coding or [])]
    table = read_table(path, expect=expected)
    taxa, naming = _taxa(table, columns)
    is_unnamed = taxa.map(_names_nothing, na_action="ignore").fillna(False).astype(bool)
    if is_unnamed.any():
        account.record(
            f"{table.name}: left out {named_rows(taxa.index[is_unnamed])}, where no taxon is "
            f"named ({listed(taxa[is_unnamed].unique(), 3)})."
        )
        table, taxa = table.with_texts(table.texts[~is_unnamed]), taxa[~is_unnamed]
    are_named = bool(use or coding)
    if coding is None:
        skipped = {*naming, *map(table.find, [*ignore, *_RELATIVE])}
        others = [name for name in table.columns if name not in skipped]
        coding = _find_traits(table, [table.require(name) for name in use] or others, bool(use))
        units = {column: table.unit(column) for column, state in coding if state is None}
    elif partly:
        found = {name: _find(table, name) for name, _ in coding}
        filled = {name for name, own in found.items() if own and len(_words(table, own).dropna())}
        coding = [trait for trait in coding if trait[0] in filled] or coding
    units, values = dict(units or {}), pd.DataFrame(index=taxa.index)
    for name, state in coding:
        column = _find(table, name) or table.require(name)
        if state is None:
            values[name] = _numbers(table, column, units.get(name) or split_header(name)[1])
        else:
            states = [word for other, word in coding if other == name]
            values[f"{name}={state}"] = _has_state(table, column, state, states)
    if are_named and len(taxa) >= 2 * taxa.nunique():
        account.record(f"{table.name} has several rows for each taxon, which were averaged.")
    else:
        remedy = "Keep one row for each taxon or, in a table of records, name --use-traits."
        _refuse_conflicts(table.name, taxa, values, f"traits. {remedy}")
    family = table.find("family")
    families = table.text(family) if family else pd.Series(index=taxa.index, dtype="str")
    return TraitTable(table.name, taxa, values, coding, units, families)


def read_relatives(path: Path, columns: Mapping[str, str]) -> dict[str, str]:
    """Read each taxon's living relative."""
    table = read_table(path, expect=[*_NAME_HEADERS, *_RELATIVE, *columns.values()])
    relatives = table.text(table.role(_RELATIVE, columns) or table.require("relative"))
    taxa, _ = _taxa(table, columns)
    filled = taxa.notna() & relatives.notna()
    filled &= ~taxa.fillna("").map(_names_nothing).astype(bool)
    names, relatives = taxa[filled].map(lambda text: parse_name(text).name), relatives[filled]
    problem = "relatives. Keep one row for each taxon."
    _refuse_conflicts(table.name, names, relatives.map(name_key).to_frame(), problem)
    return dict(zip(names.map(name_key), relatives, strict=True))


def look_up_traits(names: Sequence[str], tables: Sequence[pd.DataFrame]) -> Floats:
    """Give each name its own row or its genus's, from the first table that has one.

    Failing that, it gets the mean of its genus's species. What is not found is NaN.
    """
    rolled_up = [
        table.groupby([parse_name(name).genus or None for name in table.index]).mean()
        for table in tables
    ]
    traits = np.full((len(names), tables[0].shape[1]), np.nan)
    for table in [*tables, *rolled_up]:
        table = table.dropna(how="all")
        missing = np.flatnonzero(np.isnan(traits).all(axis=1))
        rows = match_names([names[at] for at in missing.tolist()], table.index)
        traits[missing] = table.reindex(rows).to_numpy()
    return traits


def trait_positions(wanted: Sequence[str], names: Sequence[str], setting: str) -> list[int]:
    """Find the traits that a setting names."""
    keys = [column_key(name) for name in names]
    for name in wanted:
        if column_key(name) not in keys:
            raise PaleomlError(f"{setting}: there is no trait {name!r}. {suggestion(name, names)}")
    return [keys.index(column_key(name)) for name in wanted]


def _taxa(table: Table, columns: Mapping[str, str]) -> tuple[pd.Series, list[str | None]]:
    """Give each row's name, and the columns that hold names."""
    naming = [table.role(ROLES[role], columns) for role in ("taxon", "genus", "species")]
    taxon, genus, species = naming
    if taxon or not (genus and species):
        first = table.columns[0]
        if (
            first == table.role(_RELATIVE, columns)
            or table.text(first).nunique() < len(table.rows) / 2
        ):
            first = ""
        column = taxon or genus or species or first or table.require("taxon")
        return table.text(column), [*naming, column]
    epithets = table.text(species).fillna("")
    is_whole = epithets.map(lambda text: parse_name(text).rank == "species")
    return (table.text(genus) + " " + epithets).str.strip().mask(is_whole, epithets), naming


def _words(table: Table, column: str) -> pd.Series:
    words = table.text(column).str.normalize("NFKC").str.lower()
    return words.mask(words.isin(set(MISSING_NUMBER) - {"none"})).str.rstrip(".")


def _find_traits(table: Table, columns: list[str], are_named: bool) -> Coding:
    coding: Coding = []
    for column in columns:
        words = _words(table, column).dropna()
        if words.nunique() < 2 or (not are_named and _is_about_the_record(table, column)):
            continue
        numeric = table.numbers(column, strict=False).count() > len(words) / 2
        if numeric or words.isin(_TRUTH).all():
            coding.append((column, None))
        elif words.nunique() <= min(_MOST_STATES, len(words) / 2):
            coding += [(column, state) for state in sorted(set(words))]
    if not coding:
        raise PaleomlError(
            f"{table.name} has no trait that varies. Its columns are {listed(table.columns)}. "
            "Give a column 'taxon', then a column for each trait."
        )
    if unused := [column for column in columns if column not in dict(coding)]:
        account.record(f"{table.name}: not used as traits: {listed(unused, 20)}.")
    return coding


def _is_about_the_record(table: Table, column: str) -> bool:
    """Tell ranks, ids and geological ages. An age in years may be a life span, which is a trait."""
    if _NOT_A_TRAIT.fullmatch(column_key(column)):
        return True
    if age_role(column) and parse_unit(column) in ("ka", "Ma"):
        return True
    return not table.unit(column) and _are_serial(table.numbers(column, strict=False).dropna())


def _are_serial(numbers: pd.Series) -> bool:
    """Ids are whole and all different, and count the rows or lie close together."""
    if len(numbers) < _FEWEST_IDS or not numbers.is_unique or (numbers % 1).any():
        return False
    is_close = numbers.min() > 10_000 and numbers.max() < 2 * numbers.min()
    return bool((numbers.diff().dropna() == 1).all() or is_close)


def _names_nothing(text: str) -> bool:
    """Whether a name is only ``indet.``, ``gen. et sp.`` or the like."""
    return set(re.findall(r"\w+", text.lower())) <= _PLACEHOLDERS


def _find(table: Table, name: str) -> str | None:
    """Find a trait of an earlier table, which may have stated another unit or NOW's prefix."""
    return table.find(name) or table.find(split_header(name)[0]) or table.find(f"FCT_{name}")


def _numbers(table: Table, column: str, unit: str) -> pd.Series:
    words = _words(table, column)
    if words.dropna().isin(_TRUTH).all():
        return words.map(_TRUTH).astype(float)
    return table.quantities(column, unit) if unit else table.numbers(column)


def _has_state(table: Table, column: str, state: str, states: Sequence[str | None]) -> pd.Series:
    words = _words(table, column)
    known = words.isin(states)
    if len(strange := words[~known].dropna()):
        account.record(
            f"{table.name}, {named_rows(strange.index)}: no living taxon has the {column} "
            f"{listed(map(repr, strange.unique()))}, so it was taken as not known."
        )
    return (words == state).astype(float).where(known)


def _refuse_conflicts(file: str, taxa: pd.Series, values: pd.DataFrame, what: str) -> None:
    repeated = taxa.str.casefold().where(lambda names: names.duplicated(keep=False))
    conflicts = values.groupby(repeated).nunique().gt(1).any(axis=1)
    if conflicts.any():
        rows = taxa[repeated == conflicts.idxmax()]
        raise PaleomlError(
            f"{file}, rows {listed(rows.index)}: {rows.iloc[0]} is listed with different {what}"
        )

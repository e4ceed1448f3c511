"""Read the climate study's files, and join them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from paleoml.io.occurrences import columns as occurrence_columns
from paleoml.io.occurrences.cells import holds_ids
from paleoml.io.occurrences.reader import Occurrences, read_occurrences
from paleoml.io.tables.reader import Table, read_table
from paleoml.studies.climate.config import Inputs
from paleoml.studies.climate.faunas import Catalogue, read_fossils
from paleoml.studies.climate.inputs.regions import within
from paleoml.studies.climate.inputs.targets import Measure, read_target
from paleoml.studies.climate.inputs.taxon_tables import (
    TraitTable,
    look_up_traits,
    read_relatives,
    read_traits,
)
from paleoml.studies.climate.methods.lists import Floats, Lists, as_lists, presences, scaled


@dataclass
class Modern:
    """The usable modern sites. `sites` has ``site, lon, lat, target``, by the file's row.

    `listed_taxa` are all those of the file, including any that live only at other sites.
    """

    sites: pd.DataFrame
    presence: Lists
    abundance: Lists | None
    catalogue: Catalogue
    listed_taxa: list[str]

    @property
    def y(self) -> Floats:
        """The target."""
        return self.sites["target"].to_numpy()

    @property
    def lonlat(self) -> Floats:
        """The sites' positions."""
        return self.sites[["lon", "lat"]].to_numpy()

    def lists(self, abundance: bool) -> Lists:
        """Give abundances, if they are wanted and there are any, or presences."""
        return self.abundance if abundance and self.abundance is not None else self.presence


@dataclass
class Data:
    """The files as they were read. `sites` has ``site, lon, lat``, by the file's row."""

    inputs: Inputs
    table: Table
    sites: pd.DataFrame
    measures: list[Measure]
    occurrences: Occurrences
    traits: TraitTable | None
    fossil_traits: TraitTable | None
    relatives: dict[str, str]
    fossils: Occurrences | None
    notes: list[str]

    @property
    def target(self) -> Measure:
        """The quantity to estimate."""
        return self.measures[-1]

    def within(self, areas: Sequence[str]) -> pd.Series:
        """Mark the rows of the sites that lie in any of the areas."""

        def column(name: str) -> pd.Series:
            if name.lower() in ("lon", "lat"):
                return self.sites[name.lower()]
            measured = [one for one in self.measures if one.name.lower() == name.lower()]
            return measured[0].values if measured else self.table.numbers(self.table.require(name))

        return within(areas, column) if areas else pd.Series(True, index=self.sites.index)

    @cached_property
    def fauna_rows(self) -> np.ndarray:
        """For each site, its row of the occurrences; -1 if it has no taxa."""
        has_taxa = np.append(np.diff(self.occurrences.certainty.indptr) > 0, False)
        rows = self.occurrences.sites.index.str.casefold().get_indexer(
            self.sites["site"].str.casefold()
        )
        return np.where(has_taxa[rows], rows, -1)

    @cached_property
    def modern(self) -> Modern:
        """The sites in the region that have both a target and taxa, and the taxa found there."""
        usable = self.within(self.inputs.region) & self.target.values.notna()
        usable &= self.fauna_rows >= 0
        found = self.occurrences
        counts = found.certainty if found.abundance is None else found.abundance
        lists = counts[self.fauna_rows[usable]]
        present = np.flatnonzero(lists.sum(axis=0))
        lists = as_lists(lists[:, present])
        presence = presences(lists)
        return Modern(
            self.sites.assign(target=self.target.values)[usable],
            presence,
            None if found.abundance is None else scaled(lists, np.diff(lists.indptr)),
            self._catalogue(np.array(found.taxa)[present].tolist(), presence.sum(axis=0)),
            found.taxa,
        )

    def _catalogue(self, taxa: list[str], frequency: Floats) -> Catalogue:
        if self.traits is None:
            return Catalogue(taxa, frequency, np.empty((len(taxa), 0)), [], [], self.relatives)
        tables = [table.by_taxon() for table in (self.fossil_traits, self.traits) if table]
        traits = look_up_traits(taxa, tables[-1:])
        return Catalogue(taxa, frequency, traits, tables, self.traits.coding, self.relatives)


def load(inputs: Inputs) -> Data:
    """Read the files."""
    columns = inputs.columns
    measured = [name for name in (inputs.target, inputs.temperature, inputs.precipitation) if name]
    expected = [*occurrence_columns.expected_headers(columns), *measured]
    table = read_table(inputs.sites, expect=expected, sheet=inputs.sheet)
    sites = _read_sites(table, inputs)
    measures = read_target(table, sites, inputs)
    occurrences = read_occurrences(
        inputs.occurrences, rank=inputs.rank, columns=columns, ignore=[*inputs.ignore, *measured]
    )
    occurrences = _paired_by_row(occurrences, sites["site"], table.name)
    traits = fossil_traits = None
    if inputs.traits:
        traits = read_traits(inputs.traits, columns, inputs.use_traits, inputs.ignore)
        if inputs.fossil_traits:
            fossil_traits = read_traits(inputs.fossil_traits, columns, coding=traits.coding)
    relatives, notes = read_relatives(inputs.relatives, columns) if inputs.relatives else ({}, [])
    fossils = read_fossils(inputs.fossils, columns) if inputs.fossils else None
    for source in (table, occurrences, traits, fossil_traits, fossils):
        notes += source.notes if source else []
    return Data(
        inputs,
        table,
        sites,
        measures,
        occurrences,
        traits,
        fossil_traits,
        relatives,
        fossils,
        notes,
    )


def _paired_by_row(occurrences: Occurrences, ids: pd.Series, file: str) -> Occurrences:
    """Give a wide table without ids those of the sites, if the two have as many rows."""
    own = occurrences.sites.index
    is_numbered = own.tolist() == [str(number) for number in range(1, len(ids) + 1)]
    if occurrences.layout != "wide" or not is_numbered or ids.isin(own).mean() > 0.5:
        return occurrences
    if not ids.str.casefold().is_unique or ids.isna().any():
        return occurrences
    occurrences.notes.append(
        f"{occurrences.file} names no sites: its rows were paired with {file}'s."
    )
    entries = occurrences.entries
    return replace(
        occurrences,
        sites=occurrences.sites.set_axis(ids.tolist()),
        entries=entries.assign(site=entries["site"].cat.rename_categories(ids.tolist())),
    )


def _read_sites(table: Table, inputs: Inputs) -> pd.DataFrame:
    roles = occurrence_columns.find_roles(table, inputs.columns)
    position = {role: roles.get(role) or table.require(role) for role in ("lon", "lat")}
    sites = occurrence_columns.read_places(table, position, table.notes)[["lon", "lat"]]
    first = table.columns[0]
    if column := roles.get("site") or roles.get("name"):
        ids = table.text(column)
    elif first not in (*roles.values(), table.find(inputs.target)) and holds_ids(table, first):
        ids = table.text(first)
    else:
        ids = pd.Series(np.arange(1, len(sites) + 1), index=sites.index, dtype="str")
        table.notes.append(f"{table.name} has no column 'site', so its rows were numbered.")
    sites.insert(0, "site", ids)
    return sites

"""Read the climate study's files, and join them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from paleoml.io import account
from paleoml.io.occurrences.columns import expected_headers
from paleoml.io.occurrences.reader import Occurrences, read_occurrences
from paleoml.io.occurrences.sites import read_sites
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.values.spelling import spelling_key
from paleoml.studies.climate.config import Inputs
from paleoml.studies.climate.inputs.faunas import Catalogue, read_fossils
from paleoml.studies.climate.inputs.modern import Modern
from paleoml.studies.climate.inputs.regions import within
from paleoml.studies.climate.inputs.targets import Measure, read_target
from paleoml.studies.climate.inputs.taxon_tables import (
    TraitTable,
    look_up_traits,
    read_relatives,
    read_traits,
)
from paleoml.studies.climate.methods.lists import Floats, Rows, as_lists, presences, scaled

FEWEST_SITES = 10


@dataclass
class Data:
    """The files as they were read.

    `sites` has ``site, locality, lon, lat``, by the file's row. `fauna_rows` gives each its row
    of the occurrences, or -1 if it has no taxa.
    """

    inputs: Inputs
    table: Table
    sites: pd.DataFrame
    measures: list[Measure]
    occurrences: Occurrences
    fauna_rows: Rows
    traits: TraitTable | None
    fossil_traits: TraitTable | None
    relatives: dict[str, str]
    fossils: Occurrences | None

    @property
    def target(self) -> Measure:
        """The quantity to estimate."""
        return self.measures[-1]

    def within(self, areas: Sequence[str]) -> pd.Series:
        """Mark the rows of the sites that lie in any of the areas."""

        def column(name: str) -> pd.Series:
            if name.lower() in ("lon", "lat") and self.sites[name.lower()].notna().any():
                return self.sites[name.lower()]
            measured = [one for one in self.measures if one.name.lower() == name.lower()]
            return measured[0].values if measured else self.table.numbers(self.table.require(name))

        return within(areas, column) if areas else pd.Series(True, index=self.sites.index)

    @cached_property
    def usable_sites(self) -> pd.DataFrame:
        """The sites in the region that have both taxa and a ``target``."""
        sites = self.sites.assign(target=self.target.values, fauna_row=self.fauna_rows)
        is_wanted = self.within(self.inputs.region)
        return sites[is_wanted & sites["target"].notna() & (sites["fauna_row"] >= 0)]

    @property
    def lonlat(self) -> Floats | None:
        """The usable sites' positions, or None unless most of them have one."""
        lonlat = self.usable_sites[["lon", "lat"]].to_numpy()
        n_placed = np.isfinite(lonlat).all(axis=1).sum()
        return lonlat if n_placed >= max(FEWEST_SITES, len(lonlat) / 2) else None

    @cached_property
    def modern(self) -> Modern:
        """The usable sites, and the taxa found there."""
        found, sites = self.occurrences, self.usable_sites
        counts = found.certainty if found.abundance is None else found.abundance
        lists = counts[sites["fauna_row"].to_numpy()]
        present = np.flatnonzero(lists.sum(axis=0))
        lists = as_lists(lists[:, present])
        presence = presences(lists)
        return Modern(
            sites["site"].tolist(),
            sites["target"].to_numpy(copy=True),
            presence,
            None if found.abundance is None else scaled(lists, np.diff(lists.indptr)),
            self._catalogue(np.array(found.taxa)[present].tolist(), presence.sum(axis=0)),
            found.taxa,
        )

    def _catalogue(self, taxa: list[str], frequency: Floats) -> Catalogue:
        traits = self.traits
        tables = [table.by_taxon() for table in (self.fossil_traits, traits) if table]
        return Catalogue(
            taxa,
            frequency,
            traits=look_up_traits(taxa, tables[-1:]) if traits else np.empty((len(taxa), 0)),
            trait_tables=tables,
            coding=traits.coding if traits else [],
            relatives=self.relatives,
            families=traits.families_of(taxa) if traits else [""] * len(taxa),
            units=traits.units if traits else {},
            uses_congeners=traits is not None or self.occurrences.abundance is None,
        )


def load(inputs: Inputs) -> Data:
    """Read the files."""
    columns = inputs.columns
    measured = [name for name in (inputs.target, inputs.temperature, inputs.precipitation) if name]
    expected = [*expected_headers(columns), *measured]
    table = read_table(inputs.sites, expect=expected, sheet=inputs.sheet)
    sites = read_sites(table, columns, measured)
    measures = read_target(table, sites, inputs)
    is_one_table = inputs.sites.samefile(inputs.occurrences)
    # A workbook may hold the occurrences on another sheet.
    is_text = inputs.sites.suffix.lower() in (".csv", ".tsv", ".txt")
    read = partial(
        read_occurrences,
        table if is_one_table and is_text else inputs.occurrences,
        rank=inputs.rank,
        columns=columns,
        ignore=[*inputs.ignore, *measured],
        sheet=inputs.sheet if is_one_table and inputs.sites.suffix in (".rda", ".RData") else None,
        keep_indeterminate=inputs.traits is None,
        need_ages=False,
    )
    occurrences = _read_by_site(read, inputs, sites, table.name)
    traits = fossil_traits = fossils = None
    if inputs.traits:
        traits = read_traits(inputs.traits, columns, inputs.use_traits, inputs.ignore)
        if inputs.fossil_traits:
            fossil_traits = read_traits(
                inputs.fossil_traits, columns, coding=traits.coding, units=traits.units
            )
    relatives = read_relatives(inputs.relatives, columns) if inputs.relatives else {}
    if inputs.fossils:
        fossils = read_fossils(
            inputs.fossils, columns, inputs, occurrences.taxa, ignore=[*inputs.ignore, *measured]
        )
    has_taxa = np.append(np.diff(occurrences.certainty.indptr) > 0, False)
    rows = match_sites(sites, table.name, occurrences)
    rows = np.where(has_taxa[rows], rows, -1)
    return Data(
        inputs, table, sites, measures, occurrences, rows, traits, fossil_traits, relatives, fossils
    )


def _read_by_site(
    read: Callable[..., Occurrences], inputs: Inputs, sites: pd.DataFrame, file: str
) -> Occurrences:
    """Pool the samples of a list of finds, if the target is given only for whole sites."""
    with account.reading(account.stated_encoding()) as lines:
        found = read(options=inputs)
    ids = set(sites["site"].map(spelling_key))
    apart = found.sites[~found.sites.index.map(spelling_key).isin(ids)]
    is_sampled = apart["locality"].map(spelling_key).isin(ids)
    is_undated = apart[["depth", "max_age"]].isna().all(axis=1)
    is_one_place = (apart.groupby("locality")[["lon", "lat"]].nunique() <= 1).all(axis=None)
    if found.layout == "long" and is_one_place and (is_sampled & is_undated).any():
        account.record(
            f"{found.file}: each site's samples were pooled, as {file} has one row for it."
        )
        return read(options=inputs.model_copy(update={"pool": True}))
    for line in lines:
        account.record(line)
    return found


def match_sites(sites: pd.DataFrame, file: str, occurrences: Occurrences) -> Rows:
    """Give each site its row of the occurrences, or -1.

    A matrix without ids is paired with the sites row by row, if the two have as many.
    """
    own, ids = occurrences.sites.index.map(spelling_key), sites["site"].map(spelling_key)
    rows = own.get_indexer(ids)
    is_numbered = own.tolist() == [str(number) for number in range(1, len(ids) + 1)]
    if occurrences.layout == "wide" and is_numbered and np.mean(rows >= 0) <= 0.5:
        account.record(f"{occurrences.file} names no sites: its rows were paired with {file}'s.")
        return np.arange(len(ids))
    return rows

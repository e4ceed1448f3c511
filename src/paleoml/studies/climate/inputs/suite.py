"""What the climate study's files must satisfy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from paleoml.errors import listed
from paleoml.io.occurrences.reader import Occurrences
from paleoml.io.tables.rows import named_rows
from paleoml.io.values.missing import find_codes
from paleoml.studies.climate.inputs.data import FEWEST_SITES, Data
from paleoml.studies.climate.inputs.faunas import Faunas, describe_unmatched
from paleoml.studies.climate.inputs.targets import PLAUSIBLE, Measure
from paleoml.studies.climate.inputs.taxon_tables import TraitTable
from paleoml.studies.climate.methods.summaries import has_traits
from paleoml.validation.rules import Between, Checked, Filled, Finding, MinRows, Unique, Varies

# Years BP count from 1950, so the top of a core may have a negative age.
_YOUNGEST_MA = -0.0001
_IN_DEGREES = "Give decimal degrees, and check that lon and lat are not swapped."


def check(data: Data) -> Iterator[Checked | Finding]:
    """State the rules for each file, and those across files."""
    yield _sites(data)
    yield from _positions(data)
    for measure in data.measures:
        yield from _measure(measure)
    yield _fauna(data.occurrences)
    yield from _joins(data)
    for table in (data.traits, data.fossil_traits):
        if table:
            yield from _traits(table)
    if len(data.usable_sites) >= FEWEST_SITES:
        yield from _links(data)
    if data.fossils:
        yield from _ages(data.fossils)


def _sites(data: Data) -> Checked:
    # Rows may share a name only if the occurrences tell them apart too.
    ids = data.sites["site"].where(data.fauna_rows >= 0, data.sites["locality"])
    return Checked(
        data.table.name,
        data.sites[["lon", "lat"]].assign(site=ids.fillna(data.sites["site"]).str.casefold()),
        [
            MinRows(FEWEST_SITES, remedy="Add modern sites: a model cannot be tested on fewer."),
            Unique("site", remedy="Keep one row for each site."),
            Between("lon", -180, 360, remedy=_IN_DEGREES),
            Between("lat", -90, 90, remedy=_IN_DEGREES),
        ],
    )


def _measure(measure: Measure) -> Iterator[Checked | Finding]:
    low, high = PLAUSIBLE.get(measure.units, (None, None))
    remedy = "Correct it, or leave the cell empty."
    if measure.units in PLAUSIBLE:
        remedy = "Check the value and the stated units. WorldClim 1 gives temperatures as C*10."
    yield Checked(
        measure.file,
        measure.values.to_frame(measure.label),
        [
            Between(measure.label, low, high, remedy=remedy),
            Varies(measure.label, 3, remedy="Choose a quantity that differs between the sites."),
        ],
    )
    if (coded := measure.values.isin(find_codes(measure.values.to_numpy()))).any():
        yield Finding(
            measure.file,
            f"{named_rows(measure.values.index[coded])}: {measure.name} is "
            f"{measure.values[coded].iloc[0]:g}, which looks like a code for a missing value.",
            "Leave the cell empty, or tag the raster's no-data value.",
        )


def _positions(data: Data) -> Iterator[Finding]:
    sites = data.usable_sites
    unplaced = sites["site"][sites[["lon", "lat"]].isna().any(axis=1)]
    if len(unplaced) and data.lonlat is None:
        yield Finding(
            data.table.name,
            "the sites have no lon and lat, or too few do, so the folds are random.",
            "Neighbouring sites then help each other, and errors may look smaller than they are.",
            "warning",
        )
    elif len(unplaced):
        yield Finding(
            data.table.name,
            f"{len(unplaced):,} sites have no position: {listed(unplaced)}.",
            "The saved model learns from them, but they are in no held-out region.",
            "warning",
        )


def _fauna(occurrences: Occurrences) -> Checked:
    counts = np.diff(occurrences.certainty.indptr)
    return Checked(
        occurrences.file,
        pd.DataFrame({"taxa": counts}, index=occurrences.sites.index)[counts > 0],
        [MinRows(FEWEST_SITES, remedy="Give the taxa of more modern sites.")],
        unit="site",
    )


def _joins(data: Data) -> Iterator[Finding]:
    file, fauna, ids = data.table.name, data.occurrences.file, data.sites["site"]
    wanted, listed_sites = data.within(data.inputs.region), data.occurrences.sites.index
    has_taxa = np.diff(data.occurrences.certainty.indptr) > 0
    strays = listed_sites[has_taxa & ~np.isin(np.arange(len(listed_sites)), data.fauna_rows)]
    for source, sites, problem in (
        (data.target.file, ids[wanted & data.target.values.isna()], f"no {data.target.name}"),
        (file, ids[wanted & (data.fauna_rows < 0)], f"no taxa in {fauna}"),
        (fauna, strays, f"no row in {file}"),
    ):
        if len(sites):
            yield Finding(
                source,
                f"{len(sites):,} of the sites had {problem}: {listed(sites)}.",
                "They are left out. To use them, complete the files or make the names agree.",
                "warning",
            )
    if len(data.usable_sites) < FEWEST_SITES <= len(ids):
        yield Finding(
            file,
            f"only {len(data.usable_sites)} sites lie in the region and have both "
            f"{data.target.name} and taxa in {fauna}; {FEWEST_SITES} are needed.",
            "Check the region, and that both files name the sites alike.",
        )
    elif len(data.usable_sites) >= FEWEST_SITES and np.ptp(data.modern.y) == 0:
        yield Finding(file, f"{data.target.name} is the same at all usable sites.", "Add sites.")


def _traits(table: TraitTable) -> Iterator[Checked | Finding]:
    rules = [
        Between(trait, remedy="Correct it, or leave the cell empty.") for trait in table.values
    ]
    yield Checked(
        table.file,
        table.values.assign(taxon=table.taxa),
        [Filled("taxon", remedy="Name the taxon, or remove the row."), *rules],
    )


def _links(data: Data) -> Iterator[Finding]:
    catalogue = data.modern.catalogue
    if data.traits and not (known := has_traits(catalogue.traits)).all():
        missing = np.array(catalogue.taxa)[~known].tolist()
        yield Finding(
            data.traits.file,
            f"{len(missing)} of the {len(known)} living taxa have no row, or under half of the "
            f"traits: {describe_unmatched(missing, data.traits.taxa.dropna())}.",
            "Add their traits, or correct the names.",
            "error" if known.sum() < 3 else "warning",
        )
        if known.sum() < 3:
            return
    if data.inputs.relatives:
        names = sorted(set(data.relatives.values()))
        if missing := np.array(names)[catalogue.congeners(names) < 0].tolist():
            yield Finding(
                data.inputs.relatives.name,
                f"these relatives are at no usable modern site: "
                f"{describe_unmatched(missing, catalogue.taxa)}.",
                "They are not used. Correct the names, or choose other relatives.",
                "warning",
            )
    # A NOW export brings its own traits.
    if data.fossils is None or data.fossils.layout == "NOW":
        return
    if not (Faunas.link(data.fossils, catalogue).linked >= 0).any():
        yield Finding(
            data.fossils.file,
            f"no taxon is living, or has traits or a living relative: {listed(data.fossils.taxa)}.",
            "Give their traits or relatives.",
        )


def _ages(fossils: Occurrences) -> Iterator[Checked]:
    ages = fossils.places[["max_age", "min_age"]]
    remedy = "Give ages in millions of years, the older one as max_age."
    yield Checked(
        fossils.file,
        ages.assign(**{"max_age - min_age": ages["max_age"] - ages["min_age"]}),
        [
            Between("max_age", _YOUNGEST_MA, 4600, remedy=remedy),
            Between("min_age", _YOUNGEST_MA, 4600, remedy=remedy),
            Between("max_age - min_age", 0, remedy=remedy),
        ],
    )

"""Read the occurrences and apply the user's filters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, suggestion
from paleoml.io.occurrences.reader import Occurrences, read_occurrences
from paleoml.io.tables.sheets import column_key
from paleoml.io.values.names import match_names
from paleoml.studies.distribution.config import Inputs
from paleoml.studies.distribution.methods.assemblages import Assemblages, coarsened

LATEST_MA = -0.0001
"""The present is 1950, so the top of a core may have a slightly negative age."""


@dataclass
class Data:
    """The occurrences in the chosen ages and region, and those left after the minimum counts."""

    selected: Occurrences
    occurrences: Occurrences
    inputs: Inputs


def load(inputs: Inputs) -> Data:
    """Read the table and filter it, with a reason for every row that is left out."""
    found = read_occurrences(
        inputs.occurrences,
        rank=inputs.rank,
        columns=inputs.columns,
        ignore=inputs.ignore,
        sheet=inputs.sheet,
        options=inputs,
    )
    for inside, what in ((_in_ages, "age"), (_in_region, "position"), (_in_countries, "country")):
        found = found.drop_sites(
            ~inside(found, inputs), f"the site's {what} is unknown or not selected"
        )
    return Data(found, _with_minimum_counts(found, inputs), inputs)


def assemblages_of(occurrences: Occurrences) -> Assemblages:
    """Give the matrix with its sites' positions and ages, as the models take it."""
    sites = occurrences.sites
    lonlat = coarsened(sites[["lon", "lat"]].to_numpy())
    return Assemblages.of(occurrences.certainty, lonlat, sites[["max_age", "min_age"]])


def find_sites(found: Occurrences, names: list[str], option: str) -> list[int]:
    """Give the positions of the sites with these ids or names."""
    labels = pd.concat(
        [found.sites.index.to_series(), found.sites["name"], found.sites["locality"]]
    )
    positions: list[int] = []
    for name in names:
        matches = np.flatnonzero(labels.str.casefold() == name.casefold())
        if not len(matches):
            hint = suggestion(name, labels)
            raise PaleomlError(f"{option}: {found.file} has no site {name!r}. {hint}")
        positions += (matches % len(found.sites)).tolist()
    return list(dict.fromkeys(positions))


def find_taxa(taxa: list[str], names: list[str], option: str) -> list[int]:
    """Give the positions of these taxa."""
    positions = []
    for name, taxon in zip(names, match_names(names, taxa), strict=True):
        if taxon is None:
            raise PaleomlError(f"{option}: there is no taxon {name!r}. {suggestion(name, taxa)}")
        positions.append(taxa.index(taxon))
    return list(dict.fromkeys(positions))


def _within(values: pd.Series, low: float | None, high: float | None) -> np.ndarray:
    inside = np.ones(len(values), dtype=bool)
    if low is not None:
        inside &= values.to_numpy() >= low
    if high is not None:
        inside &= values.to_numpy() <= high
    return inside


def _in_ages(found: Occurrences, inputs: Inputs) -> np.ndarray:
    middle = found.sites[["max_age", "min_age"]].mean(axis=1)
    return _within(middle, inputs.min_age_ma, inputs.max_age_ma)


def _in_region(found: Occurrences, inputs: Inputs) -> np.ndarray:
    lon, west, east = found.sites["lon"], inputs.west, inputs.east
    if west is not None and east is not None and west > east:  # Across the 180th meridian.
        in_longitude = _within(lon, west, None) | _within(lon, None, east)
    else:
        in_longitude = _within(lon, west, east)
    return in_longitude & _within(found.sites["lat"], inputs.south, inputs.north)


def _in_countries(found: Occurrences, inputs: Inputs) -> np.ndarray:
    if not inputs.country:
        return np.ones(len(found.sites), dtype=bool)
    usual = [name for name in found.extras if column_key(name) in ("country", "cc", "countrycode")]
    if not usual:
        raise PaleomlError(f"{found.file} has no column 'country' with one value at each site.")
    countries = found.extras[usual[0]].dropna()
    for country in inputs.country:
        if not (countries.str.casefold() == country.casefold()).any():
            hint = suggestion(country, sorted(countries.unique()))
            raise PaleomlError(f"{found.file} has no site in the country {country!r}. {hint}")
    wanted = [country.casefold() for country in inputs.country]
    return found.extras[usual[0]].str.casefold().isin(wanted).to_numpy()


def _with_minimum_counts(found: Occurrences, inputs: Inputs) -> Occurrences:
    """Drop rare taxa and poor sites in turn, since dropping either can make more of the other."""
    presence = found.presence
    sites, taxa = (np.ones(size, dtype=bool) for size in presence.shape)
    while True:
        taxa = sites @ presence >= inputs.min_sites_per_taxon
        rich = sites & (presence @ taxa >= inputs.min_taxa_per_site)
        if np.array_equal(rich, sites):
            break
        sites = rich
    found = found.drop_sites(
        ~sites, f"the site has fewer than {inputs.min_taxa_per_site} usable taxa"
    )
    return found.drop_taxa(~taxa, f"the taxon has fewer than {inputs.min_sites_per_taxon} sites")

"""The columns of an occurrence table, and what they say about its sites."""

import re
from collections.abc import Collection, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io.tables.reader import Table

_USUAL_NAMES = {
    "site": "site site_id lidnum collection_no locationID locality_id locality site_name "
    "locality_name location loc collection_name collection sample sample_id assemblage",
    "name": "name collection_name site_name locality_name locality",
    "taxon": "taxon taxon_name accepted_name scientificName identified_name taxa species_name",
    "genus": "genus genus_name",
    "species": "species specificEpithet",
    "subfamily": "subfamily",
    "family": "family",
    "order": "order",
    "certainty": "certainty confidence",
    "abundance": "abundance count counts nisp mni individualCount specimens n_specimens n",
    "presence": "presence present occurrenceStatus observed occurrence value",
    "lon": "lon longitude long lng decimalLongitude longstr",
    "lat": "lat latitude decimalLatitude latstr",
    "max_age": "max_age max_ma max_age_ma age_max maximum_age oldest_age max_age_ka",
    "min_age": "min_age min_ma min_age_ma age_min minimum_age youngest_age min_age_ka",
    "age": "age age_ma mid_age mean_age mid_ma age_ka age_bp",
}
ROLES = {role: names.split() for role, names in _USUAL_NAMES.items()}
PLACE = ["lon", "lat", "max_age", "min_age"]

_SEXAGESIMAL = re.compile(
    r"(\d+(?:[.,]\d+)?)[°º:\s]*(?:(?<=\D)(\d+(?:[.,]\d+)?)['′’:\s]*)?"
    r"(?:(?<=\D)(\d+(?:[.,]\d+)?)[\"″”'\s]*)?([NSEW])",
    re.IGNORECASE,
)
_UNITS_PER_MA = {r"(?<![a-z])(ka|kyr)(?![a-z])": 1e3, r"(?<![a-z])(bp|years|yr)(?![a-z])": 1e6}


def expected_headers(mapping: Mapping[str, str]) -> list[str]:
    """List every header that has a meaning here."""
    return [*mapping.values(), *chain.from_iterable(ROLES.values())]


def find_roles(table: Table, mapping: Mapping[str, str]) -> dict[str, str]:
    """Find the file's header for each role that it has."""
    for role, header in mapping.items():
        if role in ROLES and not table.find(header):
            table.notes.append(
                f"{table.name} has no column {header!r}, which was given for {role}."
            )
    found = {role: table.role(names, mapping) for role, names in ROLES.items() if role != "age"}
    if not (found["max_age"] and found["min_age"]):
        found["age"] = table.role(ROLES["age"], mapping)
    own = {table.find(header): role for role, header in mapping.items()}
    return {
        role: header for role, header in found.items() if header and own.get(header, role) == role
    }


def site_ids(texts: pd.Series) -> pd.Series:
    """Make a categorical of sites in file order. Ids that differ only in case are one site."""
    codes, spellings = pd.factorize(texts)
    merged, _ = pd.factorize(spellings.str.casefold())
    uses = np.bincount(codes[codes >= 0], minlength=len(spellings))
    commonest = pd.Series(uses).groupby(merged).idxmax().to_numpy(dtype=int)
    sites = pd.Categorical.from_codes(np.append(merged, -1)[codes], spellings[commonest])
    return pd.Series(sites, index=texts.index)


def read_places(table: Table, roles: Mapping[str, str], notes: list[str]) -> pd.DataFrame:
    """Read each row's position, and its ages in millions of years, without judging them."""
    places = pd.DataFrame(np.nan, index=table.cells.index, columns=[*PLACE, "age"])
    for role in ("lon", "lat"):
        if role in roles:
            places[role] = _degrees(table, roles[role])
    for role in ("max_age", "min_age", "age"):
        if role in roles:
            places[role] = _ages_ma(table, roles[role], notes)
    oldest, youngest, middle = places["max_age"], places["min_age"], places.pop("age")
    return places.assign(
        max_age=oldest.fillna(middle.where(youngest.isna(), youngest)),
        min_age=youngest.fillna(middle.where(oldest.isna(), oldest)),
    )


def _degrees(table: Table, column: str) -> pd.Series:
    """Read decimal degrees, or degrees, minutes and seconds as in ``51 15 00 N``."""
    cells = table.cells[column]
    spelled = {
        text: sum(
            float(part.replace(",", ".")) / 60**i for i, part in enumerate(match.groups("0")[:3])
        )
        * (-1 if match[4] in "SWsw" else 1)
        for text in cells.cat.categories.tolist()
        if (match := _SEXAGESIMAL.fullmatch(text))
    }
    if not spelled:
        return table.numbers(column)
    rest = table.cells.assign(
        **{column: cells.astype("str").mask(cells.isin(spelled), "").astype("category")}
    )
    decimal = Table(table.name, rest, table.separator).numbers(column)
    return decimal.fillna(cells.astype("str").map(spelled))


def _ages_ma(table: Table, column: str, notes: list[str]) -> pd.Series:
    ages = table.numbers(column, strict=False)
    if ages.isna().all():
        if table.text(column).notna().any():
            notes.append(f"{table.name}: {column} holds no numbers, so it was not used as an age.")
        return ages
    for unit, per_ma in _UNITS_PER_MA.items():
        if re.search(unit, column.lower()) and not re.search(
            r"(?<![a-z])(ma|million)", column.lower().replace("max", "")
        ):
            notes.append(f"{table.name}: {column} was divided by {per_ma:,.0f} to give Ma.")
            return table.numbers(column) / per_ma
    return table.numbers(column)


def summarise_sites(places: pd.DataFrame, names: pd.Series | None) -> pd.DataFrame:
    """Give each site its name, its first position and its widest age range."""
    by_site = places.groupby("site", observed=False)
    located = places.dropna(subset=["lon", "lat"]).groupby("site", observed=False)
    sites = located[["lon", "lat"]].first()
    sites["max_age"], sites["min_age"] = by_site["max_age"].max(), by_site["min_age"].min()
    given = None if names is None else names.groupby(places["site"], observed=False).first().array
    sites.index = pd.Index(sites.index.astype("str"), name="site")
    ids = sites.index.to_series()
    sites.insert(0, "name", ids if given is None else pd.Series(given, sites.index).fillna(ids))
    return sites


def site_extras(table: Table, sites: pd.Series, columns: Collection[str]) -> pd.DataFrame:
    """Collect, as text, those of `columns` that have at most one value at each site."""
    extras = {}
    for column in columns:
        texts = table.text(column)
        filled = texts.notna().to_numpy() & (sites.array.codes >= 0)
        site, (value, _) = sites.array.codes[filled], pd.factorize(texts[filled].str.casefold())
        first = np.full(len(sites.cat.categories), -1)
        first[site[::-1]] = np.arange(len(site))[::-1]
        if np.array_equal(value[first[site]], value):
            extras[column] = texts[filled].array.take(first, allow_fill=True)
    return pd.DataFrame(extras, index=pd.Index(sites.cat.categories.astype("str"), name="site"))


def refuse_cells(table: Table, column: str, bad: np.ndarray, problem: str) -> None:
    """Raise an error that names the `bad` cells of a column, if there are any."""
    if bad.any():
        cells = table.cells[column][bad]
        raise PaleomlError(
            f"{table.name}, {'rows' if len(cells) > 1 else 'row'} {listed(cells.index)}: "
            f"{column} is {listed(map(repr, cells.unique()), 3)}, which {problem}"
        )

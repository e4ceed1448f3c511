"""The part that each column of an occurrence table plays."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.tables.reader import Table
from paleoml.io.tables.rows import named_rows
from paleoml.io.tables.sheets import column_key
from paleoml.io.values import ages, coordinates
from paleoml.io.values.names import looks_latin

_USUAL_NAMES = {
    "site": "site site_id lidnum lid collection_no locationID locality_id locality site_name "
    "locality_name loc_name location loc collection_name collection entity_name assemblage",
    "sample": "sample sample_id sample_name sample_no sample_code",
    "name": "collection_name site_name locality_name loc_name name locality",
    "taxon": "taxon taxon_name accepted_name scientificName identified_name taxa variable_name "
    "otu otu_id morphotype morphospecies taxon_code",
    "genus": "genus genus_name",
    "species": "species specificEpithet species_name",
    "subfamily": "subfamily",
    "family": "family family_name",
    "order": "order order_name",
    "status": "id_status",
    "rank": "accepted_rank taxonRank",
    "original": "identified_name",
    "qualifier": "identificationQualifier",
    "certainty": "certainty confidence",
    "abundance": "abundance count counts nisp mni individualCount specimens n_specimens n "
    "percent percentage proportion relative_abundance organismQuantity",
    "presence": "presence present occurrenceStatus observed occurrence value",
    "lon": "lon longitude long lng decimalLongitude longstr lon_dd long_dd",
    "lat": "lat latitude decimalLatitude latstr lat_dd",
    "depth": "depth sample_depth mid_depth depth_mid core_depth depth_sed mbsf mcd depth_top",
    "max_age": "max_age max_ma",
    "min_age": "min_age min_ma",
    "age": "age",
    "interval": "interval early_interval max_interval oei earliestAgeOrLowestStage",
    "late_interval": "late_interval min_interval oli latestAgeOrHighestStage",
}
ROLES = {role: names.split() for role, names in _USUAL_NAMES.items()}
AGE_ROLES = ("max_age", "min_age", "age")
HIGHER_RANKS = ["subfamily", "family", "order"]
TAXON_ROLES = {
    "taxon",
    "genus",
    "species",
    *HIGHER_RANKS,
    "status",
    "rank",
    "original",
    "qualifier",
}

# Neotoma's groups for spikes, sample sizes and charcoal.
LABORATORY = ("labo", "char", "laboratory analyses", "laboratory", "charcoal")

# The Paleobiology Database's compact vocabulary.
_COMPACT = {"site": "cid", "name": "cnm", "taxon": "tna", "original": "idn", "rank": "rnk"}
_COMPACT |= {"genus": "gnl", "family": "fml", "order": "odl", "max_age": "eag", "min_age": "lag"}
_SIGNATURES = {
    "NOW": [["lidnum"]],
    "Paleobiology Database": [["collection_no"], ["cid", "tna"], ["cid", "idn"]],
    "Neotoma": [["variablename", "value"]],
    "Darwin Core": [["scientificName"], ["occurrenceID"], ["basisOfRecord"]],
}
_AGE_ENDS = {
    "max_age": "max|maximum|older|oldest|early",
    "min_age": "min|minimum|younger|youngest|late",
    "age": "|mid|middle|midpoint|mean|median|best",
}
# "Lower" is older in a section and younger in a range of numbers, so the values decide.
_AGE_BOUNDS = {"bound": "(from|to|start|end|lower|upper|top|base|bottom)(bound|limit)?"}
_UNCALIBRATED = re.compile(r"^(?!.*(?<!un)cal).*(14c|c14|radiocarbon|uncal)", re.IGNORECASE)
_AGE_WORDS = re.compile(
    r"[aâ]ges?|cal|calibrated|calendar|14c|c14|radiocarbon|model(l?ed)?|est|estimated|in|of|ago"
    r"|time|date|alter|edad|età|idade"
    r"|[kmg]?(?:a|y|ya|yrs?|years?)|bp|b2k|bce?|ce|ad|millions?|thousands?"
)


def expected_headers(mapping: Mapping[str, str]) -> list[str]:
    """List every header that has a meaning here."""
    return [*mapping.values(), *chain.from_iterable(ROLES.values()), *_COMPACT.values()]


def find_database(table: Table) -> str:
    """Name the database or standard whose own headers the table has, if any."""
    for name, signatures in _SIGNATURES.items():
        if any(all(map(table.find, headers)) for headers in signatures):
            return name
    return ""


def find_roles(table: Table, mapping: Mapping[str, str]) -> dict[str, str]:
    """Find the file's header for each role that it has. `mapping` holds the user's own."""
    for role, header in mapping.items():
        if role in ROLES and not table.find(header):
            account.record(f"{table.name} has no column {header!r}, which was given for {role}.")
    compact = _COMPACT if table.find("cid") and table.find("tna", "idn") else {}
    given = compact | {role: header for role, header in mapping.items() if table.find(header)}
    given = given if "age" in given else given | _best_age(table)
    own = {table.find(header): role for role, header in mapping.items()}
    roles = {
        role: table.find(given[role]) if role in given else table.find(*names)
        for role, names in ROLES.items()
    }
    # Whole degrees come last, since a column of decimals may stand beside them.
    for column in sorted(table.columns, key=lambda column: "deg" in column.lower()):
        if (role := age_role(column) or coordinates.header_axis(column)) and not roles[role]:
            roles[role] = column
    bounds = [column for column in table.columns if age_role(column, _AGE_BOUNDS)]
    if len(bounds) == 2 and not any(roles[role] for role in AGE_ROLES):
        roles["min_age"], roles["max_age"] = sorted(
            bounds, key=lambda column: table.ages_ma(column, assumed="yr", strict=False).mean()
        )
    if roles["max_age"] and roles["min_age"]:
        roles["age"] = None
    roles["taxon"] = roles["taxon"] or roles["original"]
    if roles["sample"] and not roles["site"]:
        roles["site"], roles["sample"] = roles["sample"], None
    return {
        role: header
        for role, header in roles.items()
        if header and own.get(header, role) in (role, "sample" if role == "site" else role)
    }


def _best_age(table: Table) -> dict[str, str]:
    """Of several ages, take the only one in a stated unit of calibrated years before present."""
    dated = [column for column in table.columns if age_role(column) == "age"]
    best = [
        column
        for column in dated
        if ages.parse_unit(column) not in ("", "CE", "BCE") and not _UNCALIBRATED.search(column)
    ]
    if len(dated) < 2 or len(best) != 1:
        return {}
    account.record(f"{table.name}: the ages are those of {best[0]} (see --set columns.age).")
    return {"age": best[0]}


def age_role(header: str, ends: Mapping[str, str] = _AGE_ENDS) -> str:
    """Tell whether a header is that of an age, in whatever unit, and of which end of a range.

    >>> [age_role(one) for one in ("Age.cal.BP", "ageOlder", "min_ka", "kyr BP", "age_error")]
    ['age', 'max_age', 'min_age', 'age', '']
    """
    bare = re.sub(r"[(\[](?!m(?:ax|in)).*[)\]]", "", header, flags=re.IGNORECASE)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^age)", " ", bare).lower()
    words = re.findall(r"[^\W_]+", spaced.replace("b.p", "bp"))
    is_named = "age" in words or (len(words) > 1 and bool(ages.parse_unit(bare)))
    # "Time (years)" may be a duration, and "Date (AD)" the year of collection.
    is_named |= bare != header and (ages.parse_unit(header) in ("ka", "Ma") or "BP" in header)
    if not is_named and column_key(bare) not in ("ma", "ka", "kyr", "myr", "kya", "mya", "calbp"):
        return ""
    rest = "".join(word for word in words if not _is_age_word(word))
    return next((role for role, end in ends.items() if re.fullmatch(end, rest)), "")


def _is_age_word(word: str) -> bool:
    is_end = word.startswith(("max", "min"))
    return bool(_AGE_WORDS.fullmatch(word) or (ages.parse_unit(word) and not is_end))


def latin_share(labels: Iterable[str]) -> float:
    """Give the share of the distinct labels that look like scientific names."""
    distinct = list(dict.fromkeys(labels))[:500]
    return sum(map(looks_latin, distinct)) / max(len(distinct), 1)


def is_constant_within(values: pd.Series, groups: pd.Series) -> bool:
    """Tell whether no group has two different values."""
    pairs = pd.DataFrame({"group": pd.factorize(groups)[0], "value": pd.factorize(values)[0]})
    return bool(pairs[(pairs >= 0).all(axis=1)].drop_duplicates()["group"].is_unique)


def refuse_cells(table: Table, column: str, bad: np.ndarray, problem: str) -> None:
    """Raise an error that names the `bad` cells of a column, if there are any."""
    if bad.any():
        cells = table.texts[column][bad]
        raise PaleomlError(
            f"{table.name}, {named_rows(cells.index)}: "
            f"{column} is {listed(map(repr, cells.unique()), 3)}, which {problem}"
        )

"""List the records of a table with a row for each find."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.occurrences.cells import (
    Values,
    is_id_header,
    judge_values,
    read_cells,
    refuse_unread,
)
from paleoml.io.occurrences.columns import (
    LABORATORY,
    TAXON_ROLES,
    find_database,
    is_constant_within,
    refuse_cells,
)
from paleoml.io.occurrences.listing import Listing, with_values
from paleoml.io.occurrences.options import ReadingOptions
from paleoml.io.occurrences.places import read_places
from paleoml.io.occurrences.sites import samples_of_records
from paleoml.io.occurrences.taxa import identify
from paleoml.io.tables.reader import Table
from paleoml.io.values.missing import MISSING_NUMBER
from paleoml.io.values.names import parse_name

_NOT_FOUND = ("0", "-", "–", "absent", "no", "none", "barren", "not found", "not present")
_COUNT_HEADER = re.compile(r"abund|count(?![ry])|percent|pct|%|nisp|proportion", re.IGNORECASE)


def list_long(
    table: Table,
    roles: Mapping[str, str],
    ignore: Collection[str],
    options: ReadingOptions,
    need_ages: bool,
) -> Listing:
    """List a database's export, or any table with a column of taxa."""
    database = find_database(table)
    places = read_places(table, roles, options.age_unit, need_ages)
    places = samples_of_records(table, roles, database, places, options.pool).join(places)
    codes, identifications = identify(table, roles)
    if database == "Neotoma":
        codes, identifications = _without_laboratory_rows(table, codes, identifications)
    records = pd.DataFrame(
        {"row": places.index, "site": places["site"].array, "identification": codes}
    )
    if not database and not {"presence", "abundance"} & set(roles):
        unused = [column for column in table.columns if column not in (*roles.values(), *ignore)]
        roles = {**roles, **_unfamiliar_counts(table, unused, records)}
    records, values = _with_values(table, roles, records, options.values)
    per_record = {header for role, header in roles.items() if role in TAXON_ROLES}
    site_columns = [column for column in table.columns if column not in per_record]
    return Listing(database or "long", values, records, identifications, places, site_columns)


def _without_laboratory_rows(
    table: Table, codes: np.ndarray, identifications: pd.DataFrame
) -> tuple[np.ndarray, pd.DataFrame]:
    column = table.find("ecologicalgroup", "taxongroup")
    is_other = table.text(column).str.casefold().isin(LABORATORY) if column else None
    if is_other is None or not is_other.any():
        return codes, identifications
    names = identifications["written"].to_numpy()[np.unique(codes[is_other])]
    account.record(f"{table.name}: left out {listed(names, 4)}, which {column} says are no taxa.")
    blank = dict.fromkeys(identifications, "") | {"parsed": parse_name("")}
    blanked = pd.concat([identifications, pd.DataFrame([blank])], ignore_index=True)
    used, codes = np.unique(np.where(is_other, len(identifications), codes), return_inverse=True)
    return codes, blanked.iloc[used].reset_index(drop=True)


def _with_values(
    table: Table, roles: Mapping[str, str], records: pd.DataFrame, stated: str
) -> tuple[pd.DataFrame, Values]:
    """Read certainties and counts. A zero is an absence; an empty cell says nothing."""
    certainty, absent = np.ones(len(records)), np.zeros(len(records), dtype=bool)
    given = {}
    for role in ("presence", "abundance", "certainty"):
        if role not in roles:
            continue
        cells = read_cells(table, roles[role])
        if role == "presence" and len(cells.values) and np.isnan(cells.values).all():
            continue
        if role == "abundance" and _holds_classes(table, roles[role]):
            absent |= table.text(roles[role]).str.casefold().isin(_NOT_FOUND).to_numpy()
            continue
        refuse_unread(table, roles[role], cells.positions, cells.values)
        column = np.where(_is_unknown(table, roles[role]), np.nan, 0.0)
        column[cells.positions] = cells.values
        certainty[cells.positions] *= cells.certainty
        absent |= column == 0
        is_ticked = role == "presence" and roles[role] != table.find("occurrenceStatus")
        if is_ticked and (column > 0).any() and not (column == 0).any():
            # Where presences are ticked and nothing else is written, a blank is an absence.
            absent |= np.isnan(column) & (np.nanmax(column) <= 1)
        if role == "abundance" and (uncounted := np.isnan(column)).any():
            is_used = stated == "abundances" or uncounted.mean() <= 0.5
            outcome = "each counts as 1" if is_used else "all were read as presences"
            account.record(
                f"{table.name}: {uncounted.sum():,} of {len(column):,} records have no "
                f"{roles[role]}, so {outcome}{'' if is_used else ' (see --values)'}."
            )
            if not is_used:
                continue
        given[role] = np.nan_to_num(column, nan=1.0)
    if "certainty" in given:
        problem = "is above 1. Give certainties from 0 to 1."
        refuse_cells(table, roles["certainty"], given["certainty"] > 1, problem)
        certainty *= given["certainty"]
    value = given.get("abundance", given.get("presence", 1.0))
    records = records.assign(certainty=certainty, absent=absent, value=value)
    values: Values = "abundances"
    if "abundance" not in given:
        values = judge_values(table.name, records[~absent], stated)
    if values == "presences" and (given.get("certainty", certainty[:0]) < 1).any():
        values = "certainties"
    return with_values(records, values), values


def _holds_classes(table: Table, column: str) -> bool:
    """Tell whether abundances are words, such as rare and common, which say only "present"."""
    words = table.text(column).dropna()
    words = words[~words.str.casefold().isin(_NOT_FOUND)].drop_duplicates()
    if words.str.contains(r"\d").any() or not np.isnan(read_cells(table, column).values).any():
        return False
    account.record(f"{table.name}: in {column}, {listed(words)} were read as presences.")
    return True


def _is_unknown(table: Table, column: str) -> pd.Series:
    """Mark blanks, ``n.d.`` and codes such as -999, which are no zeros. A dash is one."""
    texts = table.text(column).str.casefold()
    is_word = texts.isin(MISSING_NUMBER) & texts.str.contains("[a-z]") & (texts != "none")
    return texts.isna() | is_word | texts.str.match(r"[-−][1-9]|9999+$")


def _unfamiliar_counts(table: Table, unused: list[str], records: pd.DataFrame) -> dict[str, str]:
    """Look for counts under an unfamiliar header: numbers that vary within sites and taxa."""
    pairs = records[["site", "identification"]]
    for column in unused:
        numbers = table.numbers(column, strict=False).reset_index(drop=True)
        if numbers.isna().mean() > 0.5 or numbers.min() < 0 or is_id_header(column):
            continue
        if any(is_constant_within(numbers, pairs[key]) for key in pairs):
            continue
        if _COUNT_HEADER.search(column):
            account.record(f"{table.name}: {column} was read as abundances (--ignore prevents it).")
            return {"abundance": column}
        remedy = f"--set columns.abundance={column!r}"
        is_complete = len(pairs) == pairs.nunique().prod() and not pairs.duplicated().any()
        if is_complete and (numbers == 0).sum() > 1:
            raise PaleomlError(
                f"{table.name} lists every taxon at every site, and {column} has zeros. If those "
                f"are absences, give {remedy}. If not, give --ignore {column!r}."
            )
        account.record(f"{table.name}: {column} was not used. If it holds counts, give {remedy}.")
        break
    return {}

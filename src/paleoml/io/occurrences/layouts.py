"""Turn each layout of occurrence table into one list of records."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io.occurrences import cells as matrix
from paleoml.io.occurrences.columns import PLACE, ROLES, read_places, refuse_cells, site_ids
from paleoml.io.occurrences.taxa import HIGHER_RANKS, TAXON_ROLES, identify
from paleoml.io.tables.reader import Table
from paleoml.io.values.names import parse_name

_DATABASES = {"NOW": "lidnum", "Paleobiology Database": "collection_no"}
_DARWIN_CORE = ("scientificName", "occurrenceID", "basisOfRecord")


@dataclass
class Listing:
    """What a table records, before names are reduced to one rank.

    `records` has ``row``, ``site``, ``identification`` (a row of `identifications`),
    ``certainty``, ``absent`` and perhaps ``abundance``. `identifications` has ``written``,
    ``parsed`` and the higher ranks. `places` has ``site`` and the position and ages of each row.
    """

    layout: str
    records: pd.DataFrame
    identifications: pd.DataFrame
    places: pd.DataFrame
    site_columns: list[str] = field(default_factory=list)


def list_records(table: Table, roles: dict[str, str], ignore: Collection[str]) -> Listing:
    """Recognise the layout and list the records. What was assumed joins the table's notes."""
    named = [roles[role] for role in ("taxon", "genus", "species") if role in roles]
    counted = bool(named) and table.numbers(named[0], strict=False).notna().all()
    if not named or (counted and "taxon" not in roles):
        return _list_wide(table, roles, ignore)
    if "site" in roles:
        return _list_long(table, roles, table.text(roles["site"]))
    others = [name for name in table.columns if name not in roles.values()]
    taxa_repeat = table.cells[named].duplicated().mean() > 0.2
    if len(others) > 1 and "lon" not in roles and not taxa_repeat:
        columns = matrix.read_matrix(table, [*roles.values(), *ignore])
        if len(columns) > len(others) / 2:
            return _list_transposed(table, roles, columns)
    return _list_long(table, roles, _sites_without_column(table, roles, others))


def _sites_without_column(table: Table, roles: Mapping[str, str], others: list[str]) -> pd.Series:
    if "name" in roles:
        return table.text(roles["name"])
    if table.find(*_DARWIN_CORE) or (not others and "lon" in roles):
        return pd.Series(np.nan, index=table.cells.index, dtype="str")
    if others:
        raise PaleomlError(
            f"{table.name} has no column 'site'. Its other columns are {listed(others)}. Rename "
            f"the one that names the sites, or map it: --set columns.site={others[0]!r}"
        )
    return pd.Series("1", index=table.cells.index, dtype="str")


def _list_long(table: Table, roles: Mapping[str, str], sites: pd.Series) -> Listing:
    found = [name for name, column in _DATABASES.items() if table.find(column)]
    layout = found[0] if found else "Darwin Core" if table.find(*_DARWIN_CORE) else "long"
    places = read_places(table, roles, table.notes)
    if layout == "Darwin Core" or sites.isna().all():
        if "name" in roles:
            sites = sites.fillna(table.text(roles["name"]))
        sites = sites.fillna(places["lon"].astype("str") + " " + places["lat"].astype("str"))
    places.insert(0, "site", site_ids(sites))
    codes, identifications = identify(table, roles)
    records = pd.DataFrame(
        {"row": places.index, "site": places["site"].array, "identification": codes}
    ).assign(**_long_values(table, roles))
    per_record = {header for role, header in roles.items() if role in TAXON_ROLES}
    return Listing(
        layout, records, identifications, places, [c for c in table.columns if c not in per_record]
    )


def _long_values(table: Table, roles: Mapping[str, str]) -> dict[str, np.ndarray]:
    """Read certainties and counts. A zero is an absence; an empty cell says nothing."""
    values = {"certainty": np.ones(len(table.cells)), "absent": np.zeros(len(table.cells), bool)}
    for role in ("presence", "abundance", "certainty"):
        if role not in roles:
            continue
        cells = matrix.read_cells(table, roles[role])
        if role == "presence" and len(cells.values) and np.isnan(cells.values).all():
            continue
        matrix.refuse_unread(table, roles[role], cells)
        column = np.where(table.text(roles[role]).isna(), np.nan, 0.0)
        column[cells.positions] = cells.values
        values["certainty"][cells.positions] *= cells.certainty
        values["absent"] |= column == 0
        if role == "certainty":
            refuse_cells(
                table, roles[role], column > 1, "is above 1. Give certainties from 0 to 1."
            )
            values["certainty"] *= np.nan_to_num(column, nan=1.0)
        elif role == "abundance" or (column > 1).any():
            values["abundance"] = np.nan_to_num(column, nan=1.0)
        else:
            # Where presences are ticked and nothing else is written, a blank is an absence.
            values["absent"] |= np.isnan(column) & (column > 0).any() & ~(column == 0).any()
            values["certainty"] *= np.nan_to_num(column, nan=1.0)
    return values


def _list_wide(table: Table, roles: dict[str, str], ignore: Collection[str]) -> Listing:
    first = table.columns[0]
    site_column = roles.get("site") or roles.get("name")
    if "site" not in roles and first not in roles.values() and matrix.holds_ids(table, first):
        site_column = first
    numbered = pd.Series(np.arange(1, len(table.cells) + 1), index=table.cells.index, dtype="str")
    places = read_places(table, roles, table.notes)
    places.insert(0, "site", site_ids(table.text(site_column) if site_column else numbered))
    described = {header for header in roles.values() if header.lower() != "n"}
    described |= {*ignore, site_column or ""} | _other_usual_columns(table)
    columns = matrix.read_matrix(table, described)
    if not columns:
        raise PaleomlError(
            f"{table.name} has neither a column 'taxon' nor a column of numbers for each taxon. "
            f"Its columns are {listed(table.columns)}. Rename the one that names the taxa, or "
            "map it: --set columns.taxon=NAME"
        )
    others = [column for column in table.columns if column not in columns]
    if unused := [column for column in others if column not in described]:
        table.notes.append(
            f"{table.name}: these columns were not read as taxa: {listed(unused, 20)}."
        )
    positions, codes, values = _stack(columns)
    records = pd.DataFrame(
        {
            "row": places.index[positions],
            "site": places["site"].array[positions],
            "identification": codes,
        }
    ).assign(**values)
    identifications = pd.DataFrame(
        {"written": list(columns), "parsed": list(map(parse_name, columns))}
    )
    return Listing(
        "wide",
        _settle_values(table, records),
        identifications.assign(**dict.fromkeys(HIGHER_RANKS, "")),
        places,
        others,
    )


def _other_usual_columns(table: Table) -> set[str]:
    """Find second columns for one role, such as NOW's ``LOC`` beside its ``LIDNUM``."""
    usual = (name for role in ("site", "name", "age", *PLACE) for name in ROLES[role])
    return {column for name in usual if (column := table.find(name))}


def _list_transposed(
    table: Table, roles: Mapping[str, str], columns: Mapping[str, matrix.Cells]
) -> Listing:
    """List a table with a row for each taxon and a column for each site."""
    sites = site_ids(pd.Series(list(columns), dtype="str"))
    codes, identifications = identify(table, roles)
    positions, site_numbers, values = _stack(columns)
    records = pd.DataFrame(
        {
            "row": table.cells.index[positions],
            "site": sites.array[site_numbers],
            "identification": codes[positions],
        }
    ).assign(**values)
    places = pd.DataFrame({"site": sites}).assign(**dict.fromkeys(PLACE, np.nan))
    table.notes.append(
        f"{table.name} was read with a row per taxon and a column per site: {listed(columns)}."
    )
    return Listing("wide", _settle_values(table, records), identifications, places)


def _stack(
    columns: Mapping[str, matrix.Cells],
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Give the row position, the column number and the values of each filled cell, row by row."""
    cells = list(columns.values())
    positions = np.concatenate([one.positions for one in cells])
    order = np.argsort(positions, kind="stable")
    numbers = np.repeat(
        np.arange(len(cells), dtype=np.int32), [len(one.positions) for one in cells]
    )
    values = {
        "certainty": np.concatenate([one.certainty for one in cells])[order],
        "abundance": np.concatenate([one.values for one in cells], dtype=np.float32)[order],
        "absent": np.zeros(len(order), dtype=bool),
    }
    return positions[order], numbers[order], values


def _settle_values(table: Table, records: pd.DataFrame) -> pd.DataFrame:
    """Decide whether a matrix holds presences, certainties, or counts or shares."""
    values = records["abundance"]
    large, fractional = values > 1, values < 1
    if large.any() and large.mean() < 0.01 and fractional.any() and (values == 1).mean() > 0.05:
        raise PaleomlError(
            f"{table.name}, row {listed(records['row'][large].unique())}: a value is "
            f"{values[large].iloc[0]:g}, where the others are certainties from 0 to 1. Correct it."
        )
    shares = (
        fractional.any()
        and values.groupby(records["site"], observed=True).sum().between(0.97, 1.03).mean() > 0.9
    )
    if large.any() or shares:
        table.notes.append(f"{table.name}: the values were read as abundances.")
        return records
    if fractional.any():
        table.notes.append(f"{table.name}: the values were read as certainties of identification.")
    return records.assign(certainty=records["certainty"] * values).drop(columns="abundance")

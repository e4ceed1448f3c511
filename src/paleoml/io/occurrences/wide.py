"""List the records of a matrix, with sites in its rows or in its columns."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.occurrences.cells import judge_values, read_cells, refuse_unread
from paleoml.io.occurrences.columns import (
    HIGHER_RANKS,
    LABORATORY,
    ROLES,
    TAXON_ROLES,
    age_role,
    find_roles,
)
from paleoml.io.occurrences.descriptors import (
    find_descriptors,
    find_sums,
    is_sum_of,
    possible_measurements,
)
from paleoml.io.occurrences.listing import Listing, with_values
from paleoml.io.occurrences.options import ReadingOptions
from paleoml.io.occurrences.places import read_places
from paleoml.io.occurrences.sites import id_column, samples_by_row
from paleoml.io.occurrences.taxa import identify
from paleoml.io.tables.reader import Table
from paleoml.io.tables.sheets import column_key
from paleoml.io.values import units
from paleoml.io.values.names import looks_latin, parse_name, typed_key

_SITE_ROLES = ("site", "sample", "name", "lon", "lat", "depth", "max_age", "min_age", "age")
_SITE_KEYS = {column_key(name) for role in _SITE_ROLES for name in ROLES[role]}
_COUNT_UNIT = re.compile(r" ?[(\[](%|#|n|counts?|#/\w+)[)\]]$| ?%$")


def list_sites_in_rows(
    table: Table,
    roles: Mapping[str, str],
    ignore: Collection[str],
    known: Collection[str],
    options: ReadingOptions,
    need_ages: bool,
) -> Listing:
    """List a table with a row for each sample and a column for each taxon."""
    sure = {typed_key(name) for name in (*known, *options.as_taxon)}
    ids = id_column(table, roles, [one for one in table.columns[:2] if typed_key(one) in sure])
    described = {header for header in roles.values() if header.lower() != "n"} | {ids}
    headers = [one for one in table.columns if one not in described and not describes_sites(one)]
    ignored = np.array([one in ignore for one in headers], dtype=bool)
    cells = _filled_cells(table, headers)
    total_row = _total_row(table, ids, cells[~ignored[cells["column"]]], len(headers))
    if total_row is not None:
        table = table.with_texts(table.texts.drop(index=table.rows[total_row]))
        cells = _filled_cells(table, headers)
    matrix = _as_matrix(cells, "position", "column", (len(table.rows), len(headers)))
    taxa = _taxa_among(table.name, headers, matrix, sure, "column", ignored)
    if not taxa:
        raise PaleomlError(
            f"{table.name} has neither a column 'taxon' nor a column of numbers for each taxon. "
            f"Its columns are {listed(table.columns)}. Rename the one that names the taxa, or "
            "map it: --set columns.taxon=NAME"
        )
    cells = cells[cells["column"].isin(taxa)].sort_values("position", kind="stable")
    _refuse_unread(table, headers, cells)

    places = read_places(table, roles, options.age_unit, need_ages)
    places = samples_by_row(table, roles, ids, places, options.pool).join(places)
    written = [_COUNT_UNIT.sub("", headers[at]) for at in taxa]
    identifications = pd.DataFrame({"written": written, "parsed": list(map(parse_name, written))})
    records = _records(table, cells, places["site"].array[cells["position"].to_numpy()])
    records["identification"] = np.searchsorted(taxa, cells["column"])
    values = judge_values(table.name, records, options.values)
    used = {headers[at] for at in taxa}
    return Listing(
        "wide",
        values,
        with_values(records, values),
        identifications.assign(**dict.fromkeys(HIGHER_RANKS, "")),
        places,
        [column for column in table.columns if column not in used],
    )


def list_taxa_in_rows(
    table: Table,
    roles: Mapping[str, str],
    ignore: Collection[str],
    known: Collection[str],
    options: ReadingOptions,
    need_ages: bool,
) -> Listing:
    """List a table with a row for each taxon and a column for each sample."""
    codes, identifications = identify(table, roles)
    labels = identifications["written"].to_numpy()[codes]
    about_sites = np.array([describes_sites(label) for label in labels], dtype=bool)
    # Tilia starts the code of each row that is no taxon with #.
    about_sites |= table.texts.iloc[:, 0].astype("str").str.match(r"#[A-Za-z]").to_numpy()
    headers = site_columns(table, roles, ignore, ~about_sites)
    about_sites |= _holds_no_counts(table, headers, labels)
    cells = _filled_cells(table, headers)
    cells = cells[~about_sites[cells["position"]]]
    by_site = _as_matrix(cells, "position", "column", (len(labels), len(headers)))
    for at in (len(headers) - 1, 0):
        if len(headers) > 2 and _is_total(by_site.T.tocsr(), at, headers[at]):
            account.record(f"{table.name}: left out the column {headers[at]} (totals).")
            return list_taxa_in_rows(
                table, roles, [*ignore, headers[at]], known, options, need_ages
            )
    sure = {typed_key(name) for name in (*known, *options.as_taxon)}
    unwanted = {typed_key(name) for name in ignore}
    ignored = about_sites | np.array([typed_key(one) in unwanted for one in labels], dtype=bool)
    taxa = _taxa_among(table.name, labels.tolist(), by_site.T.tocsc(), sure, "row", ignored)
    cells = cells[cells["position"].isin(taxa)].sort_values("position", kind="stable")
    _refuse_unread(table, headers, cells)

    turned = _turned(table, headers, labels, about_sites)
    site_roles = find_roles(turned, {})
    places = read_places(turned, site_roles, options.age_unit, need_ages)
    places = samples_by_row(turned, site_roles, "site", places, options.pool).join(places)
    records = _records(table, cells, places["site"].array[cells["column"].to_numpy()])
    used, records["identification"] = np.unique(codes[cells["position"]], return_inverse=True)
    values = judge_values(table.name, records, options.values)
    account.record(
        f"{table.name} has a row for each taxon, and a column for each site: {listed(headers, 4)} "
        "(--layout sites-in-rows turns it)."
    )
    unseen = np.setdiff1d(codes[taxa], used)
    identifications = identifications.iloc[np.append(used, unseen)].reset_index(drop=True)
    return Listing("wide", values, with_values(records, values), identifications, places)


def site_columns(
    table: Table, roles: Mapping[str, str], ignore: Collection[str], rows: np.ndarray | None = None
) -> list[str]:
    """List the columns that could be sites beside a column of taxa: those of numbers and marks."""
    taken = {header for role, header in roles.items() if role in TAXON_ROLES} | set(ignore)
    found = []
    for column in table.columns:
        if column in taken or re.fullmatch(r"column1|(taxon)?(id|n[or]|code)|", column_key(column)):
            continue
        cells = read_cells(table, column)
        values = cells.values if rows is None else cells.values[rows[cells.positions]]
        if np.isnan(values).sum() <= len(values) / 2 and table.text(column).notna().any():
            found.append(column)
    # A body mass has a unit that the sites lack. Depths, as in "10 cm", name sites.
    measured = [one for one in found if units.split_header(one)[1] and not re.search(r"\d", one)]
    if 0 < len(measured) < len(found) / 2:
        account.record(f"{table.name}: {listed(measured)} has a unit, and was not read as a site.")
        return [column for column in found if column not in measured]
    return found


def _holds_no_counts(table: Table, headers: Sequence[str], labels: np.ndarray) -> np.ndarray:
    """Mark the rows of a turned matrix that hold text or laboratory data, or head a group."""
    cells = _filled_cells(table, headers)
    is_text = cells["value"].isna().groupby(cells["position"]).sum() > len(headers) / 2
    is_blank = (table.texts[headers] == "").to_numpy()
    # Where every absence is written out, a row of blanks is a heading.
    is_heading = is_blank.all(axis=1)
    is_heading &= not is_blank[~is_heading].any() and len(cells) < is_blank[~is_heading].size
    is_text = is_text.reindex(range(len(labels)), fill_value=False).to_numpy()
    group = table.find("group", "ecologicalgroup")
    is_laboratory = table.text(group).str.casefold().isin(LABORATORY).to_numpy() if group else False
    found = (
        is_heading
        | is_laboratory
        | (is_text & ~np.array(list(map(looks_latin, labels)), dtype=bool))
    )
    if named := [label for label in labels[found] if not describes_sites(label)]:
        account.record(f"{table.name}: these rows hold no counts of taxa: {listed(named)}.")
    return found


def describes_sites(header: str) -> bool:
    """Tell a second column for one role, such as NOW's ``LOC`` beside its ``LIDNUM``."""
    return column_key(header.partition("(")[0]) in _SITE_KEYS or bool(age_role(header))


def _filled_cells(table: Table, headers: Sequence[str]) -> pd.DataFrame:
    """List the ``position``, ``column``, ``value`` and ``certainty`` of each filled cell."""
    columns = [read_cells(table, header) for header in headers]
    lengths = [len(cells.positions) for cells in columns]
    nothing = np.empty(0, dtype=np.int32)
    return pd.DataFrame(
        {
            "position": np.concatenate([nothing, *(cells.positions for cells in columns)]),
            "column": np.repeat(np.arange(len(columns), dtype=np.int32), lengths),
            "value": np.concatenate([nothing, *(cells.values for cells in columns)], dtype=float),
            "certainty": np.concatenate([[], *(one.certainty for one in columns)], dtype="float32"),
        },
        copy=False,
    )


def _as_matrix(
    cells: pd.DataFrame, rows: str, columns: str, shape: tuple[int, int]
) -> sparse.csc_array:
    return sparse.csc_array((cells["value"], (cells[rows], cells[columns])), shape)


def _is_total(matrix: sparse.csr_array, row: int, label: str) -> bool:
    """Tell whether a row adds up all the others, in every column that is not a measurement."""
    total = np.nan_to_num(matrix[[row]].toarray().ravel())
    rest = np.nan_to_num(matrix.sum(axis=0)) - total
    filled = total > 0
    if not filled.any() or np.isclose(total, rest)[filled].mean() < 0.75:
        return False
    agreeing = np.flatnonzero(filled & np.isclose(total, rest))
    others = np.delete(matrix[:, agreeing].toarray(), row, axis=0)
    return is_sum_of(total[agreeing], others.T, label)


def _total_row(table: Table, ids: str | None, cells: pd.DataFrame, width: int) -> int | None:
    matrix = _as_matrix(cells, "position", "column", (len(table.rows), width)).tocsr()
    for row in (len(table.rows) - 1, 0):
        if _is_total(matrix, row, table.texts[ids].iloc[row] if ids else ""):
            account.record(f"{table.name}: left out row {table.rows[row]} (totals).")
            return row
    return None


def _taxa_among(
    file: str,
    labels: list[str],
    matrix: sparse.csc_array,
    sure: Collection[str],
    kind: str,
    ignored: np.ndarray,
) -> list[int]:
    """Give the positions of the labels that are taxa, and account for the others."""
    # A subtotal still holds the counts of a taxon that is ignored.
    sums = find_sums(labels, matrix) if ignored.any() else {}
    asked = np.flatnonzero(~ignored).tolist()
    labels, matrix = [labels[at] for at in asked], matrix[:, asked]
    vouched = {at for at, label in enumerate(labels) if typed_key(label) in sure}
    others = {at: sums[was] for at, was in enumerate(asked) if was in sums and at not in vouched}
    others = dict(sorted((others | find_descriptors(labels, matrix, vouched)).items()))
    if others and len(others) < len(labels):
        named = listed((f"{labels[at]} ({reason})" for at, reason in others.items()), 20)
        account.record(
            f"{file}: these {kind}s were not read as taxa: {named}. --as-taxon keeps one, and "
            "--ignore leaves out another."
        )
    if doubted := [
        f"{labels[at]} ({span})"
        for at, span in possible_measurements(labels, matrix).items()
        if at not in others and at not in vouched
    ]:
        account.record(
            f"{file}: these {kind}s were read as taxa, and are found in nearly every sample: "
            f"{listed(doubted, 12)}. If one is a measurement, leave it out with --ignore."
        )
    return [was for at, was in enumerate(asked) if at not in others]


def _refuse_unread(table: Table, headers: Sequence[str], cells: pd.DataFrame) -> None:
    for column, bad in cells[~(cells["value"] >= 0)].groupby("column"):
        refuse_unread(table, headers[column], bad["position"].to_numpy(), bad["value"].to_numpy())


def _records(table: Table, cells: pd.DataFrame, sites: pd.Categorical) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "row": table.rows[cells["position"]],
            "site": sites,
            "certainty": cells["certainty"].to_numpy(),
            "value": cells["value"].to_numpy(np.float32),
            "absent": False,
        }
    )


def _turned(table: Table, headers: list[str], labels: np.ndarray, rows: np.ndarray) -> Table:
    """Make a table of the sites from the `rows` that give their depths, ages and positions."""
    about = table.texts.loc[rows, headers].astype("str").set_axis(labels[rows]).T
    about = about.loc[:, ~about.columns.duplicated()].drop(columns="site", errors="ignore")
    about.insert(0, "site", headers)
    about.index = pd.Index([table.columns.index(header) + 1 for header in headers])
    return Table(f"{table.name} (turned)", about.astype("str"), table.separator)

"""Recognise the layout of an occurrence table from its headers and its values."""

from collections.abc import Collection, Mapping

import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io.occurrences.columns import find_database, latin_share
from paleoml.io.occurrences.listing import Listing
from paleoml.io.occurrences.long import list_long
from paleoml.io.occurrences.options import ReadingOptions
from paleoml.io.occurrences.sites import id_column
from paleoml.io.occurrences.wide import (
    describes_sites,
    list_sites_in_rows,
    list_taxa_in_rows,
    site_columns,
)
from paleoml.io.tables.reader import Table
from paleoml.io.tables.sheets import column_key
from paleoml.io.values.names import match_names

# Of a column of scientific names about four in five look Latin, and of place names one in five.
_NAMES_TAXA = 0.6
_NAMES_OTHER_THINGS = 0.3
_PLACE_WORDS = ("cave", "core", "lake", "quarry", "station", "section")


def list_records(
    table: Table,
    roles: dict[str, str],
    ignore: Collection[str],
    known: Collection[str],
    options: ReadingOptions,
    need_ages: bool,
) -> Listing:
    """List the records of a long table, or of a matrix that is turned either way."""
    named = [roles[role] for role in ("taxon", "genus", "species") if role in roles]
    is_counted = bool(named) and table.numbers(named[0], strict=False).notna().all()
    if named and (not is_counted or "taxon" in roles) and options.layout != "sites-in-rows":
        _refuse_bare_epithets(table, roles)
        if options.layout == "taxa-in-rows" or _has_site_columns(table, roles, named, ignore):
            return list_taxa_in_rows(table, roles, ignore, known, options, need_ages)
        return list_long(table, roles, ignore, options, need_ages)
    if options.layout == "auto":
        _refuse_unfamiliar_long_table(table, roles)
    first = id_column(table, roles) or table.columns[0]
    # Tilia puts each taxon's code before its name.
    if "name" in roles and not {"site", "lon"} & set(roles):
        labels = {one: _row_labels(table, one) for one in (first, roles["name"])}
        if latin_share(labels[roles["name"]]) >= max(_NAMES_TAXA, latin_share(labels[first])):
            first = roles["name"]
    if options.layout == "taxa-in-rows" or (
        options.layout == "auto" and _names_taxa(table, roles, first, known)
    ):
        return list_taxa_in_rows(table, {"taxon": first}, ignore, known, options, need_ages)
    return list_sites_in_rows(table, roles, ignore, known, options, need_ages)


def _has_site_columns(
    table: Table, roles: Mapping[str, str], named: list[str], ignore: Collection[str]
) -> bool:
    """Tell a matrix with a column of taxa from a long table that names no sites."""
    if {"site", "lon", "depth", "abundance"} & set(roles) or find_database(table):
        return False
    if table.texts[named].duplicated().mean() > 0.2:
        return False
    numeric = site_columns(table, roles, [*ignore, *roles.values()])
    others = [column for column in table.columns if column not in roles.values()]
    return len(numeric) > max(1, len(others) / 2)


def _row_labels(table: Table, column: str) -> list[str]:
    return [label for label in table.text(column).dropna() if not describes_sites(label)]


def _names_taxa(table: Table, roles: Mapping[str, str], first: str, known: Collection[str]) -> bool:
    """Tell whether the labels of a matrix's rows, and not its headers, are the taxa."""
    if {"site", "lon"} & set(roles) or column_key(first) in _PLACE_WORDS:
        return False
    labels = _row_labels(table, first)
    headers = [column for column in table.columns if column not in (first, *roles.values())]
    n_rows, n_columns = (sum(map(bool, match_names(one, known))) for one in (labels, headers))
    if n_rows != n_columns:
        return n_rows > n_columns
    in_rows, in_headers = latin_share(labels), latin_share(headers)
    if in_rows < _NAMES_TAXA or in_rows <= in_headers or len(labels) < 2:
        return False
    # Many places end in -a, as genera do.
    is_telling = (
        latin_share(label for label in labels if not label.endswith("a") or " " in label) > 0
    )
    if is_telling and (in_headers <= _NAMES_OTHER_THINGS or in_rows - in_headers >= 0.5):
        return True
    raise PaleomlError(
        f"{table.name} could have the taxa in its rows ({listed(labels, 3)}) or in its columns "
        f"({listed(headers, 3)}). Say which with --layout taxa-in-rows or --layout sites-in-rows."
    )


def _refuse_unfamiliar_long_table(table: Table, roles: Mapping[str, str]) -> None:
    """Stop if taxa seem to be listed down a column, and no header looks like one."""
    taken = {header for role, header in roles.items() if role != "name" or "site" not in roles}
    taken |= {roles.get("site", "")}
    others = [column for column in table.columns if column not in taken]
    if len(others) > 30 or latin_share(others) >= _NAMES_TAXA:
        return
    texts = {one: table.text(one).dropna() for one in others if _holds_words(table.text(one))}
    repeating = {one: latin_share(texts[one]) for one in texts if not texts[one].is_unique}
    if not repeating:
        return
    best = max(reversed(repeating), key=repeating.__getitem__)
    has_one_count = bool({"abundance", "presence"} & set(roles)) and len(others) - len(texts) < 5
    sites = table.text(roles.get("site", table.columns[0]))
    n_numeric = len(set(others) - {*texts, sites.name})
    is_narrow = n_numeric < 2 and not sites.is_unique and best != sites.name
    if has_one_count or is_narrow or (repeating[best] >= _NAMES_TAXA and texts[best].nunique() > 2):
        site = "" if "site" in roles else " --set columns.site=NAME"
        raise PaleomlError(
            f"{table.name} seems to have a row for each find, with taxa in {best!r} "
            f"({listed(texts[best].unique(), 3)}). Its columns are {listed(table.columns, 12)}. "
            f"Say which is the site and which the taxon: --set columns.taxon={best!r}{site}. "
            "If it has a column for each taxon instead, give --layout sites-in-rows."
        )


def _holds_words(texts: pd.Series) -> bool:
    filled = texts.dropna()
    return len(filled) > len(texts) / 2 and filled.str.contains(r"[^\W\d_]{2}").mean() > 0.9


def _refuse_bare_epithets(table: Table, roles: Mapping[str, str]) -> None:
    """Stop if the only names are epithets, whose genera lie in an unfamiliar column."""
    column = roles.get("taxon") or roles.get("species")
    if "genus" in roles or column is None:
        return
    if table.text(column).dropna().drop_duplicates().str.fullmatch(r"[a-z]+\.?").mean() < 0.8:
        return
    for other in table.columns:
        if other not in roles.values() and latin_share(table.text(other).dropna()) >= _NAMES_TAXA:
            raise PaleomlError(
                f"{table.name}: {column} seems to hold epithets, and {other} their genera. If "
                f"so, give --set columns.genus={other!r}. If not, remove {other}."
            )

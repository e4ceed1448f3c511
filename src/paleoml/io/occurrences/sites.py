"""Which rows of an occurrence table are one site or sample, and what it is called."""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.occurrences.cells import holds_ids
from paleoml.io.occurrences.columns import find_roles, is_constant_within
from paleoml.io.occurrences.places import read_places
from paleoml.io.tables.reader import Table
from paleoml.io.tables.rows import named_rows
from paleoml.io.values.missing import MISSING_NAME
from paleoml.io.values.spelling import spelling_key

# Positions are rounded in many ways, but records of one site are not half a degree apart.
_APART_DEGREES = 0.5
# With fewer records each, the depths or dates are those of single finds.
_RECORDS_PER_SAMPLE = 2
_DITTO = ('"', "''", "”", "〃", "id.", "idem", "ditto", "do.")
_COORDINATE = re.compile(r"\d[.,]\d\d|°|\d+ \d+ \d")


def read_sites(
    table: Table, columns: Mapping[str, str] | None = None, measured: Collection[str] = ()
) -> pd.DataFrame:
    """Read a table with a row per site, giving the ids that a matrix of the same rows gets.

    `measured` names columns that cannot be ids. The result has ``site``, ``locality``, ``lon``
    and ``lat``, by the file's row.
    """
    roles = find_roles(table, columns or {})
    taken = [column for name in measured if (column := table.find(name))]
    # Only what tells samples apart is needed, so an age's unit does not matter.
    with account.reading(account.stated_encoding()):
        places = read_places(table, roles, need_ages=False)
    samples = samples_by_row(table, roles, id_column(table, roles, taken), places, pool=False)
    position: dict[str, str] = {
        role: header for role, header in roles.items() if role in ("lon", "lat")
    }
    return samples.astype("str").join(read_places(table, position)[["lon", "lat"]])


def id_column(table: Table, roles: Mapping[str, str], taken: Collection[str] = ()) -> str | None:
    """Find the column that names the rows of a matrix."""
    if "site" in roles:
        return roles["site"]
    others = [column for column in table.columns[:2] if column not in (*roles.values(), *taken)]
    if table.columns[0] not in others or not holds_ids(table, others[0]):
        return roles.get("name")
    # R and pandas put the rows' numbers before the file's own first column.
    numbers = table.numbers(others[0], strict=False)
    if (numbers.diff().dropna() == 1).all() and numbers.iloc[0] in (0, 1) and len(others) == 2:
        is_text = table.numbers(others[1], strict=False).isna().all()
        if is_text and table.text(others[1]).is_unique and holds_ids(table, others[1]):
            return others[1]
    return others[0]


def samples_by_row(
    table: Table, roles: Mapping[str, str], column: str | None, places: pd.DataFrame, pool: bool
) -> pd.DataFrame:
    """Give each row of a matrix its own ``site``, and its ``locality`` as written."""
    labels = _sample_labels(table, roles, places)
    if column is None:
        numbers = pd.Series(np.arange(1, len(places) + 1), index=places.index, dtype="str")
        named = labels if labels.notna().all() and labels.is_unique else numbers
        return pd.DataFrame({"site": as_sites(named), "locality": np.nan}).astype(
            {"locality": "str"}
        )
    localities = _localities(table, column, places, fill=bool(labels.notna().all()))
    if (unnamed := localities.isna()).any():
        account.record(
            f"{table.name}: no site is named in {named_rows(places.index[unnamed])}, so the row's "
            "number is its name."
        )
    ids = localities.fillna("row " + places.index.to_series().astype("str"))
    repeated = ids.duplicated(keep=False)
    if repeated.any() and not pool:
        ids = _distinct(ids.mask(repeated & labels.notna(), ids + " (" + labels + ")"))
        _record_split(table, localities[repeated], int(repeated.sum()), "rows of their own")
    return pd.DataFrame({"site": as_sites(ids), "locality": localities})


def samples_of_records(
    table: Table, roles: Mapping[str, str], database: str, places: pd.DataFrame, pool: bool
) -> pd.DataFrame:
    """Give each row of a long table its ``site``, and its ``locality`` as written."""
    column = roles.get("site") or roles.get("name")
    if database == "Neotoma":
        column = roles.get("name") or column
    localities = pd.Series(index=places.index, dtype="str")
    if column:
        localities = _localities(table, column, places, fill=not database)
    if database == "Darwin Core" and "name" in roles:
        localities = localities.fillna(_localities(table, roles["name"], places, fill=False))
    if column is None and database != "Darwin Core":
        _refuse_unnamed_sites(table, roles, places)
        if places["lon"].isna().all():
            localities = localities.fillna(_sample_labels(table, roles, places).fillna("1"))
    ids = localities
    if column and not pool and database not in ("NOW", "Paleobiology Database"):
        ids = _split_namesakes(table, roles, database, localities, places)
    ids = ids.fillna(_numbered_by_place(table, ids, places))
    if "sample" in roles and not pool and not is_constant_within(table.text(roles["sample"]), ids):
        account.record(
            f"{table.name}: each site's values of {roles['sample']} were pooled "
            f"(--set columns.site={roles['sample']!r} keeps them apart)."
        )
    if (lost := ids.isna()).any():
        account.record(
            f"{table.name}: {lost.sum():,} of {len(ids):,} rows have no site, and were left out "
            f"({named_rows(places.index[lost])})."
        )
    written = table.text(column) if column else localities
    return pd.DataFrame({"site": as_sites(ids), "locality": localities.fillna(written)})


def as_sites(texts: pd.Series) -> pd.Series:
    """Make a categorical of sites in file order."""
    codes, names = pd.factorize(texts)
    return pd.Series(pd.Categorical.from_codes(codes, names.astype("str")), index=texts.index)


def _localities(table: Table, column: str, places: pd.DataFrame, fill: bool) -> pd.Series:
    """Read site names. Those that differ only in typing are one, and ``NR`` is none."""
    written = table.text(column)
    if (is_ditto := written.isin(_DITTO)).any():
        account.record(f"{table.name}: in {column}, a ditto mark stands for the name above it.")
        written = written.mask(is_ditto, written.mask(is_ditto).ffill())
    codes, spellings = pd.factorize(written)
    keys = spellings.map(spelling_key)
    merged = pd.factorize(keys)[0]
    uses = pd.Series(np.bincount(codes[codes >= 0], minlength=len(spellings)))
    usual = spellings[uses.groupby(merged).idxmax().to_numpy(dtype=int)[merged]]
    names = pd.Series(usual.array.take(codes, allow_fill=True), index=places.index)
    blank = table.texts[column] == ""
    # A name that is written once, above blank cells, speaks for the rows below it.
    heads_blocks = blank.mean() > 0.3 and not blank.iloc[0] and names.dropna().is_unique
    if fill and heads_blocks and _is_one_place(names.ffill(), places):
        account.record(f"{table.name}: blank cells of {column} were given the name above them.")
        names = names.ffill()
    for name in usual[spellings.str.casefold().isin(MISSING_NAME)].unique():
        rows = names == name
        among_codes = name.isalpha() and len(name) < 4 and np.median(usual.str.len()) < 4
        if not (among_codes and _is_one_place(names[rows], places[rows])):
            account.record(f"{table.name}: in {column}, {name!r} was read as no name.")
            names = names.mask(rows)
    return names


def _is_one_place(names: pd.Series, places: pd.DataFrame) -> bool:
    by_name = places[["lon", "lat"]].groupby(names)
    return not ((by_name.max() - by_name.min()) > _APART_DEGREES).any(axis=None)


def _sample_labels(table: Table, roles: Mapping[str, str], places: pd.DataFrame) -> pd.Series:
    """Give what sets a row's sample apart in its core or section: a code, a depth or an age."""
    labels = pd.Series(index=places.index, dtype="str")
    for role in ("sample", "depth"):
        if role in roles:
            labels = labels.fillna(table.text(roles[role]))
    return labels.fillna(places["age_as_written"])


def _split_namesakes(
    table: Table, roles: Mapping[str, str], database: str, names: pd.Series, places: pd.DataFrame
) -> pd.Series:
    """Split a name's records where they lie far apart, or at several depths or ages."""
    site = pd.Series(pd.factorize(names, use_na_sentinel=False)[0], index=names.index)
    place = _clusters(site, places["lon"] - _APART_DEGREES, places["lon"])
    place = _clusters(place, places["lat"] - _APART_DEGREES, places["lat"])
    sample, labels = place, _sample_labels(table, roles, places)
    if database == "Neotoma" and "sample" in roles:
        sample = _groups([place, labels])
    else:
        by_depth = _groups([place, places["depth"]])
        sample = _where_assemblages(sample, by_depth)
        by_age = _clusters(sample, places["min_age"], places["max_age"])
        if places["max_age"].isna().all():
            by_age = _groups([sample, places["age_as_written"]])
        sample = _where_assemblages(sample, by_age)
        # Layers and counted samples are assemblages too, though they give no depth or age.
        layer = None if database else table.find("layer", "level", "stratum", "horizon", "bed")
        if layer := layer or (roles.get("sample") if "abundance" in roles else None):
            finer = _where_assemblages(sample, _groups([sample, table.text(layer)]))
            labels = labels.mask(finer.groupby(sample).transform("nunique") > 1, table.text(layer))
            sample = finer
    is_split = (sample.groupby(site).transform("nunique") > 1) & names.notna()
    if not is_split.any():
        return names
    labelled = (sample.groupby(place).transform("nunique") > 1) & labels.notna()
    ids = names.mask(labelled, names + " (" + labels + ")").groupby(sample, sort=False).first()
    n_samples = sample[is_split].nunique()
    _record_split(table, names[is_split], n_samples, "different depths, layers, ages or positions")
    return sample.map(_distinct(ids.dropna())).astype("str")


def _groups(keys: list[pd.Series]) -> pd.Series:
    return keys[0].groupby(keys, sort=False, dropna=False).ngroup()


def _clusters(groups: pd.Series, low: pd.Series, high: pd.Series) -> pd.Series:
    """Split groups where their intervals do not overlap. A row without one joins the row above."""
    spans = pd.DataFrame({"group": groups, "low": low, "high": high}).dropna()
    spans = spans.sort_values(["group", "low", "high"], kind="stable")
    reach = spans.groupby("group")["high"].cummax().groupby(spans["group"]).shift()
    is_repeat = spans.duplicated()
    starts = ~is_repeat & (reach.isna() | (spans["low"] >= reach))
    cluster = starts.cumsum().reindex(groups.index)
    return _groups([groups, cluster.groupby(groups).ffill().groupby(groups).bfill()])


def _where_assemblages(coarse: pd.Series, fine: pd.Series) -> pd.Series:
    """Take the finer groups, unless they are mostly single finds."""
    sizes = fine[fine.groupby(coarse).transform("nunique") > 1].value_counts()
    return fine if len(sizes) and sizes.median() >= _RECORDS_PER_SAMPLE else coarse


def _distinct(ids: pd.Series) -> pd.Series:
    """Number the second and later uses of an id."""
    while (copy := ids.groupby(ids, sort=False).cumcount() + 1).max() > 1:
        ids = ids.mask(copy > 1, ids + " (" + copy.astype("str") + ")")
    return ids


def _record_split(table: Table, names: pd.Series, n_samples: int, why: str) -> None:
    account.record(
        f"{table.name}: {n_samples:,} samples share a site's name ({listed(names.unique(), 3)}) "
        f"but have {why}, so they were kept apart (--pool joins them)."
    )


def _numbered_by_place(table: Table, ids: pd.Series, places: pd.DataFrame) -> pd.Series:
    """Make sites of unnamed rows with one position and age. No name may give a position away."""
    located = places[ids.isna()].dropna(subset=["lon", "lat"])
    if located.empty:
        return ids
    numbers = _groups([located[name] for name in ("lon", "lat", "age_as_written", "depth")]) + 1
    prefix = "site "
    while ids.str.fullmatch(rf"{prefix}\d+", case=False).any():
        prefix = "unnamed " + prefix
    account.record(
        f"{table.name}: {len(located):,} rows name no site, so they were grouped by position and "
        f"age into {numbers.max():,} sites, called '{prefix}1' and so on "
        "(--set columns.site=NAME names a column of sites)."
    )
    return prefix + numbers.astype("str")


def _refuse_unnamed_sites(table: Table, roles: Mapping[str, str], places: pd.DataFrame) -> None:
    """Stop if an unfamiliar column could divide the records better than their positions do."""
    others = [column for column in table.columns if column not in roles.values()]
    if places["lon"].notna().any():
        place = _groups([places[name] for name in ("lon", "lat", "age_as_written", "depth")])
        others = [column for column in others if _divides(table.text(column), place)]
    else:
        others = [column for column in others if table.text(column).nunique() > 1]
    if others:
        raise PaleomlError(
            f"{table.name} has no column 'site'. It could be {listed(others)}. Rename the one "
            f"that names the sites, or map it: --set columns.site={others[0]!r}"
        )


def _divides(texts: pd.Series, place: pd.Series) -> bool:
    count = texts.nunique()
    if not place.nunique() < count <= len(texts) / _RECORDS_PER_SAMPLE:
        return False
    return is_constant_within(place, texts) and not texts.str.contains(_COORDINATE).any()


def summarise_sites(places: pd.DataFrame, names: pd.Series | None) -> pd.DataFrame:
    """Give each site its name, its first position and depth, and its widest age range."""
    by_site = places.groupby("site", observed=False)
    located = places.dropna(subset=["lon", "lat"]).groupby("site", observed=False)
    sites = located[["lon", "lat"]].first()
    sites["max_age"], sites["min_age"] = by_site["max_age"].max(), by_site["min_age"].min()
    sites["depth"] = by_site["depth"].first()
    sites.index = pd.Index(sites.index.astype("str"), name="site")
    ids = sites.index.to_series()
    localities = pd.Series(by_site["locality"].first().array, sites.index)
    sites["locality"] = localities.mask(localities.str.casefold().isin(MISSING_NAME)).fillna(ids)
    given = sites["locality"]
    if names is not None and is_constant_within(names.str.casefold(), places["site"]):
        first = names.groupby(places["site"], observed=False).first()
        given = pd.Series(first.array, sites.index).fillna(given)
    sites.insert(0, "name", given)
    return sites


def site_extras(table: Table, sites: pd.Series, columns: Iterable[str]) -> pd.DataFrame:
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

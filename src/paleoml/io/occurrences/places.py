"""Where and when each row of an occurrence table is: its position, ages and depth."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.occurrences.columns import AGE_ROLES
from paleoml.io.occurrences.intervals import interval_ages
from paleoml.io.tables.reader import Table
from paleoml.io.values import ages

PLACE = ["lon", "lat", "max_age", "min_age", "depth"]

# Hardly any assemblage is older than the Ediacaran, which began 635 million years ago.
_OLDEST_LIKELY_MA = 635
_NUMERIC = rf"(?:{ages.ABOUT}|[-−+<>])?[.,]?\d"
_RANGE = rf"^(?:{ages.ABOUT})?(\d[\d.,]*) ?(?:[-–]|to) ?(\d[\d.,]*)"
# Other columns that may name intervals, the narrowest first.
_INTERVAL_HEADERS = (
    *("stage", "ics_stage", "geological_age", "time_interval", "subepoch", "epoch", "series"),
    *("earliestEpochOrLowestSeries", "period", "system", "earliestPeriodOrLowestSystem"),
)


def read_places(
    table: Table, roles: Mapping[str, str], age_unit: str = "auto", need_ages: bool = True
) -> pd.DataFrame:
    """Read each row's position, depth, and ages in Ma, without judging them.

    ``age_as_written`` tells samples apart even where the ages' unit is not known.
    """
    places = pd.DataFrame(np.nan, index=table.rows, columns=[*PLACE, "age"])
    if "lon" in roles:
        places["lon"] = table.degrees(roles["lon"], "lon")
    if "lat" in roles:
        places["lat"] = table.degrees(roles["lat"], "lat")
    if "depth" in roles:
        places["depth"] = _depths(table, roles["depth"])
    dated = {role: roles[role] for role in AGE_ROLES if _holds_ages(table, roles.get(role))}
    named = _named_ages(table, roles)
    if dated and (unit := _unstated_unit(table, dated, places["depth"], age_unit, need_ages)):
        for role, column in dated.items():
            ends = _age_ends(_without_names(table, column), column, unit).round(12)
            places[role] = ends.min(axis=1) if role == "min_age" else ends.max(axis=1)
            if role == "age" and not {"max_age", "min_age"} & set(dated):
                places["max_age"], places["min_age"] = ends.max(axis=1), ends.min(axis=1)
    oldest, youngest, middle = places["max_age"], places["min_age"], places.pop("age")
    places["max_age"] = oldest.fillna(middle.where(youngest.isna(), youngest))
    places["min_age"] = youngest.fillna(middle.where(oldest.isna(), oldest))
    places["age_as_written"] = pd.Series(index=places.index, dtype="str")
    for column in dated.values():
        places["age_as_written"] = table.text(column)
    for column, spans in named:
        undated = places["max_age"].isna() & table.text(column).notna()
        places.loc[undated, ["max_age", "min_age"]] = spans[undated].to_numpy()
        places["age_as_written"] = places["age_as_written"].fillna(table.text(column)[undated])
        _record_intervals(table, column, undated, spans, column in roles.values())
    return places


def _age_ends(table: Table, column: str, unit: str, strict: bool = True) -> pd.DataFrame:
    """Read ages in Ma: one column of them, or two if some cells give a range, as ``5.3-4.1 Ma``."""
    sides = [table]
    if table.encoded(column).categories.str.match(_RANGE).any():
        texts = table.texts[column].astype("str")
        ends = (texts.str.replace(_RANGE, end, regex=True) for end in (r"\1", r"\2"))
        sides = [table.with_texts(end.to_frame()) for end in ends]
    return pd.concat([side.ages_ma(column, assumed=unit, strict=strict) for side in sides], axis=1)


def _named_ages(table: Table, roles: Mapping[str, str]) -> list[tuple[str, pd.DataFrame]]:
    """List the columns that may name intervals, each with the ages that its rows name."""
    named = []
    pairs = [("interval", "late_interval"), ("max_age", "min_age"), ("age", "age")]
    columns = [(roles.get(early), roles.get(late)) for early, late in pairs]
    columns += [(table.find(header), None) for header in _INTERVAL_HEADERS]
    for early, late in columns:
        if early:
            spans = _spans(table, early)
            if late:
                spans["min_age"] = _spans(table, late)["min_age"].where(
                    table.text(late).notna(), spans["min_age"]
                )
            named.append((early, spans.where(spans.notna().all(axis=1))))
    return named


def _spans(table: Table, column: str) -> pd.DataFrame:
    cells, unknown = table.encoded(column), (np.nan, np.nan)
    texts = cells.categories.tolist()
    spans = [unknown if text[:1].isdigit() else interval_ages(text) or unknown for text in texts]
    return pd.DataFrame(np.array(spans)[cells.codes], table.rows, ["max_age", "min_age"])


def _without_names(table: Table, column: str) -> Table:
    """Blank the names of intervals in a column that otherwise holds numbers."""
    is_name = _spans(table, column)["max_age"].notna()
    if not is_name.any():
        return table
    return table.with_texts(
        table.texts.assign(**{column: table.texts[column].astype("str").mask(is_name, "")})
    )


def _record_intervals(
    table: Table, column: str, undated: pd.Series, spans: pd.DataFrame, is_role: bool
) -> None:
    is_known = spans["max_age"].notna()
    if (undated & is_known).any():
        account.record(
            f"{table.name}: {(undated & is_known).sum():,} rows took their ages from the "
            f"intervals in {column}, by the ICS chart of 2024."
        )
    unknown = table.text(column)[undated & ~is_known]
    unknown = unknown[~unknown.str.match(_NUMERIC)]
    if len(unknown) and (is_role or is_known.any()):
        account.record(
            f"{table.name}: in {column}, the ICS chart has no {listed(unknown.unique(), 4)}, so "
            f"those {len(unknown):,} rows took no age from it."
        )


def _depths(table: Table, column: str) -> pd.Series:
    """Read depths in their own unit. A slice such as ``10-12`` counts by its middle."""
    depths = table.numbers(column, strict=False)
    ends = table.text(column)[depths.isna()].str.extract(r"^([\d.]+) ?[-–] ?([\d.]+)")
    return depths.fillna(ends.apply(pd.to_numeric, errors="coerce").astype(float).mean(axis=1))


def _holds_ages(table: Table, column: str | None) -> bool:
    if column is None:
        return False
    return bool(table.encoded(column).categories.str.match(_NUMERIC).any())


def _unstated_unit(
    table: Table, dated: Mapping[str, str], depths: pd.Series, given: str, need_ages: bool
) -> str:
    """Give the unit for columns that state none, or ``""`` if it cannot be told."""
    units = {column: table.age_unit(column) for column in dated.values()}
    unstated = [column for column, unit in units.items() if not unit]
    if given != "auto" or not unstated:
        return "Ma" if given == "auto" else given
    stated = set(units.values()) - {""}
    if column := table.find("agetype", "age_unit", "age_units"):
        stated |= set(map(ages.parse_unit, table.text(column).dropna().unique())) - {""}
    elif column := table.find("unit", "units"):
        # Such a column may as well name beds, as A and B do.
        found = {len(text) > 1 and ages.parse_unit(text) for text in table.text(column).dropna()}
        stated |= set(map(str, found)) if all(found) else set()
    if len(stated) == 1:
        return stated.pop()
    # Read as years, no age is too great, and a million times it is the number as written.
    with account.reading(account.stated_encoding()):
        ends = [_age_ends(_without_names(table, one), one, "yr", strict=False) for one in unstated]
    oldest = round(1e6 * pd.concat(ends, axis=1).max(axis=None), 6)
    is_core = "age" in dated and depths.nunique() > 1
    if not (stated or is_core or oldest > _OLDEST_LIKELY_MA):
        if "age" in dated:
            account.record(f"{table.name}: {dated['age']} was read as Ma (see --age-unit).")
        return "Ma"
    doubt = (
        f"{table.name}: {unstated[0]} states no unit, and its values, up to {oldest:g}, could be "
        "years, thousands of years or millions of years."
    )
    remedy = "Give the unit with --age-unit years, ka or Ma, or in the header, as in 'age (ka)'."
    if need_ages:
        raise PaleomlError(f"{doubt} {remedy}")
    account.record(f"{doubt} It was not used as an age. {remedy}")
    return ""

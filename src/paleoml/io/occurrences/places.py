"""Where and when each row of an occurrence table is: its position, ages and depth."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.occurrences.columns import AGE_ROLES
from paleoml.io.tables.reader import Table
from paleoml.io.values import ages

PLACE = ["lon", "lat", "max_age", "min_age", "depth"]

# Hardly any assemblage is older than the Ediacaran, which began 635 million years ago.
_OLDEST_LIKELY_MA = 635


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
    if dated and (unit := _unstated_unit(table, dated, places["depth"], age_unit, need_ages)):
        for role, column in dated.items():
            places[role] = table.ages_ma(column, assumed=unit).round(12)
    oldest, youngest, middle = places["max_age"], places["min_age"], places.pop("age")
    written = [table.text(column) for column in dated.values()]
    return places.assign(
        max_age=oldest.fillna(middle.where(youngest.isna(), youngest)),
        min_age=youngest.fillna(middle.where(oldest.isna(), oldest)),
        age_as_written=written[-1] if written else pd.Series(index=places.index, dtype="str"),
    )


def _depths(table: Table, column: str) -> pd.Series:
    """Read depths in their own unit. A slice such as ``10-12`` counts by its middle."""
    depths = table.numbers(column, strict=False)
    ends = table.text(column)[depths.isna()].str.extract(r"^([\d.]+) ?[-–] ?([\d.]+)")
    return depths.fillna(ends.apply(pd.to_numeric, errors="coerce").astype(float).mean(axis=1))


def _holds_ages(table: Table, column: str | None) -> bool:
    if column is None or table.text(column).isna().all():
        return False
    if table.encoded(column).categories.str.match(r"[-−+~<>]?[.,]?\d").any():
        return True
    account.record(f"{table.name}: {column} holds no numbers, so it was not used as an age.")
    return False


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
    if len(stated) == 1:
        return stated.pop()
    oldest = max(table.numbers(column, strict=False).max() for column in unstated)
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

"""Change through time in fossil localities: estimates, traits, and the share of living genera."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from paleoml.io.tables.sheets import column_key
from paleoml.io.values.names import parse_name
from paleoml.io.values.spelling import one_spelling
from paleoml.studies.climate.inputs.faunas import Faunas
from paleoml.studies.climate.methods.summaries import community_means

_GROUPINGS = {"member": ("member", "unit", "level"), "area": ("area", "side", "eastwest")}
_MOST_AGES = 30
_MOST_AREAS = 6
_FEWEST_DATED = 6


def describe_localities(faunas: Faunas, columns: Mapping[str, str]) -> pd.DataFrame:
    """Give each locality's ``age_ma``, ``depth``, ``member``, ``area`` and ``core``.

    Without members, localities are grouped by age, in 15 steps if they have many ages.
    ``core`` is missing unless the rows are samples down one or more cores.
    """
    sites, extras = faunas.occurrences.sites, faunas.occurrences.extras
    headers = {column_key(header): header for header in extras}
    described = pd.DataFrame({"age_ma": sites[["max_age", "min_age"]].mean(axis=1)})
    for role, usual in _GROUPINGS.items():
        keys = [column_key(name) for name in (columns.get(role, role), *usual)]
        found = [headers[key] for key in keys if key in headers]
        described[role] = one_spelling(extras[found[0]]).fillna("") if found else ""
    if described["area"].nunique() > _MOST_AREAS:
        described["area"] = ""
    named = described["member"] != ""
    if described["member"].nunique() > 2 * _MOST_AGES:
        named[:] = False
    steps = _age_steps(described["age_ma"]).map("{:.4g} Ma".format, na_action="ignore")
    described["member"] = described["member"].where(named, steps)
    is_sample = sites["depth"].notna()
    if faunas.has_abundance and not faunas.catalogue.trait_names:
        is_sample |= described["age_ma"].notna()
    # Where no two samples name one site, their names are their own, and they are one core.
    names = sites["locality"] if sites["locality"].duplicated().any() else ""
    described = described.assign(depth=sites["depth"], core=names)
    described["core"] = described["core"].where(is_sample)
    return described.reset_index(drop=True)


def is_a_series(localities: pd.DataFrame) -> bool:
    """Whether the localities differ in age or in depth."""
    return bool((localities[["age_ma", "depth"]].nunique() > 1).any())


def estimates_through_time(localities: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """Average the estimates and their limits, weighing each locality by its precision."""
    weights = 1 / estimates["standard_error"].clip(np.finfo(np.float32).tiny) ** 2
    return through_time(localities, estimates[["prediction", "lower", "upper"]], "series", weights)


def trait_means(faunas: Faunas) -> pd.DataFrame:
    """Give each locality's community mean of each trait."""
    means = community_means(faunas.by_traits(), faunas.traits, np.nan)
    return pd.DataFrame(means, columns=faunas.catalogue.trait_names)


def through_time(
    localities: pd.DataFrame, values: pd.DataFrame, what: str, weights: pd.Series | None = None
) -> pd.DataFrame:
    """Give the mean and standard deviation of each column of `values`, by area and member."""
    dated = localities.assign(weight=1.0 if weights is None else weights).dropna(subset="age_ma")
    rows = []
    for (area, member), some in dated.groupby(["area", "member"]):
        for name, column in values.loc[some.index].items():
            if len(known := column.dropna()):
                mean = np.average(known, weights=some["weight"][known.index])
                rows.append(
                    (name, area, member, some["age_ma"].mean(), len(known), mean, known.std())
                )
    table = pd.DataFrame(
        rows, columns=[what, "area", "member", "age_ma", "localities", "mean", "sd"]
    )
    return table.sort_values(["area", "age_ma"], kind="stable")


def rank_traits(localities: pd.DataFrame, means: pd.DataFrame) -> pd.DataFrame:
    """Rank traits by steady trend and low scatter, the steadiest first (the paper's section 7).

    A straight line is fitted to each trait's mean against age. ``change`` is its rise from the
    oldest locality to the youngest, ``scatter`` the standard deviation about it, and
    ``steadiness`` the size of the one over the other. No climate value is used.
    """
    rows = []
    for trait, values in means.items():
        known = values.notna() & localities["age_ma"].notna()
        ages, values = localities["age_ma"][known], values[known]
        if len(ages) < _FEWEST_DATED or ages.nunique() < 3 or values.round(9).nunique() < 2:
            continue
        line = np.polyval(np.polyfit(ages, values, 1), ages)
        change, scatter = line[ages.argmin()] - line[ages.argmax()], np.std(values - line, ddof=2)
        rows.append((trait, change, scatter, abs(change) / max(scatter, 1e-12)))
    table = pd.DataFrame(rows, columns=["trait", "change", "scatter", "steadiness"])
    return table.sort_values("steadiness", ascending=False, kind="stable")


def concept_drift(faunas: Faunas, localities: pd.DataFrame) -> pd.DataFrame:
    """Give, for each age, the share of its genera that are among the modern taxa."""
    genera, living = _genera(faunas.occurrences.taxa), _genera(faunas.catalogue.taxa)
    cells = faunas.presence.tocoo()
    ages = _age_steps(localities["age_ma"]).to_numpy()
    found = pd.DataFrame({"age_ma": ages[cells.row], "genus": genera[cells.col]})
    found = found[found["genus"] != ""].dropna().drop_duplicates()
    is_living = found["genus"].isin(living).groupby(found["age_ma"])
    return is_living.agg(genera="size", living="sum", share_living="mean").reset_index()


def _genera(names: Sequence[str]) -> np.ndarray:
    return np.array([parse_name(name).at("genus").casefold() for name in names], dtype=object)


def _age_steps(ages: pd.Series) -> pd.Series:
    if ages.nunique() <= _MOST_AGES:
        return ages
    return ages.groupby(pd.cut(ages, 15, labels=False)).transform("mean")

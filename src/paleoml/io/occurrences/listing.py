"""The one list of records that every layout of occurrence table becomes."""

from dataclasses import dataclass, field

import pandas as pd

from paleoml.io.occurrences.cells import Values


@dataclass
class Listing:
    """What a table records, before names are reduced to one rank.

    Attributes
    ----------
    records
        ``row``, ``site``, ``identification`` (a row of `identifications`), ``certainty``,
        ``absent`` and perhaps ``abundance``.
    identifications
        ``written``, ``parsed`` and the higher ranks.
    places
        The ``site``, ``locality``, position, ages and depth of each row.
    site_columns
        The file's columns that may describe the sites.
    """

    layout: str
    values: Values
    records: pd.DataFrame
    identifications: pd.DataFrame
    places: pd.DataFrame
    site_columns: list[str] = field(default_factory=list)


def with_values(records: pd.DataFrame, values: Values) -> pd.DataFrame:
    """Turn the records' ``value`` into their abundance, or into part of their certainty."""
    if values == "abundances":
        return records.rename(columns={"value": "abundance"})
    return records.assign(certainty=records["certainty"] * records["value"]).drop(columns="value")

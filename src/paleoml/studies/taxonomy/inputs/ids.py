"""Find the column that names each specimen."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from paleoml.io import account
from paleoml.io.tables.reader import Table
from paleoml.studies.taxonomy.inputs import giveaways

ID_NAMES = ["id", "specimen id", "specimen", "specimen number", "specimen no", "catalog number"]
ID_NAMES += ["catalogue number", "sample id", "sample"]

_LONGEST_ID = 60


def unfamiliar_id(table: Table, candidates: Iterable[str]) -> str | None:
    """The first of these columns whose values are short, and different in nearly every row."""
    for column in candidates:
        reason = giveaways.reason_in_header(column, table.columns)
        texts = table.text(column).dropna()
        if (
            reason in ("", giveaways.IDENTIFIER, giveaways.NO_HEADING)
            and texts.nunique() >= 0.8 * len(table.rows)
            and texts.str.len().median() <= _LONGEST_ID
            and not texts.str.fullmatch(r"-?\d{0,3}[.,]\d+").all()
        ):
            account.record(
                f"{table.name}: {column} names the specimens. --id names another column."
            )
            return column
    return None


def read_ids(table: Table, column: str | None) -> np.ndarray:
    """Each row's id, or else its row number."""
    ids = table.text(column) if column else pd.Series(index=table.rows, dtype="str")
    unnamed = table.rows[ids.isna()].to_series()
    return ids.fillna("row " + unnamed.astype("str")).to_numpy(dtype=object)

"""Find the column that says which rows come from one animal or plant."""

import re
from collections.abc import Collection

import pandas as pd

from paleoml.io import account
from paleoml.io.tables.reader import Table
from paleoml.io.tables.sheets import column_key
from paleoml.io.values.missing import MISSING_NAME
from paleoml.io.values.spelling import spelling_key

# The whole organism comes first, since it holds its jaws and its catalogued parts.
_HEADERS = (
    r"individuals?|individuo|individu|individuum|indiv|indv?|organism|animal|skeleton|carcass|subject",
    r"skull|cranium|jaw|mandible|toothrow|plant|tree|colony|slab",
    r"(museum)?(specimens?|spec|catalog(ue)?|cat|accession|voucher|museum(?=n|id))",
)
_NUMBER = r"(id|no|nr|num|number|code|name|label)?"


def find_individuals(table: Table, labels: Collection[str] = ()) -> str | None:
    """The column to group rows by when the user names none. The account says which it is.

    The header must name an individual or a specimen, and the values must bear that out: some
    repeat, and they are not just a few states (``jaw``: upper or lower), measurements or the
    labels over again.

    Parameters
    ----------
    labels
        The columns that are to be predicted.
    """
    for header in _HEADERS:
        for column in table.columns:
            is_named = re.fullmatch(f"(id)?({header}){_NUMBER}", column_key(column))
            if is_named and column not in labels and _holds_individuals(table, column, labels):
                names = individual_names(table, column)
                account.record(
                    f"{table.name}: rows that share a value of {column} are taken for one "
                    f"individual ({names.nunique():,} in {names.count():,} rows), and are tested "
                    "together. --group names another column."
                )
                return column
    return None


def individual_names(table: Table, column: str) -> pd.Series:
    """Each row's individual in one spelling, with NaN for ``unknown``, ``?`` and the like."""
    names = table.text(column).map(spelling_key, na_action="ignore")
    return names.mask(names.isin([spelling_key(word) for word in MISSING_NAME]))


def _holds_individuals(table: Table, column: str, labels: Collection[str]) -> bool:
    names = individual_names(table, column).dropna()
    if names.is_unique or names.str.fullmatch(r"\d{1,3}[.,]\d+").mean() > 0.5:
        return False
    has_numbers = names.str.contains(r"\d").mean() > 0.5
    if names.nunique() < (3 if has_numbers else 5):
        return False
    for label in labels:
        classes = table.text(label)[names.index]
        labels_each = classes.groupby(names).nunique()
        if names.nunique() <= classes.nunique() and (labels_each <= 1).all():
            return False
        # Numbers may start again in each taxon, but a word shared by many taxa is a state.
        if not has_numbers and (labels_each > 1).mean() > 0.5 and names.str.len().median() > 2:
            return False
    return True

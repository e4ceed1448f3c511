"""Find columns that would give the answer away, or that are no traits at all."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from paleoml.io.tables.sheets import column_key
from paleoml.io.values.names import parse_name
from paleoml.studies.taxonomy.inputs.ranks import header_words
from paleoml.studies.taxonomy.inputs.traits import MOST_STATES

IDENTIFIER = "identifies the specimen"

_VOCABULARY = {
    IDENTIFIER: "id specimen sample catalog catalogue accession voucher individual row index file "
    "filename image photo slide",
    "is another name or rank": "kingdom phylum class order superfamily family subfamily tribe "
    "genus subgenus species subspecies epithet clade taxon taxa taxonomy morphotype morphospecies "
    "identification label target group",
    "says where or when the specimen was found": "site locality location loc country region state "
    "province county continent island basin quarry formation member bed horizon layer stratum "
    "stratigraphy biozone lat latitude lon long longitude altitude elevation habitat age epoch "
    "period era stage date year provenance population",
    "describes the record, not the organism": "source reference references citation author authors "
    "publication doi collector collection museum institution repository measurer observer note "
    "notes comment comments remark remarks side position maturity preservation",
}
_REASONS = {word: reason for reason, words in _VOCABULARY.items() for word in words.split()}
_QUALIFIERS = {"no", "nr", "num", "number", "name", "code", "of", "and", "or", "min", "max", "ma"}
_QUALIFIERS |= {"general", "geological", "geologic", "decimal", "field", "data", "scientific"}

# A real character can match a few classes state for state, but hardly this many.
_SUSPICIOUS_STATES = 5


def reason_in_header(column: str, others: list[str]) -> str:
    """Why a column's name rules it out, or ``""``. Every word must: ``vein order`` is a trait."""
    if re.fullmatch(r"column \d+|unnamed: \d+", column.lower()):
        return "has no heading"
    words = [word for word in header_words(column) if word not in _QUALIFIERS]
    # Without a latitude beside it, "Long" is more likely a length.
    if words == ["long"] and not any(other.lower().startswith("lat") for other in others):
        return ""
    return _REASONS[words[0]] if words and all(word in _REASONS for word in words) else ""


def reason_in_numbers(values: np.ndarray, names: pd.DataFrame) -> str:
    """Why a column of numbers is no measurement, or ``""``."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known) or (known % 1).any():
        return ""
    steps = np.diff(known)
    if len(known) >= 12 and (steps == 1).mean() > 0.6 and (steps == 0).mean() < 0.05:
        return IDENTIFIER
    column = pd.Series(values, index=names.index)
    for rank, labels in names.items():
        if _determines(column, labels) and _determines(labels, column):
            return f"is a code for {rank}"
    return ""


def reason_in_text(texts: pd.Series, names: pd.DataFrame) -> str:
    """Why a column of text is no character, or ``""``."""
    distinct = texts.dropna().unique()
    for rank, labels in names.items():
        if _shares_names(texts, labels):
            return f"repeats all or part of the name in {rank}"
    if len(distinct) > min(MOST_STATES, max(8, 0.9 * texts.count())) and len(distinct) > (
        texts.count() / 2
    ):
        return f"{IDENTIFIER}, or is free text"
    if sum(parse_name(text).rank == "higher" for text in distinct[:100]) > len(distinct[:100]) / 2:
        return _REASONS["family"]
    for rank, labels in names.items():
        if _determines(texts, labels):
            return f"has values that each belong to a single {rank}"
    return ""


def _shares_names(texts: pd.Series, labels: pd.Series) -> bool:
    """Whether most cells hold their row's name, or are one of its words."""
    pairs = _count_pairs(texts, labels)
    shared = sum(
        count
        for (text, label), count in pairs.items()
        if (len(key := column_key(label)) >= 3 and key in column_key(text))
        or (len(text) >= 3 and text.casefold() in header_words(label))
    )
    return shared > pairs.total() / 2


def _determines(cause: pd.Series, effect: pd.Series) -> bool:
    """Whether rows that share one of many values of `cause` all but always share `effect`."""
    pairs = _count_pairs(cause, effect)
    commonest = {value: count for (value, _), count in reversed(pairs.most_common())}
    repeats = pairs.total() - len(commonest)
    return (
        len(commonest) >= _SUSPICIOUS_STATES
        and repeats >= max(10, pairs.total() / 3)
        and sum(commonest.values()) - len(commonest) >= 0.98 * repeats
    )


def _count_pairs(first: pd.Series, second: pd.Series) -> Counter:
    known = first.notna().to_numpy() & second.notna().to_numpy()
    return Counter(zip(first.array[known].tolist(), second.array[known].tolist(), strict=True))

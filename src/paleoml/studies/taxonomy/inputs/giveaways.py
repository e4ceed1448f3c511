"""Find columns that would give the answer away, or that are no traits at all.

A heading made only of record-keeping words rules a column out. A heading with one such word
(``Epoch_earliest``, but also ``vein order``) does so only if the values bear it out. The other
checks need no heading.
"""

import re
from collections import Counter

import numpy as np
import pandas as pd

from paleoml.io.tables.sheets import column_key
from paleoml.io.values.names import parse_name
from paleoml.studies.taxonomy.inputs.ranks import header_words
from paleoml.studies.taxonomy.inputs.traits import MOST_STATES

IDENTIFIER = "identifies the specimen"
NO_HEADING = "has no heading"
PROVENANCE = "says where or when the specimen was found"
_RANK = "is another name or rank"
_RECORD = "describes the record, not the organism"
_OF_TAXON = "describes the taxon, and cannot be seen on a specimen"

_VOCABULARY = {
    IDENTIFIER: "id specimen sample catalog catalogue accession voucher individual row index file "
    "filename image photo slide",
    _RANK: "kingdom phylum class order family tribe genus species epithet clade taxon taxa "
    "taxonomy morphotype morphospecies identification label target group",
    PROVENANCE: "site locality location loc country region state province county continent island "
    "basin quarry formation member bed horizon layer stratum stratigraphy biozone lat latitude lon "
    "long longitude altitude elevation habitat age epoch period era stage date year provenance "
    "population",
    _RECORD: "source reference references citation author authors publication doi collector "
    "collection museum institution repository measurer observer note notes comment comments "
    "remark remarks preservation",
}
_REASONS = {word: reason for reason, words in _VOCABULARY.items() for word in words.split()}
_RANK_PREFIX = re.compile("^(?:super|sub|infra|parv|magn)(?=phylum|class|order|fam|tribe|gen|spec)")
_QUALIFIERS = {"no", "nr", "num", "number", "name", "code", "of", "and", "or", "min", "max", "ma"}
_QUALIFIERS |= {"general", "geological", "geologic", "decimal", "field", "data", "scientific"}
# Words that a measurement's heading hardly ever holds, unlike "long", "row" or "index".
_NEVER_MEASURED = {"age", "year", "date", "latitude", "longitude", "altitude"}
_TIME_UNITS = ("ka", "Ma", "Ga")

# The endings that the International Chronostratigraphic Chart gives its units.
_GEOLOGICAL_TIME = re.compile(
    r"(?i:\b(?:\w+ocene|\w+ogene|\w+ozoic|\w+assic|cretaceous|carboniferous|quaternary)\b)"
    r"|\b[A-Z]\w{3,}ian\b"
)
_SURVIVAL = re.compile(r"extinct|extant|living|fossil|recent|modern", re.IGNORECASE)
_LATIN_PLURAL = re.compile(r"[A-Z][a-z]{5,}(?:a|ae|i|formes|ales)")

# A real character can match a few classes state for state, but hardly this many.
_SUSPICIOUS_STATES = 5


def reason_in_header(column: str, others: list[str]) -> str:
    """Why a column's name rules it out, or ``""``. Every word must: ``vein order`` is a trait."""
    if re.fullmatch(r"column \d+|unnamed: \d+", column.lower()):
        return NO_HEADING
    words = [word for word in _words(column) if word not in _QUALIFIERS]
    # Without a latitude beside it, "Long" is more likely a length.
    if words == ["long"] and not any(other.lower().startswith("lat") for other in others):
        return ""
    return _REASONS[words[0]] if words and all(word in _REASONS for word in words) else ""


def reason_in_numbers(column: str, unit: str, values: np.ndarray, names: pd.DataFrame) -> str:
    """Why a column of numbers is no measurement, or ``""``."""
    known, words = np.sort(values[~np.isnan(values)]), set(_words(column))
    if not len(known):
        return ""
    if unit in _TIME_UNITS or (words & _NEVER_MEASURED and not unit.endswith("m")):
        return PROVENANCE
    are_whole = not (known % 1).any()
    steps = np.diff(known)
    counts_up = len(known) >= 12 and (steps == 1).mean() > 0.6 and (steps == 0).mean() < 0.05
    if are_whole and (counts_up or ("id" in words and len(words) > 1)):
        return IDENTIFIER
    series = pd.Series(values, index=names.index)
    for rank, labels in names.items():
        if are_whole and _determines(series, labels) and _determines(labels, series):
            return f"is a code for {rank}"
        # A count may be fixed in a taxon, but no measurement repeats to the last digit.
        if (not are_whole or known[-1] > 100) and is_fixed_by(series, labels):
            return f"has one value for each {rank}, so was not measured on the specimens"
    return ""


def reason_in_text(column: str, texts: pd.Series, names: pd.DataFrame) -> str:
    """Why a column of text is no character, or ``""``."""
    distinct = texts.dropna().unique()
    if not len(distinct) or all(len(text) == 1 for text in distinct[:MOST_STATES]):
        return _reason_in_classes(texts, names)
    for rank, labels in names.items():
        if _shares_names(texts, labels):
            return f"repeats all or part of the name in {rank}"
    are_many = len(distinct) > max(texts.count() / 2, min(MOST_STATES, max(8, 0.9 * texts.count())))
    if are_many or (len(distinct) == len(texts) > 2 and _most(distinct, re.compile(r"\D.*\d"))):
        return f"{IDENTIFIER}, or is free text"
    if sum(parse_name(text).rank == "higher" for text in distinct[:100]) > len(distinct[:100]) / 2:
        return _RANK
    if _most(distinct, _GEOLOGICAL_TIME):
        return PROVENANCE
    if all(map(_SURVIVAL.fullmatch, distinct)):
        return _OF_TAXON
    follows_name = any(is_fixed_by(texts, labels) for _, labels in names.items())
    if follows_name and all(map(_LATIN_PLURAL.fullmatch, distinct)):
        return _RANK
    hints = [_REASONS[word] for word in _words(column) if word in _REASONS]
    are_proper_names = _most(distinct, re.compile(r"^[A-Z]"))
    if hints and are_proper_names and _stand_out(column, distinct, follows_name):
        return hints[0]
    return _reason_in_classes(texts, names)


def is_fixed_by(values: pd.Series, classes: pd.Series) -> bool:
    """Whether `values` vary, but never within one of `classes`, in enough rows to tell."""
    if not 1 < values.nunique() <= classes.nunique():
        return False
    pairs = _count_pairs(classes, values)
    n_classes = len({owner for owner, _ in pairs})
    repeats = pairs.total() - n_classes
    varies = len({value for _, value in pairs}) > 1
    return varies and len(pairs) == n_classes and repeats >= max(6, pairs.total() / 3)


def _stand_out(column: str, distinct: np.ndarray, follows_name: bool) -> bool:
    """Whether capitalised values are names. ``Vein order`` is First or Second in any case."""
    plain_states = re.compile(r"(?i)^(?:first|second|third|present|absent|yes|no|one|two|none)\b")
    if any(map(plain_states.search, distinct)):
        return False
    # In "tooth row shape", the last word says what the column is.
    last = [word for word in _words(column) if word not in _QUALIFIERS][-1]
    is_about_it = last in _REASONS or _REASONS.get(_words(column)[0]) in (_RANK, PROVENANCE)
    return is_about_it and (follows_name or len(distinct) >= _SUSPICIOUS_STATES)


def _words(column: str) -> list[str]:
    return [_RANK_PREFIX.sub("", word) for word in header_words(column)]


def _most(texts: np.ndarray, pattern: re.Pattern) -> bool:
    return sum(bool(pattern.search(text)) for text in texts[:100]) > len(texts[:100]) / 2


def _reason_in_classes(texts: pd.Series, names: pd.DataFrame) -> str:
    if texts.nunique() >= _SUSPICIOUS_STATES:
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

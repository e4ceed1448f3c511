"""The names that specimens carry, from the broadest rank to the finest."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from paleoml.errors import listed
from paleoml.io import account
from paleoml.io.tables.reader import Table
from paleoml.io.values.names import DOUBTFUL, parse_name
from paleoml.io.values.spelling import one_spelling, spelling_key
from paleoml.studies.taxonomy.inputs.cells import NOT_KNOWN

_SPECIES_HEADER = re.compile(r"(specific|species)? ?(epithet|name)|species|sp")
_UNNAMED = re.compile(r"(unknown|unidentified|undetermined|indet|indeterminate|undet)\b.*|spp?\.?")
_OPEN = re.compile(r"(.+) (?:spp?|indet)\.?", re.IGNORECASE)


def header_words(column: str) -> list[str]:
    """The lower-case words of a column's name, whether spaced, joined or in camel case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold())


def read_names(
    table: Table, columns: Sequence[str], *, as_references: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read the label columns, broadest first.

    Returns
    -------
    names : pandas.DataFrame
        NaN where a specimen is not identified.
    doubted : pandas.DataFrame
        True where the name is marked ``cf.`` or ``?``.
    """
    if as_references and len(columns) == 1 and _has_a_row_each(table, columns[0]):
        # "Equus sp." and "Equus cf. caballus" are then rows in their own right.
        as_typed = table.text(columns[0]).to_frame(columns[0])
        return as_typed, pd.DataFrame(False, as_typed.index, as_typed.columns)
    ranks = {column: _read_rank(table, column) for column in columns}
    names = pd.DataFrame({column: rank[0] for column, rank in ranks.items()}, table.rows)
    doubted = pd.DataFrame({column: rank[1] for column, rank in ranks.items()}, names.index)
    n_classes = names.dropna().nunique()
    names = names[sorted(columns, key=lambda column: (n_classes[column], _is_species(column)))]
    pairs = list(zip(names.columns, names.columns[1:], strict=False))
    for broad, fine in reversed(pairs):
        usual = names[[fine, broad]].value_counts().reset_index().drop_duplicates(fine)
        names[broad] = names[broad].fillna(names[fine].map(usual.set_index(fine)[broad]))
    for broad, fine in pairs:
        names[fine] = _under(names[broad], names[fine], "sp." if _is_species(fine) else "indet.")
    return names, doubted[names.columns]


def encode_names(names: pd.DataFrame) -> tuple[list[list[str]], np.ndarray]:
    """List each rank's classes, and give each specimen's as a position, or -1."""
    classes = [sorted(names[rank].dropna().unique(), key=spelling_key) for rank in names]
    codes = [
        pd.Index(known).get_indexer(names[rank]) for known, rank in zip(classes, names, strict=True)
    ]
    return classes, np.column_stack(codes)


def _has_a_row_each(table: Table, column: str) -> bool:
    names = table.text(column)
    return (
        len(names) > 2
        and names.is_unique
        and (not _is_species(column) or " " in str(names.iloc[0]))
    )


def _is_species(column: str) -> bool:
    return bool(_SPECIES_HEADER.fullmatch(" ".join(header_words(column))))


def _read_rank(table: Table, column: str) -> tuple[pd.Series, pd.Series]:
    written = _written(table, column)
    doubted = _doubted(written)
    genera = [other for other in table.columns if "genus" in header_words(other)]
    if _is_species(column) and genera:
        genus = _written(table, min(genera, key=len))
        doubted |= _doubted(genus) & written.notna()
        pairs = list(zip(genus.fillna(""), written.fillna(""), strict=True))
        joined = {pair: _binomial(*pair) for pair in set(pairs)}
        written = pd.Series([joined[pair] for pair in pairs], index=written.index, dtype="str")
        account.record(f"{table.name}: {column} is read together with {min(genera, key=len)}.")
    sure = {text: _without_doubt(text) for text in written.dropna().unique()}
    names = one_spelling(written.map(sure))
    # A taxon that is only ever named with doubt keeps the doubt in its name.
    never_sure = doubted & ~names.isin(names[~doubted].dropna())
    names = names.mask(never_sure, names.astype("str") + "?")
    doubted &= ~never_sure
    if doubted.any():
        account.record(
            f"{table.name}: in {column}, row {listed(written.index[doubted], 4)} has a doubtful "
            "name (cf. or ?). Such rows count for less in training, and are not scored."
        )
    # "Equus sp." beside named species of Equus could be any of them.
    keys = {name: spelling_key(name) for name in sure.values()}
    named = {key.split()[0] for key in keys.values() if " " in key and not _OPEN.fullmatch(key)}
    vague = [n for n, key in keys.items() if (stem := _OPEN.fullmatch(key)) and stem[1] in named]
    return names.mask(names.isin(vague)).astype("str"), doubted


def _doubted(texts: pd.Series) -> pd.Series:
    return texts.isin([text for text in texts.dropna().unique() if _without_doubt(text) != text])


def _written(table: Table, column: str) -> pd.Series:
    texts = table.text(column).str.rstrip("* ")
    blank = [
        text
        for text in texts.dropna().unique()
        if text.lower() in NOT_KNOWN or not spelling_key(text) or _UNNAMED.fullmatch(text.lower())
    ]
    return texts.mask(texts.isin(blank))


def _binomial(genus: str, epithet: str) -> str | None:
    genus = _without_doubt(genus)
    if not genus:
        return epithet if " " in spelling_key(epithet) else None
    if not epithet:
        return genus if _OPEN.fullmatch(genus) else f"{genus} sp."
    if spelling_key(genus) in spelling_key(epithet) and " " in spelling_key(epithet):
        return epithet
    initial, remark = rf"^{re.escape(genus[0])}(\. ?|[_ ])(?=\w)", r"(?<=\w\w) \(.*\)$"
    return f"{genus} {re.sub(f'{initial}|{remark}', '', epithet, flags=re.IGNORECASE)}"


def _without_doubt(text: str) -> str:
    parsed = parse_name(text)
    if parsed.certainty != DOUBTFUL and "?" not in text:
        return text
    return " ".join(re.sub(r"(?i)\bcfr?\b\.?|[?\"“”]", " ", text).split())


def _under(broad: pd.Series, fine: pd.Series, suffix: str) -> pd.Series:
    """Keep names only under a named parent, and give every parent at least one child."""
    fine = fine.where(broad.notna())
    childless = broad.notna() & ~broad.isin(broad[fine.notna()])
    return fine.mask(childless, broad + f" {suffix}")

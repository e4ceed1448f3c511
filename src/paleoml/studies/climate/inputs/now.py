"""The dental traits in an export of the NOW database of fossil mammals.

The coding follows NOW's own software (github.com/nowcommunity/nowdatabase), which scores crown
height for its mean hypsodonty, and writes a crown type as the cusp shape and then the numbers of
buccal cusps, lingual cusps, longitudinal lophs and transverse lophs.
"""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from paleoml.io import account
from paleoml.io.occurrences.reader import Occurrences
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.tables.sheets import column_key
from paleoml.io.values.names import name_key
from paleoml.studies.climate.inputs.faunas import Catalogue

# The orders over which NOW takes a locality's mean hypsodonty.
_LARGE_HERBIVORES = (
    *("artiodactyla", "perissodactyla", "primates", "proboscidea", "hyracoidea", "dinocerata"),
    *("embrithopoda", "notoungulata", "astrapotheria", "pyrotheria", "litopterna"),
    *("condylarthra", "pantodonta"),
)
# Ever-growing teeth (hys) count as high-crowned.
_HEIGHTS = {"bra": 1.0, "mes": 2.0, "hyp": 3.0, "hys": 3.0}
_MOST_LOPHS = 3


def _height(cells: pd.Series) -> pd.Series:
    return cells.str.lower().map(_HEIGHTS).astype(float)


def _number(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells, errors="coerce").astype(float)


def _lophs(cells: pd.Series) -> pd.Series:
    return _number(cells.str.upper().str.extract(r"^[RSL-]..(\d).$")[0])


# For each trait: its names in trait tables, its range, and NOW's columns with their decoders.
_TRAITS: list[tuple[tuple[str, ...], tuple[int, int], dict[str, Callable[..., pd.Series]]]] = [
    (("hyp", "hypsodonty", "crownheight"), (1, 3), {"TCRWNHT": _height}),
    (("lop", "lophs"), (0, _MOST_LOPHS), {"CROWNTYP": _lophs, "LOPH_COUNT_LON": _number}),
    (("hod", "fcthod", "horizodonty"), (1, 3), {"HORIZODONTY": _height}),
    *(
        ((code, f"fct{code}"), (0, 1), {f"FCT_{code.upper()}": _number})
        for code in ("al", "ol", "sf", "ot", "cm")
    ),
]


def read_now_traits(
    path: Path, occurrences: Occurrences, catalogue: Catalogue, sheet: str | None = None
) -> tuple[Occurrences, pd.DataFrame | None]:
    """Give the large herbivores of a NOW export, and by name those traits that the model knows.

    Any other file, and one with none of the traits, is given back as it is, with None.
    """
    if occurrences.layout != "NOW" or not catalogue.trait_names:
        return occurrences, None
    table = read_table(path, expect=["LIDNUM", "GENUS"], sheet=sheet)
    entries = occurrences.entries.dropna(subset="taxon")
    taxa = pd.Series(entries["taxon"].astype("str").to_numpy(), index=entries["row"].to_numpy())
    if order := table.find("ORDER"):
        taxa = taxa[table.text(order).str.lower().isin(_LARGE_HERBIVORES)[taxa.index]]
    found, sources = {}, []
    for name, living in zip(catalogue.trait_names, catalogue.traits.T, strict=True):
        columns, values = _decode(table, name, pd.Series(living))
        by_taxon = values.reindex(taxa.index).groupby(taxa.map(name_key)).mean()
        if by_taxon.notna().mean() >= 0.5:
            found[name] = by_taxon
            sources.append(f"{name} from {' and '.join(columns)}")
    if not found:
        return occurrences, None
    account.record(f"{table.name}: traits were read as NOW codes them: {'; '.join(sources)}.")
    others = ~pd.Index(occurrences.taxa).isin(taxa)
    if others.any():
        account.record(
            f"{table.name}: {others.sum():,} taxa are not of the orders of large plant eaters, "
            "whose teeth these traits describe, and were left out."
        )
    return occurrences.drop_taxa(others, "not a large plant eater"), pd.DataFrame(found)


def _decode(table: Table, name: str, living: pd.Series) -> tuple[list[str], pd.Series]:
    """Read the trait `name`, if the living taxa are scored on NOW's scale for it."""
    used, values = [], pd.Series(index=table.rows, dtype=float)
    for names, (low, high), decoders in _TRAITS:
        if column_key(name) not in names or not living.dropna().between(low, high).all():
            continue
        for header, decode in decoders.items():
            if column := table.find(header):
                used.append(column)
                values = values.fillna(decode(table.text(column)))
    return used, values

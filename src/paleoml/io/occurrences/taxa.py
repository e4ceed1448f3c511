"""The identification in each row of an occurrence table, from whichever columns hold it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from paleoml.io.occurrences.columns import HIGHER_RANKS, TAXON_ROLES
from paleoml.io.tables.reader import Table
from paleoml.io.values.names import TaxonName, parse_name

# The Paleobiology Database's compact vocabulary numbers its ranks. Larger numbers are higher.
_RANK_NUMBERS = {"2": "subspecies", "3": "species", "4": "subgenus", "5": "genus"}


def identify(table: Table, roles: Mapping[str, str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Parse each distinct identification once, and give each row its number."""
    headers = {role: header for role, header in roles.items() if role in TAXON_ROLES}
    parts = pd.DataFrame({role: table.text(header) for role, header in headers.items()}).fillna("")
    codes = parts.groupby(list(parts), sort=False).ngroup().to_numpy()
    distinct = parts.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
    rows = distinct.to_dict("records")
    written = [_written_name(row) for row in rows]
    parsed = [
        _doubted(_ranked(parse_name(text), row), row)
        for text, row in zip(_spelled_out(written), rows, strict=True)
    ]
    higher = distinct.reindex(columns=HIGHER_RANKS, fill_value="").map(
        lambda text: parse_name(text).name
    )
    return codes, higher.assign(written=written, parsed=parsed)


def _spelled_out(written: list[str]) -> list[str]:
    """Give ``E. ferus`` its genus, where the file has just one such name in full."""
    short = {text: re.fullmatch(r"([A-Z][a-z]?)\. ?([a-z]{3,})", text) for text in written}
    if not any(short.values()):
        return written
    genera: dict[str, set[str]] = defaultdict(set)
    for name in map(parse_name, written):
        if name.rank == "species":
            genera[name.name.split()[1]].add(name.genus)
    full = {}
    for text, found in short.items():
        fitting = (
            [one for one in genera[found[2]] if one.startswith(found[1]) and one != found[1]]
            if found
            else []
        )
        full[text] = f"{fitting[0]} {found[2]}" if found and len(fitting) == 1 else text
    return [full[text] for text in written]


def _written_name(row: Mapping[str, str]) -> str:
    """Put together a name that is spread over several columns."""
    taxon, genus, species = (row.get(role, "") for role in ("taxon", "genus", "species"))
    if genus and taxon.islower() and " " not in taxon and taxon != genus.lower():
        return f"{genus} {taxon}"
    if taxon or row.get("original"):
        return taxon or row["original"]
    if not parse_name(genus).name:
        if species and ("genus" not in row or parse_name(species).rank == "species"):
            return species
        higher = (parse_name(row.get(rank, "")).name for rank in HIGHER_RANKS)
        return next((f"{name} indet." for name in higher if name), genus)
    if not parse_name(species).name or parse_name(genus).rank == "informal":
        return genus
    if (
        parse_name(species).rank == "species"
        and parse_name(species).genus == parse_name(genus).name
    ):
        return species
    return f"{genus} {species}"


def _ranked(name: TaxonName, row: Mapping[str, str]) -> TaxonName:
    """Let a database's rank or genus column overrule what the name's form suggests."""
    rank, genus = row.get("rank", "").casefold(), parse_name(row.get("genus", ""))
    rank = _RANK_NUMBERS.get(rank, rank)
    head = parse_name(name.name.partition(" ")[0]).name
    # Some genera, such as Procaimanoidea, end as superfamilies do.
    if rank in ("genus", "subgenus") or (name.name == genus.name and head.endswith("oidea")):
        return replace(name, name=head, rank="genus", indeterminate=False)
    if rank not in ("", "species", "subspecies", "variety", "form") and name.rank != "species":
        return replace(name, name=head, rank="higher", indeterminate=True)
    return genus if name.rank == "informal" and genus.genus and not row.get("taxon") else name


def _doubted(name: TaxonName, row: Mapping[str, str]) -> TaxonName:
    """Take the least certainty that any of the row's columns expresses."""
    doubts = [name, *(parse_name(row.get(role, "")) for role in ("original", "genus"))]
    if qualifier := row.get("qualifier", "").strip():
        *above, last = name.name.split() or [""]
        doubts.append(parse_name(" ".join([*above, qualifier.split()[0], last])))
    return replace(
        name,
        certainty=min(one.certainty for one in doubts),
        genus_certainty=min(one.genus_certainty for one in doubts),
    ).with_status(row.get("status", ""))

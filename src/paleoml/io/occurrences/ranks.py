"""The taxon that each identification counts as, at the rank in use."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from paleoml.io.occurrences.columns import HIGHER_RANKS
from paleoml.io.occurrences.listing import Listing
from paleoml.io.values.names import TaxonName, typed_key

RankChoice = Literal["auto", "genus", "species", "family", "as-named"]

# With more records than this that stop at a genus whose species are named too, species are patchy.
_MIXED_SHARE = 0.05


def names_of(listing: Listing) -> list[TaxonName]:
    """Give the parsed names, with ``Gazella indet.`` a genus if the file has that genus."""
    names = listing.identifications["parsed"].tolist()
    genera = {name.genus for name in names}
    return [
        replace(name, rank="genus", indeterminate=False, is_open=True)
        if name.rank == "higher" and name.name in genera
        else name
        for name in names
    ]


def choose_rank(listing: Listing, names: list[TaxonName]) -> RankChoice:
    """Keep names as they are, unless a list of finds names species only now and then."""
    if listing.layout in ("NOW", "Paleobiology Database"):
        return "genus"
    genera = [name for name in names if name.genus]
    is_plain = not any(name.dropped or name.rank == "informal" for name in names)
    if genera and is_plain and all(name.name == name.genus for name in genera):
        return "genus"
    if _has_own_categories(listing):
        return "as-named"
    with_species = {name.genus for name in names if name.rank == "species"}
    mixed = np.array([name.rank == "genus" and name.name in with_species for name in names])
    is_patchy = mixed[listing.records["identification"]].mean() > _MIXED_SHARE
    return "genus" if is_patchy else "as-named"


def _has_own_categories(listing: Listing) -> bool:
    """Whoever made the columns of a matrix, or counted, meant each name as a class of its own."""
    return listing.layout == "wide" or listing.values == "abundances"


def taxa_at(
    listing: Listing,
    names: list[TaxonName],
    rank: str,
    keep_indeterminate: bool,
    known: Collection[str],
) -> pd.Categorical:
    """Give each identification its taxon, or NaN if it is a record of some other, unnamed one."""
    found = listing.identifications
    written = found["written"].tolist()
    if rank == "family":
        pairs = zip(found["family"], names, strict=True)
        taxa = [family or _family_of(name) for family, name in pairs]
    else:
        # A family's name beside its own genera is a find that could not be taken further.
        groups = {name.genus for name in names if name.rank == "species"}
        groups |= set(found[HIGHER_RANKS][[bool(name.genus) for name in names]].to_numpy().ravel())
        if listing.values == "abundances":
            groups = set()
        taxa = [_taxon(name, rank, groups, keep_indeterminate) for name in names]
    if rank == "as-named":
        as_known = {typed_key(name) for name in known}
        for at in _distinct_as_typed(listing, names, taxa):
            taxa[at] = written[at]
        taxa = [
            text if taxon and typed_key(text) in as_known else taxon
            for taxon, text in zip(taxa, written, strict=True)
        ]
    return _spelled(taxa, written)


def _taxon(name: TaxonName, rank: str, groups: set[str], keep_indeterminate: bool) -> str:
    if name.indeterminate:
        return name.name if keep_indeterminate else ""
    if name.at(rank) or keep_indeterminate:
        return name.at(rank) or name.name
    return "" if name.is_open or name.name in groups else name.name


def _family_of(name: TaxonName) -> str:
    head = name.name.partition(" ")[0]
    return head if name.rank == "higher" and head.endswith(("idae", "aceae")) else ""


def _distinct_as_typed(listing: Listing, names: list[TaxonName], taxa: list[str]) -> list[int]:
    """Find names that parsing would merge, although the file tells them apart."""
    written = [typed_key(text) for text in listing.identifications["written"]]
    by_taxon: dict[str, list[int]] = defaultdict(list)
    for at, taxon in enumerate(taxa):
        by_taxon[taxon.casefold()].append(at)
    by_taxon.pop("", None)
    is_count_matrix = listing.layout == "wide" and listing.values == "abundances"
    distinct = []
    for members in by_taxon.values():
        if len({written[at] for at in members}) > 1:
            dropped = {typed_key(names[at].dropped) for at in members}
            if is_count_matrix or _are_forms(dropped, listing.layout == "wide"):
                distinct += members
    return distinct


def _are_forms(dropped: set[str], is_matrix: bool) -> bool:
    """Tell ``(Pink)`` and ``(White)`` from one name's author, cited in two ways."""
    undated = [words for words in dropped if not any(char.isdigit() for char in words)]
    if is_matrix:
        return len(dropped) > 1
    pairs = combinations(filter(None, undated), 2)
    return any(one[0] != other[0] for one, other in pairs)


def _spelled(taxa: list[str], written: list[str]) -> pd.Categorical:
    """Give each taxon one spelling, keeping a file's own ``Equus_quagga`` so that tables join."""
    spellings: dict[str, str] = {}
    for taxon, text in zip(taxa, written, strict=True):
        is_joined = " " in taxon and " " not in text and typed_key(text) == typed_key(taxon)
        spellings.setdefault(taxon.casefold(), text if is_joined else taxon)
    chosen = [spellings[taxon.casefold()] or None for taxon in taxa]
    names = sorted(set(filter(None, spellings.values())), key=lambda name: (name.casefold(), name))
    return pd.Categorical(chosen, categories=names)

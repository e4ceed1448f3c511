"""Which taxa were found at which sites, from any of the field's usual tables."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from paleoml.io.occurrences import columns as occurrence_columns
from paleoml.io.occurrences.layouts import Listing, list_records
from paleoml.io.occurrences.taxa import HIGHER_RANKS
from paleoml.io.tables.reader import read_table
from paleoml.io.values.names import TaxonName, match_names

RankChoice = Literal["auto", "genus", "species", "family", "as-named"]

UNIDENTIFIED = "not identified to the rank in use"
UNMATCHED = "not among the known taxa"
NO_SITE = "no site"


@dataclass(frozen=True)
class Occurrences:
    """A sparse table of sites by taxa, with the account of how the file became it.

    Attributes
    ----------
    file, layout, rank
        The file's name, the layout that was recognised, and the rank of the taxa.
    sites
        ``name, lon, lat, max_age, min_age`` by site id, in file order. Ages are in Ma. Sites with
        no usable taxon are kept.
    extras
        The file's other columns that have one value at each site, as text.
    places
        The site, position and ages of each row of the file, unchecked.
    entries
        A row per row of a long table, or per filled cell of a wide one. See `records`.
    """

    file: str
    layout: str
    rank: RankChoice
    sites: pd.DataFrame
    extras: pd.DataFrame
    places: pd.DataFrame
    entries: pd.DataFrame
    notes: list[str]

    @property
    def taxa(self) -> list[str]:
        """The names of the matrices' columns."""
        return self.entries["taxon"].cat.categories.tolist()

    @cached_property
    def certainty(self) -> sparse.csr_array:
        """Sites by taxa: the certainty, above 0 and up to 1, of each occurrence's surest record."""
        return self._matrix("certainty", np.maximum)

    @property
    def presence(self) -> sparse.csr_array:
        """Sites by taxa: 1 for each occurrence."""
        return (self.certainty > 0).astype(np.float32)

    @cached_property
    def abundance(self) -> sparse.csr_array | None:
        """Sites by taxa: the summed counts, if the file has any."""
        return self._matrix("abundance", np.add) if "abundance" in self.entries else None

    @property
    def first_rows(self) -> np.ndarray:
        """The file's row for each occurrence, in the matrices' order."""
        used, starts, _ = self._cells
        return self.entries["row"].to_numpy()[used[starts]]

    @cached_property
    def records(self) -> pd.DataFrame:
        """Every entry, with its ``outcome`` (used, merged or dropped) and the ``reason``."""
        used, starts, _ = self._cells
        outcome = np.full(len(self.entries), 2, dtype=np.int8)
        outcome[used], outcome[used[starts]] = 1, 0
        repeat = "the taxon is already recorded at this site"
        return self.entries.assign(
            outcome=pd.Categorical.from_codes(outcome, ["used", "merged", "dropped"]),
            reason=_explained(self.entries["reason"], outcome == 1, repeat),
        )

    def align(self, known: Sequence[str]) -> "Occurrences":
        """Make `known` the taxa, in that order. Species roll up to genera where they must."""
        return self._recoded(match_names(self.taxa, known), list(known), UNMATCHED)

    def rename(self, names: Mapping[str, str | None], reason: str = UNMATCHED) -> "Occurrences":
        """Rename and so merge taxa. One renamed to None is dropped; one not listed is kept."""
        renamed = [names.get(taxon, taxon) for taxon in self.taxa]
        return self._recoded(renamed, sorted({name for name in renamed if name}), reason)

    def drop_taxa(self, mask: ArrayLike, reason: str) -> "Occurrences":
        """Leave out the taxa where `mask` is true."""
        return self.rename(dict.fromkeys(np.array(self.taxa)[np.asarray(mask)].tolist()), reason)

    def drop_sites(self, mask: ArrayLike, reason: str) -> "Occurrences":
        """Leave out the sites where `mask` is true. The taxa stay as they are."""
        keep = ~np.asarray(mask)
        entries = self.entries
        dropped = entries["site"].isin(self.sites.index[~keep]) & (entries["reason"] == "")
        entries = entries.assign(reason=_explained(entries["reason"], dropped, reason))
        return replace(self, sites=self.sites[keep], extras=self.extras[keep], entries=entries)

    def _recoded(self, names: Sequence[str | None], taxa: list[str], reason: str) -> "Occurrences":
        entries = self.entries
        codes = np.append(pd.Index(taxa).get_indexer(pd.Index(names, dtype=object)), -1).astype(
            np.int32
        )
        taxon = pd.Categorical.from_codes(codes[entries["taxon"].array.codes], taxa)
        lost = taxon.isna() & (entries["reason"] == "")
        reasons = _explained(entries["reason"], lost, reason)
        return replace(self, entries=entries.assign(taxon=taxon, reason=reasons))

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The usable entries sorted by cell, where each cell's run starts, and its flat number."""
        used = np.flatnonzero(self.entries["reason"] == "").astype(np.int32)
        site = self.entries["site"].array
        cells = self.sites.index.get_indexer(site.categories)[site.codes[used]].astype(np.int64)
        cells *= len(self.taxa)
        cells += self.entries["taxon"].array.codes[used]
        order = np.argsort(cells, kind="stable")
        cells = cells[order]
        starts = np.flatnonzero(np.diff(cells, prepend=-1))
        return used[order], starts, cells[starts]

    def _matrix(self, column: str, combine: np.ufunc) -> sparse.csr_array:
        used, starts, cells = self._cells
        values = combine.reduceat(self.entries[column].to_numpy(np.float32)[used], starts)
        shape = len(self.sites), len(self.taxa)
        pointers = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1]).astype(np.int32)
        return sparse.csr_array(
            (values, (cells % max(shape[1], 1)).astype(np.int32), pointers), shape
        )


def read_occurrences(
    path: Path | str,
    *,
    rank: RankChoice = "auto",
    columns: Mapping[str, str] | None = None,
    ignore: Collection[str] = (),
    keep_indeterminate: bool = False,
    sheet: str | None = None,
) -> Occurrences:
    """Read a long or wide table, a NOW or Paleobiology Database export, or Darwin Core.

    Parameters
    ----------
    rank
        ``auto`` takes genera from the two databases, and from any table that often names one
        genus both with and without a species. Otherwise it keeps the names as they are.
    columns
        The file's own header for any of ``site``, ``name``, ``taxon``, ``genus``, ``species``,
        ``certainty``, ``abundance``, ``presence``, ``lon``, ``lat``, ``max_age``, ``min_age``
        and ``age``.
    ignore
        Columns of a wide table that look like taxa but are not.
    keep_indeterminate
        With ``as-named``, keep names such as ``Bovidae indet.`` as taxa.
    sheet
        The sheet of a workbook, where that is ambiguous.
    """
    table = read_table(path, expect=occurrence_columns.expected_headers(columns or {}), sheet=sheet)
    roles = occurrence_columns.find_roles(table, columns or {})
    listing = list_records(table, roles, [found for name in ignore if (found := table.find(name))])
    places = listing.places
    names = _known_genera_restored(listing.identifications["parsed"].tolist())
    used_rank = _choose_rank(listing, names) if rank == "auto" else rank
    site_names = table.text(roles["name"]) if "name" in roles and listing.site_columns else None
    return Occurrences(
        file=table.name,
        layout=listing.layout,
        rank=used_rank,
        sites=occurrence_columns.summarise_sites(places, site_names),
        extras=occurrence_columns.site_extras(table, places["site"], listing.site_columns),
        places=places,
        entries=_entries(listing, names, used_rank, keep_indeterminate),
        notes=table.notes,
    )


def _known_genera_restored(names: list[TaxonName]) -> list[TaxonName]:
    """Read ``Gazella indet.`` as a genus where the file uses Gazella as one elsewhere."""
    genera = {name.genus for name in names}
    return [
        replace(name, rank="genus", indeterminate=False)
        if name.rank == "higher" and name.name in genera
        else name
        for name in names
    ]


def _choose_rank(listing: Listing, names: list[TaxonName]) -> RankChoice:
    if listing.layout in ("NOW", "Paleobiology Database"):
        return "genus"
    with_species = {name.genus for name in names if name.rank == "species"}
    mixed = np.array([name.rank == "genus" and name.name in with_species for name in names])
    often = mixed[listing.records["identification"]].sum() > 0.05 * len(listing.records)
    ranks = {name.rank for name in names if not name.indeterminate}
    return "genus" if often or ranks == {"genus"} else "as-named"


def _entries(
    listing: Listing, names: list[TaxonName], rank: str, keep_indeterminate: bool
) -> pd.DataFrame:
    found, records = listing.identifications, listing.records
    code = records["identification"].to_numpy()
    if rank == "family":
        taxa = [
            family or _family_of(name) for family, name in zip(found["family"], names, strict=True)
        ]
    else:
        taxa = [
            "" if name.indeterminate and not keep_indeterminate else name.at(rank) for name in names
        ]
    sureness = np.array([name.certainty_at(rank) for name in names], dtype=np.float32)
    entries = pd.DataFrame(
        {
            "row": records["row"].astype(np.int32),
            "site": records["site"],
            "written": pd.Categorical(found["written"])[code],
            "taxon": _spelled(taxa, found["written"].tolist())[code],
            "certainty": np.minimum(records["certainty"].to_numpy(np.float32), sureness[code]),
        }
        | {higher: pd.Categorical(found[higher])[code] for higher in HIGHER_RANKS}
        | {column: records[column] for column in ["abundance"] if column in records}
    )
    faults = [records["site"].isna(), records["absent"], entries["taxon"].isna()]
    reason = np.select(faults, np.arange(1, 4, dtype=np.int8), np.int8(0))
    reasons = ["", NO_SITE, "recorded as absent", UNIDENTIFIED]
    return entries.assign(reason=pd.Categorical.from_codes(reason, reasons))


def _family_of(name: TaxonName) -> str:
    return name.name if name.rank == "higher" and name.name.endswith(("idae", "aceae")) else ""


def _spelled(taxa: list[str], written: list[str]) -> pd.Categorical:
    """Give each taxon one spelling, keeping a file's own ``Equus_quagga`` so that tables join."""
    spellings: dict[str, str] = {}
    for taxon, text in zip(taxa, written, strict=True):
        joined = (
            " " not in text
            and text.replace("_", " ").replace(".", " ").casefold() == taxon.casefold()
        )
        spellings.setdefault(taxon.casefold(), text if joined and " " in taxon else taxon)
    chosen = [spellings[taxon.casefold()] or None for taxon in taxa]
    return pd.Categorical(
        chosen, categories=sorted(filter(None, spellings.values()), key=str.casefold)
    )


def _explained(reasons: pd.Series, mask: ArrayLike, reason: str) -> pd.Series:
    if reason not in reasons.cat.categories:
        reasons = reasons.cat.add_categories(reason)
    return reasons.mask(mask, reason)

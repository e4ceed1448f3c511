"""Which taxa were found at which sites, from any of the field's usual tables."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from paleoml.errors import listed
from paleoml.io import account
from paleoml.io.occurrences import ranks
from paleoml.io.occurrences.cells import Values
from paleoml.io.occurrences.columns import HIGHER_RANKS, expected_headers, find_roles
from paleoml.io.occurrences.layouts import list_records
from paleoml.io.occurrences.listing import Listing
from paleoml.io.occurrences.options import ReadingOptions
from paleoml.io.occurrences.ranks import RankChoice
from paleoml.io.occurrences.sites import site_extras, summarise_sites
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.values.names import TaxonName, match_names, typed_key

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
    values, depth_column
        What the file's numbers are, and the header of its depths, which holds their unit.
    sites
        ``name, lon, lat, max_age, min_age, depth, locality`` by site id, in file order. Ages are
        in Ma. The samples of one core share a locality. Sites with no usable taxon are kept.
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
    values: Values
    depth_column: str
    sites: pd.DataFrame
    extras: pd.DataFrame
    places: pd.DataFrame
    entries: pd.DataFrame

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
    source: Path | str | Table,
    *,
    rank: RankChoice = "auto",
    columns: Mapping[str, str] | None = None,
    ignore: Collection[str] = (),
    keep_indeterminate: bool = False,
    sheet: str | None = None,
    options: ReadingOptions | None = None,
    known: Collection[str] = (),
    need_ages: bool = True,
) -> Occurrences:
    """Read a long or wide table, or an export of NOW, the PBDB, Neotoma or Darwin Core.

    What was read, left out, split or joined goes to `paleoml.io.account`.

    Parameters
    ----------
    source
        The file, or its table if that has been read already.
    rank
        ``auto`` takes genera from NOW and the Paleobiology Database, and from a list of finds that
        often names one genus both with and without a species. Otherwise names stay as they are.
    columns
        The file's own header for any role in `paleoml.io.occurrences.columns.ROLES`.
    ignore
        Columns of a wide table that look like taxa but are not.
    keep_indeterminate
        Keep names such as ``Bovidae indet.`` as taxa.
    sheet
        The sheet of a workbook, where that is ambiguous.
    options
        The user's answers to what the file leaves open.
    known
        Names that are certainly taxa, such as a model's.
    need_ages
        Stop at ages whose unit cannot be told. Otherwise they are left unknown.
    """
    if isinstance(source, Table):
        table = source
    else:
        table = read_table(source, expect=expected_headers(columns or {}), sheet=sheet)
    roles = find_roles(table, columns or {})
    ignored = [table.find(name) or name for name in ignore]
    listing = list_records(table, roles, ignored, known, options or ReadingOptions(), need_ages)
    places, names = listing.places, ranks.names_of(listing)
    used_rank = ranks.choose_rank(listing, names) if rank == "auto" else rank
    taxa = ranks.taxa_at(listing, names, used_rank, keep_indeterminate, known)
    if listing.site_columns and len(places) < len(table.rows):
        table = table.with_texts(table.texts.loc[places.index])
    site_names = table.text(roles["name"]) if "name" in roles and listing.site_columns else None
    found = Occurrences(
        file=table.name,
        layout=listing.layout,
        rank=used_rank,
        values=listing.values,
        depth_column=roles.get("depth", ""),
        sites=summarise_sites(places, site_names),
        extras=site_extras(table, places["site"], listing.site_columns),
        places=places,
        entries=_entries(listing, names, taxa, used_rank),
    )
    _give_account(found, listing.identifications["written"], taxa)
    return found


def _entries(
    listing: Listing, names: list[TaxonName], taxa: pd.Categorical, rank: str
) -> pd.DataFrame:
    found, records = listing.identifications, listing.records
    code = records["identification"].to_numpy()
    sureness = np.array([name.certainty_at(rank) for name in names], dtype=np.float32)
    entries = pd.DataFrame(
        {
            "row": records["row"].astype(np.int32),
            "site": records["site"],
            "written": pd.Categorical(found["written"])[code],
            "taxon": taxa[code],
            "certainty": np.minimum(records["certainty"].to_numpy(np.float32), sureness[code]),
        }
        | {higher: pd.Categorical(found[higher])[code] for higher in HIGHER_RANKS}
        | {column: records[column] for column in ["abundance"] if column in records}
    )
    faults = [records["site"].isna(), records["absent"], entries["taxon"].isna()]
    reason = np.select(faults, np.arange(1, 4, dtype=np.int8), np.int8(0))
    reasons = ["", NO_SITE, "recorded as absent", UNIDENTIFIED]
    return entries.assign(reason=pd.Categorical.from_codes(reason, reasons))


def _give_account(found: Occurrences, written: pd.Series, taxa: pd.Categorical) -> None:
    sites = "1 site" if len(found.sites) == 1 else f"{len(found.sites):,} sites"
    kinds = "1 taxon" if len(found.taxa) == 1 else f"{len(found.taxa):,} taxa"
    account.record(
        f"{found.file}: a {found.layout} table of {found.values}, with {sites} and {kinds}."
    )
    spellings = pd.DataFrame({"written": written, "taxon": taxa, "key": written.map(typed_key)})
    spellings = spellings.dropna().drop_duplicates(["taxon", "key"])
    joined = spellings[spellings["taxon"].duplicated(keep=False)]
    if len(joined):
        first = joined[joined["taxon"] == joined["taxon"].iloc[0]]
        remedy = "" if found.rank == "as-named" else " (--rank changes this)"
        account.record(
            f"{found.file}: {len(joined):,} names were joined into {joined['taxon'].nunique():,} "
            f"taxa, such as {listed(first['written'], 2)} into {first['taxon'].iloc[0]}{remedy}."
        )
    vague = found.entries["written"][found.entries["reason"] == UNIDENTIFIED]
    if len(vague):
        commonest = vague.value_counts().head(min(vague.nunique(), 3)).index
        account.record(
            f"{found.file}: {len(vague):,} of {len(found.entries):,} records are not identified "
            f"far enough to be used ({listed(name or 'blank' for name in commonest)})."
        )


def _explained(reasons: pd.Series, mask: ArrayLike, reason: str) -> pd.Series:
    if reason not in reasons.cat.categories:
        reasons = reasons.cat.add_categories(reason)
    return reasons.mask(mask, reason)

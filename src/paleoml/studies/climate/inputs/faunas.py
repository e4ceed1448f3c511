"""Link the taxa of fossil localities to living ones: by name, by a relative, or by traits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from paleoml.bundle.storage import storable
from paleoml.errors import listed
from paleoml.io.occurrences.options import ReadingOptions
from paleoml.io.occurrences.reader import Occurrences, read_occurrences
from paleoml.io.values.names import match_names, name_key, parse_name, suggest_spellings
from paleoml.studies.climate.inputs.taxon_tables import Coding, look_up_traits
from paleoml.studies.climate.methods.intervals import sample_coverage
from paleoml.studies.climate.methods.lists import (
    Floats,
    Lists,
    Rows,
    as_lists,
    lengths,
    mapping,
    renamed,
    scaled,
    shares,
    with_values,
)
from paleoml.studies.climate.methods.summaries import TraitSpace, has_traits, most_alike


@storable("climate.catalogue")
@dataclass
class Catalogue:
    """What is known of taxa.

    Attributes
    ----------
    taxa, frequency, traits
        The living taxa, with their numbers of sites and their traits.
    trait_tables, coding
        Traits by name, the most trusted table first, and how their columns were read.
    relatives
        Living relatives by name.
    families
        The family of each living taxon, or an empty text.
    units
        The unit that each column of traits stated.
    uses_congeners
        Whether another species of its genus may stand for a name unasked. That suits mammals, but
        not diatoms, whose species within a genus live in quite different waters.
    """

    taxa: list[str]
    frequency: Floats
    traits: Floats
    trait_tables: list[pd.DataFrame]
    coding: Coding
    relatives: dict[str, str]
    families: list[str]
    units: dict[str, str]
    uses_congeners: bool

    @property
    def trait_names(self) -> list[str]:
        """The names of the columns of `traits`."""
        return list(self.trait_tables[0].columns) if self.trait_tables else []

    def positions(self, names: Sequence[str | None]) -> Rows:
        """Find names among the living taxa, where need be by their genus; -1 if not there."""
        matches = match_names([name or "" for name in names], self.taxa)
        return pd.Index(self.taxa).get_indexer(pd.Index(matches, dtype=object))

    def congeners(self, names: Sequence[str | None]) -> Rows:
        """As `positions`, but the most widespread species of the same genus will also do."""
        order = np.argsort(self.frequency, kind="stable")
        widest = {parse_name(self.taxa[at]).genus: at for at in order} | {"": -1}
        others = [widest.get(parse_name(name or "").genus, -1) for name in names]
        return _first(self.positions(names), np.array(others, dtype=int))

    def listed_relatives(self, names: Sequence[str]) -> Rows:
        """Find the relatives that the table gives for names, their genera or their species."""
        genera = {parse_name(name).genus.casefold(): kin for name, kin in self.relatives.items()}
        known = genera | self.relatives | {"": ""}
        return self.congeners([known[row or ""] for row in match_names(names, known)])

    def substitutes(self) -> Rows:
        """Find the other living taxon that would stand in for each one, if it were extinct.

        That is its relative in the user's table or, failing that, the taxon most like it in its
        traits. A taxon with neither stands for itself.
        """
        itself = np.arange(len(self.taxa))
        relatives = self.listed_relatives(self.taxa)
        alike = np.full(len(itself), -1)
        if self.trait_tables:
            alike = most_alike(self.traits, self.traits, self.frequency, skip_self=True)
        return _first(np.where(relatives == itself, -1, relatives), alike, itself)

    def clades(self) -> tuple[Rows, Rows]:
        """Number the living taxa by genus, and by family.

        Where families are not given, taxa with the same combination of traits count as one.
        """
        genera = [parse_name(taxon).genus or taxon for taxon in self.taxa]
        alike = TraitSpace.of(self.traits).membership(self.traits).argmax(axis=1)
        families = [family or str(at) for family, at in zip(self.families, alike, strict=True)]
        return pd.factorize(pd.Index(genera))[0], pd.factorize(pd.Index(families))[0]

    def with_traits(self, names: Sequence[str]) -> "Catalogue":
        """Keep only some of the traits."""
        kept = [self.trait_names.index(name) for name in names]
        return replace(
            self,
            traits=self.traits[:, kept],
            trait_tables=[table[list(names)] for table in self.trait_tables],
            coding=[self.coding[at] for at in kept],
        )


@dataclass
class Faunas:
    """Fossil lists, with the link of each name to the living taxa.

    Attributes
    ----------
    living
        Whether the name, or its genus, is among the living taxa.
    linked
        The living taxon that stands for the name, or -1.
    inferred
        Whether that was inferred from traits.
    units
        Names with one number count once at a locality: species of one genus, where the modern
        lists are of genera.
    """

    occurrences: Occurrences
    catalogue: Catalogue
    traits: Floats
    living: NDArray[np.bool_]
    linked: Rows
    inferred: NDArray[np.bool_]
    units: Rows

    @classmethod
    def link(cls, occurrences: Occurrences, catalogue: Catalogue) -> "Faunas":
        """Link each name by the surest means there is."""
        names = occurrences.taxa
        traits, alike = np.empty((len(names), 0)), np.full(len(names), -1)
        if catalogue.trait_tables:
            traits = look_up_traits(names, catalogue.trait_tables)
            alike = most_alike(traits, catalogue.traits, catalogue.frequency)
        keys = [name_key(name) for name in names]
        own = catalogue.positions(names)
        itself = np.where(np.isin(keys, [name_key(taxon) for taxon in catalogue.taxa]), own, -1)
        stated = catalogue.congeners([catalogue.relatives.get(key) for key in keys])
        congeners = catalogue.congeners(names) if catalogue.uses_congeners else own
        sure = _first(itself, stated, own, congeners, catalogue.listed_relatives(names))
        living, inferred = (own >= 0) & (sure == own), (sure < 0) & (alike >= 0)
        units = _counting_units(names, catalogue.taxa)
        return cls(occurrences, catalogue, traits, living, _first(sure, alike), inferred, units)

    def only(self, row: int) -> "Faunas":
        """Keep one locality."""
        others = np.arange(len(self.occurrences.sites)) != row
        return replace(self, occurrences=self.occurrences.drop_sites(others, "another locality"))

    @cached_property
    def presence(self) -> Lists:
        """Localities by names."""
        return as_lists(self.occurrences.presence)

    @property
    def has_abundance(self) -> bool:
        """Whether the file has counts or shares."""
        return self.occurrences.abundance is not None

    def count(self, names: NDArray[np.bool_] | bool = True) -> Floats:
        """Count each locality's taxa, among the `names` that are marked."""
        return lengths(renamed(self.presence, np.where(names, self.units, -1), len(self.units)))

    def share(self, names: NDArray[np.bool_]) -> Floats:
        """Give the share of each locality's specimens that are of the marked `names`."""
        return shares(as_lists(self.occurrences.abundance), 1) @ names

    def coverage(self) -> Floats:
        """Estimate how complete each list is, or NaN if the file has no counts of specimens."""
        missing = np.full(self.presence.shape[0], np.nan)
        if not self.has_abundance:
            return missing
        counts = as_lists(self.occurrences.abundance) @ mapping(self.units, len(self.units))
        totals = counts.sum(axis=1)
        # Percentages that were rounded to whole numbers sum to about 100.
        if (counts.data % 1).any() or (np.abs(totals[totals > 0] - 100) <= 3).all():
            return missing
        return sample_coverage(totals, with_values(counts, 1.0 * (counts.data == 1)).sum(axis=1))

    def by_name(self, *, abundance: bool = False) -> Lists:
        """Give lists of the living taxa that stand for the names."""
        source = as_lists(self.occurrences.abundance) if abundance else self.presence
        return renamed(source, self.linked, len(self.catalogue.taxa), abundance=abundance)

    def by_traits(self, *, abundance: bool = False) -> Lists:
        """Give lists of the names that have traits. Names that count once share their weight."""
        usable = has_traits(self.traits)
        source = as_lists(self.occurrences.abundance) if abundance else self.presence
        lists = as_lists(with_values(source, source.data * usable[source.indices]))
        if abundance:
            return scaled(lists, self.count(usable))
        cells = lists.tocoo().row.astype(np.int64) * len(self.units) + self.units[lists.indices]
        _, cell, sharing = np.unique(cells, return_inverse=True, return_counts=True)
        return with_values(lists, 1 / sharing[cell])

    def table(self) -> pd.DataFrame:
        """Show how each name was linked."""
        how = np.select(
            [self.living, self.inferred, self.linked >= 0],
            ["living", "inferred from traits", "relative"],
            "none",
        )
        return pd.DataFrame(
            {
                "taxon": self.occurrences.taxa,
                "localities": self.presence.sum(axis=0).astype(int),
                "link": how,
                "living_taxon": np.array([*self.catalogue.taxa, ""])[self.linked],
                "has_traits": has_traits(self.traits),
            }
        )


def read_fossils(
    path: Path,
    columns: Mapping[str, str],
    options: ReadingOptions,
    living: Sequence[str],
    sheet: str | None = None,
    ignore: Sequence[str] = (),
) -> Occurrences:
    """Read fossil lists with every name as it stands, since even a family may have traits."""
    return read_occurrences(
        path,
        rank="as-named",
        columns=columns,
        ignore=ignore,
        keep_indeterminate=True,
        sheet=sheet,
        options=options,
        known=living,
        need_ages=False,
    )


def describe_unmatched(names: Sequence[str], known: Iterable[str]) -> str:
    """List names, each with the known name that it may be a misspelling of."""
    right = sorted({parse_name(name).name for name in known})
    genera = [parse_name(name).genus for name in names]
    close = suggest_spellings([*names, *genera], right)
    hints = [close.get(name) or close.get(genus) for name, genus in zip(names, genera, strict=True)]
    worded = (f"{n} ({hint}?)" if hint else n for n, hint in zip(names, hints, strict=True))
    return listed(worded, 30)


def _first(*choices: Rows) -> Rows:
    return np.select([choice >= 0 for choice in choices], choices, -1)


def _counting_units(names: Sequence[str], living: Sequence[str]) -> Rows:
    ranks = [parse_name(taxon).rank for taxon in living]
    by_genus = ranks.count("genus") > ranks.count("species")
    # A species that the modern lists keep apart from its genus counts for itself.
    apart = {
        name_key(taxon) for taxon in living if parse_name(taxon).name != parse_name(taxon).genus
    }
    units = [
        (parse_name(name).genus or name) if by_genus and name_key(name) not in apart else name
        for name in names
    ]
    return pd.factorize(pd.Index(units, dtype=object))[0]

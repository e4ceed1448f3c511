"""The modern sites that a model learns from, without their positions."""

import re
from dataclasses import dataclass

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.inputs.faunas import Catalogue
from paleoml.studies.climate.methods.lists import Floats, Lists, as_lists
from paleoml.studies.climate.methods.summaries import TraitSpace

_BODY_MASS = re.compile(r"mass|weight|body.?size|(^|[^a-z])bm($|[^a-z])", re.IGNORECASE)


@storable("climate.modern")
@dataclass
class Modern:
    """The usable modern sites, with their `ids`, their target `y` and their taxa.

    `listed_taxa` are all those of the file, including any that live only at other sites.
    """

    ids: list[str]
    y: Floats
    presence: Lists
    abundance: Lists | None
    catalogue: Catalogue
    listed_taxa: list[str]

    @property
    def links(self) -> list[str]:
        """The ways in which a fossil taxon can be known."""
        return ["names", "traits"] if self.catalogue.trait_names else ["names"]

    @property
    def is_assemblage(self) -> bool:
        """Whether these are counted samples without traits, as of pollen or diatoms."""
        return self.abundance is not None and not self.catalogue.trait_names

    def lists(self, abundance: bool) -> Lists:
        """Give abundances, if they are wanted and there are any, or presences."""
        return self.abundance if abundance and self.abundance is not None else self.presence

    def make_up(self, lists: Lists, link: str, traits: Floats | None = None) -> Lists:
        """Give lists as they are compared: by their taxa, or by their combinations of traits.

        `traits` are those of the lists' taxa, if these are not the living ones.
        """
        if link == "names":
            return lists
        living = self.catalogue.traits
        return as_lists(
            lists @ TraitSpace.of(living).membership(living if traits is None else traits)
        )

    def odds_by_size(self) -> Floats | None:
        """Give each taxon's odds of being found as a fossil, if one of the traits is body mass.

        Large bones last longer (Behrensmeyer et al. 1979). The odds go by rank, so the unit does
        not matter: the largest taxon is about 30 times as likely to be found as the smallest.
        """
        names, traits = self.catalogue.trait_names, self.catalogue.traits
        columns = [at for at, name in enumerate(names) if _BODY_MASS.search(name)]
        if not columns:
            return None
        return np.exp(np.nan_to_num(TraitSpace.of(traits).place(traits)[:, columns[0]]))

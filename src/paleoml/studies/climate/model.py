"""The saved climate model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.faunas import Catalogue
from paleoml.studies.climate.methods.lists import Floats, Lists, Rows, as_lists
from paleoml.studies.climate.methods.regressor import CommunityRegressor
from paleoml.studies.climate.methods.summaries import TraitSpace
from paleoml.studies.climate.methods.taxon_models import nearest_lists

COVERAGE = 0.9
MOSTLY_LIVING = 0.8


@storable("climate.route")
@dataclass
class Route:
    """A chosen grid cell, and how wrong it was on held-out regions.

    Attributes
    ----------
    estimator, value, abundance
        The key of the fitted estimator, the value of its path parameter, and what it takes.
    score
        The held-out R² on lists of living taxa.
    half_width, substituted_half_width
        Half of the 90% interval for lists of `sizes` taxa: living ones, and stand-ins.
    gain
        How much smaller the mean squared error was than the training mean's.
    """

    method: str
    parameters: dict[str, Any]
    estimator: int
    value: Any
    abundance: bool
    score: float
    sizes: Floats
    half_width: Floats
    substituted_half_width: Floats
    gain: Floats

    def margin(self, sizes: Floats, substituted_share: Any) -> Floats:
        """Give half of the interval, for lists in which some taxa are stand-ins."""
        own = np.interp(sizes, self.sizes, self.half_width)
        others = np.interp(sizes, self.sizes, self.substituted_half_width)
        return np.sqrt(own**2 + substituted_share * (others**2 - own**2))


@storable("climate.analogues")
@dataclass
class Analogues:
    """The modern lists, and the distance from them beyond which a list has no analogue.

    With a `space`, lists are compared by their combinations of traits. `limits` is for lists
    of `sizes` taxa.
    """

    references: Lists
    space: TraitSpace | None
    sizes: Floats
    limits: Floats

    def nearest(self, lists: Lists, traits: Floats, sizes: Floats) -> tuple[Rows, np.ndarray]:
        """Find the three nearest modern sites, and mark the lists that are far even from those."""
        described = as_lists(lists @ self.space.membership(traits)) if self.space else lists
        distances, sites = nearest_lists(described, self.references, 3)
        return sites, distances[:, 0] > np.interp(sizes, self.sizes, self.limits) + 1e-6


@storable("climate.model")
@dataclass
class ClimateModel:
    """Estimators for each way in which a locality may be known, and all that they need.

    Attributes
    ----------
    link
        ``names`` or ``traits`` if the user asked for a method; otherwise ``auto``.
    routes, analogues
        By `route_key`, and by link.
    site_ids, site_targets
        The modern sites.
    relatives_tested
        Whether the errors of using relatives could be measured.
    """

    target: str
    units: str
    never_negative: bool
    link: str
    catalogue: Catalogue
    estimators: dict[int, CommunityRegressor]
    routes: dict[str, Route]
    analogues: dict[str, Analogues]
    site_ids: list[str]
    site_targets: Floats
    min_taxa: int
    relatives_tested: bool
    columns: dict[str, str]

    def route(self, link: str, complete: bool = False, abundance: bool = False) -> Route:
        """Give the route for lists of one kind."""
        presence = self.routes[route_key(link, complete, False)]
        return self.routes.get(route_key(link, complete, abundance), presence)


def route_key(link: str, complete: bool, abundance: bool) -> str:
    """Name a kind of list, as in ``traits/partial/presence``."""
    kind = "complete" if complete else "partial"
    return f"{link}/{kind}/{'abundance' if abundance else 'presence'}"

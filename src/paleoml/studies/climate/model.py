"""The saved climate model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.inputs.faunas import Catalogue
from paleoml.studies.climate.inputs.modern import Modern
from paleoml.studies.climate.methods.intervals import ErrorBound
from paleoml.studies.climate.methods.lists import Floats, Rows
from paleoml.studies.climate.methods.regressor import CommunityRegressor

NO_ANALOGUE = "no modern site has a similar community"
# Distances are rounded, so equal ones may differ by this much.
_ROUNDING = 1e-6
# A judgement: up to 8 taxa may match a modern fauna by chance, and 12 or more do not.
_CHANCE_MATCH_TAXA = (8, 12)


@storable("climate.route")
@dataclass
class Route:
    """A chosen grid cell, and how wrong it was on held-out sites.

    Attributes
    ----------
    estimator, value, abundance
        The key of the fitted estimator, the value of its path parameter, and what it takes.
    score
        The held-out R² on lists of living taxa.
    bound, added_bound
        The squared half-width of the 90% interval for living taxa, and what is added to it for
        a list of taxa that training never saw. The latter is None if it could not be measured.
    gain, analogue_limit
        For lists of `sizes` taxa: how much smaller the mean squared error was than the training
        mean's, and the distance beyond which a list has no modern analogue.
    """

    method: str
    parameters: dict[str, Any]
    estimator: int
    value: Any
    abundance: bool
    score: float
    bound: ErrorBound
    added_bound: ErrorBound | None
    sizes: Floats
    gain: Floats
    analogue_limit: Floats

    def margin(self, sizes: Floats, distances: Floats, new_share: Any) -> Floats:
        """Give half of the interval, for lists in which a share of the taxa is not living."""
        added = self.added_bound(sizes, distances) if self.added_bound else 0
        return np.sqrt(self.bound(sizes, distances) + new_share * added)

    def unfamiliarity(self, sizes: Floats, distances: Floats) -> Floats:
        """Say how far new taxa make a new kind of community, from 0 to 1.

        A long list that matches a modern fauna trait for trait is familiar, whatever its names. A
        short one may match by chance.
        """
        limits = np.interp(sizes, self.sizes, self.analogue_limit) + _ROUNDING
        return np.maximum(
            np.interp(sizes, _CHANCE_MATCH_TAXA, [1, 0]), 2 * distances / limits
        ).clip(0, 1)

    def doubts(
        self, estimates: Floats, sizes: Floats, distances: Floats, y: Floats, min_taxa: int
    ) -> dict[str, np.ndarray]:
        """Mark, under each reason, the lists that are not ``ok``. `y` is the training target."""
        limits = np.interp(sizes, self.sizes, self.analogue_limit)
        is_outside = (estimates < y.min()) | (estimates > y.max())
        is_no_better = np.interp(sizes, self.sizes, self.gain) <= 0
        return {
            f"fewer than {min_taxa} usable taxa": sizes < min_taxa,
            NO_ANALOGUE: distances > limits + _ROUNDING,
            "the estimate is outside the range of the modern sites": is_outside,
            "on lists this long the model did no better than the mean": is_no_better,
        }


@storable("climate.model")
@dataclass
class ClimateModel:
    """Estimators for each way in which a locality may be known, and all that they need.

    Attributes
    ----------
    link
        ``names`` or ``traits`` if the user asked for a method; otherwise ``auto``.
    routes
        By `route_key`.
    beats_guessing
        By link.
    folds, blocks
        The training and test rows of the folds that tuned the model, and each site's block.
    relatives_tested
        Whether the errors of using relatives could be measured.
    weighs_coverage
        Whether counts of specimens may show a list to be complete.
    """

    target: str
    units: str
    never_negative: bool
    link: str
    modern: Modern
    estimators: dict[int, CommunityRegressor]
    routes: dict[str, Route]
    beats_guessing: dict[str, bool]
    folds: list[tuple[Rows, Rows]]
    blocks: Rows
    min_taxa: int
    relatives_tested: bool
    weighs_coverage: bool
    columns: dict[str, str]
    ignore: tuple[str, ...] = ()

    @property
    def catalogue(self) -> Catalogue:
        """What is known of taxa."""
        return self.modern.catalogue

    @property
    def label(self) -> str:
        """The target with its units, for axes."""
        name = "NPP" if self.target == "npp" else self.target.replace("_", " ")
        return f"{name} ({self.units})" if self.units else name

    def route(self, link: str, complete: bool = False, abundance: bool = False) -> Route:
        """Give the route for lists of one kind."""
        presence = self.routes[route_key(link, complete, False)]
        return self.routes.get(route_key(link, complete, abundance), presence)


def route_key(link: str, complete: bool, abundance: bool) -> str:
    """Name a kind of list, as in ``traits/partial/presence``."""
    kind = "complete" if complete else "partial"
    return f"{link}/{kind}/{'abundance' if abundance else 'presence'}"

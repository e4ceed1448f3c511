"""Choose a cell for each kind of list, and learn its errors, from held-out answers alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from paleoml.modelling.cache import remembered_each
from paleoml.modelling.calibration import conformal_quantile
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.search import choose
from paleoml.studies.climate.candidates import FORESTS, Candidates, View
from paleoml.studies.climate.held_out import Tester
from paleoml.studies.climate.methods.intervals import (
    ErrorBound,
    Errors,
    length_steps,
    nearest_in_length,
)
from paleoml.studies.climate.methods.lists import Rows
from paleoml.studies.climate.methods.regressor import CommunityRegressor
from paleoml.studies.climate.model import Route, route_key

# A list has no analogue if this share of held-out modern lists found a nearer site.
_ANALOGUE_QUANTILE = 0.95
# The best of many noisy scores is mostly luck. So these are kept, where they may be used, unless
# another method leads by two standard errors over the folds.
_PREFERRED = ("kernel-ridge", "trait-forest")
_CLEAR_LEAD = 2.0
_CALIBRATING_KINDS = ("complete", "partial", "short", "large")


@dataclass
class Selection:
    """What one cross-validation says about some cells. `blocks` group neighbouring sites."""

    candidates: Candidates
    cells: Sequence[Cell]
    held_out: HeldOut
    blocks: Rows

    def best(self, link: str, method: str, complete: bool, abundance: bool = True) -> int:
        """Find the best cell with this link; of `method`, if that has this link.

        Unless it is asked for by name, a method that follows the length of a list serves only
        complete lists: it would read every poor sample as a poor fauna.
        """
        complete = self.takes_whole(complete, abundance)
        views = [View.of(cell) for cell in self.cells]
        allowed = [
            at
            for at, (cell, view) in enumerate(zip(self.cells, views, strict=True))
            if view.link == link
            and view.abundance <= abundance
            and (complete or self.candidates.serves_partial_lists(cell))
        ]
        among = [at for at in allowed if self.cells[at].method == method] or allowed
        if self.candidates.modern.is_assemblage:
            among = [at for at in among if views[at].abundance] or among
        if method in FORESTS:
            weights = {at: self.cells[at].parameters.get("complete_weight") for at in among}
            among = [at for at in among if (weights[at] == 1) == complete] or among
        scores = self.fold_scores(complete)
        usual = [at for at in among if self.cells[at].method in _PREFERRED]
        default = choose(scores, usual) if usual else None
        return choose(scores, among, default=default, clear_lead=_CLEAR_LEAD)

    def takes_whole(self, complete: bool, abundance: bool) -> bool:
        """Whether lists count as complete. A counted sample of pollen or diatoms always does."""
        return complete or (abundance and self.candidates.modern.is_assemblage)

    def fold_scores(self, complete: bool) -> np.ndarray:
        """Give the R² on complete lists, or its mean with that on partial ones: folds by cells."""
        kinds = ("complete",) if complete else ("complete", "partial")
        return np.mean([self.r2[kind] for kind in kinds], axis=0)

    @cached_property
    def r2(self) -> dict[str, np.ndarray]:
        """Score folds by cells, on ``complete`` and on ``partial`` lists.

        The variance is that of all folds, so the mean is the pooled R².
        """
        cases, scores = self.held_out.cases, {}
        for kind in ("complete", "partial"):
            some = self.held_out.where((cases["kind"] == kind) & ~cases["substituted"])
            if len(observed := some.cases["observed"].to_numpy()):
                squares = some.fold_means((some.answers - observed[:, None]) ** 2)
                scores[kind] = 1 - squares / (observed.var() or 1)
        return scores

    def route(self, at: int, complete: bool, abundance: bool = True) -> Route:
        """Describe a cell, with its errors on lists of living taxa and of their relatives."""
        cell, cases, view = self.cells[at], self.held_out.cases, View.of(self.cells[at])
        complete = self.takes_whole(complete, abundance)
        kinds = cases["kind"].isin(["complete"] if complete else _CALIBRATING_KINDS).to_numpy()
        substituted, observed = cases["substituted"].to_numpy(), cases["observed"].to_numpy()
        columns = (
            (self.held_out.answers[:, at] - observed) ** 2,
            cases["size"].to_numpy(),
            cases[view.distance_column].to_numpy(),
            self.blocks[self.held_out.rows],
            (cases["kind"] == "large").to_numpy(),
        )
        own = kinds & ~substituted
        errors = Errors(*(column[own] for column in columns))
        bound, added = ErrorBound.fit(errors), None
        if view.link == "names" and substituted.any():
            others = Errors(*(column[kinds & substituted] for column in columns))
            added = ErrorBound.fit(others, beyond=bound)
        gains = (cases["baseline"].to_numpy() - observed)[own] ** 2 - errors.squares
        # The counts of a sample say how far it lies from others, whatever its number of taxa.
        by_length = not (view.abundance and self.candidates.modern.is_assemblage)
        sizes = length_steps(errors.sizes) if by_length else np.ones(1)
        groups = nearest_in_length(errors.sizes, sizes) if by_length else [slice(None)]
        limits = [conformal_quantile(errors.distances[g], _ANALOGUE_QUANTILE) for g in groups]
        return Route(
            method=cell.method,
            parameters=cell.parameters,
            estimator=at,
            value=self.candidates.estimator(cell).path_value,
            abundance=view.abundance,
            score=float(self.fold_scores(complete)[:, at].mean()),
            bound=bound,
            added_bound=added,
            sizes=sizes,
            gain=np.array([gains[group].mean() for group in groups]),
            analogue_limit=np.array(limits),
        )

    def fit_routes(
        self, links: Sequence[str]
    ) -> tuple[dict[str, Route], dict[int, CommunityRegressor]]:
        """Choose a cell for each way in which a locality may be known, and fit it to all sites."""
        method, routes, is_complete = self.candidates.settings.method, {}, {}
        views = [view for view in self.candidates.views if view.link in links]
        for (link, abundance), complete in product(views, (False, True)):
            key = route_key(link, complete, abundance)
            at = self.best(link, method, complete, abundance)
            routes[key], is_complete[key] = self.route(at, complete, abundance), complete
        # Fossils that lack some traits get the same cells on fewer, and the cache must tell which.
        traits = self.candidates.modern.catalogue.trait_names
        numbers = sorted({route.estimator for route in routes.values()})
        fits = [(self.cells[at], traits) for at in numbers]
        fitted = remembered_each("Fitting", self._fit, fits, threads=True)
        by_traits = [key for key in routes if key.startswith("traits")]
        tests = [(self.cells[routes[key].estimator], is_complete[key], traits) for key in by_traits]
        drifts = remembered_each("Withholding clades", self._drift, tests, threads=True)
        for key, errors in zip(by_traits, drifts, strict=True):
            if errors is not None:
                routes[key].added_bound = ErrorBound.fit(errors, beyond=routes[key].bound)
        return routes, dict(zip(numbers, fitted, strict=True))

    def _fit(self, task: tuple[Cell, list[str]]) -> CommunityRegressor:
        modern, cell = self.candidates.modern, task[0]
        return self.candidates.estimator(cell).fit(modern.lists(View.of(cell).abundance), modern.y)

    def _drift(self, task: tuple[Cell, bool, list[str]]) -> Errors | None:
        return Tester(self.candidates).withheld_clades(*task[:2])

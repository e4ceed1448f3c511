"""Choose grid cells, and measure their errors, from held-out predictions alone."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from paleoml.studies.climate.candidates import Candidate
from paleoml.studies.climate.methods.lists import Floats
from paleoml.studies.climate.model import COVERAGE, Route, route_key
from paleoml.studies.climate.search import HeldOut, Search

SCORED_LISTS = ("complete", "partial")
TUNING_LISTS = (*SCORED_LISTS, "short")
_FEWEST_ERRORS = 100


@dataclass
class Selection:
    """What one cross-validation says about the cells of a search."""

    search: Search
    held_out: HeldOut

    def __post_init__(self) -> None:
        self.r2 = {key: self.held_out.r2(*key) for key in product(SCORED_LISTS, (False, True))}
        self._owners = [self.search.candidates[at] for at, _ in self.search.cells]

    def fold_scores(self, complete: bool = False) -> Floats:
        """Give the mean R² on complete and partial lists, or on complete ones: folds by cells."""
        kinds = ("complete",) if complete else SCORED_LISTS
        return np.mean([self.r2[kind, False] for kind in kinds], axis=0)

    def best(
        self, link: str, method: str = "auto", complete: bool = False, abundance: bool = False
    ) -> int:
        """Find the best cell with this link; of `method`, if that has this link.

        A forest's `complete_weight` of 1 is kept for lists that are declared complete: on
        others, it would read every poor sample as a poor fauna.
        """
        cells = self.search.cells
        allowed = [
            one.link == link and one.abundance <= abundance and not _only_if_complete(one, value)
            for one, (_, value) in zip(self._owners, cells, strict=True)
        ]
        own = np.logical_and(allowed, [one.method == method for one in self._owners])
        scores = self.fold_scores().mean(axis=0)
        cell = int(np.where(own if own.any() else allowed, scores, -np.inf).argmax())
        winner = self._owners[cell]
        if complete and _only_if_complete(winner, max(winner.values)):
            return cells.index((cells[cell][0], 1))
        return cell

    def routes(self, method: str) -> dict[str, Route]:
        """Choose a cell for each way in which a locality may be known."""
        links = sorted({one.link for one in self._owners})
        counted = sorted({one.abundance for one in self._owners})
        return {
            route_key(link, complete, abundance): self.route(
                self.best(link, method, complete, abundance), complete
            )
            for link, complete, abundance in product(links, (False, True), counted)
        }

    def route(self, cell: int, complete: bool = False) -> Route:
        """Describe a cell, with its errors by length of list."""
        number, value = self.search.cells[cell]
        candidate, lists = self._owners[cell], self.held_out.lists
        kinds = ("complete",) if complete else TUNING_LISTS
        own, others = (self.held_out.rows(kinds, flag) for flag in (False, True))
        observed, found = lists["observed"].to_numpy(), lists["size"].to_numpy()[own]
        errors = np.abs(self.held_out.predictions[:, cell] - observed)
        guesses = np.abs(lists["baseline"].to_numpy() - observed)[own]
        sizes, groups = size_groups(found)
        sites = lists["site"].to_numpy()[own]
        levels = [_conformal_level(len(np.unique(sites[group]))) for group in groups]
        widths = [
            [np.quantile(some[group], q) for group, q in zip(groups, levels, strict=True)]
            for some in (errors[own], errors[others])
        ]
        return Route(
            method=candidate.method,
            parameters=candidate.describe(value),
            estimator=number,
            value=value,
            abundance=candidate.abundance,
            score=float(self.fold_scores(complete)[:, cell].mean()),
            sizes=sizes,
            half_width=np.array(widths[0]),
            substituted_half_width=np.max(widths, axis=0),
            gain=np.array([np.mean(guesses[g] ** 2 - errors[own][g] ** 2) for g in groups]),
        )


def size_groups(found: Floats) -> tuple[Floats, list[np.ndarray]]:
    """Pick some lengths of list, and for each mark the lists that are nearest to it in length."""
    sizes = np.unique(np.geomspace(found.min(), found.max(), 16).round())
    wanted = min(len(found), max(_FEWEST_ERRORS, len(found) // 25))
    gaps = np.abs(np.log(found) - np.log(sizes)[:, None])
    return sizes, list(gaps <= np.partition(gaps, wanted - 1, axis=1)[:, [wanted - 1]])


def _only_if_complete(candidate: Candidate, value: object) -> bool:
    is_forest = candidate.estimator.path_parameter == "complete_weight"
    return is_forest and value == 1 and len(candidate.values) > 1


def _conformal_level(n_sites: int) -> float:
    """Allow for the few sites behind a quantile; their thinned copies are not independent."""
    return min(1.0, COVERAGE * (n_sites + 1) / n_sites)

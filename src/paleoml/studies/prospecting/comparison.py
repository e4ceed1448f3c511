"""Compare methods by how much ground must be walked to reach a site that they never saw.

A site's *area share* is the share of the map that scores at least as high as its pixel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from paleoml.core.processes import can_fork
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.folds import Fold
from paleoml.modelling.guessing import Guessing
from paleoml.modelling.search import Nesting, choose, search_in_batches
from paleoml.modelling.spatial import nearest_km
from paleoml.spatial_folds import BufferedSpatialKFold
from paleoml.studies.prospecting.fitting import Mask, Trainer
from paleoml.studies.prospecting.measures import (
    Shares,
    against_random_ground,
    area_shares,
    localities,
    ranking_skill,
)

# The inner fits grow with the square of the folds, so many sites are held out in groups.
MAX_SINGLE_FOLDS = 24
_N_REGIONS = 12
_CHOOSING_PIXELS = 10_000
_CLEAR_LEAD = 2.0  # standard errors
_FEWEST_TO_CHOOSE = 5  # fewer sites rank methods no better than chance


@dataclass(frozen=True)
class Comparison:
    """The held-out area shares of the sites that could be tested, and the cell to save.

    Attributes
    ----------
    rows, localities
        Each tested site's row among the searched places, and the number of its locality.
    shares
        An array of (sites, cells).
    nested
        Each site's share under the cell that was chosen without it or its neighbours.
    """

    cells: list[Cell]
    folds: list[Fold]
    rows: NDArray[np.intp]
    localities: NDArray[np.intp]
    shares: Shares
    nested: Shares
    chosen: Cell

    @property
    def guessing(self) -> Guessing | None:
        """The test of the whole procedure against random ground, if any site was tested."""
        return against_random_ground(self.nested, self.localities) if len(self.rows) else None

    @property
    def mapped_clusters(self) -> Cell:
        """The clusters to map: the saved ones, or else those of the first k."""
        return next(cell for cell in (self.chosen, *self.cells) if cell.method == "kmeans")

    def first_of(self, method: str) -> Shares:
        """A method's shares with its first parameters, which no site has chosen."""
        return self.shares[:, [cell.method for cell in self.cells].index(method)]


def compare(trainer: Trainer, lonlat: NDArray) -> Comparison:
    """Hold out each site with its neighbours, and choose a cell inside each training set."""
    cells, settings = trainer.cells, trainer.settings
    folds = site_folds(lonlat, trainer.is_site, settings.buffer_m)
    if not folds:
        none = np.empty(0, dtype=np.intp)
        return Comparison(cells, [], none, none, np.empty((0, len(cells))), np.empty(0), cells[0])
    eligible = [at for at, cell in enumerate(cells) if settings.method in ("auto", cell.method)]
    is_nested = len(eligible) > 1 and trainer.is_site.sum() > _FEWEST_TO_CHOOSE and len(folds) > 1
    nesting = Nesting.in_pairs(folds) if is_nested else Nesting(folds)
    answer = partial(_answer_all, trainer)
    # The whole search takes less time than new processes need for their imports.
    found = search_in_batches(
        answer, cells, nesting, "Comparing methods", threads=not can_fork(), batch=12
    )
    best = partial(_best_cell, eligible)
    rows, shares = found.held_out.rows, found.held_out.answers
    nested = found.nested(best).answers if is_nested else shares[:, 0]
    chosen = cells[best(found.held_out)] if is_nested else cells[0]
    groups = localities(lonlat[rows], settings.buffer_m)
    return Comparison(cells, folds, rows, groups, shares, nested, chosen)


def site_folds(lonlat: NDArray, is_site: Mask, buffer_m: float) -> list[Fold]:
    """A fold for each site or, where there are many, for each of a dozen compact regions.

    A site has no fold if no other lies beyond the buffer to learn from.
    """
    sites = np.flatnonzero(is_site)
    groups = list(sites[:, None])
    if len(sites) > MAX_SINGLE_FOLDS:
        regions = BufferedSpatialKFold(_N_REGIONS, buffer_km=0).split(lonlat[sites])
        groups = [sites[test] for _, test in regions]
    folds = []
    for test in groups:
        is_far = 1000 * nearest_km(lonlat, lonlat[test])[0][:, 0] > buffer_m
        if (is_far & is_site).any():
            folds.append(Fold(np.flatnonzero(is_far), test))
    return folds


def _best_cell(eligible: list[int], held_out: HeldOut) -> int:
    if len(held_out.rows) < _FEWEST_TO_CHOOSE:
        return eligible[0]
    merits = ranking_skill(held_out.answers)
    return choose(merits, eligible, default=eligible[0], clear_lead=_CLEAR_LEAD)


def _answer(trainer: Trainer, cells: Sequence[Cell], fold: Fold, inner: bool) -> HeldOut:
    if not trainer.is_site[fold.train].any():
        return HeldOut.of_rows(fold.test, [np.ones(len(fold.test))] * len(cells))

    @cache
    def scores(cell: Cell) -> NDArray:
        """At the tested sites, and then at the sample of the map."""
        if cell.method == "ensemble":  # its two halves are usually in the grid as well
            linear = scores(Cell("logistic", {"penalty": cell.parameters["penalty"]}))
            return (linear + scores(Cell("kernel", {"width": cell.parameters["width"]}))) / 2
        if cell.method == "kmeans":
            score, pixels = trainer.clusters(cell, fold.train).score, trainer.spectra
        else:
            score, pixels = trainer.discriminant(cell, fold.train).log_odds, trainer.descriptors
        sample = pixels.sample[:, :_CHOOSING_PIXELS] if inner else pixels.sample
        return np.append(score(pixels.places[:, fold.test]), score(sample))

    shares = [area_shares(*np.split(scores(cell), [len(fold.test)])) for cell in cells]
    return HeldOut.of_rows(fold.test, shares)


def _answer_all(
    trainer: Trainer, cells: Sequence[Cell], fits: Sequence[tuple[Fold, bool]]
) -> list[HeldOut]:
    return [_answer(trainer, cells, fold, inner) for fold, inner in fits]

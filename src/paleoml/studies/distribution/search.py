"""Try every grid cell on hidden occurrences, and choose under the carrying-capacity rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.errors import PaleomlError
from paleoml.modelling.cells import Cell, HeldOut, grid_cells
from paleoml.modelling.folds import Fold
from paleoml.modelling.search import Nesting, Search, choose, search
from paleoml.studies.distribution import paper
from paleoml.studies.distribution.config import Settings, WmfGrid
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.commonest import CommonestTaxa
from paleoml.studies.distribution.methods.context import ContextModel
from paleoml.studies.distribution.methods.item_item import ItemToItem
from paleoml.studies.distribution.methods.ranking import (
    MEASURES,
    HiddenOccurrences,
    occurrence_folds,
    scored_sites,
)
from paleoml.studies.distribution.methods.recommender import Recommender
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation

METHODS = ("context", "item-item", "wmf", "commonest")
UNTUNED = "wmf-untuned"

# Past this, the paper's 64 cells take minutes, and its highest alphas add far too many taxa.
_LARGE_OCCURRENCES = 30_000
_THIN_GRID = WmfGrid(alpha=[2.0, 5.0], factors=[20], regularization=[20.0])


def build(cell: Cell, settings: Settings) -> Recommender:
    """Make a cell's unfitted model."""
    if cell.method in ("wmf", UNTUNED):
        return WeightedFactorisation(
            **cell.parameters, iterations=settings.iterations, seed=settings.seed
        )
    if cell.method == "context":
        return ContextModel(**cell.parameters, seed=settings.seed)
    return ItemToItem(**cell.parameters) if cell.method == "item-item" else CommonestTaxa()


def is_thinned(settings: Settings, sites: Assemblages) -> bool:
    """Tell whether the table is too large for the whole default grid to be worth its time."""
    is_default = settings.method in ("auto", "wmf") and settings.grid.wmf == WmfGrid()
    return is_default and settings.thin_grid and sites.certainty.nnz > _LARGE_OCCURRENCES


def untuned_cell(settings: Settings, sites: Assemblages) -> Cell:
    """Give the paper's worked example, with no more factors than the table allows."""
    factors = min(settings.abundance_model.factors, *sites.certainty.shape)
    return Cell(UNTUNED, dict(settings.abundance_model) | {"factors": factors})


@dataclass
class Comparison:
    """Every cell's measures on the hidden occurrences, and on the `whole` table."""

    found: Search
    whole: pd.DataFrame
    errors: dict[int, str]
    capacity: float

    @classmethod
    def run(cls, sites: Assemblages, truths: paper.Truths, settings: Settings) -> "Comparison":
        """Try the method that was asked for, the paper's worked example and the baseline."""
        grids = settings.grid
        if is_thinned(settings, sites):
            grids = grids.model_copy(update={"wmf": _THIN_GRID})
        methods = METHODS if settings.method == "auto" else [settings.method]
        cells = [cell for method in methods for cell in grid_cells(grids, [method])]
        cells += [Cell("commonest"), untuned_cell(settings, sites)]
        folds = occurrence_folds(sites, settings.seed, settings.folds)
        # Each fold is hidden together with the next, so nesting only doubles the fits.
        ring = [(number, (number + 1) % len(folds)) for number in range(len(folds))]
        hidden = partial(_answer_hidden, sites, settings, truths.dated)
        found = search(hidden, cells, Nesting.in_pairs(folds, ring), "Grid cells", threads=True)
        everything = Fold(np.arange(sites.certainty.nnz), np.arange(0))
        measured = partial(_answer_whole, sites, settings, truths)
        whole = search(measured, cells, Nesting([everything]), "The paper's measures").held_out
        errors = {
            at: text
            for fit in (*found.outer, *found.inner, whole)
            for at, text in fit.errors.items()
        }
        table = pd.DataFrame(whole.answers[0], columns=paper.MEASURES)
        return cls(found, table, errors, settings.max_added_share)

    def candidates(self, method: str) -> list[int]:
        """Give the positions of a method's cells that could be fitted."""
        methods = METHODS if method == "auto" else (method,)
        tried = [at for at, cell in enumerate(self.found.cells) if cell.method in methods]
        if tried and set(tried) <= set(self.errors):
            reason = self.errors[tried[0]]
            raise PaleomlError(f"Every grid cell of {method} failed. {reason} Change the grid.")
        return [at for at in tried if at not in self.errors]

    def best(self, method: str) -> Cell:
        """Choose the cell to save, from all the folds."""
        added = self.whole["added_share"].to_numpy()
        allowed = within_capacity(self.found.cells, self.candidates(method), added, self.capacity)
        return self.found.cells[choose(_merits(self.found.held_out), allowed)]

    def nested(self, method: str, capacity: float | None = None) -> HeldOut:
        """Measure the choosing too: each fold tests the cell that was chosen without it."""

        def chooser(inner: HeldOut) -> int:
            added, limit = inner.answers[:, :, -1].mean(axis=0), capacity or self.capacity
            allowed = within_capacity(self.found.cells, self.candidates(method), added, limit)
            return choose(_merits(inner), allowed)

        return self.found.nested(chooser)


def within_capacity(
    cells: Sequence[Cell], among: Sequence[int], added: np.ndarray, capacity: float
) -> list[int]:
    """Keep the cells that add no more than `capacity`, as a share of the occurrences.

    A method with no such cell enters the one that adds least; its additions are then cut off.

    >>> within_capacity([Cell("wmf")] * 3, [0, 1, 2], np.array([0.1, 0.2, 0.9]), capacity=0.2)
    [0, 1]
    """
    shares = pd.Series(added[among], index=among)
    least = shares.groupby([cells[at].method for at in among]).transform("min")
    return list(shares.index[shares <= least.clip(lower=capacity)].tolist())


def _merits(held_out: HeldOut) -> np.ndarray:
    """Average recall and reciprocal rank: with few taxa, recall at 10 alone is always near 1."""
    return held_out.answers[:, :, :2].mean(axis=2)


def _fitted(cell: Cell, settings: Settings, sites: Assemblages) -> Recommender:
    if (factors := cell.parameters.get("factors", 0)) > min(sites.certainty.shape):
        raise PaleomlError(
            f"{factors} factors are more than the {len(sites)} sites or the {sites.n_taxa} taxa."
        )
    return build(cell, settings).fit(sites)


def _answer_hidden(
    sites: Assemblages,
    settings: Settings,
    dated: bool,
    cells: Sequence[Cell],
    fold: Fold,
    inner: bool,
) -> HeldOut:
    hidden = HiddenOccurrences(sites, fold.test, scored_sites(sites, settings.seed))
    shape = len(hidden.cases), len(cells), len(MEASURES)
    held_out = HeldOut(hidden.cases, np.full(shape, np.nan, dtype=np.float32))
    for at, cell in enumerate(cells):
        try:
            model = _fitted(cell, settings, hidden.visible)
            held_out.answers[:, at] = hidden.measure(model, by_age=dated and not inner)
        except PaleomlError as error:
            held_out.errors[at] = str(error)
    return held_out


def _answer_whole(
    sites: Assemblages,
    settings: Settings,
    truths: paper.Truths,
    cells: Sequence[Cell],
    fold: Fold,
    inner: bool,
) -> HeldOut:
    task = partial(_measure_whole, sites, settings, truths)
    outcomes = parallel.run(task, cells, threads=True)
    table = pd.DataFrame([measures for measures, _ in outcomes], columns=paper.MEASURES)
    errors = {at: error for at, (_, error) in enumerate(outcomes) if error}
    return HeldOut(pd.DataFrame({"row": [0]}), table.to_numpy(dtype=float)[None], errors)


def _measure_whole(
    sites: Assemblages, settings: Settings, truths: paper.Truths, cell: Cell
) -> tuple[dict[str, float], str]:
    try:
        model = _fitted(cell, settings, sites)
        if cell.method == "wmf" and isinstance(model, WeightedFactorisation):
            return paper.paper_measures(model, sites, truths), ""
    except PaleomlError as error:
        return {}, str(error)
    some = sites[scored_sites(sites, settings.seed)]
    return {"added_share": paper.added_share(model, some)}, ""

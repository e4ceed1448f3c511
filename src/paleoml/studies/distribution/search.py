"""Try every grid cell on hidden occurrences, and choose under the carrying-capacity rule."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn.linear_model  # noqa: F401 (or each worker would import it for `ContextModel`)

from paleoml.errors import PaleomlError
from paleoml.modelling.cache import remembered_each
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
from paleoml.studies.distribution.methods.wmf import UNSOLVED, WeightedFactorisation, fit_together

METHODS = ("context", "item-item", "wmf", "commonest")
UNTUNED = "wmf-untuned"

# Past this, the paper's 64 cells take minutes, and its highest alphas add far too many taxa.
_LARGE_OCCURRENCES = 30_000
_THIN_GRID = WmfGrid(alpha=[2.0, 5.0], factors=[20], regularization=[20.0])
# Larger batches are no faster, and need more memory.
_BATCH_CELLS = 16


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
        found = search(hidden, cells, Nesting.in_pairs(folds, ring), "Grid cells")
        whole, errors = measure_whole(sites, settings, truths, cells)
        for fit in (*found.outer, *found.inner):
            errors |= fit.errors
        return cls(found, whole, errors, settings.max_added_share)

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
    least: dict[str, float] = defaultdict(lambda: np.inf)
    for at in among:
        least[cells[at].method] = min(least[cells[at].method], added[at])
    return [at for at in among if added[at] <= max(least[cells[at].method], capacity)]


def _merits(held_out: HeldOut) -> np.ndarray:
    """Average recall and reciprocal rank: with few taxa, recall at 10 alone is always near 1."""
    return held_out.answers[:, :, :2].mean(axis=2)


def batches(cells: Sequence[Cell]) -> dict[tuple[int, ...], list[Cell]]:
    """Group, by their positions, the cells that are fitted together: wmf's with equal factors.

    >>> list(batches([Cell("wmf", {"factors": 5}), Cell("context"), Cell("wmf", {"factors": 5})]))
    [(0, 2), (1,)]
    """
    groups = defaultdict(list)
    for at, cell in enumerate(cells):
        groups[cell.parameters["factors"] if cell.method == "wmf" else cell].append(at)
    runs = [
        group[start : start + _BATCH_CELLS]
        for group in groups.values()
        for start in range(0, len(group), _BATCH_CELLS)
    ]
    return {tuple(run): [cells[at] for at in run] for run in runs}


def _fit_batch(
    cells: list[Cell], settings: Settings, sites: Assemblages
) -> tuple[dict[int, Any], list[str]]:
    """Give the fitted models by their place in the batch, and each cell's error or ``""``."""
    models: list[Any] = [build(cell, settings) for cell in cells]
    if not isinstance(models[0], WeightedFactorisation):
        errors = [""]
        models[0].fit(sites)
    elif (factors := models[0].factors) > min(sites.certainty.shape):
        sizes = f"the {len(sites)} sites or the {sites.n_taxa} taxa"
        errors = [f"{factors} factors are more than {sizes}."] * len(cells)
    else:
        fit_together(models, sites)
        errors = ["" if model.is_solved else UNSOLVED for model in models]
    return {place: model for place, model in enumerate(models) if not errors[place]}, errors


def _answer_hidden(
    sites: Assemblages,
    settings: Settings,
    dated: bool,
    cells: Sequence[Cell],
    fold: Fold,
    inner: bool,
) -> HeldOut:
    scored = scored_sites(sites, settings.seed)
    hidden = HiddenOccurrences(sites, fold.test, scored, by_age=dated and not inner)
    shape = len(hidden.cases), len(cells), len(MEASURES)
    held_out = HeldOut(hidden.cases, np.full(shape, np.nan, dtype=np.float32))
    for positions, batch in batches(cells).items():
        models, errors = _fit_batch(batch, settings, hidden.visible)
        for place, at in enumerate(positions):
            if errors[place]:
                held_out.errors[at] = errors[place]
            else:
                held_out.answers[:, at] = hidden.measure(models[place])
    return held_out


def measure_whole(
    sites: Assemblages, settings: Settings, truths: paper.Truths, cells: Sequence[Cell]
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Fit each cell to the whole table, and give its `paper.MEASURES`, or why it failed."""
    grouped, task = batches(cells), partial(_measure_batch, sites, settings, truths)
    outcomes = remembered_each("The paper's measures", task, list(grouped.values()))
    table = pd.DataFrame(np.nan, range(len(cells)), paper.MEASURES)
    errors: dict[int, str] = {}
    for positions, (measures, reasons) in zip(grouped, outcomes, strict=True):
        table.iloc[list(positions)] = measures
        errors |= {at: reason for at, reason in zip(positions, reasons, strict=True) if reason}
    return table, errors


def _measure_batch(
    sites: Assemblages, settings: Settings, truths: paper.Truths, cells: list[Cell]
) -> tuple[np.ndarray, list[str]]:
    models, reasons = _fit_batch(cells, settings, sites)
    if models and cells[0].method == "wmf":
        measures = paper.paper_measures(list(models.values()), sites, truths)
    else:
        some = sites[scored_sites(sites, settings.seed)]
        measures = [{"added_share": paper.added_share(model, some)} for model in models.values()]
    table = pd.DataFrame(measures, list(models), paper.MEASURES, dtype=float)
    return table.reindex(range(len(cells))).to_numpy(), reasons

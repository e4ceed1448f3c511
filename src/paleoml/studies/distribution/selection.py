"""Try every grid cell, and choose under the carrying-capacity rule without seeing the test."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.errors import PaleomlError
from paleoml.studies.distribution.assemblages import Assemblages, Recommender
from paleoml.studies.distribution.config import Settings, WmfGrid
from paleoml.studies.distribution.methods.context import ContextModel
from paleoml.studies.distribution.methods.cooccurrence import Commonest, ItemToItem
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation
from paleoml.studies.distribution.paper import Truths, paper_measures
from paleoml.studies.distribution.ranking import Folds, Round

LARGE_OCCURRENCES = 30_000
THIN_GRID = WmfGrid(alpha=[2.0, 5.0], factors=[20], regularization=[20.0])


@dataclass
class Cell:
    """A method with one choice of its parameters."""

    method: str
    parameters: dict[str, Any]

    def build(self, settings: Settings) -> Recommender:
        """Make the unfitted model."""
        match self.method:
            case "wmf":
                return WeightedFactorisation(
                    **self.parameters, iterations=settings.iterations, seed=settings.seed
                )
            case "context":
                return ContextModel(**self.parameters, seed=settings.seed)
            case "item-item":
                return ItemToItem(**self.parameters)
        return Commonest()


@dataclass
class Outcome:
    """How a cell did.

    Attributes
    ----------
    folds
        A row per hidden tenth, with the measures of ranking and the ``added_share``.
    inner
        For each fold, the merit on other tenths while that fold was hidden too.
    measures
        The ``added_share`` on the whole table and, for wmf, the paper's measures.
    """

    cell: Cell
    folds: pd.DataFrame = field(default_factory=pd.DataFrame)
    inner: np.ndarray = field(default_factory=lambda: np.empty(0))
    measures: dict[str, float] = field(default_factory=dict)
    error: str = ""


def is_thinned(settings: Settings, sites: Assemblages) -> bool:
    """Tell whether the table is too large for the whole default grid to be worth its time."""
    large = sites.certainty.nnz > LARGE_OCCURRENCES
    return large and settings.thin_grid and settings.grid.wmf == WmfGrid()


def grid_cells(settings: Settings, sites: Assemblages) -> list[Cell]:
    """List the cells to try: the method asked for, and always wmf and the baseline."""
    grids: dict[str, list[dict[str, Any]]] = {
        "context": settings.grid.context.cells(),
        "item-item": settings.grid.item_item.cells(),
        "wmf": (THIN_GRID if is_thinned(settings, sites) else settings.grid.wmf).cells(),
        "commonest": [{}],
    }
    return [
        Cell(method, parameters)
        for method, cells in grids.items()
        if settings.method in ("auto", method) or method in ("wmf", "commonest")
        for parameters in cells
    ]


class Tournament:
    """The rounds that every cell plays.

    A fold's choice must not see that fold. Hiding two neighbouring tenths at once gives each an
    inner test set in the other, so nesting only doubles the number of fits.
    """

    def __init__(self, sites: Assemblages, folds: Folds, truths: Truths, settings: Settings):
        self.sites, self.truths, self.settings = sites, truths, settings
        self.whole = Round(sites, folds, [])
        self.singles = [Round(sites, folds, [part]) for part in range(folds.count)]
        self.pairs = [
            Round(sites, folds, [part, (part + 1) % folds.count]) for part in range(folds.count)
        ]

    def run(self, cells: Sequence[Cell]) -> list[Outcome]:
        """Try the cells in parallel. One that fails is recorded, and the rest go on."""
        return parallel.run(partial(Tournament._try, self), cells, "Grid cells", threads=True)

    def test(self, cell: Cell) -> pd.DataFrame:
        """Measure a cell on each fold."""
        rows = []
        for one in self.singles:
            model = cell.build(self.settings).fit(one.visible)
            measures, added = one.assess(model, self.truths.dated)
            rows.append(
                {name: each.mean() for name, each in measures.items()} | {"added_share": added}
            )
        return pd.DataFrame(rows)

    def _try(self, cell: Cell) -> Outcome:
        try:
            model = cell.build(self.settings).fit(self.sites)
            if isinstance(model, WeightedFactorisation):
                measures = paper_measures(model, self.sites, self.truths)
            else:
                measures = {"added_share": self.whole.assess(model)[1]}
            return Outcome(cell, self.test(cell), self._inner(cell), measures)
        except PaleomlError as error:
            return Outcome(cell, error=str(error))

    def _inner(self, cell: Cell) -> np.ndarray:
        inner = np.zeros(len(self.pairs))
        for part, pair in enumerate(self.pairs):
            merits = merit(pair.assess(cell.build(self.settings).fit(pair.visible))[0])
            inner[part] += merits[pair.parts != part].mean() / 2
            inner[(part + 1) % len(inner)] += merits[pair.parts == part].mean() / 2
        return inner


def merit(measures: Any) -> Any:
    """Average recall and reciprocal rank: with few taxa, recall at 10 alone is always near 1."""
    return (measures["recall_at_10"] + measures["reciprocal_rank"]) / 2


def choose(
    methods: Sequence[str], merits: Sequence[float], added: Sequence[float], capacity: float
) -> int:
    """Pick the best of each method's cells that keep within the capacity.

    A method with no such cell enters the one that adds least; its additions are then cut off.

    >>> choose(["wmf"] * 3, merits=[0.5, 0.6, 0.7], added=[0.1, 0.2, 0.9], capacity=0.2)
    1
    """
    cells = pd.DataFrame({"method": methods, "merit": merits, "added": added})
    allowed = cells.groupby("method")["added"].transform("min").clip(lower=capacity)
    return int(cells["merit"][cells["added"] <= allowed].idxmax())


def best(outcomes: Sequence[Outcome], capacity: float) -> Outcome:
    """Choose the cell to save, from all the folds."""
    merits = [merit(one.folds).mean() for one in outcomes]
    added = [one.measures["added_share"] for one in outcomes]
    return outcomes[choose([one.cell.method for one in outcomes], merits, added, capacity)]


def nested(outcomes: Sequence[Outcome], capacity: float) -> pd.DataFrame:
    """Measure the choosing too: each fold tests the cell that was chosen without it."""
    methods, rows = [one.cell.method for one in outcomes], []
    for fold in range(len(outcomes[0].inner)):
        merits = [one.inner[fold] for one in outcomes]
        added = [one.folds["added_share"][fold] for one in outcomes]
        rows.append(outcomes[choose(methods, merits, added, capacity)].folds.iloc[fold])
    return pd.DataFrame(rows)

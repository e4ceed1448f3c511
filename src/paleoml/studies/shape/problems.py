"""The two kinds of training data, each with its methods and the way to fit and test them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from paleoml.errors import PaleomlError, listed
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.folds import Fold
from paleoml.studies.shape.config import (
    KERNELS,
    LANDMARK_METHODS,
    MESH_METHODS,
    TOPOLOGICAL,
    Settings,
)
from paleoml.studies.shape.methods.discriminants import DiscriminantBlend, ShapeDiscriminant
from paleoml.studies.shape.methods.kernels import block, spread_over
from paleoml.studies.shape.methods.marginal_likelihood import EvidenceMKL, fit_on_shared_kernels
from paleoml.studies.shape.methods.procrustes import ProcrustesAlignment
from paleoml.studies.shape.methods.variational import VariationalMKL, fit_together

Fits = Sequence[tuple[Fold, bool]]


@dataclass(frozen=True)
class Problem:
    """Each specimen's class number, the unit that splits keep whole, and that unit's name."""

    truth: np.ndarray
    units: np.ndarray
    ids: np.ndarray
    settings: Settings

    #: The published method first.
    METHODS: ClassVar[tuple[str, ...]]
    #: The method whose first cell stands unless another clearly beats it, if there is one.
    PREFERRED: ClassVar[str] = ""

    @property
    def n_classes(self) -> int:
        """How many classes there are."""
        return int(self.truth.max()) + 1

    @property
    def automatic(self) -> list[str]:
        """What ``auto`` chooses from."""
        return list(self.METHODS)

    def cells(self) -> list[Cell]:
        """The cells to try. When a method is named, only it and the yardsticks are."""
        method = self.settings.method
        if method not in ("auto", *self.METHODS):
            raise PaleomlError(
                f"{method} is not a method for this kind of input. Choose auto, or one of "
                f"{listed(self.METHODS)}."
            )
        wanted = self.METHODS if method == "auto" else (method, self.METHODS[0], "size")
        return [cell for cell in dict.fromkeys(self.all_cells()) if cell.method in wanted]

    def all_cells(self) -> list[Cell]:
        """Every cell of every method, in the order in which ties are settled."""
        raise NotImplementedError

    def answer(self, cells: Sequence[Cell], fits: Fits) -> list[HeldOut]:
        """Each cell's probabilities for each fold's test rows."""
        raise NotImplementedError


@dataclass(frozen=True)
class ScanProblem(Problem):
    """Scans, known by their distances, of shape (n_kernels, n, n)."""

    distances: np.ndarray

    METHODS = MESH_METHODS

    @property
    def automatic(self) -> list[str]:
        """One kernel alone can win by luck, and ``shape-mkl`` can put all its weight on one."""
        has_topology = set(TOPOLOGICAL) <= set(self.settings.allowed_kernels)
        return ["shape-mkl", "average", "tda-mkl"] if has_topology else ["shape-mkl", "average"]

    def all_cells(self) -> list[Cell]:
        """The baselines share the grid of ``shape-mkl``."""
        shared, kernels = self.settings.grid.shape_mkl.cells(), self.settings.allowed_kernels
        if not kernels:
            raise PaleomlError("Every one of the kernels sees size. Add others, or use size.")
        return [
            *(Cell("shape-mkl", cell) for cell in shared),
            *(Cell("tda-mkl", cell) for cell in self.settings.grid.tda_mkl.cells()),
            *(Cell(method, cell) for method in ("average", "size") for cell in shared),
            *(Cell("best-kernel", {"kernel": name, **cell}) for name in kernels for cell in shared),
        ]

    def model(self, cell: Cell) -> EvidenceMKL | VariationalMKL:
        """The cell's classifier, not yet fitted."""
        parameters = dict(cell.parameters)
        if cell.method == "tda-mkl":
            return VariationalMKL(
                list(range(len(TOPOLOGICAL))), seed=self.settings.seed, **parameters
            )
        names = self.settings.allowed_kernels
        if cell.method in ("size", "best-kernel"):
            names = [parameters.pop("kernel", "size")]
        kernels = sorted({KERNELS.index(name) for name in names})
        return EvidenceMKL(kernels, learn_weights=cell.method != "average", **parameters)

    def fit(self, cells: Sequence[Cell], trains: Sequence[np.ndarray]) -> list[list[Any]]:
        """By training set, each cell's classifier. Those of ``tda-mkl`` are fitted all at once."""
        variational = [self.model(cell) for cell in cells if cell.method == "tda-mkl"]
        together: list[list[Any]] = [[] for _ in trains]
        if variational:
            together = fit_together(variational, self.distances, self.truth, trains)
        fitted = []
        for train, ready in zip(trains, map(iter, together), strict=True):
            models = [next(ready) if c.method == "tda-mkl" else self.model(c) for c in cells]
            others = [model for model in models if isinstance(model, EvidenceMKL)]
            fit_on_shared_kernels(others, block(self.distances, train, train), self.truth[train])
            fitted.append(models)
        return fitted

    def weights(self, task: tuple[Cell, Fold]) -> np.ndarray:
        """The kernel weights that a cell learns from a fold's training rows."""
        cell, fold = task
        [[model]] = self.fit([cell], [fold.train])
        return model.weights_

    def answer(self, cells: Sequence[Cell], fits: Fits) -> list[HeldOut]:
        """Kernel widths and weights come from the training rows alone."""
        folds, records = [fold for fold, _ in fits], []
        fitted = self.fit(cells, [fold.train for fold in folds])
        for (train, test), models in zip(folds, fitted, strict=True):
            across = block(self.distances, test, train)
            by_cell = [_probabilities(model, across, self.n_classes) for model in models]
            records.append(HeldOut.of_rows(test, by_cell))
        return records


@dataclass(frozen=True)
class LandmarkProblem(Problem):
    """Raw coordinates, a row per specimen, and the alignment that is fitted in each fold."""

    coordinates: np.ndarray
    alignment: ProcrustesAlignment

    METHODS = LANDMARK_METHODS
    PREFERRED = "procrustes-blend"

    def all_cells(self) -> list[Cell]:
        """The baseline has no parameter."""
        blends = self.settings.grid.procrustes_blend.cells()
        return [*(Cell("procrustes-blend", cell) for cell in blends), Cell("procrustes-lda")]

    def model(self, cell: Cell) -> ShapeDiscriminant | DiscriminantBlend:
        """The cell's classifier, not yet fitted."""
        if cell.method == "procrustes-lda":
            return ShapeDiscriminant()
        return DiscriminantBlend(**cell.parameters)

    def answer(self, cells: Sequence[Cell], fits: Fits) -> list[HeldOut]:
        """The consensus comes from the training rows alone."""
        records = []
        for (train, test), _ in fits:
            alignment = clone(self.alignment).fit(self.coordinates[train])
            known, new = (alignment.transform(self.coordinates[rows]) for rows in (train, test))
            fitted = [self.model(cell).fit(known, self.truth[train]) for cell in cells]
            by_cell = [_probabilities(model, new, self.n_classes) for model in fitted]
            records.append(HeldOut.of_rows(test, by_cell))
        return records


def _probabilities(model: Any, X: np.ndarray, n_classes: int) -> np.ndarray:
    """A classifier's probabilities, with zeros for the classes that it never saw."""
    return spread_over(model.predict_proba(X).T, model.classes_, n_classes, 0).T

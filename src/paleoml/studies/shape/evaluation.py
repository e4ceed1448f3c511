"""Score every method on random splits, choosing its cell inside each training set."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from paleoml.core import parallel
from paleoml.errors import PaleomlError
from paleoml.modelling.folds import Split, holdouts, repeated_folds
from paleoml.modelling.reliability import Calibration
from paleoml.studies.shape.candidates import METHODS, Cell, cells_of
from paleoml.studies.shape.config import Settings
from paleoml.studies.shape.methods.kernels import KernelClassifier, block
from paleoml.studies.shape.methods.variational import VariationalMKL, fit_together

# Fixed, so that results do not depend on the number of workers.
_SPLITS_PER_TASK = 5
# Inner folds are added until this many specimens have been held out.
_ENOUGH_TO_CHOOSE = 200


@dataclass(frozen=True)
class Problem:
    """Distances of shape (n_kernels, n, n), class numbers, and the units that splits keep whole."""

    distances: np.ndarray
    truth: np.ndarray
    units: np.ndarray

    @property
    def n_classes(self) -> int:
        """How many classes there are."""
        return int(self.truth.max()) + 1


@dataclass(frozen=True)
class Outcome:
    """What one split showed.

    Attributes
    ----------
    probabilities : array of shape (n_cells, n_test, n_classes)
        Before calibration.
    weights : array of shape (n_cells, n_kernels)
    chosen : dict
        For each method, and for ``auto``, the cell that the inner folds chose.
    calibration : Calibration
        Of the saved method's cell, fitted on the inner folds.
    """

    train: np.ndarray
    test: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray
    chosen: dict[str, int]
    calibration: Calibration

    def answers(self, method: str) -> np.ndarray:
        """The class that a method gave each held-out specimen."""
        return self.probabilities[self.chosen[method]].argmax(axis=1)


def evaluate(problem: Problem, cells: list[Cell], settings: Settings) -> list[Outcome]:
    """Run the nested comparison over ``settings.splits`` random splits."""
    splits = holdouts(
        problem.truth,
        problem.units,
        test_share=settings.test_share,
        n_repeats=settings.splits,
        seed=settings.seed,
    )
    nests = [[split, *_inner_folds(problem, split[0], settings.seed)] for split in splits]
    nests = [nest for nest in nests if len(nest) > 1]
    if len(nests) < 2:
        raise PaleomlError(
            "Too few independent specimens are left to score a model, once duplicates and groups "
            "are kept together. Two classes need at least three each."
        )
    tasks = [nests[at : at + _SPLITS_PER_TASK] for at in range(0, len(nests), _SPLITS_PER_TASK)]
    work = partial(_run_nests, problem=problem, cells=cells, settings=settings)
    return [outcome for some in parallel.run(work, tasks, "Fitting splits") for outcome in some]


def fit_cells(
    problem: Problem, cells: Sequence[Cell], trains: Sequence[np.ndarray]
) -> list[list[KernelClassifier]]:
    """Fit every cell to every training set. The result is by training set, then by cell."""
    variational = [cell.model for cell in cells if isinstance(cell.model, VariationalMKL)]
    together = fit_together(variational, problem.distances, problem.truth, trains)
    fitted: list[list[KernelClassifier]] = []
    for rows, ready in zip(trains, map(iter, together), strict=True):
        distances, truth = block(problem.distances, rows, rows), problem.truth[rows]
        fitted.append(
            [
                next(ready) if cell.model in variational else copy(cell.model).fit(distances, truth)
                for cell in cells
            ]
        )
    return fitted


def calibrated_losses(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each cell's log loss once calibrated. It ranks cells more steadily than accuracy does."""
    calibrated = np.array(
        [Calibration().fit(each, truth).calibrate(each) for each in probabilities]
    )
    return -np.log(calibrated[:, range(len(truth)), truth]).mean(axis=1)


def best_cell(method: str, cells: list[Cell], losses: np.ndarray, settings: Settings) -> int:
    """The method's cell with the least loss."""
    return min(cells_of(method, cells, settings), key=losses.__getitem__)


def _inner_folds(problem: Problem, train: np.ndarray, seed: int) -> list[Split]:
    folds = repeated_folds(problem.truth[train], problem.units[train], seed=seed)
    held_out = np.cumsum([len(test) for _, test in folds])
    enough = folds[: np.searchsorted(held_out, _ENOUGH_TO_CHOOSE) + 1]
    return [(train[fit], train[test]) for fit, test in enough if len(fit) > 1]


def _run_nests(
    nests: list[list[Split]], problem: Problem, cells: list[Cell], settings: Settings
) -> list[Outcome]:
    """Each nest is an outer split followed by its inner folds."""
    fitted = iter(fit_cells(problem, cells, [train for nest in nests for train, _ in nest]))
    outcomes = []
    for nest in nests:
        models = [next(fitted) for _ in nest]
        outer, *inner = map(partial(_probabilities, problem), models, nest)
        held_out = np.concatenate(inner, axis=1)
        truth = problem.truth[np.concatenate([test for _, test in nest[1:]])]
        losses = calibrated_losses(held_out, truth)
        chosen = {name: best_cell(name, cells, losses, settings) for name in ("auto", *METHODS)}
        calibration = Calibration(settings.coverage).fit(held_out[chosen[settings.method]], truth)
        weights = np.array([model.weights_ for model in models[0]])
        outcomes.append(Outcome(*nest[0], outer, weights, chosen, calibration))
    return outcomes


def _probabilities(problem: Problem, models: list[KernelClassifier], split: Split) -> np.ndarray:
    distances = block(problem.distances, split[1], split[0])
    probabilities = np.zeros((len(models), len(split[1]), problem.n_classes))
    for found, model in zip(probabilities, models, strict=True):
        found[:, model.classes_] = model.predict_proba(distances)
    return probabilities

"""Fit any method on one set of specimens, sharing the work that methods have in common."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from paleoml.studies.taxonomy.config import PUBLISHED, Settings
from paleoml.studies.taxonomy.identifier import Identifier, References
from paleoml.studies.taxonomy.methods import published, selection
from paleoml.studies.taxonomy.methods.classifiers import Classifier, Ensemble, Linear
from paleoml.studies.taxonomy.methods.discriminants import Discriminants
from paleoml.studies.taxonomy.methods.encoding import LogScaled, OneHot, label_encoded
from paleoml.studies.taxonomy.sample import Sample, thin

ENSEMBLE_MEMBERS = ("lda", "extra-trees", "kernel")


@dataclass(frozen=True)
class Cell:
    """A method with one value for each of its parameters."""

    method: str
    parameters: tuple[tuple[str, Any], ...] = ()


def grid_cells(settings: Settings) -> list[Cell]:
    """Every cell of every method's grid, and the ensemble."""
    cells = [
        Cell(name.replace("_", "-"), tuple(values.items()))
        for name, grid in settings.grid
        for values in grid.cells()
    ]
    return [*dict.fromkeys(cells), Cell("ensemble")]


@contextmanager
def unchecked() -> Iterator[None]:
    """Skip scikit-learn's checks of what is already checked, and its remarks on small classes."""
    with (
        warnings.catch_warnings(),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


class Training:
    """A training set, with the log-scaled features that all its ranks share."""

    def __init__(self, sample: Sample, settings: Settings):
        self.sample, self.settings = sample, settings

    @cached_property
    def log_scaled(self) -> LogScaled:
        """The encoding of the methods that are not the paper's."""
        return LogScaled.fit(
            self.sample.X[self.sample.thinned(self.settings)], self.sample.n_states
        )

    @cached_property
    def features(self) -> np.ndarray:
        """The training set in that encoding."""
        return self.log_scaled.transform(self.sample.X)

    @cached_property
    def ranks(self) -> list["RankTraining"]:
        """The training of each rank."""
        return [RankTraining(self, rank) for rank in range(self.sample.y.shape[1])]

    def identifier(self, cells: Sequence[Cell], lineages: np.ndarray) -> Identifier:
        """Join the classifiers of one cell for each rank."""
        classifiers = [rank.fit(cell) for rank, cell in zip(self.ranks, cells, strict=True)]
        return Identifier(classifiers, lineages, self._references)

    @cached_property
    def _references(self) -> References:
        rows, finest = self.sample.thinned(self.settings), self.ranks[-1]
        means = np.tile(self.log_scaled.mean, (finest.n_classes, 1))
        means[finest.seen] = finest.discriminants.means
        spreads = np.array([rank.discriminants.spread for rank in self.ranks])
        return References(self.log_scaled, self.features[rows], self.sample.y[rows], spreads, means)

    def guesses(self, cells: Sequence[Cell], X: np.ndarray) -> np.ndarray:
        """The class that each cell gives each row of `X`, with shape (cells, rows, ranks)."""
        encoded: dict[int, np.ndarray] = {}
        answers: dict[int, np.ndarray] = {}

        def answer(model: Any, encoding: OneHot | LogScaled) -> np.ndarray:
            if isinstance(model, Ensemble):
                return model.combine([answer(member, encoding) for member in model.members])
            if id(encoding) not in encoded:
                encoded[id(encoding)] = encoding.transform(X)
            if id(model) not in answers:
                answers[id(model)] = model.predict(encoded[id(encoding)])
            return answers[id(model)]

        fits = [[rank.fit(cell) for rank in self.ranks] for cell in cells]
        best = [[f.seen[answer(f.model, f.encoding).argmax(axis=1)] for f in row] for row in fits]
        return np.array(best).transpose(0, 2, 1)


class RankTraining:
    """The specimens that are named at one rank, and the classifiers fitted to them so far."""

    def __init__(self, training: Training, rank: int):
        self.training, self.settings = training, training.settings
        self.n_classes = training.sample.n_classes[rank]
        labels = training.sample.y[:, rank]
        # A fold with no name at this rank can only guess the first class.
        self.rows = np.flatnonzero(labels >= 0) if (labels >= 0).any() else np.array([0])
        self.seen, self.y = np.unique(labels[self.rows].clip(0), return_inverse=True)
        self._fitted: dict[Cell, Classifier] = {}

    def fit(self, cell: Cell) -> Classifier:
        """The classifier of one cell."""
        if cell not in self._fitted:
            with unchecked():
                encoding = (
                    self._one_hot[0] if cell.method in PUBLISHED else self.training.log_scaled
                )
                self._fitted[cell] = Classifier(
                    encoding, self._model(cell), self.seen, self.n_classes
                )
        return self._fitted[cell]

    @cached_property
    def discriminants(self) -> Discriminants:
        """The classes' means and spread in the log-scaled features."""
        training = self.training
        features, units = training.features[self.rows], training.sample.units[self.rows]
        gaps = training.log_scaled.gap_covariance
        return Discriminants(features, gaps, self.y, units, self.settings.seed)

    @cached_property
    def _one_hot(self) -> tuple[OneHot, np.ndarray]:
        X, n_states = self.training.sample.X[self.rows], self.training.sample.n_states
        settings = self.settings
        rows = thin(self.y, settings.search_specimens, settings.seed)
        encoded = label_encoded(X[rows], n_states)
        kept = selection.key_traits(encoded, self.y[rows], settings.selection, settings.seed)
        encoding = OneHot.fit(X, n_states, kept)
        return encoding, encoding.transform(X)

    def _model(self, cell: Cell) -> Any:
        parameters = dict(cell.parameters)
        if len(self.seen) == 1:
            features = self._one_hot[1] if cell.method in PUBLISHED else self.training.features
            return Linear(np.zeros((features.shape[1], 1)), np.zeros(1))
        if cell.method in PUBLISHED:
            fitter: Any = published.FITTERS[cell.method]
            return fitter(self._one_hot[1], self.y, self.settings.seed, **parameters)
        if cell.method == "ensemble":
            first = {each.method: each for each in reversed(grid_cells(self.settings))}
            return Ensemble([self.fit(first[method]).model for method in ENSEMBLE_MEMBERS])
        return getattr(self.discriminants, f"fit_{cell.method.replace('-', '_')}")(**parameters)

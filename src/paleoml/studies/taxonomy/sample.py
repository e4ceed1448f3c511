"""Labelled specimens as arrays."""

from dataclasses import dataclass, replace

import numpy as np

from paleoml.modelling.folds import scorable
from paleoml.studies.taxonomy.config import Settings


@dataclass
class Sample:
    """Specimens to learn from.

    Attributes
    ----------
    X, n_states
        The trait matrix, and each trait's number of states (0 for a measurement).
    y, n_classes
        Each specimen's class at each rank, broadest first, or -1; and each rank's class count.
    units
        A number shared by the rows of one individual.
    """

    X: np.ndarray
    n_states: np.ndarray
    y: np.ndarray
    n_classes: list[int]
    units: np.ndarray

    def rows(self, rows: np.ndarray) -> "Sample":
        """Some of the specimens."""
        return replace(self, X=self.X[rows], y=self.y[rows], units=self.units[rows])

    def lineages(self) -> np.ndarray:
        """Number the combinations of classes, so that those under one parent are adjacent."""
        return np.ravel_multi_index(tuple(self.y.T + 1), [n + 1 for n in self.n_classes])

    def thinned(self, settings: Settings) -> np.ndarray:
        """The rows that stand for a large table wherever all of it would cost too much."""
        return thin(self.lineages(), settings.search_specimens, settings.seed)

    def scorable(self) -> np.ndarray:
        """Mark, at each rank, the specimens of classes that have two or more units."""
        return np.column_stack([scorable(y, self.units) & (y >= 0) for y in self.y.T])


def thin(y: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Choose about `most` rows at random, in proportion by class but sparing the small ones."""
    if len(y) <= most:
        return np.arange(len(y))
    shuffled = np.random.default_rng(seed).permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    _, starts, counts = np.unique(y[order], return_index=True, return_counts=True)
    quota = np.maximum(counts * most // len(y), np.clip(most // len(counts), 1, 10))
    return np.sort(order[np.arange(len(y)) - starts.repeat(counts) < quota.repeat(counts)])

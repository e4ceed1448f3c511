"""Labelled specimens as arrays."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from paleoml.modelling.folds import scorable


@dataclass
class Sample:
    """Specimens to learn from.

    Attributes
    ----------
    X, n_states
        The trait matrix, and each trait's number of states (0 for a measurement).
    y, n_classes
        Each specimen's class at each rank, broadest first, or -1; and each rank's class count.
    individuals
        A number shared by the rows of one individual.
    contexts
        A column of codes for each kind of context, with -1 where it is not given.
    doubted
        Like `y`: whether the name is marked as doubtful.
    maybe_ordered
        Marks the characters whose states are to count as a series if that tests better.
    """

    X: np.ndarray
    n_states: np.ndarray
    y: np.ndarray
    n_classes: list[int]
    individuals: np.ndarray
    contexts: np.ndarray
    doubted: np.ndarray
    maybe_ordered: np.ndarray

    @classmethod
    def of_one_rank(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        n_states: np.ndarray | None = None,
        individuals: np.ndarray | None = None,
    ) -> "Sample":
        """Specimens with no context and no doubt. By default all traits are measurements."""
        return cls(
            X=X,
            n_states=np.zeros(X.shape[1], dtype=int) if n_states is None else n_states,
            y=y[:, None],
            n_classes=[y.max() + 1],
            individuals=np.arange(len(y)) if individuals is None else individuals,
            contexts=np.empty((len(y), 0), dtype=int),
            doubted=np.zeros((len(y), 1), dtype=bool),
            maybe_ordered=np.zeros(X.shape[1], dtype=bool),
        )

    def rows(self, rows: np.ndarray) -> "Sample":
        """Some of the specimens."""
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            individuals=self.individuals[rows],
            contexts=self.contexts[rows],
            doubted=self.doubted[rows],
        )

    def lineages(self) -> np.ndarray:
        """Number the combinations of classes, so that those under one parent are adjacent."""
        return np.ravel_multi_index(tuple(self.y.T + 1), [n + 1 for n in self.n_classes])

    def could_learn(self) -> np.ndarray:
        """Mark, at each rank, the specimens of classes that have two or more individuals."""
        return np.column_stack([scorable(y, self.individuals) & (y >= 0) for y in self.y.T])

    def scorable(self) -> np.ndarray:
        """Mark those of them whose name is sure."""
        return self.could_learn() & ~self.doubted


def class_means(X: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class's mean of each column where known (or else 0), and how many values it has."""
    members = sparse.csr_array((np.ones(len(y)), (y, np.arange(len(y)))), (n_classes, len(y)))
    counts = members @ (~np.isnan(X)).astype(float)
    return members @ np.nan_to_num(X) / counts.clip(1), counts


def thin(y: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Choose about `most` rows at random, in proportion by class but sparing the small ones."""
    if len(y) <= most:
        return np.arange(len(y))
    shuffled = np.random.default_rng(seed).permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    _, starts, counts = np.unique(y[order], return_index=True, return_counts=True)
    quota = np.maximum(counts * most // len(y), np.clip(most // len(counts), 1, 10))
    return np.sort(order[np.arange(len(y)) - starts.repeat(counts) < quota.repeat(counts)])

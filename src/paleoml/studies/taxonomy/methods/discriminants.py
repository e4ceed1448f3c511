"""Classifiers that work on log-scaled features and on the axes that best part the classes."""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import pdist, squareform

from paleoml.studies.taxonomy.methods import extra_trees
from paleoml.studies.taxonomy.methods.classifiers import (
    MOST_KERNEL_ROWS,
    KernelRidge,
    Linear,
    LinearByContext,
    Projected,
)
from paleoml.studies.taxonomy.methods.encoding import small_sample_ridge
from paleoml.studies.taxonomy.methods.sample import thin

# Leaves grow with the table, so that the forest does not.
_ROWS_PER_SPLIT = 2000
# Fitted indicators run from about 0 to 1; this spreads them over a useful range of log odds.
_KERNEL_LOG_ODDS = 8
# A context's own covariance counts for half once it has the usual five rows for each feature.
_POOLED_ROWS_PER_FEATURE = 5


class Discriminants:
    """The classes' means and shared covariance, and the classifiers built on them.

    Parameters
    ----------
    features, gap_covariance
        From `paleoml.studies.taxonomy.methods.encoding.LogScaled`.
    y, contexts
        Classes and contexts numbered from 0. No class is skipped.
    """

    def __init__(
        self,
        features: np.ndarray,
        gap_covariance: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        contexts: np.ndarray,
        n_contexts: int,
        seed: int,
    ):
        self.features, self.gap_covariance, self.y, self.seed = features, gap_covariance, y, seed
        self.contexts, self.n_contexts = contexts, n_contexts
        self.weights = weights / weights.mean()
        self.means, self.totals = self._weighted_means(features, y, y.max() + 1)
        freedom = len(y) - len(self.means)
        self.within = self._scatter(features - self.means[y]) / max(freedom, 1)
        self.ridge = small_sample_ridge(features.shape[1], freedom)

    def _weighted_means(
        self, values: np.ndarray, groups: np.ndarray, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        totals = np.bincount(groups, self.weights, n_groups)
        shares = self.weights / totals[groups], (groups, np.arange(len(groups)))
        return sparse.csr_array(shares, (n_groups, len(groups))) @ values, totals

    def _scatter(self, residuals: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return (residuals[rows].T * self.weights[rows]) @ residuals[rows]

    @property
    def spread(self) -> np.ndarray:
        """Each feature's standard deviation within a class, where it is measured."""
        return np.sqrt(np.diag(self.within + self.gap_covariance) + self.ridge)

    @cached_property
    def projection(self) -> np.ndarray:
        """Maps features to themselves and to the discriminant axes, in within-class spreads."""
        within = self.within + self.ridge * np.eye(len(self.within))
        centred = self.means - self.means.mean(axis=0)
        axes = linalg.eigh(centred.T @ centred, within)[1][:, ::-1][:, : len(self.means) - 1]
        return np.hstack([np.diag(np.diag(within) ** -0.5), axes])

    def fit_lda(self, shrinkage: float) -> Linear | LinearByContext:
        """Linear discriminants with a shrunken covariance, for each context if there are any."""
        added = self.gap_covariance + (shrinkage + self.ridge) * np.eye(len(self.within))

        def linear(means: np.ndarray, covariance: np.ndarray) -> Linear:
            weights = linalg.solve(covariance + added, means.T, assume_a="pos")
            # The same priors in every context, so that context alone names nothing.
            return Linear(weights, np.log(self.totals) - (means * weights.T).sum(axis=1) / 2)

        if self.n_contexts == 1:
            return linear(self.means, self.within)
        return LinearByContext([linear(*each) for each in self._by_context])

    @cached_property
    def _by_context(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each context's class means and covariance, drawn towards those of all contexts.

        A class's departure in one context is a random effect. Along each principal axis of the
        scatter, its variance ``v`` is found by moments, and the mean departure of ``n`` rows with
        variance ``s`` is multiplied by ``v / (v + s / n)`` (Efron and Morris 1975).
        """
        n_classes, size = self.means.shape
        cell, n_cells = self.contexts * n_classes + self.y, self.n_contexts * n_classes
        residuals = self.features - self.means[self.y]
        departures, counts = self._weighted_means(residuals, cell, n_cells)
        residuals = residuals - departures[cell]
        n_filled = np.count_nonzero(counts)
        freedom = len(cell) - n_filled
        # Where nearly every cell has one row, the scatter about the class means stands in.
        pooled = (self._scatter(residuals) + self.within) / (freedom + 1)
        noise, axes = linalg.eigh(pooled)
        noise, departures = noise.clip(1e-9), departures @ axes
        n_free = max(n_filled - n_classes, 1)
        variance = ((counts @ departures**2 / n_free - noise) / counts[counts > 0].mean()).clip(0)
        trust = variance * counts[:, None] / (variance * counts[:, None] + noise)
        shifts = ((trust * departures) @ axes.T).reshape(self.n_contexts, n_classes, size)
        fits = []
        for context, filled in enumerate(counts.reshape(self.n_contexts, n_classes) > 0):
            rows = self.contexts == context
            prior = _POOLED_ROWS_PER_FEATURE * size
            scatter = self._scatter(residuals, rows) + prior * pooled
            fits.append(
                (self.means + shifts[context], scatter / (rows.sum() - filled.sum() + prior))
            )
        return fits

    def fit_extra_trees(self, trees: int) -> Projected:
        """Extremely randomised trees, which can cut obliquely along the discriminant axes."""
        projected, min_split = self.features @ self.projection, 2 + len(self.y) // _ROWS_PER_SPLIT
        forest, _ = extra_trees.grow(projected, self.y, self.weights, trees, self.seed, min_split)
        return Projected(self.projection, forest)

    def fit_kernel(self, gamma: float, ridge: float) -> Projected:
        """Kernel ridge regression on city-block distances."""
        rows, references, distances = self._references
        gamma /= np.median(distances) or 1
        kernel = squareform(np.exp(-gamma * distances))
        np.fill_diagonal(kernel, 1 + ridge / self.weights[rows])
        targets = _KERNEL_LOG_ODDS * np.eye(len(self.means))[self.y[rows]]
        coefficients = linalg.cho_solve(linalg.cho_factor(kernel.T, overwrite_a=True), targets)
        return Projected(self.projection, KernelRidge(references, coefficients, gamma))

    @cached_property
    def _references(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = thin(self.y, MOST_KERNEL_ROWS, self.seed)
        references = self.features[rows] @ self.projection
        return rows, references, pdist(references, "cityblock")

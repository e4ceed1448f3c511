"""Classifiers that work on log-scaled features and on the axes that best part the classes."""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import pdist, squareform

from paleoml.studies.taxonomy.methods import extra_trees
from paleoml.studies.taxonomy.methods.classifiers import KernelRidge, Linear, Projected
from paleoml.studies.taxonomy.methods.encoding import small_sample_ridge
from paleoml.studies.taxonomy.sample import thin

_MOST_KERNEL_ROWS = 3000
# Leaves grow with the table, so that the forest does not.
_ROWS_PER_SPLIT = 2000
# Fitted indicators run from about 0 to 1; this spreads them over a useful range of log odds.
_KERNEL_LOG_ODDS = 8


class Discriminants:
    """The classes' means and shared covariance, and the classifiers built on them.

    The rows of one individual are not independent, so each weighs ``1 / sqrt(rows)``.

    Parameters
    ----------
    features, gap_covariance
        From `paleoml.studies.taxonomy.methods.encoding.LogScaled`.
    y
        Classes numbered from 0, with none skipped.
    """

    def __init__(
        self,
        features: np.ndarray,
        gap_covariance: np.ndarray,
        y: np.ndarray,
        units: np.ndarray,
        seed: int,
    ):
        self.features, self.gap_covariance, self.y, self.seed = features, gap_covariance, y, seed
        weights = np.bincount(units)[units] ** -0.5
        self.weights = weights / weights.mean()
        self.totals = np.bincount(y, self.weights)
        shares = sparse.csr_array((self.weights / self.totals[y], (y, np.arange(len(y)))))
        self.means = shares @ features
        residuals = features - self.means[y]
        freedom = len(y) - len(self.means)
        self.within = (residuals.T * self.weights) @ residuals / max(freedom, 1)
        self.ridge = small_sample_ridge(features.shape[1], freedom)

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

    def fit_lda(self, shrinkage: float) -> Linear:
        """Linear discriminants with a shrunken covariance."""
        ridge = (shrinkage + self.ridge) * np.eye(len(self.within))
        weights = linalg.solve(self.within + self.gap_covariance + ridge, self.means.T)
        return Linear(weights, np.log(self.totals) - (self.means * weights.T).sum(axis=1) / 2)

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
        rows = thin(self.y, _MOST_KERNEL_ROWS, self.seed)
        references = self.features[rows] @ self.projection
        return rows, references, pdist(references, "cityblock")

"""Kernel ridge regression on the composition of a sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from paleoml.bundle.storage import storable
from paleoml.studies.climate.methods.analogues import ModernAnalogue
from paleoml.studies.climate.methods.lists import Floats, Lists, ratio, shares
from paleoml.studies.climate.methods.regressor import CommunityRegressor

# Time grows with the square of this. Larger sets are projected on so many of their samples.
_MOST_CENTRES = 800
# Keeps the equations solvable when samples repeat.
_JITTER = 1e-6


@storable("climate.kernel-ridge")
class AssemblageKernelRidge(CommunityRegressor):
    """A smooth function of the transformed shares: the mean of a Gaussian process.

    The estimate is ``mean(y) + k(x, X) (K + penalty I)^-1 (y - mean(y))`` (Rasmussen and Williams
    2006), with ``k(p, q) = exp(-|p - q|^2 / (width D))``, where D is the mean of ``|p - q|^2``
    between modern samples. With a `power` of 0.5, that is the squared chord distance.

    scikit-learn's `KernelRidge` takes cubic time. Beyond 800 samples this one uses a random 800
    as centres, and still fits them to all samples (the subset of regressors).

    Parameters
    ----------
    power : float
        Shares are raised to this power. A lower one gives rare taxa more say.
    width : float
        How far a sample's influence reaches.
    penalty : float
        The variance of the noise, as a share of the signal's.
    analogue_weight : float
        The weight that is given instead to the mean of the ``sqrt(n) / 2`` nearest of the n modern
        samples. The two methods err in different ways, so their mean tends to beat both.
    random_state : int
        Seeds the choice of centres.

    Examples
    --------
    >>> model = AssemblageKernelRidge(analogue_weight=0).fit([[9, 1], [5, 5], [1, 9]], [5, 10, 15])
    >>> model.predict([[50, 50]]).round(2).tolist()
    [10.0]
    """

    path_parameter = "penalty"

    def __init__(
        self,
        power: float = 0.5,
        width: float = 3.0,
        penalty: float = 0.1,
        analogue_weight: float = 0.3,
        random_state: int = 0,
    ):
        self.power = power
        self.width = width
        self.penalty = penalty
        self.analogue_weight = analogue_weight
        self.random_state = random_state

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.analogues_ = ModernAnalogue(int(np.ceil(np.sqrt(len(y)) / 2))).fit(lists, y)
        points = shares(lists, self.power).toarray()
        rows = np.random.default_rng(self.random_state).permutation(len(y))[:_MOST_CENTRES]
        self.centres_, self.mean_ = points[np.sort(rows)], y.mean()
        self.reach_ = self.width * 2 * points.var(axis=0).sum()
        kernel = self._kernel(points)
        self.products_, self.covariances_ = kernel.T @ kernel, kernel.T @ (y - self.mean_)
        self.heights_ = self._solve(self.covariances_, self.penalty)

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        heights = [
            self.heights_ if value == self.penalty else self._solve(self.covariances_, value)
            for value in values
        ]
        kernel = self._kernel_of(lists)
        # One at a time, so that no penalty's last digits depend on which others are in the grid.
        smooth = np.column_stack([kernel @ each for each in heights]) + self.mean_
        return self._mixed(smooth, self.analogues_.predict(lists)[:, None])

    def refit_predict(self, modern: Lists, targets: Floats, lists: Lists) -> Floats:
        kernel, means = self._kernel_of(modern), targets.mean(axis=0)
        heights = self._solve(kernel.T @ (targets - means), self.penalty)
        local = self.analogues_.refit_predict(modern, targets, lists)
        return self._mixed(self._kernel_of(lists) @ heights + means, local)

    def _mixed(self, smooth: Floats, local: Floats) -> Floats:
        return (1 - self.analogue_weight) * smooth + self.analogue_weight * local

    def _solve(self, covariances: Floats, penalty: float) -> Floats:
        prior = self._kernel(self.centres_) + _JITTER * np.eye(len(self.centres_))
        return linalg.cho_solve(linalg.cho_factor(self.products_ + penalty * prior), covariances)

    def _kernel_of(self, lists: Lists) -> Floats:
        return self._kernel(shares(lists, self.power).toarray())

    def _kernel(self, points: Floats) -> Floats:
        exponents = points @ (2 * self.centres_.T)
        exponents -= (points**2).sum(axis=1)[:, None]
        exponents -= (self.centres_**2).sum(axis=1)
        exponents *= ratio(1, np.round(self.reach_, 12))
        return np.exp(exponents, out=exponents)

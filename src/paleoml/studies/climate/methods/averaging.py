"""Weighted averaging and partial least squares, on taxa that are known by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.methods.linear import linear, pls_path
from paleoml.studies.climate.methods.lists import Floats, Lists, ratio, shares
from paleoml.studies.climate.methods.regressor import CommunityRegressor


@storable("climate.weighted-averaging")
class WeightedAveraging(CommunityRegressor):
    """The mean of the optima of the taxa present (ter Braak and Barendregt 1986).

    With abundances x and the target y, taxon k has the optimum ``u_k = sum_i x_ik y_i / sum_i
    x_ik``, and site i the estimate ``sum_k x_ik u_k / sum_k x_ik``. Without deshrinking, this is
    the mean habitat model of Žliobaitė (2019).

    Parameters
    ----------
    deshrink : {"none", "inverse", "classical"}
        Averaging twice shrinks the range. ``inverse`` undoes that by regressing the target on
        the first estimates, and ``classical`` by regressing them on the target.
    tolerance : bool
        Weigh each taxon by the inverse variance of the target over its sites.
    power : float, optional
        Turn each sample into shares, and raise them to this power: 0.5 gives square roots. By
        default the values are used as they are.

    Examples
    --------
    >>> model = WeightedAveraging("none").fit([[1, 0], [1, 0], [0, 1]], [19, 21, 24])
    >>> model.predict([[1, 1]]).tolist()
    [22.0]
    """

    path_parameter = "deshrink"

    def __init__(
        self, deshrink: str = "inverse", tolerance: bool = False, power: float | None = None
    ):
        self.deshrink = deshrink
        self.tolerance = tolerance
        self.power = power

    @property
    def ignores_length(self) -> bool:
        return not self.tolerance

    def _fit(self, lists: Lists, y: Floats) -> None:
        lists = shares(lists, self.power)
        totals = lists.sum(axis=0)
        self.mean_ = y.mean()
        self.optima_ = ratio(lists.T @ y, totals, self.mean_)
        self.weights_ = (totals > 0).astype(float)
        if self.tolerance and y.var() > 0:
            # One more site, as varied as the whole set, keeps rare taxa from seeming narrow.
            variances = (ratio(lists.T @ y**2, totals) - self.optima_**2).clip(0)
            n_sites = ratio(totals**2, (lists * lists).sum(axis=0))  # Hill's N2
            self.weights_ *= (n_sites + 1) / (n_sites * variances + y.var())
        first = self._average(lists)
        covariance = np.mean((first - first.mean()) * (y - self.mean_))
        slopes = {
            "inverse": ratio(covariance, first.var()),
            "classical": ratio(y.var(), covariance),
        }
        self.lines_ = {"none": (0.0, 1.0)} | {
            name: (self.mean_ - slope * first.mean(), float(slope))
            for name, slope in slopes.items()
        }

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        first = self._average(shares(lists, self.power))
        return linear(first[:, None], np.array([self.lines_[v] for v in values]))

    def _average(self, lists: Lists) -> Floats:
        return ratio(lists @ (self.weights_ * self.optima_), lists @ self.weights_, self.mean_)


@storable("climate.wa-pls")
class WeightedAveragingPLS(CommunityRegressor):
    """Weighted averaging partial least squares, WA-PLS (ter Braak and Juggins 1993).

    The estimate is ``sum_k x_ik b_k / sum_k x_ik``. The first component gives the optima of
    weighted averaging, and each further one corrects them by averaging the residuals. This is
    PLS on ``x_ik / (x_i+ sqrt(x_+k))``, with sites weighted by their totals ``x_i+``.

    Parameters
    ----------
    components : int
        The number of components.
    power : float, optional
        As in `WeightedAveraging`.

    Examples
    --------
    >>> model = WeightedAveragingPLS(1).fit([[8, 2], [5, 5], [2, 8]], [5, 10, 15])
    >>> model.predict([[35, 65]]).round(2).tolist()
    [12.5]
    """

    path_parameter = "components"
    ignores_length = True

    def __init__(self, components: int = 2, power: float | None = None):
        self.components = components
        self.power = power

    def _fit(self, lists: Lists, y: Floats) -> None:
        lists = shares(lists, self.power)
        factors = ratio(1, np.sqrt(lists.sum(axis=0)))
        self.seen_ = factors > 0
        scaled = (shares(lists, 1) * factors).tocsr()
        equations = pls_path(scaled, y, self.components, lists.sum(axis=1))
        self.equations_ = equations * np.append(1, factors)

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        known = (shares(lists, self.power) * self.seen_).tocsr()
        return linear(shares(known, 1), self.equations_[np.subtract(values, 1)])


@storable("climate.taxon-assemblage")
class TaxonAssemblage(CommunityRegressor):
    """Partial least squares on the presence of each taxon, centred but not scaled.

    The estimate is ``b_0 + sum_k b_k x_k`` (Žliobaitė 2019), so it needs complete lists.

    Parameters
    ----------
    components : int
        The number of components.

    Examples
    --------
    >>> model = TaxonAssemblage(2).fit([[1, 0], [1, 1], [0, 1]], [10, 15, 20])
    >>> model.predict([[1, 1]]).round(2).tolist()
    [15.0]
    """

    path_parameter = "components"

    def __init__(self, components: int = 4):
        self.components = components

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.equations_ = pls_path(lists, y, self.components)

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        return linear(lists, self.equations_[np.subtract(values, 1)])

"""Linear models on summaries of a community's traits."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.methods.linear import linear, pls_path
from paleoml.studies.climate.methods.lists import Floats, Lists, ratio
from paleoml.studies.climate.methods.productivity import rain_limited_npp
from paleoml.studies.climate.methods.regressor import TraitRegressor
from paleoml.studies.climate.methods.summaries import community_means


class _OnMeans(TraitRegressor):
    columns: Sequence[int] | None

    def _fit(self, lists: Lists, y: Floats) -> None:
        pooled = lists.sum(axis=0)[None]
        self.usual_ = community_means(pooled, self._chosen(self._traits))[0]

    def _means(self, lists: Lists, traits: Floats) -> Floats:
        return community_means(lists, self._chosen(traits), self.usual_)

    def _chosen(self, traits: Floats) -> Floats:
        return traits if self.columns is None else traits[:, list(self.columns)]


@storable("climate.ecometric")
class Ecometric(_OnMeans):
    """Partial least squares on the community means of the traits in `columns`, not scaled.

    The estimate is ``b_0 + sum_j b_j mean(trait_j)`` (Žliobaitė 2019). With as many components as
    traits, this is ordinary least squares.

    Examples
    --------
    >>> crown_heights = [[1], [3]]
    >>> model = Ecometric(crown_heights).fit([[1, 0], [0, 1]], [1800, 400])
    >>> model.predict([[1, 1]]).round().tolist()
    [1100.0]
    """

    path_parameter = "components"
    ignores_length = True

    def __init__(
        self,
        traits: Floats | None = None,
        columns: Sequence[int] | None = None,
        components: int = 4,
    ):
        self.traits = traits
        self.columns = columns
        self.components = components

    def _fit(self, lists: Lists, y: Floats) -> None:
        super()._fit(lists, y)
        self.equations_ = pls_path(self._means(lists, self._traits), y, self.components)

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        return linear(self._means(lists, traits), self.equations_[np.subtract(values, 1)])


@storable("climate.fortelius-2016")
class Fortelius2016(_OnMeans):
    """The fixed equation of Fortelius et al. (2016); `columns` are hypsodonty and loph count.

    ``MAP = 1251.9 - 460.9 HYP + 2237.1 LOP - 823.7 HYP LOP`` in mm, floored at 0. If it `gives`
    ``npp``, that is what this precipitation allows by Lieth's model.

    Examples
    --------
    >>> model = Fortelius2016([[1, 0]], gives="precipitation").fit([[1]], [0])
    >>> model.predict([[1]]).round().tolist()
    [791.0]
    """

    def __init__(
        self, traits: Floats | None = None, columns: Sequence[int] = (0, 1), gives: str = "npp"
    ):
        self.traits = traits
        self.columns = columns
        self.gives = gives

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        hyp, lop = self._means(lists, traits).T
        rain_mm = (1251.9 - 460.9 * hyp + 2237.1 * lop - 823.7 * hyp * lop).clip(0)
        return (rain_limited_npp(rain_mm) if self.gives == "npp" else rain_mm)[:, None]


@storable("climate.trait-linear")
class TraitLinear(TraitRegressor):
    """Partial least squares on standardised `summaries`, such as ``mean+spread``.

    The estimate is ``b_0 + sum_j b_j summary_j`` (Wold 1966). See `TraitSpace.summarise`.

    Examples
    --------
    >>> model = TraitLinear([[1], [3]]).fit([[1, 0], [0, 1]], [1800, 400])
    >>> model.predict([[1, 1]]).round().tolist()
    [1100.0]
    """

    path_parameter = "components"

    def __init__(self, traits: Floats | None = None, summaries: str = "mean", components: int = 4):
        self.traits = traits
        self.summaries = summaries
        self.components = components

    @property
    def ignores_length(self) -> bool:
        return set(self.summaries.split("+")) <= {"mean", "combinations"}

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.space_ = self._space(lists)
        features = self.space_.summarise(lists, self._traits, self.summaries, counts=False)
        factors = ratio(1, features.std(axis=0).round(9))
        self.equations_ = pls_path(features * factors, y, self.components) * np.append(1, factors)

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        features = self.space_.summarise(lists, traits, self.summaries, counts=False)
        return linear(features, self.equations_[np.subtract(values, 1)])

"""Linear models that know taxa only by their traits.

Each takes `traits`, an array with a row for each column of ``X``, and NaN for what is not known.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.inputs.productivity import rain_limited_npp
from paleoml.studies.climate.methods.lists import Floats, Lists, part_of, ratio
from paleoml.studies.climate.methods.regressor import CommunityRegressor, linear, pls_path
from paleoml.studies.climate.methods.summaries import TraitSpace, community_means, trait_distances


class TraitRegressor(CommunityRegressor):
    """A regressor that describes each list by its traits."""

    traits: Floats

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        return self._predict(lists, self.traits if traits is None else traits, values)

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        raise NotImplementedError

    def _space(self, lists: Lists) -> TraitSpace:
        return TraitSpace.of(self.traits[lists.sum(axis=0) > 0])


class _OnMeans(TraitRegressor):
    columns: list[int]

    def _fit(self, lists: Lists, y: Floats) -> None:
        pooled = lists.sum(axis=0)[None]
        self.usual_ = community_means(pooled, self.traits[:, self.columns])[0]

    def _means(self, lists: Lists, traits: Floats) -> Floats:
        return community_means(lists, traits[:, self.columns], self.usual_)


@storable("climate.ecometric")
class Ecometric(_OnMeans):
    """Partial least squares on the community means of the traits in `columns`, not scaled.

    With as many components as traits, this is ordinary least squares.
    """

    path_parameter = "components"

    def __init__(self, traits: Floats, columns: list[int], components: int = 4):
        self.traits = traits
        self.columns = columns
        self.components = components

    def _fit(self, lists: Lists, y: Floats) -> None:
        super()._fit(lists, y)
        self.equations_ = pls_path(self._means(lists, self.traits), y, self.components)

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        return linear(self._means(lists, traits), self.equations_[np.subtract(values, 1)])


@storable("climate.fortelius-2016")
class Fortelius2016(_OnMeans):
    """The fixed equation of Fortelius et al. (2016); `columns` are hypsodonty and loph count.

    ``MAP = 1251.9 - 460.9 HYP + 2237.1 LOP - 823.7 HYP LOP`` in mm, floored at 0. If it `gives`
    ``npp``, that is what this precipitation allows by Lieth's model.
    """

    def __init__(self, traits: Floats, columns: list[int], gives: str = "npp"):
        self.traits = traits
        self.columns = columns
        self.gives = gives

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        hyp, lop = self._means(lists, traits).T
        rain_mm = (1251.9 - 460.9 * hyp + 2237.1 * lop - 823.7 * hyp * lop).clip(0)
        return (rain_limited_npp(rain_mm) if self.gives == "npp" else rain_mm)[:, None]


@storable("climate.trait-linear")
class TraitLinear(TraitRegressor):
    """Partial least squares on standardised `summaries`, such as ``mean+spread``."""

    path_parameter = "components"

    def __init__(self, traits: Floats, summaries: str = "mean", components: int = 4):
        self.traits = traits
        self.summaries = summaries
        self.components = components

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.space_ = self._space(lists)
        features = self.space_.summarise(lists, self.traits, self.summaries, counts=False)
        factors = ratio(1, features.std(axis=0).round(9))
        self.equations_ = pls_path(features * factors, y, self.components) * np.append(1, factors)

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        features = self.space_.summarise(lists, traits, self.summaries, counts=False)
        return linear(features, self.equations_[np.subtract(values, 1)])


@storable("climate.trait-kernel")
class TraitKernel(TraitRegressor):
    """The community mean of a function of the traits, whose shape is learned.

    The function is a sum of Gaussian bumps of one `width`, in standard deviations, at the living
    combinations of traits. Their heights are fitted by ridge regression on thinned lists, with a
    `penalty` relative to the variance of the features.
    """

    path_parameter = "penalty"

    def __init__(
        self, traits: Floats, width: float = 0.6, penalty: float = 0.01, random_state: int = 0
    ):
        self.traits = traits
        self.width = width
        self.penalty = penalty
        self.random_state = random_state

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.space_ = self._space(lists)
        rows = np.resize(np.arange(len(y)), max(len(y), 1000))
        sample = part_of(lists[rows], np.random.default_rng(self.random_state))
        features = self._features(sample, self.traits)
        self.centre_, self.mean_ = features.mean(axis=0), y[rows].mean()
        features -= self.centre_
        self.variances_, self.axes_ = np.linalg.eigh(features.T @ features)
        self.covariances_ = self.axes_.T @ (features.T @ (y[rows] - self.mean_))

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        damped = self.variances_[:, None] + np.multiply(values, self.variances_.sum())
        heights = self.axes_ @ ratio(self.covariances_[:, None], damped.round(12))
        return (self._features(lists, traits) - self.centre_) @ heights + self.mean_

    def _features(self, lists: Lists, traits: Floats) -> Floats:
        distances = trait_distances(self.space_.place(traits), self.space_.combinations)
        # Measured from the nearest bump, so that a taxon far from all of them still counts.
        nearest = np.nan_to_num(distances.min(axis=1, keepdims=True))
        bumps = np.exp((nearest - distances) / (2 * self.width**2))
        return community_means(lists, ratio(bumps, bumps.sum(axis=1, keepdims=True), np.nan))

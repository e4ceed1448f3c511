"""Extra trees that allow for how few taxa were found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import config_context

from paleoml.bundle.storage import storable
from paleoml.modelling.forest import Forest
from paleoml.studies.climate.methods.lists import Floats, Lists, part_of, ratio
from paleoml.studies.climate.methods.regressor import CommunityRegressor
from paleoml.studies.climate.methods.summaries import TraitSpace
from paleoml.studies.climate.methods.trait_models import TraitRegressor

_MOST_LISTS = 16_000
_FEWEST_LISTS = 1_000
_MOST_NAMED_TAXA = 60


@storable("climate.forest-pair")
@dataclass
class ForestPair:
    """One forest grown on complete lists, and one on lists thinned at random.

    A short list may be a poor fauna or a poor sample of a rich one, and nothing in it says
    which. The first forest takes it for the one, and the second mostly for the other.
    """

    complete: Forest
    thinned: Forest

    @classmethod
    def grow(
        cls, lists: Lists, y: Floats, describe: Callable[[Lists], Floats], trees: int, seed: int
    ) -> "ForestPair":
        """Fit both forests to the features that `describe` gives."""
        rng, weights = np.random.default_rng(seed), even_weights(y)
        whole = np.sort(rng.permutation(len(y))[:_MOST_LISTS])
        drawn = rng.choice(len(y), np.clip(6 * len(y), _FEWEST_LISTS, _MOST_LISTS), p=weights)
        complete = describe(lists[whole]), y[whole], weights[whole]
        thinned = _merge_repeats(describe(part_of(lists[drawn], rng)), y[drawn])
        return cls(
            _extra_trees(*complete, trees, seed, min_samples_leaf=2),
            _extra_trees(*thinned, trees, seed, min_weight_fraction_leaf=5.5 / len(drawn)),
        )

    def predict(self, features: Floats, complete_weights: Sequence[float]) -> Floats:
        """Mix the two forests, with a column for each weight of the first."""
        weights = np.asarray(complete_weights)
        parts = [(self.complete, weights), (self.thinned, 1 - weights)]
        return np.sum([trees.predict(features) * w for trees, w in parts if w.any()], axis=0)


@storable("climate.trait-forest")
class TraitForest(TraitRegressor):
    """A `ForestPair` on `summaries` of the traits, and on the number of taxa."""

    path_parameter = "complete_weight"

    def __init__(
        self,
        traits: Floats,
        summaries: str = "mean+combinations",
        trees: int = 40,
        complete_weight: float = 0.25,
        random_state: int = 0,
    ):
        self.traits = traits
        self.summaries = summaries
        self.trees = trees
        self.complete_weight = complete_weight
        self.random_state = random_state

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.space_ = self._space(lists)
        self.forests_ = ForestPair.grow(
            lists, y, lambda some: self._features(some, self.traits), self.trees, self.random_state
        )

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        return self.forests_.predict(self._features(lists, traits), values)

    def _features(self, lists: Lists, traits: Floats) -> Floats:
        return self.space_.summarise(lists, traits, self.summaries, counts=True)


@storable("climate.taxon-forest")
class TaxonForest(CommunityRegressor):
    """A `ForestPair` on the 60 commonest taxa, and on summaries of the optima of all taxa."""

    path_parameter = "complete_weight"

    def __init__(self, trees: int = 40, complete_weight: float = 0.25, random_state: int = 0):
        self.trees = trees
        self.complete_weight = complete_weight
        self.random_state = random_state

    def _fit(self, lists: Lists, y: Floats) -> None:
        totals = lists.sum(axis=0)
        self.named_ = np.argsort(-totals, kind="stable")[:_MOST_NAMED_TAXA]
        self.optima_ = ratio(lists.T @ y, totals, np.nan)[:, None]
        self.space_ = TraitSpace.of(self.optima_)
        self.forests_ = ForestPair.grow(lists, y, self._features, self.trees, self.random_state)

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        return self.forests_.predict(self._features(lists), values)

    def _features(self, lists: Lists) -> Floats:
        optima = self.space_.summarise(lists, self.optima_, "mean+spread+extremes", counts=True)
        return np.hstack([optima, lists[:, self.named_].toarray()])


def even_weights(y: Floats) -> Floats:
    """Weigh sites so that each tenth of the target's range counts alike, and sum to one.

    How common a climate is among today's sites says little about the past. No site counts more
    than about five times the average, so that a few outliers cannot take over.
    """
    low, high = np.percentile(y, [1, 99])
    bins = np.digitize(y, np.linspace(low, high, 11)[1:-1])
    weights = 1 / np.bincount(bins)[bins].clip(len(y) / 50)
    return weights / weights.sum()


def _merge_repeats(X: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Replace equal rows by one, with their mean target and their number. Trees grow alike."""
    X = np.ascontiguousarray(X, dtype=np.float32)
    rows = X.view(np.dtype((np.void, X.strides[0]))).ravel()
    _, first, same, counts = np.unique(rows, True, True, True)
    return X[first], np.bincount(same, y) / counts, counts.astype(float)


def _extra_trees(
    X: Floats, y: Floats, weights: Floats, trees: int, seed: int, **leaf_size: float
) -> Forest:
    from sklearn.tree import ExtraTreeRegressor

    # Grown one by one: on small sets, the ensemble class spends longer on checks than on trees.
    X, state = np.asfortranarray(X, dtype=np.float32), np.random.RandomState(seed)
    tried = max(X.shape[1] // 5, min(X.shape[1], 3))
    tree = partial(ExtraTreeRegressor, max_features=tried, random_state=state, **leaf_size)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        grown = [tree().fit(X, y, weights, check_input=False) for _ in range(trees)]
    return Forest.from_sklearn(SimpleNamespace(estimators_=grown))

"""Extra trees that allow for how few taxa were found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from paleoml.bundle.storage import storable
from paleoml.modelling.forest import Forest
from paleoml.studies.climate.methods.lists import Floats, Lists, even_weights, part_of, ratio
from paleoml.studies.climate.methods.regressor import CommunityRegressor, TraitRegressor
from paleoml.studies.climate.methods.summaries import TraitSpace

# These bound the time that a forest takes, while a small set is still thinned in many ways.
_MOST_LISTS = 16_000
_FEWEST_LISTS = 1_000
_MOST_NAMED_TAXA = 60
_LISTS_IN_A_LEAF = 5.5  # six, less a margin for rounding


@storable("climate.forest-pair")
@dataclass
class ForestPair:
    """One forest grown on complete lists, and one on lists thinned at random.

    A short list may be a poor fauna or a poor sample of a rich one, and nothing in it says
    which. The first forest takes it for the one, and the second mostly for the other.
    """

    complete: Forest
    thinned: Forest | None

    @classmethod
    def grow(
        cls,
        lists: Lists,
        y: Floats,
        describe: Callable[[Lists], Floats],
        trees: int,
        seed: int,
        both: bool,
    ) -> "ForestPair":
        """Fit the first forest, or `both`, to the features that `describe` gives."""
        rng, weights = np.random.default_rng(seed), even_weights(y)
        whole = np.sort(rng.permutation(len(y))[:_MOST_LISTS])
        # Two copies of a repeated list fill a leaf, just as all of its copies would.
        merged = merge_repeats(describe(lists[whole]), y[whole], weights[whole], keep=2)
        complete = _extra_trees(*merged, trees, seed, min_samples_leaf=2)
        if not both:
            return cls(complete, None)
        drawn = rng.choice(len(y), np.clip(6 * len(y), _FEWEST_LISTS, _MOST_LISTS), p=weights)
        thinned = merge_repeats(describe(part_of(lists[drawn], rng)), y[drawn], np.ones(len(drawn)))
        leaf = _LISTS_IN_A_LEAF / len(drawn)
        return cls(complete, _extra_trees(*thinned, trees, seed, min_weight_fraction_leaf=leaf))

    def predict(self, features: Floats, complete_weights: Sequence[float]) -> Floats:
        """Mix the two forests, with a column for each weight of the first."""
        weights, complete = np.asarray(complete_weights), self.complete.predict(features)
        thinned = complete if self.thinned is None else self.thinned.predict(features)
        return weights * complete + (1 - weights) * thinned


@storable("climate.trait-forest")
class TraitForest(TraitRegressor):
    """A `ForestPair` on `summaries` of the traits, and on the number of taxa.

    The estimate is ``w f_complete + (1 - w) f_thinned``, where w is `complete_weight` and each f
    is the mean of `trees` extremely randomised trees (Geurts et al. 2006). It follows the length
    of the list, so it suits only complete ones.

    Examples
    --------
    >>> model = TraitForest(complete_weight=1).fit([[1, 0], [0, 1]] * 5, [1800, 400] * 5)
    >>> model.predict([[1, 0]]).round().tolist()
    [1800.0]
    """

    path_parameter = "complete_weight"

    def __init__(
        self,
        traits: Floats | None = None,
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
        describe = partial(self._features, traits=self._traits)
        both = self.complete_weight < 1
        self.forests_ = ForestPair.grow(lists, y, describe, self.trees, self.random_state, both)

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        return self.forests_.predict(self._features(lists, traits), values)

    def _features(self, lists: Lists, traits: Floats) -> Floats:
        return self.space_.summarise(lists, traits, self.summaries, counts=True)


@storable("climate.taxon-forest")
class TaxonForest(CommunityRegressor):
    """A `ForestPair` on the 60 commonest taxa, and on summaries of the optima of all taxa.

    The estimate is ``w f_complete + (1 - w) f_thinned``, where w is `complete_weight` and each f
    is the mean of `trees` extremely randomised trees (Geurts et al. 2006). It follows the length
    of the list, so it suits only complete ones.

    Examples
    --------
    >>> model = TaxonForest(complete_weight=1).fit([[1, 0], [0, 1]] * 5, [1800, 400] * 5)
    >>> model.predict([[1, 0]]).round().tolist()
    [1800.0]
    """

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
        describe, both = self._features, self.complete_weight < 1
        self.forests_ = ForestPair.grow(lists, y, describe, self.trees, self.random_state, both)

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        return self.forests_.predict(self._features(lists), values)

    def _features(self, lists: Lists) -> Floats:
        optima = self.space_.summarise(lists, self.optima_, "mean+spread+extremes", counts=True)
        return np.hstack([optima, lists[:, self.named_].toarray()])


def merge_repeats(
    X: Floats, y: Floats, weights: Floats, keep: int = 1
) -> tuple[Floats, Floats, Floats]:
    """Replace equal rows by at most `keep`, with their mean target and their total weight.

    Trees grow alike on both, and neighbouring sites often have the same list.
    """
    X = np.ascontiguousarray(X, dtype=np.float32)
    rows = X.view(np.dtype((np.void, X.strides[0]))).ravel()
    _, first, same, counts = np.unique(rows, True, True, True)
    totals, copies = np.bincount(same, weights), np.minimum(counts, keep)
    kept = np.repeat(np.arange(len(first)), copies)
    return X[first[kept]], (np.bincount(same, weights * y) / totals)[kept], (totals / copies)[kept]


def _extra_trees(
    X: Floats, y: Floats, weights: Floats, trees: int, seed: int, **leaf_size: float
) -> Forest:
    # Grown one by one: on small sets, the ensemble class spends longer on checks than on trees.
    X, state = np.asfortranarray(X, dtype=np.float32), np.random.RandomState(seed)
    tried = max(X.shape[1] // 5, min(X.shape[1], 3))
    tree = partial(ExtraTreeRegressor, max_features=tried, random_state=state, **leaf_size)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        grown = [tree().fit(X, y, weights, check_input=False) for _ in range(trees)]
    return Forest.from_sklearn(SimpleNamespace(estimators_=grown))

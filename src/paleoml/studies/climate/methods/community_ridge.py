"""Ridge regressions on averages over a community, which do not follow the length of its list.

A mean over the taxa of a list, or over its pairs of taxa, is a U-statistic (Hoeffding 1948): its
expected value is the same in a random part of the list as in the whole.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.methods.linear import RidgePath
from paleoml.studies.climate.methods.lists import (
    Floats,
    Lists,
    even_weights,
    lengths,
    part_of,
    ratio,
    shares,
)
from paleoml.studies.climate.methods.regressor import CommunityRegressor, TraitRegressor
from paleoml.studies.climate.methods.summaries import community_means, trait_distances

# Chosen on north-west Africa, which no split of the paper uses. 0.5 did almost as well.
_THINNED_WEIGHT = 0.25
# These bound the time of a fit, while a small set is still thinned in many ways.
_FEWEST_LISTS, _MOST_LISTS, _MOST_NAMED_TAXA = 500, 20_000, 300
# Keeps the inverse of a kernel matrix finite when two combinations of traits nearly coincide.
_JITTER = 1e-6


class _OnTraitKernel(TraitRegressor):
    path_parameter = "penalty"
    ignores_length = True

    def __init__(
        self,
        traits: Floats | None = None,
        width: float = 0.6,
        penalty: float = 0.001,
        random_state: int = 0,
    ):
        self.traits = traits
        self.width = width
        self.penalty = penalty
        self.random_state = random_state

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.space_ = self._space(lists)
        describe = partial(self._features, traits=self._traits)
        self.ridge_ = _fit_whole_and_thinned(lists, y, describe, self.random_state)

    def _predict(self, lists: Lists, traits: Floats, values: Sequence[Any]) -> Floats:
        return self.ridge_.predict(self._features(lists, traits), values)

    def _features(self, lists: Lists, traits: Floats) -> Floats:
        raise NotImplementedError


@storable("climate.trait-kernel")
class TraitKernel(_OnTraitKernel):
    """The community mean of a function of the traits, whose shape is learned.

    The estimate is ``mean_a g(t_a)`` over the taxa a, where g is a sum of Gaussian bumps at the
    living combinations of traits, with heights fitted by ridge regression (Hoerl and Kennard 1970).

    Parameters
    ----------
    traits : array of shape (n_taxa, n_traits), optional
        See `TraitRegressor`.
    width : float
        The width of the bumps, in standard deviations of the traits' ranks.
    penalty : float
        The ridge penalty, as a share of the variance of the features.
    random_state : int
        Seeds the thinning of the training lists.

    Examples
    --------
    >>> model = TraitKernel([[1], [3]]).fit([[1, 0], [0, 1]], [1800, 400])
    >>> model.predict([[1, 1]]).round().tolist()
    [1100.0]
    """

    def _features(self, lists: Lists, traits: Floats) -> Floats:
        distances = trait_distances(self.space_.place(traits), self.space_.combinations)
        # Measured from the nearest bump, so that a taxon far from all of them still counts.
        nearest = np.nan_to_num(distances.min(axis=1, keepdims=True))
        bumps = np.exp((nearest - distances) / (2 * self.width**2))
        return community_means(lists, ratio(bumps, bumps.sum(axis=1, keepdims=True), np.nan))


@storable("climate.trait-pairs")
class TraitPairs(_OnTraitKernel):
    """The mean, over all pairs of taxa in a list, of a learned function of their traits.

    The estimate is ``mean_a g(t_a) + mean_{a != b} h(t_a, t_b)``, a U-statistic (Hoeffding 1948).
    Through h it can learn that a grazer means one thing among grazers and another among monkeys,
    without counting either. g and h are fitted by ridge regression with a Gaussian kernel.

    The parameters are those of `TraitKernel`.

    Examples
    --------
    Here the mixed community is the wettest, which no mean of traits can express:

    >>> model = TraitPairs([[1], [1], [3], [3]])
    >>> model = model.fit([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]], [500, 1500, 500])
    >>> model.predict([[1, 0, 0, 1]]).round(-2).tolist()
    [1500.0]
    """

    def _features(self, lists: Lists, traits: Floats) -> Floats:
        taxa = self._embed(traits)
        first, second = np.triu_indices(taxa.shape[1])
        n_taxa = (lists @ np.isfinite(traits).any(axis=1)).round(6)[:, None]
        sums = lists @ taxa
        products = sums[:, first] * sums[:, second]
        with_others = products - lists @ (taxa[:, first] * taxa[:, second])
        # A lone taxon is paired with itself.
        pairs = ratio(with_others, n_taxa * (n_taxa - 1), products)
        return np.hstack([ratio(sums, n_taxa), pairs * np.where(first == second, 1, np.sqrt(2))])

    def _embed(self, traits: Floats) -> Floats:
        """Give each taxon coordinates whose dot products are the kernel (Nyström's method).

        A taxon with gaps in its traits takes the mean of the combinations that fit it best.
        """
        centres = self.space_.combinations

        def kernel(points: Floats) -> Floats:
            return np.exp(-trait_distances(points, centres) / (2 * self.width**2))

        among_centres = kernel(centres)
        variances, axes = np.linalg.eigh(among_centres)
        whitening = axes / np.sqrt(variances.clip(0) + _JITTER) @ axes.T
        has_gaps = np.isnan(traits).any(axis=1, keepdims=True)
        filled = self.space_.membership(traits) @ among_centres
        return np.where(has_gaps, filled, kernel(self.space_.place(traits))) @ whitening


@storable("climate.taxon-ridge")
class TaxonRidge(CommunityRegressor):
    """The mean of a value for each taxon present, with the values fitted together.

    The estimate is ``mean_a b_a`` over the taxa a. Weighted averaging takes each taxon's optimum
    for its value; ridge regression (Hoerl and Kennard 1970) corrects the 300 commonest for the
    company that they keep.

    Parameters
    ----------
    penalty, random_state
        As in `TraitKernel`.

    Examples
    --------
    >>> model = TaxonRidge().fit([[1, 0], [0, 1]], [1800, 400])
    >>> model.predict([[1, 1]]).round().tolist()
    [1100.0]
    """

    path_parameter = "penalty"
    ignores_length = True

    def __init__(self, penalty: float = 0.001, random_state: int = 0):
        self.penalty = penalty
        self.random_state = random_state

    def _fit(self, lists: Lists, y: Floats) -> None:
        totals = lists.sum(axis=0)
        self.seen_ = totals > 0
        self.named_ = np.argsort(-totals, kind="stable")[:_MOST_NAMED_TAXA]
        self.optima_ = ratio(ratio(lists.T @ (y - y.mean()), totals), y.std())
        self.ridge_ = _fit_whole_and_thinned(lists, y, self._features, self.random_state)

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        return self.ridge_.predict(self._features(lists), values)

    def _features(self, lists: Lists) -> Floats:
        known = shares((lists * self.seen_).tocsr(), 1)
        return np.column_stack([known @ self.optima_, known[:, self.named_].toarray()])


def _fit_whole_and_thinned(
    lists: Lists, y: Floats, describe: Callable[[Lists], Floats], seed: int
) -> RidgePath:
    """Fit to thinned copies too, so that the estimate hangs on no single taxon."""
    rng = np.random.default_rng(seed)
    filled = np.flatnonzero(lengths(lists) > 0)
    rows = np.sort(rng.permutation(filled)[:_MOST_LISTS])
    copies = -(-_FEWEST_LISTS // len(rows))
    again, weights = np.tile(rows, copies), even_weights(y)
    features = np.vstack([describe(lists[rows]), describe(part_of(lists[again], rng))])
    weights = np.append(
        (1 - _THINNED_WEIGHT) * weights[rows], _THINNED_WEIGHT / copies * weights[again]
    )
    return RidgePath.fit(features, np.append(y[rows], y[again]), weights)

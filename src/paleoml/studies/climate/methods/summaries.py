"""Ways to describe a community by the traits of its taxa, whatever their names."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.methods.lists import Floats, Lists, Rows, as_lists, lengths, ratio

MOST_COMBINATIONS = 24


@storable("climate.trait-space")
@dataclass
class TraitSpace:
    """A common scale for traits, and the combinations of them that living taxa show.

    Each trait becomes its standardised rank among the living taxa, so that body mass and a
    yes-or-no trait count alike. `combinations` are on that scale. With more than 24 distinct
    ones, they are the centres of 24 clusters.
    """

    levels: list[Floats]
    scores: list[Floats]
    combinations: Floats

    @classmethod
    def of(cls, traits: Floats) -> "TraitSpace":
        """Learn the space from taxa by traits, with NaN for what is not known."""
        # A search asks for the same space in most of its fits.
        return _learned_space(traits.astype(float).tobytes(), traits.shape)

    def place(self, traits: Floats) -> Floats:
        """Put taxa on the common scale."""
        columns = zip(traits.T, self.levels, self.scores, strict=True)
        return np.where(np.isnan(traits), np.nan, np.column_stack([np.interp(*c) for c in columns]))

    def beyond(self, traits: Floats) -> np.ndarray:
        """Mark the taxa with a trait outside the range of the living ones."""
        low, high = np.array([levels[[0, -1]] for levels in self.levels]).T
        return ((traits < low) | (traits > high)).any(axis=1)

    def membership(self, traits: Floats) -> Lists:
        """Give each taxon to its nearest combination, or in equal parts to several."""
        distances = trait_distances(self.place(traits), self.combinations)
        nearest = np.isfinite(distances) & (distances <= distances.min(axis=1)[:, None] + 1e-9)
        return as_lists(ratio(nearest, nearest.sum(axis=1, keepdims=True)))

    def summarise(self, lists: Lists, traits: Floats, summaries: str, counts: bool) -> Floats:
        """Describe each list by `summaries`, such as ``mean+spread``.

        With `counts`, the number of taxa is added, in all and for each combination.
        """
        points, wanted = self.place(traits), summaries.split("+")
        size = lengths(lists)[:, None]
        means = community_means(lists, points)
        parts = [size] if counts else []
        if "mean" in wanted:
            parts.append(means)
        if "spread" in wanted:
            parts.append(np.sqrt((community_means(lists, points**2) - means**2).round(9).clip(0)))
        if "extremes" in wanted:
            parts += [_extreme(lists, points, np.fmin), _extreme(lists, points, np.fmax)]
        if "combinations" in wanted:
            members = (lists @ self.membership(traits)).toarray()
            parts += [ratio(members, size), members] if counts else [ratio(members, size)]
        return np.hstack(parts).round(9)


def has_traits(traits: Floats) -> np.ndarray:
    """Mark the taxa with at least half of the traits known."""
    return np.isfinite(traits).sum(axis=1) >= max(1, traits.shape[1] / 2)


def community_means(lists: Lists, traits: Floats, otherwise: Floats | float = 0.0) -> Floats:
    """Average each trait over the taxa for which it is known."""
    return ratio(lists @ np.nan_to_num(traits), lists @ np.isfinite(traits), otherwise)


def trait_distances(points: Floats, others: Floats) -> Floats:
    """Give the mean squared difference over the traits known for both; infinity with none."""
    (a, has_a), (b, has_b) = ((np.nan_to_num(p), 1.0 * np.isfinite(p)) for p in (points, others))
    squares = a**2 @ has_b.T + has_a @ (b**2).T - 2 * a @ b.T
    return ratio(squares.clip(0), has_a @ has_b.T, np.inf).round(9)


def most_alike(
    traits: Floats, living: Floats, frequency: Floats, *, skip_self: bool = False
) -> Rows:
    """Infer relatives: the living taxon nearest in traits, and the most widespread of equals.

    Taxa without traits get -1. `skip_self` is for when `traits` are those of the living taxa.
    """
    space = TraitSpace.of(living)
    order = np.argsort(-frequency, kind="stable")
    order = order[has_traits(living)[order]]
    relatives = np.full(len(traits), -1)
    others, wanted = space.place(living[order]), np.flatnonzero(has_traits(traits))
    for rows in np.array_split(wanted, len(wanted) // 500 + 1):
        distances = trait_distances(space.place(traits[rows]), others)
        if skip_self:
            distances[rows[:, None] == order] = np.inf
        relatives[rows] = order[distances.argmin(axis=1)]
    return relatives


@lru_cache(maxsize=8)
def _learned_space(content: bytes, shape: tuple[int, ...]) -> TraitSpace:
    traits = np.frombuffer(content).reshape(shape)
    scales = [_rank_scale(values) for values in traits.T]
    space = TraitSpace([levels for levels, _ in scales], [scores for _, scores in scales], traits)
    points = np.nan_to_num(space.place(traits[has_traits(traits)]))
    space.combinations = _centres(points) if len(points) else np.zeros((1, len(scales)))
    return space


def _rank_scale(values: Floats) -> tuple[Floats, Floats]:
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) < 2:
        return np.resize(levels, 1), np.zeros(1)
    ranks = counts.cumsum() - counts / 2 - counts.sum() / 2
    return levels, ranks / np.sqrt(np.average(ranks**2, weights=counts))


def _centres(points: Floats) -> Floats:
    distinct = np.unique(points, axis=0)
    if len(distinct) <= MOST_COMBINATIONS:
        return distinct
    from scipy.cluster.hierarchy import fcluster, ward

    sample = distinct[:: len(distinct) // 3000 + 1]
    labels = fcluster(ward(sample), MOST_COMBINATIONS, "maxclust")
    return np.array([sample[labels == label].mean(axis=0) for label in np.unique(labels)])


def _extreme(lists: Lists, points: Floats, pick: np.ufunc) -> Floats:
    filled = np.diff(lists.indptr) > 0
    extremes = np.zeros((lists.shape[0], points.shape[1]))
    for column, values in zip(extremes.T, points.T, strict=True):
        column[filled] = pick.reduceat(values[lists.indices], lists.indptr[:-1][filled])
    return np.nan_to_num(extremes)

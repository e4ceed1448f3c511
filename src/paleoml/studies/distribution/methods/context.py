"""A recommender that knows when and where each site is: the paper's open problem."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from paleoml.bundle.storage import storable
from paleoml.studies.distribution.methods.assemblages import EMPTIED_WEIGHT, N_PARTS, Assemblages
from paleoml.studies.distribution.methods.item_item import ItemToItem
from paleoml.studies.distribution.methods.neighbours import Nearest, Neighbourhood, near_scales
from paleoml.studies.distribution.methods.recommender import Recommender

# The weights stop changing once they are learned from about this many sites and hidden finds.
_LEARNING_SITES = 1_000
_ENOUGH_HIDDEN = 2_000
_ABSENCES_PER_HIDDEN = 15
# Real gaps lie at the ends of ranges and among rare taxa more often than records hidden at random
# do. These weights favour both, for about half a point of overall recall on four fossil tables.
_RANGE_END_WEIGHT = 2.5
_RARITY_POWER = 0.15
_SHARE_FLOOR = 1e-4


@storable("distribution.evidence")
class Evidence:
    """What the recorded sites suggest about each taxon at a site."""

    def __init__(self, sites: Assemblages, scales: np.ndarray, neighbours: int):
        self.neighbourhood = Neighbourhood(sites, scales, neighbours)
        self.item_to_item = ItemToItem().fit(sites)
        self.log_occupancy = np.log(sites.occupancy + 0.5).astype(np.float32)
        context, counts = self.neighbourhood.context, sites.occupancy[:, None]
        ranges = replace(sites, ages=context[:, :2]).middle_age_ranges()
        self.age_ranges = np.nan_to_num(ranges, nan=context[:, :2].mean()).T.astype(np.float32)
        squares = sites.presence.T @ context.astype(float) ** 2
        squares = np.maximum(squares - counts * self.neighbourhood.taxon_context**2, 0)
        # A taxon with one find is taken to be as widespread as near sites are apart.
        spreads = (np.add.reduceat(squares, [0, 2], axis=1) + 2) / (counts + 1)
        self.spreads = spreads.T.astype(np.float32)

    def lines(self, sites: Assemblages, nearest: Nearest) -> Iterator[np.ndarray]:
        """Yield each line of evidence, as an array that broadcasts to sites by taxa."""
        shares = self.neighbourhood.shares(sites, nearest)
        shares /= _SHARE_FLOOR
        shares += 1
        yield from np.log(shares, out=shares).transpose(2, 0, 1)
        yield self.item_to_item.transform(sites)
        yield self.log_occupancy[None, :]
        yield np.log(sites.richness + 0.5, dtype=np.float32)[:, None]
        context = self.neighbourhood.locate(sites)
        beyond = self.beyond_range(context[:, None], slice(None))
        yield beyond / (1 + np.abs(beyond))
        for axes, spread in zip((slice(0, 2), slice(2, 5)), self.spreads, strict=True):
            centres = self.neighbourhood.taxon_context[:, axes]
            squares = cdist(context[:, axes], centres, "sqeuclidean").astype(np.float32)
            yield np.log(1 + squares / spread)
            yield np.log(spread)[None, :]

    def beyond_range(self, context: np.ndarray, taxa: slice | np.ndarray) -> np.ndarray:
        """Give how far sites' ages lie outside the taxa's ranges. Inside, it is negative."""
        age, (oldest, youngest) = context[..., :2].mean(axis=-1), self.age_ranges[:, taxa]
        return np.maximum(age - oldest, youngest - age)


@storable("distribution.context")
class ContextModel(Recommender):
    r"""Weigh what neighbours in age, place and fauna record, with co-occurrence and ranges.

    The score is :math:`1 / (1 + e^{-w \cdot f})`, where :math:`f` holds a taxon's share of the
    neighbouring sites' records under five kernels, its `ItemToItem` score, its commonness, the
    site's richness, and the site's distance from the taxon's range in age and place. A logistic
    regression learns :math:`w` by finding occurrences that are hidden from :math:`f`, a tenth at
    a time. Sites need have neither ages nor positions.

    Parameters
    ----------
    neighbours : int
        How many of the nearest sites are consulted.
    seed : int
        The seed for choosing what to hide.

    References
    ----------
    Žliobaitė, I. (2021). Recommender systems meet species distribution modelling. CEUR Workshop
    Proceedings 2955. Its last section proposes such a model.

    Examples
    --------
    Ten taxa replace one another through time, and the first one is missed at the second site:

    >>> age = np.linspace(0, 12, 60)
    >>> finds = (np.abs(age[:, None] - np.arange(10)) < 2).astype(float)
    >>> finds[1, 0] = 0
    >>> ages = np.column_stack([age, age])
    >>> scores = ContextModel().fit_transform(finds, ages=ages)
    >>> bool(scores[1, 0] > scores[1, 9])
    True
    """

    def __init__(self, neighbours: int = 100, seed: int = 0):
        self.neighbours = neighbours
        self.seed = seed

    def _fit(self, sites: Assemblages) -> None:
        """Learn the weights, then gather the evidence from all the occurrences."""
        from sklearn.linear_model import LogisticRegression

        scales = near_scales(sites)
        lines, hidden, weights, kept_share = self._examples(sites, scales)
        self.evidence_ = Evidence(sites, scales, self.neighbours)
        if hidden.all() or not hidden.any():
            self.weights_, self.intercept_ = np.zeros(lines.shape[1], dtype=np.float32), 0.0
            return
        centre, spread = lines.mean(axis=0), lines.std(axis=0) + 1e-6
        regression = LogisticRegression(C=0.1, solver="newton-cholesky")
        regression.fit((lines - centre) / spread, hidden, weights)
        self.weights_ = (regression.coef_[0] / spread).astype(np.float32)
        # Undo the thinning of absences, and the hiding of only one presence in `N_PARTS`.
        offset = np.log(kept_share * N_PARTS)
        self.intercept_ = float(regression.intercept_[0] - centre @ self.weights_ + offset)

    def _score(self, sites: Assemblages) -> np.ndarray:
        """Score sites by taxa, from 0 to 1."""
        log_odds = np.full(sites.certainty.shape, self.intercept_, dtype=np.float32)
        lines = self.evidence_.lines(sites, self.evidence_.neighbourhood.nearest(sites))
        for weight, line in zip(self.weights_, lines, strict=True):
            log_odds += weight * line
        return expit(log_odds, out=log_odds)

    def _examples(
        self, sites: Assemblages, scales: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Gather the evidence on hidden occurrences and on a share of the absences."""
        rng = np.random.default_rng(self.seed)
        parts, rows = sites.parts(self.seed), sites.sample(_LEARNING_SITES, self.seed)
        recorded = sites.presence[rows].toarray() > 0
        per_part = max(recorded.sum(), 1) / N_PARTS
        kept_share = min(1.0, _ABSENCES_PER_HIDDEN * max(per_part, 100) / max((~recorded).sum(), 1))
        lines, hidden, weights, favours, points = [], [], [], [], np.empty(0)
        for part in range(int(min(np.ceil(_ENOUGH_HIDDEN / per_part), N_PARTS))):
            visible = sites.without(parts == part)
            evidence, asked = Evidence(visible, scales, self.neighbours), visible[rows]
            # Where ages and positions are known, what is hidden changes no site's neighbours.
            if not np.array_equal(points, evidence.neighbourhood.points):
                points = evidence.neighbourhood.points
                nearest = evidence.neighbourhood.nearest(asked)
            wanted = recorded | (rng.random(recorded.shape, dtype=np.float32) < kept_share)
            wanted[asked.cells] = False
            cells = np.nonzero(wanted)
            found = (np.broadcast_to(line, wanted.shape) for line in evidence.lines(asked, nearest))
            lines.append(np.column_stack([line[cells] for line in found]))
            hidden.append(recorded[cells])
            emptied = (asked.richness[cells[0]] == 0) | (visible.occupancy[cells[1]] == 0)
            context = evidence.neighbourhood.locate(asked)[cells[0]]
            is_end = evidence.beyond_range(context, cells[1]) > 0
            weights.append(np.where(emptied, EMPTIED_WEIGHT, 1))
            favours.append(
                np.where(is_end, _RANGE_END_WEIGHT, 1)
                * (visible.occupancy[cells[1]] + 0.5) ** -_RARITY_POWER
            )
        is_hidden, weight, favour = np.hstack(hidden), np.hstack(weights), np.hstack(favours)
        if is_hidden.any():
            weight[is_hidden] *= favour[is_hidden] / np.average(
                favour[is_hidden], weights=weight[is_hidden]
            )
        return np.vstack(lines, dtype=float), is_hidden, weight, kept_share

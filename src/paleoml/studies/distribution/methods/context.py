"""A recommender that knows when and where each site is: the paper's open problem."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.special import expit

from paleoml.bundle.storage import storable
from paleoml.studies.distribution.assemblages import EMPTIED_WEIGHT, N_PARTS, Assemblages
from paleoml.studies.distribution.methods.cooccurrence import ItemToItem
from paleoml.studies.distribution.methods.neighbours import Neighbourhood, near_scales

_LESSON_SITES = 1_000
_ENOUGH_HIDDEN = 2_000
_ABSENCES_PER_HIDDEN = 15
_SHARE_FLOOR = 1e-4


@storable("distribution.evidence")
class Evidence:
    """What the recorded sites suggest about each taxon at a site."""

    def __init__(self, sites: Assemblages, scales: np.ndarray, neighbours: int):
        self.neighbourhood = Neighbourhood(sites, scales, neighbours)
        self.item_to_item = ItemToItem().fit(sites)
        self.log_occupancy = np.log(sites.occupancy + 0.5).astype(np.float32)
        ages = self.neighbourhood.context[:, :2].mean(axis=1, keepdims=True).repeat(2, axis=1)
        ranges = Assemblages(sites.certainty, sites.lonlat, ages, sites.own).age_ranges()
        self.age_ranges = np.nan_to_num(ranges, nan=ages.mean()).T.astype(np.float32)

    def lines(self, sites: Assemblages) -> Iterator[np.ndarray]:
        """Yield each line of evidence, as an array that broadcasts to sites by taxa."""
        for shares in self.neighbourhood.shares(sites):
            shares.data = np.log1p(shares.data / np.float32(_SHARE_FLOOR))
            yield shares.toarray()
        yield self.item_to_item.predict(sites)
        yield self.log_occupancy[None, :]
        yield np.log(sites.richness + 0.5, dtype=np.float32)[:, None]
        age = self.neighbourhood.locate(sites)[:, :2].mean(axis=1, keepdims=True)
        beyond = np.maximum(age - self.age_ranges[0], self.age_ranges[1] - age)
        yield beyond / (1 + np.abs(beyond))


@storable("distribution.context")
class ContextModel:
    """Weigh what neighbours in age, place and fauna record, with co-occurrence and age ranges.

    The weights are those of a logistic regression that learns to find occurrences hidden from
    the evidence, a tenth at a time. Sites need have neither ages nor positions.

    Parameters
    ----------
    neighbours
        How many of the nearest sites are consulted.
    """

    def __init__(self, neighbours: int = 100, seed: int = 0):
        self.neighbours = neighbours
        self.seed = seed

    def fit(self, sites: Assemblages) -> Self:
        """Learn the weights, then gather the evidence from all the occurrences."""
        from sklearn.linear_model import LogisticRegression

        scales = near_scales(sites)
        lines, hidden, weights, kept_share = self._lessons(sites, scales)
        centre, spread = lines.mean(axis=0), lines.std(axis=0) + 1e-6
        regression = LogisticRegression(C=0.1, solver="newton-cholesky")
        regression.fit((lines - centre) / spread, hidden, weights)
        self.weights_ = (regression.coef_[0] / spread).astype(np.float32)
        # Undo the thinning of absences, and the hiding of only one presence in `N_PARTS`.
        offset = np.log(kept_share * N_PARTS)
        self.intercept_ = float(regression.intercept_[0] - centre @ self.weights_ + offset)
        self.evidence_ = Evidence(sites, scales, self.neighbours)
        return self

    def predict(self, sites: Assemblages) -> np.ndarray:
        """Score sites by taxa, from 0 to 1."""
        log_odds = np.full(sites.certainty.shape, self.intercept_, dtype=np.float32)
        for weight, line in zip(self.weights_, self.evidence_.lines(sites), strict=True):
            log_odds += weight * line
        return expit(log_odds, out=log_odds)

    def _lessons(
        self, sites: Assemblages, scales: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Gather the evidence on hidden occurrences and on a share of the absences."""
        rng = np.random.default_rng(self.seed)
        parts, rows = sites.parts(self.seed), sites.sample(_LESSON_SITES, self.seed)
        recorded = sites.presence[rows].toarray() > 0
        per_part = max(recorded.sum(), 1) / N_PARTS
        kept_share = min(1.0, _ABSENCES_PER_HIDDEN * max(per_part, 100) / max((~recorded).sum(), 1))
        lines, hidden, weights = [], [], []
        for part in range(int(min(np.ceil(_ENOUGH_HIDDEN / per_part), N_PARTS))):
            visible = sites.without(parts == part)
            evidence, asked = Evidence(visible, scales, self.neighbours), visible[rows]
            wanted = recorded | (rng.random(recorded.shape, dtype=np.float32) < kept_share)
            wanted[asked.cells] = False
            cells = np.nonzero(wanted)
            found = [np.broadcast_to(line, wanted.shape)[cells] for line in evidence.lines(asked)]
            lines.append(np.column_stack(found))
            hidden.append(recorded[cells])
            emptied = (asked.richness[cells[0]] == 0) | (visible.occupancy[cells[1]] == 0)
            weights.append(np.where(emptied, EMPTIED_WEIGHT, 1))
        return np.vstack(lines, dtype=float), np.hstack(hidden), np.hstack(weights), kept_share

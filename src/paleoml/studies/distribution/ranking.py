"""Hide occurrences, and see how high a model ranks them among a site's unrecorded taxa."""

from dataclasses import dataclass

import numpy as np

from paleoml.studies.distribution.assemblages import (
    N_PARTS,
    PRESENT_SCORE,
    Assemblages,
    Recommender,
    outside_range,
)

TOP = 10

_ENOUGH_HIDDEN = 2_500
_MOST_SCORED_SITES = 2_000


@dataclass
class Folds:
    """Each occurrence's part, how many parts are hidden in turn, and the sites that are scored."""

    parts: np.ndarray
    count: int
    rows: np.ndarray

    @classmethod
    def of(cls, sites: Assemblages, seed: int, count: int | None = None) -> "Folds":
        """Deal the occurrences into tenths. By default, enough tenths to score 2,500 of them."""
        enough = np.ceil(_ENOUGH_HIDDEN * N_PARTS / sites.certainty.nnz)
        count = count or int(np.clip(enough, 3, N_PARTS))
        return cls(sites.parts(seed), count, sites.sample(_MOST_SCORED_SITES, seed))


class Round:
    """The table with some parts hidden, and where those lie among the scored sites."""

    def __init__(self, sites: Assemblages, folds: Folds, hidden_parts: list[int]):
        hidden = np.isin(folds.parts, hidden_parts)
        self.visible = sites.without(hidden)
        self.scored = self.visible[folds.rows]
        rows, columns = sites.cells
        asked = hidden & np.isin(rows, folds.rows)
        self.rows, self.columns = np.searchsorted(folds.rows, rows[asked]), columns[asked]
        self.parts = folds.parts[asked]
        self.ranges = self.visible.age_ranges()
        self.unseen = self.visible.occupancy == 0

    def assess(
        self, model: Recommender, by_age: bool = False
    ) -> tuple[dict[str, np.ndarray], float]:
        """Measure a model fitted to `visible` on each hidden occurrence; give its additions too."""
        found, added = [], 0
        for block in self.scored.blocks():
            some = self.scored[block]
            scores = model.predict(some)
            # That a taxon has a column but no record would give the hidden one away.
            scores[:, self.unseen] = np.finfo(np.float32).min
            scores[some.cells] = -np.inf
            added += int(np.count_nonzero(scores >= PRESENT_SCORE))
            run = slice(*np.searchsorted(self.rows, [block.start, block.stop]))
            rows, columns = self.rows[run] - block.start, self.columns[run]
            rivals = scores[rows]
            found.append(rank_measures(rivals, columns))
            if by_age:
                possible = ~outside_range(some.ages[rows, None], self.ranges)
                found[-1]["auc_in_range"] = _share_beaten(rivals, columns, possible)
        measures = {name: np.concatenate([one[name] for one in found]) for name in found[0]}
        return measures, added / max(self.scored.certainty.nnz, 1)


def rank_measures(scores: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
    """Rank one column in each row. Ties are broken at random, in expectation.

    >>> rank_measures(np.zeros((1, 40)), np.array([0]))["recall_at_10"]
    array([0.25])
    """
    own = scores[np.arange(len(scores)), columns, None]
    above, level = (np.count_nonzero(test, axis=1) for test in (scores > own, scores == own))
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, scores.shape[1] + 1)))
    return {
        "recall_at_10": np.clip((TOP - above) / level, 0, 1),
        "reciprocal_rank": (harmonic[above + level] - harmonic[above]) / level,
    }


def _share_beaten(scores: np.ndarray, columns: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Give the share of a site's unrecorded `rivals` that each hidden occurrence outscores."""
    own = scores[np.arange(len(scores)), columns, None]
    rivals = rivals & np.isfinite(scores)
    rivals[np.arange(len(scores)), columns] = False
    beaten = (rivals & (scores < own)).sum(axis=1) + (rivals & (scores == own)).sum(axis=1) / 2
    return np.divide(
        beaten, rivals.sum(axis=1), out=np.full(len(own), 0.5), where=rivals.any(axis=1)
    )

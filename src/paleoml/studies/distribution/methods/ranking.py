"""Hide occurrences, and see how high a model ranks them among a site's unrecorded taxa."""

import numpy as np
import pandas as pd

from paleoml.modelling.folds import Fold
from paleoml.studies.distribution.methods.assemblages import N_PARTS, Assemblages, outside_range
from paleoml.studies.distribution.methods.recommender import PRESENT_SCORE, Recommender

TOP = 10
RARE_SITES = 8
"""A taxon with no more sites than this is rare. About a third of fossil genera are."""
MEASURES = ["recall_at_10", "reciprocal_rank", "auc_in_range", "added_share"]

# With this many hidden occurrences, recall has a standard error under 0.01.
_ENOUGH_HIDDEN = 2_500
_MOST_SCORED_SITES = 2_000


def occurrence_folds(sites: Assemblages, seed: int, count: int | None = None) -> list[Fold]:
    """Hide tenths of the occurrences in turn: `count` of them, or enough to hide 2,500."""
    enough = np.ceil(_ENOUGH_HIDDEN * N_PARTS / sites.certainty.nnz)
    parts = sites.parts(seed)
    return [
        Fold(np.flatnonzero(parts != part), np.flatnonzero(parts == part))
        for part in range(count or int(np.clip(enough, 3, N_PARTS)))
    ]


def scored_sites(sites: Assemblages, seed: int) -> np.ndarray:
    """Choose the sites at which ranks are measured: all, or a sample of a large table."""
    return sites.sample(_MOST_SCORED_SITES, seed)


class HiddenOccurrences:
    """A table with some occurrences hidden, ready to test any model that is fitted to `visible`.

    `cases` describes those at the `scored` sites: ``row`` is the position in `Assemblages.cells`.
    """

    def __init__(self, sites: Assemblages, hidden: np.ndarray, scored: np.ndarray):
        self.visible = sites.without(hidden)
        self.scored = self.visible[scored]
        rows, columns = sites.cells
        asked = hidden[np.isin(rows[hidden], scored)]
        self.rows, self.columns = np.searchsorted(scored, rows[asked]), columns[asked]
        self.ranges = self.visible.age_ranges()
        self.unseen = self.visible.occupancy == 0
        age, ends = sites.ages[rows[asked]].mean(axis=1), self.visible.middle_age_ranges()
        self.cases = pd.DataFrame(
            {
                "row": asked,
                "site": rows[asked],
                "range_end": (age > ends[self.columns, 0]) | (age < ends[self.columns, 1]),
                "rare": (sites.occupancy[self.columns] <= RARE_SITES) & ~self.unseen[self.columns],
            }
        )

    def measure(self, model: Recommender, *, by_age: bool = False) -> np.ndarray:
        """Give each case its `MEASURES`. The last is the same for all."""
        measures, added = np.full((len(self.rows), len(MEASURES)), np.nan, dtype=np.float32), 0
        for block in self.scored.blocks():
            some = (
                self.scored[block] if block.stop < len(self.scored) or block.start else self.scored
            )
            scores = model.transform(some)
            # That a taxon has a column but no record would give the hidden one away.
            scores[:, self.unseen] = np.finfo(np.float32).min
            scores[some.cells] = -np.inf
            added += int(np.count_nonzero(scores >= PRESENT_SCORE))
            run = slice(*np.searchsorted(self.rows, [block.start, block.stop]))
            rows, columns = self.rows[run] - block.start, self.columns[run]
            rivals = scores[rows]
            measures[run, :2] = rank_measures(rivals, columns)
            if by_age:
                possible = ~outside_range(some.ages[rows, None], self.ranges)
                measures[run, 2] = _share_beaten(rivals, columns, possible)
        measures[:, 3] = added / max(self.scored.certainty.nnz, 1)
        return measures


def rank_measures(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Give the recall at 10 and the reciprocal rank of one column in each row.

    Ties are broken at random, in expectation.

    >>> float(rank_measures(np.zeros((1, 40)), np.array([0]))[0, 0])
    0.25
    """
    own = scores[np.arange(len(scores)), columns, None]
    above, level = (np.count_nonzero(test, axis=1) for test in (scores > own, scores == own))
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, scores.shape[1] + 1)))
    recall = np.clip((TOP - above) / level, 0, 1)
    return np.column_stack([recall, (harmonic[above + level] - harmonic[above]) / level])


def _share_beaten(scores: np.ndarray, columns: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Give the share of a site's unrecorded `rivals` that each hidden occurrence outscores."""
    own = scores[np.arange(len(scores)), columns, None]
    rivals = rivals & np.isfinite(scores)
    rivals[np.arange(len(scores)), columns] = False
    beaten = (rivals & (scores < own)).sum(axis=1) + (rivals & (scores == own)).sum(axis=1) / 2
    return np.divide(
        beaten, rivals.sum(axis=1), out=np.full(len(own), 0.5), where=rivals.any(axis=1)
    )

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
    With `by_age`, they are also compared with the absences inside each taxon's age range.
    """

    def __init__(
        self, sites: Assemblages, hidden: np.ndarray, scored: np.ndarray, *, by_age: bool = False
    ):
        self.visible = sites.without(hidden)
        self.unseen = np.flatnonzero(self.visible.occupancy == 0)
        asked = hidden[np.isin(sites.cells[0][hidden], scored)]
        rows, columns = (positions[asked] for positions in sites.cells)
        age, ends = sites.ages[rows].mean(axis=1), self.visible.middle_age_ranges()[columns]
        self.cases = pd.DataFrame(
            {
                "row": asked,
                "site": rows,
                "range_end": (age > ends[:, 0]) | (age < ends[:, 1]),
                "rare": (sites.occupancy[columns] <= RARE_SITES) & ~np.isin(columns, self.unseen),
            }
        )
        tested, rows = self.visible[scored], np.searchsorted(scored, rows)
        self.n_recorded, self.blocks = max(tested.certainty.nnz, 1), []
        for block in tested.blocks():
            some, run = tested[block], slice(*np.searchsorted(rows, [block.start, block.stop]))
            local, rivals = rows[run] - block.start, None
            if by_age:
                rivals = ~outside_range(some.ages[local, None], self.visible.age_ranges())
                rivals[some[local].cells] = False
                rivals[np.arange(len(local)), columns[run]] = False
            self.blocks.append((some, some.cells, run, local, columns[run], rivals))

    def measure(self, model: Recommender) -> np.ndarray:
        """Give each case its `MEASURES`. The last is the same for all."""
        measures, added = np.full((len(self.cases), len(MEASURES)), np.nan, dtype=np.float32), 0
        for some, recorded, run, rows, columns, rivals in self.blocks:
            scores = model.transform(some)
            # That a taxon has a column but no record would give the hidden one away.
            scores[:, self.unseen] = np.finfo(np.float32).min
            scores[recorded] = -np.inf
            added += int(np.count_nonzero(scores >= PRESENT_SCORE))
            scores = scores[rows]
            measures[run, :2] = rank_measures(scores, columns)
            if rivals is not None:
                measures[run, 2] = _share_beaten(scores, columns, rivals)
        measures[:, 3] = added / self.n_recorded
        return measures


def rank_measures(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Give the recall at 10 and the reciprocal rank of one column in each row.

    Ties are broken at random, in expectation.

    >>> float(rank_measures(np.zeros((1, 40)), np.array([0]))[0, 0])
    0.25
    """
    own = scores[np.arange(len(scores)), columns, None]
    above, level = _count(scores > own), _count(scores == own)
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, scores.shape[1] + 1)))
    recall = np.clip((TOP - above) / level, 0, 1)
    return np.column_stack([recall, (harmonic[above + level] - harmonic[above]) / level])


def _share_beaten(scores: np.ndarray, columns: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Give the share of a site's unrecorded `rivals` that each hidden occurrence outscores."""
    own, n_rivals = scores[np.arange(len(scores)), columns, None], _count(rivals)
    beaten = _count(rivals & (scores < own)) + _count(rivals & (scores == own)) / 2
    return np.divide(beaten, n_rivals, out=np.full(len(own), 0.5), where=n_rivals > 0)


def _count(marked: np.ndarray) -> np.ndarray:
    """Count the marks in each row, in half the time that `numpy.count_nonzero` takes."""
    return marked.sum(axis=1, dtype=np.int32)

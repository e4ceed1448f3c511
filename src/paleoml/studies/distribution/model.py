"""The saved model, and what it says about any sites."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.bundle.storage import storable
from paleoml.io.occurrences.ranks import RankChoice
from paleoml.modelling.calibration import IsotonicCalibration
from paleoml.studies.distribution import estimators  # noqa: F401 (loading needs their classes)
from paleoml.studies.distribution.methods.assemblages import N_PARTS, Assemblages, outside_range
from paleoml.studies.distribution.methods.outliers import Outliers
from paleoml.studies.distribution.methods.recommender import Recommender

MIN_SITES_TO_JUDGE = 3
"""A record is called suspicious only if its taxon has this many sites."""

# A record is unlike its fauna if it is a quarter as likely as a taxon drawn at random.
_SUSPICIOUS_LIFT = 0.25
# In the ranking, a record far from the others outweighs one that is merely unlikely.
_LEAST_EXCESS, _UNLIKELINESS_POWER = 0.3, 0.15
_COMPANIONS_NAMED = 3


@storable("distribution.model")
@dataclass
class DistributionModel:
    """A fitted recommender, with what it needs to explain and qualify its scores.

    Attributes
    ----------
    sites, site_ids, taxa, rank, columns, age_unit
        The training table, the user's own names for its columns, and the unit given for its ages.
    hidden_scores
        The score that each training occurrence got while it was hidden.
    threshold
        The score from which an unrecorded taxon is recommended.
    outliers
        The taxa's plausible ranges, against which records are judged.
    ok_level, sure_scores
        The probability that an ``ok`` answer must have, and the scores up to which an absence,
        and from which a recommendation, kept that promise on held-out cells.
    was_coarsened, has_exact_positions
        For a bundle of the first format, which stored exact positions: whether they were rounded
        as it was loaded, or kept.
    """

    recommender: Recommender
    sites: Assemblages
    site_ids: list[str]
    taxa: list[str]
    rank: RankChoice
    columns: dict[str, str]
    calibration: IsotonicCalibration
    hidden_scores: np.ndarray
    threshold: float
    outliers: Outliers
    age_unit: str = "auto"
    ok_level: float = 0.95
    sure_scores: tuple[float, float] = (np.inf, -np.inf)
    was_coarsened: bool = False
    has_exact_positions: bool = False
    ignore: tuple[str, ...] = ()

    def is_sure(
        self, scores: np.ndarray, probability: np.ndarray, recommended: np.ndarray
    ) -> np.ndarray:
        """Tell which unrecorded taxa are called present, or absent, surely enough to be ``ok``."""
        low, high = self.sure_scores
        present = (scores >= high) & (probability >= self.ok_level)
        absent = (scores <= low) & (1 - probability >= self.ok_level)
        return np.where(recommended, present, absent)

    def judge_records(self, sites: Assemblages) -> pd.DataFrame:
        """Give each occurrence its probability as if it were unrecorded, and any cause for doubt.

        ``cause`` is ``age``, ``place``, both, ``fauna`` or empty. ``unusualness`` ranks them.
        """
        rows, columns = sites.cells
        is_known = sites.own[rows] >= 0
        place = np.arange(len(rows)) - sites.certainty.indptr[rows]
        stored = self.sites.certainty.indptr[sites.own[rows[is_known]]] + place[is_known]
        known = self.outliers.training.iloc[stored].assign(hidden_score=self.hidden_scores[stored])
        new = self._judge_new(sites[sites.own < 0])
        order = np.argsort(np.argsort(~is_known, kind="stable"))
        table = pd.concat([known, new], ignore_index=True).iloc[order].reset_index(drop=True)

        table["probability"] = self.calibration(table["hidden_score"].to_numpy())
        lift = table["probability"] / (
            self.sites.certainty.nnz / (len(self.sites) * len(self.taxa))
        )
        by_age, by_place = table["age_excess"] > 1, table["place_excess"] > 1
        # Any record that extends a range is unlikely, so it is judged by the plausible range alone.
        by_fauna = (lift < _SUSPICIOUS_LIFT) & ~table["extends_range"]
        causes = {"age and place": by_age & by_place, "age": by_age, "place": by_place}
        cause = np.select([*causes.values(), by_fauna], [*causes, "fauna"], "")
        table["cause"] = np.where(self.sites.occupancy[columns] >= MIN_SITES_TO_JUDGE, cause, "")
        excess = table[["age_excess", "place_excess"]].max(axis=1).clip(lower=_LEAST_EXCESS)
        unusualness = excess * lift.clip(lower=1e-6) ** -_UNLIKELINESS_POWER
        return table.assign(suspicious=table["cause"] != "", unusualness=unusualness)

    def _judge_new(self, sites: Assemblages) -> pd.DataFrame:
        rows, columns = sites.cells
        parts = (np.arange(len(rows)) - sites.certainty.indptr[rows]) % N_PARTS
        scores = np.empty(len(rows), dtype=np.float32)
        for part in np.unique(parts):
            hidden = parts == part
            visible = sites.without(hidden)
            scores[hidden] = self.recommender.score_cells(visible, rows[hidden], columns[hidden])
        return self.outliers.measure_new(self.sites, sites).assign(hidden_score=scores)

    def outside_age_range(
        self, sites: Assemblages, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Tell which cells lie outside their taxon's age range in the training table."""
        return outside_range(sites.ages[rows], self.sites.age_ranges()[columns])

    def companions(self, sites: Assemblages, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Name, for each cell, the site's taxa that most often come with that cell's taxon.

        ``Gazella (12 of 30 sites)`` means that 12 of Gazella's 30 sites also have the taxon.
        """
        presence, occupancy = self.sites.presence, self.sites.occupancy
        by_taxon, lists = presence.T.tocsr(), sites.presence
        texts = np.full(len(rows), "", dtype=object)
        for taxon, cells in pd.Series(columns).groupby(columns).indices.items():
            found_at = by_taxon.indices[by_taxon.indptr[taxon] : by_taxon.indptr[taxon + 1]]
            shared = np.bincount(presence[found_at].indices, minlength=len(self.taxa))
            present = lists[rows[cells]]
            cell, other = np.repeat(cells, np.diff(present.indptr)), present.indices
            # Two more sites in the divisor keep "1 of 1" from outranking "18 of 20".
            order = np.lexsort((-shared[other] / (occupancy[other] + 2), cell))
            first = np.arange(len(cell)) - np.searchsorted(cell, cell) < _COMPANIONS_NAMED
            for at, companion in zip(
                cell[first].tolist(), other[order][first].tolist(), strict=True
            ):
                if shared[companion]:
                    counts = f"{shared[companion]} of {occupancy[companion]} sites"
                    named = f"{self.taxa[companion]} ({counts})"
                    texts[at] = f"{texts[at]}; {named}" if texts[at] else named
        return texts


def best_unrecorded(scores: np.ndarray, sites: Assemblages, count: int) -> np.ndarray:
    """Mark each site's `count` best-scoring unrecorded taxa."""
    open_scores = -scores
    open_scores[sites.cells] = np.inf
    count = min(count, sites.n_taxa)
    marked = np.zeros(scores.shape, dtype=bool)
    np.put_along_axis(
        marked, np.argpartition(open_scores, count - 1, axis=1)[:, :count], True, axis=1
    )
    marked[sites.cells] = False
    return marked

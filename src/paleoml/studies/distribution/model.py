"""The saved model, and what it says about any sites."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.bundle.storage import storable
from paleoml.io.occurrences.ranks import RankChoice
from paleoml.studies.distribution.assemblages import (
    N_PARTS,
    Assemblages,
    Recommender,
    outside_range,
    score_cells,
)
from paleoml.studies.distribution.calibration import Calibration
from paleoml.studies.distribution.methods import (  # noqa: F401 (loading needs their classes)
    context,
    cooccurrence,
    wmf,
)

MIN_SITES_TO_JUDGE = 3
"""A record is called suspicious only if its taxon has this many sites."""

_SUSPICIOUS_LIFT = 0.25
_COMPANIONS_NAMED = 3


@storable("distribution.model")
@dataclass
class DistributionModel:
    """A fitted recommender, with what it needs to explain and qualify its scores.

    Attributes
    ----------
    sites, site_ids, taxa, rank, columns
        The training table, and the user's own names for its columns.
    hidden_scores
        The score that each training occurrence got while it was hidden.
    threshold
        The score from which an unrecorded taxon is recommended.
    """

    recommender: Recommender
    sites: Assemblages
    site_ids: list[str]
    taxa: list[str]
    rank: RankChoice
    columns: dict[str, str]
    calibration: Calibration
    hidden_scores: np.ndarray
    threshold: float

    def judge_records(self, sites: Assemblages) -> pd.DataFrame:
        """Give each occurrence its probability as if it were unrecorded, and say if that is low."""
        rows, columns = sites.cells
        place = np.arange(len(rows)) - sites.certainty.indptr[rows]
        known, scores = sites.own[rows] >= 0, np.empty(len(rows), dtype=np.float32)
        scores[known] = self.hidden_scores[
            self.sites.certainty.indptr[sites.own[rows[known]]] + place[known]
        ]
        for part in np.unique(place[~known] % N_PARTS):
            hidden = ~known & (place % N_PARTS == part)
            scores[hidden] = score_cells(
                self.recommender, sites.without(hidden), rows[hidden], columns[hidden]
            )
        probability = self.calibration(scores)
        density = self.sites.certainty.nnz / (len(self.sites) * len(self.taxa))
        judged = self.sites.occupancy[columns] >= MIN_SITES_TO_JUDGE
        return pd.DataFrame(
            {
                "hidden_score": scores,
                "probability": probability,
                "suspicious": judged & (probability < _SUSPICIOUS_LIFT * density),
            }
        )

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
                    texts[at] += "; " * bool(texts[at]) + f"{self.taxa[companion]} ({counts})"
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

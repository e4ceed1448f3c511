"""The tables about single records: what is probably missing, and what looks wrong."""

from functools import partial

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.io.occurrences.reader import Occurrences
from paleoml.studies.distribution.assemblages import (
    PRESENT_SCORE,
    Assemblages,
    Recommender,
    outside_range,
)
from paleoml.studies.distribution.model import (
    MIN_SITES_TO_JUDGE,
    DistributionModel,
    best_unrecorded,
)

_LISTED_PER_SITE = 3


def leading_absences(recommender: Recommender, sites: Assemblages) -> pd.DataFrame:
    """List each site's best few unrecorded taxa, and all that are called present, best first."""
    task = partial(_leading_in_block, recommender, sites)
    found = pd.concat(parallel.run(task, list(sites.blocks()), "Missing taxa", threads=True))
    return found.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _leading_in_block(recommender: Recommender, sites: Assemblages, block: slice) -> pd.DataFrame:
    some = sites[block]
    scores = recommender.predict(some)
    wanted = best_unrecorded(scores, some, _LISTED_PER_SITE) | (scores >= PRESENT_SCORE)
    wanted[some.cells] = False
    rows, columns = np.nonzero(wanted)
    return pd.DataFrame(
        {"row": rows + block.start, "column": columns, "score": scores[rows, columns].astype(float)}
    )


def capacity_threshold(descending_scores: np.ndarray, most_added: int) -> float:
    """Give the least score, from `PRESENT_SCORE` up, that adds no more than `most_added` taxa.

    >>> round(capacity_threshold(np.array([0.9, 0.7, 0.7, 0.6]), most_added=2), 3)
    0.7
    """
    if len(descending_scores) <= most_added:
        return PRESENT_SCORE
    # The margin covers the rounding by which a score can differ between batches.
    return max(PRESENT_SCORE, float(descending_scores[most_added]) + 1e-6)


def cell_labels(found: Occurrences, rows: np.ndarray, columns: np.ndarray) -> pd.DataFrame:
    """Name cells by site, by the site's name where the file has both, and by taxon."""
    labels = {"site": found.sites.index.array.take(rows)}
    if (found.sites["name"] != found.sites.index).any():
        labels["site_name"] = found.sites["name"].array.take(rows)
    return pd.DataFrame(labels | {"taxon": pd.array(found.taxa, dtype="str").take(columns)})


def missing_taxa(
    model: DistributionModel, found: Occurrences, leading: pd.DataFrame
) -> pd.DataFrame:
    """Rank the unrecorded taxa that were most probably there."""
    rows, columns, scores = (leading[name].to_numpy() for name in ("row", "column", "score"))
    return cell_labels(found, rows, columns).assign(
        score=scores,
        probability=model.calibration(scores),
        recommended=scores >= model.threshold,
        outside_age_range=model.outside_age_range(model.sites, rows, columns),
        found_with=model.companions(model.sites, rows, columns),
    )


def suspicious_records(model: DistributionModel, found: Occurrences) -> pd.DataFrame:
    """Rank the records from least to most expected. Taxa with too few sites cannot be judged."""
    sites = model.sites
    rows, columns = sites.cells
    table = pd.concat(
        [cell_labels(found, rows, columns), model.judge_records(sites)], axis=1
    ).assign(
        outside_others_ages=outside_range(sites.ages[rows], _ranges_of_others(sites)),
        certainty=sites.certainty.data.astype(float).round(6),
        taxon_sites=sites.occupancy[columns],
        row=found.first_rows,
    )
    table = table[table["taxon_sites"] >= MIN_SITES_TO_JUDGE]
    return table.sort_values("hidden_score", kind="stable", ignore_index=True)


def _ranges_of_others(sites: Assemblages) -> np.ndarray:
    """Give, for each occurrence, its taxon's age range without it."""
    rows, columns = sites.cells
    ranges = sites.age_ranges()[columns]
    for end, sign in enumerate((1, -1)):
        ages = pd.Series(sign * sites.ages[rows, end])
        extreme = (ages.groupby(columns).rank(method="first", ascending=False) == 1).to_numpy()
        ranges[extreme, end] = sites.without(extreme).age_ranges()[columns[extreme], end]
    return ranges

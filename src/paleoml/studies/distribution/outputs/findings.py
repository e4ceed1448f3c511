"""The main tables: what is probably missing, what looks wrong, and the ranges."""

from functools import partial

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.io.occurrences.reader import Occurrences
from paleoml.modelling.guessing import NO_BETTER
from paleoml.studies.distribution.methods.assemblages import Assemblages, outside_range
from paleoml.studies.distribution.methods.ranges import plausible_ranges
from paleoml.studies.distribution.methods.recommender import PRESENT_SCORE, Recommender
from paleoml.studies.distribution.model import (
    MIN_SITES_TO_JUDGE,
    DistributionModel,
    best_unrecorded,
)
from paleoml.studies.distribution.predict import unrecorded_answers

_LISTED_PER_SITE = 3


def leading_absences(recommender: Recommender, sites: Assemblages) -> pd.DataFrame:
    """List each site's best few unrecorded taxa, and all that are called present, best first."""
    task = partial(_leading_in_block, recommender, sites)
    found = pd.concat(parallel.run(task, list(sites.blocks()), "Missing taxa", threads=True))
    return found.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _leading_in_block(recommender: Recommender, sites: Assemblages, block: slice) -> pd.DataFrame:
    some = sites[block]
    scores = recommender.transform(some)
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
    model: DistributionModel, found: Occurrences, leading: pd.DataFrame, beats_guessing: bool
) -> pd.DataFrame:
    """Rank the unrecorded taxa that were most probably there."""
    rows, columns, scores = (leading[name].to_numpy() for name in ("row", "column", "score"))
    answers = unrecorded_answers(model, model.sites, rows, columns, scores, model.sites.richness)
    answers = answers.astype({"status": "str", "reason": "str"})
    if not beats_guessing:
        answers = answers.assign(status="uncertain", reason=NO_BETTER)
    answers = answers.assign(found_with=model.companions(model.sites, rows, columns), score=scores)
    first = ["probability", "status", "recommended", "found_with", "reason"]
    return cell_labels(found, rows, columns).join(answers[[*first, "outside_age_range", "score"]])


def suspicious_records(
    model: DistributionModel, found: Occurrences, judged: pd.DataFrame
) -> pd.DataFrame:
    """Rank the records from the most unusual. Taxa with too few sites cannot be judged."""
    sites = model.sites
    rows, columns = sites.cells
    others = judged[["others_max_age_ma", "others_min_age_ma"]].to_numpy()
    table = cell_labels(found, rows, columns).assign(
        suspicious=judged["suspicious"],
        cause=judged["cause"],
        reason=_evidence(judged, sites.ages[rows]),
        probability=judged["probability"],
        hidden_score=judged["hidden_score"],
        outside_others_ages=outside_range(sites.ages[rows], others),
        certainty=sites.certainty.data.astype(float).round(6),
        taxon_sites=sites.occupancy[columns],
        row=found.first_rows,
    )
    order = np.lexsort((judged["hidden_score"], -judged["unusualness"], ~judged["suspicious"]))
    table = table.iloc[order]
    return table[table["taxon_sites"] >= MIN_SITES_TO_JUDGE].reset_index(drop=True)


def _evidence(judged: pd.DataFrame, ages: np.ndarray) -> list[str]:
    """Say in figures why each suspicious record is so."""
    reasons = [""] * len(judged)
    for at, record in judged[judged["suspicious"]].to_dict("index").items():
        parts = []
        if "age" in record["cause"]:
            parts.append(
                f"its age is {_span(*ages[at])}, and the taxon's other records lie in "
                f"{_span(record['others_max_age_ma'], record['others_min_age_ma'])}"
            )
        if "place" in record["cause"]:
            distance = round(record["nearest_other_km"], -1)
            parts.append(f"its place is {distance:,.0f} km from the taxon's nearest other record")
        reasons[at] = "; ".join(parts) or "the taxon is seldom found with this fauna"
    return reasons


def _span(oldest: float, youngest: float) -> str:
    return f"{oldest:.3g} Ma" if oldest == youngest else f"{oldest:.3g}–{youngest:.3g} Ma"


def ranges(model: DistributionModel, suspicious: np.ndarray) -> pd.DataFrame:
    """Give each taxon's recorded and plausible range, with its suspicious records and without."""
    sites, trusted = model.sites, model.sites.without(suspicious)
    table = pd.DataFrame({"taxon": model.taxa, "sites": sites.occupancy})
    table[["max_age_ma", "min_age_ma"]] = sites.age_ranges()
    table[["oldest_plausible_ma", "youngest_plausible_ma"]] = model.outliers.bounds
    names = [f"{name}_without_suspicious" for name in table.columns[2:]]
    table["suspicious_records"] = sites.occupancy - trusted.occupancy
    table[names] = np.hstack([trusted.age_ranges(), plausible_ranges(trusted)])
    return table

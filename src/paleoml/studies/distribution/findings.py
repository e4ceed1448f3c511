"""The tables about single records: what is missing, what looks wrong, and what `indet.` may be."""

from functools import partial

import numpy as np
import pandas as pd

from paleoml import parallel
from paleoml.io.occurrence_layouts import HIGHER_RANKS
from paleoml.io.occurrences import UNIDENTIFIED, Occurrences
from paleoml.names import parse_name
from paleoml.studies.distribution.assemblages import (
    PRESENT_SCORE,
    Assemblages,
    Recommender,
    outside_range,
    score_cells,
)
from paleoml.studies.distribution.data import assemblages_of
from paleoml.studies.distribution.model import (
    MIN_SITES_TO_JUDGE,
    DistributionModel,
    best_unrecorded,
)

_LISTED_PER_SITE = 3
_SUGGESTIONS = 3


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


def indeterminate_records(model: DistributionModel, selected: Occurrences) -> pd.DataFrame:
    """Suggest taxa for records such as ``Bovidae indet.``, from the members of that group."""
    found = selected.align(model.taxa)
    entries, members = found.entries, _members(found)
    vague = entries[(entries["reason"] == UNIDENTIFIED) & entries["site"].isin(found.sites.index)]
    groups = [
        _narrowest_group(record, members)
        for record in vague[["written", *HIGHER_RANKS]].to_dict("records")
    ]
    pairs = (
        vague[["row", "site", "written"]]
        .assign(
            group=groups,
            record=np.arange(len(vague)),
            column=[members.get(group, []) for group in groups],
        )
        .explode("column")
        .dropna(subset="column")
    )
    pairs["position"] = found.sites.index.get_indexer(pairs["site"].astype("str"))
    pairs = pairs.sort_values("position", kind="stable", ignore_index=True)
    rows, columns = pairs["position"].to_numpy(), pairs["column"].to_numpy(dtype=int)
    sites = assemblages_of(found)
    sites.own = pd.Index(model.site_ids).get_indexer(found.sites.index)
    scores = score_cells(model.recommender, sites, rows, columns)
    table = pd.concat(
        [pairs[["row", "written", "group", "record"]], cell_labels(found, rows, columns)], axis=1
    ).assign(
        score=scores,
        already_recorded=np.isin(
            rows * sites.n_taxa + columns, np.ravel_multi_index(sites.cells, sites.certainty.shape)
        ),
        outside_age_range=model.outside_age_range(sites, rows, columns),
    )
    table = table.sort_values(["record", "score"], ascending=[True, False], kind="stable")
    return table.groupby("record").head(_SUGGESTIONS).drop(columns="record")


def _members(found: Occurrences) -> dict[str, list[int]]:
    """List the taxa of each genus, subfamily, family and order."""
    named = found.entries[["taxon", *HIGHER_RANKS]].dropna(subset="taxon").drop_duplicates()
    members: dict[str, set[int]] = {}
    for column, (taxon, *groups) in zip(
        named["taxon"].array.codes.tolist(), named.to_numpy().tolist(), strict=True
    ):
        for group in filter(None, [parse_name(taxon).genus, *groups]):
            members.setdefault(group, set()).add(column)
    return {group: sorted(columns) for group, columns in members.items()}


def _narrowest_group(record: dict[str, str], members: dict[str, list[int]]) -> str:
    """Find the record's narrowest group that has members, going no wider than its family."""
    named = parse_name(record["written"])
    groups = [named.genus or named.name, record["subfamily"], record["family"] or record["order"]]
    return next((group for group in groups if group in members), "")

"""Suggest taxa for records such as ``Bovidae indet.``, from the members of that group."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from paleoml.io.occurrences.columns import HIGHER_RANKS
from paleoml.io.occurrences.reader import UNIDENTIFIED, Occurrences
from paleoml.io.values.names import parse_name
from paleoml.studies.distribution.inputs.data import assemblages_of
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.recommender import Recommender
from paleoml.studies.distribution.model import DistributionModel
from paleoml.studies.distribution.outputs.findings import cell_labels

_SUGGESTIONS = 3


def suggest_taxa(model: DistributionModel, selected: Occurrences) -> pd.DataFrame:
    """List, for each indeterminate record, the members of its group that best suit its site."""
    found = selected.align(model.taxa)
    entries, members, sites = found.entries, _members(found), assemblages_of(found)
    sites.own = pd.Index(model.site_ids).get_indexer(found.sites.index)
    vague = entries[(entries["reason"] == UNIDENTIFIED) & entries["site"].isin(found.sites.index)]
    described = vague[["written", *HIGHER_RANKS]].to_dict("records")
    vague = vague.assign(group=[_narrowest_group(record, members) for record in described])
    vague = vague[vague["group"] != ""]
    positions = found.sites.index.get_indexer(vague["site"].astype("str"))
    best = _best_members(model.recommender, sites[positions], [members[g] for g in vague["group"]])
    picks = pd.DataFrame(best, columns=["record", "column", "score", "already_recorded"])
    records, columns = (picks.pop(name).to_numpy(dtype=int) for name in ("record", "column"))
    asked = vague[["row", "written", "group"]].iloc[records].reset_index(drop=True)
    return pd.concat(
        [asked, cell_labels(found, positions[records], columns), picks], axis=1
    ).assign(outside_age_range=model.outside_age_range(sites, positions[records], columns))


def _best_members(
    recommender: Recommender, sites: Assemblages, groups: list[np.ndarray]
) -> Iterator[tuple[int, int, float, bool]]:
    """Yield the record, taxon, score and presence of each suggestion, given a site per record."""
    for block in sites.blocks():
        scores, recorded = recommender.transform(sites[block]), sites[block].presence.toarray() > 0
        for at, group in enumerate(groups[block]):
            for column in group[np.argsort(-scores[at, group], kind="stable")[:_SUGGESTIONS]]:
                yield block.start + at, column, scores[at, column], recorded[at, column]


def _members(found: Occurrences) -> dict[str, np.ndarray]:
    """List the taxa of each genus, subfamily, family and order."""
    named = found.entries[["taxon", *HIGHER_RANKS]].dropna(subset="taxon").drop_duplicates()
    members: dict[str, set[int]] = {}
    for column, (taxon, *groups) in zip(
        named["taxon"].array.codes.tolist(), named.to_numpy().tolist(), strict=True
    ):
        for group in filter(None, [parse_name(taxon).genus, *groups]):
            members.setdefault(group, set()).add(column)
    return {group: np.sort(list(columns)) for group, columns in members.items()}


def _narrowest_group(record: dict[str, str], members: dict[str, np.ndarray]) -> str:
    """Find the record's narrowest group that has members, going no wider than its family."""
    named = parse_name(record["written"])
    groups = [named.genus or named.name, record["subfamily"], record["family"] or record["order"]]
    return next((group for group in groups if group in members), "")

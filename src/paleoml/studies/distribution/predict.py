"""Score every known taxon at known or new sites, without refitting."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paleoml.core import limits, parallel
from paleoml.core.answers import Prediction
from paleoml.modelling.spatial import nearest_km
from paleoml.studies.distribution.config import PredictOptions
from paleoml.studies.distribution.inputs.data import (
    find_taxa,
)
from paleoml.studies.distribution.inputs.new_sites import read_sites, recognise, unknown_taxa_notes
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.context import ContextModel
from paleoml.studies.distribution.model import DistributionModel, best_unrecorded

COLUMNS: dict[str, type] = {
    "site": str,
    "taxon": str,
    "score": float,
    "observed": bool,
    "status": str,
    "reason": str,
    "probability": float,
    "recommended": bool,
    "suspicious": bool,
    "outside_age_range": bool,
    "found_with": str,
}

_EXPLAINED_PER_SITE = 5
_FAR_KM = 1_000
_NOTHING_KNOWN = "none of the site's taxa is known to the model"
_OUTSIDE = "outside the taxon's known age range"
_DOUBTS = {
    "": "",
    "likely": "probably missing, but not surely enough to publish",
    "possible": "not recommended, but it cannot be ruled out",
    "age": "recorded, but its age is beyond the taxon's plausible range",
    "place": "recorded, but its place is far from the taxon's other records",
    "age and place": "recorded, but its age and its place are far from the taxon's other records",
    "fauna": "recorded, but unlikely with this fauna",
}
HEADINGS = {
    "probability": "Probability of being recorded",
    "outside_age_range": "Outside its known ages",
    "found_with": "Often found with",
}


def predict(model: DistributionModel, source: Path, options: PredictOptions) -> Prediction:
    """Give a row per site and taxon. See the manual for the columns."""
    given, found = read_sites(model, source, options)
    wanted = np.zeros(len(model.taxa), dtype=bool)
    wanted[find_taxa(model.taxa, options.taxon, "--taxon") or slice(None)] = True
    per_site = min(int(wanted.sum()), options.top or len(model.taxa))
    remedy = "Ask for each site's best few taxa, as in --top 20, or split the table."
    limits.enforce("The answer", len(found.sites) * per_site, limits.ANSWER_ROWS, "rows", remedy)
    sites = recognise(model, found)
    table = _answers(model, sites, wanted, options.top, np.diff(given.certainty.indptr))
    table["site"] = found.sites.index.array.take(table["row"])
    table["taxon"] = pd.array(model.taxa, dtype="str").take(table["column"])
    rows, table = table["row"].to_numpy(), table[list(COLUMNS)]
    return Prediction(
        table,
        notes=unknown_taxa_notes(model, given, found),
        headings=HEADINGS,
        overview=partial(_overview, table),
        evidence=partial(_evidence, table, rows),
    )


def input_columns(model: DistributionModel) -> dict[str, type]:
    """Give the columns that a table of new rows may have, as the user named them."""
    numbers = ("certainty", "abundance", "lon", "lat", "max_age", "min_age", "age", "depth")
    kinds = {"site": str, "taxon": str, "interval": str} | dict.fromkeys(numbers, float)
    return {model.columns.get(role, role): kind for role, kind in kinds.items()}


def with_private_files(model: DistributionModel, folder: Path) -> DistributionModel:
    """Give a bundle of the first format back its exact positions, so that it answers as it did."""
    from paleoml.bundle.migrations.distribution import with_exact_positions

    return with_exact_positions(folder) if model.was_coarsened else model


def _overview(table: pd.DataFrame) -> Iterator[Any]:
    from paleoml.studies.distribution.outputs.sheets import missing_at_sites

    return missing_at_sites(table)


def _evidence(table: pd.DataFrame, rows: np.ndarray, row: int) -> Iterator[Any]:
    """Give each site one sheet, at its first answer. `rows` numbers the answers' sites."""
    from paleoml.studies.distribution.outputs.sheets import site_sheet

    if row == 0 or rows[row - 1] != rows[row]:
        own = table.iloc[row : np.searchsorted(rows, rows[row], "right")]
        yield from site_sheet(own, _EXPLAINED_PER_SITE)


def unrecorded_answers(
    model: DistributionModel,
    sites: Assemblages,
    rows: np.ndarray,
    columns: np.ndarray,
    scores: np.ndarray,
    n_given: np.ndarray,
) -> pd.DataFrame:
    """Answer for cells whose taxon is not recorded. `n_given` counts unknown taxa too."""
    table = _calls(model, sites, rows, columns, scores)
    return _with_verdicts(table, _site_doubts(model, sites, n_given), rows)


def _calls(
    model: DistributionModel,
    sites: Assemblages,
    rows: np.ndarray,
    columns: np.ndarray,
    scores: np.ndarray,
) -> pd.DataFrame:
    probability = model.calibration(scores)
    recommended = (scores >= model.threshold) & (sites.richness > 0)[rows]
    is_sure = model.is_sure(scores, probability, recommended)
    likely, possible = pd.Index(_DOUBTS).get_indexer(["likely", "possible"])
    return pd.DataFrame(
        {
            "probability": probability,
            "recommended": recommended,
            "outside_age_range": model.outside_age_range(sites, rows, columns),
            "doubt": np.where(is_sure, 0, np.where(recommended, likely, possible)).astype(np.int8),
        }
    )


def _answers(
    model: DistributionModel,
    sites: Assemblages,
    wanted: np.ndarray,
    top: int | None,
    n_given: np.ndarray,
) -> pd.DataFrame:
    task = partial(_score_block, model, sites, wanted, top)
    blocks = parallel.run(task, list(sites.blocks()), "Sites", threads=True)
    table = pd.concat(blocks, ignore_index=True)
    rows, columns, observed = (table[name].to_numpy() for name in ("row", "column", "observed"))
    table = table.join(_calls(model, sites, rows, columns, table["score"].to_numpy()))
    records = model.judge_records(sites)[wanted[sites.cells[1]]]
    table["recommended"] &= ~observed
    table["suspicious"] = False
    table.loc[observed, "suspicious"] = records["suspicious"].to_numpy()
    table.loc[observed, "probability"] = records["probability"].to_numpy()
    doubts = pd.Index(_DOUBTS).get_indexer(records["cause"])
    table.loc[observed, "doubt"] = doubts.astype(np.int8)
    explained = np.flatnonzero(table.pop("leading") | table["recommended"])
    found_with = np.full(len(table), "", dtype=object)
    found_with[explained] = model.companions(sites, rows[explained], columns[explained])
    table["found_with"] = pd.array(found_with, dtype="str")
    table = _with_verdicts(table, _site_doubts(model, sites, n_given), rows)
    table["probability"] = table["probability"].mask(table["status"] == "unknown")
    for name in ("status", "reason"):
        table[name] = table[name].cat.categories.array.take(table[name].array.codes)
    return table


def _score_block(
    model: DistributionModel, sites: Assemblages, wanted: np.ndarray, top: int | None, block: slice
) -> pd.DataFrame:
    some = sites[block]
    scores, observed = model.recommender.transform(some), some.presence.toarray() > 0
    scores[:, ~wanted] = -np.inf
    kept = np.broadcast_to(wanted, scores.shape)
    if top is not None:
        kept = kept & (observed | best_unrecorded(scores, some, top))
    leading = best_unrecorded(scores, some, _EXPLAINED_PER_SITE)
    rows, columns = np.nonzero(kept)
    return pd.DataFrame(
        {
            "row": rows + block.start,
            "column": columns,
            "score": scores[kept].astype(float),
            "observed": observed[kept],
            "leading": leading[kept],
        }
    )


def _site_doubts(model: DistributionModel, sites: Assemblages, n_given: np.ndarray) -> np.ndarray:
    """Give the gravest reason, if any, to distrust all of a site's scores."""
    undated, unplaced = (
        np.isnan(ours).any(axis=1)
        & np.isfinite(theirs).any()
        & isinstance(model.recommender, ContextModel)
        for ours, theirs in ((sites.ages, model.sites.ages), (sites.lonlat, model.sites.lonlat))
    )
    doubts = {
        _NOTHING_KNOWN: sites.richness == 0,
        "most of the site's taxa are unknown to the model": 2 * sites.richness < n_given,
        f"the site is over {_FAR_KM:,} km from every training site": _is_far(model.sites, sites),
        "the site has no age, so one was inferred from its taxa": undated,
        "the site has no position, so one was inferred from its taxa": unplaced,
        "the site has only one known taxon": sites.richness == 1,
    }
    return np.select(list(doubts.values()), list(doubts), "")


def _is_far(training: Assemblages, sites: Assemblages) -> np.ndarray:
    known, located = (np.isfinite(one.lonlat).all(axis=1) for one in (training, sites))
    far = np.zeros(len(sites), dtype=bool)
    if known.any() and located.any():
        far[located] = (
            nearest_km(sites.lonlat[located], training.lonlat[known], 1)[0].ravel() > _FAR_KM
        )
    return far


def _with_verdicts(table: pd.DataFrame, doubts: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
    """Join each site's doubt and each cell's own into a categorical status and reason."""
    site_reasons, site_codes = np.unique(doubts, return_inverse=True)
    parts = (site_reasons.tolist(), list(_DOUBTS.values()), ["", _OUTSIDE])
    reasons = ["; ".join(filter(None, words)) for words in product(*parts)]
    choices = site_codes[rows], table.pop("doubt"), table["outside_age_range"].astype(np.int8)
    codes = np.ravel_multi_index(choices, [len(part) for part in parts])
    statuses = [
        "unknown" if _NOTHING_KNOWN in reason else "uncertain" if reason else "ok"
        for reason in reasons
    ]
    return table.assign(
        status=pd.Categorical(statuses)[codes], reason=pd.Categorical(reasons)[codes]
    )

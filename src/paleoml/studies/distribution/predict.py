"""Score every known taxon at known or new sites, without refitting."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core import limits, parallel
from paleoml.core.results import Prediction
from paleoml.errors import PaleomlError, listed
from paleoml.io.occurrences.reader import (
    UNMATCHED,
    Occurrences,
    read_occurrences,
)
from paleoml.io.values.names import suggest_spellings
from paleoml.modelling.spatial import nearest_km
from paleoml.studies.distribution.assemblages import Assemblages
from paleoml.studies.distribution.config import PredictOptions
from paleoml.studies.distribution.inputs.data import assemblages_of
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


def predict(model: DistributionModel, source: Path, options: PredictOptions) -> Prediction:
    """Give a row per site and taxon. See the manual for the columns."""
    headers = model.columns | options.columns
    given = read_occurrences(
        source,
        rank=model.rank,
        columns=headers,
        sheet=options.sheet,
        options=options,
        known=model.taxa,
    )
    _refuse_impossible_places(given)
    found = given.align(model.taxa)
    per_site = min(len(model.taxa), options.top or len(model.taxa))
    remedy = "Ask for each site's best few taxa, as in --top 20, or split the table."
    limits.enforce("The answer", len(found.sites) * per_site, limits.ANSWER_ROWS, "rows", remedy)
    sites = _recognise(model, found)
    table = _score(model, sites, options.top)
    rows, columns = table.pop("row").to_numpy(), table.pop("column").to_numpy()
    doubts = _site_doubts(model, sites, np.diff(given.certainty.indptr))
    table = table.assign(
        site=found.sites.index.array.take(rows),
        taxon=pd.array(model.taxa, dtype="str").take(columns),
        **_verdicts(table, doubts, rows),
    )
    return Prediction(table[list(COLUMNS)], notes=_notes(model, given, found))


def _refuse_impossible_places(given: Occurrences) -> None:
    places = given.places
    for bad, problem in (
        (places["lon"].abs() > 180, "the longitude is beyond 180°. Give decimal degrees."),
        (places["lat"].abs() > 90, "the latitude is beyond 90°. Give decimal degrees."),
        (places["min_age"] > places["max_age"], "the minimum and maximum ages are swapped."),
        (places["min_age"] < 0, "the age is negative. Give millions of years before the present."),
    ):
        if bad.any():
            raise PaleomlError(f"{given.file}, row {listed(places.index[bad])}: {problem}")
    if given.sites.empty:
        raise PaleomlError(f"{given.file} names no site. Fill in the column 'site'.")


def _recognise(model: DistributionModel, found: Occurrences) -> Assemblages:
    """Tell training sites from new ones that merely share an id, such as a row number.

    A site with a training site's id and mostly its taxa takes any age or position that it lacks
    from it. It is that site only if nothing differs.
    """
    sites = assemblages_of(found)
    own = pd.Index(model.site_ids).str.casefold().get_indexer(found.sites.index.str.casefold())
    namesakes = model.sites[own]
    shared = sites.presence.multiply(namesakes.presence).sum(axis=1)
    related = (own >= 0) & (2 * shared > sites.richness)
    same = related & (shared == sites.richness) & (shared == namesakes.richness)
    for ours, theirs in ((sites.lonlat, namesakes.lonlat), (sites.ages, namesakes.ages)):
        np.copyto(ours, theirs, where=related[:, None] & np.isnan(ours))
        same &= np.isclose(ours, theirs, equal_nan=True).all(axis=1)
    sites.own = np.where(same, own, -1)
    return sites


def _score(model: DistributionModel, sites: Assemblages, top: int | None) -> pd.DataFrame:
    task = partial(_score_block, model, sites, top)
    table = pd.concat(
        parallel.run(task, list(sites.blocks()), "Sites", threads=True), ignore_index=True
    )
    rows, columns, observed = (table[name].to_numpy() for name in ("row", "column", "observed"))
    records = model.judge_records(sites)
    table["probability"], table["suspicious"] = model.calibration(table["score"].to_numpy()), False
    for name in ("probability", "suspicious"):
        table.loc[observed, name] = records[name].to_numpy()
    table["recommended"] = (
        ~observed & (table["score"] >= model.threshold) & (sites.richness > 0)[rows]
    )
    table["outside_age_range"] = model.outside_age_range(sites, rows, columns)
    explained = np.flatnonzero(table.pop("leading") | table["recommended"])
    found_with = np.full(len(table), "", dtype=object)
    found_with[explained] = model.companions(sites, rows[explained], columns[explained])
    return table.assign(found_with=pd.array(found_with, dtype="str"))


def _score_block(
    model: DistributionModel, sites: Assemblages, top: int | None, block: slice
) -> pd.DataFrame:
    some = sites[block]
    scores, observed = model.recommender.predict(some), some.presence.toarray() > 0
    wanted = observed | (True if top is None else best_unrecorded(scores, some, top))
    rows, columns = np.nonzero(wanted)
    return pd.DataFrame(
        {
            "row": rows + block.start,
            "column": columns,
            "score": scores[wanted].astype(float),
            "observed": observed[wanted],
            "leading": best_unrecorded(scores, some, _EXPLAINED_PER_SITE)[wanted],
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


def _verdicts(table: pd.DataFrame, doubts: np.ndarray, rows: np.ndarray) -> dict[str, object]:
    """Join each site's doubt and each cell's flags into a status and a reason."""
    flags = {
        "recorded, but unlikely at such a site": table["suspicious"],
        "outside the taxon's known age range": table["outside_age_range"],
    }
    site_reasons, site_codes = np.unique(doubts, return_inverse=True)
    reasons, codes = site_reasons.tolist(), site_codes[rows]
    for words, flagged in flags.items():
        codes = codes + len(reasons) * flagged.to_numpy()
        reasons += ["; ".join(filter(None, [reason, words])) for reason in reasons]
    statuses = [
        "unknown" if _NOTHING_KNOWN in reason else "uncertain" if reason else "ok"
        for reason in reasons
    ]
    return {
        "status": pd.array(statuses, dtype="str").take(codes),
        "reason": pd.array(reasons, dtype="str").take(codes),
    }


def _notes(model: DistributionModel, given: Occurrences, found: Occurrences) -> list[str]:
    notes, reasons = [], found.entries["reason"]
    unknown = given.entries["taxon"][reasons == UNMATCHED].unique().tolist()
    if unknown:
        likely = suggest_spellings(unknown, model.taxa)
        named = [
            name + (f" (did you mean {likely[name]}?)" if name in likely else "")
            for name in unknown
        ]
        notes.append(f"These taxa are unknown to the model and were not used: {listed(named, 30)}.")
    return notes

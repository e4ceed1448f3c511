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
from paleoml.errors import PaleomlError, listed
from paleoml.io.occurrences.reader import (
    UNMATCHED,
    Occurrences,
    read_occurrences,
)
from paleoml.io.values.names import suggest_spellings
from paleoml.modelling.spatial import nearest_km
from paleoml.studies.distribution.config import PredictOptions
from paleoml.studies.distribution.inputs.data import (
    LATEST_MA,
    assemblages_of,
    find_sites,
    find_taxa,
)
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
    table = table[list(COLUMNS)]
    return Prediction(
        table,
        notes=unknown_taxa_notes(model, given, found),
        headings=HEADINGS,
        overview=partial(_overview, table),
        evidence=partial(_evidence, table),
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


def read_sites(
    model: DistributionModel, source: Path, options: PredictOptions
) -> tuple[Occurrences, Occurrences]:
    """Read the sites that are asked for, with their own taxa and with the model's."""
    if options.age_unit == "auto":
        options = options.model_copy(update={"age_unit": model.age_unit})
    given = read_occurrences(
        source,
        rank=model.rank,
        columns=model.columns | options.columns,
        ignore=model.ignore,
        sheet=options.sheet,
        options=options,
        known=model.taxa,
    )
    _refuse_impossible_places(given)
    if options.site:
        asked = np.isin(np.arange(len(given.sites)), find_sites(given, options.site, "--site"))
        given = given.drop_sites(~asked, "the site was not asked for")
    return given, given.align(model.taxa)


def _overview(table: pd.DataFrame) -> Iterator[Any]:
    from paleoml.studies.distribution.outputs.figures import missing_at_sites

    return missing_at_sites(table)


def _evidence(table: pd.DataFrame, row: int) -> Iterator[Any]:
    """Give each site one sheet, at its first row."""
    from paleoml.report.style import Exhibit

    sites = table["site"]
    if row and sites.iloc[row - 1] == sites.iloc[row]:
        return
    own = table[sites == sites.iloc[row]]
    recorded, others = own[own["observed"]], own[~own["observed"]]
    best = others.nlargest(max(_EXPLAINED_PER_SITE, others["recommended"].sum()), "score")
    if len(best):
        columns = ["taxon", "probability", "recommended", "status", "found_with"]
        yield Exhibit("The likeliest taxa that are not recorded here.", best[columns])
    if len(recorded):
        columns = ["taxon", "probability", "suspicious", "reason"]
        yield Exhibit("The recorded taxa, each judged as if it were not.", recorded[columns])


def _refuse_impossible_places(given: Occurrences) -> None:
    places = given.places
    for bad, problem in (
        (places["lon"].abs() > 180, "the longitude is beyond 180°. Give decimal degrees."),
        (places["lat"].abs() > 90, "the latitude is beyond 90°. Give decimal degrees."),
        (places["min_age"] > places["max_age"], "the minimum and maximum ages are swapped."),
        (
            places["min_age"] < LATEST_MA,
            "the age is negative. Give millions of years before the present.",
        ),
    ):
        if bad.any():
            raise PaleomlError(f"{given.file}, row {listed(places.index[bad])}: {problem}")
    if given.sites.empty:
        raise PaleomlError(f"{given.file} names no site. Fill in the column 'site'.")


def namesakes(model: DistributionModel, found: Occurrences, sites: Assemblages) -> np.ndarray:
    """Find each site's training site, which has its id and most of its taxa; -1 if none has."""
    ids = pd.Series(np.arange(len(model.site_ids)), pd.Index(model.site_ids).str.casefold())
    own = ids[~ids.index.duplicated()].reindex(found.sites.index.str.casefold(), fill_value=-1)
    shared = sites.presence.multiply(model.sites.presence[own.to_numpy()]).sum(axis=1)
    return np.where(2 * shared > sites.richness, own, -1)


def recognise(model: DistributionModel, found: Occurrences) -> Assemblages:
    """Tell training sites from new ones that merely share an id, such as a row number.

    A site takes any age or position that it lacks from its namesake. It is that site only if
    nothing differs.
    """
    sites = assemblages_of(found)
    if model.has_exact_positions:
        sites.lonlat = found.sites[["lon", "lat"]].to_numpy(copy=True)
    own = namesakes(model, found, sites)
    theirs = model.sites[own]
    same = (own >= 0) & ((sites.presence != theirs.presence).sum(axis=1) == 0)
    for ours, known in ((sites.lonlat, theirs.lonlat), (sites.ages, theirs.ages)):
        np.copyto(ours, known, where=(own >= 0)[:, None] & np.isnan(ours))
        same &= np.isclose(ours, known, equal_nan=True).all(axis=1)
    sites.own = np.where(same, own, -1)
    return sites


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
    verdicts = _verdicts(table, _site_doubts(model, sites, n_given), rows)
    return table.assign(**verdicts)


def _calls(
    model: DistributionModel,
    sites: Assemblages,
    rows: np.ndarray,
    columns: np.ndarray,
    scores: np.ndarray,
) -> pd.DataFrame:
    probability = model.calibration(scores)
    recommended = (scores >= model.threshold) & (sites.richness > 0)[rows]
    is_sure = model.is_sure(scores, recommended)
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
    table = table.assign(**_verdicts(table, _site_doubts(model, sites, n_given), rows))
    table["probability"] = table["probability"].mask(table["status"] == "unknown")
    return table


def _score_block(
    model: DistributionModel, sites: Assemblages, wanted: np.ndarray, top: int | None, block: slice
) -> pd.DataFrame:
    some = sites[block]
    scores, observed = model.recommender.transform(some), some.presence.toarray() > 0
    kept = np.broadcast_to(wanted, scores.shape)
    if top is not None:
        kept = kept & (observed | best_unrecorded(np.where(wanted, scores, -np.inf), some, top))
    leading = best_unrecorded(np.where(wanted, scores, -np.inf), some, _EXPLAINED_PER_SITE)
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


def _verdicts(table: pd.DataFrame, doubts: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    """Join each site's doubt and each cell's own into a status and a reason."""
    site_reasons, site_codes = np.unique(doubts, return_inverse=True)
    parts = (site_reasons.tolist(), list(_DOUBTS.values()), ["", _OUTSIDE])
    reasons = ["; ".join(filter(None, words)) for words in product(*parts)]
    choices = site_codes[rows], table.pop("doubt"), table["outside_age_range"].astype(np.int8)
    codes = np.ravel_multi_index(choices, [len(part) for part in parts])
    statuses = [
        "unknown" if _NOTHING_KNOWN in reason else "uncertain" if reason else "ok"
        for reason in reasons
    ]
    return {
        "status": pd.array(statuses, dtype="str").take(codes),
        "reason": pd.array(reasons, dtype="str").take(codes),
    }


def unknown_taxa_notes(
    model: DistributionModel, given: Occurrences, found: Occurrences
) -> list[str]:
    """Name the taxa that the model does not know, with their likely spellings."""
    unknown = given.entries["taxon"][found.entries["reason"] == UNMATCHED].unique().tolist()
    if not unknown:
        return []
    likely = suggest_spellings(unknown, model.taxa)
    named = [
        f"{name} (did you mean {likely[name]}?)" if name in likely else name for name in unknown
    ]
    return [f"These taxa are unknown to the model and were not used: {listed(named, 30)}."]

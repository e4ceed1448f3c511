"""Score a saved model on sites that were found after it was made."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paleoml.core.answers import Evaluation, Measure
from paleoml.errors import PaleomlError, listed
from paleoml.io.geo.grids import parse_crs
from paleoml.io.geo.scenes import Scene
from paleoml.modelling.scoring import share
from paleoml.modelling.spatial import nearest_km
from paleoml.studies.prospecting.config import PredictOptions, Settings
from paleoml.studies.prospecting.inputs.sampling import Chips, sample_scene
from paleoml.studies.prospecting.inputs.sites import Sites, read_sites
from paleoml.studies.prospecting.inputs.suite import position_findings
from paleoml.studies.prospecting.measures import (
    Shares,
    against_random_ground,
    area_shares,
    is_found,
    localities,
)
from paleoml.studies.prospecting.model import ProspectingModel
from paleoml.studies.prospecting.predict import open_for_model, unusual_image


def evaluate(
    model: ProspectingModel,
    source: Path,
    truth: Path | None,
    options: PredictOptions,
    trained: dict[str, Any],
) -> Evaluation:
    """Count the fossil sites of `truth` that lie in the best share of the map of `source`."""
    if model.is_scouting:
        raise PaleomlError(
            "This model has clusters but no target, so there is nothing to score. Train with "
            "--sites, or with --set target_cluster=N."
        )
    if truth is None:
        raise PaleomlError(f"Give the places searched in {source.name} with --truth.")
    settings, inputs = Settings(**trained["train"]), trained["inputs"]
    notes: list[str] = []
    scene = open_for_model(model, source, options, notes)
    crs = parse_crs(inputs["sites_crs"]) if inputs.get("sites_crs") else None
    sites = read_sites(truth, scene, crs_of_metres=crs, columns=inputs.get("columns", {}))
    notes += _check(sites, scene)
    sample = sample_scene(scene).chips
    unusual = unusual_image(scene, sample[:, 1, 1], model)
    shares = area_shares(_scores(model, sites.chips, scene), _scores(model, sample, scene))
    table = sites.used[["name", "fossil", "lon", "lat"]].reset_index(drop=True)
    table["area_percent"] = (100 * shares).round(3)
    table["flagged"] = is_found(shares, settings.budget_percent)
    table["right"] = table["flagged"] == (table["fossil"] == "yes")
    distances_m = _from_training_m(table, model)
    table["in_training"] = distances_m <= max(scene.grid.pixel_m)
    is_site, flagged = (table["fossil"] == "yes").to_numpy(), table["flagged"].to_numpy()
    groups = localities(table.loc[is_site, ["lon", "lat"]].to_numpy(), settings.buffer_m)
    measures = {
        "share_of_sites_found": share(flagged[is_site], groups),
        "baseline": Measure(settings.budget_percent / 100),
        "median_area_percent": Measure(float(100 * np.median(shares[is_site]))),
    }
    if not is_site.all():
        measures["share_of_non_localities_flagged"] = share(flagged[~is_site])
    is_apart = distances_m[is_site] > settings.buffer_m
    if not is_apart.all():
        notes.append(
            f"{(~is_apart).sum()} of the {is_site.sum()} fossil sites lie within "
            f"{settings.buffer_m:g} m of a site that the model learned from, which flatters it."
        )
    if is_apart.any() and not is_apart.all():
        apart = share(flagged[is_site][is_apart], groups[is_apart])
        measures["share_of_separate_sites_found"] = apart
    if model.fieldwork is None or (model.fieldwork.places.empty and model.guessing):
        notes.append("This copy of the model has no sites, so any overlap with them is not known.")
    if model.warning or unusual:
        promise = "The map was not ok, so it promised nothing."
    else:
        promise = _promise(shares[is_site][is_apart], groups[is_apart], settings.budget_percent)
    return Evaluation(
        "share_of_sites_found",
        measures,
        table,
        table[~table["right"]],
        promise,
        int(table["in_training"].sum()),
        [*notes, unusual] if unusual else notes,
    )


def _check(sites: Sites, scene: Scene) -> list[str]:
    """Refuse what training would refuse, and name the points that are left out."""
    outcomes = sites.table["fossil"].dropna()
    unread = outcomes[~outcomes.isin(["yes", "no"])]
    if len(unread):
        raise PaleomlError(
            f"{sites.name}, row {listed(unread.index)}: fossil is {listed(unread.unique())}. "
            "Write yes for a fossil site, and no for a place searched in vain."
        )
    findings = list(position_findings(sites.table, sites.name, scene))
    for finding in findings:
        if finding.severity == "error":
            raise PaleomlError(f"{sites.name}: {finding.problem} {finding.remedy}")
    return [f"{sites.name}: left out, {finding.problem}" for finding in findings]


def _scores(model: ProspectingModel, chips: Chips, scene: Scene) -> np.ndarray:
    """As on the map, a pixel far outside the training range has no score."""
    is_outside = model.is_far_outside(chips[: len(model.bands), 1, 1:2])[0]
    return np.where(is_outside, 0, model.score_chips(chips, scene.grid.pixel_m))


def _from_training_m(table: pd.DataFrame, model: ProspectingModel) -> np.ndarray:
    """How far each point is from the nearest training point with the same outcome."""
    distances_m = np.full(len(table), np.inf)
    for fossil, known in model.fieldwork.places.groupby("fossil") if model.fieldwork else ():
        rows = (table["fossil"] == fossil).to_numpy()
        nearest, _ = nearest_km(table.loc[rows, ["lon", "lat"]], known[["lon", "lat"]])
        distances_m[rows] = 1000 * nearest[:, 0]
    return distances_m


def _promise(shares: Shares, groups: np.ndarray, budget_percent: float) -> str:
    """How an ok map did on the sites that lie apart from those it learned from."""
    if not len(shares):
        return "No site lies apart from the training sites, so the promise of ok was not tested."
    count = (
        f"The best {budget_percent:g}% of the map held {is_found(shares, budget_percent).sum()} "
        f"of the {len(shares)} sites that lie apart from the training sites."
    )
    if against_random_ground(shares, groups).beaten:
        return f"{count} The promise of ok, to do better than random ground, held."
    return f"{count} They do not show that it does better than random ground, as ok promises."

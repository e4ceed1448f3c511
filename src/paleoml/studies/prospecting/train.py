"""Train the prospecting study: choose a model, map the scene, and plan a survey."""

import numpy as np
import pandas as pd

from paleoml.core.results import Result, Score, Trial, fold_digest
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.evaluation import Shares, ranking_skill
from paleoml.studies.prospecting.fitting import Fitted, fit
from paleoml.studies.prospecting.gain import HeldOut
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.mapping import map_scene
from paleoml.studies.prospecting.outputs import wording
from paleoml.studies.prospecting.outputs.fieldkit import plan_files
from paleoml.studies.prospecting.paper import Replication, replicate
from paleoml.studies.prospecting.patches import plan_survey

_WALKABLE_HA = 500
_SHOWN = {
    "patches": "The survey plan, best first. survey/ has it for a GIS, a GPS unit and Google "
    "Earth, and as a zoomable map (survey/map.html).",
    "confusion": "Searched places against the target cluster, under two matching rules. The sites "
    "known before the survey chose that cluster, so only those found after it test it fairly.",
    "clusters": "The clusters, from the brightest to the darkest, with their mean band values.",
    "kmeans_agreement": "Each run of k-means against the mapped one. 1 is complete agreement.",
}


def train(data: ProspectingData, settings: Settings) -> Result:
    """Run the published analysis and the supervised models, and map the chosen one."""
    fitted = fit(data, settings)
    grid, folds = data.scene.grid, fitted.folds
    scene_map = map_scene(data.scene, fitted.model, fitted.clusters.fit(folds.is_site))
    paper = replicate(fitted, scene_map, data.used, settings)
    budget_ha = data.sample.n_clear * grid.pixel_ha * settings.budget_percent / 100
    survey_ha = settings.survey_ha or min(budget_ha, _WALKABLE_HA)
    plan = plan_survey(scene_map.scores, grid, survey_ha, fitted.model.sites)
    kit = plan_files(plan, scene_map, fitted.model.bands, data.known_sites)
    first_cells = _first_cells(fitted)
    saved, kmeans = (
        np.where(folds.unlearnable, np.nan, shares)
        for shares in (fitted.evaluation.nested, first_cells["kmeans"])
    )
    held_out = HeldOut(saved, kmeans, settings.budget_percent, folds.n_localities)
    return Result(
        model=fitted.model,
        method=fitted.chosen.method,
        parameters=fitted.chosen.parameters,
        metric="share_of_sites_found",
        protocol=wording.protocol(fitted, settings),
        scores=_scores(settings.method, first_cells, held_out),
        folds=fold_digest(map(np.flatnonzero, folds.withheld)),
        trials=_trials(fitted, held_out, paper),
        methods_text=wording.methods_text(data, fitted, settings),
        metrics=held_out.metrics() | paper.metrics | {"survey_ha": plan.table["area_ha"].sum()},
        tables={
            "patches": plan.table,
            "sites": _site_table(data, fitted, held_out, paper),
            "gain": held_out.gain_table(),
            **paper.tables,
        },
        shown=_SHOWN,
        files={"maps/scores.tif": scene_map.write_scores, **paper.files}
        | {f"survey/{name}": write for name, write in kit.items()},
        notes=[
            *held_out.verdict(),
            *wording.cautions(data, fitted, settings),
            *paper.notes,
            *scene_map.flag_notes(),
        ],
        drawing={
            "map": scene_map,
            "places": data.used,
            "plan": plan,
            "target": paper.target,
            "fitted": fitted,
        },
    )


def _first_cells(fitted: Fitted) -> dict[str, Shares]:
    """Each method's area shares with its first parameters, which no site has chosen."""
    first: dict[str, Shares] = {}
    for cell, shares in zip(fitted.candidates, fitted.evaluation.shares, strict=True):
        first.setdefault(cell.method, shares)
    return first


def _scores(method: str, first_cells: dict[str, Shares], held_out: HeldOut) -> list[Score]:
    found = held_out.found(held_out.saved)
    return [
        Score(method, "saved", found),
        Score("random ground", "baseline", [held_out.budget_percent / 100] * len(found)),
        *(
            Score(name, "published" if name == "kmeans" else "candidate", held_out.found(shares))
            for name, shares in first_cells.items()
            if name == "kmeans" or method == "auto"
        ),
    ]


def _trials(fitted: Fitted, held_out: HeldOut, paper: Replication) -> list[Trial]:
    """A trial for each cell. Runs of k-means that lost on WCSS never meet the sites."""
    trials = [
        Trial(
            cell.method,
            cell.parameters,
            held_out.found(shares),
            {"ranking_skill": float(ranking_skill(shares).mean())},
        )
        for cell, shares in zip(fitted.candidates, fitted.evaluation.shares, strict=True)
    ]
    for run in paper.tables["kmeans_agreement"].to_dict("records"):
        parameters = {name: run.pop(name) for name in ("k", "seed")}
        if all(trial.parameters != parameters for trial in trials):
            trials.append(Trial("kmeans", parameters))
        next(trial for trial in trials if trial.parameters == parameters).measures |= run
    return trials


def _site_table(
    data: ProspectingData, fitted: Fitted, held_out: HeldOut, paper: Replication
) -> pd.DataFrame:
    tested = data.used.index[fitted.folds.is_site]
    return data.sites[["name", "fossil", "survey", "lon", "lat", "status"]].assign(
        cluster=pd.Series(paper.site_clusters, data.used.index, dtype="Int64"),
        held_out_area_percent=pd.Series(100 * held_out.saved, tested),
        kmeans_held_out_area_percent=pd.Series(100 * held_out.kmeans, tested),
    )

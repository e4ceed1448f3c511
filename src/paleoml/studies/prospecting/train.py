"""Train the prospecting study: choose a model, map the scene, and plan a survey."""

import pandas as pd

from paleoml.core.results import Result, Score, Trial, fold_digest, fold_table
from paleoml.errors import PaleomlError
from paleoml.studies.prospecting.comparison import Comparison, compare
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.fitting import Trainer
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.inputs.sites import NO_PLACES, Sites, known_places
from paleoml.studies.prospecting.mapping import SceneMap, map_scene
from paleoml.studies.prospecting.measures import Shares, is_found, ranking_skill
from paleoml.studies.prospecting.model import ClusterScorer, ProspectingModel
from paleoml.studies.prospecting.outputs import wording
from paleoml.studies.prospecting.outputs.fieldkit import FieldKit
from paleoml.studies.prospecting.outputs.gain import gain_metrics, gain_table
from paleoml.studies.prospecting.paper import replicate
from paleoml.studies.prospecting.planning import plan_scouting, plan_survey
from paleoml.studies.prospecting.predict import SITES_FILE, WALKED_FILE

_WALKABLE_HA = 500
_PRIVATE = ["maps/*", "survey/*", "figures/*_maps.*", "tables/patches.csv", SITES_FILE]


def train(data: ProspectingData, settings: Settings) -> Result:
    """Run the published analysis and the supervised models, and map the chosen one."""
    if data.sites is None and settings.method not in ("auto", "kmeans"):
        raise PaleomlError(
            f"The method {settings.method} learns from known sites. Give them with --sites, or "
            "leave out --method to scout the image's clusters."
        )
    trainer = Trainer.of(data, settings)
    comparison = compare(trainer, data.places[["lon", "lat"]].to_numpy())
    model = trainer.model(comparison.chosen, data, comparison.guessing)
    clusters = model.scorer
    if not isinstance(clusters, ClusterScorer):
        clusters = trainer.clusters(comparison.mapped_clusters)
    scene_map = map_scene(data.scene, model, clusters)
    paper = replicate(data, trainer, comparison.mapped_clusters, scene_map)
    kit = _field_kit(data, settings, model, scene_map)
    tables = {"patches": kit.table, **paper.tables}
    files = {f"survey/{name}": write for name, write in kit.files(report="../report.html").items()}
    if not model.is_scouting:
        files["maps/scores.tif"] = scene_map.write_scores
    if len(data.walked):
        files[WALKED_FILE] = kit.write_walked
    if data.sites:
        tables["sites"] = _site_table(data.sites, comparison, scene_map)
    if comparison.folds:
        tables["gain"] = gain_table(comparison, settings.budget_percent)
    metrics = gain_metrics(comparison, settings.budget_percent) | paper.metrics
    metrics["survey_ha"] = kit.table["area_ha"].sum()
    performance = wording.performance(metrics, settings)
    return Result(
        model=model,
        method=comparison.chosen.method,
        parameters=comparison.chosen.parameters,
        metric="share_of_sites_found",
        protocol=wording.protocol(trainer),
        scores=_scores(comparison, settings),
        folds=fold_digest(fold.test for fold in comparison.folds),
        fold_table=_fold_table(data.sites, comparison),
        trials=_trials(comparison, settings, paper.tables["kmeans_agreement"]),
        guessing=comparison.guessing,
        promise=[] if model.warning else [wording.promise(metrics)],
        methods_text=wording.methods_text(data, trainer, comparison),
        metrics=metrics,
        tables=tables,
        shown={name: caption for name, caption in wording.CAPTIONS.items() if name in tables},
        files=files | paper.files,
        private=_PRIVATE,
        summary=wording.summary(data, kit, performance),
        headings=wording.HEADINGS,
        explanations=wording.EXPLANATIONS,
        notes=[
            *wording.cautions(data, trainer, comparison, model),
            *paper.notes,
            *scene_map.flag_notes(),
        ],
        drawing={"kit": kit, "sites": data.sites, "target": paper.target},
    )


def _field_kit(
    data: ProspectingData, settings: Settings, model: ProspectingModel, scene_map: SceneMap
) -> FieldKit:
    places = known_places(data.sites.table) if data.sites else NO_PLACES
    if model.is_scouting:
        plan = plan_scouting(scene_map, settings.scouting_stops, data.walked)
    else:
        budget_ha = data.sample.n_clear * scene_map.grid.pixel_ha * settings.budget_percent / 100
        survey_ha = settings.survey_ha or min(budget_ha, _WALKABLE_HA)
        plan = plan_survey(scene_map.scores, scene_map.grid, survey_ha, places, data.walked)
    return FieldKit(plan, scene_map, model, places, data.walked)


def _found(shares: Shares, settings: Settings) -> list[float]:
    return is_found(shares, settings.budget_percent).astype(float).tolist()


def _scores(comparison: Comparison, settings: Settings) -> list[Score]:
    scores = [
        Score(settings.method, "saved", _found(comparison.nested, settings)),
        Score("random ground", "baseline", [settings.budget_percent / 100] * len(comparison.rows)),
    ]
    for method in dict.fromkeys(cell.method for cell in comparison.cells):
        found = _found(comparison.first_of(method), settings)
        if method == "kmeans":
            scores.append(Score(method, "published", found))
        elif settings.method == "auto":
            scores.append(Score(method, "candidate", found))
    return scores


def _trials(comparison: Comparison, settings: Settings, runs: pd.DataFrame) -> list[Trial]:
    """A trial for each cell. Runs of k-means that lost on WCSS never meet the sites."""
    trials = []
    for cell, shares in zip(comparison.cells, comparison.shares.T, strict=True):
        skill = {"ranking_skill": float(ranking_skill(shares).mean())} if len(shares) else {}
        trials.append(Trial(cell.method, cell.parameters, _found(shares, settings), skill))
    for run in runs.to_dict("records"):
        parameters = {name: run.pop(name) for name in ("k", "seed")}
        if all(trial.parameters != parameters for trial in trials):
            trials.append(Trial("kmeans", parameters))
        next(trial for trial in trials if trial.parameters == parameters).measures |= run
    return trials


def _fold_table(sites: Sites | None, comparison: Comparison) -> pd.DataFrame | None:
    """The folds of the user's own points, which come before the walked pixels."""
    if sites is None or not comparison.folds:
        return None
    own = [
        fold._replace(train=fold.train[fold.train < len(sites.used)]) for fold in comparison.folds
    ]
    return fold_table(own, sites.used["name"])


def _site_table(sites: Sites, comparison: Comparison, scene_map: SceneMap) -> pd.DataFrame:
    tested = sites.used.index[comparison.rows]
    return sites.table[["name", "fossil", "survey", "lon", "lat", "status"]].assign(
        cluster=pd.Series(scene_map.clusters_at(sites.used), sites.used.index, dtype="Int64"),
        held_out_area_percent=pd.Series(100 * comparison.nested, tested),
        kmeans_held_out_area_percent=pd.Series(100 * comparison.first_of("kmeans"), tested),
    )

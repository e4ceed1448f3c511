"""Train the climate study: test every method, save the best, and follow the fossils in time."""

import pandas as pd

from paleoml.core.results import Result, fold_digest
from paleoml.errors import PaleomlError
from paleoml.studies.climate import paper
from paleoml.studies.climate import predict as prediction
from paleoml.studies.climate.candidates import list_candidates, paper_trait_models
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.evaluation import Design, Evaluation
from paleoml.studies.climate.faunas import Faunas
from paleoml.studies.climate.fitting import fit_model
from paleoml.studies.climate.inputs.data import Data
from paleoml.studies.climate.model import ClimateModel
from paleoml.studies.climate.outputs import trends, wording
from paleoml.studies.climate.outputs.scoring import Scoring
from paleoml.studies.climate.search import Search

_NEEDS = {
    "two-trait": "--traits, and the setting two_traits",
    "steady-traits": "--traits, and --fossils with at least six dated localities",
    "fortelius-2016": "--traits, and the setting fortelius",
}


def train(data: Data, settings: Settings) -> Result:
    """Run the nested cross-validation, fit the saved model, and apply it to any fossils."""
    modern = data.modern
    faunas = Faunas.link(data.fossils, modern.catalogue) if data.fossils else None
    steady = _steady_traits(faunas, data)
    search = Search(
        modern, list_candidates(modern, settings, steady), settings.few_taxa, settings.seed
    )
    if settings.method not in ("auto", *search.links):
        needs = _NEEDS.get(settings.method, "--traits")
        raise PaleomlError(f"The method {settings.method} needs {needs}.")
    design = Design.of(data, settings)
    evaluation = Evaluation.run(search, design, settings)
    model = fit_model(data, settings, evaluation.final, design.folds)
    paper_models = paper_trait_models(modern, settings, steady)
    result = _report(data, model, Scoring(evaluation, settings, paper_models))
    if faunas:
        _add_fossils(result, data, faunas, paper_models)
    result.shown = {name: text for name, text in wording.TABLES.items() if name in result.tables}
    return result


def _steady_traits(faunas: Faunas | None, data: Data) -> list[int]:
    if faunas is None or not faunas.catalogue.trait_names:
        return []
    localities = trends.describe_localities(faunas, data.inputs.columns)
    ranked = trends.rank_traits(localities, trends.trait_means(faunas))
    return [faunas.catalogue.trait_names.index(trait) for trait in ranked["trait"][:2]]


def _report(data: Data, model: ClimateModel, scoring: Scoring) -> Result:
    settings, design = scoring.settings, scoring.evaluation.design
    route = model.route(scoring.link, abundance=True)
    tables = {
        "accuracy": scoring.accuracy,
        "accuracy_by_length": scoring.by_length(),
        "published_methods": scoring.published,
        "all_methods": scoring.all_methods,
        "held_out_sites": scoring.held_out_sites(),
        "saved_routes": _routes(model),
    }
    if scoring.has_traits:
        tables["equations"] = paper.equations(data.modern, scoring.paper_models)
    return Result(
        model=model,
        method=route.method,
        parameters=route.parameters,
        metric="r2",
        protocol=wording.protocol(settings, design, scoring.has_traits),
        scores=scoring.scores(),
        folds=fold_digest(fold.test for fold in design.splits.values()),
        trials=scoring.trials(),
        methods_text=wording.methods(data, settings, design, model),
        prediction_columns=prediction.COLUMNS,
        metrics=scoring.metrics(),
        tables=tables,
        notes=[*data.notes, *wording.notes(data, design, model)],
        drawing={"label": data.target.label, "sites": data.modern.sites, "splits": design.splits},
    )


def _routes(model: ClimateModel) -> pd.DataFrame:
    rows = [
        (*key.split("/"), route.method, wording.parameters(route.parameters), route.score)
        for key, route in model.routes.items()
    ]
    return pd.DataFrame(
        rows, columns=["link", "lists", "given", "method", "parameters", "tuning_r2"]
    )


def _add_fossils(
    result: Result, data: Data, faunas: Faunas, paper_models: paper.TraitModels
) -> None:
    localities = trends.describe_localities(faunas, data.inputs.columns)
    estimates = prediction.estimate(result.model, faunas)
    published = paper.predict_fossils(data.modern, paper_models, faunas)
    tables = result.tables
    tables["fossil_localities"] = pd.concat(
        [estimates[["id"]], localities, estimates.drop(columns="id"), published], axis=1
    )
    tables["fossil_taxa"] = faunas.table()
    result.metrics["fossil_localities"] = len(estimates)
    result.notes += prediction.unmatched_notes(faunas)
    if localities["age_ma"].isna().all():
        result.notes.append(f"{faunas.occurrences.file} has no ages, so there are no trends.")
        return
    series = estimates[["prediction", "lower", "upper"]].join(paper)
    tables["trends"] = trends.through_time(localities, series, "series")
    tables["concept_drift"] = trends.concept_drift(faunas, localities)
    if paper_models:
        means = trends.trait_means(faunas)
        tables["trait_trends"] = trends.through_time(localities, means, "trait")
        tables["trait_selection"] = trends.rank_traits(localities, means)

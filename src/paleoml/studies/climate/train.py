"""Train the climate study: test every method, save the best, and follow the fossils in time."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from paleoml.core.results import Result, fold_digest, fold_table
from paleoml.modelling.cache import remembered
from paleoml.modelling.cells import HeldOut
from paleoml.modelling.guessing import verdict
from paleoml.report.italics import italic_names
from paleoml.studies.climate import estimating, paper
from paleoml.studies.climate.adapting import adapt
from paleoml.studies.climate.candidates import Candidates, link_of
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.design import Design
from paleoml.studies.climate.held_out import Tester
from paleoml.studies.climate.inputs.data import Data
from paleoml.studies.climate.inputs.faunas import Faunas
from paleoml.studies.climate.inputs.now import read_now_traits
from paleoml.studies.climate.model import ClimateModel
from paleoml.studies.climate.outputs import cores, trends, wording
from paleoml.studies.climate.outputs.scoring import Scoring
from paleoml.studies.climate.routes import Selection

_WITH_POSITIONS = ["figures/maps.*", "figures/splits.*", "tables/held_out_sites.csv"]


def train(data: Data, settings: Settings) -> Result:
    """Run the nested cross-validation, fit the saved model, and apply it to any fossils."""
    faunas = Faunas.link(data.fossils, data.modern.catalogue) if data.fossils else None
    candidates = Candidates(data.modern, settings, _steady_traits(faunas, data))
    design, cells = Design.of(data, settings), candidates.cells()
    # Named splits do not tune the saved model, so its own folds are fitted beside them.
    outer = [*design.nesting.outer, *(design.folds if settings.splits else [])]
    found = Tester(candidates).search(cells, replace(design.nesting, outer=outer), "Testing")
    tested = replace(found, nesting=design.nesting, outer=found.outer[: len(design.splits)])
    tuning = HeldOut.join(found.outer[-len(design.folds) :])
    final = Selection(candidates, cells, tuning, design.blocks)
    scoring = Scoring(design, tested, final, data.target.never_negative)
    result = _report(data, _fit(data, scoring), scoring)
    if faunas:
        _add_fossils(result, data, faunas, candidates.paper_models())
    fossil_taxa = faunas.occurrences.taxa if faunas else []
    result.taxa = italic_names([*data.modern.listed_taxa, *fossil_taxa], "taxon")
    result.shown = {name: text for name, text in wording.TABLES.items() if name in result.tables}
    result.summary = wording.summary(data, result)
    return result


def _steady_traits(faunas: Faunas | None, data: Data) -> list[int]:
    if faunas is None or not faunas.catalogue.trait_names:
        return []
    localities = trends.describe_localities(faunas, data.inputs.columns)
    ranked = trends.rank_traits(localities, trends.trait_means(faunas))
    return [faunas.catalogue.trait_names.index(trait) for trait in ranked["trait"][:2]]


def _fit(data: Data, scoring: Scoring) -> ClimateModel:
    modern, method = data.modern, scoring.settings.method
    routes, estimators = scoring.final.fit_routes(modern.links)
    return ClimateModel(
        target=data.target.name,
        units=data.target.units,
        never_negative=data.target.never_negative,
        link="auto" if method == "auto" else link_of(method),
        modern=modern,
        estimators=estimators,
        routes=routes,
        beats_guessing={link: scoring.beats_guessing(link) for link in modern.links},
        folds=[(fold.train, fold.test) for fold in scoring.design.folds],
        blocks=scoring.design.blocks,
        min_taxa=scoring.min_taxa,
        relatives_tested=paper.living_relatives(modern.catalogue) is not None,
        weighs_coverage=True,
        columns=data.inputs.columns,
        ignore=tuple(data.inputs.ignore),
    )


def _report(data: Data, model: ClimateModel, scoring: Scoring) -> Result:
    settings, design, modern = scoring.settings, scoring.design, data.modern
    route, metrics = model.route(scoring.link, abundance=True), scoring.metrics()
    tables = {
        "accuracy": scoring.accuracy,
        "all_methods": scoring.all_methods,
        "held_out_sites": scoring.held_out_sites(data.usable_sites),
        "saved_routes": _routes(model),
    }
    if modern.is_assemblage:
        tables["method_errors"] = scoring.method_errors
        classical = remembered("Leave one out", partial(paper.leave_one_out, modern))
        metrics |= {f"rmsep_loo_{row.key}": row.rmsep for row in classical.itertuples()}
        tables["leave_one_out"] = classical.drop(columns="key")
    else:
        tables["accuracy_by_length"] = scoring.by_length()
        tables["published_methods"] = scoring.published
    if scoring.has_traits:
        tables["equations"] = paper.equations(modern, scoring.final.candidates.paper_models())
    scores = scoring.scores()
    for_complete_lists = set() if modern.is_assemblage else scoring.for_complete_lists
    return Result(
        model=model,
        method=route.method,
        parameters=route.parameters,
        metric="r2",
        protocol=wording.protocol(settings, design, modern),
        scores=scores,
        folds=fold_digest(fold.test for fold in design.splits.values()),
        fold_table=fold_table(list(design.splits.values()), modern.ids),
        trials=scoring.trials(),
        methods_text=wording.methods(data, settings, design, model),
        prediction_columns=estimating.COLUMNS,
        guessing=verdict(any(model.beats_guessing.values())),
        promise=wording.promise(metrics),
        private=_WITH_POSITIONS if data.lonlat is not None else [],
        headings=wording.headings(model),
        explanations=wording.explanations([score.method for score in scores], for_complete_lists),
        metrics={name: value for name, value in metrics.items() if np.isfinite(value)},
        tables=tables,
        notes=wording.notes(data, design, model, metrics),
        drawing={
            "label": model.label,
            "sites": None if data.lonlat is None else data.usable_sites,
            "splits": design.splits,
        },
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
    assert data.inputs.fossils is not None
    model, tables, own = result.model, result.tables, faunas
    herbivores, traits = read_now_traits(data.inputs.fossils, faunas.occurrences, model.catalogue)
    if traits is not None and not data.fossil_traits:
        model = adapt(model, [traits], {})
        own = Faunas.link(herbivores, model.catalogue)
    localities = trends.describe_localities(faunas, data.inputs.columns)
    estimates = estimating.estimate(model, own)
    columns = [estimates[["id"]], localities, estimates.drop(columns=["id", "age_ma", "depth"])]
    published = pd.DataFrame(index=estimates.index)
    if not data.modern.is_assemblage:
        published = paper.predict_fossils(data.modern, paper_models, faunas)
    tables["fossil_localities"] = pd.concat([*columns, published], axis=1)
    tables["fossil_taxa"] = own.table()
    result.metrics["fossil_localities"] = len(estimates)
    result.notes += estimating.unmatched_notes(own)
    result.drawing |= {"localities": localities, "depth": faunas.occurrences.depth_column}
    if len(tests := cores.significance(model, own, localities)):
        tables["significance"] = tests
        result.notes += cores.describe_significance(tests)
    if localities["age_ma"].isna().all():
        if not trends.is_a_series(localities):
            result.notes.append(f"{faunas.occurrences.file} has no ages, so there are no trends.")
        return
    tables["trends"] = pd.concat(
        [
            trends.estimates_through_time(localities, estimates),
            trends.through_time(localities, published, "series"),
        ]
    )
    if not data.modern.is_assemblage:
        tables["concept_drift"] = trends.concept_drift(faunas, localities)
    if paper_models:
        means = trends.trait_means(own)
        tables["trait_trends"] = trends.through_time(localities, means, "trait")
        tables["trait_selection"] = trends.rank_traits(localities, means)

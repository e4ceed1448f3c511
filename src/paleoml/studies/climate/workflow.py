"""Train the climate study: test every method, save the best, and follow the fossils in time."""

import re

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError
from paleoml.results import Result, Score, Trial, fold_digest
from paleoml.studies.climate import baselines, prediction, trends, wording
from paleoml.studies.climate.candidates import PUBLISHED, list_candidates, paper_trait_models
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.data import Data
from paleoml.studies.climate.evaluation import DECLARED, Design, Evaluation
from paleoml.studies.climate.faunas import Faunas
from paleoml.studies.climate.fitting import fit_model
from paleoml.studies.climate.model import ClimateModel
from paleoml.studies.climate.search import Fold, Search
from paleoml.studies.climate.selection import Selection

_NEEDS = {
    "two-trait": "--traits, and the setting two_traits",
    "steady-traits": "--traits, and --fossils with at least six dated localities",
    "fortelius-2016": "--traits, and the setting fortelius",
}
_LIST_NAMES = {
    "complete": "full_lists",
    DECLARED: "declared_complete",
    "partial": "partial_lists",
    "few": "few_taxa",
}


def train(data: Data, settings: Settings) -> Result:
    """Run the nested cross-validation, fit the saved model, and apply it to any fossils."""
    modern = data.modern
    faunas = Faunas.link(data.fossils, modern.catalogue) if data.fossils else None
    steady = _steady_traits(faunas, data)
    search = Search(
        modern, list_candidates(modern, settings, steady), settings.few_taxa, settings.seed
    )
    links = {candidate.method: candidate.link for candidate in search.candidates}
    if settings.method not in ("auto", *links):
        needs = _NEEDS.get(settings.method, "--traits")
        raise PaleomlError(f"The method {settings.method} needs {needs}.")
    design = Design.of(data, settings)
    evaluation = Evaluation.run(search, design, settings)
    model = fit_model(data, settings, evaluation.final, design.folds)
    paper_models = paper_trait_models(modern, settings, steady)
    result = _report(data, settings, evaluation, model, paper_models)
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


def _report(
    data: Data,
    settings: Settings,
    evaluation: Evaluation,
    model: ClimateModel,
    paper_models: baselines.TraitModels,
) -> Result:
    modern, design = data.modern, evaluation.design
    has_traits = bool(paper_models)
    link = model.link if model.link != "auto" else "traits" if has_traits else "names"
    saved = evaluation.outcomes(settings.method, link)
    saved = saved[saved["substituted"] == (has_traits and link == "names")]
    accuracy = evaluation.summarise(saved, ["kind", "split", "chosen"])
    everywhere = {"all": Fold(design.rows, design.rows)}
    variances = {"all": modern.y[design.rows].var()} | design.variances
    published = baselines.score_baselines(
        modern,
        paper_models,
        design.splits | (everywhere if "all" not in design.splits else {}),
        variances,
    )
    held_out, full = _all_methods(evaluation), saved[saved["kind"] == "complete"]
    headline = accuracy["r2"][accuracy["kind"] == "complete"].tolist()
    mean_only = evaluation.summarise(full.assign(prediction=full["baseline"]), ["split"])
    route = model.route(link, abundance=True)
    tables = {
        "accuracy": accuracy.rename(columns={"kind": "lists"}),
        "accuracy_by_length": _by_length(evaluation, saved),
        "published_methods": published,
        "all_methods": held_out,
        "held_out_sites": _held_out_sites(data, full),
        "saved_routes": _routes(model),
    }
    if has_traits:
        tables["equations"] = baselines.equations(modern, paper_models)
    return Result(
        model=model,
        method=route.method,
        parameters=route.parameters,
        metric="r2",
        protocol=wording.protocol(settings, design, has_traits),
        scores=[
            Score(settings.method, "saved", headline),
            Score("training mean", "baseline", mean_only["r2"].tolist()),
            *_rivals(published[published["split"].isin(design.splits)], held_out, has_traits),
        ],
        folds=fold_digest(fold.test for fold in design.splits.values()),
        trials=_trials(evaluation.final),
        methods_text=wording.methods(data, settings, design, model),
        prediction_columns=prediction.COLUMNS,
        metrics=_metrics(data, settings, accuracy, published, held_out),
        tables=tables,
        notes=[*data.notes, *wording.notes(data, design, model)],
        drawing={
            "label": data.target.label,
            "sites": modern.sites,
            "splits": design.splits,
            "named_splits": bool(settings.splits),
        },
    )


def _all_methods(evaluation: Evaluation) -> pd.DataFrame:
    links = {one.method: one.link for one in evaluation.final.search.candidates}
    pairs = [*(("auto", link) for link in sorted(set(links.values()))), *links.items()]
    tables = {
        pair: evaluation.summarise(evaluation.outcomes(*pair), ["substituted", "kind", "split"])
        for pair in pairs
    }
    table = pd.concat(tables, names=["method", "link"]).droplevel(-1).reset_index()
    return table.rename(columns={"kind": "lists"})


def _rivals(published: pd.DataFrame, held_out: pd.DataFrame, has_traits: bool) -> list[Score]:
    """Score the other methods under the headline's conditions."""
    paper = published[published["link"].isin(["relatives", "traits"] if has_traits else ["names"])]
    alike = held_out["substituted"] == ((held_out["link"] == "names") & has_traits)
    others = held_out[alike & (held_out["lists"] == "complete")]
    others = others[~others["method"].isin(["auto", *PUBLISHED])]
    return [
        *(Score(str(m), "published", r2.tolist()) for m, r2 in paper.groupby("method")["test_r2"]),
        *(Score(str(m), "candidate", r2.tolist()) for m, r2 in others.groupby("method")["r2"]),
    ]


def _trials(selection: Selection) -> list[Trial]:
    scores, search = selection.fold_scores(), selection.search
    measures = {
        f"r2_{_LIST_NAMES[kind]}{'_substituted' * flag}": r2.mean(axis=0)
        for (kind, flag), r2 in selection.r2.items()
    }
    return [
        Trial(
            search.candidates[number].method,
            search.candidates[number].describe(value),
            scores[:, cell].tolist(),
            {name: float(values[cell]) for name, values in measures.items()},
        )
        for cell, (number, value) in enumerate(search.cells)
    ]


def _metrics(
    data: Data,
    settings: Settings,
    accuracy: pd.DataFrame,
    published: pd.DataFrame,
    held_out: pd.DataFrame,
) -> dict[str, float]:
    means = accuracy.groupby("kind")[["r2", "rmse", "coverage"]].mean().stack()
    metrics = {f"{measure}_{_LIST_NAMES[kind]}": value for (kind, measure), value in means.items()}
    by_names = "method == 'auto' and link == 'names' and lists == 'complete' and not substituted"
    metrics["r2_by_names"] = held_out.query(by_names)["r2"].mean()
    metrics["sites"], metrics["taxa"] = data.modern.presence.shape
    for row in published[published["split"].isin(settings.splits)].itertuples():
        name = f"r2 {row.split} {row.method}{' relatives' * (row.link == 'relatives')}"
        metrics[re.sub(r"[^a-z0-9]+", "_", name.lower())] = row.test_r2
    return {name: float(value) for name, value in metrics.items()}


def _by_length(evaluation: Evaluation, saved: pd.DataFrame) -> pd.DataFrame:
    partial = saved[saved["kind"] == "partial"]
    steps = partial["size"].groupby(np.log2(partial["size"]).floordiv(0.5))
    lengths = {"fewest_taxa": steps.transform("min"), "most_taxa": steps.transform("max")}
    grouped = partial.assign(**lengths).sort_values("size")
    table = evaluation.summarise(grouped, list(lengths)).drop(columns="r2")
    return table.assign(lists=grouped.groupby("fewest_taxa").size().to_numpy())


def _held_out_sites(data: Data, full: pd.DataFrame) -> pd.DataFrame:
    sites = data.modern.sites.iloc[full["site"]].set_index(full.index)
    floor = 0 if data.target.never_negative else None
    return sites[["site", "lon", "lat"]].assign(
        split=full["split"],
        observed=full["observed"],
        prediction=full["prediction"],
        lower=(full["prediction"] - full["margin"]).clip(floor),
        upper=full["prediction"] + full["margin"],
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
    result: Result, data: Data, faunas: Faunas, paper_models: baselines.TraitModels
) -> None:
    localities = trends.describe_localities(faunas, data.inputs.columns)
    estimates = prediction.estimate(result.model, faunas)
    paper = baselines.predict_fossils(data.modern, paper_models, faunas)
    tables = result.tables
    tables["fossil_localities"] = pd.concat(
        [estimates[["id"]], localities, estimates.drop(columns="id"), paper], axis=1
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

"""Train the distribution study: try the grid, choose, refit, calibrate and tabulate."""

from typing import Literal

import numpy as np
import pandas as pd

from paleoml.core.results import Result, Score, Trial, fold_digest, fold_table
from paleoml.errors import PaleomlError
from paleoml.modelling.cache import remembered
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.guessing import Guessing, against_guessing
from paleoml.report.italics import italic_names
from paleoml.studies.distribution import probabilities, search
from paleoml.studies.distribution.config import Settings
from paleoml.studies.distribution.inputs.data import Data, assemblages_of, find_sites, find_taxa
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.outliers import Outliers
from paleoml.studies.distribution.methods.ranking import MEASURES
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation
from paleoml.studies.distribution.model import DistributionModel
from paleoml.studies.distribution.outputs import ecology, findings, indeterminate, wording
from paleoml.studies.distribution.paper import find_truths
from paleoml.studies.distribution.predict import COLUMNS
from paleoml.studies.distribution.search import UNTUNED, Comparison

METRIC = "recall_at_10"
Role = Literal["saved", "published", "baseline", "candidate"]


def train(data: Data, settings: Settings) -> Result:
    """Run the whole study on one table."""
    found, sites = data.occurrences, assemblages_of(data.occurrences)
    if sites.certainty.nnz == len(sites) * sites.n_taxa:
        raise PaleomlError(
            f"{found.file}: every taxon is present at every site, so there is nothing to learn. If "
            "a column marks the absences with 0, name it: --set columns.abundance=NAME"
        )
    richest, commonest = int(sites.richness.argmax()), int(sites.occupancy.argmax())
    shown_sites = find_sites(found, settings.show_sites, "show_sites") or [richest]
    shown_taxa = find_taxa(found.taxa, settings.show_taxa, "show_taxa") or [commonest]
    truths = find_truths(sites, settings.seed)
    comparison = Comparison.run(sites, truths, settings)
    chosen, procedures = comparison.best(settings.method), _procedures(comparison, settings.method)
    tested = procedures[0][2]
    guessing = _against_commonest(tested, comparison.nested("commonest"))

    model, leading, reliability, measured = remembered(
        ("saved model", chosen.key, guessing.beaten),
        lambda: _fit_and_calibrate(data, sites, chosen, settings, guessing.beaten),
    )
    untuned = search.untuned_cell(settings, sites).parameters
    paper = WeightedFactorisation(**untuned, iterations=settings.iterations, seed=settings.seed)
    paper.fit(sites)
    judged = model.judge_records(sites)
    tables = _tables(model, data, judged, paper, found.sites.index[shown_sites])
    tables["missing_taxa"] = findings.missing_taxa(model, found, leading, guessing.beaten)
    tables["comparison"] = pd.DataFrame(
        {"method": name, "role": role, **_means(held_out)} for name, role, held_out in procedures
    )
    metrics = wording.counts(found, tables, truths) | _means(tested)
    metrics |= wording.shown_metrics(tables, comparison, settings) | measured
    folds, (rows, columns) = comparison.found.nesting.outer, sites.cells
    ids = found.sites.index[rows] + ": " + pd.Index(found.taxa)[columns]
    remarks = wording.remarks(sites, truths, comparison, settings)
    return Result(
        model=model,
        method=chosen.method,
        parameters=chosen.parameters,
        metric=METRIC,
        protocol=wording.protocol(len(folds), sites, settings.seed),
        scores=[Score(name, role, _by_fold(held_out)) for name, role, held_out in procedures],
        folds=fold_digest(fold.test for fold in folds),
        fold_table=fold_table(folds, ids),
        trials=_trials(comparison),
        methods_text=wording.methods_text(found, chosen, settings, paper),
        prediction_columns=COLUMNS,
        guessing=guessing,
        promise=wording.promise(metrics, settings.ok_level),
        summary=wording.summary(found, tables, metrics),
        taxa=italic_names(found.taxa, "genus" if found.rank == "genus" else "taxon"),
        headings=wording.HEADINGS,
        explanations=wording.explanations(remarks),
        metrics={name: value for name, value in metrics.items() if name != METRIC},
        tables=tables,
        shown={name: text for name, text in wording.CAPTIONS.items() if len(tables.get(name, ()))},
        notes=wording.notes(model, settings) + remarks[chosen.method],
        drawing={
            "paper_model": paper,
            "reliability": reliability,
            "taxa": shown_taxa,
            "suspicious": judged["suspicious"].to_numpy(),
        },
    )


def _fit_and_calibrate(
    data: Data, sites: Assemblages, chosen: Cell, settings: Settings, beats_guessing: bool
) -> tuple[DistributionModel, pd.DataFrame, np.ndarray, dict[str, float]]:
    """Give the model, its likeliest gaps, and how its probabilities and answers held up."""
    found, recommender = data.occurrences, search.build(chosen, settings).fit(sites)
    hidden = probabilities.score_while_hidden(recommender, sites, settings.seed)
    leading = findings.leading_absences(recommender, sites)
    most_added = int(settings.max_added_share * sites.certainty.nnz)
    threshold = findings.capacity_threshold(leading["score"].to_numpy(), most_added)
    model = DistributionModel(
        recommender=recommender,
        sites=sites,
        site_ids=found.sites.index.tolist(),
        taxa=found.taxa,
        rank=found.rank,
        columns=data.inputs.columns,
        ignore=tuple(data.inputs.ignore),
        age_unit=data.inputs.age_unit,
        calibration=probabilities.calibration_of(hidden),
        hidden_scores=hidden["score"][hidden["recorded"]].to_numpy(),
        threshold=threshold,
        outliers=Outliers.of(sites),
        ok_level=settings.ok_level,
        sure_scores=probabilities.sure_scores(hidden, threshold, settings.ok_level),
    )
    claimed, is_ok = probabilities.at_unseen_sites(hidden, threshold, settings.ok_level)
    reliability = probabilities.reliability(hidden, claimed)
    measured = _promise_as_measured(hidden, threshold, is_ok & beats_guessing)
    gaps = abs(reliability[0] - reliability[1])
    measured["calibration_error"] = float(np.average(gaps, weights=reliability[2]))
    return model, leading, reliability, measured


def _procedures(comparison: Comparison, saved: str) -> list[tuple[str, Role, HeldOut]]:
    """List each procedure's name, role and answers, on the same folds."""
    roles: dict[str, Role] = {"wmf": "published", UNTUNED: "published", "commonest": "baseline"}
    procedures: list[tuple[str, Role, HeldOut]] = [(saved, "saved", comparison.nested(saved))]
    cells = comparison.found.cells
    fitted = (cell.method for at, cell in enumerate(cells) if at not in comparison.errors)
    for method in dict.fromkeys(fitted):
        procedures.append((method, roles.get(method, "candidate"), comparison.nested(method)))
        if method == "wmf":
            free = comparison.nested(method, capacity=np.inf)
            procedures.append(("wmf-no-capacity-rule", "published", free))
    return procedures


def _against_commonest(tested: HeldOut, commonest: HeldOut) -> Guessing:
    """Guessing is naming the commonest taxa at every site."""
    gains = (tested.answers - commonest.answers)[:, MEASURES.index("reciprocal_rank")]
    return against_guessing(gains, tested.cases["site"])


def _by_fold(held_out: HeldOut) -> list[float]:
    return list(held_out.fold_means(held_out.answers[:, 0].astype(float)).tolist())


def _means(held_out: HeldOut) -> dict[str, float]:
    """Average the measures, and recall over the cases that are most like real gaps."""
    measures = dict(zip(MEASURES, held_out.answers.T.astype(float), strict=True))
    del measures["added_share"]
    for name, cases in (("recall_at_range_ends", "range_end"), ("recall_of_rare_taxa", "rare")):
        measures[name] = measures[METRIC][held_out.cases[cases].to_numpy()]
    return {name: float(one.mean()) for name, one in measures.items() if np.isfinite(one).any()}


def _promise_as_measured(
    hidden: pd.DataFrame, threshold: float, is_ok: np.ndarray
) -> dict[str, float]:
    """Measure the ``ok`` answers among cells that neither the fit nor the calibration saw."""
    recommended = hidden["score"].to_numpy() >= threshold
    weights, right = hidden["weight"], recommended == hidden["recorded"]
    measured = {"ok_share": weights[is_ok].sum() / weights.sum()}
    if is_ok.any():
        measured["ok_right"] = np.average(right[is_ok], weights=weights[is_ok])
    if recommended.any():
        measured["recommended_right"] = np.average(right[recommended], weights=weights[recommended])
    return measured


def _trials(comparison: Comparison) -> list[Trial]:
    held_out, trials = comparison.found.held_out, []
    for at, cell in enumerate(comparison.found.cells):
        if at in comparison.errors:
            trials.append(Trial(cell.method, cell.parameters, error=comparison.errors[at]))
        elif cell.method != UNTUNED:
            own = HeldOut(held_out.cases, held_out.answers[:, at])
            measures = comparison.whole.loc[at].dropna().to_dict() | _means(own)
            del measures[METRIC]
            trials.append(Trial(cell.method, cell.parameters, _by_fold(own), measures))
    return trials


def _tables(
    model: DistributionModel,
    data: Data,
    judged: pd.DataFrame,
    paper: WeightedFactorisation,
    shown_sites: pd.Index,
) -> dict[str, pd.DataFrame]:
    found, sites = data.occurrences, model.sites
    records = found.records.drop(columns=["subfamily", "family", "order"])
    records["certainty"] = records["certainty"].astype(float).round(6)
    abundances = ecology.relative_abundances(paper, found, sites)
    by_outcome = records.groupby(["outcome", "reason"], observed=True)
    tables = {
        "suspicious_records": findings.suspicious_records(model, found, judged),
        "indeterminate_records": indeterminate.suggest_taxa(model, data.selected),
        "relative_abundances": abundances,
        "example_abundances": abundances[abundances["site"].isin(shown_sites)],
        "companionship": ecology.companionship(paper, sites, found.taxa),
        "taxa": findings.ranges(model, judged["suspicious"].to_numpy()),
        "records": records,
        "record_counts": by_outcome.size().reset_index(name="records"),
    }
    if np.isfinite(sites.ages).any():
        tables["through_time"] = ecology.through_time(model, paper)
    return tables

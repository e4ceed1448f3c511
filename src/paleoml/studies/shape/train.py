"""Train on a collection: compare the methods, fit the chosen one, and gather what they showed."""

from dataclasses import replace
from functools import partial
from operator import methodcaller

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.core.results import Result, fold_digest
from paleoml.errors import PaleomlError, listed
from paleoml.modelling import reliability
from paleoml.modelling.folds import rare_classes
from paleoml.studies.shape.candidates import PUBLISHED, grid_cells
from paleoml.studies.shape.config import TOPOLOGICAL, Settings
from paleoml.studies.shape.evaluation import (
    Outcome,
    Problem,
    best_cell,
    calibrated_losses,
    evaluate,
)
from paleoml.studies.shape.features import Comparison
from paleoml.studies.shape.inputs.data import Collection, match_files
from paleoml.studies.shape.inputs.duplicates import copy_sets
from paleoml.studies.shape.inputs.suite import units_of
from paleoml.studies.shape.methods.evidence import EvidenceMKL
from paleoml.studies.shape.methods.variational import VariationalMKL
from paleoml.studies.shape.model import Identifier, form_distances, form_scales
from paleoml.studies.shape.outputs import scoring, wording
from paleoml.studies.shape.outputs.places import place_table, write_marked

POSTERIOR_DRAWS = 2000
_MOST_MARKED = 6
# How many times further than usual from its neighbours a specimen must be to be named.
_ODD_RATIO = 3
_COLUMNS = {"id": str, "prediction": str, "confidence": float} | dict.fromkeys(
    ["candidates", "status", "reason", "nearest"], str
)


def train(data: Collection, settings: Settings, comparison: Comparison) -> Result:
    """Score every method on the same splits, and fit the saved one to all specimens."""
    rows = data.labelled
    names, labels = rows["mesh"].tolist(), rows["label"].to_numpy()
    truth = np.unique(labels, return_inverse=True)[1]
    units = copy_sets([each.fingerprint for each in comparison.specimens], units_of(rows))
    problem = Problem(comparison.distances, truth, units)
    overall = form_distances(problem.distances, form_scales(settings.kernels))
    marked = _marked(settings.marked, names, labels, overall)

    cells = grid_cells(settings)
    outcomes = evaluate(problem, cells, settings)
    tested = truth[np.concatenate([each.test for each in outcomes])]
    losses = calibrated_losses(np.hstack([each.probabilities for each in outcomes]), tested)
    saved, published = (
        best_cell(name, cells, losses, settings) for name in (settings.method, PUBLISHED)
    )
    # The workers have torch loaded already; here it would cost seconds and memory.
    final = [cells[saved].model, cells[published].model]
    classifier, tda_mkl = parallel.run(methodcaller("fit", problem.distances, truth), final)
    calibration = _calibration(outcomes, saved, truth, settings.coverage)
    model = _identifier(rows, comparison, problem, settings, classifier, calibration)

    draws = tda_mkl.sample_weights(problem.distances, truth, POSTERIOR_DRAWS)
    posterior = pd.DataFrame(draws, columns=TOPOLOGICAL)
    tables = _tables(model, outcomes, problem, settings, overall)
    tables["weight_posterior"] = scoring.posterior_table(posterior)
    tables["places"] = places = place_table(names, comparison.specimens)
    scores = scoring.method_scores(outcomes, truth, settings.method)
    return Result(
        model=model,
        method=cells[saved].method,
        parameters=cells[saved].parameters,
        metric="accuracy",
        protocol=wording.protocol(len(outcomes), settings, data.inputs.group),
        scores=scores,
        folds=fold_digest(each.test for each in outcomes),
        trials=scoring.trials(outcomes, truth, cells, losses),
        methods_text=wording.methods_text(model, cells[saved].method, len(outcomes), settings),
        prediction_columns=_COLUMNS,
        metrics=_metrics(tables, outcomes, problem, settings, overall),
        tables=tables,
        shown=wording.CAPTIONS,
        files={
            f"marked/{name.removesuffix('.ply')}.ply": partial(
                write_marked, data.files[name], places[places["file"] == name]
            )
            for name in marked
        },
        notes=data.notes + _notes(names, labels, units, overall),
        drawing={
            "distances": problem.distances,
            "overall": overall,
            "tda_mkl": tda_mkl,
            "posterior": posterior,
            "marked": {
                name: (data.files[name], comparison.specimens[names.index(name)]) for name in marked
            },
        },
    )


def _calibration(
    outcomes: list[Outcome], cell: int, truth: np.ndarray, coverage: float
) -> reliability.Calibration:
    # Each specimen counts once: its repeats would pass for more evidence than there is.
    tested, first = np.unique(np.concatenate([each.test for each in outcomes]), return_index=True)
    held_out = np.vstack([each.probabilities[cell] for each in outcomes])[first]
    return reliability.Calibration(coverage).fit(held_out, truth[tested])


def _identifier(
    rows: pd.DataFrame,
    comparison: Comparison,
    problem: Problem,
    settings: Settings,
    classifier: EvidenceMKL | VariationalMKL,
    calibration: reliability.Calibration,
) -> Identifier:
    scales = form_scales(settings.kernels)
    overall, everyone = form_distances(problem.distances, scales), np.arange(len(rows))
    references = [each.signature for each in comparison.specimens]
    if not classifier.weights_[: len(TOPOLOGICAL)].any():
        references = [replace(signature, ladders=[]) for signature in references]
    return Identifier(
        classes=sorted(set(rows["label"])),
        names=rows["mesh"].tolist(),
        labels=rows["label"].tolist(),
        references=references,
        features=comparison.features,
        classifier=classifier,
        calibration=calibration,
        novelty=scoring.fit_novelty(overall, problem, everyone, settings.false_alarm_rate),
        form_scales=scales,
    )


def _tables(
    model: Identifier,
    outcomes: list[Outcome],
    problem: Problem,
    settings: Settings,
    overall: np.ndarray,
) -> dict[str, pd.DataFrame]:
    saved, classes = settings.method, np.array(model.classes, dtype=object)
    answers = scoring.held_out_answers(outcomes, problem.truth, classes, saved)
    own = answers[answers["method"] == saved]
    by_split = scoring.accuracy_by_split(answers)
    sizes = [reference.size for reference in model.references]
    specimens = pd.DataFrame({"file": model.names, "class": model.labels, "size": sizes})
    return {
        "accuracy_by_class": scoring.accuracy_by_class(by_split, saved),
        "accuracy_by_split": by_split,
        "confusion": own.value_counts(["class", "prediction"]).sort_index().reset_index(),
        "kernel_weights": scoring.weight_table(outcomes, saved, model.classifier.weights_),
        "withheld_classes": reliability.withheld_class_rates(
            overall, model.labels, problem.units, settings.false_alarm_rate
        ),
        "specimens": scoring.specimen_table(own, specimens),
    }


def _metrics(
    tables: dict[str, pd.DataFrame],
    outcomes: list[Outcome],
    problem: Problem,
    settings: Settings,
    overall: np.ndarray,
) -> dict[str, float]:
    by_class = tables["accuracy_by_class"].set_index("method")["accuracy"]
    return {
        "balanced_accuracy": float(by_class[[settings.method]].mean()),
        **scoring.trust_metrics(outcomes, problem.truth, settings.method),
        "unknown_rate_withheld_classes": float(tables["withheld_classes"]["unknown_rate"].mean()),
        "unknown_rate_known_classes": scoring.false_alarms(
            outcomes, overall, problem, settings.false_alarm_rate
        ),
    }


def _marked(wanted: list[str], names: list[str], labels: np.ndarray, overall: np.ndarray) -> list:
    """The files that the user asked for, or the most central one of each of the larger classes."""
    if wanted:
        found = match_files(pd.Series(wanted), names, "marked").set_axis(wanted)
        if found.isna().any():
            raise PaleomlError(
                f"marked names {listed(found.index[found.isna()])}, which is not a labelled mesh. "
                f"The meshes are: {listed(names)}."
            )
        return found.unique().tolist()
    larger = sorted(pd.Series(labels).value_counts().index[:_MOST_MARKED])
    members = [np.flatnonzero(labels == label) for label in larger]
    return [names[own[overall[np.ix_(own, own)].sum(axis=1).argmin()]] for own in members]


def _notes(names: list[str], labels: np.ndarray, units: np.ndarray, overall: np.ndarray) -> list:
    notes = []
    if rare := rare_classes(labels, units):
        notes.append(f"Learned but not scored, having one specimen or group each: {listed(rare)}.")
    apart = np.where(units[:, None] == units, np.inf, overall).min(axis=1)
    if odd := np.array(names)[apart > _ODD_RATIO * np.median(apart)].tolist():
        notes.append(
            f"Unlike every other specimen: {listed(odd)}. Check for a broken or wrong bone, or a "
            "scan that includes its stand."
        )
    return notes

"""Train the taxonomy study: choose and score a model, then describe the taxa and traits."""

import re

import numpy as np
import pandas as pd

from paleoml.core.results import Result, Score, Trial, fold_digest
from paleoml.studies.taxonomy import audit
from paleoml.studies.taxonomy.config import PUBLISHED, Settings
from paleoml.studies.taxonomy.evaluation import (
    BASELINE,
    SAVED,
    Context,
    Evaluation,
    evaluate,
    fit_trust,
)
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.inputs.ranks import encode_names
from paleoml.studies.taxonomy.inputs.traits import count_states
from paleoml.studies.taxonomy.model import Model, Rank
from paleoml.studies.taxonomy.outputs import findings, grouping, wording
from paleoml.studies.taxonomy.paper import run_scenarios
from paleoml.studies.taxonomy.sample import Sample
from paleoml.studies.taxonomy.search import Search, search
from paleoml.studies.taxonomy.training import Training, grid_cells, unchecked


def train(data: Specimens, settings: Settings) -> Result:
    """Run the whole study."""
    classes, y = encode_names(data.names)
    usable = (y[:, 0] >= 0) & ~np.isnan(data.values).all(axis=1)
    everything = Sample(
        data.values, count_states(data.traits), y, list(map(len, classes)), data.units
    )
    everything, ids = everything.rows(np.flatnonzero(usable)), data.ids[usable]
    searched = everything.thinned(settings)
    context = Context(
        sample=everything.rows(searched),
        lineages=np.unique(y[(y >= 0).all(axis=1)], axis=0),
        columns=pd.factorize(np.array([trait.column for trait in data.traits]))[0],
        settings=settings,
    )
    found = search(context.sample, grid_cells(settings), settings)
    saved = [found.choose(settings.method, rank) for rank in range(len(classes))]
    evaluation = evaluate(context, found, saved)
    every_answer = np.full(len(evaluation.held_out.rows), True)
    ranks = [
        Rank(name, key, classes[at], fit_trust(context, evaluation.held_out, at, every_answer))
        for at, (name, key) in enumerate(_rank_keys(data.names.columns).items())
    ]
    identifier = Training(everything, settings).identifier(saved, context.lineages)
    model = Model(data.traits, data.id_column, ranks, identifier, ids[searched])

    result = Result(
        model=model,
        method=saved[-1].method,
        parameters=dict(saved[-1].parameters),
        metric="accuracy",
        protocol=wording.protocol(data, settings, len(found.tests)),
        scores=_scores(context, evaluation),
        folds=fold_digest(found.tests),
        trials=_trials(found, ranks),
        methods_text=wording.methods(data, settings, saved, int(usable.sum()), len(found.tests)),
        prediction_columns=model.columns(),
        notes=wording.notes(data, context.sample, ranks, int(usable.sum())),
    )
    findings.add_scores(result, context.sample, evaluation, saved, ids[searched])
    findings.add_audit(
        result,
        audit.reliability_table(context, model, evaluation.held_out),
        audit.withheld_table(context, model, saved),
    )
    scenarios = run_scenarios(context.sample, data.trait_groups, settings)
    findings.add_scenarios(result, scenarios, context.sample, data.trait_groups)
    with unchecked():
        grouping.add_groups(result, everything, data.names[usable], ids, data.traits, settings)
        findings.add_keys(result, context.sample, found.tests, settings.seed)
    findings.add_columns(result, data)
    return result


def _rank_keys(names: pd.Index) -> dict[str, str]:
    """A distinct prefix for each rank's columns, metrics and files."""
    keys = [re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40] for name in names]
    return {
        name: key if key and keys.count(key) == 1 else f"rank_{at}"
        for at, (name, key) in enumerate(zip(names, keys, strict=True), start=1)
    }


def _scores(context: Context, evaluation: Evaluation) -> list[Score]:
    def folds(method: str) -> list[float]:
        return evaluation.accuracies(method, context.sample, -1).tolist()

    return [
        Score(context.settings.method, "saved", folds(SAVED)),
        Score(BASELINE, "baseline", folds(BASELINE)),
        *(
            Score(method, "published" if method in PUBLISHED else "candidate", folds(method))
            for method in evaluation.guesses
            if method not in (SAVED, BASELINE)
        ),
    ]


def _trials(found: Search, ranks: list[Rank]) -> list[Trial]:
    """Each cell's inner scores at the finest rank, with its mean at every rank."""
    by_rank = {rank.key: found.accuracies(at) for at, rank in enumerate(ranks)}
    return [
        Trial(
            cell.method,
            dict(cell.parameters),
            by_rank[ranks[-1].key][:, at].tolist(),
            {f"accuracy_{key}": float(scores[:, at].mean()) for key, scores in by_rank.items()},
        )
        for at, cell in enumerate(found.cells)
    ]

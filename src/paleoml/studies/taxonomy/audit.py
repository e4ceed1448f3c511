"""Measure whether the model's confidence, candidates and `unknown` can be believed."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.modelling.reliability import score_probabilities
from paleoml.studies.taxonomy.evaluation import HIDDEN_SHARES, Context, HeldOut, fit_trust
from paleoml.studies.taxonomy.identifier import Evidence
from paleoml.studies.taxonomy.model import Model
from paleoml.studies.taxonomy.search import train_without
from paleoml.studies.taxonomy.training import Cell

_WITHHOLDING_ROUNDS = 5


def reliability_table(context: Context, model: Model, held_out: HeldOut) -> pd.DataFrame:
    """Score the held-out answers by rank and by share of traits hidden.

    Each half of the individuals is judged by a calibration fitted on the other half.
    """
    sample, answerable = context.sample, held_out.evidence.completeness > 0
    scorable = sample.scorable()[held_out.rows] & answerable[:, None]
    units = sample.units[held_out.rows]
    half = np.isin(units, np.unique(units[scorable[:, -1]])[::2])
    if not (scorable[half].any(axis=0) & scorable[~half].any(axis=0)).all():
        return pd.DataFrame()
    judgements, statuses = [], []
    for test in (half, ~half):
        trusts = [fit_trust(context, held_out, at, ~test) for at in range(len(model.ranks))]
        ranks = [replace(rank, trust=t) for rank, t in zip(model.ranks, trusts, strict=True)]
        crossed = replace(model, ranks=ranks)
        judgements.append(crossed.judge(held_out.evidence.rows(test)))
        statuses.append([frame["status"].to_numpy() for frame in crossed.by_rank(judgements[-1])])
    order = np.concatenate([np.flatnonzero(half), np.flatnonzero(~half)])
    table = []
    for at, rank in enumerate(model.ranks):
        probabilities = np.concatenate([each[at].probabilities for each in judgements])
        candidates = np.concatenate([each[at].candidates for each in judgements])
        status = np.concatenate([each[at] for each in statuses])
        truth = sample.y[held_out.rows[order], at]
        right = held_out.evidence.best[order, at] == truth
        for hidden in HIDDEN_SHARES:
            rows = scorable[order, at] & (held_out.hidden[order] == hidden)
            if rows.any():
                row = {"rank": rank.name, "traits_hidden": hidden, "accuracy": right[rows].mean()}
                row["mean_confidence"] = probabilities[rows].max(axis=1).mean()
                row |= score_probabilities(probabilities[rows], candidates[rows], truth[rows])
                row["share_ok"] = np.mean(status[rows] == "ok")
                row["accuracy_when_ok"] = pd.Series(right[rows & (status == "ok")]).mean()
                row["share_unknown"] = np.mean(status[rows] == "unknown")
                table.append(row)
    return pd.DataFrame(table)


def withheld_table(context: Context, model: Model, saved: list[Cell]) -> pd.DataFrame:
    """Refit without some taxa of the two finest ranks, and see what their specimens are called.

    A row gives the shares that are ``unknown`` at the withheld rank, and the shares whose final
    answer is a right broader taxon, is not ``ok``, or is a wrong name given as ``ok``.
    """
    sample, tasks = context.sample, []
    for at in range(len(model.ranks))[-2:]:
        # Dealt in the order of their lineages, so that most of them leave a sister behind.
        labels = sample.y[:, at]
        classes = pd.unique(labels[np.argsort(sample.lineages(), kind="stable")])
        classes = classes[classes >= 0]
        rounds = range(min(_WITHHOLDING_ROUNDS, len(classes)) if len(classes) > 2 else 0)
        tasks += [(at, np.isin(labels, classes[start::_WITHHOLDING_ROUNDS])) for start in rounds]
    held = [np.flatnonzero(mask) for _, mask in tasks]
    evidence = parallel.run(partial(_evidence_without, context, saved), held, "Withholding taxa")
    table = []
    for at in sorted({at for at, _ in tasks}):
        picked = [task for task, (rank, _) in enumerate(tasks) if rank == at]
        y = sample.y[np.concatenate([held[task] for task in picked])]
        joined = Evidence.join([evidence[task] for task in picked])
        by_rank = model.by_rank(model.judge(joined))
        is_ok = np.column_stack([frame["status"] == "ok" for frame in by_rank])
        wrong = (is_ok & (joined.best != y)).any(axis=1)
        table.append(
            {
                "withheld": model.ranks[at].name,
                "specimens": len(y),
                "unknown": np.mean(by_rank[at]["status"] == "unknown"),
                "right_broader_taxon": np.mean(is_ok[:, 0] & ~wrong),
                "not_ok": np.mean(~is_ok[:, 0]),
                "wrong_and_ok": wrong.mean(),
            }
        )
    return pd.DataFrame(table)


def _evidence_without(context: Context, saved: list[Cell], held: np.ndarray) -> Evidence:
    training = train_without(context.sample, held, context.settings)
    return training.identifier(saved, context.lineages).evidence(context.sample.X[held])

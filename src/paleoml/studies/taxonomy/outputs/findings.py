"""Lay the study's findings out as the tables, metrics and files of its result."""

from functools import partial

import numpy as np
import pandas as pd

from paleoml.core.results import Result
from paleoml.studies.taxonomy.evaluation import SAVED, Evaluation
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.methods import selection
from paleoml.studies.taxonomy.methods.encoding import label_encoded
from paleoml.studies.taxonomy.methods.key import Key, printable
from paleoml.studies.taxonomy.outputs.grouping import write_text
from paleoml.studies.taxonomy.paper import ALL_TRAITS, Scenario
from paleoml.studies.taxonomy.sample import Sample
from paleoml.studies.taxonomy.training import Cell


def add_scores(
    result: Result, sample: Sample, evaluation: Evaluation, saved: list[Cell], ids: np.ndarray
) -> None:
    """Add the nested scores by rank, method, class and specimen."""
    rows, guesses = np.concatenate(evaluation.tests), np.concatenate(evaluation.guesses[SAVED])
    ranks, methods, answers = [], [], []
    for at, rank in enumerate(result.model.ranks):
        names, named = np.array(rank.classes), sample.y[rows, at] >= 0
        answer = pd.DataFrame({"rank": rank.name, "row": rows, "id": ids[rows]}).assign(
            label=names[sample.y[rows, at]],
            predicted=names[guesses[:, at]],
            right=guesses[:, at] == sample.y[rows, at],
            scored=sample.scorable()[rows, at],
        )[named]
        answers.append(answer)
        scored = answer[answer["scored"]]
        folds = {m: pd.Series(evaluation.accuracies(m, sample, at)) for m in evaluation.guesses}
        methods += [(rank.name, m, each.mean(), each.std()) for m, each in folds.items()]
        figures = {
            "accuracy": folds[SAVED].mean(),
            "accuracy_sd": folds[SAVED].std(),
            "balanced_accuracy": scored.groupby("label")["right"].mean().mean(),
        }
        result.metrics |= {f"{name}_{rank.key}": value for name, value in figures.items()}
        counts = {"classes": len(names), "classes_scored": scored["label"].nunique()}
        ranks.append({"rank": rank.name, "saved_method": saved[at].method} | counts | figures)
        result.tables[f"confusion_{rank.key}"] = _confusion(scored["label"], scored["predicted"])
    every = pd.concat(answers)
    result.tables["ranks"] = pd.DataFrame(ranks)
    result.tables["methods"] = pd.DataFrame(methods, columns=["rank", "method", "accuracy", "sd"])
    result.tables["classes"] = (
        every.assign(right=every["right"].where(every["scored"]).astype(float))
        .groupby(["rank", "label"], as_index=False)
        .agg(specimens=("row", "nunique"), scored=("scored", "any"), accuracy=("right", "mean"))
    )
    first_repeat = every[every["scored"]].drop_duplicates(["rank", "row"])
    by_row = first_repeat.sort_values("row", kind="stable")
    result.tables["held_out"] = by_row.drop(columns=["row", "scored"])
    result.shown["ranks"] = "Nested accuracy at each rank. Balanced accuracy weighs classes alike."


def add_audit(result: Result, reliability: pd.DataFrame, withheld: pd.DataFrame) -> None:
    """Add the checks of calibration and of `unknown`, where there were enough specimens."""
    if len(reliability):
        result.tables["reliability"] = reliability
        result.shown["reliability"] = (
            "Held-out answers, as recorded and with traits hidden at random."
        )
        whole = reliability[reliability["traits_hidden"] == 0].iloc[-1]
        names = [
            "calibration_error",
            "candidate_coverage",
            "candidate_set_size",
            "accuracy_when_ok",
        ]
        result.metrics |= whole[[*names, "share_ok"]].astype(float).to_dict()
    if len(withheld):
        result.tables["withheld_taxa"] = withheld
        result.shown["withheld_taxa"] = (
            "What specimens were called when their whole taxon was withheld from training. The "
            "last three shares add up to one."
        )
        shares = withheld.iloc[-1, 2:].astype(float)
        result.metrics |= shares.add_prefix("withheld_").to_dict()


def add_scenarios(
    result: Result, scenarios: list[Scenario], sample: Sample, groups: dict[str, np.ndarray]
) -> None:
    """Add the paper's protocol, its key traits, and the correlations behind them."""
    names = np.array([*(trait.name for trait in result.model.traits), ""])
    parts: dict[str, list[pd.DataFrame]] = {}
    for scenario in scenarios:
        rank, chosen = result.model.ranks[scenario.rank], scenario.traits
        classes = np.array(rank.classes)
        tables = {
            "paper_protocol": scenario.methods,
            "paper_confusion": _confusion(classes[scenario.truth], classes[scenario.guesses]),
            "trait_importance": chosen.assign(
                trait=names[chosen["trait"]], redundant_with=names[chosen["redundant_with"]]
            ),
        }
        if scenario.trait_set == ALL_TRAITS:
            best = scenario.methods[scenario.methods["chosen"]]
            result.metrics[f"paper_accuracy_{rank.key}"] = best["test_accuracy"].item()
            if groups:
                tables["trait_groups"] = _group_shares(chosen, groups)
        for name, table in tables.items():
            scope = pd.DataFrame({"rank": rank.name, "traits": scenario.trait_set}, table.index)
            parts.setdefault(name, []).append(scope.join(table))
    result.tables |= {name: pd.concat(each, ignore_index=True) for name, each in parts.items()}
    correlation = selection.correlations(label_encoded(sample.X, sample.n_states))
    matrix = pd.DataFrame(correlation, index=names[:-1], columns=names[:-1])
    result.drawing["correlation"] = matrix
    result.tables["correlations"] = matrix.reset_index(names="trait", allow_duplicates=True)
    result.shown["paper_protocol"] = (
        "The paper's protocol. Traits are selected on all specimens and groups are ignored, so "
        "these scores are optimistic, and they rest on a single small test set."
    )
    if groups:
        result.shown["trait_groups"] = "Each trait group's share of the importance."


def add_keys(result: Result, sample: Sample, tests: list[np.ndarray], seed: int) -> None:
    """Add a key to each rank, with its accuracy on the outer folds."""
    for at, rank in enumerate(result.model.ranks):
        y, scorable = sample.y[:, at], sample.scorable()[:, at]
        named, right = np.flatnonzero(y >= 0), []
        for test in tests:
            train, held = np.setdiff1d(named, test), test[scorable[test]]
            if len(held) and len(train):
                key = Key.fit(sample.X[train], sample.n_states, y[train], seed)
                right.append(key.predict(sample.X[held]) == y[held])
        accuracy = np.concatenate(right).mean()
        key = Key.fit(sample.X[named], sample.n_states, y[named], seed)
        couplets = key.couplets(result.model.traits, rank.classes)
        result.metrics[f"key_accuracy_{rank.key}"] = accuracy
        result.tables[f"key_{rank.key}"] = couplets
        text = printable(couplets, rank.name, accuracy)
        result.files[f"keys/{rank.key}.txt"] = partial(write_text, text)
        if at == 0:
            result.shown[f"key_{rank.key}"] = (
                f"A key to {rank.name}, right for {accuracy:.0%} of held-out specimens. Follow * "
                "when a trait cannot be seen. Printable keys to every rank are in the folder keys."
            )


def add_columns(result: Result, data: Specimens) -> None:
    """Add how each column, and each cell that is not a plain number, was read."""
    result.tables |= {"columns": data.columns, "cell_readings": data.readings}
    result.shown["columns"] = "How each column was read. Override a type under `types`."


def _confusion(truth: object, guesses: object) -> pd.DataFrame:
    pairs = pd.DataFrame({"label": np.asarray(truth), "predicted": np.asarray(guesses)})
    return pairs.value_counts().sort_index().reset_index()


def _group_shares(chosen: pd.DataFrame, groups: dict[str, np.ndarray]) -> pd.DataFrame:
    rows = []
    for name, members in groups.items():
        inside = chosen[chosen["trait"].isin(members)]
        of_key = inside["importance"][inside["key"]].sum()
        share = of_key / (chosen["importance"][chosen["key"]].sum() or 1)
        rows.append((name, len(inside), inside["importance"].sum(), inside["key"].sum(), share))
    return pd.DataFrame(rows, columns=["group", "size", "share", "key_traits", "share_of_key"])

"""Lay the study's findings out as the tables, metrics and files of its result."""

import numpy as np
import pandas as pd

from paleoml.core.results import Result
from paleoml.modelling.cells import HeldOut
from paleoml.modelling.guessing import commonest_share
from paleoml.studies.taxonomy.config import PUBLISHED
from paleoml.studies.taxonomy.cross_validation import AGREED, ALONE, CrossValidation
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.methods import selection
from paleoml.studies.taxonomy.methods.encoding import label_encoded
from paleoml.studies.taxonomy.methods.sample import Sample
from paleoml.studies.taxonomy.paper import ALL_TRAITS, Scenario

# The table of correlations grows with the square of this.
_MOST_CORRELATED = 200


def add_scores(
    result: Result, validation: CrossValidation, guesses: dict[str, HeldOut], ids: np.ndarray
) -> None:
    """Add the nested scores by rank, method, class and specimen."""
    saved, y = guesses[validation.settings.method], validation.sample.y
    ranks, methods, answers = [], [], []
    for at, rank in enumerate(result.model.ranks):
        names, rows, guessed = np.array(rank.classes), saved.rows, saved.answers[:, at, AGREED]
        answer = pd.DataFrame({"rank": rank.name, "row": rows, "id": ids[rows]}).assign(
            label=names[y[rows, at]],
            predicted=names[guessed],
            right=guessed == y[rows, at],
            scored=validation.scorable[rows, at],
        )[y[rows, at] >= 0]
        answers.append(answer)
        scored = answer[answer["scored"]]
        folds = {"saved": pd.Series(validation.accuracies(saved, at))}
        folds["commonest-class"] = pd.Series([commonest_share(scored["label"])] * 2)
        for method in [method for method in guesses if method != "auto"]:
            kind = ALONE if method in PUBLISHED else AGREED
            folds[method] = pd.Series(validation.accuracies(guesses[method], at, kind))
        methods += [(rank.name, name, each.mean(), each.std()) for name, each in folds.items()]
        figures = {
            "accuracy": folds["saved"].mean(),
            "accuracy_sd": folds["saved"].std(),
            "balanced_accuracy": scored.groupby("label")["right"].mean().mean(),
        }
        result.metrics |= {f"{name}_{rank.key}": value for name, value in figures.items()}
        counts = {"classes": len(names), "classes_scored": scored["label"].nunique()}
        ranks.append({"rank": rank.name, "saved_method": result.method} | counts | figures)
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


def add_distances(
    result: Result, names: np.ndarray, distances: np.ndarray, counts: np.ndarray
) -> None:
    """Add Gower's distance between each pair of rows, and the number of traits behind it."""
    squares = {"distances": np.where(counts > 0, distances.round(6), np.nan), "comparable": counts}
    for name, square in squares.items():
        table = pd.DataFrame(square, index=names, columns=names)
        result.tables[name] = table.reset_index(names="name", allow_duplicates=True)
    if n_pairs := np.count_nonzero(np.triu(counts == 0, 1)):
        result.notes.append(
            f"{n_pairs:,} pairs have no trait in common. They are empty in tables/distances.csv, "
            "and UPGMA and the ordination give them the mean distance."
        )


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
    ranked = pd.concat([scenario.traits for scenario in scenarios]).groupby("trait")["importance"]
    kept = np.sort(ranked.max().nlargest(_MOST_CORRELATED).index)
    correlation = selection.correlations(label_encoded(sample.X[:, kept], sample.n_states[kept]))
    matrix = pd.DataFrame(correlation, index=names[kept], columns=names[kept])
    result.drawing["correlation"] = matrix
    result.tables["correlations"] = matrix.reset_index(names="trait", allow_duplicates=True)
    result.shown["paper_protocol"] = (
        "The paper's protocol. Traits are selected on all specimens and groups are ignored, so "
        "these scores are optimistic, and they rest on a single small test set."
    )
    if groups:
        result.shown["trait_groups"] = "Each trait group's share of the importance."


def add_columns(result: Result, data: Specimens) -> None:
    """Add how each column, and each cell that is not a plain number, was read."""
    result.tables |= {"columns": data.columns, "cell_readings": data.readings}
    result.shown["columns"] = "How each column was read. The setting types overrides a type."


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

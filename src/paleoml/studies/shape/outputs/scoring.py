"""Turn the splits' outcomes into scores and tables."""

import numpy as np
import pandas as pd

from paleoml.core.results import Score, Trial
from paleoml.modelling.evidence import Cases
from paleoml.modelling.promise import promise_metrics
from paleoml.modelling.status import Trust
from paleoml.studies.shape.config import KERNELS, Settings
from paleoml.studies.shape.methods.morphospace import BAND_EDGES
from paleoml.studies.shape.model import Identifier
from paleoml.studies.shape.search import Choices

BANDS = ("under a third", "about half", "most", "whole")
_BASELINES = ("size", "best-kernel", "average")


def method_scores(choices: Choices) -> list[Score]:
    """The accuracy of the saved procedure, the baselines and the other methods, by split."""
    problem, held_out = choices.problem, choices.search.held_out
    truth, (published, *others) = problem.truth[held_out.rows], _methods(choices)

    def accuracies(guesses: np.ndarray | np.integer) -> list[float]:
        return held_out.fold_means(guesses == truth).tolist()

    saved = problem.settings.method
    return [
        Score(saved, "saved", accuracies(choices.guesses(saved))),
        Score(published, "published", accuracies(choices.guesses(published))),
        Score("commonest-class", "baseline", accuracies(np.bincount(truth).argmax())),
        *(
            Score(
                name,
                "baseline" if name in _BASELINES else "candidate",
                accuracies(choices.guesses(name)),
            )
            for name in others
        ),
    ]


def trials(choices: Choices) -> list[Trial]:
    """Every cell's accuracy on each split, and the loss by which the saved one was chosen."""
    held_out, losses = choices.search.held_out, -choices.merits.mean(axis=0)
    right = held_out.answers.argmax(axis=2) == choices.problem.truth[held_out.rows, None]
    return [
        Trial(cell.method, cell.parameters, folds.tolist(), {"log_loss": float(loss)})
        for cell, folds, loss in zip(
            choices.search.cells, held_out.fold_means(right).T, losses, strict=True
        )
    ]


def accuracy_tables(
    choices: Choices, model: Identifier, sizes: np.ndarray
) -> dict[str, pd.DataFrame]:
    """The held-out answers by split, by class and by specimen."""
    saved, methods = choices.problem.settings.method, _methods(choices)
    cases, classes = choices.search.held_out.cases, np.array(model.classes, dtype=object)
    answers = pd.concat(
        pd.DataFrame(
            {
                "method": method,
                "split": cases["fold"] + 1,
                "specimen": cases["row"],
                "class": classes[choices.problem.truth[cases["row"]]],
                "prediction": classes[choices.guesses(method)],
            }
        )
        for method in dict.fromkeys([saved, *methods])
    ).assign(right=lambda frame: frame["class"] == frame["prediction"])
    own = answers[answers["method"] == saved]
    means = answers.groupby(["method", "class", "split"], sort=False)["right"].mean()
    by_split = means.reset_index(name="accuracy").sort_values(["class", "split"], kind="stable")
    by_class = by_split[by_split["method"].isin([saved, methods[0]])].groupby(["class", "method"])
    specimens = pd.DataFrame({"file": model.names, "class": model.labels, "size": sizes})
    specimens = _specimen_table(own, specimens)
    return {
        "accuracy_by_class": by_class["accuracy"]
        .agg(accuracy="mean", accuracy_sd="std", splits="size")
        .reset_index(),
        "accuracy_by_split": by_split,
        "confusion": own.value_counts(["class", "prediction"]).sort_index().reset_index(),
        "specimens": specimens,
        "misidentified": specimens[specimens["share_right"] < 1],
    }


def preservation_table(
    cases: Cases, outcomes: pd.DataFrame, trust: Trust, settings: Settings
) -> pd.DataFrame:
    """How held-out references fared whole, and when they were damaged by simulation."""
    bands, rows = np.digitize(cases.evidence.preserved, BAND_EDGES), []
    for band in np.unique(bands[cases.withheld < 0])[::-1]:
        own = cases[bands == band]
        promise = promise_metrics(own, outcomes[bands == band], settings.unseen_share)
        n_known = int((own.withheld < 0).sum())
        can_be_ok = not trust.why_never and trust.can_be_ok(own.evidence.preserved, 0).any()
        measured = (_accuracy(own), promise["ok_share"], promise["ok_right"])
        rows.append((BANDS[band], n_known, *measured, bool(can_be_ok)))
    columns = ["preserved", "tests", "accuracy", "ok_share", "ok_right", "can_be_ok"]
    return pd.DataFrame(rows, columns=columns)


def further_metrics(
    tables: dict[str, pd.DataFrame], pooled: Cases | None, settings: Settings
) -> dict[str, float]:
    """Accuracy by class, on damaged specimens and on `pooled` individuals."""
    by_class = tables["accuracy_by_class"].set_index("method")["accuracy"]
    metrics = {"balanced_accuracy": float(by_class[[settings.method]].mean())}
    by_band = tables["preservation"].set_index("preserved")
    for band, name in (("most", "most"), ("about half", "half")):
        if band in by_band.index:
            metrics[f"accuracy_{name}_preserved"] = float(by_band["accuracy"][band])
            metrics[f"ok_share_{name}_preserved"] = float(by_band["ok_share"][band])
    if pooled is not None:
        metrics["accuracy_per_individual"] = _accuracy(
            pooled[(pooled.about["damage"] == 0).to_numpy()]
        )
    return metrics


def weight_table(by_split: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """The saved model's kernel weights, and how they varied over the splits."""
    return pd.DataFrame(
        {
            "kernel": KERNELS,
            "weight": weights,
            "mean_over_splits": by_split.mean(axis=0),
            "sd_over_splits": by_split.std(axis=0, ddof=1),
        }
    )


def _methods(choices: Choices) -> list[str]:
    return [name for name in choices.problem.METHODS if choices.search.cells_of(name)]


def _accuracy(cases: Cases) -> float:
    right = (cases.evidence.best == cases.truth)[:, 0]
    return float(np.average(right, weights=cases.weights() * (cases.withheld < 0)))


def _specimen_table(answers: pd.DataFrame, specimens: pd.DataFrame) -> pd.DataFrame:
    """How each specimen fared when held out, worst first: the place to look for wrong labels."""
    fared = answers.groupby("specimen").agg(
        times_held_out=("right", "size"),
        share_right=("right", "mean"),
        usual_prediction=("prediction", lambda said: said.mode()[0]),
    )
    table = specimens.join(fared).fillna({"times_held_out": 0}).astype({"times_held_out": int})
    return table.sort_values("share_right", kind="stable")

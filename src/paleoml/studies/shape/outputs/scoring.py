"""Turn the splits' outcomes into scores and tables."""

import numpy as np
import pandas as pd

from paleoml.core.results import Score, Trial
from paleoml.modelling import reliability
from paleoml.modelling.folds import scorable
from paleoml.studies.shape.candidates import BASELINES, METHODS, PUBLISHED, Cell
from paleoml.studies.shape.config import KERNELS
from paleoml.studies.shape.evaluation import Outcome, Problem


def method_scores(outcomes: list[Outcome], truth: np.ndarray, saved: str) -> list[Score]:
    """The accuracy of the saved procedure, the baselines and the other methods, by split."""

    def accuracies(method: str) -> list[float]:
        return [float(np.mean(each.answers(method) == truth[each.test])) for each in outcomes]

    commonest = [
        float(np.mean(truth[each.test] == np.bincount(truth[each.train]).argmax()))
        for each in outcomes
    ]
    return [
        Score(saved, "saved", accuracies(saved)),
        Score(PUBLISHED, "published", accuracies(PUBLISHED)),
        Score("commonest-class", "baseline", commonest),
        *(Score(method, "baseline", accuracies(method)) for method in BASELINES),
        Score("shape-mkl", "candidate", accuracies("shape-mkl")),
    ]


def trials(
    outcomes: list[Outcome], truth: np.ndarray, cells: list[Cell], losses: np.ndarray
) -> list[Trial]:
    """Every cell's accuracy on each split, and the loss by which the saved one was chosen."""
    right = [(each.probabilities.argmax(axis=2) == truth[each.test]).mean(1) for each in outcomes]
    return [
        Trial(cell.method, cell.parameters, folds.tolist(), {"log_loss": float(loss)})
        for cell, folds, loss in zip(cells, np.transpose(right), losses, strict=True)
    ]


def held_out_answers(
    outcomes: list[Outcome], truth: np.ndarray, classes: np.ndarray, saved: str
) -> pd.DataFrame:
    """A row for each method's answer on each held-out specimen of each split."""
    return pd.concat(
        pd.DataFrame(
            {
                "method": method,
                "split": split,
                "specimen": each.test,
                "class": classes[truth[each.test]],
                "prediction": classes[each.answers(method)],
            }
        )
        for method in dict.fromkeys([saved, *METHODS])
        for split, each in enumerate(outcomes, 1)
    ).assign(right=lambda frame: frame["class"] == frame["prediction"])


def accuracy_by_split(answers: pd.DataFrame) -> pd.DataFrame:
    """Each method's accuracy on each class in each split."""
    by_split = answers.groupby(["method", "class", "split"], sort=False)["right"].mean()
    return by_split.reset_index(name="accuracy").sort_values(["class", "split"], kind="stable")


def accuracy_by_class(by_split: pd.DataFrame, saved: str) -> pd.DataFrame:
    """The mean and standard deviation over splits, for the saved and the published method."""
    shown = by_split[by_split["method"].isin([saved, PUBLISHED])]
    grouped = shown.groupby(["class", "method"])["accuracy"]
    return grouped.agg(accuracy="mean", accuracy_sd="std", splits="size").reset_index()


def specimen_table(answers: pd.DataFrame, specimens: pd.DataFrame) -> pd.DataFrame:
    """How each specimen fared when held out, worst first: the place to look for wrong labels."""
    fared = answers.groupby("specimen").agg(
        times_held_out=("right", "size"),
        share_right=("right", "mean"),
        usual_prediction=("prediction", lambda said: said.mode()[0]),
    )
    table = specimens.join(fared).fillna({"times_held_out": 0}).astype({"times_held_out": int})
    return table.sort_values("share_right", kind="stable")


def weight_table(outcomes: list[Outcome], saved: str, weights: np.ndarray) -> pd.DataFrame:
    """The saved model's kernel weights, and how they varied over the splits."""
    by_split = np.array([each.weights[each.chosen[saved]] for each in outcomes])
    return pd.DataFrame(
        {
            "kernel": KERNELS,
            "weight": weights,
            "mean_over_splits": by_split.mean(axis=0),
            "sd_over_splits": by_split.std(axis=0, ddof=1),
        }
    )


def posterior_table(draws: pd.DataFrame) -> pd.DataFrame:
    """The posterior of each kernel's weight, with its central 90% interval."""
    summary = {
        "mean": draws.mean(),
        "sd": draws.std(),
        "lower": draws.quantile(0.05),
        "upper": draws.quantile(0.95),
    }
    return pd.DataFrame(summary).reset_index(names="kernel")


def trust_metrics(outcomes: list[Outcome], truth: np.ndarray, saved: str) -> dict[str, float]:
    """Score the confidences and candidate sets, each calibrated inside its training set."""
    calibrated = [
        each.calibration.calibrate(each.probabilities[each.chosen[saved]]) for each in outcomes
    ]
    sets = [each.calibration.candidates(p) for each, p in zip(outcomes, calibrated, strict=True)]
    tested = truth[np.concatenate([each.test for each in outcomes])]
    return reliability.score_probabilities(np.vstack(calibrated), np.vstack(sets), tested)


def fit_novelty(
    overall: np.ndarray, problem: Problem, rows: np.ndarray, false_alarm_rate: float
) -> reliability.Novelty:
    """Learn how far from its neighbours a member of a known class may lie, within `rows`."""
    units = problem.units[rows]
    apart = np.where(units[:, None] == units, np.inf, overall[np.ix_(rows, rows)])
    # The only member of a class has no neighbours of its kind, so it shows nothing about this.
    has_company = scorable(problem.truth[rows], units)
    return reliability.Novelty(false_alarm_rate).fit(reliability.novelty_scores(apart[has_company]))


def false_alarms(
    outcomes: list[Outcome], overall: np.ndarray, problem: Problem, false_alarm_rate: float
) -> float:
    """The share of held-out specimens of known classes that were called unknown."""
    alarms = [
        fit_novelty(overall, problem, each.train, false_alarm_rate).is_novel(
            reliability.novelty_scores(overall[np.ix_(each.test, each.train)])
        )
        for each in outcomes
    ]
    return float(np.concatenate(alarms).mean())

"""Score a saved model's answers against the truth, for ``paleoml evaluate``."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from paleoml.core.answers import Evaluation, Measure
from paleoml.errors import PaleomlError, listed
from paleoml.modelling.guessing import commonest_share

_Z = 1.96
_RESAMPLES = 500


def share(marks: ArrayLike, units: ArrayLike | None = None) -> Measure:
    """The share that is marked, with Wilson's (1927) interval on the number of individuals.

    >>> [round(value, 2) for value in vars(share([1] * 11 + [0] * 6)).values()]
    [0.65, 0.41, 0.83]
    """
    marks = np.asarray(marks, dtype=float)
    if not len(marks):
        return Measure(np.nan)
    p, sizes = float(marks.mean()), np.bincount(_codes(units, len(marks)))
    n = sizes.sum() ** 2 / (sizes**2).sum()
    centre, margin = p + _Z**2 / (2 * n), _Z * np.sqrt(p * (1 - p) / n + _Z**2 / (4 * n**2))
    low, high = np.clip(np.array([centre - margin, centre + margin]) / (1 + _Z**2 / n), 0, 1)
    return Measure(p, float(low), float(high))


def resampled(
    statistic: Callable[[np.ndarray], float], n_cases: int, units: ArrayLike | None = None
) -> Measure:
    """A statistic of the cases' weights, with the interval from resampling whole units."""
    codes = _codes(units, n_cases)
    value, n_units = float(statistic(np.ones(n_cases))), codes.max() + 1
    if n_units < 3:
        return Measure(value)
    rng = np.random.default_rng(0)
    counts = (rng.multinomial(n_units, np.full(n_units, 1 / n_units)) for _ in range(_RESAMPLES))
    draws = [statistic(count[codes]) for count in counts]
    return Measure(value, *np.nanquantile(draws, [0.025, 0.975]).tolist())


def evaluate_names(
    table: pd.DataFrame,
    classes: Collection[str],
    in_training: ArrayLike,
    *,
    units: ArrayLike | None = None,
    ok_level: float = 0.95,
) -> Evaluation:
    """Score names.

    Parameters
    ----------
    table
        The answers of the specimens whose names are known. Beside ``status`` it has ``truth`` and
        ``guess``, the true and the likeliest name at the finest rank. ``prediction_right`` says
        whether the ``prediction`` is right at its own rank; by default it is the guess.
    classes
        The names that the model knows.
    in_training
        Marks the specimens that were also in the training data.
    """
    _require_some(table)
    codes = _codes(units, len(table))
    right = (table["guess"] == table["truth"]).to_numpy()
    table = table.assign(right=right, in_training=np.asarray(in_training))
    stands = np.asarray(table.get("prediction_right", right), dtype=bool)
    is_ok, is_unknown = ((table["status"] == status).to_numpy() for status in ("ok", "unknown"))
    is_unseen = ~table["truth"].isin(classes).to_numpy()
    measures = {
        "accuracy": share(right, codes),
        "baseline": Measure(commonest_share(table["truth"].astype(str))),
        "ok_share": share(is_ok, codes),
        "ok_right": share(stands[is_ok], codes[is_ok]),
    }
    notes = []
    if is_unseen.any():
        measures["accuracy_known_classes"] = share(right[~is_unseen], codes[~is_unseen])
        measures["unknown_rate_unseen_classes"] = share(is_unknown[is_unseen], codes[is_unseen])
        notes.append(
            f"{is_unseen.sum()} of {len(table)} specimens are of classes that the model never "
            f"saw, and count as wrong: {listed(table['truth'][is_unseen].unique())}."
        )
    promise = promise_sentence(
        stands[is_ok], len(table), measures["ok_right"], ok_level, "were right"
    )
    n_seen = int(table["in_training"].sum())
    return Evaluation("accuracy", measures, table, table[~right], promise, n_seen, notes)


def evaluate_numbers(
    table: pd.DataFrame,
    guess: float,
    in_training: ArrayLike,
    *,
    units: ArrayLike | None = None,
    coverage: float = 0.9,
    columns: tuple[str, str, str] = ("prediction", "lower", "upper"),
) -> Evaluation:
    """Score estimates and their intervals.

    Parameters
    ----------
    table
        The answers that have an estimate, with ``status``, ``truth`` and the three `columns`.
    guess
        The training data's mean, which is the baseline.
    units
        Sites that are not independent, such as those of one region, share a unit.
    """
    _require_some(table)
    truth, estimate, low, high = table[["truth", *columns]].to_numpy(dtype=float).T
    codes, error = _codes(units, len(table)), estimate - truth
    inside, is_ok = (low <= truth) & (truth <= high), (table["status"] == "ok").to_numpy()
    table = table.assign(error=error, inside=inside, in_training=np.asarray(in_training))

    def mean_of(values: np.ndarray) -> Measure:
        return resampled(lambda weights: values @ weights / weights.sum(), len(values), codes)

    def r2_of(errors: np.ndarray) -> Measure:
        def r2(weights: np.ndarray) -> float:
            total = weights @ (truth - np.average(truth, weights=weights)) ** 2
            return 1 - weights @ errors**2 / total if total > 0 else np.nan

        return resampled(r2, len(errors), codes)

    measures = {
        "r2": r2_of(error),
        "baseline": r2_of(guess - truth),
        "rmse": Measure(*np.sqrt(list(vars(mean_of(error**2)).values())).tolist()),
        "bias": mean_of(error),
        "coverage": share(inside, codes),
        "ok_share": share(is_ok, codes),
        "ok_coverage": share(inside[is_ok], codes[is_ok]),
    }
    held = "had the truth inside their interval"
    promise = promise_sentence(inside[is_ok], len(table), measures["ok_coverage"], coverage, held)
    return Evaluation("r2", measures, table, table[~inside], promise, int(np.sum(in_training)))


def promise_sentence(held: np.ndarray, n: int, measure: Measure, level: float, what: str) -> str:
    """Say how the promise held. `held` has an entry for each of the ``ok`` ones of `n` answers."""
    if not len(held):
        return f"None of the {n:,} answers was ok, so the promise of ok was not tested."
    if measure.value >= level:
        outcome = "held"
    elif measure.high >= level:
        outcome = "was missed, by no more than chance would explain"
    else:
        outcome = "did not hold"
    return (
        f"{len(held):,} of {n:,} answers were ok, and {int(held.sum()):,} of those "
        f"({measure.value:.1%}) {what}. The promise of {level:.0%} {outcome}."
    )


def _codes(units: ArrayLike | None, n: int) -> np.ndarray:
    return np.arange(n) if units is None else np.unique(np.asarray(units), return_inverse=True)[1]


def _require_some(table: pd.DataFrame) -> None:
    if table.empty:
        raise PaleomlError(
            "No answer could be set beside a true one. Check that the truth's ids match the "
            "input's, and that its column is named as it was in training."
        )

"""Measure the promise of ``ok`` in an outer loop that its thresholds never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from paleoml.core import parallel
from paleoml.core.config import NamingSettings
from paleoml.errors import listed
from paleoml.modelling.cache import remembered
from paleoml.modelling.calibration import score_probabilities
from paleoml.modelling.evidence import Cases
from paleoml.modelling.status import Trust, mixtures

#: Each part is judged by rules that were learned from the others.
_N_PARTS = 8
#: Errors half as frequent again as promised are more than the luck of the parts.
_CLEAR_MISS = 1.5

#: A report's headings for the columns of `Promise.withheld_classes`.
WITHHELD_HEADINGS = {
    "unknown_rate": "Share unknown",
    "uncertain_rate": "Share uncertain",
    "broader_ok_rate": "Share ok at a broader rank",
    "wrong_ok_rate": "Share wrongly ok",
}


@dataclass
class Promise:
    """How the promise held.

    Attributes
    ----------
    outcomes
        For each case, the columns of `Cases.about`, and then ``class``, ``preserved``,
        ``status``, ``rank`` (the finest that is ``ok``) and ``right`` (of that name).
    withheld_classes
        What became of each withheld class's specimens.
    metrics, sentences
        For the training's result.
    """

    outcomes: pd.DataFrame
    withheld_classes: pd.DataFrame
    metrics: dict[str, float]
    sentences: list[str]


def measure_promise(
    trust: Trust,
    cases: Cases,
    classes: Sequence[ArrayLike],
    settings: NamingSettings,
    finer_edges: Sequence[float] = (),
) -> Promise:
    """Learn the rules again without some individuals and withheld classes, and judge those.

    `trust` is the saved one, which was fitted to all the `cases`. `classes` are each rank's names.
    If the promise is clearly missed here, `trust` is changed so that it gives no ``ok``: at all, or
    in the band of preservation that missed it. `finer_edges` part bands that had to share a
    rule, so that each is judged alone.
    """
    cases = cases[cases.evidence.preserved > 0]
    outcomes, calibration = remembered(
        ("promise", cases, trust.edges), partial(_cross_fitted, cases, trust.edges, settings)
    )
    rank = np.where(cases.withheld < 0, cases.truth.shape[1] - 1, cases.withheld)
    names = [np.append(np.asarray(each, dtype=object), "") for each in classes]
    outcomes["class"] = [names[at][truth[at]] for at, truth in zip(rank, cases.truth, strict=True)]
    is_whole = (outcomes["damage"] == 0).to_numpy()
    whole = outcomes[is_whole]
    metrics = calibration | promise_metrics(cases[is_whole], whole, settings.unseen_share)
    trust.split_bands(finer_edges)
    bands = np.digitize(cases.evidence.preserved, trust.edges)
    for band in np.unique(bands) if len(trust.edges) else []:
        own = bands == band
        if _is_missed(promise_metrics(cases[own], outcomes[own], settings.unseen_share), settings):
            for rule in trust.rules[band]:
                rule.threshold = np.inf
    if _is_missed(metrics, settings) and not trust.why_never:
        trust.why_never = (
            f"in held-out tests this model's surest names were only {metrics['ok_right']:.0%} right"
        )
    withheld = _withheld_classes(whole[whole["withheld"] >= 0])
    return Promise(outcomes, withheld, metrics, _sentences(trust, metrics, withheld, settings))


def promise_metrics(cases: Cases, outcomes: pd.DataFrame, unseen_share: float) -> dict[str, float]:
    """The share of known specimens that is ``ok``, and how often ``ok`` is right in the mixture."""
    weights = mixtures(cases, unseen_share)
    known, mixed = weights[0], weights[-1]
    is_ok, is_unknown = ((outcomes["status"] == status).to_numpy() for status in ("ok", "unknown"))
    right, checked = outcomes["right"].to_numpy(), is_ok & outcomes["right"].notna().to_numpy()
    return {
        "ok_share": _mean(is_ok, known),
        "ok_right": _mean(right[checked], mixed[checked]),
        "unknown_rate_known_classes": _mean(is_unknown, known),
        "unknown_rate_withheld_classes": _mean(is_unknown, mixed * (cases.withheld >= 0)),
        "wrong_ok_withheld_classes": _mean(is_ok & (right == 0), mixed * (cases.withheld >= 0)),
    }


def _is_missed(metrics: dict[str, float], settings: NamingSettings) -> bool:
    return 1 - metrics["ok_right"] > _CLEAR_MISS * (1 - settings.ok_level)


def _cross_fitted(
    cases: Cases, edges: np.ndarray, settings: NamingSettings
) -> tuple[pd.DataFrame, dict[str, float]]:
    rng = np.random.default_rng(settings.seed)
    units = np.unique(cases.about["unit"], return_inverse=True)[1]
    unit_parts = rng.permutation(units.max() + 1)[units] % _N_PARTS
    parts, hidden_in = _deal(cases, unit_parts, rng)
    status = np.full(len(cases), "uncertain", dtype=object)
    finest, right = np.full(len(cases), -1), np.full(len(cases), np.nan)
    probabilities = np.empty(cases.evidence.probabilities[-1].shape)
    candidates = np.empty(probabilities.shape, dtype=bool)
    used = np.unique(parts)
    trusts = parallel.run(partial(_fit_without, cases, edges, settings), list(hidden_in.T[used]))
    for part, trust in zip(used, trusts, strict=True):
        test = np.flatnonzero(parts == part)
        judged = trust.judge(cases.evidence[test])
        status[test[judged[-1].novel]] = "unknown"
        for rank, judgement in enumerate(judged):
            ok, truth = judgement.ok, cases.truth[test, rank]
            status[test[ok]], finest[test[ok]] = "ok", rank
            named = ok & (truth >= 0)
            right[test[named]] = judgement.best[named] == truth[named]
        probabilities[test], candidates[test] = judged[-1].probabilities, judged[-1].candidates
    outcomes = cases.about.assign(
        preserved=cases.evidence.preserved, status=status, rank=finest, right=right
    )
    plain = cases.is_plain & (cases.truth[:, -1] >= 0)
    if not plain.any():
        return outcomes, {}
    return outcomes, score_probabilities(
        probabilities[plain], candidates[plain], cases.truth[plain, -1]
    )


def _fit_without(
    cases: Cases, edges: np.ndarray, settings: NamingSettings, is_hidden: np.ndarray
) -> Trust:
    return Trust.fit(cases[~is_hidden], settings, edges)


def _deal(
    cases: Cases, unit_parts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The part that tests each case, and a mask of the parts whose rules may not see it.

    Every part hides some individuals and some withheld classes, so that known and unseen
    specimens meet rules of the same kind. Few classes are each hidden in several parts.
    """
    parts, every_part = unit_parts.copy(), np.arange(_N_PARTS)
    hidden_in = unit_parts[:, None] == every_part
    for rank in np.unique(cases.withheld[cases.withheld >= 0]):
        own = np.flatnonzero(cases.withheld == rank)
        classes = np.unique(cases.truth[own, rank], return_inverse=True)[1]
        n_groups = min(classes.max() + 1, _N_PARTS)
        groups = rng.permutation(classes.max() + 1)[classes] % n_groups
        hiding = groups[:, None] == every_part % n_groups
        hidden_in[own] |= hiding
        parts[own] = groups + n_groups * (unit_parts[own] % hiding.sum(axis=1))
    return parts, hidden_in


def _withheld_classes(outcomes: pd.DataFrame) -> pd.DataFrame:
    is_ok = outcomes["status"] == "ok"
    marks = outcomes[["withheld", "class", "row"]].assign(
        unknown_rate=outcomes["status"] == "unknown",
        uncertain_rate=outcomes["status"] == "uncertain",
        broader_ok_rate=is_ok & (outcomes["right"] != 0),
        wrong_ok_rate=is_ok & (outcomes["right"] == 0),
    )
    by_class = marks.groupby(["withheld", "class"])
    table = by_class.mean().assign(row=by_class["row"].nunique())
    return table.rename(columns={"row": "specimens"}).droplevel("withheld").reset_index()


def _sentences(
    trust: Trust, metrics: dict[str, float], withheld: pd.DataFrame, settings: NamingSettings
) -> list[str]:
    if trust.why_never:
        sentences = [f"No answer will be ok: {trust.why_never}."]
    elif np.isnan(metrics["ok_right"]):
        sentences = ["No held-out specimen was ok. More reference specimens would help."]
    else:
        sentences = [
            f"{metrics['ok_share']:.0%} of held-out specimens were ok. With "
            f"{settings.unseen_share:.0%} of specimens from unseen classes, ok was right "
            f"{metrics['ok_right']:.1%} of the time; the promise is {settings.ok_level:.0%}."
        ]
    if len(withheld):
        sentences.append(
            f"When their class was withheld, {metrics['unknown_rate_withheld_classes']:.0%} of "
            f"specimens were unknown, and {metrics['wrong_ok_withheld_classes']:.0%} got a wrong "
            "name as ok."
        )
    fooling = withheld[withheld["wrong_ok_rate"] > 0]
    if len(fooling):
        worst = fooling.sort_values(["wrong_ok_rate", "specimens"], ascending=False)
        each = [
            f"{name} ({rate:.0%})" for name, rate in worst[["class", "wrong_ok_rate"]].to_numpy()
        ]
        sentences[-1] += f" That happened most to {listed(each, 5)}."
    return sentences


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(values @ weights / weights.sum()) if weights.sum() > 0 else np.nan

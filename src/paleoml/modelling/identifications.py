"""Put judged names into a table, each with its status and the reason for it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from paleoml.modelling.evidence import Evidence
from paleoml.modelling.status import Judgement, Trust

COLUMNS = {"prediction": str, "confidence": float, "candidates": str, "status": str, "reason": str}

#: Below this share, what is missing is the likeliest cause of a doubt.
_POORLY_PRESERVED = 0.6


def identifications(
    trust: Trust,
    evidence: Evidence,
    classes: Sequence[ArrayLike],
    doubts: Sequence[str] | None = None,
) -> list[pd.DataFrame]:
    """The answers at each rank, with a row per specimen.

    The columns are `COLUMNS`, and ``passes`` for `finest_ok`.

    Parameters
    ----------
    classes
        Each rank's names.
    doubts
        A reason to distrust each row, such as its units, or ``""``. Such a row is never ``ok``.
    """
    doubt = np.array([""] * len(evidence) if doubts is None else doubts, dtype=object)
    is_empty, tables = evidence.preserved == 0, []
    for rank, judged in enumerate(trust.judge(evidence)):
        names = np.array([str(name) for name in np.asarray(classes[rank]).tolist()], dtype=object)
        passes = judged.ok & (doubt == "")
        status = np.where(passes & (not trust.why_never), "ok", "uncertain").astype(object)
        status[judged.novel] = "unknown"
        reason = _reasons(trust, evidence, judged, rank, names)
        reason = np.where(doubt == "", reason, np.where(judged.ok, doubt, doubt + "; " + reason))
        table = {
            "prediction": np.where(is_empty, "", names[judged.best]),
            "confidence": np.where(judged.novel, np.nan, judged.confidence.round(4)),
            "candidates": np.where(is_empty, "", _candidates(judged, names)),
            "status": status,
            "reason": reason,
            "passes": passes,
        }
        tables.append(pd.DataFrame(table))
    return tables


def finest_ok(tables: Sequence[pd.DataFrame], ranks: Sequence[str]) -> pd.DataFrame:
    """Each specimen's answer at the finest rank that is ``ok``, or else at the broadest."""
    answers = tables[0].assign(rank=ranks[0])
    for rank, table, above in zip(ranks[1:], tables[1:], tables, strict=False):
        is_ok = table["passes"]
        stops = above["passes"] & ~is_ok
        answers.loc[stops, "reason"] = f"stops short of {rank}: " + table["reason"][stops]
        answers.loc[is_ok] = table.assign(rank=rank)[is_ok]
    return answers.drop(columns="passes")


def _candidates(judged: Judgement, names: np.ndarray) -> np.ndarray:
    """The named class, and then its rivals from the likeliest down."""
    rows, rivals = np.nonzero(judged.candidates & (np.arange(len(names)) != judged.best[:, None]))
    order = np.lexsort((-judged.probabilities[rows, rivals], rows))
    listed = names[judged.best]
    np.add.at(listed, rows[order], ("; " + names)[rivals[order]])
    return listed


def _reasons(
    trust: Trust, evidence: Evidence, judged: Judgement, rank: int, names: np.ndarray
) -> np.ndarray:
    """Name the largest cause of each doubt. A later line overrules an earlier one."""
    others = np.where(np.arange(len(names)) == judged.best[:, None], -1, judged.probabilities)
    reason = ("a rival class fits too: " + names)[others.argmax(axis=1)]
    may_be_unseen = judged.unseen >= 1 - judged.confidence
    reason[may_be_unseen] = "it may be of an unseen class, one that the references lack"
    is_poor = evidence.preserved < _POORLY_PRESERVED
    if len(trust.edges):
        would_be_ok = trust.can_be_ok(np.ones(1), rank)
        is_poor |= would_be_ok & ~trust.can_be_ok(evidence.preserved, rank)
    reason[is_poor] = "too little is preserved to be sure"
    reason[judged.ok] = "one class fits"
    if trust.why_never:
        reason[:] = trust.why_never
    unlike = "unlike every reference, so probably of an unseen class"
    reason[judged.novel] = unlike if trust.guessing.beaten else f"{unlike}; {trust.why_never}"
    reason[evidence.preserved == 0] = "too little is preserved: nothing can be compared"
    return reason

"""The saved model, and the answers that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.bundle.storage import storable
from paleoml.modelling import reliability
from paleoml.studies.taxonomy.identifier import Evidence, Identifier
from paleoml.studies.taxonomy.inputs.traits import Trait
from paleoml.studies.taxonomy.trust import Judgement, Trust

_ANSWER = dict.fromkeys(
    ["prediction", "confidence", "candidates", "status", "reason", "nearest"], str
)
_ATYPICAL = "atypical of the best guess, so it may be a relative that the references lack"
_ANSWER_TYPES: dict[str, type] = _ANSWER | {"confidence": float}


@storable("taxonomy.rank")
@dataclass
class Rank:
    """A label column: its heading, its prefix in column names, its classes and their trust."""

    name: str
    key: str
    classes: list[str]
    trust: Trust


@storable("taxonomy.model")
@dataclass
class Model:
    """All that is needed to identify new specimens."""

    traits: list[Trait]
    id_column: str | None
    ranks: list[Rank]
    identifier: Identifier
    reference_ids: np.ndarray

    def columns(self) -> dict[str, type]:
        """The columns of `identify`, and their types."""
        columns = {"id": str} | _ANSWER_TYPES | {"next_trait": str}
        if len(self.ranks) > 1:
            columns["rank"] = str
            for rank in self.ranks:
                columns |= {f"{rank.key}_{name}": kind for name, kind in _ANSWER_TYPES.items()}
        return columns

    def identify(
        self,
        X: np.ndarray,
        ids: np.ndarray,
        doubts: Sequence[str],
        *,
        probabilities: bool = False,
    ) -> pd.DataFrame:
        """Answer for each row of a trait matrix. `doubts` are reasons to distrust a row."""
        distances = self.identifier.distances(X)
        evidence = self.identifier.evidence(X, distances)
        judgements = self.judge(evidence)
        classes = self.identifier.references.classes
        nearest = [
            reliability.nearest_references(
                distances[at], self.reference_ids, np.array(rank.classes)[classes[:, at]]
            )
            for at, rank in enumerate(self.ranks)
        ]
        by_rank = self.by_rank(judgements, nearest, doubts)
        for frame in by_rank:
            blank = ["", np.nan, "", "unknown", "none of the model's traits is known", ""]
            frame.loc[evidence.completeness == 0, list(_ANSWER)] = blank
        answers = self.finest_safe(by_rank).assign(id=ids)
        settled = by_rank[-1]["status"] == "ok"
        answers["next_trait"] = np.where(settled, "", self._next_traits(X, judgements[-1]))
        sets = [f.add_prefix(f"{rank.key}_") for rank, f in zip(self.ranks, by_rank, strict=True)]
        parts = [pd.concat([answers, *sets], axis=1)[list(self.columns())]]
        for rank, judged in zip(self.ranks, judgements if probabilities else [], strict=False):
            shares = pd.DataFrame(judged.probabilities.round(4), columns=rank.classes)
            parts.append(shares[evidence.completeness > 0].add_prefix(f"{rank.key}_probability "))
        return pd.concat(parts, axis=1)

    def judge(self, evidence: Evidence) -> list[Judgement]:
        """Calibrate the evidence at every rank."""
        return [rank.trust.judge(evidence, at) for at, rank in enumerate(self.ranks)]

    def by_rank(
        self,
        judgements: list[Judgement],
        nearest: list[list[str]] | None = None,
        doubts: Sequence[str] | None = None,
    ) -> list[pd.DataFrame]:
        """The answers at each rank, none of them surer than the one above it."""
        frames: list[pd.DataFrame] = []
        blank = [""] * len(judgements[0].best)
        for at, (rank, judged) in enumerate(zip(self.ranks, judgements, strict=True)):
            frame = reliability.identifications(
                blank,
                rank.classes,
                judged.probabilities,
                judged.candidates,
                novel=judged.novel,
                nearest=nearest[at] if nearest else blank,
                doubts=doubts,
                best=judged.best,
            )
            if at == len(self.ranks) - 1:
                rows = judged.atypical & (frame["status"] == "ok")
                frame.loc[rows, ["status", "reason"]] = ["uncertain", _ATYPICAL]
            if frames:
                above = frames[-1]
                frame["confidence"] = np.minimum(frame["confidence"], above["confidence"])
                for status, surer in (("uncertain", ["ok"]), ("unknown", ["ok", "uncertain"])):
                    rows = (above["status"] == status) & frame["status"].isin(surer)
                    reason = f"{self.ranks[at - 1].name} is {status}"
                    frame.loc[rows, ["status", "reason"]] = [status, reason]
            frames.append(frame)
        return frames

    def finest_safe(self, by_rank: list[pd.DataFrame]) -> pd.DataFrame:
        """Each row's answer at the finest rank that is ``ok``, or else at the broadest."""
        answers = by_rank[0].assign(rank=self.ranks[0].name)
        for rank, frame, above in zip(self.ranks[1:], by_rank[1:], by_rank, strict=False):
            is_ok = frame["status"] == "ok"
            stops = (above["status"] == "ok") & ~is_ok
            answers.loc[stops, "reason"] = f"stops short of {rank.name}: " + frame["reason"][stops]
            answers.loc[is_ok] = frame.assign(rank=rank.name)[is_ok]
        return answers

    def _next_traits(self, X: np.ndarray, finest: Judgement) -> np.ndarray:
        worth = self.identifier.references.worth_measuring(finest.probabilities)
        open_traits = np.isnan(X)
        for at, trait in enumerate(self.traits):
            if trait.kind == "applicability" and self.traits[at - 1].column == trait.column:
                open_traits[:, at - 1] &= X[:, at] != 0
        columns = np.array([trait.column for trait in self.traits], dtype=object)
        best = np.where(open_traits, worth, -1).argmax(axis=1)
        return np.where(open_traits.any(axis=1), columns[best], "")

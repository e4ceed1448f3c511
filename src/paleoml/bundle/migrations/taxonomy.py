"""Upgrades of the taxonomy study's stored objects."""

from typing import Any

import numpy as np

from paleoml.bundle.migrations import statuses
from paleoml.bundle.storage import Upgrades, rebuild, storable
from paleoml.modelling.evidence import Evidence
from paleoml.modelling.status import Judgement, Trust
from paleoml.studies.taxonomy.methods.classifiers import SupportVectorMachine
from paleoml.studies.taxonomy.methods.context import Contexts
from paleoml.studies.taxonomy.model import Model, Rank


@storable("taxonomy.format-1-trust")
class _Format1Trust(Trust):
    def judge(self, evidence: Evidence) -> list[Judgement]:
        """In format 1, a name had to pass at its own rank and at every broader one."""
        judged = super().judge(evidence)
        passed = np.ones(len(evidence), dtype=bool)
        for rank, judgement in enumerate(judged):
            down_to_it = Trust(
                self.edges, [rules[: rank + 1] for rules in self.rules], self.guessing
            )
            passed = judgement.ok = passed & down_to_it.judge(evidence)[rank].ok
        return judged


def _support_vectors(stored: dict[str, Any]) -> SupportVectorMachine:
    """The support vectors alone pose the same problem, with each class's largest weight as cap."""
    sizes = np.diff(stored["starts"])
    y = np.arange(len(sizes)).repeat(sizes)
    largest = np.maximum.reduceat(np.abs(stored["coefficients"]).max(axis=0), stored["starts"][:-1])
    return SupportVectorMachine(stored["vectors"], y, largest[y], stored["gamma"])


def _identifier(stored: dict[str, Any]) -> Any:
    return rebuild("taxonomy.identifier", stored | {"contexts": Contexts.single()})


def _model(stored: dict[str, Any]) -> Model:
    """Each rank had bands of its own, so the new bands are cut at the edges of them all."""
    trusts = [rank["trust"] for rank in stored["ranks"]]
    edges = np.unique(np.concatenate([trust["edges"] for trust in trusts]))
    rules = []
    for start in [-np.inf, *edges]:
        by_rank = []
        for trust in trusts:
            band = np.digitize(start, trust["edges"])
            typical = trust["margins"][band] if trust is trusts[-1] else np.inf
            calibration, limit = trust["calibrations"][band], trust["novelties"][band]
            by_rank.append(statuses.format_1_rule(calibration, limit, typical))
        rules.append(by_rank)
    trust = _Format1Trust(**vars(statuses.format_1_trust(edges, rules)))
    return Model(
        traits=stored["traits"],
        within=[],
        id_column=stored["id_column"],
        ranks=[Rank(r["name"], r["key"], r["classes"], np.empty(0)) for r in stored["ranks"]],
        identifier=stored["identifier"],
        reference_ids=stored["reference_ids"],
        trust=trust,
        pooled_trust=trust,
        correlation=1.0,
        collection=None,
    )


FROM_FORMAT_1: Upgrades = {
    "reliability.novelty": statuses.novelty_limit,
    "taxonomy.support_vectors": _support_vectors,
    "taxonomy.identifier": _identifier,
    "taxonomy.trust": dict,
    "taxonomy.rank": dict,
    "taxonomy.model": _model,
}

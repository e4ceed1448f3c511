"""The saved model: the references, their classifier, and the rules for each answer's status."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import euclidean_distances

from paleoml.bundle.storage import storable
from paleoml.core import parallel
from paleoml.modelling.evidence import Evidence
from paleoml.modelling.identifications import COLUMNS, identifications
from paleoml.modelling.neighbours import nearest_references, novelty_scores
from paleoml.modelling.status import Trust
from paleoml.studies.shape.examining import Examined, LandmarkExaminer, ScanExaminer
from paleoml.studies.shape.methods.morphospace import (
    N_SIGNS,
    WHOLE,
    Morphospace,
    Placement,
    Verdict,
)

ANSWER_COLUMNS = {"id": str, **COLUMNS, "nearest": str} | {
    "nearest_distances": str,
    "typicality": str,
    "preserved": float,
}
_SUSPECT_SIZE_RATIO = 3
_FAR = 1e6
_N_NEAREST = 3
_SETS_WORTH_WORKERS = 100


@dataclass(frozen=True)
class Assessment:
    """What the references say of some specimens.

    Attributes
    ----------
    remoteness : array of shape (specimens, classes)
        See `Verdict`.
    distances : array of shape (specimens, references)
    """

    evidence: Evidence
    remoteness: np.ndarray
    distances: np.ndarray


@storable("shape.model")
@dataclass(frozen=True)
class Identifier:
    """Identifies scans or landmarks.

    Attributes
    ----------
    names, labels, fingerprints, log_sizes
        Of each reference. The sizes are NaN if size is not used.
    space
        None in a model of bundle format 1.
    trust, pooled_trust, correlation
        The rules for one specimen and for an individual, and how alike its specimens' errors are.
    usual_remoteness
        For each band of preservation, that of held-out references from their own class, sorted.
    taxa
        The names that figures set in italics.
    """

    classes: list[str]
    names: list[str]
    labels: list[str]
    fingerprints: np.ndarray
    log_sizes: np.ndarray
    examiner: ScanExaminer | LandmarkExaminer
    space: Morphospace | None
    trust: Trust
    pooled_trust: Trust
    correlation: float
    usual_remoteness: list[np.ndarray]
    taxa: list[str]

    @property
    def truth(self) -> np.ndarray:
        """The number of each reference's class."""
        return pd.Index(self.classes).get_indexer(pd.Index(self.labels))

    def assess(self, specimens: Sequence[Examined]) -> Assessment:
        """Weigh each specimen against the references, on the part of it that is preserved."""
        n, n_classes = len(specimens), len(self.classes)
        probabilities = np.full((n, n_classes), 1 / n_classes)
        remoteness = np.full((n, n_classes), np.nan)
        novelty = np.full((n, N_SIGNS), _FAR)
        distances = np.full((n, len(self.names)), np.inf)
        is_whole = np.array([each.probabilities is not None for each in specimens])
        for row in np.flatnonzero(is_whole).tolist():
            probabilities[row] = specimens[row].probabilities

        sets = _alike_in_preservation(specimens) if self.space else []
        tasks = [[specimens[row] for row in rows] for rows in sets]
        weigh = partial(_weigh, space=self.space, truth=self.truth)
        is_much = len(tasks) > _SETS_WORTH_WORKERS
        outcomes = parallel.run(weigh, tasks) if is_much else map(weigh, tasks)
        for rows, (verdict, apart) in zip(sets, outcomes, strict=True):
            probabilities[rows], novelty[rows], remoteness[rows] = verdict
            distances[rows] = apart
        for row, each in enumerate(specimens):
            if each.distances is not None:
                distances[row] = each.distances
            if each.is_foreign:
                novelty[row] = remoteness[row] = _FAR
        if self.space is None:
            novelty = novelty_scores(distances)
        shares = [
            1.0 if whole else damaged_share(each.placement)
            for each, whole in zip(specimens, is_whole, strict=True)
        ]
        return Assessment(
            Evidence.at_one_rank(probabilities, novelty, shares), remoteness, distances
        )

    def answers(self, specimens: Sequence[Examined], found: Assessment) -> pd.DataFrame:
        """A row for each specimen, with all of `ANSWER_COLUMNS` but its id."""
        doubts = [self.doubt(each) for each in specimens]
        [table] = identifications(self.trust, found.evidence, [self.classes], doubts)
        nearest = np.sort(found.distances, axis=1)[:, :_N_NEAREST]
        [judged], typicality = self.trust.judge(found.evidence), self.typicality(found)
        order = np.argsort(-judged.probabilities, axis=1, kind="stable")
        return table[list(COLUMNS)].assign(
            nearest=nearest_references(found.distances, self.names, self.labels, _N_NEAREST),
            nearest_distances=["; ".join(f"{d:.3f}" for d in row if d < np.inf) for row in nearest],
            typicality=[
                "; ".join(f"{self.classes[at]} {own[at]:.2f}" for at in ranked if shown[at])
                for own, ranked, shown in zip(
                    typicality, order, judged.candidates & ~np.isnan(typicality), strict=True
                )
            ],
            preserved=[
                round(each.placement.preserved, 2) if self.space else np.nan for each in specimens
            ],
        )

    def typicality(self, found: Assessment) -> np.ndarray:
        """For each class, the share of held-out references that lay further from their own."""
        shares = np.full(found.remoteness.shape, np.nan)
        bands = np.digitize(found.evidence.preserved, self.trust.edges)
        for band, usual in enumerate(self.usual_remoteness):
            if len(usual):
                own = found.remoteness[bands == band]
                shares[bands == band] = 1 - np.searchsorted(usual, own) / len(usual)
        return np.where(np.isnan(found.remoteness), np.nan, shares)

    def doubt(self, specimen: Examined) -> str:
        """Why a specimen's answer cannot be ``ok``, whatever the evidence."""
        log_size, margin = specimen.placement.log_size, np.log(_SUSPECT_SIZE_RATIO)
        if log_size < self.log_sizes.min() - margin or log_size > self.log_sizes.max() + margin:
            ratio = np.exp(log_size - np.median(self.log_sizes))
            return f"it is {ratio:.3g} times the usual size, so check its units"
        return specimen.doubt


def damaged_share(placement: Placement) -> float:
    """What is preserved, kept under `WHOLE` so that the rules for damaged specimens apply."""
    return min(placement.preserved, WHOLE - 0.01)


def _weigh(alike: list[Examined], space: Any, truth: np.ndarray) -> tuple[Verdict, np.ndarray]:
    """The verdict on specimens that have the same parts, and their distances to the references."""
    placements, everyone = [each.placement for each in alike], np.arange(len(truth))
    if alike[0].probabilities is None:
        overlap = space.beside(space.without_damage(placements, everyone), is_damaged=True)
        given = None
    else:
        overlap, given = space.beside(placements), np.array([each.probabilities for each in alike])
    verdict = overlap.judge(truth, everyone, overlap.specimens, given)
    return verdict, euclidean_distances(overlap.specimens, overlap.references)


def _alike_in_preservation(specimens: Sequence[Examined]) -> list[list[int]]:
    """The rows that have the same parts, and so can share one discriminant."""
    sets: dict[tuple, list[int]] = {}
    for row, each in enumerate(specimens):
        if each.placement.preserved > 0:
            gaps = np.isnan(np.append(each.placement.shape, each.placement.log_size)).tobytes()
            is_damaged = each.probabilities is None
            # A damaged scan may lose further spots, so it is compared by itself.
            alone = row if is_damaged and each.pose else None
            sets.setdefault((gaps, is_damaged, alone), []).append(row)
    return list(sets.values())

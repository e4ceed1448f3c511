"""Calibration and novelty limits that depend on how complete a specimen is."""

from dataclasses import dataclass

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.modelling.reliability import Calibration, Novelty
from paleoml.studies.taxonomy.identifier import Evidence

_MOST_BANDS = 5
_FEWEST_IN_BAND = 30


@dataclass
class Judgement:
    """One rank's calibrated answers, a row per specimen."""

    probabilities: np.ndarray
    candidates: np.ndarray
    best: np.ndarray
    novel: np.ndarray
    atypical: np.ndarray


@storable("taxonomy.trust")
@dataclass
class Trust:
    """For one rank, a calibration and two limits of strangeness in each band of completeness.

    Past the limit in `novelties` a specimen is unknown. Past the nearer one in `margins` it is
    atypical, as a close relative of a known taxon usually is.
    """

    edges: np.ndarray
    calibrations: list[Calibration]
    novelties: list[Novelty]
    margins: list[Novelty]

    @classmethod
    def fit(
        cls, held_out: Evidence, truth: np.ndarray, rank: int, coverage: float, false_alarms: float
    ) -> "Trust":
        """Learn from held-out specimens of known classes, whole and with traits hidden."""
        completeness = held_out.completeness
        n_bands = np.clip(len(truth) // _FEWEST_IN_BAND, 1, _MOST_BANDS)
        edges = np.unique(
            np.quantile(completeness, np.arange(1, n_bands) / n_bands, method="lower")
        )
        edges = edges[edges > completeness.min()]
        bands = [np.digitize(completeness, edges) == band for band in range(len(edges) + 1)]
        margin_rate = min(3 * false_alarms, 0.5)
        return cls(
            edges,
            [Calibration(coverage).fit(held_out.probabilities[rank][b], truth[b]) for b in bands],
            [Novelty(false_alarms).fit(held_out.strangeness[b, rank]) for b in bands],
            [Novelty(margin_rate).fit(held_out.strangeness[b, rank]) for b in bands],
        )

    def judge(self, evidence: Evidence, rank: int) -> Judgement:
        """Calibrate the evidence at this rank."""
        raw, bands = evidence.probabilities[rank], np.digitize(evidence.completeness, self.edges)
        probabilities, candidates = np.empty(raw.shape), np.empty(raw.shape, dtype=bool)
        novel, atypical = np.empty((2, len(raw)), dtype=bool)
        for band in np.unique(bands):
            rows, calibration = bands == band, self.calibrations[band]
            probabilities[rows] = calibration.calibrate(raw[rows])
            candidates[rows] = calibration.candidates(probabilities[rows])
            novel[rows] = self.novelties[band].is_novel(evidence.strangeness[rows, rank])
            atypical[rows] = self.margins[band].is_novel(evidence.strangeness[rows, rank])
        candidates[np.arange(len(raw)), evidence.best[:, rank]] = True
        return Judgement(probabilities, candidates, evidence.best[:, rank], novel, atypical)

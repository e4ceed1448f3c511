"""The grid cells that compete, each able to learn from any subset of the searched places."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paleoml.studies.prospecting.methods.classifier import fit_discriminant
from paleoml.studies.prospecting.methods.clustering import Clustering
from paleoml.studies.prospecting.methods.descriptors import Array, Whitening
from paleoml.studies.prospecting.model import ClusterScorer, SupervisedScorer

_BACKGROUND_PIXELS = 3000

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Pixels:
    """Arrays of (layers, pixels): at the searched places, and at a random sample of the map."""

    places: Array
    sample: Array


@dataclass(frozen=True)
class ClusterCandidate:
    """The published method: the target is the cluster with the most fossil sites."""

    parameters: dict[str, Any]
    clustering: Clustering
    pixels: Pixels
    method: str = "kmeans"

    def fit(self, sites: Mask, non_localities: Mask | None = None) -> ClusterScorer:
        """Choose the target. Of clusters with equally many sites, the smallest wins."""
        k = len(self.clustering.centres)
        n_sites = np.bincount(self.clustering.assign(self.pixels.places[:, sites].T), minlength=k)
        sizes = np.bincount(self.clustering.labels, minlength=k)
        target = int(np.lexsort((sizes, -n_sites))[0])
        return ClusterScorer(self.clustering.centres.astype(np.float32), target)

    def rank(self, scorer: ClusterScorer, pixels: Array) -> Array:
        """Scores of some of `self.pixels`."""
        return scorer.score(pixels)


@dataclass(frozen=True)
class SupervisedCandidate:
    """A logistic, kernel or ensemble model of whitened descriptors."""

    method: str
    parameters: dict[str, Any]
    non_locality_weight: float
    whitening: Whitening
    uses_elevation: bool
    pixels: Pixels

    def fit(self, sites: Mask, non_localities: Mask) -> SupervisedScorer:
        """Learn from the marked places, against a background of random pixels."""
        discriminant = fit_discriminant(
            self.pixels.places[:, sites].T,
            self.pixels.places[:, non_localities].T,
            self.pixels.sample[:, :_BACKGROUND_PIXELS].T,
            non_locality_weight=self.non_locality_weight,
            **self.parameters,
        )
        return SupervisedScorer(self.whitening, discriminant, self.uses_elevation)

    def rank(self, scorer: SupervisedScorer, pixels: Array) -> Array:
        """Scores of some of `self.pixels`, which are whitened already."""
        return scorer.discriminant.log_odds(pixels)


Candidate = ClusterCandidate | SupervisedCandidate

"""The saved model: how to score pixels, and what its training image looked like."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from paleoml.bundle.storage import storable
from paleoml.studies.prospecting.methods.descriptors import Array, Whitening, describe


def gaussian_kernel(pixels: NDArray, centres: NDArray, gamma: float) -> NDArray:
    """``exp(-gamma * distance²)`` from each row of `centres` to each column of `pixels`."""
    exponent = (2 * gamma * centres) @ pixels
    exponent -= gamma * np.einsum("ij,ij->j", pixels, pixels)
    exponent -= gamma * np.einsum("ij,ij->i", centres, centres)[:, None]
    return np.exp(exponent, out=exponent)


@storable("prospecting.clusters")
@dataclass(frozen=True)
class ClusterScorer:
    """Ranks pixels by how firmly they belong to the target cluster.

    With t the distance to the target's centre and o that to the nearest other centre, the score
    is o² / (o² + t²). It is above 0.5 exactly in the target cluster.
    """

    centres: Array
    target: int

    def squared_distances(self, pixels: Array) -> Array:
        """From each centre to each column of (bands, pixels)."""
        # Near the origin, single precision loses little to cancellation.
        origin = self.centres.mean(axis=0)
        centres, pixels = self.centres - origin, pixels - origin[:, None]
        distances = (-2 * centres) @ pixels
        distances += np.einsum("ij,ij->i", centres, centres)[:, None]
        distances += np.einsum("ij,ij->j", pixels, pixels)
        return distances

    def score(self, pixels: Array) -> Array:
        """Score an array of (bands, pixels), from 0 to 1."""
        distances = self.squared_distances(pixels)
        to_target = distances[self.target].copy()
        distances[self.target] = np.inf
        to_other = distances.min(axis=0)
        return to_other / (to_other + to_target)


@storable("prospecting.discriminant")
@dataclass(frozen=True)
class Discriminant:
    """Log-odds of site against background: a linear term, plus likeness to some known sites."""

    intercept: float
    weights: NDArray
    centres: NDArray
    gamma: float
    centre_weights: NDArray

    def log_odds(self, pixels: NDArray) -> NDArray:
        """Evaluate an array of (descriptors, pixels), in its own precision."""
        dtype = pixels.dtype
        odds = self.weights.astype(dtype) @ pixels + self.intercept
        if len(self.centres):
            likeness = gaussian_kernel(pixels, self.centres.astype(dtype), self.gamma)
            odds += self.centre_weights.astype(dtype) @ likeness
        return odds


@storable("prospecting.supervised")
@dataclass(frozen=True)
class SupervisedScorer:
    """Ranks pixels by a discriminant of their descriptors."""

    whitening: Whitening
    discriminant: Discriminant
    uses_elevation: bool

    def score(self, descriptors: Array) -> Array:
        """Score an array of (descriptors, pixels), from 0 to 1, with 0.5 for even odds."""
        odds = self.discriminant.log_odds(self.whitening.apply(descriptors))
        # Unlike the logistic curve, this keeps the best pixels apart in 16 bits.
        return 0.5 + 0.5 * odds / (np.abs(odds) + 2)


@storable("prospecting.model")
@dataclass(frozen=True)
class ProspectingModel:
    """Scores images that have the bands of its training image.

    Attributes
    ----------
    usual_range, known_range
        Arrays of (bands, 2): the 1st and 99th percentiles of the training image, and its extremes.
    sites
        The known fossil sites: ``name``, ``lon``, ``lat``.
    """

    bands: list[str]
    pixel_m: tuple[float, float]
    scorer: ClusterScorer | SupervisedScorer
    usual_range: Array
    known_range: Array
    sites: pd.DataFrame

    @property
    def halo(self) -> int:
        """How many pixels `score` needs around those it scores."""
        return int(isinstance(self.scorer, SupervisedScorer))

    @property
    def uses_elevation(self) -> bool:
        """Whether the last layer given to `score` must be the elevation."""
        return isinstance(self.scorer, SupervisedScorer) and self.scorer.uses_elevation

    def score(self, values: Array, pixel_m: tuple[float, float]) -> Array:
        """Score an array of (layers, rows, columns), less its halo."""
        layers = describe(values, self.bands, pixel_m) if self.halo else values[: len(self.bands)]
        return self.scorer.score(layers.reshape(len(layers), -1)).reshape(layers.shape[1:])

    def is_far_outside(self, values: Array) -> NDArray[np.bool_]:
        """Where a band of (bands, rows, columns) is beyond its known range by half that range."""
        low, high = self.known_range.T[:, :, None, None]
        margin = np.where(high > low, (high - low) / 2, np.inf)
        return np.asarray(((values < low - margin) | (values > high + margin)).any(axis=0))

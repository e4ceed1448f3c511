"""The saved model: how to score pixels, and what its training image looked like."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from paleoml.bundle.storage import storable
from paleoml.modelling.guessing import Guessing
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
    is o² / (o² + t²). It is above 0.5 exactly in the target cluster. Without a target, each
    pixel is scored for its own cluster.
    """

    centres: Array
    target: int | None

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
        return self.firmness(self.squared_distances(pixels))

    def firmness(self, distances: Array) -> Array:
        """`score`, from the `squared_distances`, which it overwrites."""
        if self.target is None:
            to_own, to_other = np.partition(distances, 1, axis=0)[:2]
            return to_other / (to_other + to_own)
        to_target = distances[self.target].copy()
        distances[self.target] = np.finfo(np.float32).max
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


@dataclass(frozen=True)
class Fieldwork:
    """What a local bundle knows of the ground: its searched places, and the files of walked ground.

    `places` has ``name``, ``lon``, ``lat`` and ``fossil``.
    """

    places: pd.DataFrame
    walked: list[Path]


@storable("prospecting.model")
@dataclass(frozen=True)
class ProspectingModel:
    """Scores images that have the bands of its training image.

    Attributes
    ----------
    usual_range, known_range
        Arrays of (bands, 2): the 1st and 99th percentiles of the training image, and its extremes.
    guessing
        Whether it found held-out sites sooner than random ground would. None if never tested.
    fieldwork
        Never saved, so that a model can be shared without its localities.
    """

    bands: list[str]
    pixel_m: tuple[float, float]
    scorer: ClusterScorer | SupervisedScorer
    usual_range: Array
    known_range: Array
    guessing: Guessing | None
    fieldwork: Fieldwork | None = None

    @property
    def halo(self) -> int:
        """How many pixels `score` needs around those it scores."""
        return int(isinstance(self.scorer, SupervisedScorer))

    @property
    def uses_elevation(self) -> bool:
        """Whether the last layer given to `score` must be the elevation."""
        return isinstance(self.scorer, SupervisedScorer) and self.scorer.uses_elevation

    @property
    def is_scouting(self) -> bool:
        """Whether it has clusters but no target among them."""
        return isinstance(self.scorer, ClusterScorer) and self.scorer.target is None

    @property
    def warning(self) -> str:
        """What must go wherever its maps go, unless it has shown that it beats guessing."""
        if self.is_scouting:
            return "No site is known yet. These stops sample each kind of ground, and predict none."
        if self.guessing is None:
            return "This model was never tested on known sites. Do not rely on this map."
        return "" if self.guessing.beaten else self.guessing.sentence

    def score_chips(self, chips: Array, pixel_m: tuple[float, float]) -> Array:
        """Score the central pixels of an array of (layers, 3, 3, pixels)."""
        return self.score(chips if self.halo else chips[:, 1:2, 1:2], pixel_m)[0, 0]

    def score(self, values: Array, pixel_m: tuple[float, float]) -> Array:
        """Score an array of (layers, rows, columns), less its halo."""
        layers = describe(values, self.bands, pixel_m) if self.halo else values[: len(self.bands)]
        return self.scorer.score(layers.reshape(len(layers), -1)).reshape(layers.shape[1:])

    def is_far_outside(self, values: Array) -> NDArray[np.bool_]:
        """Where a band of (bands, rows, columns) is beyond its known range by half that range."""
        low, high = self.known_range.T[:, :, None, None]
        margin = np.where(high > low, (high - low) / 2, np.inf)
        return np.asarray(((values < low - margin) | (values > high + margin)).any(axis=0))

"""Which recorded sites are near a site in age, place and fauna, and what was found at them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from paleoml.bundle.storage import storable
from paleoml.modelling.spatial import unit_vectors
from paleoml.studies.distribution.methods.assemblages import Assemblages

_NEAR_SHARE = 0.1
_FAUNA_AXES = 8


@dataclass
class Pairs:
    """Sites by neighbours: who they are, how far in age and place, and how alike in fauna."""

    rows: np.ndarray
    age: np.ndarray
    distance: np.ndarray
    likeness: np.ndarray
    other: np.ndarray


def context_of(sites: Assemblages) -> np.ndarray:
    """Give each site two ages and three coordinates on the unit sphere."""
    located = np.isfinite(sites.lonlat).all(axis=1)
    vectors = np.full((len(sites), 3), np.nan)
    vectors[located] = unit_vectors(sites.lonlat[located])
    return np.hstack([sites.ages, vectors])


def near_scales(sites: Assemblages) -> np.ndarray:
    """Find the age gap and the distance within which a tenth of all pairs of sites lie.

    They are the units of every kernel, so that one model suits a cave and a continent.
    """
    context, scales = context_of(sites), []
    for axes in (context[:, :2], context[:, 2:]):
        known = axes[np.isfinite(axes).all(axis=1)]
        known = known[:: len(known) // 500 + 1]
        gaps = cdist(known, known)
        scales.append(np.quantile(gaps[gaps > 0], _NEAR_SHARE) if gaps.any() else np.inf)
    return np.repeat(scales, [2, 3])


@storable("distribution.neighbourhood")
class Neighbourhood:
    """The recorded sites, ready to be searched."""

    def __init__(self, sites: Assemblages, scales: np.ndarray, size: int):
        self.size = min(size, len(sites))
        self.scales = scales
        self.presence = sites.presence
        self.rarity = np.sqrt(np.log((len(sites) + 1) / (sites.occupancy + 1)) + 0.01)
        context = context_of(sites) / scales
        known = np.isfinite(context)
        self.centre = np.where(known, context, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        sums = self.presence.T @ np.where(known, context, 0) + 0.01 * self.centre
        self.taxon_context = sums / (self.presence.T @ known.astype(float) + 0.01)
        self.context = self.locate(sites)
        self.profiles = self._profiles(sites)
        self.fauna_axes = self._fauna_axes(known.mean())
        self.points = self._points(self.context, self.profiles)

    def locate(self, sites: Assemblages) -> np.ndarray:
        """Give scaled ages and positions. One that is missing is the mean of the site's taxa."""
        context = context_of(sites) / self.scales
        sums = sites.presence @ self.taxon_context + 0.01 * self.centre
        implied = sums / (sites.richness[:, None] + 0.01)
        return np.where(np.isfinite(context), context, implied).astype(np.float32)

    def pairs(self, sites: Assemblages) -> Pairs:
        """Find each site's neighbours."""
        context, profiles = self.locate(sites), self._profiles(sites)
        tree = KDTree(self.points, leafsize=32, balanced_tree=False)
        rows = tree.query(self._points(context, profiles), self.size)[1].reshape(len(sites), -1)
        squares = (self.context[rows] - context[:, None]) ** 2
        theirs = self.profiles[rows.ravel()]
        asking = np.repeat(np.arange(len(sites)), np.diff(theirs.indptr[:: self.size]))
        theirs.data *= profiles.toarray()[asking, theirs.indices]
        return Pairs(
            rows=rows,
            age=np.sqrt(squares[..., 0] + squares[..., 1]),
            distance=np.sqrt(squares[..., 2] + squares[..., 3] + squares[..., 4]),
            likeness=(theirs @ np.ones(sites.n_taxa, np.float32)).reshape(rows.shape),
            other=rows != sites.own[:, None],
        )

    def shares(self, sites: Assemblages) -> Iterator[sparse.csr_array]:
        """Yield, for each kernel, every taxon's weighted share of the neighbours' records."""
        pairs = self.pairs(sites)
        richness = np.diff(self.presence.indptr).astype(np.float32)[pairs.rows]
        pointers = np.arange(len(sites) + 1, dtype=np.int32) * self.size
        columns, shape = pairs.rows.ravel().astype(np.int32), (len(sites), len(self.points))
        for log_weights in _kernels(pairs):
            log_weights = np.where(pairs.other & (richness > 0), log_weights, np.float32(-1e30))
            weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)) * pairs.other
            weights /= np.maximum((weights * richness).sum(axis=1, keepdims=True), 1e-9)
            yield sparse.csr_array((weights.ravel(), columns, pointers), shape) @ self.presence

    def _profiles(self, sites: Assemblages) -> sparse.csr_array:
        """Make each list a unit vector in which rare taxa weigh more."""
        profiles, (rows, columns) = sites.presence, sites.cells
        weights = self.rarity[columns]
        profiles.data = (weights / np.sqrt(np.bincount(rows, weights**2))[rows]).astype(np.float32)
        return profiles

    def _fauna_axes(self, share_known: float) -> np.ndarray:
        """Find the main axes of the lists, by which to search where age or place is wanting."""
        n_axes = min(_FAUNA_AXES, min(self.profiles.shape) - 1)
        if (share_known > 0.9 and np.isfinite(self.scales).all()) or self.size == len(self.context):
            return np.zeros((self.profiles.shape[1], 0), dtype=np.float32)
        return svds(self.profiles, n_axes, tol=1e-3, rng=0)[2].T

    def _points(self, context: np.ndarray, profiles: sparse.csr_array) -> np.ndarray:
        # The kernels fall more slowly with distance than with age.
        return np.hstack([context[:, :2], context[:, 2:] / 3, 4 * (profiles @ self.fauna_axes)])


def _kernels(pairs: Pairs) -> list[np.ndarray]:
    """List log weights that favour, in different mixtures, the same age, place and fauna."""
    age, far, alike = pairs.age, np.log1p(pairs.distance), np.log(pairs.likeness + 0.1)
    return [
        -2 * age - 2 * np.log1p(5 * pairs.distance),
        -age / 2 - 4 * far,
        -age - 2 * far + 2 * alike,
        -age / 2 - far + 8 * pairs.likeness,
        -age + 3 * alike,
    ]

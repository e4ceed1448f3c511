"""Which recorded sites are near a site in age, place and fauna, and what was found at them."""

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
class Nearest:
    """Sites by neighbours: who they are, and how far in age and place."""

    rows: np.ndarray
    age: np.ndarray
    distance: np.ndarray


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

    def nearest(self, sites: Assemblages) -> Nearest:
        """Find each site's neighbours."""
        context = self.locate(sites)
        tree = KDTree(self.points, leafsize=32, balanced_tree=False)
        rows = tree.query(self._points(context, self._profiles(sites)), self.size)[1]
        rows = rows.reshape(len(sites), -1)
        squares = (self.context[rows] - context[:, None]) ** 2
        age = np.sqrt(squares[..., 0] + squares[..., 1])
        return Nearest(rows, age, np.sqrt(squares[..., 2] + squares[..., 3] + squares[..., 4]))

    def shares(self, sites: Assemblages, nearest: Nearest) -> np.ndarray:
        """Give each taxon's weighted share of the neighbours' records: sites by taxa by kernels."""
        # A row for each pair of site and neighbour holds the neighbour's taxa, and a column stands
        # for a pair of site and taxon. So one product serves all the sites and all the kernels.
        theirs = self.profiles[nearest.rows.ravel()]
        n_cells = len(sites) * sites.n_taxa
        offsets = np.arange(0, n_cells, sites.n_taxa, dtype=np.int32)
        columns = theirs.indices + offsets.repeat(np.diff(theirs.indptr[:: self.size]))
        pairs = sparse.csr_array((theirs.data, columns, theirs.indptr), (theirs.shape[0], n_cells))
        likeness = (pairs @ self._profiles(sites).toarray().ravel()).reshape(nearest.rows.shape)

        richness = np.diff(theirs.indptr).astype(np.float32).reshape(nearest.rows.shape)
        counts = (nearest.rows != sites.own[:, None]) & (richness > 0)
        weights = _kernels(nearest, likeness) + np.where(counts, 0, -1e30).astype(np.float32)
        weights = np.exp(weights - weights.max(axis=2, keepdims=True)) * counts
        weights /= np.maximum(np.einsum("ksn,sn->ks", weights, richness), 1e-9)[..., None]
        pairs.data[:] = 1
        by_cell = pairs.T @ np.stack(list(weights), axis=-1).reshape(pairs.shape[0], -1)
        return by_cell.reshape(len(sites), sites.n_taxa, -1)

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


def _kernels(nearest: Nearest, likeness: np.ndarray) -> np.ndarray:
    """Give log weights that favour, in different mixtures, the same age, place and fauna."""
    age, far, alike = nearest.age, np.log(1 + nearest.distance), np.log(likeness + 0.1)
    return np.array(
        [
            -2 * age - 2 * np.log(1 + 5 * nearest.distance),
            -age / 2 - 4 * far,
            -age - 2 * far + 2 * alike,
            -age / 2 - far + 8 * likeness,
            -age + 3 * alike,
        ]
    )

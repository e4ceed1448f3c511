"""The published method: k-means, which here reaches the same clusters from any seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from paleoml.bundle.storage import storable
from paleoml.studies.prospecting.methods.presence import PresenceClassifier
from paleoml.studies.prospecting.model import ClusterScorer

_GROUPS = 1200  # at the least; a tree's leaves are about two thirds full
# On real and simulated scenes, about one start in eight leads to the best clusters.
_STARTS = 48
_BORDER_SHARE = 0.06
_MAX_ROUNDS = 300


@storable("prospecting.clustering")
@dataclass(frozen=True)
class Clustering:
    """Cluster centres from the brightest to the darkest, each pixel's cluster, and the WCSS."""

    centres: NDArray[np.float64]
    labels: NDArray[np.uint8]
    wcss: float


class TargetCluster(PresenceClassifier):
    r"""Cluster the pixels by k-means, and target the cluster that holds the most sites.

    This is the method of d'Oliveira Coelho, Anemone and Carvalho (2021, PeerJ). To rank ground,
    a pixel scores :math:`o^2 / (o^2 + t^2) - 1/2`, where :math:`t` is its distance from the
    target's centre and :math:`o` that from the nearest other centre.

    Parameters
    ----------
    n_clusters : int
        The paper's is 8.
    random_state : int
        The seed of k-means.

    Attributes
    ----------
    scorer_ : ClusterScorer
        The centres and the target, as plain arrays.

    Examples
    --------
    >>> pixels = [[0, 0], [0, 1], [1, 0], [4, 4], [5, 4], [5, 5]]
    >>> TargetCluster(2).fit(pixels, [0, 0, 0, 0, 1, 1]).predict([[1, 1], [4, 4]]).tolist()
    [0, 1]
    """

    def __init__(self, n_clusters: int = 8, random_state: int = 0):
        self.n_clusters = n_clusters
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to sites (the second class) and background."""
        pixels, is_site = self._pixels_and_sites(X, y)
        groups = PixelGroups.of(pixels)
        centres = groups.cluster(min(self.n_clusters, len(groups.sizes)), self.random_state).centres
        target = fullest_cluster(centres, pixels[is_site], pixels[~is_site])
        self.scorer_ = ClusterScorer(centres.astype(np.float32), target)
        return self

    def rank(self, pixels: NDArray) -> NDArray:
        """How firmly each pixel belongs to the target, from -0.5 to 0.5."""
        return self.scorer_.score(pixels) - 0.5

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # one cluster of eight covers little of a class
        return tags


def fullest_cluster(centres: NDArray, sites: NDArray, background: NDArray) -> int:
    """The cluster with the most sites. Of equals, the one with the least background wins."""

    def counts(pixels: NDArray) -> NDArray:
        labels = cdist(pixels, centres, "sqeuclidean").argmin(axis=1)
        return np.bincount(labels, minlength=len(centres))

    n_sites = counts(sites)
    fullest = np.flatnonzero(n_sites == n_sites.max())
    return int(fullest[counts(background)[fullest].argmin() if len(fullest) > 1 else 0])


@dataclass(frozen=True)
class PixelGroups:
    """Pixels, and the `means` and `sizes` of some two thousand small groups of like ones.

    The groups are the leaves of a k-d tree on the principal axes. Clustering them comes close to
    clustering every pixel, which a random sample of the same size does not.
    """

    pixels: NDArray[np.float64]
    means: NDArray[np.float64]
    sizes: NDArray[np.intp]

    @classmethod
    def of(cls, pixels: ArrayLike) -> "PixelGroups":
        """Group an array of (pixels, bands)."""
        pixels = np.ascontiguousarray(pixels, dtype=float)
        centred = pixels - pixels.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1]
        tree = cKDTree(centred @ axes, leafsize=len(pixels) // _GROUPS + 1, balanced_tree=False)
        starts = list(_leaf_starts(tree.tree))
        sizes = np.diff(starts, append=len(pixels))
        return cls(pixels, np.add.reduceat(pixels[tree.indices], starts) / sizes[:, None], sizes)

    def cluster(self, k: int, seed: int = 0) -> Clustering:
        """Minimise the within-cluster sum of squares (WCSS) of the unscaled bands.

        The best of many starts on the groups is run to convergence on the pixels themselves.

        Examples
        --------
        >>> PixelGroups.of([[0], [2], [10], [12]]).cluster(k=2).centres.tolist()
        [[11.0], [1.0]]
        """
        rough = KMeans(k, n_init=_STARTS, tol=0, random_state=seed)
        rough.fit(self.means, sample_weight=self.sizes)
        centres = hartigan(self.pixels, rough.predict(self.pixels))
        centres = centres[np.argsort(-centres.sum(axis=1))]
        distances = cdist(self.pixels, centres, "sqeuclidean")
        labels = distances.argmin(axis=1)
        wcss = distances[np.arange(len(labels)), labels].sum()
        return Clustering(centres, labels.astype(np.uint8), float(wcss))


def hartigan(pixels: NDArray, labels: NDArray) -> NDArray[np.float64]:
    """Move pixels until no single move lowers the WCSS, and return the centres.

    This is the criterion of Hartigan and Wong (1979, Applied Statistics 28), which gets past the
    many places where Lloyd's algorithm stalls. Only pixels near a border can move, so those are
    settled before all are looked at again.
    """
    origin = pixels.mean(axis=0)
    points = np.column_stack([np.ones(len(pixels)), pixels - origin])
    labels = np.unique(labels, return_inverse=True)[1]
    # Each cluster's number of pixels, and then its sum in each band.
    totals = np.stack([np.bincount(labels, column) for column in points.T], axis=1)
    terms = np.vstack([points.T, (points[:, 1:] ** 2).sum(axis=1)])
    negligible = 1e-12 * terms[-1].sum()
    for _ in range(_MAX_ROUNDS):
        gains, _ = _move_gains(terms, labels, totals)
        if gains.max() <= negligible:
            break
        n_near = min(len(gains), (gains > 0).sum() + int(_BORDER_SHARE * len(gains)))
        near = np.argpartition(-gains, n_near - 1)[:n_near]
        labels[near], totals = _settle(terms[:, near], labels[near], totals, negligible)
    return totals[:, 1:] / totals[:, :1] + origin


def _settle(
    terms: NDArray, labels: NDArray, totals: NDArray, negligible: float
) -> tuple[NDArray, NDArray]:
    """Make all the moves that gain at once or, where they would undo each other, the best one."""
    one_hot = np.eye(len(totals))
    for _ in range(_MAX_ROUNDS):
        gains, costs = _move_gains(terms, labels, totals)
        if gains.max() <= negligible:
            break
        for movers in (np.flatnonzero(gains > negligible), [gains.argmax()]):
            new = costs[:, movers].argmin(axis=0)
            moved = totals + (one_hot[new] - one_hot[labels[movers]]).T @ terms[:-1, movers].T
            if moved[:, 0].all() and _between(moved) > _between(totals):
                break
        labels[movers], totals = new, moved
    return labels, totals


def _move_gains(terms: NDArray, labels: NDArray, totals: NDArray) -> tuple[NDArray, NDArray]:
    """How much each pixel's best move lowers the WCSS, and what it would add to each cluster.

    `terms` has a column for each pixel x: 1, x and x². So ``|x - c|²`` is a matrix product.
    """
    counts, centres = totals[:, 0], totals[:, 1:] / totals[:, :1]
    factors = np.column_stack([(centres**2).sum(axis=1), -2 * centres, np.ones(len(centres))])
    costs = (factors * (counts / (counts + 1))[:, None]) @ terms
    own = labels, np.arange(len(labels))
    # A cluster's last pixel gains nothing by leaving, so no cluster is emptied.
    leaving = np.where(counts > 1, (counts + 1) / np.maximum(counts - 1, 1), 0)
    saved = costs[own] * leaving[labels]
    costs[own] = np.inf
    return saved - costs.min(axis=0), costs


def _between(totals: NDArray) -> float:
    """The sum of squares between clusters, which rises as the WCSS falls."""
    return (totals[:, 1:] ** 2 / totals[:, :1]).sum()


def _leaf_starts(node: Any) -> Iterator[int]:
    if node.lesser is None:
        yield node.start_idx
    else:
        yield from _leaf_starts(node.lesser)
        yield from _leaf_starts(node.greater)

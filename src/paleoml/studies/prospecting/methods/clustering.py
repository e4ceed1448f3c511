"""The published method: k-means, which here reaches the same clusters from any seed."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from paleoml.studies.prospecting.methods.presence import PresenceClassifier
from paleoml.studies.prospecting.model import ClusterScorer

_ROUGH_PIXELS = 3000
_MAX_ROUNDS = 100


@dataclass(frozen=True)
class Clustering:
    """Cluster centres from the brightest to the darkest, each pixel's cluster, and the WCSS."""

    centres: NDArray[np.float64]
    labels: NDArray[np.intp]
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
    centres : array of shape (n_clusters, n_bands) or None
        Centres to use as they are. They owe nothing to the sites, so folds can share them.
    target : int or None
        The cluster to target, from 0 for the brightest, whatever the sites say.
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

    def __init__(
        self,
        n_clusters: int = 8,
        centres: NDArray | None = None,
        target: int | None = None,
        random_state: int = 0,
    ):
        self.n_clusters = n_clusters
        self.centres = centres
        self.target = target
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to sites (the second class) and background. Of equals, the smaller cluster wins."""
        return self.fit_checked(*self._pixels_and_sites(X, y))

    def fit_checked(self, pixels: NDArray, is_site: NDArray) -> Self:
        """`fit`, for finite pixels and a mask of the sites."""
        centres = self.centres
        if centres is None:
            k = min(self.n_clusters, len(np.unique(pixels, axis=0)))
            centres = cluster_pixels(pixels, k, seed=self.random_state).centres
        labels = cdist(pixels, centres, "sqeuclidean").argmin(axis=1)
        n_sites = np.bincount(labels[is_site], minlength=len(centres))
        sizes = np.bincount(labels[~is_site], minlength=len(centres))
        target = int(np.lexsort((sizes, -n_sites))[0]) if self.target is None else self.target
        self.scorer_ = ClusterScorer(np.asarray(centres, dtype=np.float32), target)
        return self

    def rank(self, pixels: NDArray) -> NDArray:
        """How firmly each pixel belongs to the target, from -0.5 to 0.5."""
        return self.scorer_.score(pixels) - 0.5

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # one cluster of eight covers little of a class
        return tags


def cluster_pixels(pixels: NDArray, k: int, *, starts: int = 12, seed: int = 0) -> Clustering:
    """Minimise the within-cluster sum of squares (WCSS) of unscaled bands.

    Each start settles on a few thousand pixels before it sees them all. The best is run to
    convergence by Lloyd's algorithm, and then by Hartigan's (Hartigan and Wong 1979, Applied
    Statistics 28), which gets past the many places where Lloyd's stalls on the way.

    Examples
    --------
    >>> cluster_pixels(np.array([[0.0], [2.0], [10.0], [12.0]]), k=2).centres.tolist()
    [[11.0], [1.0]]
    """
    rng = np.random.default_rng(seed)
    pixels = np.ascontiguousarray(pixels, dtype=np.float32)

    def one_start() -> KMeans:
        few = pixels[rng.choice(len(pixels), min(len(pixels), _ROUGH_PIXELS), replace=False)]
        rough = KMeans(k, n_init=1, random_state=rng.integers(2**31)).fit(few)
        return KMeans(k, init=rough.cluster_centers_, n_init=1).fit(pixels)

    best = min((one_start() for _ in range(starts)), key=lambda fit: fit.inertia_)
    converged = KMeans(k, init=best.cluster_centers_, n_init=1, tol=0).fit(pixels)
    centres = _hartigan(pixels.astype(float), converged.labels_)
    centres = centres[np.argsort(-centres.sum(axis=1))]
    distances = cdist(pixels, centres, "sqeuclidean")
    return Clustering(centres, distances.argmin(axis=1), float(distances.min(axis=1).sum()))


def _hartigan(pixels: NDArray, labels: NDArray) -> NDArray[np.float64]:
    """Move single pixels for as long as that lowers the WCSS, and return the centres."""
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(labels, band) for band in pixels.T], axis=1)

    def costs(rows: NDArray | slice) -> NDArray:
        """What each pixel adds to the WCSS in each cluster, allowing for the centre's shift."""
        is_own = labels[rows, None] == np.arange(len(counts))
        # A cluster's last pixel costs nothing where it is, so no cluster is emptied.
        leaving = np.where(counts > 1, counts / np.maximum(counts - 1, 1), 0)
        factors = np.where(is_own, leaving, counts / (counts + 1))
        return cdist(pixels[rows], sums / counts[:, None], "sqeuclidean") * factors

    for _ in range(_MAX_ROUNDS):
        movers = np.flatnonzero(costs(slice(None)).argmin(axis=1) != labels)
        if not len(movers):
            break
        for row in movers:
            old, new = labels[row], costs(np.array([row])).argmin()
            labels[row] = new
            for cluster, sign in ((old, -1), (new, 1)):
                sums[cluster] += sign * pixels[row]
                counts[cluster] += sign
    return sums / counts[:, None]

"""k-means that reaches the same clusters from any seed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

_ROUGH_PIXELS = 3000
_MAX_ROUNDS = 100


@dataclass(frozen=True)
class Clustering:
    """Cluster centres from the brightest to the darkest, each pixel's cluster, and the WCSS."""

    centres: NDArray[np.float64]
    labels: NDArray[np.intp]
    wcss: float

    def assign(self, pixels: NDArray) -> NDArray[np.intp]:
        """The nearest centre of each row."""
        return cdist(pixels, self.centres, "sqeuclidean").argmin(axis=1)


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
        factors = np.where(
            is_own, counts * (counts > 1) / (counts - 1 + 1e-9), counts / (counts + 1)
        )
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

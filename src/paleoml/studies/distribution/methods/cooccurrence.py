"""Models that use nothing but which taxa are found, and which are found together."""

from typing import Self

import numpy as np
from scipy import linalg

from paleoml.bundle.storage import storable
from paleoml.studies.distribution.assemblages import Assemblages

MOST_PREDICTORS = 1_000


@storable("distribution.commonest")
class Commonest:
    """The baseline: at every site, a taxon scores the share of all sites that record it."""

    def fit(self, sites: Assemblages) -> Self:
        """Count each taxon's sites."""
        self.shares_ = (sites.occupancy / len(sites)).astype(np.float32)
        return self

    def predict(self, sites: Assemblages) -> np.ndarray:
        """Score sites by taxa."""
        return np.tile(self.shares_, (len(sites), 1))


@storable("distribution.item-item")
class ItemToItem:
    """Regress each taxon on the others, with a ridge penalty (Steck 2019).

    Only the `MOST_PREDICTORS` commonest taxa predict, so the cost grows in step with the taxa.
    """

    def __init__(self, regularization: float = 40.0):
        self.regularization = regularization

    def fit(self, sites: Assemblages) -> Self:
        """Solve all the regressions with one inverse."""
        presence = sites.presence
        self.predictors_ = np.sort(np.argsort(-sites.occupancy, kind="stable")[:MOST_PREDICTORS])
        shared = (presence[:, self.predictors_].T @ presence).toarray()
        penalty = self.regularization * np.eye(len(shared))
        inverse = linalg.inv(shared[:, self.predictors_] + penalty, assume_a="pos")
        self.weights_ = inverse.astype(np.float32) @ shared
        # Among the predictors, this closed form keeps each taxon out of its own regression.
        self.weights_[:, self.predictors_] = np.eye(len(shared)) - inverse / inverse.diagonal()
        return self

    def predict(self, sites: Assemblages) -> np.ndarray:
        """Score sites by taxa."""
        return sites.presence[:, self.predictors_] @ self.weights_

"""The baseline, which knows only how common each taxon is."""

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.recommender import Recommender


@storable("distribution.commonest")
class CommonestTaxa(Recommender):
    """At every site, score a taxon by the share of all sites that record it.

    Examples
    --------
    >>> CommonestTaxa().fit([[1, 1], [1, 0]]).transform([[0, 0]]).tolist()
    [[1.0, 0.5]]
    """

    def _fit(self, sites: Assemblages) -> None:
        self.shares_ = (sites.occupancy / len(sites)).astype(np.float32)

    def _score(self, sites: Assemblages) -> np.ndarray:
        return np.tile(self.shares_, (len(sites), 1))

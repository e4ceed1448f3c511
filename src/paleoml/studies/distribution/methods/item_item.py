"""A model that uses nothing but which taxa are found together."""

import numpy as np
from scipy import linalg

from paleoml.bundle.storage import storable
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.recommender import Recommender

# The inverse of a matrix this large takes a few hundredths of a second.
MOST_PREDICTORS = 1_000


@storable("distribution.item-item")
class ItemToItem(Recommender):
    r"""Regress each taxon on the others, with a ridge penalty.

    With presences :math:`X`, it minimises :math:`|X - XB|^2 + \lambda |B|^2` with the diagonal of
    :math:`B` held at zero. Only the thousand commonest taxa predict, so that the cost grows in
    step with the taxa.

    Parameters
    ----------
    regularization : float
        The penalty :math:`\lambda`.

    References
    ----------
    Steck, H. (2019). Embarrassingly shallow autoencoders for sparse data. WWW '19, 3251-3257.

    Examples
    --------
    >>> model = ItemToItem(regularization=1).fit([[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    >>> int(model.transform([[1, 0, 0]]).argmax())
    1
    """

    def __init__(self, regularization: float = 40.0):
        self.regularization = regularization

    def _fit(self, sites: Assemblages) -> None:
        presence = sites.presence
        self.predictors_ = np.sort(np.argsort(-sites.occupancy, kind="stable")[:MOST_PREDICTORS])
        shared = (presence[:, self.predictors_].T @ presence).toarray()
        penalty = self.regularization * np.eye(len(shared))
        inverse = linalg.inv(shared[:, self.predictors_] + penalty, assume_a="pos")
        self.weights_ = inverse.astype(np.float32) @ shared
        # Among the predictors, this closed form keeps each taxon out of its own regression.
        self.weights_[:, self.predictors_] = np.eye(len(shared)) - inverse / inverse.diagonal()

    def _score(self, sites: Assemblages) -> np.ndarray:
        return sites.presence[:, self.predictors_] @ self.weights_

"""Weighted matrix factorisation, the paper's model."""

from itertools import pairwise
from typing import Self

import numpy as np
from scipy import linalg, sparse

from paleoml.bundle.storage import storable
from paleoml.errors import PaleomlError
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.recommender import Recommender


@storable("distribution.wmf")
class WeightedFactorisation(Recommender):
    r"""Factorise the occurrences by alternating least squares.

    With certainties :math:`d`, it minimises
    :math:`\sum (1 + \alpha d_{st}) ([d_{st} > 0] - x_s^T y_t)^2 + \lambda (|X|^2 + |Y|^2)`.

    Parameters
    ----------
    alpha
        How much more a presence weighs than an absence.
    factors, regularization
        The paper's :math:`k` and :math:`\lambda`.
    iterations, seed
        The number of sweeps, and the seed of the random start.

    References
    ----------
    Hu, Y., Koren, Y. and Volinsky, C. (2008). Collaborative filtering for implicit feedback
    datasets. IEEE ICDM, 263-272.

    Žliobaitė, I. (2021). Recommender systems meet species distribution modelling. CEUR Workshop
    Proceedings 2955.

    Examples
    --------
    >>> finds = [[1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 1]]
    >>> scores = WeightedFactorisation(factors=2, regularization=1).fit_transform(finds)
    >>> bool(scores[1, 1] > scores[1, 2])
    True
    """

    def __init__(
        self,
        alpha: float = 10.0,
        factors: int = 10,
        regularization: float = 10.0,
        iterations: int = 10,
        seed: int = 0,
    ):
        self.alpha = alpha
        self.factors = factors
        self.regularization = regularization
        self.iterations = iterations
        self.seed = seed

    def _fit(self, sites: Assemblages) -> None:
        normal = np.random.default_rng(self.seed).standard_normal
        start = normal((sites.n_taxa, self.factors), dtype=np.float32)
        self.resume(sites, start, self.iterations)

    def resume(self, sites: Assemblages, taxon_factors: np.ndarray, sweeps: int) -> Self:
        """Fit by carrying on from these factors of the taxa."""
        from implicit.cpu.als import AlternatingLeastSquares

        self.taxon_factors_ = taxon_factors.copy()
        self.site_factors_ = np.zeros((len(sites), self.factors), dtype=np.float32)
        by_site = sparse.csr_matrix(sites.certainty, copy=True)
        by_site.data = 1 + np.float32(self.alpha) * by_site.data
        by_taxon = by_site.T.tocsr()
        solve = AlternatingLeastSquares(use_cg=False).solver
        try:
            for _ in range(sweeps):
                solve(by_site, self.site_factors_, self.taxon_factors_, self.regularization, 1)
                solve(by_taxon, self.taxon_factors_, self.site_factors_, self.regularization, 1)
        except ValueError as error:
            raise PaleomlError("The equations are singular. Raise the regularization.") from error
        if not np.isfinite(self.taxon_factors_).all():
            raise PaleomlError("The factors overflowed. Lower alpha.")
        return self

    def _score(self, sites: Assemblages) -> np.ndarray:
        """A new site's factors are solved for, with the taxa's held still."""
        factors = self.site_factors_[sites.own]
        if (new := sites.own < 0).any():
            factors[new] = self._fold_in(sites.certainty[new])
        return factors @ self.taxon_factors_.T

    def _fold_in(self, certainty: sparse.csr_array) -> np.ndarray:
        taxa = self.taxon_factors_.astype(float)
        shared = taxa.T @ taxa + self.regularization * np.eye(self.factors)
        factors = np.zeros((certainty.shape[0], self.factors))
        for site, (start, stop) in enumerate(pairwise(certainty.indptr)):
            found, weight = (
                taxa[certainty.indices[start:stop]],
                self.alpha * certainty.data[start:stop],
            )
            factors[site] = linalg.lapack.dposv(
                shared + (found.T * weight) @ found, (1 + weight) @ found
            )[1]
        return factors

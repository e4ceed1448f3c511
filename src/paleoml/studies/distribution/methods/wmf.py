"""Weighted matrix factorisation, the paper's model."""

from collections.abc import Sequence

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.errors import PaleomlError
from paleoml.studies.distribution.methods import als
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.recommender import Recommender

UNSOLVED = "The equations are singular or overflowed. Raise the regularization, or lower alpha."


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

    site_factors_: np.ndarray
    taxon_factors_: np.ndarray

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

    @property
    def is_solved(self) -> bool:
        """Whether the fit gave finite factors."""
        return bool(np.isfinite(self.taxon_factors_).all())

    def _fit(self, sites: Assemblages) -> None:
        fit_together([self], sites)
        if not self.is_solved:
            raise PaleomlError(UNSOLVED)

    def _score(self, sites: Assemblages) -> np.ndarray:
        """A new site's factors are solved for, with the taxa's held still."""
        factors = self.site_factors_[sites.own]
        if (new := sites.own < 0).any():
            fixed = self.taxon_factors_[:, :, None]
            factors[new] = als.least_squares(sites.certainty[new], fixed, *_weights([self]))[..., 0]
        return factors @ self.taxon_factors_.T


def fit_together(models: Sequence[WeightedFactorisation], sites: Assemblages) -> None:
    """Fit models that differ only in alpha and regularization. See `is_solved` for the outcome."""
    site_factors, taxon_factors = factorise(models, sites)
    for at, model in enumerate(models):
        model.n_features_in_ = sites.n_taxa
        model.site_factors_ = site_factors[:, :, at].copy()
        model.taxon_factors_ = taxon_factors[:, :, at].copy()


def factorise(
    models: Sequence[WeightedFactorisation],
    sites: Assemblages,
    start: np.ndarray | None = None,
    sweeps: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Give such models' site and taxon factors, from a random `start` of the taxa's or this one."""
    first = models[0]
    if start is None:
        normal = np.random.default_rng(first.seed).standard_normal
        start = normal((sites.n_taxa, first.factors, 1), np.float32).repeat(len(models), axis=2)
    return als.alternate(sites.certainty, start, *_weights(models), sweeps or first.iterations)


@np.errstate(over="ignore")
def _weights(models: Sequence[WeightedFactorisation]) -> tuple[np.ndarray, np.ndarray]:
    alpha = np.array([model.alpha for model in models], dtype=np.float32)
    return alpha, np.array([model.regularization for model in models], dtype=np.float32)

"""What the methods share: each is a scikit-learn transformer that completes a matrix of finds."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from paleoml.studies.distribution.methods.assemblages import Assemblages

PRESENT_SCORE = 0.5
"""The score from which a model calls a taxon present, as in the paper."""


class Recommender(TransformerMixin, BaseEstimator):
    """A model that scores every taxon at any site. A subclass has `_fit` and `_score`."""

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        lonlat: ArrayLike | None = None,
        ages: ArrayLike | None = None,
    ) -> Self:
        """Learn from a table of sites, forgetting any earlier fit.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_sites, n_taxa)
            1 for an occurrence and 0 for none. A fraction is the certainty of an identification.
        y : None
            Not used.
        lonlat, ages : array-like of shape (n_sites, 2), optional
            Longitude and latitude in degrees; maximum and minimum age. NaN where unknown.
        """
        sites = X if isinstance(X, Assemblages) else self._wrap(X, lonlat, ages, reset=True)
        self.n_features_in_ = sites.n_taxa
        self._fit(sites)
        return self

    def transform(
        self, X: Any, *, lonlat: ArrayLike | None = None, ages: ArrayLike | None = None
    ) -> np.ndarray:
        """Score every taxon at each site, as an array of shape (n_sites, n_taxa)."""
        if isinstance(X, Assemblages):
            return self._score(X)
        check_is_fitted(self)
        sites = self._wrap(X, lonlat, ages, reset=False)
        sites.own[:] = -1
        return np.vstack([self._score(sites[block]) for block in sites.blocks()])

    def fit_transform(self, X: Any, y: Any = None, **places: Any) -> np.ndarray:
        """Fit, and score the same sites."""
        return self.fit(X, **places).transform(X, **places)

    def score_cells(self, sites: Assemblages, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Score some cells, whose rows are in order, without a dense matrix of all the sites."""
        wanted, local = np.unique(rows, return_inverse=True)
        sites, scores = sites[wanted], np.empty(len(rows), dtype=np.float32)
        for block in sites.blocks():
            run = slice(*np.searchsorted(local, [block.start, block.stop]))
            scores[run] = self._score(sites[block])[local[run] - block.start, columns[run]]
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _wrap(
        self, X: Any, lonlat: ArrayLike | None, ages: ArrayLike | None, reset: bool
    ) -> Assemblages:
        X = validate_data(self, X, accept_sparse="csr", reset=reset)
        check_non_negative(X, type(self).__name__)
        sites = Assemblages.of(X, lonlat, ages)
        if not sites.lonlat.shape == sites.ages.shape == (len(sites), 2):
            raise ValueError("lonlat and ages each need a row per site and two columns.")
        # A count is a certain occurrence.
        np.minimum(sites.certainty.data, 1, out=sites.certainty.data)
        return sites

    def _fit(self, sites: Assemblages) -> None:
        raise NotImplementedError

    def _score(self, sites: Assemblages) -> np.ndarray:
        raise NotImplementedError

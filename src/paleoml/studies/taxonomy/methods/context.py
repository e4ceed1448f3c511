"""Put measurements from different tooth positions, elements or stages on one scale."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from paleoml.bundle.storage import storable
from paleoml.studies.taxonomy.methods.classifiers import Query
from paleoml.studies.taxonomy.methods.encoding import knees
from paleoml.studies.taxonomy.methods.sample import Sample, class_means

_BACKFITTING_STEPS = 30
_LEAST_SHARE = 0.01


@dataclass
class Placed:
    """Specimens, each repeated for every context that it may have.

    Attributes
    ----------
    shares
        A row per specimen and a column per row of `query`, with that context's probability.
    likeliest
        Each specimen's most probable row of `query`.
    is_unseen
        Marks the specimens whose context no reference has. They are tried in every context.
    """

    query: Query
    shares: sparse.csr_array
    likeliest: np.ndarray
    is_unseen: np.ndarray

    def average(self, values: np.ndarray) -> np.ndarray:
        """Each specimen's mean, over its contexts, of a value for each row of `query`."""
        return values if len(values) == len(self.likeliest) else self.shares @ values


@storable("taxonomy.contexts")
@dataclass
class Contexts:
    """The model ``log x = taxon + context + error``, for each measurement.

    Taxa are shrunk towards their mean and contexts are not. So where a taxon is known from one
    context alone, and that context from it alone, the difference goes to the context, and cannot
    name the taxon.

    Attributes
    ----------
    codes, counts
        A row for each context that occurs, with its code in each column; and its number of rows.
    measured, knee
        The positions of the measurements, and their scales as in ``LogScaled``.
    offsets, means, spread
        The effects of contexts, the means of taxa, and the standard deviation of the errors.
    """

    codes: np.ndarray
    counts: np.ndarray
    measured: np.ndarray
    knee: np.ndarray
    offsets: np.ndarray
    means: np.ndarray
    spread: np.ndarray

    @classmethod
    def single(cls, n_columns: int = 0) -> "Contexts":
        """One context for all specimens, which changes nothing."""
        none, one_row = np.empty(0, dtype=int), np.empty((1, 0))
        return cls(np.full((1, n_columns), -1), np.ones(1), none, none, one_row, one_row, none)

    @classmethod
    def fit(cls, sample: Sample) -> tuple["Contexts", np.ndarray]:
        """Learn from the rows whose context is given. Also return every row's likeliest context."""
        is_given = (sample.contexts >= 0).all(axis=1)
        if not sample.contexts.size or not is_given.any():
            return cls.single(sample.contexts.shape[1]), np.zeros(len(sample.y), dtype=int)
        codes, given, counts = np.unique(
            sample.contexts[is_given], axis=0, return_inverse=True, return_counts=True
        )
        measured = np.flatnonzero(sample.n_states == 0)
        knee = knees(sample.X[:, measured])
        logs = np.arcsinh(sample.X[:, measured] / knee)
        taxa = np.unique(sample.lineages(), return_inverse=True)[1]
        offsets, means = _backfit(logs[is_given], taxa[is_given], given, taxa.max() + 1)
        errors = logs[is_given] - means[taxa[is_given]] - offsets[given]
        variance = np.nansum(errors**2, axis=0) / (~np.isnan(errors)).sum(axis=0).clip(1)
        self = cls(codes, counts, measured, knee, offsets, means, np.sqrt(variance + 1e-4))

        own = np.zeros(len(taxa), dtype=int)
        own[is_given] = given
        rest = np.flatnonzero(~is_given)
        misfit = np.column_stack(
            [
                np.nansum(((logs[rest] - means[taxa[rest]] - offset) / self.spread) ** 2, axis=1)
                for offset in offsets
            ]
        )
        own[rest] = (self._log_priors(sample.contexts[rest])[0] - misfit / 2).argmax(axis=1)
        return self, own

    def adjust(self, X: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        """The measurements that these specimens would have in an average context."""
        if len(self.codes) == 1:
            return X
        adjusted = X.copy()
        logs = np.arcsinh(X[:, self.measured] / self.knee) - self.offsets[contexts]
        adjusted[:, self.measured] = np.sinh(logs) * self.knee
        return adjusted

    def place(self, X: np.ndarray, codes: np.ndarray) -> Placed:
        """Adjust new specimens. A context that is not given is weighed by how well it fits."""
        scores, is_unseen = self._log_priors(codes)
        open_rows = np.flatnonzero(np.isfinite(scores).sum(axis=1) > 1)
        if len(open_rows):
            scores[open_rows] += self._log_likelihoods(X[open_rows])
        shares = special.softmax(scores, axis=1)
        rows, contexts = np.nonzero(shares >= np.minimum(_LEAST_SHARE, shares.max(axis=1))[:, None])
        kept = shares[rows, contexts]
        kept /= np.bincount(rows, kept)[rows]
        table = sparse.csr_array((kept, (rows, np.arange(len(rows)))), (len(X), len(rows)))
        likeliest = np.flatnonzero(contexts == shares.argmax(axis=1)[rows])
        return Placed(Query(self.adjust(X[rows], contexts), contexts), table, likeliest, is_unseen)

    def _log_priors(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        agrees = (codes[:, None] == self.codes) | (codes[:, None] == -1)
        is_possible = agrees.all(axis=2)
        is_unseen = ~is_possible.any(axis=1)
        return np.where(is_possible | is_unseen[:, None], np.log(self.counts), -np.inf), is_unseen

    def _log_likelihoods(self, X: np.ndarray) -> np.ndarray:
        scaled = np.arcsinh(X[:, self.measured] / self.knee) / self.spread
        known, scaled = (~np.isnan(scaled)).astype(float), np.nan_to_num(scaled)
        # Measurements are correlated, so n of them count as the square root of n.
        weight = known.sum(axis=1, keepdims=True).clip(1) ** -0.5
        columns = []
        for offset in self.offsets:
            centres = (self.means + offset) / self.spread
            misfit = known @ (centres**2).T - 2 * scaled @ centres.T
            columns.append(special.logsumexp(-weight * misfit / 2, axis=1))
        return np.column_stack(columns)


def _backfit(
    logs: np.ndarray, taxa: np.ndarray, contexts: np.ndarray, n_taxa: int
) -> tuple[np.ndarray, np.ndarray]:
    """The contexts' offsets and the taxa's means. Each taxon has one imagined row at the mean."""
    n_contexts = contexts.max() + 1
    # Only the pairs of a taxon and a context that occur are kept, each with its mean and size.
    pairs, pair_of = np.unique(taxa * n_contexts + contexts, return_inverse=True)
    means, sizes = class_means(logs, pair_of, len(pairs))
    taxa, contexts = np.divmod(pairs, n_contexts)
    of_taxon = sparse.eye_array(n_taxa, format="csc")[:, taxa]
    of_context = sparse.eye_array(n_contexts, format="csc")[:, contexts]
    counts, taxon_counts = of_context @ sizes, of_taxon @ sizes
    offsets = of_context @ (sizes * means) / counts.clip(1)
    for _ in range(_BACKFITTING_STEPS):
        effects = of_taxon @ (sizes * (means - offsets[contexts])) / (taxon_counts + 1)
        offsets = of_context @ (sizes * (means - effects[taxa])) / counts.clip(1)
    overall = (offsets * counts).sum(axis=0) / counts.sum(axis=0).clip(1)
    return np.where(counts > 0, offsets - overall, 0), effects + overall

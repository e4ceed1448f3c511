"""Faunal lists as the rows of a sparse matrix of sites by taxa.

A row sums to its number of taxa. Presences are ones, and abundances are scaled to that sum, so
every model can both weigh the taxa and tell how few were found.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Lists: TypeAlias = sparse.csr_array
Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


def as_lists(X: Any) -> Lists:
    """Take a dense or sparse matrix as lists, with no stored zeros."""
    lists = sparse.csr_array(X, dtype=np.float64)
    if not lists.data.all():
        lists = lists.copy()
        lists.eliminate_zeros()
    return lists


def lengths(lists: Lists) -> Floats:
    """Count the taxa of each list."""
    return lists.sum(axis=1).round(6)


def with_values(lists: Lists, values: Floats) -> Lists:
    """Put other values in the same cells."""
    return sparse.csr_array((values, lists.indices, lists.indptr), shape=lists.shape)


def presences(lists: Lists) -> Lists:
    """Count each taxon once."""
    return with_values(lists, np.ones(lists.nnz))


def scaled(lists: Lists, totals: Any) -> Lists:
    """Scale each row to its total. Empty rows stay empty."""
    factors = ratio(totals, lists.sum(axis=1))
    return with_values(lists, lists.data * np.repeat(factors, np.diff(lists.indptr)))


def shares(lists: Lists, power: float | None) -> Lists:
    """Raise each taxon's share of its list to a power. With None, leave the values as they are."""
    if power is None:
        return lists
    return with_values(lists, scaled(lists, 1).data ** power)


def ratio(above: Any, below: Any, otherwise: Any = 0.0) -> Floats:
    """Divide, giving `otherwise` where there is nothing to divide by."""
    return np.where(below > 0, above / np.where(below > 0, below, 1), otherwise)


def mapping(targets: Rows, n_targets: int) -> Lists:
    """Make the matrix that moves each taxon to its target column, or drops it at -1."""
    kept = np.flatnonzero(targets >= 0)
    shape = len(targets), n_targets
    return sparse.csr_array((np.ones(len(kept)), (kept, targets[kept])), shape=shape)


def renamed(lists: Lists, targets: Rows, n_targets: int, *, abundance: bool = False) -> Lists:
    """Rename the taxa. Those that get one name count as one taxon."""
    merged = lists @ mapping(targets, n_targets)
    return scaled(merged, np.diff(merged.indptr)) if abundance else presences(merged)


def thinned(
    lists: Lists, sizes: Any, rng: np.random.Generator, odds: Floats | None = None
) -> Lists:
    """Keep at most `sizes` random taxa of each list.

    Abundant taxa are likelier to be found, and so are those with higher `odds`.
    """
    counts = np.diff(lists.indptr)
    rows = np.repeat(np.arange(len(counts)), counts)
    waits = rng.exponential(size=lists.nnz) / lists.data
    if odds is not None:
        waits /= odds[lists.indices]
    order = np.argsort(rows + waits / (1 + waits))
    found = np.minimum(counts, sizes).astype(int)
    kept = np.sort(order[np.arange(lists.nnz) - lists.indptr[rows] < found[rows]])
    pointers = np.append(0, found.cumsum())
    sample = sparse.csr_array((lists.data[kept], lists.indices[kept], pointers), shape=lists.shape)
    return scaled(sample, found)


def part_of(lists: Lists, rng: np.random.Generator, odds: Floats | None = None) -> Lists:
    """Thin each list as fossilisation might: to any length, two thirds of it on average."""
    counts = np.diff(lists.indptr)
    return thinned(lists, np.ceil(counts * np.sqrt(rng.random(len(counts)))), rng, odds)


def even_weights(y: Floats) -> Floats:
    """Weigh sites so that each tenth of the target's range counts alike, and sum to one.

    How common a climate is among today's sites says little about the past. No site counts more
    than about five times the average, so that a few outliers cannot take over.
    """
    low, high = np.percentile(y, [1, 99])
    bins = np.digitize(y, np.linspace(low, high, 11)[1:-1])
    weights = 1 / np.bincount(bins)[bins].clip(len(y) / 50)
    return weights / weights.sum()

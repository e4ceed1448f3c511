"""Work out which rows are not independent, so that the folds keep them together."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from paleoml.io.tables.individuals import individual_names
from paleoml.io.tables.reader import Table

# Near copies show as a large share of rows that are closer than one in twenty would be by chance.
_CHANCE_SHARE, _TELLING_SHARE = 0.05, 0.4
_NEAR_SPREADS = 0.5
_KNOT_SPACINGS = 3
_ROWS_SEARCHED = range(6, 2001)
_MOST_TRAITS = 30
_TELLING_TRAITS = 60


def individual_keys(table: Table, column: str) -> pd.Series:
    """Each row's individual. "PR2100" and "pr 2100" are one jaw, and a blank is alone."""
    keys = individual_names(table, column).astype("str").str.replace(" ", "")
    return keys.fillna(" " + keys.index.to_series().astype("str"))


def number_individuals(table: Table, column: str | None, taxa: np.ndarray | None) -> np.ndarray:
    """Number the individuals. With `taxa`, allow for numbering that starts again in each."""
    if column is None:
        return np.arange(len(table.rows))
    numbers = pd.factorize(individual_keys(table, column))[0]
    if taxa is not None:
        per_number = pd.Series(taxa).groupby(numbers).agg(["nunique", "size"])
        if (per_number["nunique"] > 1).sum() > (per_number["size"] > 1).sum() / 2:
            return pd.factorize(numbers * (taxa.max() + 1) + taxa)[0]
    return numbers


def exact_copies(X: np.ndarray) -> np.ndarray:
    """Pairs of rows that agree in three or more fractional measurements, and in all else."""
    precise = np.flatnonzero((X % 1 > 0).sum(axis=1) >= 3)
    if not len(precise):
        return np.empty((0, 2), dtype=int)
    hashes = pd.util.hash_pandas_object(pd.DataFrame(X[precise]), index=False)
    _, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    return np.column_stack([precise, precise[first[copy_of]]])


def near_copies(measurements: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Pairs of rows of one class that are far more alike than the class's variation explains.

    Chance is shown by shuffling each of the class's principal components on its own, which keeps
    its spread and correlations and breaks up tight knots of rows.
    """
    usual = np.flatnonzero(np.isnan(measurements).mean(axis=0) < 0.2)[:_MOST_TRAITS]
    X = measurements[:, usual]
    complete = ~np.isnan(X).any(axis=1)
    rng = np.random.default_rng(0)
    pairs, n_searched, n_close = [np.empty((0, 2), dtype=int)], 0, 0
    for label in np.unique(classes) if len(usual) >= 2 else []:
        rows = np.flatnonzero(complete & (classes == label))
        if len(rows) in _ROWS_SEARCHED:
            scores, radius = _components(X[rows], rng)
            close = _knots(scores, radius)
            n_searched, n_close = n_searched + len(rows), n_close + len(close)
            if len(close):
                # A knot's rows can lie farther apart than the radius that shows there are knots.
                spacing = np.median(_nearest(scores)[close[:, 0]])
                pairs += [rows[close], rows[_knots(scores, _KNOT_SPACINGS * spacing)]]
    return np.concatenate(pairs) if n_close >= max(_TELLING_SHARE * n_searched, 8) else pairs[0]


def _components(X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The principal components, and the distance at which a neighbour is suspiciously near."""
    # Rounding makes rows alike too, so it is undone.
    steps = [np.diff(np.unique(column)).min(initial=np.ptp(column)) for column in X.T]
    X = X + (rng.random(X.shape) - 0.5) * np.minimum(steps, 1)
    standard = (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-12)
    left, sizes, _ = np.linalg.svd(standard, full_matrices=False)
    scores = left * sizes
    by_chance = [_nearest(rng.permuted(scores, axis=0)) for _ in range(1 + 200 // len(X))]
    return scores, min(np.quantile(by_chance, _CHANCE_SHARE), _NEAR_SPREADS * np.sqrt(X.shape[1]))


def _nearest(points: np.ndarray) -> np.ndarray:
    return KDTree(points).query(points, 2)[0][:, 1]


def _knots(points: np.ndarray, radius: float) -> np.ndarray:
    """Link the rows of each knot to its first row."""
    links = KDTree(points).query_pairs(radius, output_type="ndarray")
    knots = join(np.arange(len(points)), links)
    _, first, size = np.unique(knots, return_index=True, return_counts=True)
    # A knot that holds much of a class is a sex or a species, not an individual.
    members = np.flatnonzero((size[knots] > 1) & (size[knots] <= len(points) / 3))
    return np.column_stack([members, first[knots[members]]])


def join(individuals: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Merge the individuals of each pair of rows."""
    size = individuals.max() + 1
    links = sparse.coo_array((np.ones(len(pairs)), tuple(individuals[pairs].T)), shape=(size, size))
    return connected_components(links, directed=False)[1][individuals]


def fingerprints(X: np.ndarray, ids: np.ndarray, individuals: np.ndarray | None) -> np.ndarray:
    """Three hashes by which each row can be known again, with 0 for one that would not tell.

    They are of its traits if those are precise, of its id with its traits, and of its individual's
    name if that looks like a catalogue number: "3" and "jaw 3" turn up in every table.
    """
    traits = pd.util.hash_pandas_object(pd.DataFrame(X.astype(np.float32)), index=False).to_numpy()
    is_precise = ((X % 1 > 0).sum(axis=1) >= 3) | ((~np.isnan(X)).sum(axis=1) >= _TELLING_TRAITS)
    names = pd.Series(ids if individuals is None else individuals, dtype="str")
    is_catalogued = names.str.contains(r"\d{3}") & names.str.match(r"(?!row )[^\W\d]")
    with_id = pd.util.hash_array(np.asarray(ids, dtype=object)) ^ traits
    of_name = pd.util.hash_array(names.str.lower().str.replace(" ", "").to_numpy(dtype=object))
    return np.column_stack([traits * is_precise, with_id, of_name * is_catalogued.to_numpy()])

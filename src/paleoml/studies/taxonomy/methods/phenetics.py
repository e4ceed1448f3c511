"""Group taxa or specimens by overall similarity."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from paleoml.studies.taxonomy.inputs.traits import Trait, TraitMatrix, states_in
from paleoml.studies.taxonomy.methods.encoding import mean_and_spread

Distance = Callable[[np.ndarray], Iterable[np.ndarray]]
"""Gives condensed distances for each row of weights, which has a column per trait."""

_CELLS_AT_ONCE = 10_000_000
_BOOTSTRAPS_AT_ONCE = 50


def summarise(matrix: TraitMatrix, labels: np.ndarray) -> np.ndarray:
    """Each class's mean measurements and commonest states, in the order of the sorted labels."""
    X, (classes, y) = matrix.X, np.unique(labels, return_inverse=True)
    summary = np.full((len(classes), X.shape[1]), np.nan)
    for trait, size in enumerate(matrix.n_states):
        known = ~np.isnan(X[:, trait])
        owners, values = y[known], X[known, trait]
        counts = np.bincount(owners, minlength=len(classes))
        if size:
            votes = np.bincount(owners * size + values.astype(int), minlength=len(classes) * size)
            typical = votes.reshape(-1, size).argmax(axis=1)
        else:
            typical = np.bincount(owners, values, len(classes)) / counts.clip(1)
        summary[counts > 0, trait] = typical[counts > 0]
    return summary


def standardised_euclidean(X: np.ndarray) -> Distance:
    """The paper's distance, on label-encoded and standardised traits. A gap takes the mean."""
    mean, spread = mean_and_spread(X)
    standard = np.nan_to_num((X - mean) / spread)
    return lambda weights: (pdist(standard * np.sqrt(each)) for each in weights)


def gower(matrix: TraitMatrix) -> Distance:
    """Gower's distance among the rows. A pair with no trait in common gets the mean distance."""

    def distance(weights: np.ndarray) -> Iterable[np.ndarray]:
        for totals, counts in zip(*gower_sums(matrix, matrix, weights), strict=True):
            totals, counts = squareform(totals, checks=False), squareform(counts, checks=False)
            means = totals.astype(float) / counts.clip(1e-9)
            yield np.where(counts > 0, means, means.sum() / max(np.count_nonzero(counts), 1))

    return distance


def gower_sums(
    specimens: TraitMatrix, references: TraitMatrix, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The summed differences of each pair, and the number of traits that both have.

    Their ratio is Gower's (1971) distance. Measurements and ordered states differ by a share of
    the references' range, and other states by 0 or 1. Missing and inapplicable cells cannot be
    compared. An uncertain cell takes whichever of its states differs least. A polymorphic cell
    has all its states in equal shares, so ``0&1`` differs from ``0`` by a half (Wiens 1995).

    Returns
    -------
    totals, counts : numpy.ndarray
        Of shape (rows of `weights`, specimens, references).
    """
    n_traits, shape = len(references.traits), (len(specimens.X), len(references.X))
    weights = np.ones((1, n_traits)) if weights is None else weights
    totals, counts = np.zeros((2, len(weights), *shape), dtype=np.float32)
    step = 1 + _CELLS_AT_ONCE // (shape[0] * shape[1])
    for start in range(0, n_traits, step):
        traits = range(start, min(start + step, n_traits))
        gaps = np.array([_differences(specimens, references, at) for at in traits], np.float32)
        some, shared = weights[:, traits].astype(np.float32), ~np.isnan(gaps)
        totals += np.tensordot(some, np.where(shared, gaps, 0), 1)
        counts += np.tensordot(some, shared.astype(np.float32), 1)
    return totals, counts


def _differences(specimens: TraitMatrix, references: TraitMatrix, at: int) -> np.ndarray:
    trait = references.traits[at]
    if not trait.states:
        known = references.X[~np.isnan(references.X[:, at]), at]
        least, span = (known.min(), np.ptp(known)) if len(known) else (0, 0)
        ours, theirs = (
            ((m.X[:, at] - least) / (span or 1)).astype(np.float32) for m in (specimens, references)
        )
        return np.minimum(np.abs(ours[:, None] - theirs), 1)
    (rows, ours), (columns, theirs) = (pd.factorize(m.cells(at)) for m in (specimens, references))
    table = np.array([[_between_cells(trait, one, other) for other in theirs] for one in ours])
    return table.astype(np.float32)[:, columns][rows]


def _between_cells(trait: Trait, one: str, other: str) -> float:
    if any(cell in ("", "-") and cell not in trait.states for cell in (one, other)):
        return np.nan
    if one == other:
        return 0.0
    states = trait.states + sorted({*states_in(one), *states_in(other)} - set(trait.states))
    steps = None
    if trait.ordered:
        are_numbers = all(state.isdecimal() for state in states)
        states = sorted(states, key=int) if are_numbers else states
        places = np.array(states, dtype=float) if are_numbers else np.arange(len(states))
        steps = np.diff(places) / np.ptp(places)

    def readings(cell: str) -> list[np.ndarray]:
        named = states_in(cell)
        options = [[state] for state in named] if "/" in cell else [named]
        return [np.array([state in each for state in states]) / len(each) for each in options]

    gaps = [a - b for a in readings(one) for b in readings(other)]
    if steps is None:
        return min(np.abs(gap).sum() / 2 for gap in gaps)
    return min(np.abs(np.cumsum(gap)[:-1]) @ steps for gap in gaps)


@dataclass
class Phenogram:
    """A SciPy linkage, with the bootstrap support of each of its rows."""

    linkage: np.ndarray
    support: np.ndarray

    @classmethod
    def grow(
        cls, distance: Distance, method: str, traits: np.ndarray, bootstraps: int, seed: int
    ) -> "Phenogram":
        """Cluster, then count how often each cluster recurs when the traits are resampled.

        `traits` numbers the trait of each column. The columns of one trait share its weight.
        """
        sizes = np.bincount(traits)
        draws = np.random.default_rng(seed).multinomial(
            len(sizes), [1 / len(sizes)] * len(sizes), bootstraps
        )
        weights = (np.vstack([np.ones(len(sizes)), draws]) / sizes)[:, traits]
        batches = np.array_split(weights, 1 + len(weights) // _BOOTSTRAPS_AT_ONCE)
        linkage, *others = (
            hierarchy.linkage(each, method) for batch in batches for each in distance(batch)
        )
        replicates = [set(_clusters(other)) for other in others]
        support = [np.mean([c in found for found in replicates]) for c in _clusters(linkage)]
        return cls(linkage, np.array(support))

    def height_for(self, n_groups: int | None) -> float:
        """A distance that cuts the tree into `n_groups`, or else across its widest gap."""
        heights = np.concatenate([[0], self.linkage[:, 2], [1.05 * self.linkage[-1, 2]]])
        widest = np.diff(heights[:-1])[1:].argmax() + 1 if len(self.linkage) > 1 else 0
        joins = max(len(self.linkage) + 1 - n_groups, 0) if n_groups else widest
        return float(heights[joins : joins + 2].mean())

    def groups(self, height: float) -> np.ndarray:
        """Each leaf's group, from 1, when the tree is cut at a distance."""
        return hierarchy.fcluster(self.linkage, height, "distance")

    def newick(self, names: Sequence[str]) -> str:
        """The tree with support in per cent. The path between two leaves is where they join."""
        texts = [
            name if re.fullmatch(r"[A-Za-z0-9.]+", name) else "'" + name.replace("'", "''") + "'"
            for name in names
        ]
        depths = [0.0] * len(names)
        for (left, right, height, _), support in zip(self.linkage, self.support, strict=True):
            branches = [f"{texts[i]}:{height / 2 - depths[i]:.6g}" for i in (int(left), int(right))]
            texts.append(f"({','.join(branches)}){100 * support:.0f}")
            depths.append(height / 2)
        return texts[-1].rpartition(")")[0] + ");\n"


def _clusters(linkage: np.ndarray) -> list[int]:
    """The leaves under each row, as the bits of an integer."""
    members = [1 << leaf for leaf in range(len(linkage) + 1)]
    for left, right in linkage[:, :2].astype(int).tolist():
        members.append(members[left] | members[right])
    return members[len(linkage) + 1 :]

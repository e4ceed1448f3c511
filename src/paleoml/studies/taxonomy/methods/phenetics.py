"""Group taxa or specimens by overall similarity."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from paleoml.studies.taxonomy.methods.encoding import mean_and_spread

Distance = Callable[[np.ndarray], np.ndarray]
"""Gives condensed distances from a weight for each trait."""


def summarise(X: np.ndarray, n_states: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each class's mean measurements and commonest states, in the order of the sorted labels."""
    classes, y = np.unique(labels, return_inverse=True)
    summary = np.full((len(classes), X.shape[1]), np.nan)
    for trait, size in enumerate(n_states):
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
    return lambda weights: pdist(standard * np.sqrt(weights))


def gower(X: np.ndarray, n_states: np.ndarray) -> Distance:
    """Gower's (1971) distance: the mean difference over the traits known in both of a pair.

    Measurements differ by a share of their range, and states by 0 or 1. A pair with no trait in
    common gets the mean distance.
    """
    differences = np.empty((X.shape[1], len(X) * (len(X) - 1) // 2), dtype=np.float32)
    for trait, column in enumerate(X.T):
        gaps = pdist(column[:, None], "cityblock")
        widest = np.nanmax(gaps, initial=0) or 1
        differences[trait] = np.sign(gaps) if n_states[trait] else gaps / widest
    shared = (~np.isnan(differences)).astype(np.float32)
    np.nan_to_num(differences, copy=False)

    def distance(weights: np.ndarray) -> np.ndarray:
        totals, counts = (weights.astype(np.float32) @ each for each in (differences, shared))
        means = totals.astype(float) / counts.clip(1)
        return np.where(counts > 0, means, means.sum() / max(np.count_nonzero(counts), 1))

    return distance


@dataclass
class Phenogram:
    """A SciPy linkage, with the bootstrap support of each of its rows."""

    linkage: np.ndarray
    support: np.ndarray

    @classmethod
    def grow(
        cls, distance: Distance, method: str, n_traits: int, bootstraps: int, seed: int
    ) -> "Phenogram":
        """Cluster, then count how often each cluster recurs when the traits are resampled."""
        linkage = hierarchy.linkage(distance(np.ones(n_traits)), method)
        draws = np.random.default_rng(seed).multinomial(
            n_traits, [1 / n_traits] * n_traits, bootstraps
        )
        replicates = [set(_clusters(hierarchy.linkage(distance(w), method))) for w in draws]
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

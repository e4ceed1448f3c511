"""Fitted decision trees as plain arrays, which any later release can load safely."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from paleoml.bundle.storage import storable

# Few enough to stay in the processor's cache.
_PATHS_AT_ONCE = 30_000
# Paths that have ended are dropped after this many steps, since that costs as much as a step.
_STEPS_AT_ONCE = 4


@storable("forest")
@dataclass
class Forest:
    """The trees of a scikit-learn forest, or a single tree, laid end to end.

    `children` has a (left, right) row per node, with -1 at leaves. `values` has a row per node:
    a leaf's class shares, or its regression outputs.
    """

    roots: NDArray[np.int32]
    children: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    missing_goes_left: NDArray[np.bool_]
    values: sparse.csr_array

    @classmethod
    def from_sklearn(cls, fitted: Any) -> "Forest":
        """Copy a fitted tree, random forest or extra-trees model."""
        trees = [tree.tree_ for tree in getattr(fitted, "estimators_", [fitted])]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        children, values = [], []
        for tree, root in zip(trees, roots, strict=True):
            leaf = (tree.children_left < 0)[:, None]
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(np.where(leaf, -1, pairs + root))
            values.append(tree.value.reshape(tree.node_count, -1) * leaf)
        return cls(
            roots=roots.astype(np.int32),
            children=np.concatenate(children).astype(np.int32),
            feature=np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            missing_goes_left=np.concatenate([tree.missing_go_to_left for tree in trees]) > 0,
            values=sparse.csr_array(np.concatenate(values)),
        )

    def apply(self, X: ArrayLike) -> NDArray[np.intp]:
        """The leaf that each row reaches in each tree, with shape (rows, trees)."""
        # scikit-learn grows its trees on single-precision values.
        rows, steps = np.ascontiguousarray(X, dtype=np.float32), _Steps(self)
        leaves = np.empty((len(rows), len(self.roots)), dtype=np.intp)
        size = max(1, _PATHS_AT_ONCE // len(self.roots))
        for start in range(0, len(rows), size):
            leaves[start : start + size] = steps.descend(rows[start : start + size])
        return leaves

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """The mean over trees, with a column per class or per regression output."""
        leaves = self.apply(X)
        n_rows, n_trees = leaves.shape
        reached = sparse.csr_array(
            (np.ones(leaves.size), leaves.ravel(), np.arange(n_rows + 1) * n_trees),
            shape=(n_rows, self.values.shape[0]),
        )
        return (reached @ self.values).toarray() / n_trees


class _Steps:
    """A forest arranged for stepping down many paths at once. A leaf leads to itself."""

    def __init__(self, forest: Forest):
        self.roots, self.is_split = forest.roots.astype(np.intp), forest.feature >= 0
        nodes = np.arange(len(forest.feature))[:, None]
        # A damaged file must not loop for ever, or send SciPy outside its arrays.
        is_sound = len(nodes) == forest.values.shape[0] and (self.roots >= 0).all()
        if not is_sound or (self.is_split[:, None] & (forest.children <= nodes)).any():
            raise ValueError("a saved tree loops back on itself, or lacks some leaves")
        self.children = np.where(self.is_split[:, None], forest.children, nodes).ravel()
        self.feature = forest.feature.clip(0).astype(np.intp)
        self.missing_goes_right = ~forest.missing_goes_left
        # Rounded down, a threshold parts single-precision values exactly as it did before.
        rounded = forest.threshold.astype(np.float32)
        self.threshold = np.where(
            rounded > forest.threshold, np.nextafter(rounded, -np.inf), rounded
        )

    def descend(self, rows: NDArray[np.float32]) -> NDArray[np.intp]:
        nodes = np.tile(self.roots, len(rows))
        leaves, paths = np.empty_like(nodes), np.arange(len(nodes))
        starts = np.repeat(np.arange(len(rows)) * rows.shape[1], len(self.roots))
        has_gaps = np.isnan(rows).any()
        while len(paths):
            for _ in range(_STEPS_AT_ONCE):
                values = rows.take(starts + self.feature.take(nodes))
                right = values > self.threshold.take(nodes)
                if has_gaps:
                    right |= np.isnan(values) & self.missing_goes_right.take(nodes)
                nodes = self.children.take(2 * nodes + right)
            leaves[paths] = nodes
            moving = np.flatnonzero(self.is_split.take(nodes))
            paths, nodes, starts = paths.take(moving), nodes.take(moving), starts.take(moving)
        return leaves.reshape(len(rows), len(self.roots))

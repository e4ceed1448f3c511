"""Fitted decision trees as plain arrays, which any later release can load safely."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from paleoml.bundle.storage import storable

_PATHS_AT_ONCE = 250_000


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

    def apply(self, X: ArrayLike) -> NDArray[np.int32]:
        """The leaf that each row reaches in each tree, with shape (rows, trees)."""
        # scikit-learn grows its trees on single-precision values.
        rows = np.asarray(X, dtype=np.float32)
        step = max(1, _PATHS_AT_ONCE // len(self.roots))
        starts = range(0, max(len(rows), 1), step)
        return np.concatenate([self._descend(rows[start : start + step]) for start in starts])

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """The mean over trees, with a column per class or per regression output."""
        leaves = self.apply(X)
        n_rows, n_trees = leaves.shape
        reached = sparse.csr_array(
            (np.ones(leaves.size), leaves.ravel(), np.arange(n_rows + 1) * n_trees),
            shape=(n_rows, self.values.shape[0]),
        )
        reached.check_format(full_check=True)
        return (reached @ self.values).toarray() / n_trees

    def _descend(self, rows: NDArray[np.float32]) -> NDArray[np.int32]:
        nodes = np.tile(self.roots, len(rows))
        row_start = np.repeat(np.arange(len(rows)) * rows.shape[1], len(self.roots))
        cells, children = rows.ravel(), self.children.ravel()
        has_gaps = np.isnan(cells).any()
        moving = np.flatnonzero(self.feature[nodes] >= 0)
        while moving.size:
            here = nodes[moving]
            value = cells[row_start[moving] + self.feature[here]]
            right = value > self.threshold[here]
            if has_gaps:
                right |= np.isnan(value) & ~self.missing_goes_left[here]
            below = children[2 * here + right]
            if (below <= here).any():
                raise ValueError("a saved tree loops back on itself")
            nodes[moving] = below
            moving = moving[self.feature[below] >= 0]
        return nodes.reshape(len(rows), len(self.roots))

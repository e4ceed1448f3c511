"""Extremely randomised trees (Geurts et al. 2006), grown side by side.

A nested search grows some ten thousand trees, and on a small table scikit-learn spends far longer
setting each one up than growing it. Here every array operation deepens all the trees by one level.
In CPU time for 100 trees, ``ExtraTreesClassifier`` was 7 times slower on 65 rows, 3.7 times on 147
and 1.6 times on 1,100. ``benchmarks/bench_taxonomy.py`` repeats the comparison, and a test checks
that the two agree in distribution.
"""

import numpy as np
from scipy import sparse

from paleoml.modelling.forest import Forest

_ROWS_AT_ONCE = 30_000
# A node is a leaf after this many draws of only constant features.
_MOST_DRAWS = 8


def grow(
    features: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    n_trees: int,
    seed: int,
    min_split: int = 2,
) -> tuple[Forest, np.ndarray]:
    """Grow classification trees until their leaves are pure or have under `min_split` rows.

    A node draws ``sqrt(features)`` features with a random threshold each, and takes the split
    that removes the most Gini impurity.

    Returns
    -------
    forest : Forest
    importance : numpy.ndarray
        Each feature's share of the impurity removed.
    """
    order = np.argsort(y, kind="stable")
    grower = _Grower(features[order], y[order], weights[order], n_trees, seed, min_split)
    n_batches = min(n_trees, 1 + n_trees * len(y) // _ROWS_AT_ONCE)
    for roots in np.array_split(np.arange(n_trees), n_batches):
        grower.grow(roots)
    return grower.finish()


class _Level:
    """The rows in the open nodes. A node's rows are adjacent, and so are a class's within it."""

    def __init__(self, nodes: np.ndarray, y: np.ndarray, weights: np.ndarray):
        new_node = np.diff(nodes, prepend=-1) != 0
        self.starts = np.flatnonzero(new_node)
        self.sizes = np.diff(self.starts, append=len(nodes))
        self.runs = np.flatnonzero(new_node | (np.diff(y, prepend=-1) != 0))
        self.first_runs = np.flatnonzero(new_node[self.runs])
        self.n_classes = np.diff(self.first_runs, append=len(self.runs))
        self.run_weights = np.add.reduceat(weights, self.runs)

    def purity(self, run_weights: np.ndarray) -> np.ndarray:
        """Each node's weight less its Gini impurity, given the weight of each of its classes."""
        totals = np.add.reduceat(run_weights, self.first_runs, axis=-1)
        return np.add.reduceat(run_weights**2, self.first_runs, axis=-1) / (totals + 1e-12)


class _Grower:
    def __init__(
        self,
        features: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        n_trees: int,
        seed: int,
        min_split: int,
    ):
        self.cells, self.n_features = features.astype(np.float32).ravel(), features.shape[1]
        self.y, self.weights, self.min_split = y, weights.astype(np.float32), min_split
        self.rng = np.random.default_rng(seed)
        self.n_trees = self.n_nodes = n_trees
        self.splits: list[tuple] = []
        self.leaves: list[tuple] = []

    def grow(self, roots: np.ndarray) -> None:
        rows, nodes = np.tile(np.arange(len(self.y)), len(roots)), roots.repeat(len(self.y))
        draws = np.zeros(len(rows), dtype=np.int8)
        while (is_open := self._close_leaves(rows, nodes, draws)).any():
            rows, nodes, draws = rows[is_open], nodes[is_open], draws[is_open]
            below, goes_right = self._split(rows, nodes)
            draws = np.where(below == nodes, draws + 1, 0)
            order = np.argsort(goes_right, kind="stable")
            rows, nodes, draws = rows[order], below[order], draws[order]

    def _close_leaves(self, rows: np.ndarray, nodes: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Record the class weights of the nodes that are finished, and mark the other rows."""
        level = _Level(nodes, self.y[rows], self.weights[rows])
        done = (level.n_classes == 1) | (level.sizes < self.min_split)
        done |= draws[level.starts] >= _MOST_DRAWS
        closing = done.repeat(level.n_classes)
        at = level.runs[closing]
        self.leaves.append((nodes[at], self.y[rows[at]], level.run_weights[closing]))
        return ~done.repeat(level.sizes)

    def _split(self, rows: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split the nodes. Return each row's new node, and whether it is a right child."""
        weights = self.weights[rows]
        level = _Level(nodes, self.y[rows], weights)
        shape = (int(np.sqrt(self.n_features)), len(level.starts))
        drawn = self.rng.integers(self.n_features, size=shape)
        values = self.cells.take(drawn.repeat(level.sizes, axis=1) + rows * self.n_features)
        low, high = (end.reduceat(values, level.starts, axis=1) for end in (np.minimum, np.maximum))
        thresholds = low + self.rng.random(shape, dtype=np.float32) * (high - low)
        right = values > thresholds.repeat(level.sizes, axis=1)
        on_right = np.add.reduceat(right * weights, level.runs, axis=1)
        purity = level.purity(on_right) + level.purity((level.run_weights - on_right).clip(0))
        best = np.where(thresholds < high, purity, -1).argmax(axis=0), np.arange(shape[1])
        parted = (thresholds < high)[best]
        left_child = self.n_nodes + 2 * (np.cumsum(parted) - 1)
        self.n_nodes += 2 * int(parted.sum())
        gain = (purity[best] - level.purity(level.run_weights)).clip(0)
        split = (nodes[level.starts], left_child, drawn[best], thresholds[best], gain)
        self.splits.append(tuple(part[parted] for part in split))
        goes_right = right[best[0].repeat(level.sizes), np.arange(len(rows))]
        below = left_child.repeat(level.sizes) + goes_right
        return np.where(parted.repeat(level.sizes), below, nodes), goes_right

    def finish(self) -> tuple[Forest, np.ndarray]:
        children = np.full((self.n_nodes, 2), -1, dtype=np.int32)
        feature, threshold = np.full(self.n_nodes, -2, dtype=np.int32), np.zeros(self.n_nodes)
        importance = np.zeros(self.n_features)
        for nodes, left_child, drawn, thresholds, gain in self.splits:
            children[nodes] = left_child[:, None] + [0, 1]
            feature[nodes], threshold[nodes] = drawn, thresholds
            importance += np.bincount(drawn, gain, self.n_features)
        nodes, classes, weights = map(np.concatenate, zip(*self.leaves, strict=True))
        shares = weights / np.bincount(nodes, weights)[nodes]
        values = sparse.csr_array((shares, (nodes, classes)), shape=(self.n_nodes, self.y[-1] + 1))
        roots, never = np.arange(self.n_trees, dtype=np.int32), np.zeros(self.n_nodes, dtype=bool)
        forest = Forest(roots, children, feature, threshold, never, values)
        return forest, importance / (importance.sum() or 1)

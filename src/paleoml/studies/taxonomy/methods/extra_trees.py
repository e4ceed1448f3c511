"""Extremely randomised trees (Geurts et al. 2006), grown side by side.

A nested search grows some ten thousand trees, and on a small table scikit-learn spends far longer
setting each one up than growing it. Here every array operation deepens all the trees by one level.
``benchmarks/bench_taxonomy.py`` times the two, and a test checks that they agree in distribution.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from paleoml.modelling.forest import Forest

_ROWS_AT_ONCE = 60_000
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


@dataclass
class _Level:
    """The rows in the open nodes of many trees.

    A *run* is the rows of one class in one node. A run's rows are adjacent, and so are a node's
    runs. All attributes but `rows` have an entry for each run.
    """

    rows: np.ndarray
    sizes: np.ndarray
    nodes: np.ndarray
    classes: np.ndarray
    draws: np.ndarray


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
        self.least, self.n_features = features.min(axis=0), features.shape[1]
        self.cells = np.ascontiguousarray(features - self.least + 0.0, dtype=np.float32)
        self.y, self.weights, self.min_split = y, weights.astype(np.float32), min_split
        self.rng = np.random.default_rng(seed)
        self.n_trees = self.n_nodes = n_trees
        self.splits: list[tuple] = []
        self.leaves: list[tuple] = []

    def grow(self, roots: np.ndarray) -> None:
        runs = *np.unique(self.y, return_counts=True), np.arange(len(self.y))
        classes, sizes, rows = (np.tile(each, len(roots)) for each in runs)
        nodes = roots.repeat(len(runs[0]))
        level = self._close_leaves(_Level(rows, sizes, nodes, classes, np.zeros_like(nodes)))
        while len(level.rows):
            level = self._close_leaves(self._split(level))

    def _close_leaves(self, level: _Level) -> _Level:
        """Record the class weights of the nodes that are finished, and return the others."""
        first_runs, n_runs = _stretches(level.nodes)
        is_done = (n_runs == 1) | (np.add.reduceat(level.sizes, first_runs) < self.min_split)
        is_done = is_done.repeat(n_runs) | (level.draws >= _MOST_DRAWS)
        done, left = np.flatnonzero(is_done), np.flatnonzero(~is_done)
        in_leaf, sizes = is_done.repeat(level.sizes), level.sizes[done]
        weights = np.add.reduceat(
            self.weights[level.rows.compress(in_leaf)], sizes.cumsum() - sizes
        )
        self.leaves.append((level.nodes[done], level.classes[done], weights))
        runs = level.sizes, level.nodes, level.classes, level.draws
        return _Level(level.rows.compress(~in_leaf), *(each[left] for each in runs))

    def _split(self, level: _Level) -> _Level:
        """The next level. A node that drew only constant features is in it again."""
        rows, run_starts = level.rows, level.sizes.cumsum() - level.sizes
        first_runs, n_runs = _stretches(level.nodes)
        starts, sizes = run_starts[first_runs], np.add.reduceat(level.sizes, first_runs)
        drawn, values = self._draw(rows, sizes)
        # Floats that are not negative sort as their bits do, and integers reduce faster.
        low = np.minimum.reduceat(values.view(np.int32), starts).view(np.float32)
        high = np.maximum.reduceat(values.view(np.int32), starts).view(np.float32)
        thresholds = low + self.rng.random(low.shape, dtype=np.float32) * (high - low)
        is_right = values > thresholds.repeat(sizes, axis=0)

        weights = self.weights[rows]
        by_run, by_node = _adder(run_starts, weights), _adder(first_runs, np.ones_like(level.sizes))

        def purity(of_runs: np.ndarray) -> np.ndarray:
            """Each node's weight less its Gini impurity, from the weights of its classes."""
            return by_node @ of_runs**2 / (by_node @ of_runs + 1e-12)

        totals, on_right = by_run @ np.ones((len(rows), 1), np.float32), by_run @ is_right
        merits = np.where(thresholds < high, purity(on_right) + purity(totals - on_right), -1)
        best = np.arange(len(sizes)), merits.argmax(axis=1)
        is_parted = merits[best] >= 0
        left_child = self.n_nodes + 2 * (is_parted.cumsum() - 1)
        self.n_nodes += 2 * int(is_parted.sum())
        gain = (merits[best] - purity(totals)[:, 0]).clip(0)
        split = level.nodes[first_runs], left_child, drawn[best], thresholds[best], gain
        self.splits.append(tuple(part[is_parted] for part in split))

        goes_right = is_right.take(np.arange(0, values.size, low.shape[1]) + best[1].repeat(sizes))
        n_right = np.add.reduceat(goes_right, run_starts, dtype=int)
        is_parted, left_child = is_parted.repeat(n_runs), left_child.repeat(n_runs)
        nodes = np.where(is_parted, left_child, level.nodes)
        draws = np.where(is_parted, 0, level.draws + 1)
        # All the left children come first, which keeps the rows of each run adjacent.
        left, right = np.flatnonzero(n_right < level.sizes), np.flatnonzero(n_right > 0)
        parents = np.append(left, right)
        return _Level(
            rows=np.append(rows.compress(~goes_right), rows.compress(goes_right)),
            sizes=np.append((level.sizes - n_right)[left], n_right[right]),
            nodes=np.append(nodes[left], nodes[right] + 1),
            classes=level.classes[parents],
            draws=draws[parents],
        )

    def _draw(self, rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's random features, and each row's values of them.

        Shuffled decks of features are dealt into hands, and each node takes a hand. A row's values
        then lie side by side, and are fetched at once.
        """
        n_drawn = int(np.sqrt(self.n_features))
        n_decks = 1 + len(rows) * n_drawn // (2 * self.cells.size)
        decks = self.rng.permuted(np.tile(np.arange(self.n_features), (n_decks, 1)), axis=1)
        hands = decks[:, self.n_features % n_drawn :].reshape(-1, n_drawn)
        n_hands = len(hands)
        taken = self.rng.integers(n_hands, size=len(sizes))
        # Dealing out the whole table would cost more than looking these few values up.
        if 4 * len(rows) * n_drawn < self.cells.size:
            columns = hands[taken].repeat(sizes, axis=0)
            return hands[taken], self.cells.take(rows[:, None] * self.n_features + columns)
        dealt = self.cells.take(hands, axis=1).reshape(-1, n_drawn)
        return hands[taken], dealt.take(rows * n_hands + taken.repeat(sizes), axis=0)

    def finish(self) -> tuple[Forest, np.ndarray]:
        children = np.full((self.n_nodes, 2), -1, dtype=np.int32)
        feature, threshold = np.full(self.n_nodes, -2, dtype=np.int32), np.zeros(self.n_nodes)
        importance = np.zeros(self.n_features)
        for nodes, left_child, drawn, thresholds, gain in self.splits:
            children[nodes] = left_child[:, None] + [0, 1]
            feature[nodes], threshold[nodes] = drawn, thresholds + self.least[drawn]
            importance += np.bincount(drawn, gain, self.n_features)
        nodes, classes, weights = map(np.concatenate, zip(*self.leaves, strict=True))
        shares = weights / np.bincount(nodes, weights)[nodes]
        values = sparse.csr_array((shares, (nodes, classes)), shape=(self.n_nodes, self.y[-1] + 1))
        roots, never = np.arange(self.n_trees, dtype=np.int32), np.zeros(self.n_nodes, dtype=bool)
        forest = Forest(roots, children, feature, threshold, never, values)
        return forest, importance / (importance.sum() or 1)


def _stretches(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each stretch of equal values starts, and its length."""
    is_edge = np.ones(len(values) + 1, dtype=bool)
    is_edge[1:-1] = values[1:] != values[:-1]
    edges = np.flatnonzero(is_edge)
    return edges[:-1], edges[1:] - edges[:-1]


def _adder(starts: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The matrix whose product with a table gives the weighted sum of each stretch of its rows."""
    size = len(weights)
    return sparse.csr_array(
        (weights.astype(np.float32), np.arange(size), np.append(starts, size)), (len(starts), size)
    )

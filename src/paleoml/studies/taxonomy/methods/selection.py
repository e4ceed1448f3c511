"""The paper's three-step choice of key traits."""

import numpy as np
import pandas as pd

from paleoml.studies.taxonomy.config import Selection
from paleoml.studies.taxonomy.methods import extra_trees
from paleoml.studies.taxonomy.methods.encoding import mean_and_spread


def balanced_weights(y: np.ndarray, certainty: np.ndarray | None = None) -> np.ndarray:
    """Weights that average 1 and give every class the same total."""
    shares = np.ones(len(y)) if certainty is None else certainty
    totals = np.bincount(y, shares)
    return len(y) / np.count_nonzero(totals) * shares / totals[y]


def importances(encoded: np.ndarray, y: np.ndarray, n_trees: int, seed: int) -> np.ndarray:
    """Each label-encoded trait's share of the impurity that extra trees remove."""
    return extra_trees.grow(_standardised(encoded), y, balanced_weights(y), n_trees, seed)[1]


def correlations(encoded: np.ndarray) -> np.ndarray:
    """Pearson's correlation of each pair of label-encoded traits; 0 where one is constant."""
    standard = _standardised(encoded)
    return (standard.T @ standard / len(encoded)).clip(-1, 1)


def choose(importance: np.ndarray, correlation: np.ndarray, rules: Selection) -> pd.DataFrame:
    """Apply the paper's rules.

    Traits are ranked by importance. One that correlates with a better, retained trait is
    redundant. The rest are key traits until their importance adds up past the limit.

    Returns
    -------
    pandas.DataFrame
        ``trait`` (its position), ``importance``, ``key`` and ``redundant_with`` (a position,
        or -1), with the most important first.
    """
    order = np.argsort(-importance, kind="stable")
    twin = np.full(len(order), -1)
    rows, total = [], 0.0
    for trait in order:
        is_key = twin[trait] < 0 and total <= rules.cumulative_importance + 1e-9
        rows.append((trait, importance[trait], is_key, twin[trait]))
        if is_key:
            total += importance[trait]
        if twin[trait] < 0:
            twin[(twin < 0) & (np.abs(correlation[trait]) > rules.max_correlation)] = trait
    return pd.DataFrame(rows, columns=["trait", "importance", "key", "redundant_with"])


def key_traits(encoded: np.ndarray, y: np.ndarray, rules: Selection, seed: int) -> np.ndarray:
    """The positions of the key traits."""
    if rules.max_correlation == rules.cumulative_importance == 1:
        return np.arange(encoded.shape[1])
    chosen = choose(importances(encoded, y, rules.trees, seed), correlations(encoded), rules)
    return chosen["trait"][chosen["key"]].to_numpy()


def _standardised(encoded: np.ndarray) -> np.ndarray:
    mean, spread = mean_and_spread(encoded)
    return (encoded - mean) / spread

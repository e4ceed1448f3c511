"""The paper's three-step choice of key traits."""

from functools import partial

import numpy as np
import pandas as pd

from paleoml.modelling.cache import remembered
from paleoml.studies.taxonomy.config import Selection, Settings
from paleoml.studies.taxonomy.methods import extra_trees
from paleoml.studies.taxonomy.methods.encoding import label_encoded, mean_and_spread


def balanced_weights(y: np.ndarray, certainty: np.ndarray | None = None) -> np.ndarray:
    """Weights that average 1 and give every class the same total."""
    shares = np.ones(len(y)) if certainty is None else certainty
    totals = np.bincount(y, shares)
    return len(y) / np.count_nonzero(totals) * shares / totals[y]


def correlations(encoded: np.ndarray) -> np.ndarray:
    """Pearson's correlation of each pair of label-encoded traits; 0 where one is constant."""
    standard = _standardised(encoded)
    return (standard.T @ standard / len(encoded)).clip(-1, 1)


def choose(importance: np.ndarray, correlation: np.ndarray, rules: Selection) -> pd.DataFrame:
    """Apply the paper's rules.

    Traits are ranked by importance, their share of the impurity that extra trees remove. One that
    correlates with a better, retained trait is redundant. The rest are key traits until their
    importance adds up past the limit.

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


def ranked(X: np.ndarray, n_states: np.ndarray, y: np.ndarray, settings: Settings) -> pd.DataFrame:
    """All three steps, from a trait matrix to `choose`'s table."""
    encoded, rules = label_encoded(X, n_states), settings.selection
    importance = extra_trees.grow(
        _standardised(encoded), y, balanced_weights(y), rules.trees, settings.seed
    )[1]
    return choose(importance, correlations(encoded), rules)


def key_traits(
    X: np.ndarray, n_states: np.ndarray, y: np.ndarray, settings: Settings
) -> np.ndarray:
    """The positions of the key traits."""
    if settings.selection.max_correlation == settings.selection.cumulative_importance == 1:
        return np.arange(len(n_states))
    chosen = remembered(("key traits", X, n_states, y), partial(ranked, X, n_states, y, settings))
    return chosen["trait"][chosen["key"]].to_numpy()


def _standardised(encoded: np.ndarray) -> np.ndarray:
    mean, spread = mean_and_spread(encoded)
    return (encoded - mean) / spread

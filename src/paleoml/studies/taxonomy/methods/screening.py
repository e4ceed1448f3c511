"""Two choices that are made on each training set: which traits are ordered, and which kept."""

import numpy as np
from scipy import special

from paleoml.studies.taxonomy.methods.sample import class_means

# The discriminants cost the cube of this, and few tables have more rows than it.
MOST_FEATURES = 300
# Shares of a count that spread to other states.
_BANDWIDTHS = (0.02, 0.1, 0.3, 0.6)
# A difference of two in log likelihood is the usual bar for one more assumption.
_CLEARLY_BETTER = 2


def tests_as_ordered(states: np.ndarray, n_states: int, y: np.ndarray) -> bool:
    """Whether a character's states are better predicted as a series than as unrelated.

    Each specimen's state is predicted from the others of its class, smoothed either to all states
    alike (Aitchison and Aitken 1976) or mostly to neighbouring ones (Wang and van Ryzin 1981).
    """
    known = ~np.isnan(states)
    classes = np.unique(y[known], return_inverse=True)[1]
    counts = np.zeros((classes.max(initial=0) + 1, n_states))
    np.add.at(counts, (classes, states[known].astype(int)), 1)
    counts = counts[counts.sum(axis=1) > 1]
    steps = np.abs(np.arange(n_states)[:, None] - np.arange(n_states))

    def log_likelihood(kernel: np.ndarray) -> float:
        kernel = kernel / kernel.sum(axis=1, keepdims=True)
        of_others = (counts @ kernel - np.diag(kernel)) / (counts.sum(axis=1, keepdims=True) - 1)
        return float(special.xlogy(counts, of_others.clip(1e-12)).sum())

    as_series = max(log_likelihood(width**steps) for width in _BANDWIDTHS)
    as_unrelated = max(log_likelihood(width ** np.sign(steps)) for width in _BANDWIDTHS)
    return as_series > as_unrelated + _CLEARLY_BETTER


def most_telling(X: np.ndarray, n_states: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The positions of all traits or, past `MOST_FEATURES`, of those with the best F ratio."""
    n_features = np.where(n_states > 2, n_states, 1)
    if n_features.sum() <= MOST_FEATURES:
        return np.arange(len(n_states))
    classes = np.unique(y, return_inverse=True)[1]
    ratios = _f_ratios(X, classes)
    for trait in np.flatnonzero(n_states > 2):
        states = X[:, [trait]]
        indicators = np.where(np.isnan(states), np.nan, states == np.arange(n_states[trait]))
        ratios[trait] = _f_ratios(indicators, classes).max()
    best = np.argsort(-ratios, kind="stable")
    return np.sort(best[np.cumsum(n_features[best]) <= MOST_FEATURES])


def _f_ratios(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    means, counts = class_means(X, classes, classes.max() + 1)
    n_values, n_classes = counts.sum(axis=0), np.count_nonzero(counts, axis=0)
    overall = (means * counts).sum(axis=0) / n_values.clip(1)
    between = (counts * (means - overall) ** 2).sum(axis=0)
    within = np.nansum((X - means[classes]) ** 2, axis=0)
    # One imagined degree of freedom at the total variance keeps a scarce trait from scoring high.
    prior = (between + within) / n_values.clip(1) + 1e-300
    return between / (n_classes - 1).clip(1) / ((within + prior) / (n_values - n_classes + 1))

"""Turn a trait matrix with gaps into the complete, scaled features that classifiers need."""

from dataclasses import dataclass

import numpy as np

from paleoml.bundle.storage import storable

_EM_STEPS = 4
_BLOCK_CELLS = 2_000_000
_MOST_SPREADS = 5


def typical_values(X: np.ndarray, n_states: np.ndarray) -> np.ndarray:
    """Each trait's median or commonest state, or 0 if it is never known."""
    typical = np.zeros(X.shape[1])
    for trait, column in enumerate(X.T):
        known = column[~np.isnan(column)]
        if len(known):
            typical[trait] = (
                np.bincount(known.astype(int)).argmax() if n_states[trait] else np.median(known)
            )
    return typical


def label_encoded(X: np.ndarray, n_states: np.ndarray) -> np.ndarray:
    """The matrix with its gaps filled by typical values, and its states left as numbers."""
    return np.where(np.isnan(X), typical_values(X, n_states), X)


def mean_and_spread(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation where known; a constant's spread is 1."""
    known = ~np.isnan(X)
    counts = np.maximum(known.sum(axis=0), 1)
    mean = np.where(known, X, 0).sum(axis=0) / counts
    spread = np.sqrt((np.where(known, X - mean, 0) ** 2).sum(axis=0) / counts)
    return mean, np.where(spread > 1e-9 * np.abs(mean), spread, 1)


def small_sample_ridge(n_features: int, n_rows: float) -> float:
    """What to add to standardised variances, so that a covariance from few rows is usable."""
    return 0.01 + 0.25 * n_features / (n_features + n_rows)


@storable("taxonomy.one_hot")
@dataclass
class OneHot:
    """The paper's encoding: standardised measurements, and a 0/1 feature for each state.

    Gaps are filled with `typical`. Each feature comes from the trait in `trait`, and stands
    for the state in `state`, which is -1 for a measurement.
    """

    typical: np.ndarray
    trait: np.ndarray
    state: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, n_states: np.ndarray, kept: np.ndarray) -> "OneHot":
        """Learn the encoding of the traits at the positions `kept`."""
        trait, state = _features(n_states, kept, binary_once=False)
        typical = typical_values(X, n_states)
        centre, spread = mean_and_spread(np.where(np.isnan(X), typical, X))
        measured = state < 0
        centre, spread = np.where(measured, centre[trait], 0), np.where(measured, spread[trait], 1)
        return cls(typical, trait, state, centre, spread)

    def unscaled(self, X: np.ndarray) -> np.ndarray:
        """The features, with measurements in their own units."""
        values = np.where(np.isnan(X), self.typical, X)[:, self.trait]
        return np.where(self.state < 0, values, values == self.state)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """The features, a row per specimen."""
        return (self.unscaled(X) - self.centre) / self.spread


@storable("taxonomy.log_scaled")
@dataclass
class LogScaled:
    """Log-scaled measurements and 0/1 states, with gaps filled by regression on what is known.

    The features are modelled as jointly normal, by expectation-maximisation, and a gap gets its
    conditional mean. Which cells are empty is never a feature: it tells who measured a
    specimen, and would mislead on a new one.

    Attributes
    ----------
    trait, state
        As in `OneHot`.
    knee
        A measurement ``x`` becomes ``asinh(x / knee)``, a logarithm that allows zero and below.
    gap_covariance
        The mean covariance of the filled values' errors, which the filled matrix lacks.
    """

    trait: np.ndarray
    state: np.ndarray
    knee: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    mean: np.ndarray
    precision: np.ndarray
    gap_covariance: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, n_states: np.ndarray, kept: np.ndarray) -> "LogScaled":
        """Learn the scales and the covariance of the traits at the positions `kept`."""
        trait, state = _features(n_states, kept, binary_once=True)
        size = len(trait)
        knee = knees(X[:, trait])
        zeros, identity = np.zeros(size), np.eye(size)
        self = cls(trait, state, knee, zeros, np.ones(size), zeros, identity, identity)
        self.centre, spread = mean_and_spread(self.scaled(X))
        # One scale for all states: standardising would make the rarest count most.
        self.spread = np.where(state < 0, spread, 0.5)
        scaled = self.scaled(X).clip(-_MOST_SPREADS, _MOST_SPREADS)
        n_steps = _EM_STEPS if np.isnan(scaled).any() else 1
        for _ in range(n_steps):
            filled, self.gap_covariance = self._fill(scaled)
            self.mean = filled.mean(axis=0)
            covariance = np.cov(filled.T, bias=True) + self.gap_covariance
            self.precision = np.linalg.inv(covariance + small_sample_ridge(size, len(X)) * identity)
        return self

    def scaled(self, X: np.ndarray) -> np.ndarray:
        """The features, with NaN for the gaps."""
        values, measured = X.take(self.trait, axis=1), np.flatnonzero(self.state < 0)
        # Adding zero times a gap keeps it a gap.
        features = (values == self.state) + 0 * values
        features[:, measured] = np.arcsinh(values[:, measured] / self.knee[measured])
        features -= self.centre
        return np.divide(features, self.spread, out=features)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """The features, with the gaps filled and wild values reined in."""
        return self._fill(self.scaled(X).clip(-_MOST_SPREADS, _MOST_SPREADS))[0]

    def _fill(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features with their gaps filled, and the mean covariance of the fills' errors.

        A row needs the inverse of the precision among its gaps, or else of the covariance among
        what it has. It takes the smaller.
        """
        gaps = np.isnan(scaled)
        known = np.where(gaps, 0, scaled - self.mean)
        has_most = gaps.mean(axis=1) <= 0.5
        departures = np.empty(scaled.shape)
        pull = -known[has_most] @ self.precision
        departures[has_most], errors = _solve_blocks(self.precision, gaps[has_most], pull)
        if not has_most.all():
            covariance = np.linalg.inv(self.precision)
            weights, inverses = _solve_blocks(covariance, ~gaps[~has_most], known[~has_most])
            departures[~has_most] = weights @ covariance
            errors += len(weights) * covariance - covariance @ inverses @ covariance
        return np.where(gaps, self.mean + departures, scaled), errors / max(len(scaled), 1)


def _solve_blocks(
    matrix: np.ndarray, masks: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve ``matrix[mask][:, mask] @ x = vector[mask]`` for each row, and sum those inverses.

    Both are zero outside the masks. Masks that mark equally many cells are inverted in one call,
    and equal masks once.
    """
    size, counts = len(matrix), masks.sum(axis=1)
    solutions, total = np.zeros(vectors.shape), np.zeros(size * size)
    bits = np.ascontiguousarray(np.packbits(masks, axis=1))
    patterns = bits.view(f"V{bits.shape[1]}").ravel()
    for count in np.unique(counts[counts > 0]):
        alike, step = np.flatnonzero(counts == count), 1 + _BLOCK_CELLS // count**2
        for start in range(0, len(alike), step):
            rows = alike[start : start + step]
            _, first, own = np.unique(patterns[rows], return_index=True, return_inverse=True)
            where = np.nonzero(masks[rows])[1].reshape(len(rows), count)
            cells = where[first, :, None] * size + where[first, None, :]
            inverses = np.linalg.inv(matrix.take(cells))
            marked = rows[:, None], where
            solutions[marked] = (inverses[own] @ vectors[marked][..., None])[..., 0]
            repeated = inverses * np.bincount(own)[:, None, None]
            total += np.bincount(cells.ravel(), repeated.ravel(), size * size)
    return solutions, total.reshape(size, size)


def _features(n_states: np.ndarray, kept: np.ndarray, *, binary_once: bool) -> np.ndarray:
    """The trait and the state of each feature. A measurement's state is -1."""
    features = []
    for trait in sorted(kept):
        if n_states[trait] == 0:
            features.append((trait, -1))
        elif n_states[trait] == 2 and binary_once:
            features.append((trait, 1))
        else:
            features += [(trait, state) for state in range(n_states[trait])]
    return np.array(features).T


def knees(X: np.ndarray) -> np.ndarray:
    """For each column, the size at which ``asinh(x / knee)`` turns from linear to logarithmic.

    It lies far below the values of a positive trait, and amid those of one that reaches zero.
    """
    return np.array([_knee(column) for column in X.T])


def _knee(column: np.ndarray) -> float:
    sizes = np.abs(column[np.abs(column) > 0])
    if not len(sizes):
        return 1.0
    return float(np.median(sizes) / 2 if (column <= 0).any() else sizes.min() / 4)

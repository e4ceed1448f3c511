"""The chance that a specimen belongs to a class that training never saw."""

from dataclasses import dataclass

import numpy as np

from paleoml.bundle.storage import storable

#: A ridge penalty worth about one specimen, which keeps a small table's slopes finite.
_PENALTY = 0.5
_LEAST_DOUBT = 1e-4


@storable("status.unseen")
@dataclass
class UnseenChance:
    """A logistic curve on signs of novelty, fitted to withheld classes against known ones.

    No slope is negative, so a specimen never grows safer by growing stranger.
    """

    centre: np.ndarray
    spread: np.ndarray
    slopes: np.ndarray
    intercept: float

    @classmethod
    def fit(
        cls,
        novelty: np.ndarray,
        confidence: np.ndarray,
        is_unseen: np.ndarray,
        weights: np.ndarray,
        unseen_share: float,
    ) -> "UnseenChance":
        """Fit to both kinds in equal measure, then shift the odds to `unseen_share`."""
        from scipy.optimize import minimize

        signs = _signs(novelty, confidence)
        low, centre, high = np.quantile(signs[~is_unseen], [0.16, 0.5, 0.84], axis=0)
        spread = np.where(high > low, (high - low) / 2, 1.0)
        odds = float(np.log(max(unseen_share, _LEAST_DOUBT) / (1 - unseen_share)))
        curve = cls(centre, spread, np.zeros(len(centre)), odds)
        if not is_unseen.any():
            return curve
        totals = np.bincount(is_unseen, weights)
        weights = weights * (totals.min() / 2 / totals)[is_unseen.astype(int)]
        X = np.column_stack([curve._scaled(signs), np.ones(len(signs))])

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            logits, slopes = X @ coefficients, np.append(coefficients[:-1], 0)
            value = weights @ (np.logaddexp(0, logits) - is_unseen * logits)
            gradient = (weights * (_logistic(logits) - is_unseen)) @ X
            return value + _PENALTY * slopes @ slopes, gradient + 2 * _PENALTY * slopes

        bounds = [(0, None)] * len(centre) + [(None, None)]
        found = minimize(loss, np.zeros(X.shape[1]), jac=True, bounds=bounds).x
        return cls(centre, spread, found[:-1], odds + float(found[-1]))

    def __call__(self, novelty: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """The chance for each specimen."""
        return _logistic(self._scaled(_signs(novelty, confidence)) @ self.slopes + self.intercept)

    def _scaled(self, signs: np.ndarray) -> np.ndarray:
        # Far outliers would otherwise set the slopes.
        return np.arcsinh((signs - self.centre) / self.spread)


def _signs(novelty: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The signs of novelty, with the classifier's own doubt as one more."""
    finite = np.nan_to_num(novelty, nan=1e12, posinf=1e12, neginf=-1e12)
    return np.column_stack([finite, np.log(1 - confidence + _LEAST_DOUBT)])


def _logistic(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))

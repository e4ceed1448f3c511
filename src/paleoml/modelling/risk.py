"""The chance that a specimen is of an unseen class, or that its name is wrong."""

from dataclasses import dataclass

import numpy as np

from paleoml.bundle.storage import storable

#: A ridge penalty worth about one specimen, which keeps a small table's slopes finite.
_PENALTY = 0.5
_LEAST_DOUBT = 1e-4


@storable("status.risk")
@dataclass
class RiskCurve:
    """A logistic curve on signs of novelty, fitted to bad cases against good ones.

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
        is_bad: np.ndarray,
        weights: np.ndarray,
        share: float,
    ) -> "RiskCurve":
        """Fit to both kinds in equal measure, then shift the odds so that `share` is bad."""
        from scipy.optimize import minimize

        signs = _signs(novelty, confidence)
        low, centre, high = np.quantile(signs[~is_bad], [0.16, 0.5, 0.84], axis=0)
        spread = np.where(high > low, (high - low) / 2, 1.0)
        odds = float(np.log(max(share, _LEAST_DOUBT) / (1 - share)))
        curve = cls(centre, spread, np.zeros(len(centre)), odds)
        if not is_bad.any():
            return curve
        totals = np.bincount(is_bad, weights)
        weights = weights * (totals.min() / 2 / totals)[is_bad.astype(int)]
        X = np.column_stack([curve._scaled(signs), np.ones(len(signs))])

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            logits, slopes = X @ coefficients, np.append(coefficients[:-1], 0)
            surprise = _softplus(logits)
            value = weights @ (surprise - is_bad * logits)
            gradient = (weights * (np.exp(logits - surprise) - is_bad)) @ X
            return value + _PENALTY * slopes @ slopes, gradient + 2 * _PENALTY * slopes

        bounds = [(0, None)] * len(centre) + [(None, None)]
        found = minimize(loss, np.zeros(X.shape[1]), jac=True, bounds=bounds).x
        return cls(centre, spread, found[:-1], odds + float(found[-1]))

    def __call__(self, novelty: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """The chance for each specimen."""
        logits = self._scaled(_signs(novelty, confidence)) @ self.slopes + self.intercept
        return np.exp(-_softplus(-logits))

    def _scaled(self, signs: np.ndarray) -> np.ndarray:
        # Far outliers would otherwise set the slopes.
        return np.arcsinh((signs - self.centre) / self.spread)


def _signs(novelty: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The signs of novelty, with the classifier's own doubt as one more."""
    finite = np.nan_to_num(novelty, nan=1e12, posinf=1e12, neginf=-1e12)
    return np.column_stack([finite, np.log(1 - confidence + _LEAST_DOUBT)])


def _softplus(logits: np.ndarray) -> np.ndarray:
    """``log(1 + exp(x))``, at a fraction of the cost of `numpy.logaddexp`."""
    return np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))

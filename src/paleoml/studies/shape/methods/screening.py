"""Notice landmarks that were put in the wrong order, or in the wrong place."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from paleoml.bundle.storage import storable
from paleoml.errors import listed
from paleoml.studies.shape.methods.procrustes import ProcrustesAlignment, fit_onto

# Residuals are in multiples of each landmark's median one. Real variation seldom passes four.
_FAR = 6
# A whole specimen may be unusual; a misplaced landmark stands out from its specimen's others.
_STANDS_OUT = 3.5
_SUSPECTS = 4


@storable("shape.screen")
@dataclass(frozen=True)
class LandmarkScreen:
    """The consensus, and how far from it each landmark usually lies."""

    consensus: np.ndarray
    usual: np.ndarray

    @classmethod
    def fit(cls, specimens: np.ndarray) -> "LandmarkScreen":
        """Learn from an array of shape (specimens, landmarks, dimensions)."""
        alignment = ProcrustesAlignment(specimens.shape[2]).fit(
            specimens.reshape(len(specimens), -1)
        )
        residuals = fit_onto(specimens, alignment.consensus_) - alignment.consensus_
        usual = np.nanmedian(np.linalg.norm(residuals, axis=2), axis=0)
        # A few references can make a landmark seem steadier than any is.
        return cls(alignment.consensus_, usual.clip(max(0.7 * np.median(usual), 1e-6)))

    def faults(self, specimens: np.ndarray, numbers: np.ndarray) -> list[str]:
        """For each specimen, what looks wrong, or ``""``. `numbers` names the landmarks."""
        return [
            self._fault(points, residuals, numbers) if np.nanmax(residuals) > _FAR else ""
            for points, residuals in zip(specimens, self._residuals(specimens), strict=True)
        ]

    def _fault(self, points: np.ndarray, residuals: np.ndarray, numbers: np.ndarray) -> str:
        worst = np.argsort(-np.nan_to_num(residuals))[:_SUSPECTS]
        worst = worst[~np.isnan(residuals[worst])]
        # Each suspect may have changed places with another, or with the landmark where it lies.
        [fitted] = fit_onto(points[None], self.consensus)
        lies_at = cdist(fitted[worst], self.consensus).argmin(axis=1)
        pairs = [(a, b) for a, own in zip(worst, lies_at, strict=True) for b in (own, *worst)]
        swapped = np.repeat(points[None], len(pairs), axis=0)
        for trial, (a, b) in zip(swapped, pairs, strict=True):
            trial[[a, b]] = trial[[b, a]]
        after = self._residuals(swapped)
        best = int(np.nansum(after**2, axis=1).argmin())
        if np.nanmax(after[best, list(pairs[best])]) < np.nanmax(residuals) / 2.5:
            return "landmarks {} and {} look swapped".format(*sorted(numbers[list(pairs[best])]))

        # One wild landmark drags the whole fit, so each is judged by a fit that leaves it out.
        without = np.repeat(points[None], len(worst), axis=0)
        without[range(len(worst)), worst] = np.nan
        if np.isfinite(residuals).sum() <= points.shape[1] + 2:
            return ""
        others = np.nanmedian(self._residuals(without), axis=1)
        odd = worst[(residuals[worst] > _FAR) & (residuals[worst] > _STANDS_OUT * others)]
        if not len(odd):
            return ""
        if others.min() < np.nanmedian(residuals) / 2:
            odd = worst[[others.argmin()]]
        return f"landmark {listed(sorted(numbers[odd]))} looks misplaced"

    def _residuals(self, specimens: np.ndarray) -> np.ndarray:
        fitted = fit_onto(specimens, self.consensus)
        return np.linalg.norm(fitted - self.consensus, axis=2) / self.usual

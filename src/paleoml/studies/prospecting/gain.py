"""Sites found against area flagged, with an interval that shows how few sites there are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from paleoml.studies.prospecting.evaluation import Shares

_ROUND_PERCENT = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class HeldOut:
    """The area shares of the saved procedure and of k-means, with NaN for untested sites.

    Neighbouring sites succeed or fail together, so intervals count `n_localities`, not sites.
    """

    saved: Shares
    kmeans: Shares
    budget_percent: float
    n_localities: int

    def percent(self, shares: Shares) -> NDArray[np.float64]:
        """The percentage of the map that it takes to reach each tested site."""
        return (100 * shares[~np.isnan(self.saved)]).round(8)

    def found(self, shares: Shares) -> list[float]:
        """For each tested site, 1 if it is within the budget, and otherwise 0."""
        return (self.percent(shares) <= self.budget_percent).astype(float).tolist()

    def metrics(self) -> dict[str, float]:
        """The counts behind the headline, if any site could be tested."""
        found = self.found(self.saved)
        if not found:
            return {}
        low, high = wilson_interval(np.mean(found), self.n_localities)
        return {
            "sites_tested": len(found),
            "separate_localities": self.n_localities,
            "sites_found": int(sum(found)),
            "sites_found_by_kmeans": int(sum(self.found(self.kmeans))),
            "share_found_lower": float(low),
            "share_found_upper": float(high),
            "median_area_percent": float(np.median(self.percent(self.saved))),
        }

    def verdict(self) -> list[str]:
        """The headline in words."""
        figures = self.metrics()
        if not figures:
            return []
        low, high = figures["share_found_lower"], figures["share_found_upper"]
        doubt = " That is no clear gain on random ground: do not rely on this map."
        return [
            f"The best {self.budget_percent:g}% of the map held {figures['sites_found']} of "
            f"{figures['sites_tested']} held-out sites (95% interval {low:.0%} to {high:.0%})."
            + doubt
            * (100 * low <= self.budget_percent)
        ]

    def gain_table(self) -> pd.DataFrame:
        """The whole curve, with a row wherever a site is reached."""
        saved, kmeans = (np.sort(self.percent(shares)) for shares in (self.saved, self.kmeans))
        percent = np.unique(
            [*_ROUND_PERCENT, self.budget_percent, *saved, *kmeans] * bool(len(saved))
        )
        found = np.searchsorted(saved, percent, "right")
        low, high = wilson_interval(found / len(saved), self.n_localities)
        return pd.DataFrame(
            {
                "area_percent": percent,
                "sites_found": found,
                "share_found_lower": low,
                "share_found_upper": high,
                "sites_found_by_kmeans": np.searchsorted(kmeans, percent, "right"),
            }
        )


def wilson_interval(found: ArrayLike, n: int) -> tuple[NDArray, NDArray]:
    """The 95% interval of a share of `n` independent trials (Wilson 1927, JASA 22).

    Examples
    --------
    >>> [float(end.round(2)) for end in wilson_interval(13 / 17, 17)]
    [0.53, 0.9]
    """
    share, z = np.asarray(found, dtype=float), 1.959964
    half = z * np.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    low, high = ((share + z**2 / (2 * n) + end) / (1 + z**2 / n) for end in (-half, half))
    return low.clip(0, 1), high.clip(0, 1)

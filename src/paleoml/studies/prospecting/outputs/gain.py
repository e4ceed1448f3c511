"""Sites found against area flagged, with an interval that shows how few sites there are."""

import numpy as np
import pandas as pd

from paleoml.modelling.scoring import share
from paleoml.studies.prospecting.comparison import Comparison
from paleoml.studies.prospecting.measures import is_found

_ROUND_PERCENT = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)


def gain_metrics(comparison: Comparison, budget_percent: float) -> dict[str, float]:
    """The counts behind the headline, if any site could be tested."""
    if not len(comparison.rows):
        return {}
    return {
        "sites_tested": len(comparison.rows),
        "separate_localities": len(set(comparison.localities)),
        **_reached(comparison, budget_percent),
        "median_area_percent": float(100 * np.median(comparison.nested)),
    }


def gain_table(comparison: Comparison, budget_percent: float) -> pd.DataFrame:
    """The whole curve, with a row wherever a site is reached."""
    shares = np.concatenate([comparison.nested, comparison.first_of("kmeans")])
    budgets = np.unique([*_ROUND_PERCENT, budget_percent, *(100 * shares).round(8)])
    return pd.DataFrame({"area_percent": one, **_reached(comparison, one)} for one in budgets)


def _reached(comparison: Comparison, budget_percent: float) -> dict[str, float]:
    found = is_found(comparison.nested, budget_percent)
    measure = share(found, comparison.localities)
    return {
        "sites_found": int(found.sum()),
        "share_found_lower": measure.low,
        "share_found_upper": measure.high,
        "sites_found_by_kmeans": int(is_found(comparison.first_of("kmeans"), budget_percent).sum()),
    }

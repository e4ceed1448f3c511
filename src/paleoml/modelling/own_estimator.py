"""Score a user's own scikit-learn estimator on the folds of a training."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from paleoml.errors import PaleomlError, listed

Scorer = Callable[[Any, pd.DataFrame, pd.Series], float]


def fold_scores(
    estimator: Any,
    X: pd.DataFrame,
    y: pd.Series,
    folds: pd.DataFrame,
    metric: str,
    scoring: Scorer | None = None,
) -> list[float]:
    """Fit a copy of the estimator to each fold's training rows, and score it on the test rows.

    `folds` is a bundle's table of them. `X` and `y` are indexed by its ids.
    """
    if scoring is None and metric not in ("accuracy", "r2"):
        raise PaleomlError(
            f"This model is scored by {metric}, which scikit-learn does not have. Give "
            "scoring=function(estimator, X, y) that measures the same thing."
        )
    ids = pd.Index(folds["id"].unique())
    X, y = _by_id(X, ids, "X"), _by_id(y, ids, "y")
    # Folds that test every row share one variance, which makes their mean the pooled R².
    is_pooled = folds["id"][folds["role"] == "test"].nunique() == len(ids)
    scores = []
    for _, held in folds[folds["fold"] > 0].groupby("fold"):
        train, test = ~ids.isin(held["id"]), ids.isin(held["id"][held["role"] == "test"])
        fitted = clone(estimator).fit(X[train], y[train])
        if scoring is not None:
            scores.append(scoring(fitted, X[test], y[test]))
        elif metric == "accuracy":
            scores.append(np.mean(fitted.predict(X[test]) == y[test]))
        else:
            variance = np.var(y if is_pooled else y[test])
            scores.append(1 - np.mean((fitted.predict(X[test]) - y[test]) ** 2) / variance)
    return [float(score) for score in scores]


def _by_id(values: Any, ids: pd.Index, name: str) -> Any:
    if not isinstance(values, pd.DataFrame | pd.Series):
        raise PaleomlError(f"{name} must be a DataFrame or a Series, indexed by {listed(ids, 3)}.")
    values = values.set_axis(values.index.astype(str))
    if len(missing := ids.difference(values.index)) or values.index.has_duplicates:
        problem = f"has no row {listed(missing, 3)}" if len(missing) else "has an id twice"
        raise PaleomlError(f"{name} {problem}. Index it by the ids in the bundle's folds.")
    return values.loc[ids]

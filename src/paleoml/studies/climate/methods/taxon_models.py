"""Models that know taxa by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.studies.climate.methods.lists import Floats, Lists, Rows, ratio, scaled, with_values
from paleoml.studies.climate.methods.regressor import CommunityRegressor, linear, pls_path

_PAIRS_AT_ONCE = 2_000_000
_DENSE_CELLS = 1_000_000


@storable("climate.weighted-averaging")
class WeightedAveraging(CommunityRegressor):
    """The mean of the optima of the taxa present (ter Braak and Barendregt 1986).

    A taxon's optimum is the mean of the target over its sites. Without deshrinking, this is the
    paper's mean habitat model.

    Parameters
    ----------
    deshrink : {"none", "inverse", "classical"}
        Averaging twice shrinks the range. ``inverse`` undoes that by regressing the target on
        the first estimates, and ``classical`` by regressing them on the target.
    tolerance : bool
        Weigh each taxon by the inverse variance of the target over its sites.

    Examples
    --------
    >>> model = WeightedAveraging("none").fit([[1, 0], [1, 0], [0, 1]], [19, 21, 24])
    >>> model.predict([[1, 1]]).tolist()
    [22.0]
    """

    path_parameter = "deshrink"

    def __init__(self, deshrink: str = "inverse", tolerance: bool = False):
        self.deshrink = deshrink
        self.tolerance = tolerance

    def _fit(self, lists: Lists, y: Floats) -> None:
        totals = lists.sum(axis=0)
        self.mean_ = y.mean()
        self.optima_ = ratio(lists.T @ y, totals, self.mean_)
        self.weights_ = (totals > 0).astype(float)
        if self.tolerance and y.var() > 0:
            # One more site, as varied as the whole set, keeps rare taxa from seeming narrow.
            squares = (lists.T @ y**2 - totals * self.optima_**2).clip(0) + y.var()
            self.weights_ *= (totals + 1) / squares
        first = self._average(lists)
        covariance = np.mean((first - first.mean()) * (y - self.mean_))
        slopes = {
            "inverse": ratio(covariance, first.var()),
            "classical": ratio(y.var(), covariance),
        }
        self.lines_ = {"none": (0.0, 1.0)} | {
            name: (self.mean_ - slope * first.mean(), float(slope))
            for name, slope in slopes.items()
        }

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        return linear(self._average(lists)[:, None], np.array([self.lines_[v] for v in values]))

    def _average(self, lists: Lists) -> Floats:
        return ratio(lists @ (self.weights_ * self.optima_), lists @ self.weights_, self.mean_)


@storable("climate.taxon-assemblage")
class TaxonAssemblage(CommunityRegressor):
    """Partial least squares on the presence of each taxon, centred but not scaled."""

    path_parameter = "components"

    def __init__(self, components: int = 4):
        self.components = components

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.equations_ = pls_path(lists, y, self.components)

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        return linear(lists, self.equations_[np.subtract(values, 1)])


@storable("climate.modern-analogue")
class ModernAnalogue(CommunityRegressor):
    """The mean over the most similar sites, by squared chord distance (Overpeck et al. 1985)."""

    path_parameter = "analogues"

    def __init__(self, analogues: int = 10):
        self.analogues = analogues

    def _fit(self, lists: Lists, y: Floats) -> None:
        self.lists_, self.target_ = lists, y

    def predict_path(
        self, lists: Lists, values: Sequence[Any], traits: Floats | None = None
    ) -> Floats:
        _, nearest = nearest_lists(lists, self.lists_, max(values))
        return np.column_stack([self.target_[nearest[:, :k]].mean(axis=1) for k in values])


def nearest_lists(lists: Lists, references: Lists, k: int) -> tuple[Floats, Rows]:
    """Find each list's `k` nearest references, nearest first, and the earlier of equals.

    The squared chord distance is ``sum((sqrt(p) - sqrt(q)) ** 2)`` over the taxa's shares: 0
    for equal lists, and 2 for lists with no taxon in common.
    """
    n_references = references.shape[0]
    k = min(k, n_references)
    queries, others = _root_shares(lists), _root_shares(references)
    if n_references * references.shape[1] <= _DENSE_CELLS:
        others = others.toarray()
    step = max(1, _PAIRS_AT_ONCE // n_references)
    best = np.empty((lists.shape[0], k), dtype=np.int64)
    for start in range(0, len(best), step):
        likeness = queries[start : start + step].toarray() @ others.T
        # Rounded, and joined to the row number, so that ties never hang on the last digit.
        keys = ((1 - likeness) * 1e9 + 0.5).astype(np.int64, order="C")
        keys *= n_references
        keys += np.arange(n_references)
        keys.partition(k - 1, axis=1)
        best[start : start + step] = np.sort(keys[:, :k], axis=1)
    return best // n_references * 2e-9, best % n_references


def _root_shares(lists: Lists) -> Any:
    return with_values(lists, np.sqrt(scaled(lists, 1).data))

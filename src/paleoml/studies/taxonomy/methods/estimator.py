"""Fit any of the study's classifiers, in a search or as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from paleoml.errors import PaleomlError, suggestion
from paleoml.modelling.cells import Cell, grid_cells
from paleoml.studies.taxonomy.config import PUBLISHED, Grids, Settings
from paleoml.studies.taxonomy.methods import published
from paleoml.studies.taxonomy.methods.classifiers import Classifier, Ensemble, Linear, Query
from paleoml.studies.taxonomy.methods.identifier import Identifier
from paleoml.studies.taxonomy.methods.sample import Sample
from paleoml.studies.taxonomy.methods.selection import balanced_weights
from paleoml.studies.taxonomy.methods.training import RankTraining, Training

ENSEMBLE_MEMBERS = ("lda", "extra-trees", "kernel")


def all_cells(grids: Grids) -> list[Cell]:
    """Every cell of every method's grid, and last the ensemble of its members' first cells."""
    members = {method: grid_cells(grids, [method])[0].parameters for method in ENSEMBLE_MEMBERS}
    return [*grid_cells(grids), Cell("ensemble", members)]


def fit_identifier(cell: Cell, training: Training, lineages: np.ndarray) -> Identifier:
    """Fit a cell at every rank, and join the classifiers."""
    return Identifier(fit_ranks(cell, training), lineages, training.references, training.contexts)


def fit_ranks(cell: Cell, training: Training) -> list[Classifier]:
    """Fit a cell at every rank."""
    if cell.method not in _DEFAULTS:
        hint = suggestion(cell.method, _DEFAULTS)
        raise PaleomlError(f"There is no method {cell.method!r}. {hint}")
    cell, classifiers = Cell(cell.method, _DEFAULTS[cell.method] | cell.parameters), []
    for rank in training.ranks:
        encoding = rank.key_traits[0] if cell.method in PUBLISHED else training.log_scaled
        if len(rank.seen) == 1:
            model = Linear(np.zeros((len(encoding.trait), 1)), np.zeros(1))
        else:
            model = _model(cell, rank)
        classifiers.append(Classifier(encoding, model, rank.seen, rank.n_classes))
    return classifiers


class TraitClassifier(ClassifierMixin, BaseEstimator):
    r"""Classify specimens by measurements and characters, some of which may be NaN.

    The default is the geometric mean of three classifiers' probabilities,

    .. math:: p(c \mid x) \propto \prod_m (p_m(c \mid x) + 0.01)^{1/3},

    which are shrinkage discriminants (Friedman 1989), extremely randomised trees (Geurts et al.
    2006) and kernel ridge regression. Measurements are log-scaled, and a gap gets its conditional
    mean. The five classifiers of Zhang et al. (2024) work on that paper's key traits instead.
    ``paleoml train`` adds the search, the calibration and the statuses.

    Parameters
    ----------
    method
        ``ensemble``, ``lda``, ``extra-trees``, ``kernel``, or the paper's ``lr``, ``knn``, ``nb``,
        ``cart`` and ``svm``.
    n_states
        For each trait, 0 if it is a measurement, or else its number of states, which are coded
        from 0. By default all traits are measurements.
    seed
        Seed of every random choice.
    parameters
        A value for any key of the method's grid, such as ``{"shrinkage": 0.3}``. The others take
        the first value of the default grid.

    Examples
    --------
    >>> X = [[2.0, 1.1], [2.2, 1.0], [9.0, 4.2], [8.5, 4.0]]
    >>> TraitClassifier().fit(X, ["small", "small", "big", "big"]).predict([[8.0, np.nan]]).item()
    'big'
    """

    def __init__(
        self,
        method: str = "ensemble",
        n_states: Sequence[int] | None = None,
        seed: int = 0,
        parameters: Mapping[str, Any] | None = None,
    ):
        self.method = method
        self.n_states = n_states
        self.seed = seed
        self.parameters = parameters

    def fit(self, X: ArrayLike, y: ArrayLike) -> "TraitClassifier":
        """Learn from a row of traits and a label for each specimen."""
        values, labels = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        n_states = None if self.n_states is None else np.array(self.n_states)
        training = Training(Sample.of_one_rank(values, codes, n_states), Settings(seed=self.seed))
        (self.classifier_,) = fit_ranks(Cell(self.method, dict(self.parameters or {})), training)
        self.classes_ = classes
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each specimen's probability of each of ``classes_``."""
        check_is_fitted(self)
        values = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        return self.classifier_.predict(Query(values))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each specimen's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


_DEFAULTS = {cell.method: cell.parameters for cell in reversed(all_cells(Grids()))}


def _model(cell: Cell, rank: RankTraining) -> Any:
    if cell in rank.models:
        return rank.models[cell]
    model: Any
    if cell.method == "ensemble":
        model = Ensemble([_model(Cell(*member), rank) for member in cell.parameters.items()])
    elif cell.method == "lda":
        model = rank.discriminants.fit_lda(**cell.parameters)
    elif cell.method == "extra-trees":
        model = rank.discriminants.fit_extra_trees(**cell.parameters)
    elif cell.method == "kernel":
        model = rank.discriminants.fit_kernel(**cell.parameters)
    else:
        fitter: Any = published.FITTERS[cell.method]
        weights = balanced_weights(rank.y, rank.certainty)
        model = fitter(rank.key_traits[1], rank.y, weights, rank.settings.seed, **cell.parameters)
    rank.models[cell] = model
    return model

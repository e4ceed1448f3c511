"""The paper's five classifiers, as scikit-learn has them. `weights` give each class one total."""

import numpy as np
from scipy.optimize import minimize
from sklearn.tree import DecisionTreeClassifier

from paleoml.modelling.forest import Forest
from paleoml.studies.taxonomy.methods.classifiers import (
    Linear,
    NaiveBayes,
    Neighbours,
    SupportVectorMachine,
    unchecked,
)
from paleoml.studies.taxonomy.methods.sample import class_means, thin
from paleoml.studies.taxonomy.methods.selection import balanced_weights

_MOST_REFERENCES = 10_000
# About the mean of p(1 - p) in a fitted model, times the classes. It sets only the solver's pace.
_CURVATURE = 0.03
# Probabilities end as near the optimum as scikit-learn's do by default.
_SOLVER = {"ftol": 1e-7, "maxcor": 5, "maxiter": 300}
# Lower log odds add nothing, and their exponentials are slow to multiply.
_LEAST_LOG_ODDS = -30


def fit_lr(features: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, c: float) -> Linear:
    """Logistic regression, which minimises ``cross-entropy + |coefficients|² / 2c``.

    It is scikit-learn's model. Rescaling the unknowns and working in single precision make it
    several times as fast, which matters in the hundreds of fits of a search.
    """
    n_classes, rows = y.max() + 1, np.arange(len(y))
    centre = np.average(features, axis=0, weights=weights)
    X = np.column_stack([features - centre, np.ones(len(y))])
    # For two classes scikit-learn penalises one row of coefficients, the difference of these two.
    penalty = np.append(np.full(len(centre), (2 if n_classes == 2 else 1) / c), 0)
    scale = (_CURVATURE / n_classes * weights @ X**2 + penalty) ** -0.5
    X, penalty = (X * scale).astype(np.float32), penalty * scale**2
    weighted = X * weights[:, None].astype(np.float32)
    observed = class_means(weighted, y, n_classes)[0] * np.bincount(y)[:, None]

    def loss(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = unknowns.reshape(n_classes, -1)
        scores = coefficients.astype(np.float32) @ X.T
        scores -= scores.max(axis=0)
        odds = np.exp(scores.clip(_LEAST_LOG_ODDS))
        totals, pull = odds.sum(axis=0), coefficients * penalty
        value = weights @ (np.log(totals) - scores[y, rows]) + np.vdot(pull, coefficients) / 2
        return value, (odds @ (weighted / totals[:, None]) - observed + pull).ravel()

    found = minimize(loss, np.zeros(observed.size), jac=True, method="L-BFGS-B", options=_SOLVER)
    coefficients = (found.x.reshape(n_classes, -1) * scale).T
    return Linear(coefficients[:-1], coefficients[-1] - centre @ coefficients[:-1])


def fit_knn(
    features: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, neighbours: int
) -> Neighbours:
    """Nearest neighbours, which cannot weigh their references."""
    rows = thin(y, _MOST_REFERENCES, seed)
    return Neighbours(features[rows], y[rows], min(neighbours, len(rows)))


def fit_nb(
    features: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, smoothing: float
) -> NaiveBayes:
    """Gaussian naive Bayes, with `smoothing` times the largest variance added to each."""
    shares = (weights * (np.bincount(y) / np.bincount(y, weights))[y])[:, None]
    means = class_means(shares * features, y, y.max() + 1)[0]
    variances = class_means(shares * (features - means[y]) ** 2, y, y.max() + 1)[0]
    return NaiveBayes(means, variances + smoothing * (features.var(axis=0).max() or 1))


def fit_cart(
    features: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    seed: int,
    max_depth: int | None,
    min_leaf: int,
) -> Forest:
    """A classification tree."""
    tree = DecisionTreeClassifier(max_depth=max_depth, min_samples_leaf=min_leaf, random_state=seed)
    with unchecked():
        tree.fit(features.astype(np.float32), y, weights, check_input=False)
    return Forest.from_sklearn(tree)


def fit_svm(
    features: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, c: float, gamma: float
) -> SupportVectorMachine:
    """A support vector machine with a radial kernel."""
    rows = thin(y, _MOST_REFERENCES, seed)
    gamma /= features.shape[1] * features.var() or 1
    costs = c * balanced_weights(y[rows], weights[rows])
    return SupportVectorMachine(features[rows], y[rows], costs, gamma)


FITTERS = {"lr": fit_lr, "knn": fit_knn, "nb": fit_nb, "cart": fit_cart, "svm": fit_svm}

"""The paper's five classifiers, by scikit-learn. `weights` give each class the same total."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from paleoml.modelling.forest import Forest
from paleoml.studies.taxonomy.methods.classifiers import (
    Linear,
    NaiveBayes,
    Neighbours,
    SupportVectorMachine,
)
from paleoml.studies.taxonomy.methods.sample import thin
from paleoml.studies.taxonomy.methods.selection import balanced_weights

_MOST_REFERENCES = 10_000


def fit_lr(features: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, c: float) -> Linear:
    """Multinomial logistic regression."""
    fitted = LogisticRegression(C=c, max_iter=300).fit(features, y, weights)
    if len(fitted.intercept_) == 1:
        # For two classes, scikit-learn gives only the second's log odds.
        return Linear(fitted.coef_.T * [0, 1], fitted.intercept_ * [0, 1])
    return Linear(fitted.coef_.T, fitted.intercept_)


def fit_knn(
    features: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, neighbours: int
) -> Neighbours:
    """Nearest neighbours, which cannot weigh their references."""
    rows = thin(y, _MOST_REFERENCES, seed)
    return Neighbours(features[rows], y[rows], min(neighbours, len(rows)))


def fit_nb(
    features: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, smoothing: float
) -> NaiveBayes:
    """Gaussian naive Bayes."""
    fitted = GaussianNB(var_smoothing=smoothing).fit(features, y, weights)
    # With nothing but constant features, the variances are zero.
    return NaiveBayes(fitted.theta_, fitted.var_ if fitted.epsilon_ else fitted.var_ + smoothing)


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
    return Forest.from_sklearn(tree.fit(features.astype(np.float32), y, weights, check_input=False))


def fit_svm(
    features: np.ndarray, y: np.ndarray, weights: np.ndarray, seed: int, c: float, gamma: float
) -> SupportVectorMachine:
    """A support vector machine with a radial kernel."""
    rows = thin(y, _MOST_REFERENCES, seed)
    gamma /= features.shape[1] * features.var() or 1
    costs = c * balanced_weights(y[rows], weights[rows])
    return SupportVectorMachine(features[rows], y[rows], costs, gamma)


FITTERS = {"lr": fit_lr, "knn": fit_knn, "nb": fit_nb, "cart": fit_cart, "svm": fit_svm}

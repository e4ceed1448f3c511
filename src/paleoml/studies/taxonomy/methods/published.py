"""The paper's five classifiers, fitted by scikit-learn with balanced class weights."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from paleoml.modelling.forest import Forest
from paleoml.studies.taxonomy.methods.classifiers import (
    Linear,
    NaiveBayes,
    Neighbours,
    SupportVectors,
)
from paleoml.studies.taxonomy.methods.selection import balanced_weights
from paleoml.studies.taxonomy.sample import thin

_MOST_REFERENCES = 10_000


def fit_lr(features: np.ndarray, y: np.ndarray, seed: int, c: float) -> Linear:
    """Multinomial logistic regression."""
    fitted = LogisticRegression(C=c, max_iter=300).fit(features, y, balanced_weights(y))
    weights, intercepts = fitted.coef_.T, fitted.intercept_
    if len(intercepts) == 1:
        return Linear(weights * [0, 1], intercepts * [0, 1])
    return Linear(weights, intercepts)


def fit_knn(features: np.ndarray, y: np.ndarray, seed: int, neighbours: int) -> Neighbours:
    """Nearest neighbours."""
    rows = thin(y, _MOST_REFERENCES, seed)
    return Neighbours(features[rows], y[rows], min(neighbours, len(rows)))


def fit_nb(features: np.ndarray, y: np.ndarray, seed: int, smoothing: float) -> NaiveBayes:
    """Gaussian naive Bayes."""
    shares = (y == np.arange(y.max() + 1)[:, None]) / np.bincount(y)[:, None]
    means = shares @ features
    floor = smoothing * (features.var(axis=0).max() or 1)
    return NaiveBayes(means, shares @ (features - means[y]) ** 2 + floor)


def fit_cart(
    features: np.ndarray, y: np.ndarray, seed: int, max_depth: int | None, min_leaf: int
) -> Forest:
    """A classification tree."""
    tree = DecisionTreeClassifier(max_depth=max_depth, min_samples_leaf=min_leaf, random_state=seed)
    single = features.astype(np.float32)
    return Forest.from_sklearn(tree.fit(single, y, balanced_weights(y), check_input=False))


def fit_svm(
    features: np.ndarray, y: np.ndarray, seed: int, c: float, gamma: float
) -> SupportVectors:
    """A support vector machine with a radial kernel."""
    rows = thin(y, _MOST_REFERENCES, seed)
    gamma /= features.shape[1] * features.var() or 1
    fitted = SVC(C=c, gamma=gamma).fit(features[rows], y[rows], balanced_weights(y[rows]))
    # scikit-learn reverses LIBSVM's signs when there are two classes.
    sign = -1 if y.max() == 1 else 1
    starts = np.concatenate([[0], np.cumsum(fitted.n_support_)])
    return SupportVectors(
        fitted.support_vectors_, starts, sign * fitted.dual_coef_, sign * fitted.intercept_, gamma
    )


FITTERS = {"lr": fit_lr, "knn": fit_knn, "nb": fit_nb, "cart": fit_cart, "svm": fit_svm}

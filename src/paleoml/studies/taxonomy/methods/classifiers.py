"""Fitted classifiers as plain arrays, which predict without scikit-learn.

Each has ``predict(features)``, which gives a probability for every class it was trained on.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from paleoml.bundle.storage import storable
from paleoml.modelling.forest import Forest
from paleoml.studies.taxonomy.methods.encoding import LogScaled, OneHot

# Keeps one model's zero from overruling the others in a product of probabilities.
VETO_FLOOR = 0.01


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from their logarithms, up to a constant in each row."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared Euclidean distances, by one matrix product."""
    return ((rows**2).sum(axis=1)[:, None] - 2 * rows @ others.T + (others**2).sum(axis=1)).clip(0)


@storable("taxonomy.linear")
@dataclass
class Linear:
    """Logistic regression or linear discriminants."""

    weights: np.ndarray
    intercepts: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities."""
        return softmax(features @ self.weights + self.intercepts)


@storable("taxonomy.neighbours")
@dataclass
class Neighbours:
    """The vote of the `k` nearest references."""

    references: np.ndarray
    classes: np.ndarray
    k: int

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Shares of the vote."""
        distances = squared_distances(features, self.references)
        nearest = np.argpartition(distances, self.k - 1, axis=1)[:, : self.k]
        return np.eye(self.classes.max() + 1)[self.classes[nearest]].mean(axis=1)


@storable("taxonomy.naive_bayes")
@dataclass
class NaiveBayes:
    """Independent normal features, and equally likely classes."""

    means: np.ndarray
    variances: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities."""
        constant = (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1)
        linear = features @ (self.means / self.variances).T
        return softmax(linear - (features**2 @ (1 / self.variances).T + constant) / 2)


@storable("taxonomy.support_vectors")
@dataclass
class SupportVectors:
    """A contest between each pair of classes, laid out as in LIBSVM.

    The vectors of class ``i`` are the rows from ``starts[i]`` to ``starts[i + 1]``.
    """

    vectors: np.ndarray
    starts: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    gamma: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The softmax of the contests won, with ties broken by their margins."""
        kernel = np.exp(-self.gamma * squared_distances(features, self.vectors))
        n_classes, first_pair = len(self.starts) - 1, 0
        votes, margins = np.zeros((2, len(features), n_classes))
        for i in range(n_classes - 1):
            start, end = self.starts[i : i + 2]
            of_rivals = kernel[:, end:] * self.coefficients[i, end:]
            margin = np.add.reduceat(of_rivals, self.starts[i + 1 : -1] - end, axis=1)
            margin += kernel[:, start:end] @ self.coefficients[i:, start:end].T
            margin += self.intercepts[first_pair : first_pair + margin.shape[1]]
            first_pair += margin.shape[1]
            votes[:, i] += (margin >= 0).sum(axis=1)
            votes[:, i + 1 :] += margin < 0
            margins[:, i] += margin.sum(axis=1)
            margins[:, i + 1 :] -= margin
        return softmax(votes + margins / (3 * (np.abs(margins) + 1)))


@storable("taxonomy.kernel_ridge")
@dataclass
class KernelRidge:
    """Ridge regression of the class indicators, on a Laplacian kernel."""

    references: np.ndarray
    coefficients: np.ndarray
    gamma: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The softmax of the fitted indicators."""
        kernel = np.exp(-self.gamma * cdist(features, self.references, "cityblock"))
        return softmax(kernel @ self.coefficients)


@storable("taxonomy.projected")
@dataclass
class Projected:
    """A classifier of the features multiplied by a matrix."""

    projection: np.ndarray
    model: Forest | KernelRidge

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities."""
        return self.model.predict(features @ self.projection)


@storable("taxonomy.ensemble")
@dataclass
class Ensemble:
    """The geometric mean of several classifiers."""

    members: list[Any]

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities."""
        return self.combine([member.predict(features) for member in self.members])

    @staticmethod
    def combine(probabilities: list[np.ndarray]) -> np.ndarray:
        """The ensemble's answer, given those of its members."""
        return softmax(np.log(np.array(probabilities) + VETO_FLOOR).mean(axis=0))


@storable("taxonomy.classifier")
@dataclass
class Classifier:
    """An encoding and a model, which was trained on the classes at the positions `seen`."""

    encoding: OneHot | LogScaled
    model: Any
    seen: np.ndarray
    n_classes: int

    def predict(self, X: np.ndarray) -> np.ndarray:
        """A probability for every class of the rank, from a trait matrix."""
        probabilities = np.zeros((len(X), self.n_classes))
        probabilities[:, self.seen] = self.model.predict(self.encoding.transform(X))
        return probabilities

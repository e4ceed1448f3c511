"""Fitted classifiers as plain arrays, so that a bundle can hold them and loading runs no code.

Each has ``predict(features)``, which gives a probability for every class it was trained on.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

from paleoml.bundle.storage import storable
from paleoml.modelling.forest import Forest
from paleoml.studies.taxonomy.methods.encoding import LogScaled, OneHot

# Keeps one model's zero from overruling the others in a product of probabilities.
VETO_FLOOR = 0.01
#: A kernel between this many rows takes 72 MB.
MOST_KERNEL_ROWS = 3000
_MARGINS_AT_ONCE = 500_000


@contextmanager
def unchecked() -> Iterator[None]:
    """Skip scikit-learn's checks of what is already checked, and its remarks on small classes."""
    from sklearn import config_context

    with (
        warnings.catch_warnings(),
        config_context(assume_finite=True, skip_parameter_validation=True),
    ):
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


@storable("taxonomy.linear")
@dataclass
class Linear:
    """Logistic regression or linear discriminants."""

    weights: np.ndarray
    intercepts: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities."""
        return softmax(features @ self.weights + self.intercepts, axis=1)


@storable("taxonomy.linear_by_context")
@dataclass
class LinearByContext:
    """Linear discriminants for each context."""

    models: list[Linear]

    def predict(self, features: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        """Class probabilities, given the position of each row's context."""
        probabilities = np.empty((len(features), len(self.models[0].intercepts)))
        for context in np.unique(contexts):
            rows = contexts == context
            probabilities[rows] = self.models[context].predict(features[rows])
        return probabilities


@storable("taxonomy.neighbours")
@dataclass
class Neighbours:
    """The vote of the `k` nearest references."""

    references: np.ndarray
    classes: np.ndarray
    k: int

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Shares of the vote."""
        from sklearn.neighbors import KNeighborsClassifier

        voters = KNeighborsClassifier(self.k, algorithm="brute")
        with unchecked():
            return voters.fit(self.references, self.classes).predict_proba(features)


@storable("taxonomy.naive_bayes")
@dataclass
class NaiveBayes:
    """Independent normal features, and equally likely classes."""

    means: np.ndarray
    variances: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Class probabilities."""
        slopes = self.means / self.variances
        misfit = features**2 @ (1 / self.variances).T - 2 * features @ slopes.T
        return softmax(
            -(misfit + (self.means * slopes + np.log(self.variances)).sum(axis=1)) / 2, axis=1
        )


@storable("taxonomy.support_vector_machine")
class SupportVectorMachine:
    """A radial support vector machine, stored as its problem and solved when first used.

    scikit-learn can restore a fitted one only by unpickling. `costs` has each row's penalty.
    """

    # A slot is not among the attributes that are saved.
    __slots__ = ("__dict__", "_fitted")
    _fitted: Any

    def __init__(self, features: np.ndarray, y: np.ndarray, costs: np.ndarray, gamma: float):
        self.features, self.y, self.costs, self.gamma = features, y, costs, gamma

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The softmax of the contests won between pairs of classes, with ties broken by margin."""
        if not hasattr(self, "_fitted"):
            self._fitted = self._solve()
        fitted, n_classes = self._fitted, len(self._fitted.classes_)
        # For two classes scikit-learn turns the margin round, to favour the second.
        sign = -1 if n_classes == 2 else 1
        first, second = np.triu_indices(n_classes, 1)
        cuts = np.cumsum(fitted.n_support_)[:-1]
        coefficients = np.split(fitted.dual_coef_, cuts, axis=1)
        pairs = sparse.eye_array(n_classes, format="csr")
        sides = (pairs[first] - pairs[second]).T
        scores = []
        # scikit-learn's own tally loops over the pairs in Python, which is slow for many taxa.
        for rows in np.array_split(features, 1 + len(features) * n_classes**2 // _MARGINS_AT_ONCE):
            kernels = np.split(self._kernel(self.features[fitted.support_], rows), cuts)
            # What each class's support vectors add to its contest with each other class.
            parts = np.stack([a @ b for a, b in zip(coefficients, kernels, strict=True)])
            margins = parts[first, second - 1] + parts[second, first] + fitted.intercept_[:, None]
            lead = sign * (sides @ margins)
            votes = sides @ (sign * margins >= 0) + np.arange(n_classes)[:, None]
            scores.append((votes + lead / (3 * (np.abs(lead) + 1))).T)
        return softmax(np.vstack(scores), axis=1)

    def _solve(self) -> Any:
        from sklearn.svm import SVC

        with unchecked():
            if len(self.y) > MOST_KERNEL_ROWS:
                return SVC(gamma=self.gamma).fit(self.features, self.y, self.costs)
            # libsvm would work the kernel out again for every pair of classes.
            kernel = self._kernel(self.features, self.features)
            return SVC(kernel="precomputed").fit(kernel, self.y, self.costs)

    def _kernel(self, some: np.ndarray, others: np.ndarray) -> np.ndarray:
        exponents = some @ (2 * self.gamma * others.T)
        exponents -= self.gamma * (some**2).sum(axis=1, keepdims=True)
        exponents -= self.gamma * (others**2).sum(axis=1)
        return np.exp(exponents, out=exponents)


@storable("taxonomy.kernel_ridge")
@dataclass
class KernelRidge:
    """Ridge regression of the class indicators, on a Laplacian kernel."""

    references: np.ndarray
    coefficients: np.ndarray
    gamma: float

    def indicators(self, features: np.ndarray) -> np.ndarray:
        """The fitted indicators, as log odds. Far from every reference they all fall to zero."""
        kernel = np.exp(-self.gamma * cdist(features, self.references, "cityblock"))
        return kernel @ self.coefficients


@storable("taxonomy.projected")
@dataclass
class Projected:
    """A classifier of the features multiplied by a matrix."""

    projection: np.ndarray
    model: Forest | KernelRidge


@storable("taxonomy.ensemble")
@dataclass
class Ensemble:
    """The geometric mean of several classifiers."""

    members: list[Any]


class Query:
    """Specimens to classify. It remembers its encodings and answers, which classifiers share.

    `contexts` has the position of each row's context, to which `X` has been adjusted.
    """

    def __init__(self, X: np.ndarray, contexts: np.ndarray | None = None):
        self.X = X
        self.contexts = np.zeros(len(X), dtype=int) if contexts is None else contexts
        self._features: dict[bytes, np.ndarray] = {}
        # By id, with the model itself so that its id is not reused.
        self._answers: dict[int, tuple[Any, np.ndarray, np.ndarray | None]] = {}

    def features(self, encoding: OneHot | LogScaled) -> np.ndarray:
        """The specimens in an encoding."""
        # By content, since a loaded model has a copy of the encoding wherever it is used.
        key = b"".join(part.tobytes() for part in vars(encoding).values())
        if key not in self._features:
            self._features[key] = encoding.transform(self.X)
        return self._features[key]

    def answer(
        self, model: Any, encoding: OneHot | LogScaled
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """A model's probabilities and, if it holds a `KernelRidge`, that one's indicators."""
        if id(model) not in self._answers:
            self._answers[id(model)] = model, *self._answer(model, encoding)
        return self._answers[id(model)][1:]

    def _answer(
        self, model: Any, encoding: OneHot | LogScaled
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if isinstance(model, Ensemble):
            answers = [self.answer(member, encoding) for member in model.members]
            logs = [np.log(probabilities + VETO_FLOOR) for probabilities, _ in answers]
            indicators = next((each for _, each in answers if each is not None), None)
            return softmax(np.mean(logs, axis=0), axis=1), indicators
        features = self.features(encoding)
        if isinstance(model, Projected):
            model, features = model.model, features @ model.projection
        if isinstance(model, KernelRidge):
            indicators = model.indicators(features)
            return softmax(indicators, axis=1), indicators
        if isinstance(model, LinearByContext):
            return model.predict(features, self.contexts), None
        return model.predict(features), None


@storable("taxonomy.classifier")
@dataclass
class Classifier:
    """An encoding and a model, which was trained on the classes at the positions `seen`."""

    encoding: OneHot | LogScaled
    model: Any
    seen: np.ndarray
    n_classes: int

    def predict(self, query: Query) -> np.ndarray:
        """A probability for every class of the rank."""
        return self._widened(query.answer(self.model, self.encoding)[0])

    def support(self, query: Query) -> np.ndarray:
        """The kernel's indicator of every class, or zeros for a method without that kernel."""
        probabilities, indicators = query.answer(self.model, self.encoding)
        return self._widened(np.zeros_like(probabilities) if indicators is None else indicators)

    def _widened(self, of_seen: np.ndarray) -> np.ndarray:
        if len(self.seen) == self.n_classes:
            return of_seen
        of_all = np.zeros((len(of_seen), self.n_classes))
        of_all[:, self.seen] = of_seen
        return of_all

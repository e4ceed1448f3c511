"""Join the classifiers of all ranks, and compare new specimens with the reference ones."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from paleoml.bundle.storage import storable
from paleoml.studies.taxonomy.methods.classifiers import Classifier
from paleoml.studies.taxonomy.methods.encoding import LogScaled

# Two ranks can each rule out all that the other allows.
_FLOOR = 1e-7
_RIVALS = 6


@storable("taxonomy.references")
@dataclass
class References:
    """Identified specimens in log-scaled features.

    Attributes
    ----------
    classes
        Each reference's class at each rank, or -1.
    spreads
        Each feature's standard deviation within a class, a row per rank.
    means
        The features' means in each class of the finest rank.
    """

    encoding: LogScaled
    features: np.ndarray
    classes: np.ndarray
    spreads: np.ndarray
    means: np.ndarray

    def distances(self, X: np.ndarray, rank: int) -> np.ndarray:
        """Root mean square differences over each row's known traits, in within-class spreads."""
        scaled = self.encoding.scaled(X) / self.spreads[rank]
        known, references = ~np.isnan(scaled), self.features / self.spreads[rank]
        scaled = np.nan_to_num(scaled)
        squares = np.hstack([-2 * scaled, known]) @ np.hstack([references, references**2]).T
        squares += (scaled**2).sum(axis=1, keepdims=True)
        squares /= known.sum(axis=1, keepdims=True).clip(1)
        squares[:, self.classes[:, rank] < 0] = np.inf
        return np.sqrt(squares.clip(1e-8, out=squares), out=squares)

    def completeness(self, X: np.ndarray) -> np.ndarray:
        """The share of each row's traits that is known, weighted by how well they part classes."""
        weights = self.means.var(axis=0) / self.spreads[-1] ** 2 + 0.01
        return (~np.isnan(X[:, self.encoding.trait]) @ weights / weights.sum()).round(9)

    def worth_measuring(self, probabilities: np.ndarray) -> np.ndarray:
        """How well each trait would part the finest classes that each row may belong to.

        For each pair of likely classes, the trait settles the matter unless their normal
        distributions overlap. The pairs are weighted by their `probabilities`.
        """
        likely = np.argsort(-probabilities, axis=1, kind="stable")[:, :_RIVALS]
        shares = np.take_along_axis(probabilities, likely, axis=1)
        means = (self.means / self.spreads[-1]).astype(np.float32)[likely]
        between = np.zeros(means[:, 0].shape)
        for a, b in combinations(range(likely.shape[1]), 2):
            overlap = np.exp(-((means[:, a] - means[:, b]) ** 2) / 8)
            between += (shares[:, a] * shares[:, b])[:, None] * (1 - overlap)
        starts = np.unique(self.encoding.trait, return_index=True)[1]
        return np.maximum.reduceat(between, starts, axis=1)


@dataclass
class Evidence:
    """What an `Identifier` makes of some specimens, before calibration.

    Attributes
    ----------
    probabilities
        A matrix for each rank.
    best, strangeness
        The predicted class, and the distance to the nearest reference, with a column per rank.
    """

    probabilities: list[np.ndarray]
    best: np.ndarray
    strangeness: np.ndarray
    completeness: np.ndarray

    def rows(self, rows: np.ndarray) -> "Evidence":
        """The evidence on some of the specimens."""
        probabilities = [each[rows] for each in self.probabilities]
        return Evidence(
            probabilities, self.best[rows], self.strangeness[rows], self.completeness[rows]
        )

    @classmethod
    def join(cls, parts: list["Evidence"]) -> "Evidence":
        """Stack the evidence on several sets of specimens."""
        by_rank = zip(*(part.probabilities for part in parts), strict=True)
        return cls(
            [np.concatenate(each) for each in by_rank],
            np.concatenate([part.best for part in parts]),
            np.concatenate([part.strangeness for part in parts]),
            np.concatenate([part.completeness for part in parts]),
        )


@storable("taxonomy.identifier")
@dataclass
class Identifier:
    """A classifier for each rank, made to agree.

    `lineages` has a row for each combination of classes that exists, such as a genus with one
    of its species. A lineage's probability is the product of its classes', and a class's is the
    sum over its lineages. Each rank's answer is the best class under the answer above it.
    """

    classifiers: list[Classifier]
    lineages: np.ndarray
    references: References

    def evidence(self, X: np.ndarray, distances: list[np.ndarray] | None = None) -> Evidence:
        """Weigh up the rows of a trait matrix, given their `distances` if those are at hand."""
        joint = np.ones((len(X), len(self.lineages)))
        for classifier, classes in zip(self.classifiers, self.lineages.T, strict=True):
            joint *= classifier.predict(X)[:, classes] + _FLOOR
        joint /= joint.sum(axis=1, keepdims=True)
        probabilities, best, remaining = [], [], joint
        for classifier, classes in zip(self.classifiers, self.lineages.T, strict=True):
            members = sparse.eye_array(classifier.n_classes, format="csr")[classes]
            probabilities.append(joint @ members)
            best.append((remaining @ members).argmax(axis=1))
            remaining = remaining * (classes == best[-1][:, None])
        strangeness = [each.min(axis=1) for each in distances or self.distances(X)]
        completeness = self.references.completeness(X)
        return Evidence(
            probabilities, np.column_stack(best), np.column_stack(strangeness), completeness
        )

    def distances(self, X: np.ndarray) -> list[np.ndarray]:
        """The distances from each row to each reference, by each rank's measure."""
        return [self.references.distances(X, rank) for rank in range(len(self.classifiers))]

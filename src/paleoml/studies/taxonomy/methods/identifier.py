"""Join the classifiers of all ranks, and compare new specimens with the reference ones."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from paleoml.bundle.storage import storable
from paleoml.modelling.evidence import Evidence
from paleoml.studies.taxonomy.methods.classifiers import Classifier
from paleoml.studies.taxonomy.methods.context import Contexts, Placed
from paleoml.studies.taxonomy.methods.encoding import LogScaled
from paleoml.studies.taxonomy.methods.sample import class_means

# Two ranks can each rule out all that the other allows.
_FLOOR = 1e-7
_RIVALS = 6
# The distance to a class that has no reference, in within-class spreads.
_FAR = 1e3

#: The column of `Evidence.novelty` that holds the distance to the named class.
TO_NAMED_CLASS = 1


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
        scaled[~known] = 0
        shares = 1 / known.sum(axis=1, keepdims=True).clip(1)
        lengths = np.einsum("ij,ij->i", scaled, scaled)[:, None]
        terms = np.hstack([scaled, known, lengths]) * shares
        ones = np.ones((len(references), 1))
        squares = terms @ np.hstack([-2 * references, references**2, ones]).T
        squares[:, self.classes[:, rank] < 0] = np.inf
        return np.sqrt(squares.clip(1e-8, out=squares), out=squares)

    def nearest_by_class(self, distances: np.ndarray, rank: int, n_classes: int) -> np.ndarray:
        """Reduce `distances` to a column per class."""
        nearest = np.full((n_classes, len(distances)), _FAR)
        for label in np.unique(self.classes[self.classes[:, rank] >= 0, rank]):
            nearest[label] = distances[:, self.classes[:, rank] == label].min(axis=1)
        return nearest.T

    def completeness(self, X: np.ndarray, rank: int = -1) -> np.ndarray:
        """The share of each row's traits that is known, weighted by how well they part classes."""
        means = self.means if rank == -1 else self._means(rank)[np.unique(self.classes[:, rank])]
        weights = means.var(axis=0) / self.spreads[rank] ** 2 + 0.01
        return (~np.isnan(X[:, self.encoding.trait]) @ weights / weights.sum()).round(9)

    def _means(self, rank: int, n_classes: int = 0) -> np.ndarray:
        classes = self.classes[:, rank]
        size = max(n_classes, classes.max() + 1, 1)
        return class_means(self.features[classes >= 0], classes[classes >= 0], size)[0]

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
        return self._by_trait(between, np.maximum)

    def leads(self, X: np.ndarray, rank: int, named: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        """Each trait's log likelihood ratio for a row's named class against its rival."""
        means = self._means(rank, max(named.max(), rivals.max()) + 1)
        means, scaled = means / self.spreads[rank], self.encoding.scaled(X) / self.spreads[rank]
        gains = ((scaled - means[rivals]) ** 2 - (scaled - means[named]) ** 2) / 2
        return self._by_trait(np.where(np.isnan(gains), 0, gains), np.add)

    @property
    def traits(self) -> np.ndarray:
        """The positions of the traits that `worth_measuring` and `leads` have columns for."""
        return np.unique(self.encoding.trait)

    def _by_trait(self, by_feature: np.ndarray, combine: np.ufunc) -> np.ndarray:
        starts = np.unique(self.encoding.trait, return_index=True)[1]
        return combine.reduceat(by_feature, starts, axis=1)


def agree(by_rank: list[np.ndarray], lineages: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Make each rank's probabilities agree, and choose a name at each.

    `lineages` has a row for each combination of classes that exists, such as a genus with one
    of its species. A lineage's probability is the product of its classes', and a class's is the
    sum over its lineages. Each rank's answer is the best class under the answer above it.
    """
    joint = np.ones((len(by_rank[0]), len(lineages)))
    for probabilities, classes in zip(by_rank, lineages.T, strict=True):
        joint *= probabilities[:, classes] + _FLOOR
    joint /= joint.sum(axis=1, keepdims=True)
    agreed, best, remaining = [], [], joint
    for probabilities, classes in zip(by_rank, lineages.T, strict=True):
        members = sparse.eye_array(probabilities.shape[1], format="csr")[classes]
        agreed.append(joint @ members)
        best.append((remaining @ members).argmax(axis=1))
        remaining = remaining * (classes == best[-1][:, None])
    return agreed, np.column_stack(best)


@dataclass
class Comparison:
    """New specimens beside the references.

    Attributes
    ----------
    adjusted, contexts
        The trait matrix in an average context, and the position of each row's likeliest context.
    features
        The same in the references' encoding.
    distances
        For each rank, from each row to each reference.
    """

    evidence: Evidence
    adjusted: np.ndarray
    contexts: np.ndarray
    in_unseen_context: np.ndarray
    features: np.ndarray
    distances: list[np.ndarray]


@storable("taxonomy.identifier")
@dataclass
class Identifier:
    """A classifier for each rank, with the `lineages` that make them `agree`.

    A specimen counts as whole at the completeness `whole`, since references have gaps too.
    """

    classifiers: list[Classifier]
    lineages: np.ndarray
    references: References
    contexts: Contexts
    whole: float = 1.0

    def compare(self, X: np.ndarray, context_codes: np.ndarray) -> Comparison:
        """Weigh up the rows of a trait matrix. Nothing can be compared in an unseen context."""
        placed = self.contexts.place(X, context_codes)
        by_rank = [placed.average(each.predict(placed.query)) for each in self.classifiers]
        probabilities, best = agree(by_rank, self.lineages)
        adjusted = placed.query.X[placed.likeliest]
        distances = [self.references.distances(adjusted, rank) for rank in range(len(by_rank))]
        novelty = [
            self._novelty(placed, each, rank, best[:, rank]) for rank, each in enumerate(distances)
        ]
        preserved = (self.references.completeness(X) / self.whole).clip(max=1)
        preserved[placed.is_unseen] = 0
        evidence = Evidence(probabilities, novelty, preserved, best)
        contexts = placed.query.contexts[placed.likeliest]
        features = placed.query.features(self.references.encoding)[placed.likeliest]
        return Comparison(evidence, adjusted, contexts, placed.is_unseen, features, distances)

    def _novelty(
        self, placed: Placed, distances: np.ndarray, rank: int, named: np.ndarray
    ) -> np.ndarray:
        """Five signs that the name cannot be trusted.

        They are the distance to the nearest reference; that to the nearest of the named class; the
        log of its ratio to the nearest of another class; how little support the kernel gives the
        name; and how much of what tells this rank's classes apart is missing. Probabilities must
        add up to one, but the kernel's support fades away from the references.
        """
        classifier, rows = self.classifiers[rank], np.arange(len(named))
        nearest = self.references.nearest_by_class(distances, rank, classifier.n_classes)
        to_named = nearest[rows, named]
        nearest[rows, named] = _FAR
        to_other = nearest.min(axis=1)
        support = placed.average(classifier.support(placed.query))[rows, named]
        signs = [np.minimum(to_named, to_other), to_named, np.log(to_named / to_other), -support]
        known = self.references.completeness(placed.query.X[placed.likeliest], rank)
        return np.column_stack([*signs, 1 - known])

"""One training set, with the work that all methods and ranks have in common."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from paleoml.io.values.names import DOUBTFUL
from paleoml.modelling.cells import Cell
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.methods import screening, selection
from paleoml.studies.taxonomy.methods.context import Contexts
from paleoml.studies.taxonomy.methods.discriminants import Discriminants
from paleoml.studies.taxonomy.methods.encoding import LogScaled, OneHot
from paleoml.studies.taxonomy.methods.identifier import References
from paleoml.studies.taxonomy.methods.sample import Sample, thin


class Training:
    """Specimens made ready for the classifiers. Nothing here looks beyond them.

    Attributes
    ----------
    sample
        The specimens, adjusted to an average context, with the order of coded states settled.
    own_contexts
        The position of each row's context in `contexts`.
    thinned
        The rows that stand for a large table wherever all of it would cost too much.
    """

    def __init__(self, sample: Sample, settings: Settings):
        self.settings = settings
        self.contexts, self.own_contexts = Contexts.fit(sample)
        lineages, n_states = sample.lineages(), sample.n_states.copy()
        for trait in np.flatnonzero(sample.maybe_ordered):
            if screening.tests_as_ordered(sample.X[:, trait], n_states[trait], lineages):
                n_states[trait] = 0
        adjusted = self.contexts.adjust(sample.X, self.own_contexts)
        self.sample = replace(sample, X=adjusted, n_states=n_states)
        self.thinned = thin(lineages, settings.search_specimens, settings.seed)

    @cached_property
    def log_scaled(self) -> LogScaled:
        """The encoding of the methods that are not the paper's."""
        some = self.sample.rows(self.thinned)
        kept = screening.most_telling(some.X, some.n_states, some.lineages())
        return LogScaled.fit(some.X, some.n_states, kept)

    @cached_property
    def features(self) -> np.ndarray:
        """The training set in that encoding."""
        return self.log_scaled.transform(self.sample.X)

    @cached_property
    def ranks(self) -> list["RankTraining"]:
        """The training of each rank."""
        return [RankTraining(self, rank) for rank in range(self.sample.y.shape[1])]

    @cached_property
    def references(self) -> References:
        """The specimens that new ones are compared with."""
        rows, finest = self.thinned, self.ranks[-1]
        means = np.tile(self.log_scaled.mean, (finest.n_classes, 1))
        means[finest.seen] = finest.discriminants.means
        spreads = np.array([rank.discriminants.spread for rank in self.ranks])
        return References(self.log_scaled, self.features[rows], self.sample.y[rows], spreads, means)


class RankTraining:
    """The specimens that are named at one rank, and the models fitted to them so far."""

    def __init__(self, training: Training, rank: int):
        self.training, self.settings = training, training.settings
        self.n_classes = training.sample.n_classes[rank]
        labels = training.sample.y[:, rank]
        # A fold with no name at this rank can only guess the first class.
        self.rows = np.flatnonzero(labels >= 0) if (labels >= 0).any() else np.array([0])
        self.seen, self.y = np.unique(labels[self.rows].clip(0), return_inverse=True)
        self.certainty = np.where(training.sample.doubted[self.rows, rank], DOUBTFUL, 1.0)
        self.models: dict[Cell, Any] = {}

    @cached_property
    def discriminants(self) -> Discriminants:
        """The classes' means and spread in the log-scaled features.

        The rows of one individual are not independent, so each weighs ``1 / sqrt(rows)``.
        """
        training = self.training
        individuals = training.sample.individuals[self.rows]
        return Discriminants(
            training.features[self.rows],
            training.log_scaled.gap_covariance,
            self.y,
            self.certainty / np.sqrt(np.bincount(individuals)[individuals]),
            training.own_contexts[self.rows],
            len(training.contexts.codes),
            self.settings.seed,
        )

    @cached_property
    def key_traits(self) -> tuple[OneHot, np.ndarray]:
        """The paper's encoding of its key traits, and the specimens in it."""
        X, n_states = self.training.sample.X[self.rows], self.training.sample.n_states
        settings = self.settings
        rows = thin(self.y, settings.search_specimens, settings.seed)
        kept = selection.key_traits(X[rows], n_states, self.y[rows], settings)
        encoding = OneHot.fit(X, n_states, kept)
        return encoding, encoding.transform(X)

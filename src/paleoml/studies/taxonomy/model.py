"""The saved models: one that names specimens, and one that can only place them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.bundle.storage import storable
from paleoml.modelling.identifications import COLUMNS
from paleoml.modelling.status import Trust
from paleoml.studies.taxonomy.inputs.contexts import ContextColumn
from paleoml.studies.taxonomy.inputs.traits import Trait, TraitMatrix
from paleoml.studies.taxonomy.methods.context import Contexts
from paleoml.studies.taxonomy.methods.identifier import Identifier

COORDINATES = ["coordinate_1", "coordinate_2"]


@storable("taxonomy.rank")
@dataclass
class Rank:
    """A label column: its heading, its prefix in column names, and its classes.

    `typical_distances` are quantiles of the distance from a held-out specimen to its own class.
    """

    name: str
    key: str
    classes: list[str]
    typical_distances: np.ndarray

    def typicality(self, distances: np.ndarray) -> np.ndarray:
        """The share of held-out specimens that lay at least this far from their own class."""
        if not len(self.typical_distances):
            return np.full(len(distances), np.nan)
        nearer = np.searchsorted(self.typical_distances, distances)
        return (1 - nearer / len(self.typical_distances)).round(2)


@storable("taxonomy.ordination")
@dataclass
class Ordination:
    """The principal coordinates of some references, and a linear map that places new specimens.

    `weights` has a row for each feature of a specimen, and a last one for the constant.
    """

    places: pd.DataFrame
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, places: pd.DataFrame, labels: np.ndarray, features: np.ndarray) -> "Ordination":
        """Regress the coordinates on the references' features."""
        centre = features.mean(axis=0)
        weights = np.linalg.lstsq(features - centre, places.to_numpy(), rcond=1e-3)[0]
        return cls(
            places, labels, np.vstack([weights, places.mean().to_numpy() - centre @ weights])
        )

    @classmethod
    def by_distances(
        cls, places: pd.DataFrame, labels: np.ndarray, distances: np.ndarray
    ) -> "Ordination":
        """Gower's (1968) formula for adding a point, whose features are its squared distances."""
        coordinates = places.to_numpy()
        variation = (coordinates**2).sum(axis=0)
        # An axis that holds only rounding errors places nothing.
        weights = -coordinates / np.where(variation > 1e-6 * variation[0], 2 * variation, np.inf)
        return cls(places, labels, np.vstack([weights, -(distances**2).mean(axis=0) @ weights]))

    def place(self, features: np.ndarray) -> np.ndarray:
        """The two coordinates of each row."""
        return features @ self.weights[:-1] + self.weights[-1]


@storable("taxonomy.collection")
@dataclass
class Collection:
    """The references as they were measured, to set a new specimen beside.

    Attributes
    ----------
    X, contexts
        In the order of the identifier's references: the traits, and the position of the context.
    fingerprints
        Hashes by which a training specimen is known again.
    """

    X: np.ndarray
    contexts: np.ndarray
    ordination: Ordination
    fingerprints: np.ndarray


@storable("taxonomy.model")
@dataclass
class Model:
    """All that is needed to identify new specimens.

    Attributes
    ----------
    trust, pooled_trust
        The rules for the status of one row, and of an individual's rows together.
    correlation
        How alike the errors of one individual's rows are.
    collection
        None in a bundle of format 1.
    """

    traits: list[Trait]
    within: list[ContextColumn]
    id_column: str | None
    ranks: list[Rank]
    identifier: Identifier
    reference_ids: np.ndarray
    trust: Trust
    pooled_trust: Trust
    correlation: float
    collection: Collection | None

    def columns(self) -> dict[str, type]:
        """The columns of the answers, and their types."""
        answer = COLUMNS | {"nearest": str}
        columns = {"id": str} | answer | {"next_trait": str}
        if len(self.ranks) > 1:
            columns["rank"] = str
            for rank in self.ranks:
                columns |= {f"{rank.key}_{name}": kind for name, kind in answer.items()}
        columns |= {"comparable": int, "typicality": float, "decided_by": str, "outside_range": str}
        return columns | dict.fromkeys(COORDINATES, float)


@storable("taxonomy.placement")
@dataclass
class Placement:
    """References that cannot test a classifier, among which new specimens can still be placed.

    Attributes
    ----------
    matrix
        Their traits, in an average context.
    groups
        Each one's group in Ward's tree, or 0 if the tree had no room for it.
    placed
        The positions of those that `ordination` shows. Its features are squared distances to them.
    usual_distance, farthest
        The mean distance between references, and that within which nearly all have a neighbour.
    """

    matrix: TraitMatrix
    within: list[ContextColumn]
    contexts: Contexts
    id_column: str | None
    label: str | None
    names: np.ndarray
    groups: np.ndarray
    placed: np.ndarray
    ordination: Ordination
    usual_distance: float
    farthest: float

    @property
    def traits(self) -> list[Trait]:
        """The traits of `matrix`."""
        return self.matrix.traits

    def columns(self) -> dict[str, type]:
        """The columns of the answers, and their types."""
        columns = {"id": str} | COLUMNS | {"nearest": str, "comparable": int, "distance": float}
        return columns | {"group": str} | dict.fromkeys(COORDINATES, float)

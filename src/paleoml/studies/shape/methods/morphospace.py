"""Compare a specimen with the references on just the part of it that is preserved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from paleoml.bundle.storage import storable
from paleoml.modelling.neighbours import novelty_scores
from paleoml.studies.shape.methods.discriminants import ShapeDiscriminant
from paleoml.studies.shape.methods.procrustes import SIZE_WEIGHT

#: A specimen with this much preserved is whole. Real whole bones measure 0.99 or so.
WHOLE = 0.95
#: What parts scraps, halves, most of a bone, and whole bones.
BAND_EDGES = (0.33, 0.65, WHOLE)
N_SIGNS = 4
_TINY = 1e-9
# Enough of the references' variation to tell bone from damage, and three standard deviations.
_MOST_COMPONENTS, _MOST_REFERENCES, _OUTLYING = 15, 100, 3
# Relative to size: the error of a distance that is measured to sampled points.
_MEASURING_ERROR = 0.002


@storable("shape.placement")
@dataclass(frozen=True)
class Placement:
    """A specimen, superimposed on the references.

    Attributes
    ----------
    shape
        Its departure from their mean at each coordinate, with NaN where nothing can be compared.
    log_size
        NaN if it is not known.
    preserved
        The share of it that is there.
    """

    shape: np.ndarray
    log_size: float
    preserved: float


@storable("shape.morphospace")
@dataclass(frozen=True)
class Morphospace:
    """The superimposed references. Coordinates are relative to each specimen's size.

    Attributes
    ----------
    shapes : array of shape (n_references, n_coordinates)
        Departures from the mean.
    log_sizes : array of shape (n_references,)
        NaN when size is to be ignored.
    pose_effects : array of shape (n_coordinates, n_effects)
        What a small shift or turn does to a shape, and in the last column a growth in size.
    strain_effects : array of shape (n_coordinates, n_strains)
        What one standard deviation of each distortion by the rock does to it.
    """

    shapes: np.ndarray
    log_sizes: np.ndarray
    pose_effects: np.ndarray
    strain_effects: np.ndarray

    def beside(self, specimens: Sequence[Placement] = (), is_damaged: bool = False) -> "Overlap":
        """Superimpose everything again on the coordinates that all the specimens have.

        The poses are close already, so that is a linear regression on the effects of pose.
        """
        shapes = np.vstack([self.shapes, *(each.shape for each in specimens)])
        kept = ~np.isnan(shapes).any(axis=0)
        effects = self.pose_effects[kept]
        rows = np.vstack([shapes[:, kept], self.strain_effects[kept].T])
        amounts = rows @ np.linalg.pinv(effects).T
        rows = (rows - amounts @ effects.T) / np.sqrt(kept.sum())
        log_sizes = np.append(self.log_sizes, [each.log_size for each in specimens])
        if not np.isnan(log_sizes).any():
            sizes = amounts[:, -1] + np.pad(log_sizes, (0, len(rows) - len(shapes)))
            rows = np.column_stack([rows, SIZE_WEIGHT * sizes])
        references, own, strains = np.split(rows, [len(self.shapes), len(shapes)])
        return Overlap(references, own, strains if is_damaged else None, kept)

    def without_damage(self, specimens: Sequence[Placement], train: np.ndarray) -> list[Placement]:
        """Leave out the spots of scans that no blend of the references `train` explains.

        They are the edges of breaks, worn facets and matrix. Landmarks are left as they are.
        """
        if not self.strain_effects.size:
            return list(specimens)
        shapes = self.shapes[train[:: 1 + len(train) // _MOST_REFERENCES]]
        count = min(_MOST_COMPONENTS, len(shapes) // 3)
        components = shapes.T @ np.linalg.eigh(shapes @ shapes.T)[1][:, ::-1][:, :count]
        basis = np.linalg.qr(np.hstack([components, self.pose_effects, self.strain_effects]))[0]
        usual = (shapes - shapes @ basis @ basis.T).std(axis=0) + _MEASURING_ERROR
        return [replace(each, shape=_explained(each.shape, basis, usual)) for each in specimens]


def _explained(shape: np.ndarray, basis: np.ndarray, usual: np.ndarray) -> np.ndarray:
    kept = is_present = ~np.isnan(shape)
    for _ in range(3):
        own = basis[kept]
        blend = basis @ np.linalg.lstsq(own.T @ own, shape[kept] @ own, rcond=1e-6)[0]
        misfits = np.abs(np.nan_to_num(shape) - blend) / usual
        # A scan that is unusual all over is judged by its own spread, and so stays unusual.
        spread = max(1.0, 1.48 * float(np.median(misfits[is_present])))
        kept = is_present & (misfits < _OUTLYING * spread)
    return np.where(kept, shape, np.nan)


@dataclass(frozen=True)
class Overlap:
    """References and specimens on their shared coordinates, and then their size if it is known.

    Distances between rows are root mean square departures, relative to size.
    """

    references: np.ndarray
    specimens: np.ndarray
    distortions: np.ndarray | None
    kept: np.ndarray

    def judge(
        self,
        truth: np.ndarray,
        train: np.ndarray,
        rows: np.ndarray,
        given: np.ndarray | None = None,
    ) -> "Verdict":
        """Weigh `rows` against the references `train`, by discriminants on these coordinates.

        Probabilities that are `given` by another classifier stand, and decide the name.
        """
        references = self.references[train]
        model = ShapeDiscriminant(shrinkage=0.3, robust=True)
        misfits = model.fit(references, truth[train], self.distortions).mahalanobis(rows)
        own = np.zeros((len(rows), truth.max() + 1))
        own[:, model.classes_] = model.probabilities_at(misfits)
        remoteness = np.full(own.shape, np.nan)
        remoteness[:, model.classes_] = np.log(misfits / model.usual_ + _TINY) / 2
        found = own if given is None else given
        named = model.classes_[found[:, model.classes_].argmax(axis=1)]

        spread = np.sqrt(references.var(axis=0).sum()) or 1.0
        distances = cdist(rows, references) / spread + _TINY
        to_named = np.where(truth[train] == named[:, None], distances, np.inf).min(axis=1)
        at = np.arange(len(rows)), named
        logs = np.log([novelty_scores(distances), to_named, 1 / (own[at] + 1e-4)])
        return Verdict(found, np.column_stack([remoteness[at], *logs]), remoteness)


class Verdict(NamedTuple):
    """What the references say of some specimens, a row for each.

    Attributes
    ----------
    probabilities
    novelty
        Signs that a specimen is not of the class that it was named for, all logarithms: its
        remoteness from that class; its distance to the nearest references of any class, and to the
        nearest of that one; and the discriminant's own odds against the name.
    remoteness
        The log Mahalanobis distance to each class, relative to that of a usual member.
    """

    probabilities: np.ndarray
    novelty: np.ndarray
    remoteness: np.ndarray

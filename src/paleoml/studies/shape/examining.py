"""Take a new scan, or new landmarks, as far as a place among the references."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from paleoml.bundle.storage import storable
from paleoml.errors import PaleomlError
from paleoml.io.shapes.configurations import Configuration
from paleoml.studies.shape.config import TOPOLOGICAL, Features
from paleoml.studies.shape.inputs.duplicates import fingerprint, landmark_fingerprint
from paleoml.studies.shape.inputs.scheme import Scheme, have_extent
from paleoml.studies.shape.methods import signatures
from paleoml.studies.shape.methods.atlas import Atlas, scatter
from paleoml.studies.shape.methods.discriminants import DiscriminantBlend, ShapeDiscriminant
from paleoml.studies.shape.methods.marginal_likelihood import EvidenceMKL
from paleoml.studies.shape.methods.morphospace import WHOLE, Morphospace, Placement
from paleoml.studies.shape.methods.procrustes import ProcrustesAlignment
from paleoml.studies.shape.methods.registration import Pose
from paleoml.studies.shape.methods.screening import LandmarkScreen
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.studies.shape.methods.variational import VariationalMKL


@dataclass(frozen=True)
class Examined:
    """One new specimen.

    Attributes
    ----------
    probabilities
        The saved classifier's, for a whole specimen. None for a damaged one.
    doubt
        A reason to distrust it, such as swapped landmarks.
    is_foreign
        Whether it fits the references nowhere.
    distances, pose
        For a scan: its `form_distances` to the references if it is whole, and what takes its
        coordinates to the atlas's.
    """

    placement: Placement
    probabilities: np.ndarray | None
    fingerprint: np.ndarray
    doubt: str = ""
    is_foreign: bool = False
    distances: np.ndarray | None = None
    pose: Pose | None = None


@storable("shape.scan_examiner")
@dataclass(frozen=True)
class ScanExaminer:
    """Examines meshes, with no need of those that it was trained on.

    Attributes
    ----------
    atlas
        None in a model of bundle format 1, which takes every scan for whole.
    misfit_limit
        No simulated fragment fitted the templates much worse than this.
    """

    references: list[signatures.Signature]
    features: Features
    classifier: EvidenceMKL | VariationalMKL
    form_scales: np.ndarray
    atlas: Atlas | None
    misfit_limit: float

    def examine(self, paths: Sequence[Path]) -> list[Examined | str]:
        """Each mesh, or what is wrong with its file."""
        outcomes: list[Examined | str] = []
        for path in paths:
            try:
                outcomes.append(self._examine(path))
            except PaleomlError as error:
                outcomes.append(str(error))
        return outcomes

    def _examine(self, path: Path) -> Examined:
        surface = read_surface(path).without_debris()
        found = Examined(
            Placement(np.empty(0), np.log(surface.size), 1), None, fingerprint(surface)
        )
        if self.atlas is not None:
            fit = self.atlas.fit(scatter(surface))
            pose = Pose(np.eye(3), -surface.centroid).then(fit.pose)
            if fit.placement.preserved < WHOLE:
                is_foreign = fit.misfit > self.misfit_limit
                return replace(found, placement=fit.placement, pose=pose, is_foreign=is_foreign)
            whole = Placement(fit.departures, fit.placement.log_size, 1)
            found = replace(found, placement=whole, pose=pose)
        needs_topology = self.classifier.weights_[: len(TOPOLOGICAL)].any()
        topology = signatures.find_topology(surface, self.features) if needs_topology else []
        signature = signatures.sign(surface, topology, self.features)
        distances = signatures.compare(signature, self.references)
        return replace(
            found,
            probabilities=self.classifier.predict_proba(distances[:, None])[0],
            distances=signatures.form_distances(distances, self.form_scales),
        )


@storable("shape.landmark_examiner")
@dataclass(frozen=True)
class LandmarkExaminer:
    """Examines landmarks."""

    scheme: Scheme
    alignment: ProcrustesAlignment
    classifier: ShapeDiscriminant | DiscriminantBlend
    screen: LandmarkScreen

    def examine(self, specimens: Sequence[Configuration]) -> list[Examined | str]:
        """Each specimen, or why it cannot be compared."""
        outcomes: list[Examined | str] = [
            f"{each.name} {why}. Digitise it as the references were, with NA for any gap."
            if (why := self.scheme.mismatch(each))
            else ""
            for each in specimens
        ]
        rows = np.flatnonzero([not each for each in outcomes])
        points = self.scheme.points([specimens[row] for row in rows.tolist()])
        is_usable = have_extent(points)
        for row in rows[~is_usable]:
            outcomes[row] = "too little is preserved: it has under three landmarks"
        rows, points = rows[is_usable], points[is_usable]
        if not len(rows):
            return outcomes
        is_scaled = np.array([specimens[row].is_scaled for row in rows])
        placements = place_landmarks(self.alignment, points, is_scaled)
        features = self.alignment.transform(points.reshape(len(points), -1))
        probabilities = self.classifier.predict_proba(features)
        faults = self.screen.faults(points, self.scheme.used + 1)
        for at, row in enumerate(rows):
            is_whole = placements[at].preserved == 1 and (is_scaled[at] or not self.alignment.size)
            outcomes[row] = Examined(
                placements[at],
                probabilities[at] if is_whole else None,
                landmark_fingerprint(points[at]),
                doubt=faults[at],
            )
        return outcomes


def place_landmarks(
    alignment: ProcrustesAlignment, points: np.ndarray, is_scaled: np.ndarray
) -> list[Placement]:
    """Superimpose specimens. Estimated landmarks serve only to slide the others."""
    shapes, sizes = alignment.align(points.reshape(len(points), -1))
    departures = _as_rows(np.where(np.isnan(points), np.nan, shapes - alignment.consensus_))
    log_sizes = np.where(is_scaled, np.log(sizes), np.nan)
    preserved = 1 - np.isnan(points[:, :, 0]).mean(axis=1)
    return list(map(Placement, departures, log_sizes.tolist(), preserved.tolist()))


def landmark_space(alignment: ProcrustesAlignment, points: np.ndarray) -> Morphospace:
    """The references' landmarks, with the missing ones estimated."""
    shapes, sizes = alignment.align(points.reshape(len(points), -1))
    consensus, axes = alignment.consensus_, np.eye(points.shape[2])
    shifts = [np.broadcast_to(axis, consensus.shape) for axis in axes]
    planes = [np.outer(one, other) for at, one in enumerate(axes) for other in axes[:at]]
    turns = [consensus @ (plane - plane.T) for plane in planes]
    return Morphospace(
        shapes=_as_rows(shapes - consensus),
        log_sizes=np.log(sizes) if alignment.size else np.full(len(sizes), np.nan),
        pose_effects=_as_rows(np.array([*shifts, *turns, consensus])).T,
        strain_effects=np.empty((consensus.size, 0)),
    )


def _as_rows(departures: np.ndarray) -> np.ndarray:
    """Scale so that the root mean square of a row is its Procrustes distance."""
    return departures.reshape(len(departures), -1) * np.sqrt(departures[0].size)

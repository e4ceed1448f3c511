"""The saved model: a classifier with the reference collection that it compares new scans to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.bundle.storage import storable
from paleoml.modelling import reliability
from paleoml.studies.shape.config import KERNELS, TOPOLOGICAL, Features
from paleoml.studies.shape.methods.evidence import EvidenceMKL
from paleoml.studies.shape.methods.signatures import Signature, compare, find_topology, sign
from paleoml.studies.shape.methods.surface import Surface
from paleoml.studies.shape.methods.variational import VariationalMKL

# All three are relative measures. Size varies about three times as much as outline among
# related animals, and the surface distance runs about twice as high.
_FORM_SCALES = {"size": 1 / 3, "outline": 1.0, "surface": 1 / 2}
_SUSPECT_SIZE_RATIO = 3


def form_scales(kernels: Collection[str]) -> np.ndarray:
    """What each kernel counts for in `form_distances`. Size counts only if it is among them."""
    scales = _FORM_SCALES | ({} if "size" in kernels else {"size": 0.0})
    return np.array([scales.get(name, 0.0) for name in KERNELS])


def form_distances(distances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """One overall distance, for finding neighbours and strangers.

    It ignores the learned weights on purpose: a new kind of bone may be odd in just the ways
    that did not help to tell the known classes apart.
    """
    return np.sqrt(sum((scales[at] * distances[at]) ** 2 for at in np.flatnonzero(scales)))


@storable("shape.identifier")
@dataclass(frozen=True)
class Identifier:
    """Identifies surfaces, with no need of the meshes that it was trained on.

    Attributes
    ----------
    classes : list of str
    names, labels, references : list
        The file name, the class and the signature of each training specimen.
    form_scales : array of shape (n_kernels,)
    """

    classes: list[str]
    names: list[str]
    labels: list[str]
    references: list[Signature]
    features: Features
    classifier: EvidenceMKL | VariationalMKL
    calibration: reliability.Calibration
    novelty: reliability.Novelty
    form_scales: np.ndarray

    def measure(self, surface: Surface) -> tuple[np.ndarray, float]:
        """A surface's distances to the references, of shape (n_kernels, n), and its size."""
        needs_topology = self.classifier.weights_[: len(TOPOLOGICAL)].any()
        topology = find_topology(surface, self.features) if needs_topology else []
        return compare(sign(surface, topology, self.features), self.references), surface.size

    def identify(self, ids: Sequence[str], measured: Sequence[tuple]) -> pd.DataFrame:
        """The answers for surfaces, from what `measure` gave for each."""
        each, sizes = zip(*measured, strict=True)
        distances = np.stack(each, axis=1)
        probabilities = self.calibration.calibrate(self.classifier.predict_proba(distances))
        overall = form_distances(distances, self.form_scales)
        return reliability.identifications(
            list(ids),
            self.classes,
            probabilities,
            self.calibration.candidates(probabilities),
            novel=self.novelty.is_novel(reliability.novelty_scores(overall)),
            nearest=reliability.nearest_references(overall, self.names, self.labels),
            doubts=[self._unit_doubt(size) for size in sizes],
        )

    def _unit_doubt(self, size: float) -> str:
        sizes = [reference.size for reference in self.references]
        is_usual = min(sizes) / _SUSPECT_SIZE_RATIO < size < max(sizes) * _SUSPECT_SIZE_RATIO
        uses_size = any(
            weight and name in ("size", "loops", "voids")
            for name, weight in zip(
                KERNELS, self.classifier.weights_ + self.form_scales, strict=True
            )
        )
        if is_usual or not uses_size:
            return ""
        return f"it is {size / np.median(sizes):.3g} times the usual size, so check its units"

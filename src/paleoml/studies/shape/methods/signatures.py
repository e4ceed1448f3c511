"""What is kept of each scan, and the distances between two such signatures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from paleoml.bundle.storage import storable
from paleoml.studies.shape.config import KERNELS, TOPOLOGICAL, Features
from paleoml.studies.shape.methods import harmonics
from paleoml.studies.shape.methods.surface import Surface
from paleoml.studies.shape.methods.topology import Persistence, persistence
from paleoml.studies.shape.methods.transport import QuantisedDiagram, wasserstein

DESCRIPTOR_DRAWS = 40_000
_QUANTILES = np.linspace(0.02, 0.98, 25)
# All three are relative measures. Size varies about three times as much as outline among
# related animals, and the surface distance runs about twice as high.
_FORM_SCALES = {"size": 1 / 3, "outline": 1.0, "surface": 1 / 2}

# Registered here because the configuration must import without NumPy.
storable("shape.features")(Features)


@storable("shape.signature")
@dataclass(frozen=True)
class Signature:
    """All that comparing a specimen needs. Only `size` depends on the scan's unit.

    Attributes
    ----------
    size : float
    descriptors : dict
        By kernel. Real arrays are compared as they are; complex ones are harmonics, which are
        compared at their best alignment.
    diagrams : list of QuantisedDiagram
        The reduced diagrams of loops and of voids, or none if topology is not needed.
    """

    size: float
    descriptors: dict[str, np.ndarray]
    diagrams: list[QuantisedDiagram]


def find_topology(surface: Surface, features: Features) -> list[Persistence]:
    """The loops and voids of a surface, scaled to unit size about its centroid."""
    return persistence(surface.even_sample(features.points) / surface.size)


def sign(surface: Surface, topology: Sequence[Persistence], features: Features) -> Signature:
    """Describe a surface in ways that do not depend on its pose, its side or its meshing."""
    points = surface.draw(DESCRIPTOR_DRAWS) @ surface.axes / surface.size
    hull = ConvexHull(points)
    shell = Surface.from_corners(points[hull.simplices])
    spreads = surface.spreads / surface.size
    on_shells = harmonics.shell_harmonics(points)
    lengths = [surface.areas.sum() ** 0.5 / surface.size, hull.area**0.5, hull.volume ** (1 / 3)]
    chords = points - np.random.default_rng(0).permutation(points)
    descriptors = {
        "size": np.log([surface.size]),
        "proportions": np.log([*spreads, *lengths]),
        "spans": np.quantile(np.linalg.norm([chords, points], axis=2), _QUANTILES, axis=1).ravel(),
        "spectrum": harmonics.power_spectrum(on_shells),
        "surface": on_shells,
        # With the three axes stretched to one length, what remains is not proportion.
        "relief": harmonics.shell_harmonics(points / spreads / 3**0.5),
        "outline": harmonics.outline_harmonics(
            (points[hull.vertices] - shell.centroid) @ shell.axes / shell.size
        ),
    }
    diagrams = [
        QuantisedDiagram.from_diagram(each.diagram, features.exact_distances) for each in topology
    ]
    return Signature(surface.size, descriptors, diagrams)


def compare(one: Signature, others: Sequence[Signature]) -> np.ndarray:
    """The distances from one specimen to others, of shape (n_kernels, n_others).

    The topological distances are zero when `one` has no diagrams.
    """
    distances = np.zeros((len(KERNELS), len(others)), dtype=np.float32)
    if one.diagrams:
        distances[: len(TOPOLOGICAL)] = np.transpose([diagram_distances(one, o) for o in others])
    distances[len(TOPOLOGICAL) :] = descriptor_distances([one], others)[:, 0]
    return distances


def diagram_distances(one: Signature, other: Signature) -> np.ndarray:
    """The distances of the topological kernels."""
    pairs = zip(one.diagrams, other.diagrams, strict=True)
    return np.ravel([wasserstein(own, theirs, one.size, other.size) for own, theirs in pairs])


def descriptor_distances(rows: Sequence[Signature], columns: Sequence[Signature]) -> np.ndarray:
    """The distances of the other kernels, of shape (n_kernels, n_rows, n_columns)."""
    distances = []
    for name in KERNELS[len(TOPOLOGICAL) :]:
        own, theirs = (np.array([s.descriptors[name] for s in side]) for side in (rows, columns))
        measure = harmonics.aligned_distances if np.iscomplexobj(own) else cdist
        distances.append(measure(own, theirs))
    return np.array(distances, dtype=np.float32)


def form_scales(kernels: Collection[str]) -> np.ndarray:
    """What each kernel counts for in `form_distances`. Size counts only if it is among them."""
    scales = _FORM_SCALES | ({} if "size" in kernels else {"size": 0.0})
    return np.array([scales.get(name, 0.0) for name in KERNELS])


def form_distances(distances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """One overall distance, for finding neighbours.

    It ignores the learned weights on purpose: a new kind of bone may be odd in just the ways
    that did not help to tell the known classes apart.
    """
    return np.sqrt(sum((scales[at] * distances[at]) ** 2 for at in np.flatnonzero(scales)))

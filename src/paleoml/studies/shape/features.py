"""Every scan's signature, the distances between them and their atlas, cached by content."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from paleoml.bundle import storage
from paleoml.core import parallel
from paleoml.core.folders import content_hash
from paleoml.io.shapes import meshes, ply
from paleoml.modelling.cache import keep, recall
from paleoml.studies.shape.comparing import compare_all
from paleoml.studies.shape.config import Features
from paleoml.studies.shape.inputs.data import Collection
from paleoml.studies.shape.inputs.duplicates import copy_sets, fingerprint
from paleoml.studies.shape.methods import breakage
from paleoml.studies.shape.methods.atlas import Atlas, Fit, build_atlas, scatter
from paleoml.studies.shape.methods.morphospace import Morphospace, Placement
from paleoml.studies.shape.methods.signatures import (
    Signature,
    find_topology,
    form_distances,
    form_scales,
    sign,
)
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.studies.shape.methods.topology import DIMENSIONS

# An edit to any of these makes what they cached stale.
_RECIPE = (
    *("comparing", "features", "inputs/duplicates", "methods/harmonics", "methods/signatures"),
    *("methods/surface", "methods/topology", "methods/transport"),
    *("methods/atlas", "methods/breakage", "methods/registration"),
)
_MOST_BREAKS_EACH = 5
_BREAKS_PER_TASK = 15


@storage.storable("shape.specimen")
@dataclass(frozen=True)
class Specimen:
    """One scan's features, in the scan's own unit and coordinates.

    `diagrams` and `centres` are by kind of feature, as `topology.Persistence` describes them.
    """

    signature: Signature
    fingerprint: np.ndarray
    diagrams: dict[str, np.ndarray]
    centres: dict[str, np.ndarray]
    points: np.ndarray


@storage.storable("shape.fragments")
@dataclass(frozen=True)
class Fragments:
    """References that were broken by simulation, each placed as a new scan would be.

    `rows` says which reference each came from, and `misfits` is as in `atlas.Fit`.
    """

    rows: np.ndarray
    placements: list[Placement]
    misfits: np.ndarray


@storage.storable("shape.comparison")
@dataclass(frozen=True)
class Comparison:
    """The specimens, and their distances as an array of shape (n_kernels, n, n)."""

    features: Features
    specimens: list[Specimen]
    distances: np.ndarray
    atlas: Atlas
    space: Morphospace
    fragments: Fragments


def compute(data: Collection, features: Features, cache: Path) -> Comparison | None:
    """Describe and compare the labelled meshes, computing only what `cache` lacks."""
    if data.landmarks:
        return None
    sources = [
        Path(meshes.__file__),
        Path(ply.__file__),
        *(Path(__file__).parent / f"{name}.py" for name in _RECIPE),
    ]
    folder = cache / _digest(
        [features.model_dump_json(exclude={"fragments"}), *map(content_hash, sources)]
    )
    keys = [content_hash(path)[:32] for path in data.paths]
    specimens = _specimens(dict(zip(keys, data.paths, strict=True)), features, folder / "meshes")
    described = [specimens[key] for key in keys]
    units = copy_sets([each.fingerprint for each in described], data.units)
    entry = folder / "collections" / _digest([*keys, *map(str, units), str(features.fragments)])
    if not (compared := recall(entry)):
        exact = folder / "pairs" if features.exact_distances else None
        distances = compare_all([each.signature for each in described], keys, exact)
        compared = [distances, *_place(described, distances, units, features.fragments)]
        keep(compared, entry)
    light = [replace(each, points=np.empty((0, 3))) for each in described]
    return Comparison(features, light, *compared)


def describe(path: Path, features: Features) -> Specimen:
    """Compute the features of one mesh file."""
    surface = read_surface(path).without_debris()
    topology = find_topology(surface, features)
    kinds = dict(zip(DIMENSIONS, topology, strict=True))
    return Specimen(
        signature=sign(surface, topology, features),
        fingerprint=fingerprint(surface),
        diagrams={kind: (each.diagram * surface.size).astype("f4") for kind, each in kinds.items()},
        centres={
            kind: each.centres * surface.size + surface.centroid for kind, each in kinds.items()
        },
        points=scatter(surface).astype("f4"),
    )


def _place(
    specimens: list[Specimen], distances: np.ndarray, units: np.ndarray, n_fragments: int
) -> tuple[Atlas, Morphospace, Fragments]:
    scans = [each.points for each in specimens]
    atlas, space = build_atlas(scans, form_distances(distances, form_scales([])))
    count = min(n_fragments, _MOST_BREAKS_EACH * len(scans))
    rows = np.resize(np.random.default_rng(0).permutation(len(scans)), count)
    # Each reference's turns at breaking are spread over the whole range of shares.
    breaks = [
        (scans[row], share, np.flatnonzero(units == units[row]).tolist(), number)
        for number, (row, share) in enumerate(
            zip(rows, np.linspace(*breakage.KEPT_SHARES, count), strict=True)
        )
    ]
    atlas.tables()
    tasks = [breaks[at : at + _BREAKS_PER_TASK] for at in range(0, count, _BREAKS_PER_TASK)]
    found = parallel.run(partial(_fit_broken, atlas=atlas), tasks, "Simulating fragments")
    fits = [fit for some in found for fit in some]
    misfits = np.array([fit.misfit for fit in fits])
    return atlas, space, Fragments(rows, [fit.placement for fit in fits], misfits)


def _fit_broken(breaks: list[tuple[np.ndarray, float, list[int], int]], atlas: Atlas) -> list[Fit]:
    """A fragment is not registered to its own individual, as no new fossil could be."""
    return [
        atlas.fit(
            breakage.damaged(points.astype(float), share, np.random.default_rng(seed)), without=own
        )
        for points, share, own, seed in breaks
    ]


def _specimens(paths: dict[str, Path], features: Features, folder: Path) -> dict[str, Specimen]:
    found = {key: specimen for key in paths for specimen in recall(folder / key)}
    missing = [key for key in paths if key not in found]
    work = partial(describe, features=features)
    made = parallel.stream(work, [paths[key] for key in missing], "Describing meshes")
    for specimen, key in zip(made, missing, strict=True):
        found[key] = specimen
        keep([specimen], folder / key)
    return found


def _digest(parts: list[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]

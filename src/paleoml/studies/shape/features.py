"""Every specimen's signature and all the distances between them, cached by content."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from paleoml.bundle import storage
from paleoml.core import parallel
from paleoml.core.folders import content_hash, replacing, replacing_file
from paleoml.io.shapes import meshes, ply
from paleoml.studies.shape.config import KERNELS, Features
from paleoml.studies.shape.inputs.data import Collection
from paleoml.studies.shape.inputs.duplicates import fingerprint
from paleoml.studies.shape.methods.signatures import Signature, compare, find_topology, sign
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.studies.shape.methods.topology import DIMENSIONS

# An edit to any of these makes what they cached stale.
_RECIPE = (
    *("features", "inputs/duplicates", "methods/harmonics", "methods/signatures"),
    *("methods/surface", "methods/topology", "methods/transport"),
)
_TILE_SIDE = 24
_DAMAGED = (OSError, ValueError, KeyError, EOFError, BadZipFile)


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


@storage.storable("shape.comparison")
@dataclass(frozen=True)
class Comparison:
    """The specimens, and their distances as an array of shape (n_kernels, n, n)."""

    features: Features
    specimens: list[Specimen]
    distances: np.ndarray


@dataclass(frozen=True)
class _Tile:
    """A block of the distance matrix, and which of its cells are still to be computed."""

    rows: list[Signature]
    columns: list[Signature]
    wanted: np.ndarray


def compute(data: Collection, features: Features, cache: Path) -> Comparison:
    """Describe and compare the labelled meshes, computing only what `cache` lacks."""
    sources = [
        Path(meshes.__file__),
        Path(ply.__file__),
        *(Path(__file__).parent / f"{name}.py" for name in _RECIPE),
    ]
    folder = cache / _digest([features.model_dump_json(), *map(content_hash, sources)])
    keys = [content_hash(path)[:32] for path in data.paths]
    specimens = _specimens(dict(zip(keys, data.paths, strict=True)), features, folder / "meshes")
    signatures = {key: specimen.signature for key, specimen in specimens.items()}
    distances = _distances(signatures, folder / "distances")
    position = {key: at for at, key in enumerate(signatures)}
    order = np.array([position[key] for key in keys])
    distances = np.ascontiguousarray(distances[:, order[:, None], order])
    return Comparison(features, [specimens[key] for key in keys], distances)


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
    )


def _specimens(paths: dict[str, Path], features: Features, folder: Path) -> dict[str, Specimen]:
    found = {}
    for key in paths:
        with suppress(*_DAMAGED):
            found[key] = storage.load(folder / key)
    missing = [key for key in paths if key not in found]
    work = partial(describe, features=features)
    made = parallel.stream(work, [paths[key] for key in missing], "Describing meshes")
    for specimen, key in zip(made, missing, strict=True):
        found[key] = specimen
        with replacing(folder / key) as draft:
            storage.save(specimen, draft)
    return {key: found[key] for key in paths}


def _distances(signatures: dict[str, Signature], folder: Path) -> np.ndarray:
    keys, values = np.array(list(signatures)), list(signatures.values())
    distances = _cached_distances(keys, folder)
    wanted = np.tril(np.isnan(distances[0]))
    sides = [slice(start, start + _TILE_SIDE) for start in range(0, len(keys), _TILE_SIDE)]
    blocks = [(rows, columns) for rows in sides for columns in sides if wanted[rows, columns].any()]
    tiles = [
        _Tile(values[rows], values[columns], wanted[rows, columns]) for rows, columns in blocks
    ]
    made = parallel.stream(_compare_tile, tiles, "Comparing shapes")
    for found, (rows, columns) in zip(made, blocks, strict=True):
        first, second = np.nonzero(wanted[rows, columns]) + np.array(
            [[rows.start], [columns.start]]
        )
        distances[:, first, second] = distances[:, second, first] = found
        name = _digest([*keys[rows], "by", *keys[columns]])
        with replacing_file(folder / f"{name}.npz") as draft:
            np.savez(
                draft, rows=keys[rows], columns=keys[columns], tile=distances[:, rows, columns]
            )
    return distances


def _cached_distances(keys: np.ndarray, folder: Path) -> np.ndarray:
    """The distances that are already known, with NaN for the rest."""
    distances = np.full((len(KERNELS), len(keys), len(keys)), np.nan, dtype=np.float32)
    distances[:, range(len(keys)), range(len(keys))] = 0
    position = {key: at for at, key in enumerate(keys)}
    for path in folder.glob("*.npz"):
        with suppress(*_DAMAGED), path.open("rb") as file, np.load(file) as saved:
            rows, columns = (
                np.array([position.get(key, -1) for key in saved[side]])
                for side in ("rows", "columns")
            )
            down, across = np.nonzero(np.outer(rows >= 0, columns >= 0))
            first, second = rows[down], columns[across]
            distances[:, first, second] = saved["tile"][:, down, across]
            distances[:, second, first] = distances[:, first, second]
    return distances


def _compare_tile(tile: _Tile) -> np.ndarray:
    return np.hstack(
        [
            compare(one, [tile.columns[column] for column in np.flatnonzero(wanted)])
            for one, wanted in zip(tile.rows, tile.wanted, strict=True)
            if wanted.any()
        ]
    )


def _digest(parts: list[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]

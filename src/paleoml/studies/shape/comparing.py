"""The distances between all the scans of a collection."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import combinations, combinations_with_replacement
from operator import call
from pathlib import Path

import numpy as np

from paleoml.core import parallel
from paleoml.core.folders import replacing_file
from paleoml.studies.shape.config import KERNELS, TOPOLOGICAL
from paleoml.studies.shape.methods.atlas import medoids
from paleoml.studies.shape.methods.signatures import (
    Signature,
    descriptor_distances,
    diagram_distances,
)
from paleoml.studies.shape.methods.transport import QuantisedDiagram, linearised

_TILE_SIDE = 24
# One pivot leaves a few pairs far out. With four, no kernel's value was out by more than 0.04.
_PIVOTS = 4


def compare_all(
    signatures: Sequence[Signature], keys: Sequence[str], exact: Path | None
) -> np.ndarray:
    """Every kernel's distances, of shape (n_kernels, n, n).

    With a folder `exact`, each pair of diagrams is solved, and kept there under its `keys`.
    """
    import_module("ot")  # Once here, and not in each worker.
    count = len(signatures)
    distances = np.zeros((len(KERNELS), count, count), dtype=np.float32)
    topological, others = distances[: len(TOPOLOGICAL)], distances[len(TOPOLOGICAL) :]
    if exact is None:
        sizes = np.array([each.size for each in signatures])
        by_kind = zip(*(each.diagrams for each in signatures), strict=True)
        topological[:] = np.concatenate([through_pivots(diagrams, sizes) for diagrams in by_kind])
    else:
        pairs = list(combinations(range(count), 2))
        tasks = [
            (signatures[a], signatures[b], exact / f"{keys[a]}-{keys[b]}.npy") for a, b in pairs
        ]
        for (a, b), found in zip(
            pairs, parallel.stream(_solved, tasks, "Solving pairs"), strict=True
        ):
            topological[:, a, b] = found
    sides = [slice(start, start + _TILE_SIDE) for start in range(0, count, _TILE_SIDE)]
    blocks = list(combinations_with_replacement(sides, 2))
    tiles = [partial(descriptor_distances, signatures[a], signatures[b]) for a, b in blocks]
    made = parallel.stream(call, tiles, "Comparing shapes")
    for (rows, columns), tile in zip(blocks, made, strict=True):
        others[:, rows, columns] = tile
    for matrix in distances:
        above = np.triu(matrix, 1)
        matrix[:] = above + above.T
    return distances


def through_pivots(diagrams: Sequence[QuantisedDiagram], sizes: np.ndarray) -> np.ndarray:
    """The raw and the normalised distances: the least of the bounds that a few pivots give."""
    through = partial(linearised, diagrams, sizes)
    middling = int(np.argsort([each.moment for each in diagrams])[len(diagrams) // 2])
    first = through(middling)
    found = parallel.run(through, medoids(first[1], _PIVOTS), "Comparing diagrams")
    return np.min([first, *found], axis=0)


def _solved(task: tuple[Signature, Signature, Path]) -> np.ndarray:
    one, other, path = task
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    found = diagram_distances(one, other)
    with replacing_file(path) as draft:
        np.save(draft, found)
    return found

"""Score a whole scene, strip by strip."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.windows import Window

from paleoml.core import parallel
from paleoml.io.geo.exports import write_cog
from paleoml.io.geo.grids import Grid
from paleoml.io.geo.scenes import Block, Scene
from paleoml.studies.prospecting.methods.descriptors import Array
from paleoml.studies.prospecting.model import ClusterScorer, ProspectingModel

#: Scores from 0 to 1 are stored as 1 to this number. 0 means no score.
TOP_SCORE = 65535
_PREVIEW_SIDE = 1400
# The arrays of one tile stay in the processor's cache.
_TILE_ROWS, _TILE_COLUMNS = 32, 1024


@dataclass(frozen=True)
class SceneMap:
    """The scores of a scene.

    Attributes
    ----------
    flagged
        Pixels far outside the training range. They have no score.
    clusters
        Each pixel's cluster from 1, with 0 where masked. All 0 if no clusters were asked for.
    preview
        The bands, and any elevation, at every `preview_step`-th row and column.
    """

    grid: Grid
    scores: NDArray[np.uint16]
    flagged: NDArray[np.bool_]
    clusters: NDArray[np.uint8]
    wcss: float
    preview: Array

    @property
    def preview_step(self) -> int:
        """How many pixels lie between those of the preview."""
        return _preview_step(self.grid)

    def flag_notes(self) -> list[str]:
        """A count of the flagged pixels, if there are any."""
        n_flagged = np.count_nonzero(self.flagged)
        if not n_flagged:
            return []
        share = n_flagged / (n_flagged + np.count_nonzero(self.scores))
        return [
            f"{n_flagged:,} of the clear pixels ({share:.1%}) are far outside the training range, "
            "and have no score. They may be unmasked cloud, or ground of another kind."
        ]

    def write_scores(self, path: Path, tags: dict[str, str] | None = None) -> None:
        """Write the scores as a cloud-optimised GeoTIFF."""
        write_cog(path, self.scores, self.grid, "score", nodata=0, scale=1 / TOP_SCORE, tags=tags)

    def write_clusters(self, path: Path, tags: dict[str, str] | None = None) -> None:
        """Write the clusters as a cloud-optimised GeoTIFF."""
        write_cog(path, self.clusters, self.grid, "cluster", nodata=0, tags=tags)

    def clusters_at(self, places: pd.DataFrame) -> NDArray[np.uint8]:
        """The cluster at each ``row`` and ``column``."""
        return self.clusters[places["row"].to_numpy(int), places["column"].to_numpy(int)]


def map_scene(
    scene: Scene, model: ProspectingModel, clusters: ClusterScorer | None = None
) -> SceneMap:
    """Score every clear pixel and, given `clusters`, also assign it to one.

    Reading a row beyond a strip would decode a whole row of tiles. So where a model looks at
    neighbours, each strip hands back its outer rows, and these are scored together at the end.
    """
    grid, strips, halo = scene.grid, scene.strips(), model.halo
    whole = _Layers.blank(grid.height, grid.width)
    previews, seams, seam_rows, is_outer = [], [], [], []
    task = partial(_map_strip, scene, model, clusters)
    parts = parallel.stream(task, strips, "Scoring the image", threads=True)
    for strip, (layers, preview, seam) in zip(strips, parts, strict=True):
        whole.put(slice(strip.row_off + halo, strip.row_off + strip.height - halo), layers)
        previews.append(preview)
        if halo:
            seams.append(seam)
            seam_rows += [strip.row_off + row for row in _seam_rows(strip)]
            is_outer += [row in (0, strip.height - 1) for row in _seam_rows(strip)]
    if halo:
        # Each outer row lies between its true neighbours. The rows beside it are done already.
        block = Block.stack(seams).padded([(1, 1), (1, 1)])
        layers = _map_block(block, model, clusters, grid.pixel_m, np.array(is_outer))
        whole.put(np.array(seam_rows)[is_outer], layers, np.array(is_outer))
    preview = np.concatenate(previews, axis=1)
    return SceneMap(grid, whole.scores, whole.flagged, whole.clusters, whole.wcss, preview)


@dataclass
class _Layers:
    scores: NDArray[np.uint16]
    flagged: NDArray[np.bool_]
    clusters: NDArray[np.uint8]
    wcss: float = 0.0

    @classmethod
    def blank(cls, *shape: int) -> "_Layers":
        return cls(np.zeros(shape, np.uint16), np.zeros(shape, bool), np.zeros(shape, np.uint8))

    def put(self, rows: Any, part: "_Layers", its_rows: Any = slice(None)) -> None:
        self.scores[rows] = part.scores[its_rows]
        # Pages of zeros take no memory until they are written to.
        for whole, layer in ((self.flagged, part.flagged), (self.clusters, part.clusters)):
            if np.count_nonzero(layer):
                whole[rows] = layer[its_rows]
        self.wcss += part.wcss


def _preview_step(grid: Grid) -> int:
    return math.ceil(max(grid.height, grid.width) / _PREVIEW_SIDE)


def _seam_rows(strip: Window) -> list[int]:
    return [row for row in range(strip.height) if row < 2 or row >= strip.height - 2]


def _map_strip(
    scene: Scene, model: ProspectingModel, clusters: ClusterScorer | None, strip: Window
) -> tuple[_Layers, Array, Block]:
    with scene.reader() as reader:
        block = reader.read(strip)
    step = _preview_step(scene.grid)
    preview = block.values(slice(-strip.row_off % step, None, step), slice(None, None, step))
    padded = block.padded([(0, 0), (model.halo, model.halo)])
    layers = _map_block(padded, model, clusters, scene.grid.pixel_m)
    return layers, preview, block.rows(_seam_rows(strip))


def _map_block(
    block: Block,
    model: ProspectingModel,
    clusters: ClusterScorer | None,
    pixel_m: tuple[float, float],
    wanted_rows: NDArray[np.bool_] | None = None,
) -> _Layers:
    """Map a block, less the model's halo on each side."""
    halo, n_bands = model.halo, len(model.bands)
    clear = block.clear[1:-1, 1:-1] if halo else block.clear
    if wanted_rows is not None:
        clear = clear & wanted_rows[:, None]
    height, width = clear.shape
    layers = _Layers.blank(height, width)
    for top, left in product(range(0, height, _TILE_ROWS), range(0, width, _TILE_COLUMNS)):
        tile = slice(top, top + _TILE_ROWS), slice(left, left + _TILE_COLUMNS)
        if not clear[tile].any():
            continue
        values = block.values(*(slice(side.start, side.stop + 2 * halo) for side in tile))
        own = values[:n_bands, 1:-1, 1:-1] if halo else values[:n_bands]
        if clusters:
            distances = clusters.squared_distances(own.reshape(n_bands, -1))
            layers.clusters[tile], squares = _nearest(distances.reshape(-1, *own.shape[1:]))
            layers.wcss += float(squares.sum(where=clear[tile], dtype=float))
        if clusters is model.scorer:
            scores = clusters.firmness(distances).reshape(own.shape[1:])
        else:
            scores = model.score(values, pixel_m)
        layers.flagged[tile] = flagged = model.is_far_outside(own)
        stored = np.fmax(scores * TOP_SCORE + 0.5, 1).clip(max=TOP_SCORE)
        layers.scores[tile] = stored.astype(np.uint16) * (clear[tile] & ~flagged)
    return layers


def _nearest(distances: Array) -> tuple[NDArray[np.uint8], Array]:
    """Each pixel's cluster from 1, or 0 for NaN, and its squared distance from that centre."""
    nearest = distances.min(axis=0)
    # Several times faster than argmin along the first axis.
    numbers = np.arange(1, len(distances) + 1, dtype=np.uint8)[:, None, None]
    return ((distances == nearest) * numbers).max(axis=0), nearest

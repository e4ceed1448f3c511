"""Score a whole scene, strip by strip."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rasterio.windows import Window

from paleoml.core import parallel
from paleoml.io.geo.exports import write_cog
from paleoml.io.geo.grids import Grid
from paleoml.io.geo.scenes import Scene
from paleoml.studies.prospecting.methods.descriptors import Array
from paleoml.studies.prospecting.model import ClusterScorer, ProspectingModel

#: Scores from 0 to 1 are stored as 1 to this number. 0 means no score.
TOP_SCORE = 65535
_PREVIEW_SIDE = 1400
# The arrays of one tile stay in the processor's cache.
_TILE_ROWS, _TILE_COLUMNS = 32, 1024


@dataclass(frozen=True)
class SceneMap:
    """The scores of a scene, or of a strip of one.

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
    """Score every clear pixel and, given `clusters`, also assign it to one."""
    grid, strips = scene.grid, scene.strips()
    scores, flagged, labels = _blank_layers(grid)
    wcss, previews = 0.0, []
    task = partial(_map_strip, scene, model, clusters)
    for strip, part in zip(
        strips, parallel.stream(task, strips, "Scoring the image", threads=True), strict=True
    ):
        rows = strip.toslices()[0]
        scores[rows] = part.scores
        # Pages of zeros take no memory until they are written to.
        for whole, layer in ((flagged, part.flagged), (labels, part.clusters)):
            if layer.any():
                whole[rows] = layer
        wcss += part.wcss
        previews.append(part.preview)
    return SceneMap(grid, scores, flagged, labels, wcss, np.concatenate(previews, axis=1))


def _blank_layers(grid: Grid) -> tuple[NDArray, NDArray, NDArray]:
    shape = grid.height, grid.width
    return np.zeros(shape, np.uint16), np.zeros(shape, bool), np.zeros(shape, np.uint8)


def _preview_step(grid: Grid) -> int:
    return math.ceil(max(grid.height, grid.width) / _PREVIEW_SIDE)


def _map_strip(
    scene: Scene, model: ProspectingModel, clusters: ClusterScorer | None, strip: Window
) -> SceneMap:
    halo, n_bands = model.halo, len(model.bands)
    with scene.reader() as reader:
        block = reader.read(strip, halo)
    grid, pixel_m = scene.grid.crop(strip), scene.grid.pixel_m
    scores, flagged, labels = _blank_layers(grid)
    clear = block.clear[halo : halo + grid.height, halo : halo + grid.width]
    wcss = 0.0
    for top, left in product(
        range(0, grid.height, _TILE_ROWS), range(0, grid.width, _TILE_COLUMNS)
    ):
        tile = slice(top, top + _TILE_ROWS), slice(left, left + _TILE_COLUMNS)
        if not clear[tile].any():
            continue
        values = block.values(*(slice(side.start, side.stop + 2 * halo) for side in tile))
        own = values[:n_bands, 1:-1, 1:-1] if halo else values[:n_bands]
        flagged[tile] = model.is_far_outside(own)
        stored = np.fmax(model.score(values, pixel_m) * TOP_SCORE + 0.5, 1).clip(max=TOP_SCORE)
        scores[tile] = stored.astype(np.uint16) * (clear[tile] & ~flagged[tile])
        if clusters:
            labels[tile], squares = _assign(clusters, own)
            wcss += float(squares.sum(where=clear[tile], dtype=float))
    step = _preview_step(scene.grid)
    rows = slice(halo + -strip.row_off % step, halo + grid.height, step)
    preview = block.values(rows, slice(halo, halo + grid.width, step))
    return SceneMap(grid, scores, flagged, labels, wcss, preview)


def _assign(clusters: ClusterScorer, values: Array) -> tuple[NDArray[np.uint8], Array]:
    """Each pixel's cluster from 1, or 0 for NaN, and its squared distance from that centre."""
    distances = clusters.squared_distances(values.reshape(len(values), -1))
    nearest = distances.min(axis=0)
    # Several times faster than argmin along the first axis.
    numbers = np.arange(1, len(distances) + 1, dtype=np.uint8)[:, None]
    labels = ((distances == nearest) * numbers).max(axis=0)
    return labels.reshape(values.shape[1:]), nearest.reshape(values.shape[1:])

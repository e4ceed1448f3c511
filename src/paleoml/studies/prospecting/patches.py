"""Turn a map of scores into ranked patches of ground that fit an area budget."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import shapes
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from paleoml.io.geo.exports import Outline
from paleoml.io.geo.grids import Grid
from paleoml.modelling.spatial import nearest_km
from paleoml.studies.prospecting.mapping import TOP_SCORE

_CHUNK_PIXELS = 1_000_000
_POOL_FACTOR = 30
# Getting to a patch is counted as the effort of searching this much ground.
_VISIT_HA = 2


@dataclass(frozen=True)
class Plan:
    """Patches, best first: a row of `table`, and an outline and a waypoint in pixels, for each."""

    table: pd.DataFrame
    outlines: list[Outline]
    waypoints: NDArray[np.float64]


def plan_survey(
    scores: NDArray[np.uint16], grid: Grid, survey_ha: float, sites: pd.DataFrame
) -> Plan:
    """Choose `survey_ha` of the best ground, as ranked patches of touching pixels.

    A plan of 1% of the map or more is exactly its best pixels. The best pixels of a smaller one
    would be thousands of dots, so it takes the best patches of a larger pool instead. A patch's
    waypoint is its best pixel.
    """
    count = max(1, int(survey_ha / grid.pixel_ha + 1e-9))
    n_pooled = max(count, min(_POOL_FACTOR * count, int(np.count_nonzero(scores)) // 100))
    pool = best_pixels(scores.ravel(), n_pooled)
    floor = (scores.ravel()[pool].min() - 1) / TOP_SCORE
    pooled = _patch_pixels(pool, scores, grid, floor)
    kept = pooled.sort_values(["priority", "patch", "score"], ascending=False).index[:count]
    pixels = _patch_pixels(np.sort(pool[kept]), scores, grid, floor)
    rows, columns, score = (pixels[name].to_numpy() for name in ("row", "column", "score"))
    patches = pixels.groupby("patch")
    priority = patches["priority"].first().sort_values(ascending=False, kind="stable")
    order = priority.index
    best = patches["score"].idxmax()[order].to_numpy()
    waypoints = np.column_stack([columns[best], rows[best]]) + 0.5
    lonlat = grid.lonlat(waypoints)
    distances_km, nearest = nearest_km(lonlat, sites[["lon", "lat"]].to_numpy())
    area_ha = patches.size()[order].to_numpy() * grid.pixel_ha
    ranks = np.arange(1, len(order) + 1)
    table = pd.DataFrame(
        {
            "rank": ranks,
            "name": [f"P{rank:03}" for rank in ranks],
            "lon": lonlat[:, 0].round(6),
            "lat": lonlat[:, 1].round(6),
            "area_ha": area_ha.round(6),
            "cumulative_ha": area_ha.cumsum().round(6),
            "priority": priority.to_numpy().round(8),
            "peak_score": score[best].round(5),
            "nearest_site": sites["name"].to_numpy()[nearest[:, 0]],
            "nearest_site_m": (1000 * distances_km[:, 0]).round().astype(int),
        }
    )
    members = patches.indices
    with rasterio.Env():  # or else each outline sets up its own
        outlines = [_outline(rows[members[n]], columns[members[n]]) for n in order]
    return Plan(table, outlines, waypoints)


def best_pixels(scores: NDArray[np.uint16], count: int) -> NDArray[np.intp]:
    """The ascending positions of the `count` highest scores above 0. Earlier ones win ties."""
    kept, floor = np.empty(0, dtype=np.intp), 0
    step = max(_CHUNK_PIXELS, count)
    for start in range(0, len(scores), step):
        kept = np.append(kept, start + np.flatnonzero(scores[start : start + step] > floor))
        if len(kept) > count:
            kept = np.sort(kept[np.argsort(~scores[kept], kind="stable")[:count]])
            floor = scores[kept].min()
    return kept


def _patch_pixels(positions: NDArray, scores: NDArray, grid: Grid, floor: float) -> pd.DataFrame:
    """Each pixel's patch, and that patch's priority: its score above `floor` per unit of effort."""
    rows, columns = np.divmod(positions, grid.width)
    score, patch = scores[rows, columns] / TOP_SCORE, _touching(rows, columns)
    effort = np.bincount(patch) + _VISIT_HA / grid.pixel_ha
    priority = (np.bincount(patch, score - floor) / effort)[patch]
    return pd.DataFrame(
        {"row": rows, "column": columns, "score": score, "patch": patch, "priority": priority}
    )


def _touching(rows: NDArray, columns: NDArray) -> NDArray:
    """Number the groups of pixels, given in reading order, that share a side or a corner."""
    stride = columns.max() + 2
    keys = rows * stride + columns
    wanted = keys + np.array([[1], [stride - 1], [stride], [stride + 1]])
    found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    is_link = keys[found] == wanted
    links = np.ones(is_link.sum()), (np.nonzero(is_link)[1], found[is_link])
    return connected_components(coo_array(links, shape=(len(keys), len(keys))), directed=False)[1]


def _outline(rows: NDArray, columns: NDArray) -> Outline:
    top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
    if (bottom - top) * (right - left) == len(rows):  # most patches, and GDAL is slow to start
        corners = [[left, top], [left, bottom], [right, bottom], [right, top], [left, top]]
        return [[np.array(corners, dtype=float)]]
    inside = np.zeros((bottom - top, right - left), dtype=np.uint8)
    inside[rows - top, columns - left] = 1
    # GDAL takes the identity for a missing transform, and warns.
    parts = shapes(inside, mask=inside, transform=Affine.translation(left + 1, top))
    return [[np.array(ring) - [1, 0] for ring in part["coordinates"]] for part, _ in parts]

"""Turn a map into patches of ground to walk to: the best-scoring, or some of each cluster."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import shapes
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from paleoml.errors import PaleomlError, listed
from paleoml.io.geo.exports import Outline
from paleoml.io.geo.grids import WGS84, Grid
from paleoml.modelling.spatial import EARTH_RADIUS_KM, nearest_km, unit_vectors
from paleoml.studies.prospecting.mapping import TOP_SCORE, SceneMap

_CHUNK_PIXELS = 1_000_000
_POOL_FACTOR = 30
# Getting to a patch is counted as the effort of searching this much ground.
_VISIT_HA = 2
_SCOUTING_POOL = 3000
_STOP_SPACING_M = 500  # so that the stops of a cluster are not all on one outcrop
_NEIGHBOURHOOD = np.mgrid[-1:2, -1:2].reshape(2, 9)
_MOST_NAMES = 20


@dataclass(frozen=True)
class Plan:
    """Patches, best first: a row of `table`, and an outline and a waypoint in pixels, for each."""

    table: pd.DataFrame
    outlines: list[Outline]
    waypoints: NDArray[np.float64]


def plan_survey(
    scores: NDArray[np.uint16],
    grid: Grid,
    survey_ha: float,
    places: pd.DataFrame,
    walked: NDArray[np.intp],
) -> Plan:
    """Choose `survey_ha` of the best unwalked ground, as ranked patches of touching pixels.

    A plan of 1% of the map or more is exactly its best pixels. The best pixels of a smaller one
    would be thousands of dots, so it takes the best patches of a larger pool instead. A patch's
    waypoint is its best pixel. Patches in which nobody has searched come first.

    Parameters
    ----------
    places
        The searched points: ``name``, ``lon``, ``lat`` and ``fossil``.
    walked
        The pixels to leave out, each as ``row * width + column``.
    """
    scores = _unwalked(scores, walked)
    count = max(1, int(survey_ha / grid.pixel_ha + 1e-9))
    n_pooled = max(count, min(_POOL_FACTOR * count, int(np.count_nonzero(scores)) // 100))
    pool = best_pixels(scores.ravel(), n_pooled)
    floor = (scores.ravel()[pool].min() - 1) / TOP_SCORE
    pooled = _patch_pixels(pool, scores, grid, floor)
    kept = pooled.sort_values(["priority", "patch", "score"], ascending=False).index[:count]
    pixels = _patch_pixels(np.sort(pool[kept]), scores, grid, floor)
    by_patch = pixels.groupby("patch")
    patches = pixels.loc[by_patch["score"].idxmax()].set_index("patch")
    patches = patches.assign(priority=patches["priority"].round(8))
    patches["peak_score"] = patches.pop("score").round(5)
    patches = patches.join(_nearest_finds(pixels, grid, places))
    patches = patches.join(_searches_inside(pixels, grid, places))
    patches = patches.sort_values(["new_ground", "priority"], ascending=False, kind="stable")
    return _plan(patches, [f"P{rank:03}" for rank in range(1, len(patches) + 1)], pixels, grid)


def plan_scouting(scene_map: SceneMap, n_stops: int, walked: NDArray[np.intp]) -> Plan:
    """Choose up to `n_stops` places in each cluster, where it is most typical and unbroken.

    Every cluster's first stop comes before any second one. A stop's patch is the ground of its
    cluster within one pixel of the waypoint.
    """
    grid, scores = scene_map.grid, _unwalked(scene_map.scores, walked)
    stops: list[dict[str, int]] = []
    members = []
    for cluster in range(1, int(scene_map.clusters.max()) + 1):
        own = scores * (scene_map.clusters == cluster)
        rows, columns = np.divmod(best_pixels(own.ravel(), _SCOUTING_POOL), grid.width)
        around = np.stack([rows, columns])[:, :, None] + _NEIGHBOURHOOD[:, None]
        inside = around.clip(0, np.reshape(own.shape, (2, 1, 1)) - 1)
        firmness = own[inside[0], inside[1]] * (inside == around).all(axis=0)
        order = np.argsort(-firmness.sum(axis=1, dtype=int), kind="stable")
        metres = np.column_stack([columns, rows]) * grid.pixel_m
        for number in range(1, n_stops + 1):
            if not len(order):
                break
            best = order[0]
            members.append([*around[:, best, firmness[best] > 0], len(stops)])
            stops.append(
                {"row": rows[best], "column": columns[best], "cluster": cluster, "stop": number}
            )
            order = order[np.hypot(*(metres[order] - metres[best]).T) >= _STOP_SPACING_M]
    patches = pd.DataFrame(stops).sort_values(["stop", "cluster"])
    names = [f"C{stop.cluster}-{stop.stop}" for stop in patches.itertuples()]
    parts = [pd.DataFrame({"row": r, "column": c, "patch": patch}) for r, c, patch in members]
    return _plan(patches.drop(columns="stop"), names, pd.concat(parts, ignore_index=True), grid)


def _plan(patches: pd.DataFrame, names: list[str], pixels: pd.DataFrame, grid: Grid) -> Plan:
    """Number the patches in their order. Their ``row`` and ``column`` are their waypoints."""
    waypoints = patches[["column", "row"]].to_numpy() + 0.5
    lon, lat = grid.lonlat(waypoints).round(6).T
    by_patch = pixels.groupby("patch").indices
    members = [by_patch[patch] for patch in patches.index]
    area_ha = np.array([len(some) for some in members]) * grid.pixel_ha
    table = pd.DataFrame({"rank": range(1, len(names) + 1), "name": names, "lon": lon, "lat": lat})
    table = table.assign(area_ha=area_ha.round(6), cumulative_ha=area_ha.cumsum().round(6))
    table = table.join(patches.drop(columns=["row", "column"]).reset_index(drop=True))
    rows, columns = pixels["row"].to_numpy(), pixels["column"].to_numpy()
    with rasterio.Env():  # or else each outline sets up its own
        return Plan(table, [outline_of(rows[some], columns[some]) for some in members], waypoints)


def _unwalked(scores: NDArray[np.uint16], walked: NDArray[np.intp]) -> NDArray[np.uint16]:
    if len(walked):
        scores = scores.copy()
        scores.ravel()[walked] = 0
    if not scores.any():
        raise PaleomlError("All the clear ground has been walked. Use a larger area.")
    return scores


def _nearest_finds(pixels: pd.DataFrame, grid: Grid, places: pd.DataFrame) -> pd.DataFrame:
    """By patch, the nearest fossil site and its distance from the patch's edge."""
    finds = places[places["fossil"] == "yes"]
    if finds.empty:
        return pd.DataFrame(
            {"nearest_site": "", "nearest_site_m": np.nan}, pixels["patch"].unique()
        )
    lonlat, corners = finds[["lon", "lat"]].to_numpy(), pixels[["column", "row"]].to_numpy()
    distances, nearest = nearest_km(grid.lonlat(corners + 0.5), lonlat)
    closest = pd.Series(distances[:, 0]).groupby(pixels["patch"].to_numpy()).idxmin()
    sites, corners = nearest[closest, 0], corners[closest]
    # A site too far away for the image's projection is measured from the pixel's corner.
    edges = np.fmin(np.fmax(grid.pixels(lonlat[sites], WGS84), corners), corners + 1)
    chords = np.linalg.norm(unit_vectors(grid.lonlat(edges)) - unit_vectors(lonlat[sites]), axis=1)
    metres = 2000 * EARTH_RADIUS_KM * np.arcsin(chords / 2)
    names = finds["name"].to_numpy()[sites]
    columns = {"nearest_site": names, "nearest_site_m": metres.round().astype(int)}
    return pd.DataFrame(columns, closest.index)


def _searches_inside(pixels: pd.DataFrame, grid: Grid, places: pd.DataFrame) -> pd.DataFrame:
    """By patch, the names of the finds and the empty searches in it, and whether it has none."""
    columns, rows = np.floor(grid.pixels(places[["lon", "lat"]].to_numpy(), WGS84)).T
    planned = pixels[["row", "column", "patch"]].astype({"row": float, "column": float})
    inside = places.assign(row=rows, column=columns).merge(planned, on=["row", "column"])
    table = pd.DataFrame(index=np.unique(pixels["patch"]))
    table["new_ground"] = ~table.index.isin(inside["patch"])
    for column, fossil in (("finds_inside", "yes"), ("empty_searches_inside", "no")):
        names = inside[inside["fossil"] == fossil].groupby("patch")["name"]
        lists = {patch: listed(some, _MOST_NAMES) for patch, some in names}
        table[column] = [lists.get(patch, "") for patch in table.index]
    return table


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


def outline_of(rows: NDArray, columns: NDArray) -> Outline:
    """The polygons that some pixels make, in (column, row) positions."""
    top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
    if (bottom - top) * (right - left) == len(rows):  # most patches, and GDAL is slow to start
        corners = [[left, top], [left, bottom], [right, bottom], [right, top], [left, top]]
        return [[np.array(corners, dtype=float)]]
    inside = np.zeros((bottom - top, right - left), dtype=np.uint8)
    inside[rows - top, columns - left] = 1
    # GDAL takes the identity for a missing transform, and warns.
    parts = shapes(inside, mask=inside, transform=Affine.translation(left + 1, top))
    return [[np.array(ring) - [1, 0] for ring in part["coordinates"]] for part, _ in parts]

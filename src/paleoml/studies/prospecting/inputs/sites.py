"""Place the searched points on a scene, and find out which of them can be used."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from rasterio.crs import CRS

from paleoml.io import account
from paleoml.io.geo.grids import WGS84, reproject
from paleoml.io.geo.points import Points, explain_misplaced, read_points
from paleoml.io.geo.scenes import Scene
from paleoml.studies.prospecting.inputs import outcomes
from paleoml.studies.prospecting.inputs.sampling import Chips, chips_at

USED = "used"
OUTSIDE = "outside the image"
CROPPED = "outside the area of interest"
MASKED = "under cloud or without data"
NO_POSITION = "without coordinates"
NO_OUTCOME = "not marked as fossil or not"
REPEATED = "in the same pixel as another fossil site"

NO_PLACES = pd.DataFrame({"name": [""], "lon": 0.0, "lat": 0.0, "fossil": "yes"})[:0]


@dataclass(frozen=True)
class Sites:
    """The points of the file `name`.

    Attributes
    ----------
    table
        Every point, by its row in the file: ``name``, ``fossil``, ``survey``, ``lon``, ``lat``,
        its fractional ``column`` and ``row`` in the scene, its ``status``, and the ``slip`` that
        would explain why it is outside the image.
    used, chips
        The points whose status is `USED`, in the order of their pixels, and those pixels.
    """

    name: str
    table: pd.DataFrame
    used: pd.DataFrame
    chips: Chips


def read_sites(
    path: Path,
    scene: Scene,
    *,
    crs: CRS | None = None,
    crs_of_metres: CRS | None = None,
    columns: Mapping[str, str],
    sheet: str | None = None,
) -> Sites:
    """Read the points, and the pixels under them. Metres are in the scene's CRS by default."""
    points = read_points(
        path,
        crs_of_metres or scene.whole.crs,
        crs=crs,
        columns=columns,
        expect=outcomes.FOSSIL_COLUMNS,
        sheet=sheet,
    )
    fossil = outcomes.fossil_outcomes(points.table, columns)
    stages = outcomes.survey_stages(points.table, columns)
    sites = _place(points, scene).assign(fossil=fossil, survey=stages)
    sites.loc[fossil.isna() & (sites["status"] == USED), "status"] = NO_OUTCOME
    # Sorting makes the result independent of the file's order. Older finds come first.
    placed = sites[sites["status"] == USED].sort_values(["row", "column", "name"])
    pixels = placed[["row", "column"]].astype(int)
    chips = chips_at(scene, *pixels.to_numpy().T)
    finds = placed[placed["fossil"] == "yes"].sort_values("survey", ascending=False, kind="stable")
    sites.loc[finds.index[pixels.loc[finds.index].duplicated()], "status"] = REPEATED
    sites.loc[placed.index[np.isnan(chips[0, 1, 1])], "status"] = MASKED
    usable = (sites.loc[placed.index, "status"] == USED).to_numpy()
    n_fossil = (placed.loc[usable, "fossil"] == "yes").sum()
    account.record(
        f"{path.name}: of {len(sites)} points, {n_fossil} are used as fossil sites and "
        f"{usable.sum() - n_fossil} as non-localities."
    )
    return Sites(path.name, sites, placed[usable], chips[..., usable])


def known_places(table: pd.DataFrame) -> pd.DataFrame:
    """Every point with a position and an outcome, also those that training cannot use."""
    is_placed = table["lat"].between(-90, 90) & table["fossil"].isin(["yes", "no"])
    known = table.loc[is_placed, ["name", "lon", "lat", "fossil"]].dropna()
    return known.sort_values(["name", "lon", "lat"], ignore_index=True)


def _place(points: Points, scene: Scene) -> pd.DataFrame:
    in_whole = scene.whole.pixels(points.coordinates, points.crs)
    pixels = in_whole - [scene.window.col_off, scene.window.row_off]
    lon, lat = reproject(points.coordinates, points.crs, WGS84).T
    status = np.select(
        [
            np.isnan(points.coordinates).any(axis=1),
            ~scene.whole.contains(in_whole),
            ~scene.encloses(pixels),
        ],
        [NO_POSITION, OUTSIDE, CROPPED],
        USED,
    )
    places = {"lon": lon, "lat": lat, "column": pixels[:, 0], "row": pixels[:, 1]}
    slips = explain_misplaced(points, scene.whole)
    return pd.DataFrame({"name": points.names, **places, "status": status, "slip": slips})

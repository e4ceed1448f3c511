"""Read the image and the sites, and find out which sites can be used."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from paleoml.io import account
from paleoml.io.geo.grids import WGS84, parse_crs, reproject
from paleoml.io.geo.points import Points, explain_misplaced, read_points
from paleoml.io.geo.rasters import open_scene
from paleoml.io.geo.scenes import Scene
from paleoml.studies.prospecting.config import Inputs
from paleoml.studies.prospecting.inputs import outcomes
from paleoml.studies.prospecting.inputs.sampling import Chips, Sample, chips_at, sample_scene

USED = "used"
OUTSIDE = "outside the image"
CROPPED = "outside the area of interest"
MASKED = "under cloud or without data"
NO_POSITION = "without coordinates"
NO_OUTCOME = "not marked as fossil or not"
REPEATED = "in the same pixel as another fossil site"


@dataclass(frozen=True)
class ProspectingData:
    """A scene, a sample of its pixels, and the searched places.

    Attributes
    ----------
    sites
        Every point, by its row in the file: ``name``, ``fossil``, ``survey``, ``lon``, ``lat``,
        its fractional ``column`` and ``row`` in the scene, its ``status``, and the ``slip`` that
        would explain why it is outside the image.
    used, chips
        The points whose status is `USED`, in the order of their pixels, and those pixels.
    """

    scene: Scene
    sample: Sample
    sites_name: str
    sites: pd.DataFrame
    used: pd.DataFrame
    chips: Chips

    @property
    def known_sites(self) -> pd.DataFrame:
        """Every point with a position and an outcome, also those that training cannot use."""
        is_placed = self.sites["lat"].between(-90, 90) & (self.sites["slip"] == "")
        known = self.sites.loc[is_placed, ["name", "lon", "lat", "fossil"]].dropna()
        return known.sort_values(["name", "lon", "lat"], ignore_index=True)


def load(inputs: Inputs) -> ProspectingData:
    """Read the sites, and pass once over the image."""
    scene = open_scene(inputs.image, **inputs.reading())
    points = read_points(
        inputs.sites,
        scene.whole.crs,
        crs=parse_crs(inputs.sites_crs) if inputs.sites_crs else None,
        columns=inputs.columns,
        expect=outcomes.FOSSIL_COLUMNS,
        sheet=inputs.sheet,
    )
    fossil = outcomes.fossil_outcomes(points.table, inputs.columns)
    stages = outcomes.survey_stages(points.table, inputs.columns)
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
    sample = sample_scene(scene)
    n_masked = scene.grid.n_pixels - sample.n_clear
    account.record(
        f"{scene.name}: {sample.n_clear:,} pixels are clear, and {n_masked:,} are fill, cloud or "
        "otherwise masked."
    )
    n_fossil = (placed.loc[usable, "fossil"] == "yes").sum()
    account.record(
        f"{inputs.sites.name}: of {len(sites)} points, {n_fossil} are used as fossil sites and "
        f"{usable.sum() - n_fossil} as non-localities."
    )
    return ProspectingData(
        scene,
        sample,
        inputs.sites.name,
        sites,
        placed[usable],
        chips[..., usable],
    )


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

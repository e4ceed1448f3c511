"""Read the image, the sites and the ground that was walked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from paleoml.io import account
from paleoml.io.geo.grids import parse_crs
from paleoml.io.geo.rasters import open_scene
from paleoml.io.geo.scenes import Scene
from paleoml.io.geo.tracks import covered_pixels
from paleoml.studies.prospecting.config import Inputs
from paleoml.studies.prospecting.inputs.sampling import Chips, Sample, chips_at, sample_scene
from paleoml.studies.prospecting.inputs.sites import Sites, read_sites

# Neighbouring pixels are alike, so a few hundred stand for any amount of walked ground.
_WALKED_SAMPLE = 300


@dataclass(frozen=True)
class ProspectingData:
    """A scene, a sample of its pixels, and where people have searched.

    Attributes
    ----------
    sites
        None when nobody has been there yet.
    walked
        The pixels that were walked, each as ``row * width + column``.
    places, chips
        What training learns from: the used sites, and then a sample of the walked pixels as
        searched in vain. The columns are ``fossil``, ``lon``, ``lat``, ``column`` and ``row``.
    """

    scene: Scene
    sample: Sample
    sites: Sites | None
    walked: NDArray[np.intp]
    places: pd.DataFrame
    chips: Chips


def load(inputs: Inputs) -> ProspectingData:
    """Read the sites and the tracks, and pass once over the image."""
    scene = open_scene(inputs.image, **inputs.reading())
    walked = covered_pixels(inputs.walked, scene.grid, inputs.walked_m)
    sites, (places, chips) = None, _searched_in_vain(scene, walked)
    if inputs.sites:
        crs = parse_crs(inputs.sites_crs) if inputs.sites_crs else None
        sites = read_sites(inputs.sites, scene, crs=crs, columns=inputs.columns, sheet=inputs.sheet)
        places = pd.concat([sites.used[places.columns], places], ignore_index=True)
        chips = np.concatenate([sites.chips, chips], axis=-1)
    sample = sample_scene(scene)
    n_masked = scene.grid.n_pixels - sample.n_clear
    account.record(
        f"{scene.name}: {sample.n_clear:,} pixels are clear, and {n_masked:,} are fill, cloud or "
        "otherwise masked."
    )
    return ProspectingData(scene, sample, sites, walked, places, chips)


def _searched_in_vain(scene: Scene, walked: NDArray[np.intp]) -> tuple[pd.DataFrame, Chips]:
    drawn = np.sort(np.random.default_rng(0).permutation(walked)[:_WALKED_SAMPLE])
    rows, columns = np.divmod(drawn, scene.grid.width)
    chips = chips_at(scene, rows, columns)
    centres = np.column_stack([columns, rows]) + 0.5
    values = np.column_stack([scene.grid.lonlat(centres), centres])
    places = pd.DataFrame(values, columns=["lon", "lat", "column", "row"]).assign(fossil="no")
    is_clear = ~np.isnan(chips[0, 1, 1])
    return places[is_clear], chips[..., is_clear]

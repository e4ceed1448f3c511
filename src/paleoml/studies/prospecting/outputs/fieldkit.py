"""The files of a survey plan, to take into the field."""

from functools import partial

import pandas as pd

from paleoml.core.results import Writer
from paleoml.io.geo import exports as geoexports
from paleoml.io.tables.exports import write_csv
from paleoml.studies.prospecting.mapping import SceneMap
from paleoml.studies.prospecting.outputs.webmap import write_map
from paleoml.studies.prospecting.patches import Plan


def plan_files(
    plan: Plan, scene_map: SceneMap, bands: list[str], sites: pd.DataFrame
) -> dict[str, Writer]:
    """What writes each file, by its name. `sites` has ``name``, ``lon``, ``lat`` and ``fossil``."""
    places = plan.table
    outlines = geoexports.outlines_in_wgs84(plan.outlines, scene_map.grid)
    descriptions = [
        f"Rank {patch.rank}, {patch.area_ha:g} ha, peak score {patch.peak_score:.3f}, "
        f"{patch.nearest_site_m} m from {patch.nearest_site}"
        for patch in places.itertuples()
    ]
    return {
        "patches.csv": partial(write_csv, places),
        "patches.geojson": lambda path: geoexports.write_geojson(path, places, outlines),
        "patches.gpx": lambda path: geoexports.write_gpx(path, places, descriptions),
        "patches.kml": lambda path: geoexports.write_kml(path, places, descriptions, outlines),
        "map.html": lambda path: write_map(path, scene_map, bands, plan, descriptions, sites),
    }

"""What five field days find on simulated scenes, with and without updating the plan.

``python benchmarks/accuracy_prospecting.py [SEEDS]``. Each scene has 205 sites, of which five are
known at the start. A day searches 50 ha, and finds every site in the pixels that it covers.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.datasets.simulated.prospecting import write
from paleoml.io.geo.grids import WGS84
from paleoml.io.geo.rasters import open_scene
from paleoml.io.geo.tracks import covered_pixels
from paleoml.studies.prospecting.config import Inputs, Settings
from paleoml.studies.prospecting.inputs.data import load
from paleoml.studies.prospecting.train import train

DAYS, DAY_HA = 5, 50
N_KNOWN, N_HIDDEN = 5, 200
# The ensemble does not use the clusters, so the fewest will do.
QUICK = {"method": "ensemble", "grid": {"kmeans": {"k": [2], "seed": [0]}}}


def season(folder: Path, plan_days: int, with_walked: bool) -> dict[str, float]:
    """Plan for `plan_days` at a time, and train again on the finds before each plan."""
    image = {"image": folder / "image.tif", "mask": folder / "quality.tif"}
    grid, sites = open_scene(**image).grid, pd.read_csv(folder / "sites.csv")
    site_pixels = grid.pixels(sites[["lon", "lat"]], WGS84).astype(int) @ [1, grid.width]
    known_at_first = np.isin(
        sites.index, np.random.default_rng(0).permutation(sites.index)[:N_KNOWN]
    )
    is_known, plans = known_at_first, []
    for day in range(0, DAYS, plan_days):
        sites[is_known].to_csv(folder / "known.csv", index=False)
        inputs = Inputs(sites=folder / "known.csv", walked=plans if with_walked else [], **image)
        result = train(load(inputs), Settings(survey_ha=plan_days * DAY_HA, **QUICK))
        plans.append(folder / f"day{day}.geojson")
        result.files["survey/patches.geojson"](plans[-1])
        walked = covered_pixels(plans, grid, 0)
        is_known = is_known | np.isin(site_pixels, walked)
    return {
        "sites per 100 ha": 100 * (is_known.sum() - N_KNOWN) / (DAYS * DAY_HA),
        "new ground (ha)": len(walked) * grid.pixel_ha,
        "random ground, per 100 ha": 100 * N_HIDDEN / (grid.n_pixels * grid.pixel_ha),
    }


def main(n_seeds: int = 10) -> None:
    ways = {"one plan": (DAYS, False), "daily, finds alone": (1, False), "daily, walked": (1, True)}
    rows = []
    for cover in ("woodland", "desert"):
        for seed in range(300, 300 + n_seeds):
            with tempfile.TemporaryDirectory() as name, parallel.single_threaded():
                write(Path(name), seed, 4, N_KNOWN + N_HIDDEN, 0, cover)
                for way, options in ways.items():
                    found = season(Path(name), *options)
                    rows.append({"cover": cover, "seed": seed, "way": way} | found)
    table = pd.DataFrame(rows).set_index(["cover", "seed", "way"])
    print(table.groupby(["cover", "way"]).agg(["mean", "std"]).round(1).to_string())
    found = table["sites per 100 ha"].unstack()
    gain = (found["daily, walked"] - found["one plan"]).groupby("cover").agg(["mean", "sem"])
    print(f"Gain of updating over one plan, with its standard error:\n{gain.round(1)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""From scouting without sites to a plan that leaves out the walked ground."""

import numpy as np
import pandas as pd
import pytest
import rasterio

import paleoml
from paleoml.errors import PaleomlError
from paleoml.io.geo.tracks import covered_pixels
from paleoml.studies.prospecting.config import Inputs, Settings
from paleoml.studies.prospecting.inputs.data import load
from paleoml.studies.prospecting.train import train

ONE_SEED = {"kmeans": {"seed": [0]}}


def band(path):
    with rasterio.open(path) as source:
        return source.read(1)


def test_without_sites_every_cluster_gets_stops(simulated, loaded, tmp_path):
    image = {"image": simulated["image"], "mask": simulated["mask"]}
    bundle = paleoml.train(
        "prospecting", out=tmp_path / "m", track=False, jobs=1, settings={"grid": ONE_SEED}, **image
    )
    stops, clusters = bundle.table("patches"), band(bundle.folder / "maps/clusters.tif")
    assert stops["cluster"][:8].tolist() == list(range(1, 9))
    assert stops["cluster"].value_counts().between(2, 3).all()
    columns, rows = loaded.scene.grid.pixels(stops[["lon", "lat"]], "EPSG:4326").astype(int).T
    assert (clusters[rows, columns] == stops["cluster"]).all()
    sizes = np.bincount(clusters.ravel())[1:]
    assert bundle.table("clusters")["area_ha"].tolist() == pytest.approx(0.09 * sizes)
    assert {"cluster_maps", "cluster_spectra"} <= set(bundle.manifest.figures)
    assert "ok" not in set(stops["status"])
    bundle.predict(image["image"], tmp_path / "again.tif", mask=image["mask"])
    assert (band(tmp_path / "again.tif") == clusters).all()

    data = load(Inputs(**image))
    survey_ha = 0.09 * (sizes[1] - 2)
    result = train(data, Settings(target_cluster=2, survey_ha=survey_ha, grid=ONE_SEED))
    result.files["survey/patches.geojson"](tmp_path / "plan.geojson")
    planned = covered_pixels([tmp_path / "plan.geojson"], data.scene.grid, 0)
    assert set(clusters.ravel()[planned]) == {2}
    with pytest.raises(PaleomlError, match="kernel learns from known sites"):
        train(data, Settings(method="kernel"))


def test_every_patch_file_says_what_was_walked(trained, loaded, tmp_path):
    folder, grid = trained.folder / "survey", loaded.scene.grid
    expected = covered_pixels([folder / "patches.geojson"], grid, 30)
    assert 0.09 * len(expected) == pytest.approx(trained.metrics["survey_ha"])
    for name in ("patches.csv", "patches.gpx", "patches.kml"):
        assert np.array_equal(covered_pixels([folder / name], grid, 30), expected)
    with pytest.raises(PaleomlError, match="holds no track and no outline"):
        covered_pixels([trained.folder / "tables/patches.csv"], grid, 30)


def test_walked_ground_leaves_the_plan_and_its_finds_still_train(
    trained, simulated, loaded, tmp_path
):
    plan, grid = pd.read_csv(trained.folder / "survey/patches.csv"), loaded.scene.grid
    plan[~plan["new_ground"]].to_csv(tmp_path / "day1.csv", index=False)
    plan[:3].to_csv(tmp_path / "day2.csv", index=False)
    days = [tmp_path / "day1.csv", tmp_path / "day2.csv"]
    settings = {"method": "logistic", "grid": ONE_SEED, "survey_ha": 50}
    bundle = paleoml.train(
        "prospecting", out=tmp_path / "m", track=False, jobs=1, settings=settings, walked=days[0],
        **simulated,
    )  # fmt: skip
    assert bundle.metrics["sites_tested"] == 12
    assert "pixels walked in vain" in bundle.manifest.methods_text
    options = {"mask": simulated["mask"], "survey_ha": 50, "walked": days[1]}
    bundle.predict(simulated["image"], tmp_path / "s.tif", **options)
    for plan_file, walked in [("m/survey/patches.kml", days[:1]), ("s_patches.kml", days)]:
        planned = covered_pixels([tmp_path / plan_file], grid, 0)
        assert len(planned) == 555
        assert not np.isin(planned, covered_pixels(walked, grid, 0)).any()

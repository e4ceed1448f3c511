import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio.features import rasterize
from rasterio.warp import transform_geom
from scipy import ndimage
from scipy.spatial.distance import cdist

from paleoml.core import parallel
from paleoml.io.geo import scenes
from paleoml.io.geo.vectors import read_vectors
from paleoml.studies.prospecting import mapping, patches
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.fitting import fit
from paleoml.studies.prospecting.inputs.sampling import sample_scene
from paleoml.studies.prospecting.methods.descriptors import describe


@pytest.fixture(scope="module")
def fitted(loaded):
    return fit(loaded, Settings(method="ensemble", grid={"kmeans": {"seed": [0]}}))


def band(path):
    with rasterio.open(path) as source:
        return source.read(1)


def test_strips_and_tiles_leave_no_seams(loaded, fitted, monkeypatch):
    clusters = fitted.clusters.fit(fitted.folds.is_site)
    whole = mapping.map_scene(loaded.scene, fitted.model, clusters)
    monkeypatch.setattr(scenes, "STRIP_PIXELS", 7000)
    monkeypatch.setattr(mapping, "_TILE_COLUMNS", 50)
    scene = replace(loaded.scene, bands=[replace(b, block_rows=8) for b in loaded.scene.bands])
    assert len(scene.strips()) == 5
    with parallel.workers(2):
        parts = mapping.map_scene(scene, fitted.model, clusters)
    assert np.abs(parts.scores.astype(int) - whole.scores).max() <= 1
    assert np.array_equal(parts.preview, whole.preview, equal_nan=True)
    distances = cdist(fitted.spectra.sample.T, clusters.centres, "sqeuclidean")
    assert parts.wcss == pytest.approx(distances.min(axis=1).sum(), rel=1e-5)
    sizes = np.bincount(parts.clusters.ravel())[1:]
    assert sizes == pytest.approx(np.bincount(distances.argmin(axis=1)), abs=1)


def test_the_map_gives_sites_the_scores_that_validation_saw(loaded, fitted):
    scores = mapping.map_scene(loaded.scene, fitted.model).scores / mapping.TOP_SCORE
    descriptors = describe(loaded.chips, fitted.model.bands, (30, 30))[:, 0, 0]
    rows, columns = loaded.used[["row", "column"]].to_numpy().astype(int).T
    assert scores[rows, columns] == pytest.approx(fitted.model.scorer.score(descriptors), abs=3e-5)


def test_a_sample_is_clear_and_representative(loaded):
    few, everything = sample_scene(loaded.scene, 2000), loaded.sample
    assert few.n_clear == everything.n_clear == everything.chips.shape[-1] < 170**2
    assert few.chips.shape == (7, 3, 3, 2000)
    assert few.chips[:, 1, 1].mean(1) == pytest.approx(everything.chips[:, 1, 1].mean(1), rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_patches_are_the_connected_best_pixels(loaded, seed, monkeypatch):
    monkeypatch.setattr(patches, "_CHUNK_PIXELS", 100)
    scores = np.random.default_rng(seed).integers(0, 50, (30, 40), dtype="uint16")
    best = np.zeros(scores.size, dtype=bool)
    best[np.argsort(-scores.ravel().astype(int), kind="stable")[:400]] = True
    labels, count = ndimage.label(best.reshape(scores.shape), np.ones((3, 3)))
    grid = replace(loaded.scene.grid, height=30, width=40)
    sites = pd.DataFrame(grid.lonlat([[0, 0]]), columns=["lon", "lat"]).assign(name="corner")
    plan = patches.plan_survey(scores, grid, 36, sites)
    columns, rows = plan.waypoints.astype(int).T
    own = labels[rows, columns]
    assert sorted(own) == list(range(1, count + 1))
    assert plan.table["area_ha"].tolist() == pytest.approx(0.09 * np.bincount(labels.ravel())[own])
    assert (scores[rows, columns] == ndimage.maximum(scores, labels, own)).all()
    assert plan.table["priority"].is_monotonic_decreasing
    expected_m = 30 * np.hypot(*plan.waypoints.T)
    assert plan.table["nearest_site_m"].tolist() == pytest.approx(expected_m, rel=0.01, abs=1)


def test_a_small_plan_takes_a_whole_outcrop_before_scattered_pixels(loaded):
    scores = np.full((170, 170), 1000, "uint16")
    scores[::20, ::20] = 61_000
    scores[5:10, 5:11] = 60_000
    sites = pd.DataFrame({"name": ["A"], "lon": [32.0], "lat": [-18.0]})
    scores[100:] = 0
    scores[90:100] = 2000
    plan = patches.plan_survey(scores, loaded.scene.grid, 32 * 0.09, sites)
    assert plan.table["area_ha"].iloc[0] == pytest.approx(30 * 0.09)
    assert plan.table["cumulative_ha"].iloc[-1] == pytest.approx(32 * 0.09)


def test_the_planted_beds_are_recovered_and_cloud_is_never_recommended(trained, simulated):
    scores = band(trained.folder / "maps/scores.tif")
    beds = band(simulated["image"].with_name("truth.tif")) >= 30
    assert (scores[beds] >= np.quantile(scores, 0.95)).mean() > 0.9
    assert trained.metrics["score"] >= 0.7
    assert trained.metrics["score"] > trained.metrics["published"]
    cloud = band(simulated["mask"]) & 8 > 0
    assert cloud.any()
    assert ((scores == 0) == cloud).all()
    assert ((band(trained.folder / "maps/clusters.tif") == 0) == cloud).all()
    assert ((band(trained.folder / "maps/target_cluster.tif") == 255) == cloud).all()


def test_a_large_map_is_cloud_optimised(loaded, tmp_path):
    grid = replace(loaded.scene.grid, height=1100, width=1100)
    scores = np.full((1100, 1100), mapping.TOP_SCORE, "uint16")
    mapping.SceneMap(grid, scores, None, None, 0, None).write_scores(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as source:
        assert source.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (source.overviews(1), source.nodata, source.transform) == ([2, 4], 0, grid.transform)
        assert source.read(1).max() * source.scales[0] == pytest.approx(1)


def test_every_export_holds_the_same_patches(trained):
    folder = trained.folder / "survey"
    table = pd.read_csv(folder / "patches.csv")
    for name in ("patches.gpx", "patches.kml"):
        points = read_vectors(folder / name).points
        assert [properties["name"] for *_, properties in points] == table["name"].tolist()
        assert [point[:2] for point in points] == list(zip(table["lon"], table["lat"], strict=True))
    features = json.loads((folder / "patches.geojson").read_text())["features"]
    with rasterio.open(trained.folder / "maps/scores.tif") as source:
        scores = source.read(1)
        shapes = [
            (transform_geom("EPSG:4326", source.crs, one["geometry"]), one["properties"]["rank"])
            for one in features
        ]
        ranks = rasterize(shapes, scores.shape, transform=source.transform)
    assert 0.09 * np.bincount(ranks.ravel())[1:] == pytest.approx(table["area_ha"])
    assert scores[ranks > 0].min() >= scores[ranks == 0].max()
    assert np.count_nonzero(ranks) == int(0.05 * np.count_nonzero(scores))


def test_a_sites_name_stays_text(trained):
    folder = trained.folder / "survey"
    assert pd.read_csv(folder / "patches.csv")["nearest_site"].str.startswith("'=1+1").all()
    assert "&lt;script&gt;" in read_vectors(folder / "patches.kml").points[0][2]["description"]
    assert "<script>throw" not in (folder / "map.html").read_text(encoding="utf-8")


def test_the_map_zooms_pans_and_answers_offline(trained, browser_page):
    page, requests = browser_page, []
    page.context.set_offline(True)
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.goto((trained.folder / "survey/map.html").as_uri())

    def view():
        return np.array(page.get_attribute("#map", "viewBox").split(), dtype=float)

    whole = view()
    page.click("#in")
    zoomed = view()
    assert zoomed[2] == pytest.approx(whole[2] / 2)
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(300, 300)
    page.mouse.up()
    assert view()[0] > zoomed[0]
    page.click("#list button")
    best = trained.table("patches").iloc[0]
    assert "</script><script>throw 1</script>" in page.inner_text("#details")
    page.hover("#map")
    lat, lon = (float(part.split()[1]) for part in page.inner_text("#position").split(","))
    assert (lon, lat) == pytest.approx((best["lon"], best["lat"]), abs=5e-5)
    assert page.locator("#patches path").count() == len(trained.table("patches"))
    page.check("[data-layer=scores]")
    assert page.is_visible("#scores")
    assert set(requests) <= {"file", "data"}
    assert page.errors == []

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
from paleoml.studies.prospecting import mapping, planning
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.fitting import Trainer
from paleoml.studies.prospecting.inputs.sampling import sample_scene
from paleoml.studies.prospecting.outputs.maps import label_spots

NOWHERE = np.empty(0, dtype=int)


@pytest.fixture(scope="module")
def trainer(loaded):
    return Trainer.of(loaded, Settings(method="ensemble", grid={"kmeans": {"seed": [0]}}))


@pytest.fixture(scope="module")
def model(trainer, loaded):
    return trainer.model(trainer.cells[0], loaded, None)


def band(path):
    with rasterio.open(path) as source:
        return source.read(1)


@pytest.mark.parametrize(("rows", "n_strips"), [(40, 5), (169, 2), (168, 2)])
def test_strips_and_tiles_leave_no_seams(loaded, trainer, model, monkeypatch, rows, n_strips):
    clusters = trainer.clusters(trainer.cells[-1])
    whole = mapping.map_scene(loaded.scene, model, clusters)
    monkeypatch.setattr(scenes, "STRIP_PIXELS", 1)
    monkeypatch.setattr(mapping, "_TILE_COLUMNS", 50)
    scene = replace(loaded.scene, bands=[replace(b, block_rows=rows) for b in loaded.scene.bands])
    assert len(scene.strips()) == n_strips
    with parallel.workers(2):
        parts = mapping.map_scene(scene, model, clusters)
    assert np.abs(parts.scores.astype(int) - whole.scores).max() <= 1
    assert np.array_equal(parts.preview, whole.preview, equal_nan=True)
    distances = cdist(trainer.spectra.sample.T, clusters.centres, "sqeuclidean")
    assert parts.wcss == pytest.approx(distances.min(axis=1).sum(), rel=1e-5)
    sizes = np.bincount(parts.clusters.ravel())[1:]
    assert sizes == pytest.approx(np.bincount(distances.argmin(axis=1)), abs=1)


def test_the_map_gives_sites_the_scores_that_validation_saw(loaded, model):
    scores = mapping.map_scene(loaded.scene, model).scores / mapping.TOP_SCORE
    rows, columns = loaded.places[["row", "column"]].to_numpy().astype(int).T
    assert scores[rows, columns] == pytest.approx(
        model.score_chips(loaded.chips, (30, 30)), abs=3e-5
    )


def test_a_sample_is_clear_and_representative(loaded):
    few, everything = sample_scene(loaded.scene, 2000), loaded.sample
    assert few.n_clear == everything.n_clear == everything.chips.shape[-1] < 170**2
    assert few.chips.shape == (7, 3, 3, 2000)
    assert few.chips[:, 1, 1].mean(1) == pytest.approx(everything.chips[:, 1, 1].mean(1), rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_patches_are_the_connected_best_pixels(loaded, seed, monkeypatch):
    monkeypatch.setattr(planning, "_CHUNK_PIXELS", 100)
    scores = np.random.default_rng(seed).integers(0, 50, (30, 40), dtype="uint16")
    best = np.zeros(scores.size, dtype=bool)
    best[np.argsort(-scores.ravel().astype(int), kind="stable")[:400]] = True
    labels, count = ndimage.label(best.reshape(scores.shape), np.ones((3, 3)))
    grid = replace(loaded.scene.grid, height=30, width=40)
    sites = pd.DataFrame(grid.lonlat([[-1, -1]]), columns=["lon", "lat"])
    sites = sites.assign(name="corner", fossil="yes")
    plan = planning.plan_survey(scores, grid, 36, sites, NOWHERE)
    columns, rows = plan.waypoints.astype(int).T
    own = labels[rows, columns]
    assert sorted(own) == list(range(1, count + 1))
    assert plan.table["area_ha"].tolist() == pytest.approx(0.09 * np.bincount(labels.ravel())[own])
    assert (scores[rows, columns] == ndimage.maximum(scores, labels, own)).all()
    assert plan.table["priority"].is_monotonic_decreasing
    to_corners = np.hypot(*np.mgrid[1:31, 1:41])
    expected_m = 30 * ndimage.minimum(to_corners, labels, own)
    assert plan.table["nearest_site_m"].tolist() == pytest.approx(expected_m, rel=0.01, abs=1)


def test_a_small_plan_takes_a_whole_outcrop_before_scattered_pixels(loaded):
    scores = np.full((170, 170), 1000, "uint16")
    scores[::20, ::20] = 61_000
    scores[5:10, 5:11] = 60_000
    sites = pd.DataFrame({"name": ["A"], "lon": [32.0], "lat": [-18.0], "fossil": ["yes"]})
    scores[100:] = 0
    scores[90:100] = 2000
    plan = planning.plan_survey(scores, loaded.scene.grid, 32 * 0.09, sites, NOWHERE)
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


def test_patches_name_what_was_searched_in_them_and_new_ground_comes_first(loaded):
    scores, grid = np.ones((170, 170), "uint16"), loaded.scene.grid
    for rank, left in enumerate((10, 40, 70)):
        scores[10:20, left : left + 10] = 60_000 - 1000 * rank
    places = pd.DataFrame(grid.lonlat([[19.5, 19.5], [12, 12], [45, 15]]), columns=["lon", "lat"])
    places = places.assign(name=["A", "B", "C"], fossil=["yes", "no", "no"])
    table = planning.plan_survey(scores, grid, 27, places, NOWHERE).table
    assert table["new_ground"].tolist() == [True, False, False]
    assert table["finds_inside"].tolist() == ["", "A", ""]
    assert table["empty_searches_inside"].tolist() == ["", "B", "C"]
    assert table["nearest_site_m"].tolist() == pytest.approx([1515, 0, 615], rel=0.005)


def test_labels_of_crowded_waypoints_do_not_collide():
    marks, box = (
        np.random.default_rng(0).uniform(0, 15, (10, 2)) + np.array([200, 0]),
        np.array([16, 12]),
    )
    spots = label_spots(marks, box, np.array([250, 250]))
    assert (np.abs(spots[:, None] - spots) < box).all(axis=2).sum() == 10
    assert ((spots >= box / 2) & (spots <= 250 - box / 2)).all()


def test_a_phone_shows_the_position_of_a_chosen_patch(trained, browser_page):
    page = browser_page
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto((trained.folder / "survey/map.html").as_uri())
    page.locator("#list button").nth(20).click()
    patch, box = trained.table("patches").iloc[20], page.locator("#details").bounding_box()
    assert f"lat {patch['lat']:.5f}, lon {patch['lon']:.5f}" in page.inner_text("#details")
    assert 0 <= box["y"] <= 667 - box["height"]
    assert 0 <= box["x"] <= 375 - box["width"]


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

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio

import paleoml
from paleoml.datasets.simulated.prospecting import write
from paleoml.errors import PaleomlError
from paleoml.studies.prospecting.config import Inputs, PredictOptions, Settings
from paleoml.studies.prospecting.inputs.data import load
from paleoml.studies.prospecting.outputs.figures import draw
from paleoml.studies.prospecting.predict import open_for_model, with_private_files
from paleoml.studies.prospecting.train import train

BANDS = ["coastal", "blue", "green", "red", "nir", "swir1", "swir2"]


def band(path):
    with rasterio.open(path) as source:
        return source.read(1).astype(int)


@pytest.fixture(scope="module")
def reflectance(simulated):
    with rasterio.open(simulated["image"]) as source:
        return (source.read() * 2.75e-5 - 0.2).astype("float32")


@pytest.fixture
def predict(trained, simulated, tmp_path):
    """Predict with the training image's mask and elevation, and give the scores and the notes."""

    def run(image, **options):
        usual = {
            "mask": simulated["mask"],
            "elevation": simulated["image"].with_name("elevation.tif"),
        }
        notes = paleoml.predict(trained, image, tmp_path / "out.tif", **usual | options).notes
        return band(tmp_path / "out.tif"), " ".join(notes)

    return run


def test_predict_repeats_the_training_map_and_plan(predict, trained, simulated, tmp_path):
    scores, notes = predict(simulated["image"], survey_ha=trained.metrics["survey_ha"])
    assert (scores == band(trained.folder / "maps/scores.tif")).all()
    assert "training range" not in notes
    plan = pd.read_csv(tmp_path / "out_patches.csv", dtype={"model": str})
    assert set(plan.pop("model")) == {trained.short_hash}
    assert plan.equals(pd.read_csv(trained.folder / "survey/patches.csv"))
    assert set(plan["status"]) == {"ok"}
    with rasterio.open(tmp_path / "out.tif") as source:
        assert source.tags()["model"] == trained.short_hash


def test_band_order_storage_and_missing_names_do_not_matter(
    predict, trained, raster, reflectance, tmp_path
):
    expected = band(trained.folder / "maps/scores.tif")
    scores, _ = predict(raster(tmp_path / "a.tif", reflectance[::-1], names=BANDS[::-1]))
    assert np.abs(scores - expected).max() <= 2
    scores, notes = predict(raster(tmp_path / "b.tif", reflectance))
    assert np.abs(scores - expected).max() <= 2
    assert "were taken to be, in this order, coastal, blue" in notes


def test_other_bands_and_missing_heights_are_refused(
    predict, raster, reflectance, simulated, tmp_path
):
    for values, names in [(reflectance[:4], None), (reflectance, ["rededge1", *BANDS[1:]])]:
        with pytest.raises(PaleomlError, match=r"a\.tif has other bands than the model"):
            predict(raster(tmp_path / "a.tif", values, names=names))
    with pytest.raises(PaleomlError, match="Give the new area's heights with --elevation"):
        predict(simulated["image"], elevation=None)
    with pytest.raises(PaleomlError, match=r"leaves much of image\.tif without heights"):
        predict(simulated["image"], elevation=raster(tmp_path / "dem.tif", np.ones((1, 50, 50))))
    assert not (tmp_path / "out.tif").exists()


def test_values_far_outside_the_training_range_are_flagged(
    predict, raster, reflectance, simulated, tmp_path
):
    cloud = band(simulated["mask"]) & 8 > 0
    scores, notes = predict(simulated["image"], mask=None)
    assert f"{cloud.sum():,} of the clear pixels" in notes
    assert (band(tmp_path / "out_flagged.tif") == cloud).all()
    assert not scores[cloud].any()
    for factor in (1.4, 10_000):
        _, notes = predict(raster(tmp_path / "a.tif", reflectance * factor, names=BANDS))
        assert "Do not trust these scores: much of a.tif is outside the training range" in notes


def test_the_same_seed_gives_the_same_bytes_on_two_workers(trained, simulated, tmp_path):
    inputs = simulated | {
        "sites": trained.folder.with_name("sites.csv"),
        "elevation": simulated["image"].with_name("elevation.tif"),
    }
    again = paleoml.train("prospecting", out=tmp_path / "again", track=False, jobs=2, **inputs)
    assert again.manifest.files == trained.manifest.files


def test_the_order_of_the_sites_does_not_matter(simulated, loaded, tmp_path):
    pd.read_csv(simulated["sites"])[::-1].to_csv(tmp_path / "sites.csv", index=False)
    other = load(Inputs(**simulated | {"sites": tmp_path / "sites.csv"}))
    assert other.sites.used["name"].tolist() == loaded.sites.used["name"].tolist()
    assert np.array_equal(other.chips, loaded.chips, equal_nan=True)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n_sites", [1, 2])
def test_one_or_two_sites_give_a_map_and_say_how_little_is_known(simulated, tmp_path, n_sites):
    pd.read_csv(simulated["sites"])[["lon", "lat"]][:n_sites].to_csv(
        tmp_path / "a.csv", index=False
    )
    data = load(Inputs(**simulated | {"sites": tmp_path / "a.csv"}))
    result = train(data, Settings(survey_ha=9, grid={"kmeans": {"seed": [0]}}))
    assert result.metrics["survey_ha"] == pytest.approx(9)
    assert len(result.scores[0].folds) == (0 if n_sites == 1 else 2)
    assert any("The map is untested" in note for note in result.notes) == (n_sites == 1)
    assert any("few separate localities" in note for note in result.notes) == (n_sites == 2)
    assert set(result.tables["patches"]["status"]) == {"uncertain"}
    assert ("gain" in [plate().name for plate in draw(result)]) == (n_sites == 2)


@pytest.mark.parametrize("method", ["kmeans", "logistic", "kernel"])
def test_a_named_method_is_saved_beside_the_published_one(loaded, method):
    result = train(loaded, Settings(method=method, grid={"kmeans": {"k": [8, 5], "seed": [0]}}))
    assert result.method == method
    assert [(score.method, score.role) for score in result.scores] == [
        (method, "saved"),
        ("random ground", "baseline"),
        ("kmeans", "published"),
    ]
    assert np.mean(result.scores[0].folds) >= 0.4
    assert {trial.method for trial in result.trials} == {method, "kmeans"}
    assert result.tables["kmeans_agreement"]["adjusted_rand"].max() == 1


def test_a_model_at_chance_says_so_wherever_its_map_goes(simulated, loaded, tmp_path):
    lonlat = loaded.scene.grid.lonlat(np.random.default_rng(0).uniform(0, 170, (12, 2)))
    pd.DataFrame(lonlat, columns=["lon", "lat"]).to_csv(tmp_path / "random.csv", index=False)
    inputs = simulated | {"sites": tmp_path / "random.csv", "method": "logistic"}
    bundle = paleoml.train("prospecting", out=tmp_path / "m", track=False, jobs=1, **inputs)
    answer = bundle.predict(inputs["image"], tmp_path / "s.tif", mask=inputs["mask"], survey_ha=9)
    assert "Do not rely on this map" in bundle.manifest.warning
    assert answer.warning == bundle.manifest.warning
    for name in ("map.html", "patches.gpx", "patches.kml"):
        for file in (bundle.folder / "survey" / name, tmp_path / f"s_{name}"):
            assert answer.warning in file.read_text(encoding="utf-8")
    plan = pd.read_csv(tmp_path / "s_patches.csv")
    assert set(plan["status"]) == {"uncertain"}
    assert plan["reason"].str.contains("better than guessing").all()


def test_only_private_files_hold_positions(trained, simulated, tmp_path):
    places = pd.concat([trained.table("sites"), trained.table("patches")])
    starts = {f"{value:.6f}"[:-2] for value in (*places["lon"], *places["lat"].abs())}
    pattern = re.compile(r"(?<!\d)(" + "|".join(map(re.escape, starts)) + ")")
    assert pattern.search((trained.folder / "tables/sites.csv").read_text(encoding="utf-8"))
    for name in set(trained.manifest.files) - set(trained.manifest.private):
        if name.endswith((".csv", ".json")):
            assert not pattern.search((trained.folder / name).read_text(encoding="utf-8")), name
    with np.load(trained.folder / "model/arrays.npz") as arrays:
        for array in arrays.values():
            assert not np.isclose(array.reshape(-1, 1), places["lon"], 0, 0.01).any()
    shared = shutil.copytree(trained.folder, tmp_path / "shared")
    (shared / "tables/sites.csv").unlink()
    assert with_private_files(trained.model, shared).fieldwork.places.empty
    assert len(with_private_files(trained.model, trained.folder).fieldwork.places) == 62


def test_evaluate_scores_new_sites_and_knows_the_old_ones(trained, simulated, tmp_path):
    def evaluate(folder):
        layers = {"mask": folder / "quality.tif", "elevation": folder / "elevation.tif"}
        return trained.evaluate(folder / "image.tif", truth=folder / "sites.csv", **layers)

    old = evaluate(simulated["image"].parent)
    assert old.n_in_training == len(old.table)
    assert "was not tested" in old.promise
    scores = band(trained.folder / "maps/scores.tif")
    sites = load(Inputs(**simulated)).sites.used
    own = scores[sites["row"].astype(int), sites["column"].astype(int)]
    expected = 100 * (scores[scores > 0] >= own[:, None]).mean(axis=1)
    assert old.table["area_percent"].tolist() == pytest.approx(expected, abs=0.1)
    write(tmp_path, seed=1, scale=0.5, n_sites=20, n_non_localities=10)
    new = evaluate(tmp_path)
    assert new.metrics["share_of_sites_found_low"] > 0.4
    assert new.metrics["baseline"] == 0.05
    assert new.promise.endswith("held.")
    assert len(new.mistakes) == (~new.table["right"]).sum() > 0


def test_a_model_of_unscaled_values_is_given_unscaled_values(raster, reflectance, tmp_path):
    stored = ((reflectance + 0.2) / 2.75e-5).round()
    plain = raster(tmp_path / "plain.tif", stored, BANDS)
    model = train(load(Inputs(image=plain)), Settings(grid={"kmeans": {"seed": [0]}})).model
    product = raster(tmp_path / "product.tif", stored, [f"SR_B{n}" for n in range(1, 8)])
    scene = open_for_model(model, product, PredictOptions(), [])
    assert {(band.scale, band.offset) for band in scene.bands} == {(1, 0)}

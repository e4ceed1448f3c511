import numpy as np
import pandas as pd
import pytest

from paleoml.bundle import storage
from paleoml.core import parallel
from paleoml.core.configuration import configure
from paleoml.core.folders import file_hashes
from paleoml.errors import PaleomlError
from paleoml.modelling.cache import caching
from paleoml.modelling.spatial import great_circle_km
from paleoml.studies.climate import train as workflow
from paleoml.studies.climate.candidates import Candidates
from paleoml.studies.climate.design import Design
from paleoml.studies.climate.held_out import Tester as FoldTester
from paleoml.studies.climate.outputs.trends import estimates_through_time


def test_the_planted_history_is_recovered(bundle, simulated):
    found = bundle.table("fossil_localities").merge(
        simulated.read("truth"), left_on="id", right_on="site"
    )
    assert np.corrcoef(found["prediction"], found["npp"])[0, 1] > 0.9
    assert found["npp"].between(found["lower"], found["upper"]).mean() >= 0.8
    trend = bundle.table("trends").query("series == 'prediction'")
    by_area = trend.pivot(index="age_ma", columns="area", values="mean")
    assert np.polyfit(by_area.index, by_area.mean(axis=1), 1)[0] == pytest.approx(150, rel=0.25)
    assert (by_area["west"] - by_area["east"]).mean() == pytest.approx(200, abs=80)


def test_the_planted_trait_and_turnover_are_found(bundle):
    assert bundle.table("trait_selection")["trait"][0] == "crown_height"
    drift = bundle.table("concept_drift").set_index("age_ma")["share_living"]
    assert drift[7.5] == 0
    assert drift[0.5] > 0.8


def test_intervals_cover_and_widen_as_taxa_go_missing(bundle):
    assert 0.85 < bundle.metrics["coverage_partial_lists"] < 0.96
    by_length = bundle.table("accuracy_by_length").query("lists >= 50")
    assert bundle.metrics["coverage_size_biased"] > 0.85
    assert abs(bundle.metrics["shift_at_three_taxa_sd"]) < 0.1
    assert by_length["fewest_taxa"].iloc[0] == 1
    assert by_length["coverage"].between(0.85, 0.99).all()
    assert by_length["interval_width"].iloc[0] > 2 * by_length["interval_width"].iloc[-1]


def test_a_shuffled_target_scores_at_chance(files):
    sites = files.read("sites")
    files.write("sites", sites.assign(npp=np.random.default_rng(0).permutation(sites["npp"])))
    result = files.train(fossils=files["fossils"])
    assert max(np.mean(score.folds) for score in result.scores) < 0.03
    assert not result.guessing.beaten
    fossils = result.tables["fossil_localities"]
    assert (fossils["status"] == "uncertain").all()
    assert fossils["reason"].str.contains("better than guessing").all()


def test_a_wider_grid_from_the_cache_equals_a_fresh_training(simulated, tmp_path):
    wider = {"grid.modern_analogue.analogues": [3, 7]}
    with caching(tmp_path):
        simulated.train({"grid.modern_analogue.analogues": [3]})
        again = simulated.train(wider)
    fresh = simulated.train(wider)
    assert again.metrics == fresh.metrics
    for name, result in {"again": again, "fresh": fresh}.items():
        (tmp_path / name).mkdir()
        storage.save(result.model, tmp_path / name)
    assert file_hashes(tmp_path / "again") == file_hashes(tmp_path / "fresh")


def test_no_choice_sees_the_region_that_it_is_tested_on(simulated):
    data, settings = simulated.load(), configure("climate", inputs=simulated.inputs()).settings
    candidates, design = Candidates(data.modern, settings), Design.of(data, settings)
    tester, cells = FoldTester(candidates), candidates.cells()[:2]
    with parallel.workers(1):
        before = tester.search(cells, design.nesting, "Testing").inside(1)
        train, test = design.splits["fold 2"]
        data.modern.y[np.setdiff1d(design.rows, train)] += 1000
        after = tester.search(cells, design.nesting, "Testing").inside(1)
    np.testing.assert_array_equal(before.answers, after.answers)
    assert set(before.rows) == set(train)
    lonlat = data.lonlat
    assert great_circle_km(lonlat[train], lonlat[test]).min() > design.buffer_km > 50


def test_a_named_method_is_saved_and_the_published_ones_stay(simulated):
    result = simulated.train({"method": "mean-habitat"})
    assert (result.method, result.model.link) == ("mean-habitat", "names")
    published = {score.method for score in result.scores if score.role == "published"}
    assert published == {"mean-habitat", "taxon-assemblage", "ecometric"}


def test_twenty_clustered_sites_without_traits_are_enough(files):
    sites = files.read("sites")[:20]
    files.write("sites", sites.assign(lon=sites["lon"] / 1000, lat=sites["lat"] / 1000))
    result = files.train({"folds": 5}, traits=None)
    assert np.mean(result.scores[0].folds) > 0.7
    assert result.model.modern.links == ["names"]


def test_sites_without_a_position_train_but_are_not_tested(files):
    sites = files.read("sites")[:40]
    files.write("sites", sites.assign(lon=sites["lon"].mask(sites.index < 3)))
    result = files.train(traits=None)
    assert len(result.model.modern.ids) == 40
    assert set(result.tables["held_out_sites"]["site"]) == set(sites["site"][3:])


def test_a_trend_follows_its_precise_localities():
    localities = pd.DataFrame({"age_ma": [2.0, 2.0], "member": "Upper", "area": ""})
    estimates = pd.DataFrame({"prediction": [1000.0, 500], "standard_error": [100.0, 300]})
    trend = estimates_through_time(localities, estimates.assign(lower=0.0, upper=2000.0))
    assert trend.set_index("series")["mean"]["prediction"] == pytest.approx(950)


def test_workers_do_not_change_the_model(files, tmp_path):
    files.write("sites", files.read("sites")[:40])
    settings = {"folds": 3, "grid.taxon_forest.trees": 3}
    chosen = configure("climate", None, settings, files.inputs(traits=None))
    for jobs in (1, 2):
        with parallel.workers(jobs):
            result = workflow.train(files.load(traits=None), chosen.settings)
        storage.save([result.model, result.tables["accuracy"]], tmp_path / str(jobs))
    for name in ("state.json", "arrays.npz"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "two-trait"}, "two-trait needs --traits, and the setting two_traits"),
        ({"two_traits": ["loph"]}, "two_traits: there is no trait 'loph'. Did you mean 'lophs'?"),
        ({"buffer_km": 5000}, "a buffer of 5000 km, too few of the 300 sites are left"),
        ({"splits.a": {"train": "lon > 20", "test": "lon > 30"}}, "sites in both train and test"),
        ({"splits.a": {"train": "lon > 20", "test": "lon > 90"}}, "splits.a.test holds 0 sites"),
        ({"splits.a": {"train": "lon = 20", "test": "lon > 9"}}, "'lon = 20' is not a condition"),
        ({"grid.trait_forest.summaries": "mean+sprad"}, "Did you mean 'spread'?"),
    ],
)
def test_impossible_settings_are_explained(simulated, settings, message):
    with pytest.raises(PaleomlError, match=message):
        simulated.train(settings)

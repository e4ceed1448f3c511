import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import paleoml
from paleoml.core import parallel
from paleoml.datasets.simulated import distribution as simulator
from paleoml.errors import PaleomlError
from paleoml.studies.distribution import paper
from paleoml.studies.distribution import predict as prediction
from paleoml.studies.distribution import train as workflow
from paleoml.studies.distribution.config import Inputs, PredictOptions, Settings
from paleoml.studies.distribution.inputs import data, new_sites
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation
from paleoml.studies.distribution.outputs import findings
from paleoml.studies.distribution.search import Comparison

QUICK = {"folds": 3, "grid": {"wmf": {"alpha": [2, 30], "factors": [8, 500], "regularization": 10}}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulator.write(folder, n_sites=200)
    return folder


@pytest.fixture(scope="module")
def bundle(folder):
    return paleoml.train(
        "distribution",
        occurrences=folder / "occurrences.csv",
        out=folder / "model",
        config={"train": QUICK},
        track=False,
    )


@pytest.fixture(scope="module")
def known(bundle, folder):
    return paleoml.predict(bundle, folder / "occurrences.csv").table


@pytest.fixture
def table(folder):
    return pd.read_csv(folder / "occurrences.csv")


def saved(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def trained(path, **settings):
    with parallel.single_threaded():
        return workflow.train(data.load(Inputs(occurrences=path)), Settings(**QUICK | settings))


def with_fate(table, folder):
    return table.merge(
        pd.read_csv(folder / "truth.csv").drop_duplicates(["site", "taxon"]), how="left"
    )


def test_the_planted_gaps_are_recommended_within_capacity(bundle, known, folder):
    unrecorded = with_fate(known[~known["observed"]], folder)
    assert roc_auc_score(unrecorded["fate"].notna(), unrecorded["score"]) > 0.92
    assert unrecorded["fate"][unrecorded["recommended"]].notna().mean() > 0.7
    assert 0.05 < unrecorded["recommended"].sum() / known["observed"].sum() <= 0.2
    assert unrecorded["recommended"].sum() == bundle.table("missing_taxa")["recommended"].sum()


def test_the_planted_misidentifications_lead_the_suspicious_records(bundle, folder, table):
    ranked = with_fate(bundle.table("suspicious_records"), folder)
    wrong = ranked["fate"] == "misidentified"
    assert wrong.sum() >= 5
    assert wrong[:40].sum() >= 0.8 * wrong.sum()
    assert ranked["cause"][wrong].str.contains("age").mean() > 0.6
    assert ranked["outside_others_ages"][wrong].mean() > 0.7
    assert table["taxon"][ranked["row"] - 2].tolist() == ranked["taxon"].tolist()


def test_indeterminate_records_get_their_genus(bundle, folder):
    suggested = with_fate(bundle.table("indeterminate_records"), folder)
    assert (suggested["fate"] == "indeterminate").groupby(suggested["row"]).any().mean() > 0.75


def test_new_sites_are_scored_and_calibrated(bundle, folder):
    new = paleoml.predict(bundle, folder / "new_sites.csv").table
    assert list(new)[:6] == ["site", "taxon", "score", "observed", "status", "reason"]
    assert len(new) == 10 * bundle.metrics["taxa"]
    assert new["probability"].mean() == pytest.approx(new["observed"].mean(), abs=0.02)
    unrecorded = with_fate(new[~new["observed"]], folder)
    assert roc_auc_score(unrecorded["fate"].notna(), unrecorded["score"]) > 0.9


def test_top_keeps_the_records_and_the_best_others(bundle, folder, known):
    few = paleoml.predict(bundle, folder / "occurrences.csv", top=2).table
    best = known[~known["observed"]].sort_values("score").groupby("site").tail(2)
    expected = pd.concat([known[known["observed"]], best]).sort_index()
    assert (
        few[["site", "taxon"]].to_numpy().tolist()
        == expected[["site", "taxon"]].to_numpy().tolist()
    )


def test_cells_outside_an_age_range_are_flagged(known, table):
    ranges = table.groupby("taxon").agg(first=("max_age", "max"), last=("min_age", "min"))
    cells = known.join(ranges, on="taxon").join(
        table.groupby("site")[["max_age", "min_age"]].first(), on="site"
    )
    outside = (cells["min_age"] >= cells["first"]) | (cells["max_age"] <= cells["last"])
    assert outside.any()
    assert cells["outside_age_range"].equals(outside)
    assert cells["reason"][outside].str.contains("age range").all()
    assert (cells["status"][outside] == "uncertain").all()


def test_explanations_count_real_cooccurrences(bundle, table):
    best = bundle.table("missing_taxa").iloc[0]
    companion, counts = best["found_with"].split("; ")[0].split(" ", 1)
    theirs, ours = (
        set(table["site"][table["taxon"] == name]) for name in (companion, best["taxon"])
    )
    assert best["site"] in theirs
    assert counts == f"({len(theirs & ours)} of {len(theirs)} sites)"


def test_doubtful_sites_say_why(bundle, tmp_path):
    one, two = bundle.model.taxa[:2]
    rows = [
        ("odd", "Zzyzxia", 10, 10),
        ("odd", one[:-1], 10, 10),
        ("far", one, 10, 150),
        ("far", two, 10, 150),
        ("undated", one, None, 10),
        ("undated", two, None, 10),
    ]
    new = pd.DataFrame(rows, columns=["site", "taxon", "age", "lon"]).assign(lat=45)
    answer = paleoml.predict(bundle, saved(new, tmp_path))
    first = answer.table.groupby("site").first()
    assert first["status"].to_dict() == {
        "far": "uncertain",
        "odd": "unknown",
        "undated": "uncertain",
    }
    assert "1,000 km" in first["reason"]["far"] and "no age" in first["reason"]["undated"]
    assert not answer.table.query("site == 'odd'")["recommended"].any()
    assert f"{one[:-1]} (did you mean {one}?)" in answer.notes[0]


def test_an_id_alone_does_not_make_a_site_known(bundle, table, known, tmp_path):
    def scores(rows):
        return paleoml.predict(bundle, saved(rows, tmp_path)).table["score"].to_numpy()

    site = table.query("site == 'S0002'")[["site", "taxon"]]
    assert scores(site) == pytest.approx(
        known.query("site == 'S0002'")["score"].to_numpy(), abs=1e-5
    )
    assert scores(site.assign(site="S0001")) == pytest.approx(scores(site.assign(site="new")))


def test_failed_cells_are_recorded_and_the_rest_go_on(folder):
    result = trained(folder / "occurrences.csv", method="wmf")
    failed = [trial for trial in result.trials if trial.error]
    assert [trial.parameters["factors"] for trial in failed] == [500, 500]
    assert failed[0].error.startswith("500 factors are more than the 200 sites")
    assert (result.method, result.parameters["alpha"]) == ("wmf", 2)
    with pytest.raises(PaleomlError, match="Every grid cell of wmf failed"):
        trained(folder / "occurrences.csv", method="wmf", grid={"wmf": {"factors": 500}})


def test_a_folds_choice_does_not_see_that_fold(bundle):
    sites, settings = bundle.model.sites, Settings(method="item-item", folds=3)
    parts = sites.parts(0)
    # Make the first fold's records doubtful, which changes every fit that sees them.
    changed = replace(sites, certainty=sites.certainty.copy())
    changed.certainty.data[parts == 0] = 0.1
    before, after = (
        Comparison.run(one, paper.find_truths(sites, 0), settings).found for one in (sites, changed)
    )
    assert np.array_equal(before.inside(0).answers, after.inside(0).answers, equal_nan=True)
    assert not np.array_equal(before.inside(2).answers, after.inside(2).answers, equal_nan=True)


def test_the_bundle_does_not_depend_on_the_jobs(bundle, folder, tmp_path):
    again = paleoml.train(
        "distribution",
        occurrences=folder / "occurrences.csv",
        out=tmp_path / "model",
        config={"train": QUICK},
        track=False,
        jobs=1,
    )
    assert again.hash == bundle.hash


def test_filters_account_for_every_row(folder, table):
    inputs = Inputs(
        occurrences=folder / "occurrences.csv",
        max_age_ma=12,
        east=20,
        min_taxa_per_site=7,
        min_sites_per_taxon=4,
    )
    found = data.load(inputs).occurrences
    assert found.records["row"].tolist() == list(range(2, len(table) + 2))
    assert (found.records["outcome"] == "used").sum() == found.certainty.nnz
    assert found.records["reason"].nunique() == 6
    assert found.presence.sum(axis=0).min() >= 4 and found.presence.sum(axis=1).min() >= 7
    assert found.sites["lon"].max() <= 20
    assert found.sites[["max_age", "min_age"]].mean(axis=1).max() <= 12


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("min_age", 30, "row 7.*swapped"), ("lat", 95, "row 7.*lat is 95"), ("site", None, "row 7")],
)
def test_bad_rows_are_named(bundle, table, tmp_path, column, value, message):
    table.loc[5, column] = value
    with pytest.raises(PaleomlError, match=message):
        paleoml.validate("distribution", occurrences=saved(table, tmp_path))
    if value:
        with pytest.raises(PaleomlError, match="row 7: the"):
            paleoml.predict(bundle, tmp_path / "table.csv")


def test_a_full_matrix_is_valid_but_teaches_nothing(tmp_path):
    full = pd.DataFrame({"site": list("ABCD"), "Bos": 1, "Sus": 1, "Ovis": 1})
    paleoml.validate("distribution", occurrences=saved(full, tmp_path))
    with pytest.raises(PaleomlError, match="every taxon is present at every site"):
        trained(saved(full, tmp_path))


def test_a_few_dozen_bare_rows_work(table, tmp_path):
    result = trained(saved(table[["site", "taxon"]].head(36), tmp_path))
    assert np.isfinite(result.scores[0].folds).all()
    assert any("rough" in note for note in result.notes)


def test_no_dense_matrix_of_sites_by_taxa_is_made():
    sites = Assemblages.of(sparse.random_array((15_000, 4_000), density=0.001, rng=0))
    model = WeightedFactorisation(factors=3, iterations=1).fit(sites)
    tracemalloc.start()
    with parallel.workers(1):
        findings.leading_absences(model, sites)
    paper.paper_measures([model], sites, paper.find_truths(sites, 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(sites) * sites.n_taxa


def test_sites_and_taxa_can_be_asked_for(bundle, folder, known):
    taxa = bundle.model.taxa[3:5]
    few = paleoml.predict(bundle, folder / "occurrences.csv", site="s0002", taxon=taxa).table
    expected = known[(known["site"] == "S0002") & known["taxon"].isin(taxa)]
    columns = ["site", "taxon", "observed", "status", "suspicious"]
    assert few[columns].to_numpy().tolist() == expected[columns].to_numpy().tolist()
    assert few["score"].tolist() == pytest.approx(expected["score"].tolist(), abs=1e-5)
    with pytest.raises(PaleomlError, match=r"no site 'S002'\. Did you mean"):
        paleoml.predict(bundle, folder / "occurrences.csv", site="S002")


def test_a_record_from_another_continent_is_suspicious_for_its_place(bundle, table, tmp_path):
    site = table.query("site == 'S0002'").assign(site="new")
    near, far = (
        paleoml.predict(bundle, saved(site.assign(lon=lon), tmp_path)).table.query("observed")
        for lon in (site["lon"], -100)
    )
    assert not near["suspicious"].any()
    assert far["reason"][far["suspicious"]].str.contains("its place").all()
    assert far["suspicious"].mean() > 0.8


def test_ranges_are_given_with_and_without_suspicious_records(bundle):
    taxa = bundle.table("taxa")
    assert (taxa["oldest_plausible_ma"] >= taxa["max_age_ma"]).all()
    assert (taxa["youngest_plausible_ma"] <= taxa["min_age_ma"]).all()
    shortened = taxa["max_age_ma"] - taxa["max_age_ma_without_suspicious"]
    assert shortened.max() > 2
    assert (shortened[taxa["suspicious_records"] == 0] == 0).all()


def test_ok_answers_keep_their_promise_at_new_sites(bundle, folder):
    measured = bundle.evaluate(folder / "new_sites.csv")
    assert measured.n_in_training == 0
    assert measured.metrics["recall_at_10_low"] > measured.metrics["baseline_high"]
    assert measured.metrics["ok_share"] > 0.1
    assert min(measured.metrics["ok_right"], bundle.metrics["ok_right"]) >= 0.95


def test_evaluate_finds_what_fuller_lists_add(bundle, folder, table, tmp_path):
    new = pd.read_csv(folder / "new_sites.csv")
    truth = pd.read_csv(folder / "truth.csv")
    truth = truth[truth["site"].isin(new["site"]) & truth["taxon"].isin(bundle.model.taxa)]
    measured = bundle.evaluate(folder / "new_sites.csv", truth=saved(truth, tmp_path))
    assert len(measured.table) == truth["fate"].isin(["missed", "indeterminate"]).sum()
    assert measured.metrics["recall_at_10"] == pytest.approx((measured.table["rank"] <= 10).mean())
    assert len(measured.mistakes) == (measured.table["rank"] > 10).sum()
    again = bundle.evaluate(saved(table.head(80), tmp_path))
    assert again.n_in_training == len(again.table)


def test_shuffled_taxa_give_no_ok(table, tmp_path):
    shuffled = table[["site", "max_age", "min_age", "lon", "lat"]].assign(
        taxon=np.random.default_rng(0).permutation(table["taxon"])
    )
    result = trained(saved(shuffled.head(600), tmp_path))
    assert not result.guessing.beaten
    assert set(result.tables["missing_taxa"]["status"]) == {"uncertain"}


def test_the_model_holds_no_position_finer_than_ten_km(bundle, table):
    stored = bundle.model.sites.lonlat
    assert np.array_equal(stored, stored.round(1))
    exact = table.groupby("site")[["lon", "lat"]].first().loc[bundle.model.site_ids]
    assert np.abs(stored - exact.to_numpy()).max() <= 0.1


def test_predict_remembers_the_users_column_names_and_age_unit(table, tmp_path):
    path = saved(table.head(60).rename(columns={"site": "Cave", "taxon": "Beast"}), tmp_path)
    inputs = Inputs(occurrences=path, columns={"site": "Cave", "taxon": "Beast"}, age_unit="ka")
    model = workflow.train(data.load(inputs), Settings(method="commonest", **QUICK)).model
    answer = prediction.predict(model, path, PredictOptions()).table
    assert answer["observed"].sum() == model.sites.certainty.nnz
    assert not answer["outside_age_range"][answer["observed"]].any()


def test_predict_remembers_the_ignored_columns(table, tmp_path):
    wide = pd.crosstab(table["site"], table["taxon"]).clip(0, 1).reset_index()
    path = saved(wide.assign(Caverna=np.arange(len(wide)) % 2), tmp_path)
    given = {"config": {"train": QUICK}, "ignore": ["Caverna"], "track": False}
    bundle = paleoml.train("distribution", occurrences=path, out=tmp_path / "model", **given)
    given, _ = new_sites.read_sites(bundle.model, path, PredictOptions())
    assert "Caverna" not in given.taxa


def test_notes_speak_only_of_the_saved_model(table, tmp_path):
    undated = data.load(Inputs(occurrences=saved(table[["site", "taxon"]], tmp_path)))
    grid = {"wmf": {"alpha": 30, "factors": [1, 500], "regularization": 1}}
    result = workflow.train(undated, Settings(grid=grid, folds=3))
    assert result.method != "wmf"
    assert not [note for note in result.notes if "paper" in note or "grid" in note]
    assert "1 grid cells failed" in result.explanations["wmf"]

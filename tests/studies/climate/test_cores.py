import numpy as np
import pandas as pd
import pytest

import paleoml
from paleoml.core import parallel
from paleoml.core.configuration import configure
from paleoml.studies.climate import predict as prediction
from paleoml.studies.climate import train as workflow
from paleoml.studies.climate.config import PredictOptions
from paleoml.studies.climate.inputs import data

TAXA = ["Pinus (diploxylon)", "Pinus (haploxylon)", "Betula", "Alnus", "Alnus viridis", "Poaceae"]
TAXA += ["Fagus", "Olea"]
HISTORY = np.linspace(4, 16, 20)


def counted(temperatures, seed=0):
    """Every taxon is in every sample, so only the abundances say anything."""
    expected = np.exp(-0.5 * ((temperatures[:, None] - np.linspace(0, 20, 8)) / 3) ** 2)
    return pd.DataFrame(1 + np.random.default_rng(seed).poisson(150 * expected), columns=TAXA)


def train(settings=None, **inputs):
    chosen = configure("climate", None, settings or {}, inputs)
    with parallel.workers(1):
        return workflow.train(data.load(chosen.inputs), chosen.settings)


def one_table(path, n_sites):
    temperatures = np.linspace(1, 19, n_sites)
    sites = pd.DataFrame({"site": [f"s{at}" for at in range(n_sites)], "temp": temperatures})
    sites.join(counted(temperatures)).to_csv(path, index=False)
    return {"sites": path, "occurrences": path, "target": "temp", "units": "C"}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return train(**one_table(tmp_path_factory.mktemp("pollen") / "modern.csv", 60))


@pytest.fixture
def predict(result, tmp_path):
    def run(samples):
        samples.to_csv(tmp_path / "core.csv", index=False)
        return prediction.predict(result.model, tmp_path / "core.csv", PredictOptions())

    return run


def test_abundances_are_compared_with_the_classical_methods_on_random_folds(result):
    assert sorted(result.model.catalogue.taxa) == sorted(TAXA)
    assert result.metrics["rmsep"] < 0.4
    published = {score.method for score in result.scores if score.role == "published"}
    assert published == {"weighted-averaging", "wa-pls", "modern-analogue"}
    assert "5 random folds" in result.protocol
    assert "WA-PLS" in result.methods_text
    assert "Žliobaitė" not in result.methods_text


def test_ten_sites_without_positions_are_enough(tmp_path):
    inputs = one_table(tmp_path / "modern.csv", 10)
    assert "the folds are random" in str(paleoml.validate("climate", **inputs).warnings[0])
    assert np.mean(train(**inputs).scores[0].folds) > 0.7


@pytest.mark.parametrize(
    ("column", "axis"), [("Age.cal.BP", "Age (ka)"), ("depth (mm)", "Depth (mm)")]
)
def test_each_row_of_a_core_is_a_sample(predict, column, axis):
    levels = pd.DataFrame({"Site": "Mere", column: 500 * np.arange(20)})
    answer = predict(levels.join(counted(HISTORY, seed=1)))
    np.testing.assert_allclose(answer.table["prediction"], HISTORY, atol=0.8)
    assert (answer.table["status"] == "ok").mean() >= 0.8
    (plate,) = answer.overview()
    assert (plate.name, plate.figure.get_supylabel()) == ("core", axis)


def test_shuffled_percentages_have_no_analogue(predict):
    usual = counted(HISTORY, seed=1)
    shuffled = pd.DataFrame(np.random.default_rng(0).permuted(usual, axis=1), columns=TAXA)
    usual, odd = (predict(one.assign(depth=range(20))).table for one in (usual, shuffled))
    assert odd["no_analogue"].all()
    assert odd["distance"].min() > usual["distance"].max()


def test_an_abundant_taxon_that_training_never_saw_leaves_no_analogue(predict):
    samples = counted(np.array([10.0, 10.0])).assign(Nothofagus=[0, 200], depth=[1, 2])
    assert predict(samples).table["no_analogue"].tolist() == [False, True]


def test_a_species_counts_beside_its_genus_and_no_other_stands_in_for_it(predict):
    samples = counted(HISTORY[:2]).assign(depth=[1, 2])
    assert predict(samples).table["taxa_used"].tolist() == [8, 8]
    renamed = predict(samples.rename(columns={"Pinus (diploxylon)": "Pinus nigra"})).table
    assert renamed["unmatched"].tolist() == ["Pinus nigra"] * 2


def test_only_a_core_that_follows_the_target_is_significant(predict):
    steady = counted(np.full(20, 10.0), seed=2)
    # The two commonest taxa come and go together, which no change of temperature would do.
    steady[["Alnus", "Alnus viridis"]] *= np.tile([[1], [3]], (10, 1))
    cores = pd.concat(
        [counted(HISTORY, seed=1).assign(site="Warming"), steady.assign(site="Still")]
    )
    warming, still = predict(cores.assign(depth=cores.index)).notes[-2:]
    assert warming.startswith("Warming:")
    assert "samples, more than reconstructions of random" in warming
    assert "not clearly more" in still


@pytest.mark.parametrize(
    ("name", "target", "averaging", "analogues"),
    [("imbrie-kipp", "summer_sst", 2.218, 1.713), ("swap-diatoms", "pH", 0.3065, 0.3387)],
)
def test_the_published_sets(published, name, target, averaging, analogues):
    files = {role: published(name) / f"{role}.csv" for role in ("sites", "occurrences")}
    metrics = train(target=target, **files).metrics
    assert metrics["rmsep_loo_wa"] == pytest.approx(averaging, abs=0.005)
    assert metrics["rmsep_loo_mat_3"] == pytest.approx(analogues, abs=0.005)
    classical = ("weighted_averaging", "wa_pls", "modern_analogue")
    assert metrics["rmsep"] < min(metrics[f"rmsep_{method}"] for method in classical)
    assert metrics["ok_coverage"] > 0.85

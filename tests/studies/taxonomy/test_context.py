"""Comparing like with like, and one answer for an individual."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from paleoml.datasets.simulated.taxonomy import simulate
from paleoml.modelling.cells import Cell
from paleoml.studies.taxonomy.config import Inputs, Settings
from paleoml.studies.taxonomy.inputs.data import load
from paleoml.studies.taxonomy.methods.estimator import fit_identifier
from paleoml.studies.taxonomy.methods.sample import Sample
from paleoml.studies.taxonomy.methods.training import Training
from paleoml.studies.taxonomy.train import train

SIZES = {"P4": 10.0, "M1": 14.0, "m1": 18.0}
TAXA = {"Aus": 1.0, "Bus": 1.04, "Cus": 1.3, "Dus": 1.35}


def jaws(n, seed):
    """Three teeth from each jaw. Aus and Cus mostly left premolars, and the others molars."""
    rng, rows = np.random.default_rng(seed), []
    for jaw in range(n):
        taxon = list(TAXA)[jaw % 4]
        odds = [0.6, 0.2, 0.2] if taxon in ("Aus", "Cus") else [0.2, 0.2, 0.6]
        own = TAXA[taxon] * rng.lognormal(0, 0.005)
        for tooth in rng.choice(list(SIZES), 3, p=odds):
            length, width = own * SIZES[tooth] * rng.lognormal(0, 0.02, 2) * [1, 0.6]
            rows.append((f"J{jaw}", taxon, tooth, round(length, 2), round(width, 2)))
    return pd.DataFrame(rows, columns=["individual", "taxon", "Tooth", "length", "width"])


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    path = tmp_path_factory.mktemp("jaws") / "jaws.csv"
    jaws(120, 0).to_csv(path, index=False)
    return train(load(Inputs(specimens=path, label="taxon")), Settings(method="lda", repeats=1))


@pytest.mark.parametrize(
    ("heading", "values", "used_as"),
    [
        ("Position", ["upper", "lower"], "context"),
        ("Zahn", ["P4", "M1"], "context"),
        ("Skeletal element", ["Femur", "Tibia"], "context"),
        ("Stage", ["juvenile", "adult"], "context"),
        ("Stage", ["Lutetian", "Bartonian"], "left out"),
        ("Side", ["left", "right"], "left out"),
        ("Position", ["A", "B"], "context"),
        ("Position", ["A", "A", "B", "B"], "left out"),
        ("Position", [0.31, 0.44], "quantitative"),
    ],
)
def test_the_usual_contexts_are_found_and_checked(load_frame, heading, values, used_as):
    length = np.tile([10, 14], 24) + np.random.default_rng(0).normal(size=48)
    frame = pd.DataFrame({"taxon": np.repeat(["Aus", "Bus"], 24), "length": length})
    columns = load_frame(frame.assign(**{heading: np.resize(values, 48)})).columns
    assert columns.set_index("column")["used_as"][heading] == used_as


@pytest.mark.parametrize("interaction", [0, 0.05])
def test_sharing_strength_beats_a_discriminant_for_each_context(interaction):
    rng = np.random.default_rng(0)
    means = rng.normal(0, 0.05, (6, 1, 4)) + rng.normal(0, 0.3, (8, 4))
    means += rng.normal(0, interaction, means.shape)
    y, tooth = rng.integers(6, size=3300), rng.integers(8, size=3300)
    logs = means[y, tooth] + rng.normal(0, 0.04, (3300, 4)) + rng.normal(0, 0.08, (3300, 1))
    is_train, separate = np.arange(3300) < 300, np.empty(3300)
    for rows in tooth == np.arange(8)[:, None]:
        fitted = LinearDiscriminantAnalysis().fit(logs[rows & is_train], y[rows & is_train])
        separate[rows] = fitted.predict(logs[rows])
    sample = replace(Sample.of_one_rank(np.exp(logs), y), contexts=tooth[:, None])
    training = Training(sample.rows(is_train), Settings())
    identifier = fit_identifier(Cell("lda"), training, np.arange(6)[:, None])
    shared = identifier.compare(sample.X, sample.contexts).evidence.best[:, 0]
    assert (shared == y)[300:].mean() > (separate == y)[300:].mean() + 0.01


def test_context_alone_names_nothing(trained):
    tooth = np.repeat(["P4", "M1"], 40)
    X = (
        np.random.default_rng(0).lognormal(0, 0.05, (80, 3))
        * np.where(tooth == "P4", 10, 14)[:, None]
    )
    frame = pd.DataFrame(X, columns=list("abc")).assign(Tooth=tooth)
    result = trained(frame.assign(taxon=np.repeat(["Aus", "Bus"], 40)), method="ensemble")
    assert result.metrics["accuracy_taxon"] < 0.65
    assert not result.guessing.beaten


def test_summaries_trees_and_keys_compare_like_with_like(result):
    lengths = result.tables["taxon_summaries"].set_index(["name", "Tooth"])["length"]
    for (taxon, tooth), length in lengths.items():
        assert length == pytest.approx(TAXA[taxon] * SIZES[tooth], rel=0.015)
    assert len(lengths) == 12
    groups = result.tables["groups"]
    assert groups["ward_group"].tolist() == groups["upgma_group"].tolist()
    assert groups.groupby("ward_group")["name"].agg("".join).sort_values().tolist() == [
        "AusBus",
        "CusDus",
    ]
    assert set(result.tables["key_taxon"]["context"]) == set(SIZES)
    assert result.metrics["key_accuracy_taxon"] > 0.7


def test_an_unseen_context_is_unknown_and_a_missing_one_is_averaged_over(result, ask):
    new = pd.DataFrame({"Tooth": ["M1", "M3", "", "M1"], "length": [19.3, 19.3, 13.4, None]})
    answers = ask(result.model, new.assign(width=new["length"] * 0.6))
    assert answers["prediction"].tolist() == ["Dus", "", "Dus", ""]
    assert answers["status"][[1, 3]].tolist() == ["unknown", "unknown"]
    assert answers["reason"][1] == "an unseen context: no reference has Tooth 'M3'"
    assert answers["confidence"][2] < answers["confidence"][0]


def test_pooling_a_jaw_is_more_accurate_and_stays_calibrated(result, ask):
    new = jaws(600, 1)
    by_tooth = (ask(result.model, new)["prediction"] == new["taxon"]).mean()
    answers = ask(result.model, new, group="individual")
    assert answers["id"].tolist() == new["individual"].unique().tolist()
    right = answers["prediction"] == new["taxon"][::3].to_numpy()
    assert right.mean() > by_tooth + 0.05
    assert result.metrics["accuracy_per_individual_taxon"] == pytest.approx(right.mean(), abs=0.05)
    assert -0.05 < (answers["confidence"] - right).mean() < 0.01


def test_a_row_that_disagrees_with_its_jaw_is_shown(result, ask):
    new = pd.DataFrame({"id": list("abcde"), "jaw": ["J"] * 4 + [""], "Tooth": "P4"})
    new["length"] = [9.8, 9.9, 9.85, 10.5, 13.7]
    answers = ask(result.model, new.assign(width=new["length"] * 0.6), group="jaw")
    shown = answers[["id", "prediction", "rows", "disagreeing"]].to_numpy().tolist()
    assert shown == [["J", "Aus", 4, "d (Bus)"], ["e", "Dus", 1, ""]]


def test_the_simulated_plants_have_their_positions_and_individuals_found(load_frame):
    data = load_frame(simulate(n_specimens=24, n_species=4, rows_per_plant=3), "genus")
    assert ([each.column for each in data.within], data.group_column) == (["position"], "plant")

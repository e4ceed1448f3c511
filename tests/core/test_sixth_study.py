"""What every study gets from the runner, shown on a toy one."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

import paleoml
from paleoml.cli.main import main
from paleoml.core.folders import file_hashes
from paleoml.modelling.guessing import NO_BETTER


def test_a_sixth_study_trains_predicts_reports_and_logs(sixth, teeth, capsys):
    teeth(80, 0).to_csv("teeth.csv", index=False)
    assert main(["train", "sixth", "--teeth", "teeth.csv", "--out", "model"]) == 0
    assert main(["predict", "model", "teeth.csv", "--out", "answers.csv"]) == 0
    assert main(["evaluate", "model", "teeth.csv", "--out", "test"]) == 0
    assert "80 of the 80 cases were also in the training data" in capsys.readouterr().out
    answers, bundle = pd.read_csv("answers.csv", dtype={"model": str}), paleoml.load("model")
    assert answers["prediction"].to_numpy() == pytest.approx(3 * teeth(80, 0)["length"], abs=0.5)
    assert set(answers["model"]) == {bundle.hash[:12]}
    assert "Mass against length." in Path("model/report.html").read_text()

    rival = teeth(80, 0).set_index("id")
    paleoml.score_estimator(bundle, DummyRegressor(), rival[["length"]], rival["mass"])
    assert {"ridge", "DummyRegressor"} <= set(paleoml.compare("sixth")["method"])


def test_a_data_frame_gives_the_same_results_as_its_file(toy, teeth):
    teeth(80, 0).to_csv("teeth.csv", index=False)
    paleoml.train("sixth", teeth="teeth.csv", out="from-file", track=False, jobs=1)
    paleoml.train("sixth", teeth=teeth(80, 0).set_index("id"), out="indexed", track=False)
    assert file_hashes(Path("indexed")) == file_hashes(toy.folder)
    # A number may be spelled another way, so only the input's hash may differ.
    read = paleoml.load("from-file")
    theirs, ours = (
        [each.data["teeth"], each.data_hash, each.files["report.html"]]
        for each in (read.manifest, toy.manifest)
    )
    assert file_hashes(read.folder).keys() == file_hashes(toy.folder).keys()
    for name in file_hashes(toy.folder):
        content = (read.folder / name).read_bytes()
        for old, new in zip(theirs, ours, strict=True):
            for length in (64, 32, 12, 8):
                content = content.replace(old[:length].encode(), new[:length].encode())
        assert content == (toy.folder / name).read_bytes(), name
    filtered = teeth(80, 0).query("length > 20")
    assert toy.predict(filtered, jobs=1).table["id"].tolist() == filtered["id"].tolist()


def test_a_notebook_shows_bundles_and_answers_with_text_as_text(toy, teeth):
    assert isinstance(toy, paleoml.Bundle)
    assert "baseline" in toy._repr_html_()
    page = toy.predict(teeth(3, 1).assign(id=["<b>1", "2", "3"]))._repr_html_()
    assert "&lt;b&gt;1" in page and "3 ok" in page


def test_a_model_at_chance_says_so_everywhere_and_gives_no_ok(sixth, teeth, capsys):
    teeth(80, 0).assign(mass=teeth(80, 1)["mass"]).to_csv("teeth.csv", index=False)
    for words in (
        "train sixth --teeth teeth.csv --no-track --out m",
        "predict m teeth.csv --out a.csv",
    ):
        assert main(words.split()) == 0
        assert "Warning: This model could not be shown to do better" in capsys.readouterr().out
    answers = pd.read_csv("a.csv")
    assert (set(answers["status"]), set(answers["reason"])) == ({"uncertain"}, {NO_BETTER})
    assert "Do not rely on it" in Path("m/report.html").read_text()


def test_evaluate_measures_the_score_the_baseline_and_the_promise(toy, teeth):
    new = teeth(400, 1)
    found = toy.evaluate(new.drop(columns="mass"), new[["id", "mass"]], "test", track=False)
    metrics = json.loads(Path("test/metrics.json").read_text())
    assert metrics == found.metrics
    assert metrics["rmse_low"] < 1 < metrics["rmse_high"] < 1.15
    assert metrics["baseline"] == pytest.approx(0, abs=0.05)
    assert metrics["coverage"] == pytest.approx(0.9, abs=0.05)
    assert len(pd.read_csv("test/mistakes.csv")) == round(400 * (1 - metrics["coverage"]))
    assert not found.warnings
    assert "did not hold" in toy.evaluate(new.assign(mass=new["mass"] + 2)).promise


def test_evaluate_replaces_only_its_own_folder(toy, teeth):
    for _ in range(2):
        toy.evaluate(teeth(20, 1), out="test", track=False)
    Path("test/notes.txt").write_text("mine")
    with pytest.raises(paleoml.PaleomlError, match=r"holds notes\.txt"):
        toy.evaluate(teeth(20, 1), out="test", track=False)


def test_an_own_estimator_is_scored_on_the_same_folds(toy, teeth):
    rows = teeth(80, 0).set_index("id").sample(frac=1, random_state=0)
    scores = paleoml.score_estimator(toy, Ridge(0.1), rows[["length"]], rows["mass"], track=False)
    assert scores.iloc[-1, 2:].tolist() == pytest.approx(scores.iloc[0, 2:].tolist())
    with pytest.raises(paleoml.PaleomlError, match="X has no row"):
        paleoml.score_estimator(toy, Ridge(), rows[["length"]][1:], rows["mass"])

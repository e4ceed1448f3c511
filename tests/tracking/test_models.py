"""Logged models, used as MLflow's own documentation says."""

import shutil
import sys
from contextlib import chdir

import mlflow
import pandas as pd
import pytest
import requests
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

import paleoml
from paleoml import PaleomlError, served
from paleoml.tracking import additions
from paleoml.tracking.pairing import compare_pair
from paleoml.tracking.store import open_store

CHOSEN = "models:/taxonomy-teeth@chosen"


@pytest.fixture(scope="module")
def teeth():
    genera = {"Equus": (30, 18), "Hipparion": (24, 14), "Mus": (3, 2)}
    rows = [
        (f"{genus}{n}", genus, length + n % 3, width + n / 10)
        for genus, (length, width) in genera.items()
        for n in range(10)
    ]
    return pd.DataFrame(rows, columns=["id", "genus", "length", "width"])


@pytest.fixture(scope="module")
def trained(teeth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    with chdir(folder):
        options = {"label": "genus", "method": "lda", "jobs": 1}
        return paleoml.train("taxonomy", specimens=teeth, out=folder / "teeth", **options)


@pytest.fixture
def bundle(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained.folder.parent, tmp_path / "copy"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/copy/mlflow.db")
    # MLflow remembers where each run's files are, and this run was just copied.
    _artifact_repos_cache.clear()
    paleoml.sync("teeth")
    return paleoml.load("teeth")


def children(kind):
    with open_store() as store:
        return store.search(store.study_experiments(), f"tags.`paleoml.kind` = '{kind}'")


def test_a_model_takes_rows_with_its_own_columns(bundle, teeth):
    model = mlflow.pyfunc.load_model(CHOSEN)
    assert model.metadata.get_input_schema().input_names() == ["id", "length", "width"]
    answers = model.predict(teeth)
    pd.testing.assert_frame_equal(answers, bundle.predict(teeth).table)
    assert set(answers) == set(model.metadata.get_output_schema().input_names())
    assert set(answers["model"]) == {bundle.short_hash}
    with pytest.raises(PaleomlError, match="takes rows with the columns id, length, width"):
        model.predict({"input": "teeth/trials.csv", "out": "written.csv"})


def test_a_request_leaves_nothing_in_the_users_cache(trained, teeth, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert len(served.ServedModel(trained).answers(teeth.drop(columns="genus"))) == len(teeth)
    assert not list(tmp_path.rglob("*.json"))


def test_each_row_of_a_site_gets_that_sites_number(trained, monkeypatch):
    model = served.ServedModel(trained)
    answers = pd.DataFrame({"id": ["7", "8"], "prediction": [1.5, 2.5]})
    monkeypatch.setattr(model, "answers", lambda rows: answers)
    monkeypatch.setattr(served, "input_columns", lambda bundle: {"site": str, "taxon": str})
    rows = pd.DataFrame({"site": [8, 7, 8], "taxon": ["Mus", "Mus", "Equus"]})
    assert model.best_guesses(rows).tolist() == [2.5, 1.5, 2.5]


def test_mlflow_evaluates_a_model(bundle, teeth):
    result = mlflow.models.evaluate(CHOSEN, teeth, targets="genus", model_type="classifier")
    assert result.metrics["accuracy_score"] == 1


@pytest.mark.parametrize("name", ["../a.ply", "/a.ply", "a\\b.ply", "C:a.ply", ".."])
def test_a_sent_file_names_no_folder(trained, name, monkeypatch):
    monkeypatch.setattr(served, "input_columns", lambda bundle: {})
    with pytest.raises(PaleomlError, match="plain name"):
        served.ServedModel(trained).predict(pd.DataFrame({"name": [name], "content": [b""]}))


def test_a_model_of_paleoml_0_1_loads_is_not_served_and_is_logged_again(
    bundle, teeth, tmp_path, monkeypatch
):
    teeth.to_csv("new.csv", index=False)
    with open_store() as store:
        (run,) = store.trainings()
        store.client.delete_tag(run.info.run_id, "paleoml.model")
    (place,) = tmp_path.glob("copy/mlruns/taxonomy/*/artifacts/model")
    shutil.rmtree(place)
    mlflow.pyfunc.save_model(
        place, loader_module="paleoml.served", data_path="teeth", pip_requirements=[]
    )
    request = pd.DataFrame({"input": ["new.csv"]})
    expected = bundle.predict(teeth).table

    assert paleoml.sync("teeth") == 0
    earlier = mlflow.pyfunc.load_model("models:/taxonomy-teeth/1")
    pd.testing.assert_frame_equal(earlier.predict(request), expected)
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(CHOSEN).predict(teeth), expected)
    monkeypatch.setitem(sys.modules, "mlflow.pyfunc.scoring_server.app", None)
    with pytest.raises(PaleomlError, match="cannot be served"):
        earlier.predict(request)


def test_a_users_estimator_is_compared_with_the_saved_method(bundle):
    saved = bundle.manifest.score_of("saved").folds
    own = [score - 0.2 - 0.01 * (fold % 2) for fold, score in enumerate(saved)]
    for _ in range(2):
        additions.log_estimator(bundle, "mine", own, {"depth": 2})
    assert [run.data.params for run in children("estimator")] == [{"depth": "2"}]
    row = paleoml.compare().set_index("method").loc["mine"]
    assert (row["role"], row["score"]) == ("own", pytest.approx(sum(own) / len(own)))
    found = compare_pair(bundle.short_hash, f"{bundle.short_hash}:mine").difference
    assert found.is_real and found.mean == pytest.approx(-0.205, abs=0.002)


@pytest.mark.parametrize(("header", "n_files"), [("id,truth", 5), ("id,lon,lat", 1)])
def test_an_evaluation_is_linked_to_its_model(bundle, tmp_path, header, n_files):
    files = {"metrics.json": '{"accuracy": 0.9}', "evaluation.json": '{"data": {"source": "ab"}}'}
    files |= {"answers.csv": header, "mistakes.csv": header, "report.html": "page"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    additions.log_evaluation(bundle.folder, tmp_path)
    (run,) = children("evaluation")
    assert run.data.metrics == {"accuracy": 0.9}
    assert run.data.tags["mlflow.parentRunId"] == children("training")[0].info.run_id
    assert len(mlflow.MlflowClient().list_artifacts(run.info.run_id)) == n_files


@pytest.mark.release
def test_a_model_is_served_from_a_clean_environment(
    bundle, teeth, shell, background, free_port, tmp_path
):
    (tmp_path / "model").mkdir()
    model = mlflow.artifacts.download_artifacts(CHOSEN, dst_path=tmp_path / "model")
    shell("python -m venv clean", tmp_path)
    shell(f"clean/bin/pip install -q --no-compile -r {model}/requirements.txt", tmp_path)
    clean = {"PATH": f"{tmp_path}/clean/bin:/usr/bin:/bin", "PYTHONPATH": ""}
    shell("python -c 'import paleoml' 2>/dev/null", tmp_path, succeeds=False, **clean)
    port = free_port()
    serve = f"mlflow models serve -m {model} --env-manager local --host 127.0.0.1 --port {port}"
    background(serve, tmp_path, port, **clean)
    rows = {"dataframe_records": teeth.to_dict("records")}
    answer = requests.post(f"http://127.0.0.1:{port}/invocations", json=rows, timeout=120)
    assert answer.ok, answer.text
    assert [row["prediction"] for row in answer.json()["predictions"]] == list(teeth["genus"])
    shutil.rmtree(tmp_path / "clean")

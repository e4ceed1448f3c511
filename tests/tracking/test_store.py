import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from mlflow import MlflowClient

import paleoml
from paleoml import PaleomlError
from paleoml.tracking import bulk, database, store
from paleoml.tracking.store import open_store


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_shared_store_keeps_other_peoples_paths(tiny_bundle, tmp_path, monkeypatch):
    uri = f"sqlite:///{tmp_path}/shared/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    (tmp_path / "shared/mlruns/climate").mkdir(parents=True)
    paleoml.sync(tiny_bundle.folder)
    client = MlflowClient(uri)
    theirs = {}
    for name in ("thesis", "climate"):
        place = (tmp_path / "ben/mlruns" / name).as_uri()
        theirs[place] = client.create_run(client.create_experiment(name, place)).info
    paleoml.sync(tiny_bundle.folder)
    for place, run in theirs.items():
        assert client.get_experiment(run.experiment_id).artifact_location == place
        assert client.get_run(run.run_id).info.artifact_uri == run.artifact_uri


def test_a_database_copied_without_its_artifacts_keeps_their_paths(
    tiny_bundle, tmp_path, monkeypatch
):
    paleoml.sync(tiny_bundle.folder)
    (tmp_path / "drive").mkdir()
    copy = shutil.copy(tmp_path / "mlflow.db", tmp_path / "drive")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{copy}")
    with open_store() as opened:
        assert opened.trainings()[0].info.artifact_uri.startswith((tmp_path / "mlruns").as_uri())


def test_no_sql_is_written_to_a_schema_that_is_not_known(tiny_bundle, tmp_path, monkeypatch):
    with open_store() as opened:
        assert opened.known_database() == tmp_path / "mlflow.db"
    monkeypatch.setattr(database, "_KNOWN_SCHEMAS", ())
    monkeypatch.delattr(bulk, "insert_runs")
    assert paleoml.sync(tiny_bundle.folder) == 1
    with open_store() as opened:
        assert len(opened.search(opened.study_experiments(), "")) == 1 + len(tiny_bundle.trials)
    monkeypatch.chdir(shutil.copytree(tmp_path, tmp_path.with_name("moved")))
    with pytest.raises(PaleomlError, match="was moved, and this MLflow is too new"):
        paleoml.sync(tiny_bundle.folder)


def test_a_new_database_is_closed_when_renamed_and_equals_its_cached_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "user_cache_path", lambda name: tmp_path / "cache")
    rename = Path.replace

    def as_on_windows(source, target):
        assert str(source) not in [file.path for file in psutil.Process().open_files()]
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    contents = []
    for name in ("made", "copied"):
        database.create_database(tmp_path / f"{name}.db", f"file:///{name}")
        monkeypatch.setattr(database, "_migrate", None)
        with closing(sqlite3.connect(tmp_path / f"{name}.db")) as connection:
            contents.append("\n".join(connection.iterdump()).replace(f"///{name}", "///"))
    assert contents[0] == contents[1] and "CREATE TABLE" in contents[0]


def test_a_missing_driver_is_named(tiny_bundle, monkeypatch):
    def without_driver(*_):
        raise ModuleNotFoundError(name="psycopg2")

    monkeypatch.setattr(store, "MlflowClient", without_driver)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://ana:hunter2@127.0.0.1/lab")
    with pytest.raises(PaleomlError, match=r"//127.0.0.1/lab needs .* pip install psycopg2-binary"):
        paleoml.sync(tiny_bundle.folder)


def test_a_database_servers_artifacts_go_to_the_project_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MlflowClient", lambda *_: None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://127.0.0.1/lab")
    for name in (".dvc", "deep/inside"):
        (tmp_path / name).mkdir(parents=True)
    os.chdir("deep/inside")
    with open_store() as opened:
        assert opened.artifacts == (tmp_path / "mlruns").as_uri()
    monkeypatch.setenv("MLFLOW_DEFAULT_ARTIFACT_ROOT", "s3://lab/runs/")
    with open_store() as opened:
        assert opened.artifacts == "s3://lab/runs"

"""A user's own project, shared between two clones through real remotes and a real server."""

import json
import shutil
from contextlib import chdir

import boto3
import mlflow
import pandas as pd
import pytest

import paleoml
from paleoml import PaleomlError
from paleoml.project.adding import add_dataset
from paleoml.tracking.store import open_store

SECRET = "hunter2secret"
COMMENT = "# Checked against the field notes.\n"


@pytest.fixture(scope="module")
def trained(shell, tiny_options, tmp_path_factory):
    folder = tmp_path_factory.mktemp("team") / "first"
    shell(f"paleoml init {folder}", folder.parent)
    params = folder / "params.yaml"
    params.write_text(params.read_text().replace("shape:", COMMENT + "shape:"))
    shell(f"paleoml add distribution ours {tiny_options} && dvc repro", folder)
    return folder


@pytest.fixture
def first(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "first")


def share(shell, first, remote):
    """Push from the first clone, and pull into a second."""
    shell(f"paleoml remote {remote} && dvc push && git add -A && git commit -qm ours", first)
    shell("git clone -q first second", first.parent)
    second = first.parent / "second"
    assert SECRET not in shell("git log -p", second)
    shell(f"paleoml remote {remote} && dvc pull", second)
    assert set(json.loads(shell("dvc status --json", second))) == {"check", "report"}
    return second


def assert_synced_once(second, occurrences, first):
    with chdir(second):
        assert [paleoml.sync(), paleoml.sync()] == [1, 0]
        with open_store() as store:
            runs = store.search(store.study_experiments(), "")
    bundle = paleoml.load(second / "models/distribution/ours")
    assert len(runs) == 1 + len(bundle.trials)
    assert SECRET not in repr([run.to_dictionary() for run in runs])
    expected = paleoml.predict(first / "models/distribution/ours", occurrences).table
    pd.testing.assert_frame_equal(paleoml.predict(bundle, occurrences).table, expected)
    return expected


def test_add_keeps_comments_and_refuses_what_would_do_harm(first, occurrences, monkeypatch):
    before = (first / "params.yaml").read_text()
    assert COMMENT in before
    monkeypatch.chdir(first)
    (first / "bad.csv").write_text("site,taxon\nonly,Equus\n")
    for name, file, message in [
        ("ours", occurrences, "already has ours"),
        ("a; touch b", occurrences, "cannot name a data set"),
        ("bad", first / "bad.csv", "failed validation"),
    ]:
        with pytest.raises(PaleomlError, match=message):
            add_dataset("distribution", name, None, {}, {"occurrences": file})
    assert (first / "params.yaml").read_text() == before
    assert not (first / "data/raw/distribution/bad").exists()


def test_a_colleague_gets_everything_through_a_folder(first, shell, occurrences, tmp_path):
    assert_synced_once(share(shell, first, tmp_path / "drive"), occurrences, first)


@pytest.mark.release
def test_a_colleague_gets_everything_through_s3_and_a_server(
    first, shell, occurrences, tmp_path, background, free_port, monkeypatch
):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    s3_port, mlflow_port = free_port(), free_port()
    background(f"moto_server -H 127.0.0.1 -p {s3_port}", tmp_path, s3_port)
    background(
        f"mlflow server --host 127.0.0.1 --port {mlflow_port} --workers 1",
        tmp_path,
        mlflow_port,
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    endpoint = f"http://127.0.0.1:{s3_port}"
    keys = {"aws_access_key_id": "ana", "aws_secret_access_key": SECRET}
    boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys).create_bucket(Bucket="lab")
    second = share(shell, first, f"s3://ana:{SECRET}@lab/fossils --endpoint {endpoint}")

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ana:{SECRET}@127.0.0.1:{mlflow_port}")
    expected = assert_synced_once(second, occurrences, first)
    assert shell("paleoml sync", first).strip().endswith(f"127.0.0.1:{mlflow_port}: 0.")
    model = mlflow.pyfunc.load_model("models:/distribution-ours@chosen")
    pd.testing.assert_frame_equal(model.predict(pd.read_csv(occurrences)), expected)

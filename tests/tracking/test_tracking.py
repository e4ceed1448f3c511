import shutil
import socket
import subprocess
import sys
from collections import Counter

import mlflow.data
import pandas as pd
import pytest

import paleoml
from paleoml.cli.main import main
from paleoml.core.folders import file_hashes
from paleoml.tracking import ui
from paleoml.tracking.records import Record, cell_records
from paleoml.tracking.runs import log_cells
from paleoml.tracking.store import Store, open_store


@pytest.fixture(scope="module")
def logged(tiny_bundle, tmp_path_factory, shell):
    """A store that two processes both set out to create, at once."""
    folder = tmp_path_factory.mktemp("logged")
    sync = f"paleoml sync {tiny_bundle.folder}"
    said = shell(f"{sync} & first=$!; {sync} && wait $first", folder)
    return folder, said


@pytest.fixture
def project(logged, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(logged[0], tmp_path / "copied here"))
    return tmp_path / "copied here"


@pytest.fixture(scope="module")
def other_bundle(train_tiny, tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("other") / "tiny", seed=1, method="wmf")


def runs(kind):
    with open_store() as store:
        return store.search(store.study_experiments(), f"tags.`paleoml.kind` = '{kind}'")


def test_two_first_runs_at_once_log_the_bundle_once(logged, project, tiny_bundle):
    assert sorted(line[-2] for line in logged[1].splitlines()) == ["0", "1"]
    (parent,) = runs("training")
    assert parent.data.metrics["score"] == pytest.approx(tiny_bundle.metrics["score"])
    assert parent.inputs.dataset_inputs[0].dataset.digest == tiny_bundle.manifest.data_hash
    cells = runs("cell")
    for run in (parent, *cells):
        (used,) = run.inputs.dataset_inputs
        assert mlflow.data.get_source(used).uri == "data/raw/distribution/tiny"
        assert run.info.user_id == run.data.tags["mlflow.user"] != "unknown"
    assert all(cell.info.run_name.startswith(f"{cell.data.metrics['score']:.3f}") for cell in cells)
    assert {cell.data.tags["mlflow.parentRunId"] for cell in cells} == {parent.info.run_id}
    scores = sorted(cell.data.metrics["score"] for cell in cells)
    assert scores == pytest.approx(sorted(tiny_bundle.trials["score"]))


def test_cells_written_in_bulk_equal_those_of_mlflows_client(project, tiny_bundle):
    cells = [
        *cell_records(tiny_bundle, {"mlflow.user": "Ana"}),
        Record("broken", {"error": "why"}, {}, {}, "FAILED"),
    ]

    def logged_by(store, parent):
        (experiment,) = store.study_experiments()
        log_cells(store, experiment, parent, cells)
        found = {}
        for run in store.search([experiment], f"tags.`mlflow.parentRunId` = '{parent}'"):
            info, data = run.info, run.data.to_dictionary()
            del data["tags"]["mlflow.parentRunId"]
            folds = store.client.get_metric_history(info.run_id, "fold_score")
            place = info.artifact_uri.replace(info.run_id, "")
            found[info.run_name] = (
                info.status,
                info.user_id,
                run.inputs.to_dictionary(),
                place,
                data,
                sorted((f.step, f.value) for f in folds),
            )
        return found

    with open_store() as store:
        in_bulk = logged_by(store, "a")
        assert in_bulk == logged_by(Store(store.client, None), "b")
    assert len(in_bulk) == len(cells)


def test_a_copied_project_never_touches_its_old_place(logged, project, other_bundle):
    before = file_hashes(logged[0])
    assert paleoml.sync(other_bundle.folder) == 1
    assert file_hashes(logged[0]) == before
    with open_store() as store:
        sources = [version.source for version in store.client.search_model_versions()]
    places = sources + [run.info.artifact_uri for run in runs("training")]
    assert len(places) == 4
    assert all(place.startswith(project.as_uri()) for place in places)


KILLED_WHILE_LOGGING = """
import os, sys, paleoml
from mlflow import MlflowClient
MlflowClient.set_terminated = lambda *_: os._exit(9)
paleoml.sync(sys.argv[1])
"""


def test_a_killed_logging_leaves_no_duplicate_or_running_run(project, other_bundle, tiny_bundle):
    subprocess.run([sys.executable, "-c", KILLED_WHILE_LOGGING, other_bundle.folder])
    assert Counter(run.info.status for run in runs("training")) == {"FINISHED": 1, "RUNNING": 1}
    paleoml.sync(other_bundle.folder)
    n_cells = len(tiny_bundle.trials) + len(other_bundle.trials)
    assert [run.info.status for run in runs("training") + runs("cell")] == ["FINISHED"] * (
        2 + n_cells
    )


def test_a_dead_server_loses_no_training(project, train_tiny, monkeypatch, caplog, capsys):
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        patch.setenv("MLFLOW_TRACKING_URI", f"http://ana:hunter2@{address}")
        patch.setattr("paleoml.tracking.store._PROBE_SECONDS", 0.2)
        bundle = train_tiny(project / "model", track=True, seed=5)
        assert main(["sync", "model"]) == 1
    for said in (caplog.text, capsys.readouterr().err):
        assert f"The MLflow server at http://{address} does not answer." in said
        assert "hunter2" not in said
    assert paleoml.sync(bundle.folder) == 1


def test_compare_ranks_runs_and_says_how_they_differ(project, other_bundle, capsys, browser_page):
    paleoml.sync(other_bundle.folder)
    assert main(["compare"]) == 0
    said = capsys.readouterr().out
    assert "train.method=wmf; train.seed=1" in said
    assert "used the same data but different folds" in said
    table = pd.read_csv(project / "reports/comparison.csv")
    assert table["skill"].is_monotonic_decreasing
    assert (table.loc[table["role"] == "baseline", "skill"] == 0).all()
    assert (table.groupby("run")["rank_by_score"].min() == 1).all()
    browser_page.goto((project / "reports/comparison.html").as_uri())
    assert "train.seed" in browser_page.inner_text("body")
    assert browser_page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True]


def test_the_ui_opens_on_the_runs_and_their_scores(project, background, free_port, browser_page):
    port = free_port()
    background(f"paleoml ui --port {port} --no-browser", project, port)
    with open_store() as store:
        page = ui._page_of_runs(store)
    local = f"http://127.0.0.1:{port}"
    browser_page.route(lambda address: not address.startswith(local), lambda route: route.abort())
    browser_page.goto(local + page, timeout=120_000)
    browser_page.get_by_role("link", name="tiny", exact=True).wait_for(timeout=120_000)
    browser_page.get_by_role("columnheader", name="score_sd").first.wait_for(timeout=30_000)
    assert "first trace" not in browser_page.inner_text("body")

"""The repository's own pipeline, run in a copy with two small grids."""

import json
import re
import shutil
from contextlib import chdir

import pytest

from paleoml.tracking.store import open_store

PARAMS = """\
climate:
  turkana: {inputs: {}, train: {}}
distribution:
  simulated-distribution:
    inputs: {occurrences: occurrences.csv}
    train: {grid: {wmf: {alpha: [5], factors: [4], regularization: [10]}}}
  tiny:
    inputs: {occurrences: occurrences.csv}
    train: {grid: {wmf: {alpha: [5], factors: [3], regularization: [5]}}}
prospecting: {}
shape: {}
taxonomy: {}
"""


@pytest.fixture(scope="module")
def first_run(root, occurrences, shell, tmp_path_factory):
    """A source archive, without Git, on a machine that cannot get the published data."""
    folder = tmp_path_factory.mktemp("archive")
    shutil.copytree(root / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".dvc", "models", "data/raw/distribution/tiny"):
        (folder / name).mkdir(parents=True)
    for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(root / name, folder / name)
    shutil.copy(occurrences, folder / "data/raw/distribution/tiny")
    (folder / "params.yaml").write_text(PARAMS)
    empty = tmp_path_factory.mktemp("empty-mirror")
    return folder, shell("paleoml run", folder, PALEOML_DATA_MIRROR=str(empty))


@pytest.fixture
def project(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "project")


def stages_run(said):
    return re.findall(r"Running stage '(.+)'", said)


def test_a_set_that_cannot_be_had_is_named_and_the_rest_run(first_run, browser_page):
    folder, said = first_run
    assert "Skipped turkana. turkana could not be had" in said
    assert said.splitlines()[-1] == f"Wrote {folder / 'reports/index.html'}"
    requested = []
    browser_page.on("request", lambda request: requested.append(request.url))
    browser_page.goto((folder / "reports/index.html").as_uri())
    rows = browser_page.locator("table").first.inner_text()
    assert "turkana skipped" in rows and "simulated-distribution simulated" in rows
    assert browser_page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert [address for address in requested if not address.startswith(("file:", "data:"))] == []


def test_dvc_shows_the_metrics_and_plots(first_run, shell):
    folder, _ = first_run
    shown = json.loads(shell("dvc metrics show --json 2>/dev/null", folder))[""]["data"]
    bundle_metrics = json.loads((folder / "models/distribution/tiny/metrics.json").read_text())
    score = shown["reports/metrics/distribution/tiny.json"]["data"]["score"]
    assert score == pytest.approx(bundle_metrics["score"], abs=1e-4)
    shell("dvc plots show", folder)
    assert "item-item" in (folder / "dvc_plots/index.html").read_text()


def test_an_edit_reruns_what_it_affects_and_nothing_else(project, shell):
    params = project / "params.yaml"
    available = PARAMS.replace("\n  turkana: {inputs: {}, train: {}}", " {}")
    params.write_text(available)
    assert stages_run(shell("dvc repro report", project)) == ["report"]
    assert stages_run(shell("dvc repro report", project)) == []
    params.write_text(available.replace("factors: [3]", "factors: [2, 3]"))
    assert stages_run(shell("dvc repro report", project)) == ["train-distribution@tiny", "report"]


def test_bad_data_stops_training_and_marks_the_old_model_stale(project, shell):
    table = project / "data/raw/distribution/tiny/occurrences.csv"
    table.write_text("site,taxon\nonly,Equus\n")
    before = (project / "models/distribution/tiny/manifest.json").read_bytes()
    assert "The data failed validation" in shell("paleoml run tiny", project, succeeds=False)
    assert (project / "models/distribution/tiny/manifest.json").read_bytes() == before
    assert 'class="tag stale"' in (project / "reports/index.html").read_text()
    said = shell("paleoml stage train distribution tiny", project, succeeds=False)
    assert "has not passed validation" in said


@pytest.mark.release
@pytest.mark.parametrize(
    "command",
    ["dvc exp run --temp {}", "dvc exp run --queue {} && dvc exp run --run-all"],
    ids=["temp", "queue"],
)
def test_an_experiment_logs_to_the_projects_store(project, shell, command):
    (project / ".dvc/config.local").unlink()
    shell("git init -q && dvc add data/raw/distribution/tiny", project)
    shell("git add -A && git commit -qm start", project)
    change = "-S distribution.tiny.train.grid.wmf.alpha=[7] -n bolder train-distribution@tiny"
    shell(command.format(change), project)
    with chdir(project), open_store() as store:
        (run,) = store.search(
            store.study_experiments(),
            "tags.`dvc.experiment` = 'bolder' and tags.`paleoml.kind` = 'training'",
        )
    assert run.data.params["train.grid.wmf.alpha"] == "[7.0]"
    assert run.data.tags["mlflow.source.git.commit"] == shell("git rev-parse HEAD", project).strip()
    assert run.info.artifact_uri.startswith((project / "mlruns").as_uri())

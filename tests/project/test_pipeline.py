"""The repository's own pipeline, run in a copy with two small grids."""

import json
import re
import shutil
from contextlib import chdir

import pytest
from ruamel.yaml import YAML

from paleoml.project import graph
from paleoml.project.versioning import open_repo
from paleoml.tracking.store import open_store

PARAMS = """\
published: {turkana: climate}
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
OWN_STAGES = """\
  own-copy:
    cmd: cp models/distribution/tiny/trials.csv own.csv
    deps: [models/distribution/tiny]
    outs: [own.csv]
  own-alone:
    cmd: echo hello > hello.txt
    outs: [hello.txt]
  own-of-turkana:
    cmd: cp models/climate/turkana/trials.csv never.csv
    deps: [models/climate/turkana]
"""


@pytest.fixture(scope="module")
def first_run(root, occurrences, shell, tmp_path_factory):
    """A source archive, without Git, on a machine that cannot get the published data."""
    folder = tmp_path_factory.mktemp("archive")
    shutil.copytree(root / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".dvc", "data/raw/distribution/tiny"):
        (folder / name).mkdir(parents=True)
    for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(root / name, folder / name)
    shutil.copy(occurrences, folder / "data/raw/distribution/tiny")
    (folder / "params.yaml").write_text(PARAMS)
    pipeline = (folder / "dvc.yaml").read_text()
    pipeline = re.sub(r"foreach: \[climate, .*\]", "foreach: [distribution]", pipeline)
    (folder / "dvc.yaml").write_text(pipeline + OWN_STAGES)
    empty = tmp_path_factory.mktemp("empty-mirror")
    return folder, shell("paleoml run", folder, PALEOML_DATA_MIRROR=str(empty))


@pytest.fixture
def project(first_run, tmp_path):
    return shutil.copytree(first_run[0], tmp_path / "project")


def changed_stages(project):
    """The stages of data sets that are there, and that DVC would run again."""
    with open_repo(project) as repo:
        return sorted(name for name in repo.status() if "tiny" in name)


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


def test_a_users_own_stages_run_unless_their_data_was_skipped(first_run):
    folder, _ = first_run
    trials = folder / "models/distribution/tiny/trials.csv"
    assert (folder / "own.csv").read_bytes() == trials.read_bytes()
    assert (folder / "hello.txt").read_text() == "hello\n"
    assert not (folder / "never.csv").exists()


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("studies/distribution/train.py", ["train", "validate"]),
        ("modelling/search.py", ["train"]),
        ("studies/taxonomy/train.py", []),
        ("report/templates/page.html", []),
        ("report/style.py", []),
    ],
)
def test_an_edit_to_the_source_reruns_what_it_affects(project, file, stages):
    with (project / "src/paleoml" / file).open("a") as source:
        source.write("\n")
    assert changed_stages(project) == [f"{stage}-distribution@tiny" for stage in stages]


def test_an_edit_to_a_grid_reruns_only_that_training(project):
    (project / "params.yaml").write_text(PARAMS.replace("factors: [3]", "factors: [2, 3]"))
    assert changed_stages(project) == ["train-distribution@tiny"]


def test_users_projects_have_the_stages_of_this_one(root):
    def without_source(stage):
        stage = stage.get("do", stage)
        needs = sorted(path for path in stage.get("deps", []) if not path.startswith("src/"))
        command = stage["cmd"].replace("python src/stage.py", graph.COMMAND)
        return stage | {"cmd": command, "deps": needs}

    ours = YAML(typ="safe").load(root / "dvc.yaml")["stages"]
    theirs = YAML(typ="safe").load(graph.new_pipeline())["stages"]
    assert list(ours)[-1] == list(theirs)[-1] == "report"
    for name, stage in theirs.items():
        assert without_source(ours[name]) == without_source(stage)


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
    assert run.data.tags["paleoml.started_from"] == shell("git rev-parse HEAD", project).strip()
    assert run.info.artifact_uri.startswith((project / "mlruns").as_uri())

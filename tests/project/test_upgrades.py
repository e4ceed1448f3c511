"""An upgrade of paleoml or of a library reruns what it affects, in users' projects too."""

import shutil

import pytest
from ruamel.yaml import YAML

from paleoml.core.study import STUDIES
from paleoml.project import graph, versions

# As paleoml 0.1 wrote it, less four of the studies, and with a stage that a user added.
RELEASED_PIPELINE = """\
# The stages follow the data sets in params.yaml, so this file needs no editing.
stages:
  validate-distribution:
    foreach: ${distribution}
    do:
      cmd: paleoml stage validate distribution ${key}
      deps:
        - data/raw/distribution/${key}
      params:
        - distribution.${key}.inputs
      outs:
        - data/validated/distribution/${key}
  report:
    cmd: paleoml stage report
    deps:
      - data/validated
      - models
      - params.yaml
    outs:
      - reports/index.html
  mine:  # For the thesis.
    cmd: Rscript figure.R
"""


def upgraded(root):
    return {part for part, change in versions.record_versions(root).items() if change}


@pytest.mark.parametrize(
    ("library", "affected"),
    [
        ("gudhi", {"shape"}),
        ("great-expectations", {"validation"}),
        ("numpy", {*STUDIES, "datasets"}),
        ("mlflow", set()),
    ],
)
def test_a_library_affects_the_studies_that_import_it(tmp_path, monkeypatch, library, affected):
    assert upgraded(tmp_path) == set()
    installed = versions._version
    monkeypatch.setattr(
        versions, "_version", lambda name: "99" * (name == library) or installed(name)
    )
    assert upgraded(tmp_path) == affected


@pytest.mark.parametrize(
    ("file", "affected"),
    [
        ("studies/climate/train.py", {"climate"}),
        ("bundle/writing.py", set(STUDIES)),
        ("report/pages.py", set()),
        ("tracking/runs.py", set()),
    ],
)
def test_paleomls_code_affects_the_studies_that_run_it(tmp_path, monkeypatch, file, affected):
    upgraded(tmp_path)
    text = versions._text
    monkeypatch.setattr(versions, "_text", lambda path: text(path) + "#" * path.match(file))
    assert upgraded(tmp_path) & set(STUDIES) == affected


def test_a_released_pipeline_gains_the_check_and_keeps_a_users_stage(tmp_path):
    (tmp_path / "dvc.yaml").write_text(RELEASED_PIPELINE)
    assert [graph.upgrade_pipeline(tmp_path), graph.upgrade_pipeline(tmp_path)] == [True, False]
    text = (tmp_path / "dvc.yaml").read_text()
    stages, new = (YAML().load(each)["stages"] for each in (text, graph.new_pipeline()))
    assert list(stages) == ["check", "validate-distribution", "mine", "report"]
    assert "# For the thesis." in text
    assert all(stages[name] == new[name] for name in stages if name != "mine")


@pytest.mark.release
def test_dvc_repro_trains_again_after_an_upgrade(root, shell, tiny_options, tmp_path):
    shell("paleoml init project", tmp_path)
    project = tmp_path / "project"
    shell(f"paleoml add distribution ours {tiny_options} && dvc repro", project)
    newer = shutil.copytree(root / "src", tmp_path / "newer")
    assert "Running stage 'train" not in shell("dvc repro", project, PYTHONPATH=str(newer))
    with (newer / "paleoml/studies/distribution/train.py").open("a") as source:
        source.write("# A later release.\n")
    shell("paleoml report", project, PYTHONPATH=str(newer))
    assert "Since this training" in (project / "reports/index.html").read_text()
    said = shell("dvc repro", project, PYTHONPATH=str(newer))
    assert "distribution runs again" in said and "Running stage 'train-distribution@ours'" in said

"""A lab's history: real clones, a folder remote, and one MLflow store for everyone.

Ana trains on two data sets. Ben then corrects a label in one of them.
"""

import shutil
import zipfile
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

import paleoml
from paleoml.cli.main import main
from paleoml.core.folders import file_hashes
from paleoml.project.history import bundle_md5, bundles_in
from paleoml.tracking.pairing import compare_pair
from paleoml.tracking.store import open_store

TEETH = "data/raw/taxonomy/teeth/teeth.csv"
MODEL = "models/taxonomy/teeth"
COMMIT = "mlflow.source.git.commit"


def write_teeth(path):
    rng = np.random.default_rng(0)
    genus = np.repeat(["Equus", "Hipparion", "Mus"], 12)
    sizes = np.repeat([[30, 18], [27, 16], [20, 9]], 12, axis=0) + rng.normal(0, 1.5, (36, 2))
    table = pd.DataFrame(sizes.round(1), columns=["length", "width"])
    table.insert(0, "genus", genus)
    table.insert(0, "id", [f"t{number}" for number in range(36)])
    table.to_csv(path, index=False)


def commit_as(name):
    return f"git add -A && GIT_AUTHOR_NAME={name} git commit -qm work"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def history(shell, tiny_options, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    origin = folder / "origin"
    write_teeth(folder / "teeth.csv")
    assert main(["init", str(origin)]) == 0
    with chdir(origin):
        words = "add taxonomy teeth --specimens ../teeth.csv --label genus --method lda"
        assert main(words.split()) == 0
        assert main(["remote", str(folder / "drive")]) == 0
    shell(f"paleoml add distribution fauna {tiny_options}", origin)
    shell(f"paleoml run && dvc push && {commit_as('Ana')}", origin)
    first = paleoml.load(origin / MODEL).hash
    shutil.copytree(origin, folder / "behind")
    edit(origin / TEETH, "t3,Equus", "t3,Hipparion")
    shell("dvc repro && dvc push", origin)
    with chdir(origin):
        before_commit = training(paleoml.load(MODEL).hash).data.tags
    shell(commit_as("Ben"), origin)
    return folder, [first, paleoml.load(origin / MODEL).hash], before_commit


@pytest.fixture
def models(history):
    return history[1]


@pytest.fixture
def lab(history, tmp_path, monkeypatch):
    """Copies of Ben's clone and of one that is a commit behind, with a new store between them."""
    for name in ("origin", "behind"):
        shutil.copytree(history[0] / name, tmp_path / name)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/origin/mlflow.db")
    monkeypatch.chdir(tmp_path / "origin")
    return tmp_path


@pytest.fixture
def fresh(history, shell, tmp_path, monkeypatch):
    """A new clone that has pulled nothing."""
    shell(f"git clone -q {history[0]}/origin fresh", tmp_path)
    monkeypatch.chdir(tmp_path / "fresh")
    return tmp_path / "fresh"


@pytest.fixture
def say(capsys):
    def run(command, status=0):
        capsys.readouterr()
        assert main(command.split()) == status, capsys.readouterr()
        return "".join(capsys.readouterr())

    return run


def training(model):
    with open_store() as store:
        return store.training("taxonomy", model)


def chosen():
    with open_store() as store:
        version = store.client.get_model_version_by_alias("taxonomy-teeth", "chosen")
        return store.client.get_run(version.run_id).data.tags["paleoml.bundle"]


def test_a_bundle_has_the_name_that_dvc_gave_it(history):
    origin = history[0] / "origin"
    named = bundles_in((origin / "dvc.lock").read_bytes())
    assert named == {path: bundle_md5(paleoml.load(origin / path)) for path in named}
    assert len(named) == 2


def test_a_run_names_the_commit_that_holds_it_and_never_an_earlier_one(history, lab, shell):
    _, models, before_commit = history
    assert COMMIT not in before_commit and before_commit["mlflow.source.git.dirty"] == "true"
    paleoml.compare()
    commits = shell("git log --reverse --format=%H", lab / "origin").split()
    found = [training(model).data.tags for model in models]
    assert [tags[COMMIT] for tags in found] == commits
    assert [tags["mlflow.user"] for tags in found] == ["Ana", "Ben"]


def test_sync_all_brings_every_commits_runs_and_leaves_the_files(fresh, models, shell, say):
    before = file_hashes(fresh)
    assert say("sync --all").endswith(": 3.\n")
    assert say("sync --all").endswith(": 0.\n")
    after = file_hashes(fresh)
    assert {name: after[name] for name in after if not name.startswith("ml")} == before
    commits = shell("git log --reverse --format=%H", fresh).split()
    assert [training(model).data.tags[COMMIT] for model in models] == commits
    assert chosen() == models[1]


def test_a_clone_that_is_behind_never_moves_the_alias_back(fresh, history, models, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{fresh}/mlflow.db")
    assert main(["sync"]) == 0
    with chdir(history[0] / "behind"):
        assert paleoml.sync() == 1
    assert chosen() == models[1]


def test_a_choice_holds_until_another_and_can_be_rolled_back(lab, models, shell, say):
    origin = lab / "origin"
    say("choose taxonomy teeth HEAD~1")
    shell(commit_as("Ana"), origin)
    say("sync")
    assert chosen() == models[0]

    shell("git clone -q origin fresh", lab)
    with chdir(lab / "fresh"), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI")
        say("sync")
        assert chosen() == models[0]

    say(f"choose taxonomy teeth {models[1][:12]}")
    shell(commit_as("Ben"), origin)
    for clone in ("behind", "fresh"):
        with chdir(lab / clone):
            say("sync")
    assert chosen() == models[1]

    shell("sleep 1; git revert --no-edit HEAD", origin)
    say("sync")
    assert chosen() == models[0]
    assert "There is no run 0000" in say("choose taxonomy teeth 0000", 1)


def test_data_that_is_behind_git_is_never_trained_on(lab, shell, say, models):
    behind = lab / "behind"
    shell("git pull -q ../origin", behind)
    said = shell("dvc repro", behind, succeeds=False)
    assert "data/raw/taxonomy/teeth is an older version than the one in Git" in said
    assert shell("git status --porcelain", behind) == ""

    shell("dvc add data/raw/taxonomy/teeth && dvc repro", behind, succeeds=False)
    assert shell("git status --porcelain", behind) == ""

    with chdir(behind):
        assert "Fetched the version of data/raw/taxonomy/teeth" in say("run")
    assert "t3,Hipparion" in (behind / TEETH).read_text()
    assert paleoml.load(behind / MODEL).hash == models[1]
    assert shell("git status --porcelain", behind) == ""


def test_a_forgotten_push_names_who_must_push_what(fresh, shell, say, tmp_path):
    (tmp_path / "empty").mkdir()
    say(f"remote {tmp_path}/empty")
    commit = shell("git rev-parse HEAD", fresh)[:8]
    ask = f"of commit {commit} is not on the remote. Ask Ben to run 'dvc push"
    assert f"{MODEL} {ask}" in say("sync")
    assert f"data/raw/taxonomy/teeth {ask}" in say("diff HEAD~1 HEAD")
    assert f"data/raw/taxonomy/teeth {ask}" in say("run teeth", 1)


@pytest.mark.parametrize("command", ["dvc repro", "paleoml run"])
def test_a_users_file_in_a_bundle_is_never_deleted(lab, shell, command):
    notes = lab / "origin" / MODEL / "tables/notes.txt"
    notes.write_text("mine")
    assert "holds tables/notes.txt" in shell(command, lab / "origin", succeeds=False)
    assert notes.read_text() == "mine"


def test_diff_shows_the_label_beside_the_score(lab, models, say):
    said = say("diff HEAD~1 HEAD")
    assert "t3 (row 5), genus: Equus -> Hipparion" in said
    assert f"(model {models[0][:12]} -> {models[1][:12]})" in said
    assert "fauna" not in said
    assert say("diff") == "No data, settings or scores changed.\n"
    edit(lab / "origin/params.yaml", "method: lda", "method: knn")
    said = say("diff")
    assert "Setting train.method: lda -> knn" in said and "not trained again" in said


def test_two_runs_are_compared_fold_by_fold(lab, models, say, history):
    said = say("compare HEAD~1 HEAD --dataset teeth")
    assert "Settings: the same." in said and "Data that differ: specimens." in said
    old, new = paleoml.load(history[0] / "behind" / MODEL), paleoml.load(MODEL)
    found = compare_pair(models[0][:12], MODEL).difference
    assert found.mean == pytest.approx(new.metrics["score"] - old.metrics["score"])
    assert not found.is_real
    baseline = new.manifest.score_of("baseline").method
    assert "is real: the second scores higher" in say(f"compare {MODEL}:{baseline} {MODEL}")
    assert "cannot be paired" in say(f"compare {MODEL} models/distribution/fauna")
    assert "fits several runs" in say("compare HEAD~1 HEAD", 1)


@pytest.mark.release
def test_branches_that_change_different_data_sets_merge(lab, shell):
    behind = lab / "behind"
    edit(behind / "params.yaml", "factors: [3]", "factors: [2]")
    shell(f"dvc repro && {commit_as('Cem')} && git pull -q --no-rebase ../origin", behind)
    said = shell("dvc pull --allow-missing && dvc repro", behind)
    assert "Running stage 'train" not in said


@pytest.mark.release
def test_one_command_settles_the_conflicts_that_remain(lab, shell):
    for clone, name in (("origin", "upper"), ("behind", "lower")):
        add = f"paleoml add taxonomy {name} --specimens {TEETH} --label genus --method lda"
        shell(f"{add} && paleoml run && dvc push && {commit_as('Cem')}", lab / clone)
    behind = lab / "behind"
    assert "CONFLICT" in shell("git pull --no-rebase ../origin", behind, succeeds=False)
    assert "Run 'paleoml resolve'" in shell("paleoml run", behind, succeeds=False)
    said = shell("paleoml resolve && git commit -qm merged && dvc pull && dvc repro", behind)
    assert "Running stage 'train" not in said
    assert {path.name for path in behind.glob("models/taxonomy/*")} == {"teeth", "upper", "lower"}


@pytest.mark.release
def test_sync_all_brings_pulled_experiments(lab, shell):
    change = "-S distribution.fauna.train.grid.wmf.alpha=[7] -n bolder"
    shell(f"dvc exp run --temp {change} && git clone -q . ../fresh", lab / "origin")
    shell("dvc exp push ../fresh bolder", lab / "origin")
    with chdir(lab / "fresh"), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI")
        assert main(["sync", "--all"]) == 0
        table = paleoml.compare(dataset="fauna")
        assert set(table["experiment"]) == {"", "bolder"}
        assert "alpha: [5.0, 10.0] -> [7.0]" in str(compare_pair("HEAD", "bolder", None, "fauna"))
        with open_store() as store:
            version = store.client.get_model_version_by_alias("distribution-fauna", "chosen")
            assert "dvc.experiment" not in store.client.get_run(version.run_id).data.tags


@pytest.fixture
def unpacked(lab, say):
    say("remote s3://ana:hunter2@private-bucket/fossils")
    say(f"archive --out {lab}/review.zip")
    with zipfile.ZipFile(lab / "review.zip") as archive:
        archive.extractall(lab / "review")
    return lab / "review"


def test_an_archive_has_no_credentials_or_paths_and_replaces_only_its_own(unpacked, lab, say):
    content = b"".join(path.read_bytes() for path in unpacked.rglob("*") if path.is_file())
    assert [
        word for word in ("hunter2", "private-bucket", str(lab)) if word.encode() in content
    ] == []
    assert (unpacked / TEETH).read_bytes() == (lab / "origin" / TEETH).read_bytes()
    assert f"numpy=={np.__version__}\n" in (unpacked / "constraints.txt").read_text()
    say(f"archive --out {lab}/review.zip")
    (lab / "thesis.zip").write_text("mine")
    assert "is no archive of paleoml's" in say(f"archive --out {lab}/thesis.zip", 1)
    edit(lab / "origin" / TEETH, "t4,Equus", "t4,Mus")
    assert "input files have changed" in say(f"archive --out {lab}/review.zip", 1)


@pytest.mark.release
def test_an_archive_reruns_in_a_clean_folder_as_its_readme_says(unpacked, models, shell):
    blocks = (unpacked / "README.md").read_text().split("```")
    commands = "".join(block.removeprefix("sh") for block in blocks[1::2])
    clean = {"PYTHONPATH": "", "MLFLOW_TRACKING_URI": "", "PIP_NO_COMPILE": "0"}
    assert "There is no difference" in shell(f"set -e{commands}", unpacked, **clean)
    assert paleoml.load(unpacked / MODEL).hash == models[1]
    shutil.rmtree(unpacked / ".venv")

import errno
import json
import pickle
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import paleoml
from paleoml import PaleomlError
from paleoml.bundle import writing as bundling
from paleoml.bundle.reading import require_replaceable
from paleoml.cli.main import main
from paleoml.core.folders import content_hash, file_hashes
from paleoml.io.geo.exports import write_cog
from paleoml.io.geo.rasters import open_scene


@pytest.fixture
def copy(tiny_bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(tiny_bundle.folder, tmp_path / "copy")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_the_same_input_and_seed_give_the_same_bytes(copy, shell, tiny_options, tmp_path):
    said = shell(f"paleoml train distribution {tiny_options} --jobs 2 --no-track --out b", tmp_path)
    assert file_hashes(tmp_path / "b") == file_hashes(copy)
    assert said.splitlines()[-1] == "Wrote b; its report is b/report.html"
    assert not [f for f in copy.rglob("*.*") if str(tmp_path.parent).encode() in f.read_bytes()]


@pytest.mark.parametrize("is_bundle", [False, True])
def test_out_never_overwrites_a_users_files(copy, train_tiny, tmp_path, is_bundle):
    folder = copy if is_bundle else tmp_path / "mine"
    folder.mkdir(exist_ok=True)
    (folder / "thesis.txt").write_text("years of work")
    with pytest.raises(PaleomlError, match="also holds thesis" if is_bundle else "is not a bundle"):
        train_tiny(folder)
    assert (folder / "thesis.txt").read_text() == "years of work"


def test_predict_never_overwrites_its_input(copy, occurrences):
    with pytest.raises(PaleomlError, match="would overwrite an input"):
        paleoml.predict(copy, occurrences, occurrences)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model/arrays.npz").write_bytes(b"PK"), "arrays.npz is missing"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "is damaged"),
        (lambda folder: (folder / "manifest.json").unlink(), "is not a bundle"),
        (lambda folder: edit_manifest(folder, lambda m: m.pop("files")), "has no model/"),
        (lambda folder: edit_manifest(folder, lambda m: m.update(study="os")), "no study 'os'"),
        (
            lambda folder: edit_manifest(folder, lambda m: m.update(format_version=99)),
            "has format 99, and this paleoml reads up to 2. Upgrade paleoml.",
        ),
    ],
)
def test_a_bundle_that_cannot_be_read_says_why(copy, occurrences, capsys, damage, message):
    damage(copy)
    assert main(["predict", str(copy), str(occurrences), "--out", "answers.csv"]) == 1
    assert message in capsys.readouterr().err


class MakesAFile:
    def __reduce__(self):
        return open, ("ran", "w")


def test_a_tampered_bundle_runs_no_code(copy, occurrences, tmp_path):
    arrays = copy / "model/arrays.npz"
    np.savez(arrays, **dict.fromkeys(np.load(arrays), np.array([MakesAFile()])))
    edit_manifest(copy, lambda m: m["files"].update({"model/arrays.npz": content_hash(arrays)}))
    with pytest.raises(PaleomlError, match="is damaged"):
        paleoml.predict(copy, occurrences)
    assert not (tmp_path / "ran").exists()
    pickle.loads(pickle.dumps(MakesAFile())).close()
    assert (tmp_path / "ran").exists()


def test_a_full_disk_is_explained_and_keeps_the_old_bundle(copy, occurrences, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = file_hashes(copy)
    monkeypatch.setattr(bundling, "write_csv", full)
    words = ["train", "distribution", "--occurrences", str(occurrences), "--out", str(copy)]
    assert main([*words, "--jobs", "1", "--set", "grid.wmf={alpha: 5, factors: 3}"]) == 1
    assert "The disk is full" in capsys.readouterr().err
    assert file_hashes(copy) == before
    assert not list(copy.parent.glob(".copy*"))


KILLED_AT_A_RENAME = """
import os, sys
from pathlib import Path
from paleoml.core.folders import replacing

renames = iter(range(int(sys.argv[1])))

def kill(event, _):
    if event == "os.rename" and next(renames, None) is None:
        os._exit(9)

sys.addaudithook(kill)
with replacing(Path("out")) as draft:
    (draft / "a").write_text("new")
    (draft / "b").write_text("new")
"""


def test_a_kill_at_any_step_leaves_the_old_folder_or_none(tmp_path):
    seen = []
    for survived_renames in range(3):
        (tmp_path / "out").mkdir(exist_ok=True)
        (tmp_path / "out/a").write_text("old")
        subprocess.run(
            [sys.executable, "-c", KILLED_AT_A_RENAME, str(survived_renames)], cwd=tmp_path
        )
        seen.append([path.read_text() for path in tmp_path.glob("out/*")])
    assert seen == [["old"], [], ["new", "new"]]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_users_text_stays_text_in_the_page_and_the_tables(tiny_bundle, browser_page):
    browser_page.goto((tiny_bundle.folder / "report.html").as_uri())
    assert "<script>alert(1)</script>" in browser_page.inner_text("body")
    assert browser_page.locator("script").count() == 1
    tables = "".join(path.read_text() for path in tiny_bundle.folder.glob("tables/*.csv"))
    assert tables.count("=1+1") > 0
    assert ",=1+1" not in tables and "\n=1+1" not in tables


def test_a_full_disk_is_recognised_before_writing_a_raster(tmp_path, monkeypatch):
    grid = open_scene(paleoml.example("simulated-prospecting", tmp_path / "s") / "image.tif").grid
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    with pytest.raises(OSError) as raised:
        write_cog(tmp_path / "x.tif", np.ones((grid.height, grid.width), "u1"), grid, "x", nodata=0)
    assert raised.value.errno == errno.ENOSPC


@pytest.mark.parametrize("name", [".DS_Store", "figures/Thumbs.db", "desktop.ini"])
def test_a_file_browsers_notes_do_not_stop_a_new_training(tiny_bundle, tmp_path, name):
    folder = shutil.copytree(tiny_bundle.folder, tmp_path / "model")
    (folder / name).touch()
    (folder / "notes.txt").touch()
    with pytest.raises(PaleomlError, match=r"also holds notes\.txt, which"):
        require_replaceable(folder)

"""What must be looked at before DVC runs a stage, since DVC would do the harm without a word."""

import json
import os
import re
from pathlib import Path

from paleoml.core.folders import content_hash, files_to_lose
from paleoml.datasets.source import SOURCE_FILE
from paleoml.errors import PaleomlError, listed
from paleoml.project import git, versions
from paleoml.project.layout import LOCK, PARAMS, Dataset, Project

# 'paleoml run' sets this, having left out the data sets that the guards would stop.
GUARDED_VARIABLE = "PALEOML_GUARDED"


def check(project: Project) -> list[str]:
    """Stop if a run would do harm. Otherwise record the software, and say what was upgraded."""
    datasets = project.datasets()
    if not os.environ.get(GUARDED_VARIABLE):
        dangers = [behind_message(each) for each in datasets if data_is_behind(each)]
        dangers += filter(None, map(files_at_risk, datasets))
        if dangers:
            raise PaleomlError("\n".join(dangers))
    upgrades = versions.record_versions(project.root)
    studies = dict.fromkeys(each.study for each in datasets)
    return [f"{study} runs again: {upgrades[study]}." for study in studies if upgrades.get(study)]


def require_merged(root: Path) -> None:
    """Refuse a project whose files still hold Git's marks of a conflict."""
    for name in (LOCK, PARAMS):
        if (root / name).is_file() and b"\n<<<<<<< " in b"\n" + (root / name).read_bytes():
            raise PaleomlError(f"{name} has a conflict from a merge. Run 'paleoml resolve'.")


def files_at_risk(dataset: Dataset) -> str:
    """A message if a user has put files in a folder that DVC empties before a stage runs."""
    folders = {dataset.model: _added_to_bundle(dataset.root / dataset.model)}
    if not (dataset.root / dataset.pointer).exists():
        folders[dataset.raw] = _added_to_example(dataset.root / dataset.raw)
    return " ".join(
        f"{folder} holds {listed(names)}, which paleoml did not write and a run would delete. "
        "Move them out, or delete them."
        for folder, names in folders.items()
        if names
    )


def data_is_behind(dataset: Dataset) -> bool:
    """Whether the files are an earlier version of those that Git has.

    That is so after a merge without ``dvc pull``. DVC would take them for an edit and undo the
    colleague's correction. If it has already rewritten the pointer, that is put right.
    """
    root, pointer = dataset.root, dataset.pointer.as_posix()
    if not (root / pointer).is_file() or not (root / dataset.raw).is_dir():
        return False
    history = [commit.id for commit in git.commits(root, "--full-history", "--", pointer)]
    staged, *committed = git.contents(root, ["", *history], pointer)
    earlier = set(map(pointed_md5, committed)) - {pointed_md5(staged), ""}
    if not pointed_md5(staged) or not earlier:
        return False
    from paleoml.project.versioning import open_repo, present_md5

    with open_repo(root) as repo:
        present = present_md5(repo, dataset.pointer)
    if present in earlier and pointed_md5((root / pointer).read_bytes()) == present:
        (root / pointer).write_bytes(staged)
    return present in earlier


def behind_message(dataset: Dataset) -> str:
    """What to do about data that is behind."""
    return (
        f"{dataset.raw} is an older version than the one in Git. Run 'dvc pull'. To go back to it "
        f"on purpose, run 'dvc add {dataset.raw}' and 'git add {dataset.pointer}'."
    )


def pointed_md5(pointer: bytes) -> str:
    """The version of a folder that a ``.dvc`` file names."""
    found = re.search(rb"md5: (\w+\.dir)", pointer)
    return found[1].decode() if found else ""


def _added_to_bundle(folder: Path) -> list[str]:
    manifest = folder / "manifest.json"
    try:
        own = json.loads(manifest.read_bytes())["files"]
    except (OSError, ValueError, KeyError):
        own = {}
    added = []
    for name in files_to_lose(folder):
        path = folder / name
        if path == manifest:
            continue
        if name not in own:
            added.append(name)
        elif path.stat().st_mtime > manifest.stat().st_mtime and content_hash(path) != own[name]:
            added.append(f"an edited {name}")
    return added


def _added_to_example(folder: Path) -> list[str]:
    if not (folder / SOURCE_FILE).is_file():
        return []
    own = {SOURCE_FILE, *json.loads((folder / SOURCE_FILE).read_bytes())["files"]}
    entries = {Path(name).parts[0] for name in files_to_lose(folder)}
    return sorted(entries - own)

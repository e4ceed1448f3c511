"""The bundles that Git's history holds, by way of ``dvc.lock``."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from paleoml.bundle.reading import MANIFEST, Bundle
from paleoml.core.study import STUDIES
from paleoml.project import git
from paleoml.project.layout import LOCK

# An output's entry. Parsing each revision as YAML would take a second apiece.
_OUTPUTS = re.compile(r"^    outs:\n((?:    [- ] .*\n)+)", re.MULTILINE)
_FOLDER = re.compile(r"path:\s+(\S+)\n(?: +hash: md5\n)? +md5: (\w+\.dir)")
_BUNDLE = re.compile(rf"models/({'|'.join(STUDIES)})/[^/]+")
_EXPERIMENT = re.compile(r"^(\w+) refs/exps/\w{2}/\w{38}/(.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Held:
    """A bundle and the first commit that holds it. `md5` is DVC's name for its contents."""

    path: str
    md5: str
    commit: git.Commit
    experiment: str = ""


def held_bundles(root: Path) -> dict[str, Held]:
    """Every committed bundle by its `md5`, oldest first, then those that only experiments hold."""
    commits = git.commits(root, "--date-order", "--full-history", *git.SHARED_HISTORY, "--", LOCK)
    commits.reverse()
    refs = git.ask(root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/exps")
    experiments = dict(_EXPERIMENT.findall(refs))
    if experiments:
        committed = set(commits)
        tried = reversed(git.commits(root, "--no-walk", *experiments))
        commits += [commit for commit in tried if commit not in committed]
        experiments = {c.id: experiments[c.id] for c in commits if c not in committed}
    held: dict[str, Held] = {}
    locks = git.contents(root, [commit.id for commit in commits], LOCK)
    for commit, lock in zip(commits, locks, strict=True):
        for path, md5 in bundles_in(lock).items():
            held.setdefault(md5, Held(path, md5, commit, experiments.get(commit.id, "")))
    return held


def folders_in(lock: bytes) -> dict[str, str]:
    """The `md5` of each folder that a ``dvc.lock`` lists as an output."""
    outputs = "".join(_OUTPUTS.findall(lock.decode(errors="replace").replace("\r", "")))
    return dict(_FOLDER.findall(outputs))


def bundles_in(lock: bytes) -> dict[str, str]:
    """The same, for the bundles alone."""
    return {path: md5 for path, md5 in folders_in(lock).items() if _BUNDLE.fullmatch(path)}


def bundle_md5(bundle: Bundle) -> str:
    """The name that DVC gives a bundle's folder: the MD5 of a list of its files' MD5s."""
    listing = [
        {"md5": file_md5(bundle.folder / name), "relpath": name}
        for name in sorted([MANIFEST, *bundle.manifest.files])
        if (bundle.folder / name).is_file()
    ]
    return hashlib.md5(json.dumps(listing).encode(), usedforsecurity=False).hexdigest() + ".dir"


def file_md5(path: Path) -> str:
    """The name that DVC gives a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def who_must_push(path: str, commit: git.Commit, experiment: str = "") -> str:
    """What to say of files that Git names and the remote lacks."""
    command = f"dvc exp push origin {experiment}" if experiment else "dvc push --all-commits"
    return (
        f"{path} of commit {commit.id[:8]} is not on the remote. "
        f"Ask {commit.author} to run '{command}'."
    )

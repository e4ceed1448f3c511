"""Ask Git about the project. Without Git, or outside a repository, every answer is empty."""

import getpass
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

# What colleagues share. DVC's experiments are kept apart, under refs/exps.
SHARED_HISTORY = ("--branches", "--tags", "--remotes", "HEAD")


@dataclass(frozen=True)
class Commit:
    """A commit. `time` is when its author made it, in seconds since 1970."""

    id: str
    author: str
    time: int


def ask(root: Path, *words: str) -> str:
    """What a Git command prints."""
    return _run(root, words).decode(errors="replace").strip()


def commits(root: Path, *words: str) -> list[Commit]:
    """The commits that ``git log`` lists with these arguments, newest first."""
    lines = ask(root, "log", "--no-show-signature", "--format=%H %at %aN", *words).splitlines()
    fields = (line.split(" ", 2) for line in lines)
    return [Commit(commit, " ".join(author), int(time)) for commit, time, *author in fields]


def contents(root: Path, revisions: Sequence[str], path: str) -> Iterator[bytes]:
    """A file at each revision, empty where there was none. The revision ``""`` is the index."""
    names = "".join(f"{revision}:./{path}\n" for revision in revisions)
    answers = BytesIO(_run(root, ["cat-file", "--batch"], names.encode()))
    for _ in revisions:
        *_, size = answers.readline().split() or [b""]
        yield answers.read(int(size) + 1)[:-1] if size.isdigit() else b""


def resolve(root: Path, revision: str) -> str:
    """The commit that a branch, a tag or the like names."""
    return ask(
        root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    )


def is_dirty(root: Path) -> bool:
    """Whether files that Git keeps have changed. ``dvc.lock`` changes in every run."""
    return bool(ask(root, "status", "--porcelain", "--untracked-files=no", "--", ":!dvc.lock"))


def user(root: Path) -> str:
    """The name that a commit made here would carry, or else the login name."""
    name = ask(root, "var", "GIT_AUTHOR_IDENT").partition(" <")[0]
    try:
        return name or getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def _run(root: Path, words: Sequence[str], given: bytes = b"") -> bytes:
    if not shutil.which("git"):
        return b""
    command = ["git", "--no-optional-locks", *words]
    done = subprocess.run(command, cwd=root, input=given, capture_output=True, check=False)
    return done.stdout if done.returncode == 0 else b""

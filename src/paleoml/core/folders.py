"""Write folders and files that appear whole or not at all, and fingerprint their contents."""

import glob
import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from paleoml.errors import PaleomlError

_SCRATCH = ".partial-"
_FILE_BROWSERS = (".DS_Store", "Thumbs.db", "desktop.ini")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `target` if the block succeeds."""
    target = target.resolve()
    require_elsewhere(target)
    with _scratch_beside(target) as scratch:
        draft = scratch / "new"
        draft.mkdir()
        yield draft
        if target.exists():
            target.rename(scratch / "old")
        draft.rename(target)


@contextmanager
def replacing_file(target: Path) -> Iterator[Path]:
    """Yield a path to write to, whose file takes the place of `target` if the block succeeds.

    Files that are written beside it move with it.
    """
    target = target.resolve()
    with _scratch_beside(target) as scratch:
        draft = scratch / "new"
        draft.mkdir()
        yield draft / target.name
        for file in draft.iterdir():
            file.replace(target.parent / file.name)


def require_elsewhere(folder: Path) -> None:
    """Refuse to replace the folder that the user is standing in."""
    if Path.cwd().is_relative_to(folder.resolve()):
        raise PaleomlError("The working folder cannot be replaced. Name a new folder inside it.")


def require_empty(folder: Path) -> None:
    """Refuse a destination that already holds something."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PaleomlError(f"{folder} exists and is not empty. Give a new or empty folder.")


def files_to_lose(folder: Path) -> list[str]:
    """What deleting a folder would lose, by relative path. A file browser's notes are no loss."""
    files = (path for path in folder.rglob("*") if path.is_file())
    names = (path.relative_to(folder) for path in files if path.name not in _FILE_BROWSERS)
    return sorted(name.as_posix() for name in names)


def file_hashes(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file below `folder`, by relative path. Hidden files are left out."""
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        name.as_posix(): content_hash(folder / name)
        for name in names
        if not any(part.startswith(".") for part in name.parts)
    }


def content_hash(path: Path) -> str:
    """The SHA-256 of a file, or of the names and contents of a folder's files."""
    if path.is_dir():
        return hashlib.sha256(repr(file_hashes(path)).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    """A folder on the target's disk. Its lock tells live work from what a killed run left."""
    prefix = f".{target.name}{_SCRATCH}"
    target.parent.mkdir(parents=True, exist_ok=True)
    for lock in target.parent.glob(f"{glob.escape(prefix)}*/.lock"):
        try:
            with FileLock(lock, timeout=0):
                shutil.rmtree(lock.parent, ignore_errors=True)
        except Timeout:
            continue
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as scratch,
        FileLock(Path(scratch) / ".lock"),
    ):
        yield Path(scratch)

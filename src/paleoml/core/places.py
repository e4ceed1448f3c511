"""Where the project's shared state lives."""

import os
from pathlib import Path


def enclosing_project() -> Path | None:
    """The DVC project that holds the working folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".dvc").is_dir()), None)


def home() -> Path:
    """The project, or the working folder outside one.

    An experiment runs in a copy that is then deleted, so DVC's word on the project comes first.
    """
    return Path(os.environ.get("DVC_ROOT") or enclosing_project() or Path.cwd()).resolve()


def state_folder() -> Path:
    """A folder for locks and caches, which Git ignores and which is safe to delete."""
    folder = home() / ".paleoml"
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    return folder


def cache_folder(study: str) -> Path:
    """Where a study keeps results that are keyed by content."""
    folder = state_folder() / "cache" / study
    folder.mkdir(parents=True, exist_ok=True)
    return folder

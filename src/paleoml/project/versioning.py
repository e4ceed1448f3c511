"""Open a project with DVC."""

import logging
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from dvc.config import Config
from dvc.exceptions import DvcException
from dvc.repo import Repo

from paleoml.errors import PaleomlError


def _in_git(folder: Path) -> bool:
    """Whether a folder is inside a Git repository."""
    return any((each / ".git").exists() for each in (folder, *folder.parents))


@contextmanager
def dvc_errors() -> Iterator[None]:
    """Keep DVC's chatter off the terminal, and turn its errors into ours."""
    for name in ("dvc", "dvc_data", "dvc_objects"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        yield
    except DvcException as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise PaleomlError(f"DVC: {error}{cause}") from error


@contextmanager
def open_repo(root: Path) -> Iterator[Repo]:
    """The project's DVC repository, with the project as the working folder."""
    with dvc_errors(), chdir(root):
        config = Config(str(root / ".dvc"))
        if not _in_git(root) and not config["core"].get("no_scm"):
            # A source archive has no Git repository.
            with config.edit("local") as local:
                local["core"]["no_scm"] = True
        with Repo(str(root)) as repo:
            yield repo

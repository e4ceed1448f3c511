"""Open a project with DVC, and get files from its cache or its remote."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from dvc.config import Config
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc_data.hashfile.hash_info import HashInfo

from paleoml.errors import PaleomlError


class NotPushed(PaleomlError):
    """Files that Git names are in neither the cache nor the remote."""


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


def present_md5(repo: Repo, pointer: Path) -> str:
    """DVC's name for the files that are now in the folder of a ``.dvc`` file."""
    return repo.stage.load_one(str(pointer)).outs[0].get_hash().value


def fetch_files(repo: Repo, md5: str) -> dict[str, Path]:
    """The cached files of one version of a folder, by name. The working tree is not touched."""
    listing = fetch_listing(repo, md5)
    _fetch(repo, listing.values())
    return {name: fetch_file(repo, each) for name, each in listing.items()}


def fetch_listing(repo: Repo, md5: str) -> dict[str, str]:
    """The MD5 of each file in one version of a folder."""
    listing = {
        each["relpath"]: each["md5"] for each in json.loads(fetch_file(repo, md5).read_bytes())
    }
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in listing):
        raise PaleomlError(f"DVC's list {md5} is damaged: it names files outside its folder.")
    return listing


def fetch_file(repo: Repo, md5: str) -> Path:
    """A file in DVC's cache, got from the remote if need be."""
    _fetch(repo, [md5])
    return Path(repo.cache.local.oid_to_path(md5))


def _fetch(repo: Repo, md5s: Iterable[str]) -> None:
    cache = repo.cache.local
    wanted = {md5 for md5 in md5s if not cache.exists(md5)}
    if wanted and not repo.config["core"].get("remote"):
        raise PaleomlError(
            "Some files are not on this machine, and the project has no remote to get them from. "
            "Set one with 'paleoml remote', and run 'dvc push' where they are."
        )
    if wanted:
        repo.cloud.pull([HashInfo("md5", md5) for md5 in wanted])
    if not all(map(cache.exists, wanted)):
        raise NotPushed("Some files are not on the remote.")

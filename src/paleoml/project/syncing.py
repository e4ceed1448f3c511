"""Fill the MLflow store from a project's bundles, and choose among them."""

import shutil
import tempfile
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from paleoml.bundle.reading import Bundle
from paleoml.errors import PaleomlError
from paleoml.project.choices import Choice, read_choices, write_choice
from paleoml.project.history import Held, bundle_md5, bundles_in, held_bundles, who_must_push
from paleoml.project.layout import LOCK, Project
from paleoml.tracking import registry, runs
from paleoml.tracking.history import find_run, finished_runs
from paleoml.tracking.store import open_store


@dataclass
class Synced:
    """How many bundles were newly logged, and why any others could not be."""

    new: int = 0
    missing: list[str] = field(default_factory=list)


def sync(folders: Sequence[Path | str] = (), *, everything: bool = False) -> Synced:
    """Log these bundles, or those that ``dvc.lock`` and ``chosen/`` name, or the whole history's.

    Those that are not checked out come from DVC's cache or remote. The working tree is not touched.
    """
    bundles = [Bundle(folder) for folder in folders]
    if bundles and not everything:
        return Synced(runs.log_bundles(bundles))
    project = Project.find()
    held = held_bundles(project.root)
    bundles += map(Bundle, project.bundle_folders())
    lock = project.root / LOCK
    named = {choice.md5 for choice in read_choices(project.root)}
    named |= set(bundles_in(lock.read_bytes()).values()) if lock.is_file() else set()
    wanted = {md5: each for md5, each in held.items() if everything or md5 in named}
    synced = Synced(runs.log_bundles(bundles))
    for md5 in [*map(bundle_md5, bundles), *runs.logged_md5s()]:
        wanted.pop(md5, None)
    if wanted:
        with closing(_restored(project, wanted.values(), synced.missing)) as restored:
            synced.new += runs.log_bundles(restored, from_history=True)
    return synced


def choose(project: Project, study: str, name: str, run: str | None = None) -> Choice:
    """Make a run the lab's model of a data set. Without `run`, it is the checked-out bundle."""
    dataset = project.dataset(study, name)
    if run is None and not (project.root / dataset.model).is_dir():
        raise PaleomlError(f"There is no {dataset.model}. Train or pull it, or name a run.")
    if (project.root / dataset.model).is_dir():
        bundle = Bundle(project.root / dataset.model)
        runs.log_bundles([bundle], follow_choices=False)
        run = run or bundle.hash
    found = find_run(finished_runs(study, name), str(run), project.root)
    with open_store() as store:
        time = registry.time_for_new_choice(store, study, name)
        choice = Choice(study, name, found.bundle, found.md5, time)
        write_choice(project.root, choice)
        registry.follow_choice(store, choice)
    return choice


def _restored(
    project: Project, wanted: Iterable[Held], missing: list[str]
) -> Generator[Bundle, None, None]:
    """Each bundle in turn, in a folder that lasts until the next. `missing` gets the failures."""
    from paleoml.project.versioning import NotPushed, dvc_errors, fetch_files, open_repo

    with open_repo(project.root) as repo:
        for held in wanted:
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    with dvc_errors():
                        files = fetch_files(repo, held.md5)
                    bundle = _assembled(files, Path(scratch, Path(held.path).name))
                except NotPushed:
                    missing.append(who_must_push(held.path, held.commit, held.experiment))
                except PaleomlError as error:
                    missing.append(f"{held.path} of commit {held.commit.id[:8]}: {error}")
                else:
                    yield bundle


def _assembled(files: dict[str, Path], folder: Path) -> Bundle:
    for name, cached in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(cached, folder / name)
    bundle = Bundle(folder)
    for name in bundle.manifest.files:
        bundle.file(name)
    # Loaded here, a model that is damaged stops no other from being logged.
    _ = bundle.model
    return bundle

"""Run the pipeline on every data set that can be had, then report and log."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dvc.exceptions import ReproductionError
from dvc.repo import Repo
from dvc.stage import PipelineStage
from dvc.stage import run as dvc_run
from dvc.stage.exceptions import StageCmdFailedError
from tqdm import tqdm

from paleoml.bundle.reading import Bundle
from paleoml.core.study import STUDIES
from paleoml.datasets.fetching import download, published_names
from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.project import git, guards
from paleoml.project.graph import UPGRADED, upgrade_pipeline
from paleoml.project.history import who_must_push
from paleoml.project.layout import PARAMS, Dataset, Project
from paleoml.project.overview import record_skipped
from paleoml.project.versioning import NotPushed, fetch_files, open_repo
from paleoml.tracking.logger import bundle_logger

Command = Callable[[list[str]], int]

_INTERRUPTED = 130


def run_pipeline(names: Sequence[str], run_command: Command) -> None:
    """Reproduce the named data sets, or all, with the stages that users added after them.

    A data set that fails does not stop the others. `run_command` takes the words of a paleoml
    command, and gives its exit status.
    """
    # The watching threads of DVC's progress bars would keep workers from starting as copies.
    tqdm.monitor_interval = 0
    project = Project.find()
    guards.require_merged(project.root)
    datasets, test_sets = project.datasets(), project.test_sets()
    chosen = _chosen(datasets, names)
    studies = {each.study for each in chosen}
    needed = chosen + [each for each in test_sets if each.study in studies]
    if upgrade_pipeline(project.root):
        print(UPGRADED, flush=True)
    with open_repo(project.root) as repo, _stages_run_here(project.root, run_command):
        skipped = {each.model: reason for each in needed if (reason := _obstacle(each))}
        refused = {each.model: reason for each in needed if (reason := _danger(repo, each))}
        record_skipped(skipped | refused)
        left_out = [
            each
            for each in datasets + test_sets
            if each not in needed or each.model in skipped | refused
        ]
        failures = list(refused.values())
        try:
            if targets := _targets(repo, left_out, chosen if names else None):
                repo.reproduce(targets, on_error="keep-going")
        except ReproductionError as error:
            failures.append(f"The pipeline {error}. The messages above say why.")
        # A stage that DVC restores from its cache does not run, and so has logged nothing.
        with bundle_logger() as log:
            log(*map(Bundle, project.bundle_folders()))
        for model, reason in skipped.items():
            print(f"Skipped {model.name}. {reason}", flush=True)
        # The report is written even after a failure, so that it can mark what is stale.
        for stage in filter(_is_report, repo.index.stages):
            repo.reproduce(stage.addressing, single_item=True)
    if failures:
        raise PaleomlError("\n".join(failures))


def _chosen(datasets: list[Dataset], names: Sequence[str]) -> list[Dataset]:
    known = [each.name for each in datasets]
    if unknown := [name for name in names if name not in known]:
        hint = suggestion(unknown[0], known)
        raise PaleomlError(f"{PARAMS} has no data set {listed(unknown)}. {hint}")
    return [each for each in datasets if each.name in names or not names]


def _targets(repo: Repo, left_out: list[Dataset], only: list[Dataset] | None) -> list[str]:
    """The stages that need no data set in `left_out`, and do need one in `only` if it is given."""

    def uses(stages: set[PipelineStage], datasets: list[Dataset]) -> bool:
        folders = [each.root / path for each in datasets for path in (each.raw, each.validated)]
        outs = [Path(out.fs_path) for stage in stages for out in stage.outs]
        return any(folder.is_relative_to(out) for folder in folders for out in outs)

    targets = []
    for stage in repo.index.stages:
        if not isinstance(stage, PipelineStage) or _is_report(stage):
            continue
        needed = _upstream(repo, stage)
        if not uses(needed, left_out) and (only is None or uses(needed, only)):
            targets.append(stage.addressing)
    return targets


def _is_report(stage: PipelineStage) -> bool:
    return stage.cmd in ("paleoml stage report", "python src/stage.py report")


def _upstream(repo: Repo, stage: PipelineStage) -> set[PipelineStage]:
    needs = repo.index.graph.successors(stage)
    return {stage}.union(*(_upstream(repo, each) for each in needs))


def _obstacle(dataset: Dataset) -> str:
    """Why a data set cannot be run on this machine, if it cannot."""
    try:
        # Whether a user's own files need the optional packages shows when they are read.
        if not (dataset.root / dataset.pointer).exists():
            STUDIES[dataset.study].require_installed()
        if dataset.name in published_names() and not (dataset.root / dataset.raw).is_dir():
            download(dataset.name)
    except PaleomlError as error:
        return str(error)
    return ""


def _danger(repo: Repo, dataset: Dataset) -> str:
    """Why a data set must not be run. Data that is missing or behind is fetched, if it can be."""
    root, pointer = dataset.root, dataset.pointer.as_posix()
    is_missing = (root / pointer).is_file() and not (root / dataset.raw).exists()
    if is_missing or guards.data_is_behind(dataset):
        try:
            fetch_files(repo, guards.pointed_md5((root / pointer).read_bytes()))
        except NotPushed:
            last = git.commits(root, "-1", "--", pointer)
            raw = dataset.raw.as_posix()
            return who_must_push(raw, last[0]) if last else f"{raw} is not on the remote."
        except PaleomlError as error:
            return f"{dataset.raw} is missing, or older than the version in Git. {error}"
        repo.checkout([pointer])
        print(f"Fetched the version of {dataset.raw} that Git names.", flush=True)
    return guards.files_at_risk(dataset)


@contextmanager
def _stages_run_here(root: Path, run_command: Command) -> Iterator[None]:
    """Run paleoml's stages in this process, which saves each some seconds of imports.

    Other stages get this Python on their path, whether or not its environment is activated.
    """
    in_shell, path = dvc_run.cmd_run, os.environ["PATH"]
    ours = "paleoml stage"
    if Path(__file__).is_relative_to(root / "src"):
        ours += "|python src/stage.py"

    def run(stage: PipelineStage, **details: Any) -> None:
        found = re.fullmatch(rf"(?:{ours}) ([\w -]+)", str(stage.cmd))
        if not found or Path(stage.wdir) != root:
            in_shell(stage, **details)
            return
        status = run_command(["stage", *found[1].split()])
        sys.stdout.flush()
        if status == _INTERRUPTED:
            raise KeyboardInterrupt
        if status:
            raise StageCmdFailedError(stage.cmd, status)

    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{path}"
    os.environ[guards.GUARDED_VARIABLE] = "1"
    dvc_run.cmd_run = run
    try:
        yield
    finally:
        dvc_run.cmd_run, os.environ["PATH"] = in_shell, path
        del os.environ[guards.GUARDED_VARIABLE]

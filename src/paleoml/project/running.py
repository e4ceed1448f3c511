"""Run the pipeline on every data set that can be had, then report and log."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from dvc.exceptions import ReproductionError

from paleoml.bundle.reading import Bundle
from paleoml.core.study import STUDIES
from paleoml.datasets.fetching import download, published_names
from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.project.layout import PARAMS, Dataset, Project
from paleoml.project.overview import record_skipped
from paleoml.project.versioning import open_repo


def run_pipeline(names: Sequence[str] = ()) -> None:
    """Reproduce the named data sets, or all. One that fails does not stop the others."""
    project = Project.find()
    datasets = _chosen(project.datasets(), names)
    skipped = {each.name: reason for each in datasets if (reason := _obstacle(each))}
    record_skipped(skipped)
    # The stages must find this Python, whether or not its environment is activated.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    targets = [f"train-{each.study}@{each.name}" for each in datasets if each.name not in skipped]
    failure = None
    with open_repo(project.root) as repo:
        try:
            if targets:
                repo.reproduce(targets, on_error="keep-going")
        except ReproductionError as error:
            failure = error
        _log_restored(project)
        for name, reason in skipped.items():
            print(f"Skipped {name}. {reason}", flush=True)
        repo.reproduce("report", single_item=True, force=True)
    if failure:
        raise PaleomlError(f"The pipeline {failure}. The messages above say why.")


def _chosen(datasets: list[Dataset], names: Sequence[str]) -> list[Dataset]:
    known = [each.name for each in datasets]
    if unknown := [name for name in names if name not in known]:
        hint = suggestion(unknown[0], known)
        raise PaleomlError(f"{PARAMS} has no data set {listed(unknown)}. {hint}")
    return [each for each in datasets if each.name in names or not names]


def _obstacle(dataset: Dataset) -> str:
    """Why a data set cannot be run on this machine, if it cannot."""
    try:
        STUDIES[dataset.study].require_installed()
        if dataset.name in published_names() and not (dataset.root / dataset.raw).is_dir():
            download(dataset.name)
    except PaleomlError as error:
        return str(error)
    return ""


def _log_restored(project: Project) -> None:
    """A stage that DVC restores from its cache does not run, and so has logged nothing."""
    from paleoml.tracking.runs import log_or_warn

    log_or_warn(*map(Bundle, project.bundle_folders()))

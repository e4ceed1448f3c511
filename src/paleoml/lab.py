"""The public functions that work on a project and its tracked runs."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from paleoml.bundle.reading import Bundle
    from paleoml.tracking.pairing import Paired

log = logging.getLogger(__name__)


def sync(*bundles: Path | str, all: bool = False) -> int:
    """Log bundles that the MLflow store lacks, and count them.

    By default they are the project's. With `all`, they are those of every commit and experiment.
    """
    from paleoml.project import syncing

    synced = syncing.sync(bundles, everything=all)
    for missing in synced.missing:
        log.warning("Warning: %s", missing)
    return synced.new


def compare(study: str | None = None, dataset: str | None = None) -> "pd.DataFrame":
    """The tracked runs' methods, ranked by their skill over the baseline."""
    from paleoml.tracking.comparison import ranking
    from paleoml.tracking.history import finished_runs

    return ranking(finished_runs(study, dataset))


def compare_runs(first: "Bundle | Path | str", second: "Bundle | Path | str") -> "Paired":
    """The paired difference between two bundles or named runs, and what else differs."""
    from paleoml.tracking.pairing import compare_pair

    one, other = (run if isinstance(run, Path | str) else run.folder for run in (first, second))
    return compare_pair(one, other)


def choose(study: str, name: str, run: str | None = None) -> None:
    """Make a run, or else the checked-out bundle, the lab's model of a data set."""
    from paleoml.project import syncing
    from paleoml.project.layout import Project

    syncing.choose(Project.find(), study, name, run)


def diff(old: str = "HEAD", new: str | None = None) -> list[str]:
    """What changed in the data, settings and scores between two revisions, or since one."""
    from paleoml.project.changes import changes_between
    from paleoml.project.layout import Project

    return changes_between(Project.find(), old, new)


def archive(out: Path | str) -> None:
    """Write a zip of what a reviewer needs to rerun the project."""
    from paleoml.project.archiving import write_archive
    from paleoml.project.layout import Project

    write_archive(Project.find(), Path(out))

"""The project's one report, which also says what is skipped, failed or stale."""

import json
from dataclasses import dataclass
from pathlib import Path

from paleoml.bundle.manifest import FORMAT_VERSION
from paleoml.bundle.reading import Bundle
from paleoml.core.places import state_folder
from paleoml.core.study import STUDIES
from paleoml.errors import PaleomlError
from paleoml.project import versions
from paleoml.project.layout import OVERVIEW, PARAMS, Dataset, Project
from paleoml.project.stages import recorded_validation
from paleoml.report.pages import write_project_pages
from paleoml.validation.gate import data_hashes
from paleoml.validation.outcome import ValidationReport

_SKIPPED = "skipped.json"


@dataclass
class Entry:
    """A data set's state: ``current``, ``stale``, ``failed`` or ``skipped``, and the reason."""

    dataset: Dataset
    bundle: Bundle | None
    validation: ValidationReport | None
    state: str
    reason: str = ""

    @property
    def simulated(self) -> bool:
        """Whether the data came from a simulator."""
        if self.bundle is not None:
            return self.bundle.manifest.simulated
        return self.dataset.name.startswith("simulated")


def record_skipped(reasons: dict[Path, str]) -> None:
    """Remember why the last run left out the data sets with these model folders."""
    named = {model.as_posix(): reason for model, reason in reasons.items()}
    (state_folder() / _SKIPPED).write_text(json.dumps(named), encoding="utf-8")


def entries(project: Project) -> list[Entry]:
    """The state of every data set."""
    record = state_folder() / _SKIPPED
    skipped = json.loads(record.read_bytes()) if record.is_file() else {}
    return [_entry(each, skipped.get(each.model.as_posix())) for each in project.datasets()]


def write_overview(project: Project) -> Path:
    """Write the report from the bundles that are there."""
    write_project_pages(entries(project), STUDIES, project.root / OVERVIEW.parent)
    return project.root / OVERVIEW


def _entry(dataset: Dataset, skipped_because: str | None) -> Entry:
    validation = recorded_validation(dataset)
    failure = "The data failed validation." if validation and validation.errors else ""
    if not (dataset.root / dataset.model).is_dir():
        reason = failure or skipped_because or "It has not been trained."
        return Entry(dataset, None, validation, "failed" if failure else "skipped", reason)
    try:
        bundle = Bundle(dataset.root / dataset.model)
        for name in bundle.manifest.figures:
            bundle.figure(name)
    except PaleomlError as error:
        return Entry(dataset, None, validation, "failed", str(error))
    software = versions.recorded(dataset.root, dataset.study) | bundle.manifest.versions
    upgrade = versions.changes(software, versions.installed(dataset.root, dataset.study))
    if not upgrade and bundle.manifest.format_version < FORMAT_VERSION:
        upgrade = "paleoml was upgraded"
    # An upgrade may add settings, which would pass for a user's change, so it is named first.
    if upgrade and not failure:
        reason = f"Since this training, {upgrade}. Train again with 'paleoml run'."
        return Entry(dataset, bundle, bundle.manifest.validation, "stale", reason)
    if change := failure or _change_since(bundle, dataset):
        reason = f"{change} These results are from an earlier training: do not use them."
        return Entry(dataset, bundle, validation, "stale", reason)
    return Entry(dataset, bundle, bundle.manifest.validation, "current")


def _change_since(bundle: Bundle, dataset: Dataset) -> str:
    try:
        configuration = dataset.configuration()
        if configuration.portable() != bundle.manifest.configuration:
            return f"The settings in {PARAMS} have changed."
        # A colleague may have pulled the models alone.
        has_data = (dataset.root / dataset.raw).is_dir()
        if has_data and data_hashes(configuration) != bundle.manifest.data:
            return "The input files have changed."
    except PaleomlError as error:
        return str(error)
    return ""

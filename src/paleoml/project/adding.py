"""Bring a user's files into a project."""

import io
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from paleoml.core.configuration import Configuration, configure
from paleoml.core.folders import replacing, replacing_file
from paleoml.datasets.fetching import published_names
from paleoml.datasets.source import record_source, source_of
from paleoml.errors import PaleomlError
from paleoml.io.geo.companions import image_files
from paleoml.project.layout import PARAMS, Dataset, Project
from paleoml.project.versioning import open_repo
from paleoml.validation.gate import load_and_check
from paleoml.validation.outcome import ValidationReport

# The name becomes part of folder names, of stage names and of the stages' commands.
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


def add_dataset(
    study: str,
    name: str,
    config: Path | None,
    settings: Mapping[str, Any],
    inputs: Mapping[str, Any],
) -> tuple[Dataset, ValidationReport]:
    """Validate the files, copy them under DVC's care, and enter them in ``params.yaml``."""
    project = Project.find()
    dataset = Dataset(project.root, study, name, {})
    _require_new(project, dataset)
    configuration = configure(study, config, settings, inputs)
    _, report = load_and_check(configuration)
    report.require_passed()
    names = _copy_files(configuration, project.root / dataset.raw)
    try:
        with open_repo(project.root) as repo:
            repo.add(str(dataset.raw))
        _enter(project.root / PARAMS, dataset, _entry(configuration, names))
    except BaseException:
        shutil.rmtree(project.root / dataset.raw)
        (project.root / f"{dataset.raw}.dvc").unlink(missing_ok=True)
        raise
    return dataset, report


def _require_new(project: Project, dataset: Dataset) -> None:
    if not _NAME.fullmatch(dataset.name):
        raise PaleomlError(
            f"{dataset.name!r} cannot name a data set. Start with a letter, and use only plain "
            "letters, digits, hyphens and underscores."
        )
    if dataset.name in published_names():
        raise PaleomlError(f"{dataset.name} is a published data set. Choose another name.")
    taken = {each.name.lower() for each in project.datasets() if each.study == dataset.study}
    if dataset.name.lower() in taken or (project.root / dataset.raw).exists():
        raise PaleomlError(
            f"The project already has {dataset.name}. Choose another name, or change the files in "
            f"{dataset.raw} and run 'dvc repro'."
        )


def _copy_files(configuration: Configuration, folder: Path) -> dict[str, str]:
    """Copy the inputs, and give their new names by field."""
    files = {field: path.absolute() for field, path in configuration.inputs.files().items()}
    names: dict[str, str] = {}
    origins: dict[Path, Path] = {}
    with replacing(folder) as draft:
        for field, path in files.items():
            if draft.is_relative_to(path.resolve()):
                raise PaleomlError(
                    f"{path} holds the project. Put the {field} in their own folder."
                )
            place, copies = image_files(path)
            # Bands of one product share its metadata, which is no clash.
            is_clash = any(origins.get(name, file) != file for name, file in copies.items())
            own = Path(field) if is_clash else Path()
            for name, file in copies.items():
                origins[own / name] = file
                (draft / own / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, draft / own / name)
            names[field] = (own / place).as_posix()
        if source := source_of(*files.values()):
            record_source(source, draft)
    return names


def _entry(configuration: Configuration, names: dict[str, str]) -> dict[str, Any]:
    """The inputs that were given, and every setting, so that the grid is there to edit."""
    given = configuration.inputs.model_dump(mode="json", exclude_unset=True)
    for field in given.keys() & names:
        copies = [name for key, name in names.items() if key.partition(".")[0] == field]
        given[field] = copies if isinstance(given[field], list) else copies[0]
    return configuration.portable() | {"inputs": given}


def _enter(params: Path, dataset: Dataset, entry: dict[str, Any]) -> None:
    """Add the entry, keeping the file's comments and layout."""
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 1000
    content = editor.load(params) or CommentedMap()
    entries = content.setdefault(dataset.study, CommentedMap())
    entries.fa.set_block_style()
    entries[dataset.name] = _with_inline_lists(entry)
    text = io.StringIO()
    editor.dump(content, text)
    with replacing_file(params) as draft:
        draft.write_text(text.getvalue(), encoding="utf-8", newline="\n")


def _with_inline_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_inline_lists(item) for key, item in value.items()}
    if isinstance(value, list):
        value = CommentedSeq(value)
        value.fa.set_flow_style()
    return value

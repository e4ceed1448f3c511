"""Gather one data set's configuration from a file, options and ``--set``, and check it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from paleoml.core.config import BaseInputs, BaseSettings, Section
from paleoml.core.study import Study, find_study
from paleoml.errors import PaleomlError, suggestion

Model = TypeVar("Model", bound=Section)


@dataclass(frozen=True)
class Configuration:
    """Everything that decides a training's result, apart from the files' contents."""

    study: Study
    inputs: BaseInputs
    settings: BaseSettings
    features: Section | None

    def portable(self) -> dict[str, Any]:
        """The configuration as ``params.yaml`` lays it out, with files by name alone."""
        files = self.inputs.files()
        names = {field: _each_file(value, _name) for field, value in self.inputs if field in files}
        sections = {"inputs": self.inputs.model_dump(mode="json") | names}
        if self.features is not None:
            sections["features"] = self.features.model_dump(mode="json")
        return sections | {"train": self.settings.model_dump(mode="json")}


def configure(
    study_name: str,
    config: Path | str | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    folder: Path = Path(),
) -> Configuration:
    """Lay `inputs`, then `settings`, over `config`.

    Parameters
    ----------
    config
        A YAML file or a dictionary, laid out like a data set's entry in ``params.yaml``. The files
        it names are relative to that file, or to `folder`.
    settings
        Values by dotted key. The section (``train.``) may be left out.
    """
    study = find_study(study_name)
    models = {"inputs": study.config.Inputs, "train": study.config.Settings}
    if study.has_features:
        models["features"] = study.config.Features
    if isinstance(config, str | Path):
        folder, config = Path(config).parent, read_yaml(Path(config))
    tree: dict[str, Any] = {section: {} for section in models}
    for key, value in (config or {}).items():
        _assign(tree, _locate(str(key), models), value)
    for field in file_fields(study.config.Inputs):
        if field in tree["inputs"]:
            given = tree["inputs"][field]
            tree["inputs"][field] = _each_file(given, lambda path: folder / path.expanduser())
    _assign(tree, ["inputs"], dict(inputs or {}))
    for key, value in (settings or {}).items():
        _assign(tree, _locate(key, models), value)
    built = {section: build(model, tree[section]) for section, model in models.items()}
    return Configuration(study, built["inputs"], built["train"], built.get("features"))


def build(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Check values against a section, and say in plain words what is wrong."""
    try:
        return model.model_validate(dict(values))
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem) for problem in error.errors())
        raise PaleomlError("\n".join(problems)) from None


def file_fields(model: type[Section]) -> list[str]:
    """The names of a section's fields that hold a file or folder."""
    return [
        name
        for name, field in model.model_fields.items()
        if Path in (field.annotation, *get_args(field.annotation))
    ]


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """Parse YAML 1.2, in which ``1e-5`` is a number and ``no`` is a word."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise PaleomlError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML file of keys and values."""
    content = parse_yaml(path.read_bytes(), path.name) or {}
    if not isinstance(content, dict):
        raise PaleomlError(f"{path.name} must hold lines of the form 'key: value'.")
    return content


def _each_file(value: Any, change: Callable[[Path], Any]) -> Any:
    """Change a file's name, or each of a list's, and leave anything else."""
    if isinstance(value, list):
        return [_each_file(item, change) for item in value]
    return change(Path(value)) if isinstance(value, str | Path) else value


def _name(path: Path) -> str:
    return path.resolve().name


def _locate(key: str, models: Mapping[str, type[Section]]) -> list[str]:
    """A dotted key's path from the top, finding the section where it is left out."""
    path = key.split(".")
    if path[0] in models:
        return path
    owners = {name: section for section, model in models.items() for name in model.model_fields}
    name = path[0].replace("-", "_")
    if name not in owners:
        raise PaleomlError(f"Unknown key {path[0]!r}. {suggestion(name, [*owners, *models])}")
    return [owners[name], *path]


def _assign(tree: dict[str, Any], path: list[str], value: Any, depth: int = 0) -> None:
    """Set a nested value, merging dictionaries and never changing the caller's."""
    key = path[0]
    key = next((old for old in tree if str(old).replace("-", "_") == key.replace("-", "_")), key)
    if len(path) > 1 or isinstance(value, Mapping):
        branch = tree[key] = dict(tree[key]) if isinstance(tree.get(key), Mapping) else {}
        if len(path) > 1:
            _assign(branch, path[1:], value, depth + 1)
        else:
            for name, item in value.items():
                _assign(branch, [str(name)], item, depth + 1)
    elif depth > 0:
        tree[key] = value
    elif value is not None:
        raise PaleomlError(f"{key} must hold keys and values, but it is {value!r}.")


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if not isinstance(part, int))
    if problem["type"] == "missing":
        option = "" if "." in key else f" Give it with --{key.replace('_', '-')}."
        return f"{key} is missing.{option}"
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
        return f"{key}: {message}" if key else message[:1].upper() + message[1:]
    return f"{key} is {problem['input']!r}. {problem['msg'].replace('Input should', 'It should')}."

"""Command-line options, derived from the studies' typed configuration."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin

from paleoml.cli.parser import Action, Parser, example_text
from paleoml.core.study import STUDIES
from paleoml.errors import PaleomlError

if TYPE_CHECKING:
    from paleoml.core.config import Section

INPUT_PREFIX = "input:"


def add_study_command(
    parser: Parser, words: Sequence[str], action: Action, purpose: str, example: str
) -> Parser | None:
    """Add a command that takes a study and its inputs, which fill the ``{}`` of `example`.

    Only the study that `words` names is imported. Its parser is returned, if there is one.
    """
    name = action.__name__
    usual = example.format("--occurrences now.csv")
    command = parser.command(action, purpose, f"{name} distribution {usual}")
    command.add_commands("study")
    named = None
    for study in STUDIES.values():
        options = command.commands.add_parser(
            study.name, help=study.purpose, description=study.purpose
        )
        if list(words[:2]) == [name, study.name]:
            inputs = example.format(study.config.EXAMPLE)
            options.epilog = example_text(f"{name} {study.name} {inputs}")
            _add_section_options(options, [study.config.Inputs])
            _add_setting_options(options, study.config.Settings)
            named = options
    return named


def add_predict_options(parser: Parser) -> None:
    """Add a bundle, its input, and the options with which any study's model reads one."""
    parser.add_argument("bundle", type=Path, metavar="DIR", help="The folder that train wrote.")
    parser.add_argument("source", type=Path, metavar="INPUT", help="A table, mesh or image.")
    add_worker_options(parser)
    _add_section_options(parser, [study.config.PredictOptions for study in STUDIES.values()])


def add_worker_options(parser: Parser) -> None:
    """Add the options that say where the work is done."""
    parser.add_argument("--jobs", type=int, metavar="N", help="Workers to use (all cores).")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="A Dask scheduler to work on.")


def given_configuration(arguments: argparse.Namespace) -> dict[str, Any]:
    """The inputs and settings on the command line, as the Python API takes them."""
    from paleoml.core.configuration import parse_yaml

    settings = {}
    for assignment in arguments.set:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise PaleomlError(f"--set {assignment} has no value. Write it as KEY=VALUE.")
        settings[key.strip()] = parse_yaml(value, f"The value in --set {assignment}")
    named = {"method": arguments.method, "seed": arguments.seed}
    settings |= {key: value for key, value in named.items() if value is not None}
    return {"config": arguments.config, "settings": settings, **given_inputs(arguments)}


def _add_setting_options(parser: Parser, settings: "type[Section]") -> None:
    parser.add_argument("--config", type=Path, metavar="F", help="A YAML file of settings.")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="Change one setting, such as a list in the grid. May be repeated.",
    )
    methods = get_args(settings.model_fields["method"].annotation)
    parser.add_argument("--method", metavar="NAME", help=f"One of: {', '.join(methods)}.")
    parser.add_argument("--seed", type=int, metavar="N", help="Seed of every random choice (0).")


def _add_section_options(parser: Parser, models: "Iterable[type[Section]]") -> None:
    """Add an option for each field of a plain type. The rest are reached with ``--set``."""
    fields = {name: field for model in models for name, field in model.model_fields.items()}
    group = parser.add_argument_group("inputs")
    for name, field in fields.items():
        kind = _bare(field.annotation)
        repeats = get_origin(kind) is list
        kind = _bare(get_args(kind)[0]) if repeats else kind
        details: dict[str, Any] = {"action": "append" if repeats else "store"}
        if kind is bool:
            details = {"action": argparse.BooleanOptionalAction}
        elif get_origin(kind) is Literal:
            details["metavar"] = "{" + ",".join(map(str, get_args(kind))) + "}"
        elif kind in (Path, str, int, float):
            details["metavar"] = {Path: "PATH", str: "NAME"}.get(kind, "N")
        else:
            continue
        words = [field.description, "Required." if field.is_required() else None]
        group.add_argument(
            f"--{name.replace('_', '-')}",
            dest=INPUT_PREFIX + name,
            default=argparse.SUPPRESS,
            help=" ".join(filter(None, words)).replace("%", "%%"),
            **details,
        )


def given_inputs(arguments: argparse.Namespace) -> dict[str, Any]:
    """The values of the options that come from a study, as far as the user gave them."""
    return {
        name.removeprefix(INPUT_PREFIX): value
        for name, value in vars(arguments).items()
        if name.startswith(INPUT_PREFIX)
    }


def _bare(annotation: Any) -> Any:
    """A type without its ``| None`` and its constraints."""
    if get_origin(annotation) not in (Union, UnionType, Annotated):
        return annotation
    return _bare(next(kind for kind in get_args(annotation) if kind is not NoneType))

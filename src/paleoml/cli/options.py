"""Command-line options, derived from the studies' typed configuration."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from paleoml.core.config import Section

INPUT_PREFIX = "input:"


def add_section_options(parser: argparse.ArgumentParser, models: Iterable[type[Section]]) -> None:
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
    """The values of the options that `add_section_options` added and the user gave."""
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

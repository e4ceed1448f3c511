"""The typed configuration that the command line, the Python API and the pipeline share."""

import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from paleoml.core import limits
from paleoml.errors import suggestion


def _known_encoding(name: str | None) -> str | None:
    try:
        b"text".decode(name or "utf-8", errors="ignore")
    except LookupError:
        raise ValueError(
            f"{name!r} is no text encoding. Usual ones are utf-8, utf-16, cp1252, cp1250, "
            "mac_roman, gb18030 and shift_jis."
        ) from None
    return name


Encoding = Annotated[
    str | None,
    AfterValidator(_known_encoding),
    Field(description="The encoding of text files that are not UTF-8, such as gb18030."),
]


class Section(BaseModel):
    """A group of settings. An unknown key is an error that suggests the nearest one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _read_as_typed(cls, given: Any) -> Any:
        """Take hyphens for underscores, and a single value for a list of one."""
        if not isinstance(given, dict):
            return given
        values = {}
        for key, value in given.items():
            name = str(key).replace("-", "_")
            if name not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(name, cls.model_fields)}")
            wants_list = get_origin(cls.model_fields[name].annotation) is list
            is_single = isinstance(value, str | int | float | Path) or value is None
            values[name] = [value] if wants_list and is_single else value
        return values

    def files(self) -> dict[str, Path]:
        """The files and folders, by field name. A list's are ``name``, ``name.2`` and so on."""
        return {
            f"{name}.{number}" if number > 1 else name: path
            for name, value in self
            for number, path in enumerate(value if isinstance(value, list) else [value], start=1)
            if isinstance(path, Path)
        }


class BasePredictOptions(Section):
    """How to read new fossils, and what to say of them. Plain fields are options of ``predict``."""

    encoding: Encoding = None


class BaseInputs(Section):
    """The files of a data set, and how to read them.

    A field of type ``Path`` is an input file or folder: it is hashed, and versioned by
    ``paleoml add``. A field of a plain type, or a list of one, is also a command-line option,
    whose help is the field's description.
    """

    columns: dict[str, str] = Field(
        default={}, description="Your own name for any standard column, such as {site: Locality}."
    )

    encoding: Encoding = None

    public: bool = Field(
        default=False,
        description="The sites' exact positions may go to an MLflow server and into archives.",
    )


class BaseSettings(Section):
    """How to train. A study narrows `method` to a ``Literal`` and adds its `grid`."""

    method: str = Field(default="auto", description="The method to save.")
    seed: int = Field(default=0, ge=0, lt=2**31, description="Seed of every random choice.")


class NamingSettings(BaseSettings):
    """The settings of a study that names specimens, with the terms of the promise of ``ok``."""

    ok_level: float = Field(
        default=0.95, ge=0.5, lt=1, description="The share of ok names that must be right."
    )
    unseen_share: float = Field(
        default=0.1, ge=0, le=0.5, description="The share of specimens of classes never seen."
    )
    coverage: float = Field(
        default=0.9, gt=0, lt=1, description="How often the candidates include the true class."
    )
    false_alarm_rate: float = Field(
        default=0.05,
        gt=0,
        lt=1,
        description="The share of known classes' specimens called unknown.",
    )


class Grid(Section):
    """The values to try for one method: every field is a list, and the cells are their product."""

    @model_validator(mode="after")
    def _check_size(self) -> "Grid":
        for name, values in self:
            if not values:
                raise ValueError(f"{name} needs at least one value.")
        size = math.prod(len(values) for _, values in self)
        limits.enforce("The grid", size, limits.GRID_CELLS, "cells", "List fewer values.")
        return self

    def cells(self) -> list[dict[str, Any]]:
        """Every combination of the listed values."""
        axes = dict(self)
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]

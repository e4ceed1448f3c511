"""Read a data set and validate it, which every training must do first."""

from typing import Any

from paleoml.core.configuration import Configuration
from paleoml.core.folders import content_hash
from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.geo.companions import companions
from paleoml.validation.outcome import ValidationReport


def data_hashes(configuration: Configuration) -> dict[str, str]:
    """The SHA-256 of each input, by field name."""
    files = configuration.inputs.files()
    for field, path in files.items():
        if not path.exists():
            raise PaleomlError(f"There is no file or folder {path} ({field}). Check its name.")
    return {field: content_hash(path) for field, path in files.items()} | {
        field + suffix: content_hash(companion)
        for field, path in files.items()
        for suffix, companion in companions(path).items()
    }


def load_data(configuration: Configuration) -> Any:
    """The study's own reading of the input files."""
    return _read(configuration)[0]


def load_and_check(configuration: Configuration) -> tuple[Any, ValidationReport]:
    """The data, and what validation found in it."""
    # Reading comes first: it refuses a wrong or oversized file sooner than hashing would.
    data, lines = _read(configuration)
    from paleoml.validation.engine import run_suite

    report = run_suite(configuration.study.module("inputs.suite").check(data))
    report.data = data_hashes(configuration)
    report.inputs = configuration.portable()["inputs"]
    report.account = lines
    return data, report


def _read(configuration: Configuration) -> tuple[Any, list[str]]:
    with account.reading(configuration.inputs.encoding) as lines:
        return configuration.study.module("inputs.data").load(configuration.inputs), lines

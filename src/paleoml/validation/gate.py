"""Read a data set and validate it, which every training must do first."""

from dataclasses import replace
from typing import Any

from paleoml.core import parallel
from paleoml.core.configuration import Configuration
from paleoml.core.folders import content_hash
from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.geo.companions import companions
from paleoml.validation.outcome import ValidationReport
from paleoml.validation.rules import Checked, Finding

#: Great Expectations takes seconds to import, so a worker does that while the files are read.
SUITE_RUNNER = "paleoml.validation.engine:run_suite"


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
    with account.reading(configuration.inputs.encoding):
        return configuration.study.module("inputs.data").load(configuration.inputs)


def load_and_check(configuration: Configuration) -> tuple[Any, ValidationReport]:
    """The data, and what validation found in it."""
    with parallel.standby(SUITE_RUNNER) as run_suite:
        data, report = read(configuration)
        return data, completed(report, run_suite(suite_of(configuration, data)))


def read(configuration: Configuration) -> tuple[Any, ValidationReport]:
    """The data, and a report of how it was read that has no checks yet."""
    # Reading comes first: it refuses a wrong or oversized file sooner than hashing would.
    with account.reading(configuration.inputs.encoding) as lines:
        data = configuration.study.module("inputs.data").load(configuration.inputs)
    inputs = configuration.portable()["inputs"]
    return data, ValidationReport(data=data_hashes(configuration), inputs=inputs, account=lines)


def suite_of(configuration: Configuration, data: Any) -> list[Checked | Finding]:
    """The study's tables and rules for this data."""
    return list(configuration.study.module("inputs.suite").check(data))


def completed(report: ValidationReport, checked: ValidationReport) -> ValidationReport:
    """The report of reading, with the checks and findings of its suite."""
    return replace(report, checks=checked.checks, findings=checked.findings)

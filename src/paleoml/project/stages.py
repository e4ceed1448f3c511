"""The work of the stages in ``dvc.yaml``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from paleoml.core.configuration import Configuration
from paleoml.core.folders import replacing, replacing_file
from paleoml.errors import PaleomlError
from paleoml.project.layout import Dataset
from paleoml.validation import gate
from paleoml.validation.outcome import ValidationReport
from paleoml.validation.rules import Finding

if TYPE_CHECKING:
    from paleoml.bundle.reading import Bundle


def validate(dataset: Dataset) -> ValidationReport:
    """Validate, and record the outcome even if it is a failure, for the project's report."""
    try:
        _, report = gate.load_and_check(dataset.configuration("inputs"))
    except PaleomlError as error:
        report = ValidationReport(findings=[Finding(dataset.name, str(error), "")])
    _write(dataset.root / dataset.validated, TypeAdapter(ValidationReport).dump_json(report))
    report.require_passed()
    return report


def recorded_validation(dataset: Dataset) -> ValidationReport | None:
    """What the validate stage last found."""
    record = dataset.root / dataset.validated
    if not record.is_file():
        return None
    return TypeAdapter(ValidationReport).validate_json(record.read_bytes())


def features(dataset: Dataset) -> None:
    """Compute and save the features of validated data."""
    from paleoml.bundle import storage
    from paleoml.core.features import compute_features

    configuration = dataset.configuration("inputs", "features")
    data, _ = _validated(dataset, configuration)
    with replacing(dataset.root / dataset.features) as draft:
        storage.save(compute_features(configuration, data), draft)


def train(dataset: Dataset) -> "Bundle":
    """Train on validated data, write the bundle with DVC's metrics and plot, and log it."""
    from paleoml.bundle import storage
    from paleoml.core import pipeline
    from paleoml.io.tables.exports import write_csv
    from paleoml.tracking.logger import bundle_logger

    configuration = dataset.configuration()
    data, validation = _validated(dataset, configuration)
    saved_features = None
    if configuration.features is not None and validation == recorded_validation(dataset):
        # Importing the module is what allows its classes.
        configuration.study.module("features")
        saved_features = storage.load(dataset.root / dataset.features)
    out = dataset.root / dataset.model
    pipeline.import_working_modules(configuration.study)
    with bundle_logger() as log:
        bundle = pipeline.train(configuration, data, validation, out, dataset.name, saved_features)
        log(bundle)
    headline = {name: round(value, 4) for name, value in bundle.manifest.headline().items()}
    _write(dataset.root / dataset.metrics, json.dumps(headline).encode())
    with replacing_file(dataset.root / dataset.plot) as draft:
        write_csv(bundle.trials[["cell", "method", "parameters", "score"]], draft)
    return bundle


def _validated(dataset: Dataset, configuration: Configuration) -> tuple[Any, ValidationReport]:
    """The data, but only if these very files passed validation, read in this very way."""
    report = recorded_validation(dataset)
    if report is None or report.errors or report.data != gate.data_hashes(configuration):
        raise PaleomlError(
            f"{dataset.name} has not passed validation as it is now. Run 'dvc repro'."
        )
    if report.inputs == configuration.portable()["inputs"]:
        return gate.load_data(configuration), report
    # The dvc.yaml of paleoml 0.1 does not validate again after an upgrade.
    data, report = gate.load_and_check(configuration)
    report.require_passed()
    return data, report


def _write(path: Path, content: bytes) -> None:
    with replacing_file(path) as draft:
        draft.write_bytes(content + b"\n")

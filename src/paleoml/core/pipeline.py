"""Validate, compute features and train, for any study."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from paleoml.bundle.reading import Bundle
from paleoml.core import parallel
from paleoml.core.configuration import Configuration
from paleoml.core.features import compute_features
from paleoml.core.fingerprint import training_cache
from paleoml.validation import gate
from paleoml.validation.outcome import ValidationReport


def validated(configuration: Configuration) -> tuple[Any, ValidationReport]:
    """The data to train on, if it passes validation."""
    with parallel.standby(gate.SUITE_RUNNER) as run_suite:
        data, report = gate.read(configuration)
        report = gate.completed(report, _check(configuration, data, report.data, run_suite))
    report.require_passed()
    return data, report


def train(
    configuration: Configuration,
    data: Any,
    validation: ValidationReport,
    out: Path,
    dataset: str | None,
    features: Any = None,
) -> Bundle:
    """Train on data that has passed validation, and write the bundle.

    A study that has features computes them, unless they are given.
    """
    from paleoml.bundle.writing import write_bundle
    from paleoml.modelling.cache import caching

    module = configuration.study.module("train")
    if features is None and configuration.features is not None:
        features = compute_features(configuration, data)
    extra = [] if features is None else [features]
    # Sums must not depend on how many cores this machine has.
    with parallel.single_threaded(), caching(training_cache(configuration, validation.data)):
        result = module.train(data, configuration.settings, *extra)
        return write_bundle(result, configuration, validation, out, dataset)


def _check(
    configuration: Configuration,
    data: Any,
    hashes: dict[str, str],
    run_suite: Callable[[Any], ValidationReport],
) -> ValidationReport:
    """Run the suite, unless this very code has already run it on these very files."""
    folder, adapter = training_cache(configuration, hashes), TypeAdapter(ValidationReport)
    record = folder / "validation.json" if folder else None
    if record is not None:
        with suppress(OSError, ValueError):
            return adapter.validate_json(record.read_bytes())
    suite = gate.suite_of(configuration, data)
    # These are imported while the worker is still importing Great Expectations.
    for name in ("train", "outputs.figures"):
        configuration.study.module(name)
    report = run_suite(suite)
    if record is not None:
        with suppress(OSError):
            record.write_bytes(adapter.dump_json(report))
    return report

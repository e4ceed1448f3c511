"""Validate, compute features and train, for any study."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from paleoml.bundle.reading import Bundle, require_replaceable
from paleoml.core import parallel
from paleoml.core.configuration import Configuration
from paleoml.core.features import compute_features
from paleoml.core.fingerprint import training_cache
from paleoml.core.study import Study
from paleoml.tracking.logger import bundle_logger
from paleoml.validation import gate
from paleoml.validation.outcome import ValidationReport


def train_on_files(
    configuration: Configuration, out: Path, dataset: str | None, *, track: bool
) -> Bundle:
    """Go from the input files to a bundle, and log it.

    Imports are much of a small training, so they are ordered to keep two cores busy.
    """
    require_replaceable(out)
    with ExitStack() as logging:
        with parallel.standby(gate.SUITE_RUNNER) as run_suite:
            data, report = gate.read(configuration)
            import_working_modules(configuration.study)
            log = logging.enter_context(bundle_logger()) if track else None
            report = gate.completed(report, _check(configuration, data, report.data, run_suite))
        report.require_passed()
        bundle = train(configuration, data, report, out, dataset)
        if log:
            log(bundle)
    return bundle


def import_working_modules(study: Study) -> None:
    """Import what training and logging need, so that workers that are copied later have it."""
    for name in ("train", "predict", "outputs.figures"):
        study.module(name)
    import_module("paleoml.bundle.writing")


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
    report = run_suite(gate.suite_of(configuration, data))
    if record is not None:
        with suppress(OSError):
            record.write_bytes(adapter.dump_json(report))
    return report

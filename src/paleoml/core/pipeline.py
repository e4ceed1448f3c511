"""Validate, compute features and train, for any study."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from paleoml.bundle.reading import Bundle, require_replaceable
from paleoml.core import parallel
from paleoml.core.configuration import Configuration
from paleoml.core.features import compute_features
from paleoml.core.fingerprint import training_cache
from paleoml.modelling.cache import caching
from paleoml.validation import gate
from paleoml.validation.outcome import ValidationReport


def train(
    configuration: Configuration, out: Path, dataset: str | None = None, preload: Sequence[str] = ()
) -> Bundle:
    """Go from the input files to a bundle. `preload` names modules that the caller needs next."""
    require_replaceable(out)
    data, validation = gate.read(configuration)
    validation = gate.completed(validation, _check(configuration, data, validation.data, preload))
    validation.require_passed()
    features = compute_features(configuration, data) if configuration.features else None
    return train_validated(configuration, data, validation, features, out, dataset)


def train_validated(
    configuration: Configuration,
    data: Any,
    validation: ValidationReport,
    features: Any,
    out: Path,
    dataset: str | None,
) -> Bundle:
    """Train on data that has passed validation, and write the bundle."""
    from paleoml.bundle.writing import write_bundle

    module = configuration.study.module("train")
    extra = [] if features is None else [features]
    # Sums must not depend on how many cores this machine has.
    with parallel.single_threaded(), caching(training_cache(configuration, validation.data)):
        result = module.train(data, configuration.settings, *extra)
        return write_bundle(result, configuration, validation, out, dataset)


def _check(
    configuration: Configuration, data: Any, hashes: dict[str, str], preload: Sequence[str]
) -> ValidationReport:
    """Run the suite, unless this very code has already run it on these very files."""
    folder, adapter = training_cache(configuration, hashes), TypeAdapter(ValidationReport)
    record = folder / "validation.json" if folder else None
    if record is not None:
        with suppress(OSError, ValueError):
            return adapter.validate_json(record.read_bytes())
    check = partial(gate.run_suite, gate.suite_of(configuration, data))
    if "great_expectations" in sys.modules:
        report = check()
    else:
        # A worker imports Great Expectations while this process imports what comes after it.
        study = configuration.study
        with parallel.meanwhile(check) as outcome:
            for name in ("train", "outputs.figures"):
                study.module(name)
            for name in preload:
                import_module(name)
            report = outcome()
    if record is not None:
        with suppress(OSError):
            record.write_bytes(adapter.dump_json(report))
    return report

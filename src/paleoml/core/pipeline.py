"""Validate, compute features and train, for any study."""

from pathlib import Path
from typing import Any

from paleoml.bundle.reading import Bundle, require_replaceable
from paleoml.core import parallel
from paleoml.core.configuration import Configuration
from paleoml.core.features import compute_features
from paleoml.core.fingerprint import cell_cache
from paleoml.modelling.cache import caching
from paleoml.validation.gate import load_and_check
from paleoml.validation.outcome import ValidationReport


def train(configuration: Configuration, out: Path, dataset: str | None = None) -> Bundle:
    """Go from the input files to a bundle."""
    require_replaceable(out)
    data, validation = load_and_check(configuration)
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

    workflow = configuration.study.module("train")
    extra = [] if features is None else [features]
    # Sums must not depend on how many cores this machine has.
    with parallel.single_threaded(), caching(cell_cache(configuration, validation.data)):
        result = workflow.train(data, configuration.settings, *extra)
        return write_bundle(result, configuration, validation, out, dataset)

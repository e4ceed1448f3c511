"""The features step, for the studies that have one."""

from typing import Any

from paleoml.core import parallel
from paleoml.core.configuration import Configuration
from paleoml.core.places import cache_folder


def compute_features(configuration: Configuration, data: Any) -> Any:
    """The study's features, reusing whatever its cache already holds."""
    module = configuration.study.module("features")
    with parallel.single_threaded():
        return module.compute(data, configuration.features, cache_folder(configuration.study.name))

"""Machine learning for palaeontology.

The functions here do what the commands of the same names do. They load their libraries when
first used, so importing the package is instant.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from paleoml.errors import PaleomlError

if TYPE_CHECKING:
    from paleoml.api import evaluate, example, load, predict, score_estimator, train, validate
    from paleoml.bundle.reading import Bundle
    from paleoml.lab import archive, choose, compare, compare_runs, diff, sync

__version__ = "0.2.0"

__all__ = [
    "Bundle",
    "PaleomlError",
    "archive",
    "choose",
    "compare",
    "compare_runs",
    "diff",
    "evaluate",
    "example",
    "load",
    "predict",
    "score_estimator",
    "sync",
    "train",
    "validate",
]

# These libraries report usage to their makers unless told not to.
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in ("api", "lab", "bundle.reading"):
            if hasattr(module := import_module(f"paleoml.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'paleoml' has no attribute {name!r}")

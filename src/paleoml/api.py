"""The public functions. Each imports what it needs, so that none pays for the others."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from paleoml.bundle.reading import Bundle
    from paleoml.core.results import Prediction
    from paleoml.validation.outcome import ValidationReport

Place = Path | str


def train(
    study: str,
    *,
    out: Place,
    name: str | None = None,
    config: Place | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    method: str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    track: bool = True,
    **inputs: Any,
) -> "Bundle":
    """Validate a data set, train on it, write a bundle and log it to MLflow.

    Parameters
    ----------
    study
        ``climate``, ``distribution``, ``prospecting``, ``shape`` or ``taxonomy``.
    out
        The bundle's folder: new, empty, or an older bundle.
    name
        The data set's name in MLflow. By default it is the folder's.
    config
        A YAML file or a dictionary, laid out like a data set's entry in ``params.yaml``.
    settings
        Values by dotted key, such as ``{"grid.wmf.alpha": [5, 10]}``.
    method, seed
        Short for the settings of those names.
    jobs, scheduler
        The number of local workers (all cores by default), or a Dask scheduler's address.
    track
        Whether to log to MLflow. A store that fails loses no training.
    **inputs
        The study's files and columns, named as on the command line.
    """
    from paleoml.core.configuration import configure

    named = {"method": method, "seed": seed}
    changes = dict(settings or {}) | {key: got for key, got in named.items() if got is not None}
    configuration = configure(study, config, changes, inputs)

    from paleoml.core import parallel, pipeline

    with parallel.workers(jobs, scheduler):
        bundle = pipeline.train(configuration, Path(out), name)
    if track:
        from paleoml.tracking.runs import log_or_warn

        log_or_warn(bundle)
    return bundle


def validate(
    study: str,
    *,
    config: Place | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    **inputs: Any,
) -> "ValidationReport":
    """Check a data set as `train` would. Anything that would stop training is raised."""
    from paleoml.core.configuration import configure
    from paleoml.validation.gate import load_and_check

    _, report = load_and_check(configure(study, config, settings, inputs))
    report.require_passed()
    return report


def load(folder: Place) -> "Bundle":
    """Open a bundle."""
    from paleoml.bundle.reading import Bundle

    return Bundle(folder)


def predict(
    bundle: "Bundle | Place", source: Place, out: Place | None = None, **options: Any
) -> "Prediction":
    """Answer for the fossils or the image in `source`.

    The answers are in the result's ``table``, and are written to `out` if it is given. An image
    has no table, so it needs `out`.
    """
    from paleoml.core import predicting

    opened = load(bundle) if isinstance(bundle, Path | str) else bundle
    return predicting.predict(opened, Path(source), Path(out) if out else None, options)


def example(name: str, folder: Place) -> Path:
    """Write a simulated or published data set's input files into a new or empty folder."""
    from paleoml.core.folders import require_empty
    from paleoml.datasets.fetching import write_dataset

    require_empty(Path(folder))
    write_dataset(name, Path(folder))
    return Path(folder)


def sync(*bundles: Place) -> int:
    """Log bundles (by default, the project's) to the MLflow store, and count the new ones."""
    from paleoml.project.layout import Project
    from paleoml.tracking.runs import log_bundles

    folders = bundles or Project.find().bundle_folders()
    return log_bundles([load(folder) for folder in folders])


def compare(study: str | None = None, dataset: str | None = None) -> "pd.DataFrame":
    """The tracked runs' methods, ranked by their skill over the baseline."""
    from paleoml.tracking.comparison import ranking
    from paleoml.tracking.history import finished_runs

    return ranking(finished_runs(study, dataset))

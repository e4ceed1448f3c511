"""The public functions that work on any files. Each imports only what it needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from paleoml.bundle.reading import Bundle
    from paleoml.core.answers import Evaluation, Prediction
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
        The study's files and columns, named as on the command line. A DataFrame may stand
        for any table.

    Examples
    --------
    >>> import pandas as pd, paleoml
    >>> folder = paleoml.example("simulated-distribution", "demo")
    >>> finds = pd.read_csv(folder / "occurrences.csv")
    >>> bundle = paleoml.train(
    ...     "distribution", occurrences=finds, method="item-item", out="model", track=False,
    ...     settings={"grid.wmf": {"alpha": 5, "factors": 5, "regularization": 10}},
    ... )
    >>> bundle.metrics["score"] > bundle.metrics["baseline"]
    True
    """
    from paleoml.core import ownership, pipeline
    from paleoml.core.configuration import configure

    with _working(inputs, jobs, scheduler) as files:
        configuration = configure(study, config, _with_named(settings, method, seed), files)
        # Logging reads the bundle, so the folder is held until that is done too.
        with ownership.sole_writer(Path(out)):
            return pipeline.train_on_files(configuration, Path(out), name, track=track)


def validate(
    study: str,
    *,
    config: Place | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    method: str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **inputs: Any,
) -> "ValidationReport":
    """Check a data set as `train` would, given the same arguments.

    Anything that would stop training is raised. The report's ``account`` says how the files were
    read, and its ``warnings`` what deserves a look.
    """
    from paleoml.core.configuration import configure
    from paleoml.validation.gate import load_and_check

    with _working(inputs, jobs, scheduler) as files:
        changes = _with_named(settings, method, seed)
        _, report = load_and_check(configure(study, config, changes, files))
    report.require_passed()
    return report


def load(folder: Place) -> "Bundle":
    """Open a bundle."""
    from paleoml.bundle.reading import Bundle

    return Bundle(folder)


def predict(
    bundle: "Bundle | Place",
    source: "Place | pd.DataFrame",
    out: Place | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> "Prediction":
    """Answer for the fossils or the image in `source`.

    Parameters
    ----------
    bundle
        A bundle, or its folder.
    source
        A file, a folder or a DataFrame.
    out
        Where to write the answers. An image has no table of answers, so it needs this.
    jobs, scheduler
        As for `train`.
    **options
        The study's options, named as on the command line.

    Returns
    -------
    Prediction
        Its ``table`` has the answers, and its ``account`` says how the input was read.
    """
    from paleoml.core import predicting

    with _working(options | {"input": source}, jobs, scheduler) as files:
        path = Path(files.pop("input"))
        return predicting.predict(_opened(bundle), path, Path(out) if out else None, files)


def evaluate(
    bundle: "Bundle | Place",
    source: "Place | pd.DataFrame",
    truth: "Place | pd.DataFrame | None" = None,
    out: Place | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    track: bool = True,
    **options: Any,
) -> "Evaluation":
    """Score a saved model on new data whose true answers are known.

    Parameters
    ----------
    bundle, source, jobs, scheduler, **options
        As for `predict`.
    truth
        The true answers, where `source` does not hold them.
    out
        A folder for the metrics, the answers, the mistakes and a report.
    track
        Whether to log what is written to `out` as a run, linked to the model's.

    Returns
    -------
    Evaluation
        Its ``metrics`` have 95% intervals, and ``promise`` says how the promise of ``ok`` held.
    """
    from paleoml.core import evaluating
    from paleoml.tracking.logger import evaluation_logger

    opened, folder = _opened(bundle), Path(out) if out else None
    with _working(options | {"input": source, "truth": truth}, jobs, scheduler) as files:
        path, known = Path(files.pop("input")), files.pop("truth")
        with evaluation_logger() if track and folder else nullcontext() as log:
            evaluation = evaluating.evaluate(
                opened, path, Path(known) if known else None, folder, files
            )
            if log:
                log(opened.folder, folder)
    return evaluation


def score_estimator(
    bundle: "Bundle | Place",
    estimator: Any,
    X: "pd.DataFrame",
    y: "pd.Series",
    *,
    name: str | None = None,
    scoring: Any = None,
    track: bool = True,
) -> "pd.DataFrame":
    """Score your own scikit-learn estimator on the very folds that scored a bundle.

    Parameters
    ----------
    X, y
        Your features and answers, indexed by the ids in ``bundle.folds``.
    name
        What `compare` calls it. By default it is the name of its class.
    scoring
        A ``function(estimator, X, y)``, where the bundle's measure is neither accuracy nor R².
    track
        Whether to log the scores, so that they appear in `compare`.

    Returns
    -------
    pandas.DataFrame
        The bundle's ``scores``, with yours as the last row.
    """
    import pandas as pd

    from paleoml.modelling.own_estimator import fold_scores

    opened, name = _opened(bundle), name or type(estimator).__name__
    folds = pd.Series(fold_scores(estimator, X, y, opened.folds, opened.manifest.metric, scoring))
    if track:
        from paleoml.tracking.additions import log_estimator
        from paleoml.tracking.logger import only_warning

        with only_warning():
            log_estimator(opened, name, folds.tolist(), estimator.get_params(deep=False))
    scores = opened.scores
    scores.loc[len(scores)] = [name, "own", folds.mean(), folds.std()]
    return scores


def example(name: str, folder: Place) -> Path:
    """Write a simulated or published data set's input files into a new or empty folder."""
    from paleoml.core.folders import require_empty
    from paleoml.datasets.fetching import write_dataset

    require_empty(Path(folder))
    write_dataset(name, Path(folder))
    return Path(folder)


@contextmanager
def _working(
    values: Mapping[str, Any], jobs: int | None, scheduler: str | None
) -> Iterator[dict[str, Any]]:
    """Start the workers, and yield `values` with a file for each DataFrame."""
    from paleoml.core import frames, memory, parallel

    with memory.tuned(), frames.as_files(values) as files, parallel.workers(jobs, scheduler):
        yield files


def _with_named(
    settings: Mapping[str, Any] | None, method: str | None, seed: int | None
) -> dict[str, Any]:
    named = {"method": method, "seed": seed}
    return dict(settings or {}) | {key: got for key, got in named.items() if got is not None}


def _opened(bundle: "Bundle | Place") -> "Bundle":
    return load(bundle) if isinstance(bundle, Path | str) else bundle

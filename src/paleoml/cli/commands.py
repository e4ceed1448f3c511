"""What each command does, and what it says afterwards."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paleoml import api
from paleoml.errors import PaleomlError, listed

if TYPE_CHECKING:
    from paleoml.bundle.reading import Bundle
    from paleoml.validation.outcome import ValidationReport


def train(arguments: Namespace) -> None:
    """Train on any files."""
    bundle = api.train(
        arguments.study,
        out=arguments.out,
        name=arguments.name,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        track=not arguments.no_track,
        **_configuration(arguments),
    )
    _say_each("Read", bundle.manifest.validation.account)
    _say_each("Warning", bundle.manifest.validation.warnings)
    _say_each("Note", bundle.manifest.notes)
    _say_trained(bundle)


def validate(arguments: Namespace) -> None:
    """Check any files."""
    from paleoml.core.parallel import workers

    with workers(arguments.jobs, arguments.scheduler):
        report = api.validate(arguments.study, **_configuration(arguments))
    _say_each("Read", report.account)
    _say_each("Warning", report.warnings)
    print(f"{_passed(report)} Nothing was written.")


def predict(arguments: Namespace) -> None:
    """Predict from a bundle."""
    from paleoml.cli.options import given_inputs
    from paleoml.core.parallel import workers

    with workers(arguments.jobs, arguments.scheduler):
        prediction = api.predict(
            arguments.bundle, arguments.source, arguments.out, **given_inputs(arguments)
        )
    _say_each("Read", prediction.account)
    _say_each("Note", prediction.notes)
    table, tally = prediction.table, ""
    if table is not None and "status" in table:
        counts = table["status"].value_counts()
        tally = ": " + ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    print(f"Wrote {arguments.out}{tally}.")


def example(arguments: Namespace) -> None:
    """Write an example data set."""
    folder = api.example(arguments.name, arguments.folder)
    print(
        f"Wrote {arguments.name} to {folder}: {listed(sorted(p.name for p in folder.iterdir()))}."
    )


def init(arguments: Namespace) -> None:
    """Make a project."""
    from paleoml.project.creation import create_project

    create_project(arguments.folder)
    print(f"Wrote a project in {arguments.folder}. Go there, then see 'paleoml add --help'.")


def add(arguments: Namespace) -> None:
    """Bring a user's files into the project."""
    from paleoml.project.adding import add_dataset

    given = _configuration(arguments)
    config, settings = given.pop("config"), given.pop("settings")
    dataset, report = add_dataset(arguments.study, arguments.name, config, settings, given)
    _say_each("Warning", report.warnings)
    print(f"{_passed(report)} Wrote {dataset.raw} and its entry in params.yaml.")
    print("Train on it with 'dvc repro' or 'paleoml run'.")


def run(arguments: Namespace) -> None:
    """Run the pipeline."""
    from paleoml.project.running import run_pipeline

    run_pipeline(arguments.datasets)


def report(arguments: Namespace) -> None:
    """Write the project's report."""
    from paleoml.project.layout import Project
    from paleoml.project.overview import write_overview

    print(f"Wrote {write_overview(Project.find())}")


def compare(arguments: Namespace) -> None:
    """Rank the tracked runs."""
    from paleoml.core.places import home
    from paleoml.report.comparing import write_comparison
    from paleoml.tracking import comparison
    from paleoml.tracking.history import finished_runs

    runs = finished_runs(arguments.study, arguments.dataset)
    print(comparison.as_text(runs))
    written = write_comparison(runs, arguments.out or home() / "reports")
    print(f"Wrote {' and '.join(map(str, written))}")


def sync(arguments: Namespace) -> None:
    """Fill the MLflow store from bundles."""
    from paleoml.tracking.store import store_name

    print(f"New runs written to {store_name()}: {api.sync(*arguments.bundles)}.")


def remote(arguments: Namespace) -> None:
    """Set the project's DVC remote."""
    from paleoml.project.remotes import set_remote

    address = set_remote(arguments.address, arguments.endpoint)
    print(f"Wrote the remote {address} to .dvc/config. Share with 'dvc push'.")


def ui(arguments: Namespace) -> None:
    """Serve MLflow's pages."""
    from paleoml.tracking.ui import serve

    serve(arguments.port, open_browser=not arguments.no_browser)


def stage(arguments: Namespace) -> None:
    """Run one stage of the pipeline."""
    if arguments.stage == "report":
        report(arguments)
        return
    if arguments.stage == "data":
        from paleoml.datasets.fetching import write_dataset

        folder = Path("data/raw", arguments.study, arguments.dataset)
        write_dataset(arguments.dataset, folder)
        print(f"Wrote {folder}")
        return
    from paleoml.project import stages
    from paleoml.project.layout import Project

    dataset = Project.find().dataset(arguments.study, arguments.dataset)
    match arguments.stage:
        case "validate":
            print(f"{dataset.name}: {_passed(stages.validate(dataset))} Wrote {dataset.validated}")
        case "features":
            stages.features(dataset)
            print(f"Wrote {dataset.features}")
        case "train":
            from paleoml.tracking.runs import log_or_warn

            bundle = stages.train(dataset)
            log_or_warn(bundle)
            _say_trained(bundle)


def _configuration(arguments: Namespace) -> dict[str, Any]:
    from paleoml.cli.options import given_inputs
    from paleoml.core.configuration import parse_yaml

    settings = {}
    for assignment in arguments.set:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise PaleomlError(f"--set {assignment} has no value. Write it as KEY=VALUE.")
        settings[key.strip()] = parse_yaml(value, f"The value in --set {assignment}")
    named = {"method": arguments.method, "seed": arguments.seed}
    settings |= {key: value for key, value in named.items() if value is not None}
    return {"config": arguments.config, "settings": settings, **given_inputs(arguments)}


def _passed(report: "ValidationReport") -> str:
    counts = f"expectations: {len(report.checks)}, warnings: {len(report.warnings)}"
    return f"The data passed validation ({counts})."


def _say_each(kind: str, items: Iterable[object]) -> None:
    for item in items:
        print(f"{kind}: {item}")


def _say_trained(bundle: "Bundle") -> None:
    from paleoml.report.wording import metric_label, score_text

    manifest = bundle.manifest
    simulated = " on simulated data" if manifest.simulated else ""
    print(f"{bundle.name}: saved {manifest.method}.")
    print(f"  Held-out {metric_label(manifest.metric)}{simulated} (mean ± SD over folds):")
    for score in (
        manifest.score_of("saved"),
        manifest.best_published(),
        manifest.score_of("baseline"),
    ):
        if score is not None:
            print(f"    {score_text(score)}  {score.method} ({score.role})")
    print(f"Wrote {bundle.folder}; its report is {bundle.folder / 'report.html'}")


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    command.__name__: command
    for command in (
        *(train, validate, predict, example),
        *(init, add, run, report, compare, sync, remote, ui, stage),
    )
}

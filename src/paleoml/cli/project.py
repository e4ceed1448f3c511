"""The commands that work on a project and its tracked runs."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from paleoml.cli.options import add_study_command, given_configuration
from paleoml.cli.parser import Parser
from paleoml.cli.saying import passed_text, say_each, say_read, say_trained
from paleoml.core.study import STUDIES
from paleoml.errors import PaleomlError, listed

if TYPE_CHECKING:
    from paleoml.project.layout import Dataset

_RUN = "A model or run as 'paleoml compare' shows it, an experiment, or a Git revision."


def add_to(parser: Parser, words: Sequence[str]) -> None:
    """Add the commands and their options."""
    purpose = "version files with DVC and enter them in params.yaml"
    if options := add_study_command(parser, words, add, purpose, "my-data {}"):
        options.add_argument("name", metavar="NAME", help="The data set's name in the project.")

    options = parser.command(init, "make a DVC project for your own data", "init my-project")
    options.add_argument("folder", type=Path, help="A new folder, or one with no project in it.")

    options = parser.command(run, "run the pipeline on every data set that can be had", "run")
    options.add_argument("datasets", nargs="*", metavar="NAME", help="Only these data sets.")

    parser.command(report, "write the project's report from its bundles", "report")

    purpose = "rank the tracked runs, or compare two of them fold by fold"
    options = parser.command(compare, purpose, "compare HEAD~1 HEAD --dataset leaves")
    options.add_argument(
        "runs", nargs="*", metavar="RUN", help=f"{_RUN} Or a bundle's folder. May end in :METHOD."
    )
    options.add_argument("--study", choices=list(STUDIES), help="Only this study's runs.")
    options.add_argument("--dataset", metavar="NAME", help="Only this data set's runs.")
    options.add_argument(
        "--out", type=Path, metavar="DIR", help="Where to write the CSV and the page (reports)."
    )

    purpose = "show what changed in the data, the settings and the scores"
    options = parser.command(diff, purpose, "diff HEAD~1")
    options.add_argument("old", nargs="?", default="HEAD", metavar="REVISION", help="From (HEAD).")
    options.add_argument("new", nargs="?", metavar="REVISION", help="To (the files as they are).")

    options = parser.command(choose, "make a run the lab's model", "choose taxonomy leaves")
    options.add_argument("study", choices=list(STUDIES), metavar="STUDY")
    options.add_argument("name", metavar="NAME", help="The data set.")
    options.add_argument(
        "run", nargs="?", metavar="RUN", help=f"{_RUN} By default, the bundle in models/."
    )

    options = parser.command(archive, "write what a reviewer needs", "archive --out review.zip")
    options.add_argument("--out", type=Path, required=True, metavar="F", help="The zip to write.")

    parser.command(resolve, "settle a merge's conflicts in dvc.lock and params.yaml", "resolve")

    options = parser.command(sync, "log bundles that the MLflow store does not have yet", "sync")
    options.add_argument(
        "bundles", nargs="*", type=Path, metavar="DIR", help="By default, all of the project's."
    )
    options.add_argument(
        "--all", action="store_true", help="Also those of every commit and pulled experiment."
    )

    options = parser.command(
        remote, "set where DVC shares data and models", "remote s3://lab/fossils"
    )
    options.add_argument("address", help="A folder or URL. Any credentials in it stay out of Git.")
    options.add_argument("--endpoint", metavar="URL", help="An S3 server other than Amazon's.")

    options = parser.command(
        ui, "open MLflow in the browser, on this machine only", "ui --port 5001"
    )
    options.add_argument("--port", type=int, default=5000, help="The port on 127.0.0.1 (5000).")
    options.add_argument("--no-browser", action="store_true", help="Only print the address.")

    options = parser.command(
        stage, "run one stage, as dvc.yaml does", "stage train climate turkana"
    )
    options.add_argument(
        "stage", choices=["check", "data", "validate", "features", "train", "report"]
    )
    options.add_argument("study", nargs="?", default="")
    options.add_argument("dataset", nargs="?", default="")


def init(arguments: Namespace) -> None:
    """Make a project."""
    from paleoml.project.creation import create_project

    create_project(arguments.folder)
    print(f"Wrote a project in {arguments.folder}. Go there, then see 'paleoml add --help'.")


def add(arguments: Namespace) -> None:
    """Bring a user's files into the project."""
    from paleoml.project.adding import add_dataset

    given = given_configuration(arguments)
    config, settings = given.pop("config"), given.pop("settings")
    dataset, report = add_dataset(arguments.study, arguments.name, config, settings, given)
    say_read(report)
    print(f"{passed_text(report)} Wrote {dataset.raw} and its entry in params.yaml.")
    print("Train on it with 'dvc repro' or 'paleoml run'.")


def run(arguments: Namespace) -> None:
    """Run the pipeline."""
    from paleoml.cli.main import main
    from paleoml.project.running import run_pipeline

    run_pipeline(arguments.datasets, main)


def report(arguments: Namespace) -> None:
    """Write the project's report."""
    from paleoml.project.layout import Project
    from paleoml.project.overview import write_overview

    print(f"Wrote {write_overview(Project.find())}")


def compare(arguments: Namespace) -> None:
    """Rank the tracked runs, or compare two."""
    if len(arguments.runs) not in (0, 2):
        raise PaleomlError("Name two runs to compare, or none to rank them all.")
    if arguments.runs:
        from paleoml.tracking.pairing import compare_pair

        first, second = arguments.runs
        print(compare_pair(first, second, arguments.study, arguments.dataset))
        return
    from paleoml.core.places import home
    from paleoml.report.comparing import write_comparison
    from paleoml.tracking import comparison
    from paleoml.tracking.history import finished_runs

    runs = finished_runs(arguments.study, arguments.dataset)
    print(comparison.as_text(runs))
    written = write_comparison(runs, arguments.out or home() / "reports")
    print(f"Wrote {' and '.join(map(str, written))}")


def diff(arguments: Namespace) -> None:
    """Show what changed between two revisions."""
    from paleoml.project.changes import changes_between
    from paleoml.project.layout import Project

    lines = changes_between(Project.find(), arguments.old, arguments.new)
    print("\n".join(lines) or "No data, settings or scores changed.")


def choose(arguments: Namespace) -> None:
    """Record the lab's model."""
    from paleoml.project import syncing
    from paleoml.project.layout import Project
    from paleoml.tracking.registry import ALIAS, model_name

    choice = syncing.choose(Project.find(), arguments.study, arguments.name, arguments.run)
    print(f"{model_name(choice.study, choice.dataset)}@{ALIAS} is now model {choice.bundle[:12]}.")
    print(f"Wrote {choice.path}. Commit it, so that your colleagues get the choice.")


def archive(arguments: Namespace) -> None:
    """Write a zip for a reviewer."""
    from paleoml.project.archiving import write_archive
    from paleoml.project.layout import Project

    archived = write_archive(Project.find(), arguments.out)
    if archived.untrained:
        print(f"Left out, as they have no model: {listed(archived.untrained)}.")
    if archived.withheld:
        print(
            f"Withheld, as they may hold exact localities: {listed(archived.withheld)}. A reviewer "
            "needs them to rerun their data sets. Send them separately, or put 'public: true' "
            "under the data set's inputs in params.yaml and run it again."
        )
    print(f"Wrote {arguments.out}, with {listed(archived.bundles)}.")


def resolve(arguments: Namespace) -> None:
    """Settle a merge's conflicts."""
    from paleoml.project.layout import Project
    from paleoml.project.merging import resolve_conflicts

    print(*resolve_conflicts(Project.find().root), "Now run 'paleoml run', and commit.")


def sync(arguments: Namespace) -> None:
    """Fill the MLflow store from bundles."""
    from paleoml.project import syncing
    from paleoml.tracking.store import store_name

    synced = syncing.sync(arguments.bundles, everything=arguments.all)
    say_each("Missing", synced.missing)
    print(f"New runs written to {store_name()}: {synced.new}.")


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
    if arguments.stage == "data":
        from paleoml.datasets.fetching import write_dataset

        folder = Path("data/raw", arguments.study, arguments.dataset)
        write_dataset(arguments.dataset, folder)
        print(f"Wrote {folder}")
        return
    from paleoml.project.layout import Project

    project = Project.find()
    if arguments.stage == "check":
        from paleoml.project.guards import check

        say_each("Upgrade", check(project))
    elif arguments.stage == "report":
        from paleoml.project.graph import UPGRADED, upgrade_pipeline

        if upgrade_pipeline(project.root):
            print(UPGRADED)
        report(arguments)
    else:
        _dataset_stage(arguments.stage, project.dataset(arguments.study, arguments.dataset))


def _dataset_stage(name: str, dataset: "Dataset") -> None:
    from paleoml.project import stages

    match name:
        case "validate":
            validation = stages.validate(dataset)
            say_read(validation)
            print(f"{dataset.name}: {passed_text(validation)} Wrote {dataset.validated}")
        case "features":
            stages.features(dataset)
            print(f"Wrote {dataset.features}")
        case "train":
            say_trained(stages.train(dataset))

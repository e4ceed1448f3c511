"""The commands that work on a project and its tracked runs."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from paleoml import api
from paleoml.cli.options import add_study_command, given_configuration
from paleoml.cli.parser import Parser
from paleoml.cli.saying import passed_text, say_read, say_trained
from paleoml.core.study import STUDIES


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

    options = parser.command(compare, "rank the tracked runs", "compare --study climate")
    options.add_argument("--study", choices=list(STUDIES), help="Only this study's runs.")
    options.add_argument("--dataset", metavar="NAME", help="Only this data set's runs.")
    options.add_argument(
        "--out", type=Path, metavar="DIR", help="Where to write the CSV and the page (reports)."
    )

    options = parser.command(sync, "log bundles that the MLflow store does not have yet", "sync")
    options.add_argument(
        "bundles", nargs="*", type=Path, metavar="DIR", help="By default, all of the project's."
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
    options.add_argument("stage", choices=["data", "validate", "features", "train", "report"])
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
            print(
                f"{dataset.name}: {passed_text(stages.validate(dataset))} Wrote {dataset.validated}"
            )
        case "features":
            stages.features(dataset)
            print(f"Wrote {dataset.features}")
        case "train":
            from paleoml.tracking.runs import log_or_warn

            bundle = stages.train(dataset)
            log_or_warn(bundle)
            say_trained(bundle)

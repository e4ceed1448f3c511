"""The commands that work on any files, with no project."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from paleoml import api
from paleoml.cli.options import (
    add_predict_options,
    add_study_command,
    add_worker_options,
    given_configuration,
    given_inputs,
)
from paleoml.cli.parser import Parser
from paleoml.cli.saying import passed_text, say_each, say_read, say_trained
from paleoml.errors import listed


def add_to(parser: Parser, words: Sequence[str]) -> None:
    """Add the commands and their options."""
    purpose = "validate files, train on them and write a bundle"
    if options := add_study_command(parser, words, train, purpose, "{} --out model"):
        add_worker_options(options)
        options.add_argument("--out", type=Path, required=True, metavar="DIR", help="The bundle.")
        options.add_argument("--name", help="The data set's name in MLflow (the folder's).")
        options.add_argument("--no-track", action="store_true", help="Do not log to MLflow.")

    if options := add_study_command(parser, words, validate, "check files without training", "{}"):
        add_worker_options(options)

    options = parser.command(
        predict, "answer for new fossils or a new image", "predict model new.csv --out answers.csv"
    )
    options.add_argument(
        "--out", type=Path, required=True, metavar="F", help="A .csv, .tsv, .xlsx, .html or .tif."
    )
    if list(words[:1]) == ["predict"]:
        add_predict_options(options)

    options = parser.command(
        evaluate,
        "score a saved model on new data whose true answers are known",
        "evaluate model identified.csv --out test",
    )
    options.add_argument("--truth", type=Path, metavar="F", help="The answers, if not in INPUT.")
    options.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="The results.")
    options.add_argument("--no-track", action="store_true", help="Do not log to MLflow.")
    if list(words[:1]) == ["evaluate"]:
        add_predict_options(options)

    options = parser.command(
        example, "write a simulated or published data set", "example simulated-taxonomy demo"
    )
    options.add_argument("name", help="simulated-STUDY, or a published set such as turkana.")
    options.add_argument("folder", type=Path, help="A new or empty folder.")


def train(arguments: Namespace) -> None:
    """Train on any files."""
    bundle = api.train(
        arguments.study,
        out=arguments.out,
        name=arguments.name,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        track=not arguments.no_track,
        **given_configuration(arguments),
    )
    say_read(bundle.manifest.validation)
    say_each("Note", bundle.manifest.notes)
    say_trained(bundle)


def validate(arguments: Namespace) -> None:
    """Check any files."""
    report = api.validate(
        arguments.study,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        **given_configuration(arguments),
    )
    say_read(report)
    print(f"{passed_text(report)} Nothing was written.")


def predict(arguments: Namespace) -> None:
    """Predict from a bundle."""
    prediction = api.predict(
        arguments.bundle,
        arguments.source,
        arguments.out,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        **given_inputs(arguments),
    )
    say_each("Read", prediction.account)
    say_each("Note", prediction.notes)
    say_each("Warning", [prediction.warning] if prediction.warning else [])
    tally = prediction.tally()
    print(f"Wrote {arguments.out}{': ' + tally if tally else ''}.")


def evaluate(arguments: Namespace) -> None:
    """Score a bundle on new data."""
    evaluation = api.evaluate(
        arguments.bundle,
        arguments.source,
        arguments.truth,
        arguments.out,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        track=not arguments.no_track,
        **given_inputs(arguments),
    )
    say_each("Read", evaluation.account)
    say_each("Note", evaluation.notes)
    say_each("Warning", evaluation.warnings)
    print(evaluation.summary())
    print(f"Wrote {arguments.out}; its report is {arguments.out / 'report.html'}")


def example(arguments: Namespace) -> None:
    """Write an example data set."""
    folder = api.example(arguments.name, arguments.folder)
    print(
        f"Wrote {arguments.name} to {folder}: {listed(sorted(p.name for p in folder.iterdir()))}."
    )

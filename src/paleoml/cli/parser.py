"""The commands and their options. Nothing here imports a scientific library."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

from paleoml.core.study import STUDIES, Study
from paleoml.errors import suggestion


class Parser(argparse.ArgumentParser):
    """A parser that answers a mistyped option with the nearest real one."""

    def __init__(self, **details: Any) -> None:
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=layout, **details)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Refuse an unknown option here, where the command's own options are known."""
        if self._subparsers is None:
            for word in args or ():
                option = word.partition("=")[0]
                if re.match("--[a-zA-Z]", option) and option not in self._option_string_actions:
                    hint = suggestion(option, self._option_string_actions)
                    self.error(f"there is no option {option}. {hint}")
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        """Give the message without the wall of usage."""
        self.exit(2, f"Error: {message}\nSee '{self.prog} --help'.\n")


def build_parser(words: Sequence[str]) -> Parser:
    """The parser for this command line. Only the study that `words` names is imported."""
    parser = Parser(
        prog="paleoml",
        description="Machine learning for palaeontology.",
        epilog=_example("train taxonomy --specimens teeth.xlsx --label genus --out teeth-model"),
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, purpose: str, example: str) -> Parser:
        return commands.add_parser(
            name, help=purpose, description=purpose.capitalize() + ".", epilog=_example(example)
        )

    for name, purpose, tail in (
        ("train", "validate files, train on them and write a bundle", "{} --out model"),
        ("validate", "check files without training", "{}"),
        ("add", "version files with DVC and enter them in params.yaml", "my-data {}"),
    ):
        usual = tail.format("--occurrences now.csv")
        group = command(name, purpose, f"{name} distribution {usual}")
        studies = group.add_subparsers(dest="study", metavar="STUDY", required=True)
        for study in STUDIES.values():
            sub = studies.add_parser(study.name, help=study.purpose, description=study.purpose)
            if list(words[:2]) == [name, study.name]:
                sub.epilog = _example(f"{name} {study.name} {tail.format(study.config.EXAMPLE)}")
                _add_study_options(sub, name, study)

    predict = command(
        "predict",
        "answer for new fossils or a new image",
        "predict model new.csv --out answers.csv",
    )
    predict.add_argument("bundle", type=Path, metavar="DIR", help="The folder that train wrote.")
    predict.add_argument("source", type=Path, metavar="INPUT", help="A table, mesh or image.")
    predict.add_argument("--out", type=Path, required=True, metavar="F", help="The file to write.")
    _add_worker_options(predict)
    if list(words[:1]) == ["predict"]:
        from paleoml.cli.options import add_section_options

        add_section_options(predict, [study.config.PredictOptions for study in STUDIES.values()])

    _add_project_commands(command)
    return parser


def _add_project_commands(command: Any) -> None:
    example = command(
        "example", "write a simulated or published data set", "example simulated-taxonomy demo"
    )
    example.add_argument("name", help="simulated-STUDY, or a published set such as turkana.")
    example.add_argument("folder", type=Path, help="A new or empty folder.")

    init = command("init", "make a DVC project for your own data", "init my-project")
    init.add_argument("folder", type=Path, help="A new folder, or one with no project in it.")

    run = command("run", "run the pipeline on every data set that can be had", "run")
    run.add_argument("datasets", nargs="*", metavar="NAME", help="Only these data sets.")

    command("report", "write the project's report from its bundles", "report")

    compare = command("compare", "rank the tracked runs", "compare --study climate")
    compare.add_argument("--study", choices=list(STUDIES), help="Only this study's runs.")
    compare.add_argument("--dataset", metavar="NAME", help="Only this data set's runs.")
    compare.add_argument(
        "--out", type=Path, metavar="DIR", help="Where to write the CSV and the page (reports)."
    )

    sync = command("sync", "log bundles that the MLflow store does not have yet", "sync")
    sync.add_argument(
        "bundles", nargs="*", type=Path, metavar="DIR", help="By default, all of the project's."
    )

    remote = command("remote", "set where DVC shares data and models", "remote s3://lab/fossils")
    remote.add_argument("address", help="A folder or URL. Any credentials in it stay out of Git.")
    remote.add_argument("--endpoint", metavar="URL", help="An S3 server other than Amazon's.")

    ui = command("ui", "open MLflow in the browser, on this machine only", "ui --port 5001")
    ui.add_argument("--port", type=int, default=5000, help="The port on 127.0.0.1 (5000).")
    ui.add_argument("--no-browser", action="store_true", help="Only print the address.")

    stage = command("stage", "run one stage, as dvc.yaml does", "stage train climate turkana")
    stage.add_argument("stage", choices=["data", "validate", "features", "train", "report"])
    stage.add_argument("study", nargs="?", default="")
    stage.add_argument("dataset", nargs="?", default="")


def _add_study_options(parser: Parser, command: str, study: Study) -> None:
    from paleoml.cli.options import add_section_options

    if command == "add":
        parser.add_argument("name", metavar="NAME", help="The data set's name in the project.")
    add_section_options(parser, [study.config.Inputs])
    parser.add_argument("--config", type=Path, metavar="F", help="A YAML file of settings.")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="Change one setting, such as a list in the grid. May be repeated.",
    )
    methods = get_args(study.config.Settings.model_fields["method"].annotation)
    parser.add_argument("--method", metavar="NAME", help=f"One of: {', '.join(methods)}.")
    parser.add_argument("--seed", type=int, metavar="N", help="Seed of every random choice (0).")
    if command != "add":
        _add_worker_options(parser)
    if command == "train":
        parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The bundle.")
        parser.add_argument("--name", help="The data set's name in MLflow (the folder's).")
        parser.add_argument("--no-track", action="store_true", help="Do not log to MLflow.")


def _add_worker_options(parser: Parser) -> None:
    parser.add_argument("--jobs", type=int, metavar="N", help="Workers to use (all cores).")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="A Dask scheduler to work on.")


def _example(words: str) -> str:
    return f"example:\n  paleoml {words}"

import shlex

import pytest

from paleoml.cli.main import build_parser, main
from paleoml.core.study import STUDIES

HELP_PAGES = ["", *build_parser([]).commands.choices] + [
    f"{command} {study}" for command in ("train", "validate", "add") for study in STUDIES
]


def imported_by(shell, words, folder, succeeds=True):
    said = shell(f"python -X importtime -m paleoml {words}", folder, succeeds)
    return {line.rpartition("|")[2].strip() for line in said.splitlines()}


@pytest.mark.parametrize("page", HELP_PAGES)
def test_every_help_page_has_an_example_that_parses(page, capsys):
    with pytest.raises(SystemExit):
        main([*page.split(), "--help"])
    example = shlex.split(capsys.readouterr().out.partition("example:\n")[2])[1:]
    assert example[: len(page.split())] == page.split()
    assert build_parser(example).parse_args(example).command == example[0]


def test_a_mistyped_option_gets_the_nearest_one(capsys):
    with pytest.raises(SystemExit):
        main(["train", "distribution", "--occurences", "a.csv", "--out", "model"])
    assert "no option --occurences. Did you mean '--occurrences'?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "succeeds"), [("predict --help", True), ("train shape --x", False)]
)
def test_help_and_mistakes_load_no_science(shell, tmp_path, words, succeeds):
    modules = imported_by(shell, words, tmp_path, succeeds)
    assert "pydantic" in modules
    assert not modules & {"numpy", "pandas"}


def test_predict_loads_only_what_it_needs(shell, tiny_bundle, occurrences, tmp_path):
    modules = imported_by(
        shell, f"predict {tiny_bundle.folder} {occurrences} --out a.csv", tmp_path
    )
    assert "pandas" in modules
    assert not modules & {"mlflow", "great_expectations", "dvc", "matplotlib"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("validate distribution --occurrences lost.csv", "There is no file lost.csv."),
        ("validate distribution --occurrences a.csv --set seed", "Write it as KEY=VALUE."),
        ("validate distribution --config lost.yaml", "No such file or directory: lost.yaml"),
        ("example turkanna demo", "Did you mean 'turkana'?"),
        ("report", "This folder is not in a paleoml project."),
    ],
)
def test_bad_input_gets_a_message(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 1
    assert message in capsys.readouterr().err

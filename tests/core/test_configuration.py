from pathlib import Path

import pytest

from paleoml import PaleomlError
from paleoml.core.configuration import configure

FILES = {"occurrences": "now.csv"}


def test_settings_are_laid_over_the_file_and_the_defaults(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "inputs: {occurrences: now.csv}\nseed: 3\ntrain: {grid: {wmf: {regularization: 1e-5}}}"
    )
    built = configure("distribution", tmp_path / "c.yaml", {"grid.wmf.alpha": [7], "train.seed": 4})
    default = configure("distribution", inputs=FILES)
    assert built.inputs.occurrences == tmp_path / "now.csv"
    assert default.inputs.occurrences == Path("now.csv")
    assert built.settings.seed == 4
    grid = built.settings.grid.wmf
    assert (grid.alpha, grid.regularization) == ([7], [1e-5])
    assert grid.factors == default.settings.grid.wmf.factors


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sead": 1}, "Unknown key 'sead'. Did you mean 'seed'?"),
        ({"grid.wmf.aplha": 1}, "grid.wmf: unknown key 'aplha'. Did you mean 'alpha'?"),
        ({"seed": -1}, "seed is -1. It should be greater than or equal to 0."),
        ({"grid.wmf.alpha": []}, "grid.wmf: alpha needs at least one value."),
        ({"train": 3}, "train must hold keys and values, but it is 3."),
        (
            {"grid.wmf": {"alpha": list(range(1, 201)), "factors": list(range(1, 101))}},
            "grid.wmf: The grid has 80,000 cells; the limit is 10,000. List fewer values.",
        ),
    ],
)
def test_a_wrong_setting_is_explained(settings, message):
    with pytest.raises(PaleomlError) as raised:
        configure("distribution", settings=settings, inputs=FILES)
    assert str(raised.value) == message


def test_a_missing_input_names_its_option():
    with pytest.raises(PaleomlError, match=r"occurrences is missing\. Give it with --occurrences"):
        configure("distribution")

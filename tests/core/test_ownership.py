from pathlib import Path

import pandas as pd
import pytest

import paleoml
from paleoml.core.ownership import replacing_own, sole_writer


@pytest.mark.parametrize("name", ["answers.csv", "answers.tsv", "answers.xlsx"])
def test_predict_replaces_its_own_answers_until_they_are_edited(toy, teeth, name):
    for n in (3, 4):
        toy.predict(teeth(n, 1), name)
    with Path(name).open("ab") as file:
        file.write(b"my note")
    with pytest.raises(paleoml.PaleomlError, match="has been changed since"):
        toy.predict(teeth(5, 1), name)
    assert Path(name).read_bytes().endswith(b"my note")


@pytest.mark.parametrize("name", ["mine.csv", "mine.xlsx"])
def test_predict_leaves_a_user_s_file_alone(toy, teeth, name):
    mine = teeth(9, 2)
    mine.to_csv("mine.csv", index=False)
    mine.to_excel("mine.xlsx", index=False)
    before = Path(name).read_bytes()
    with pytest.raises(paleoml.PaleomlError, match="no earlier answer"):
        toy.predict(teeth(3, 1), name)
    assert Path(name).read_bytes() == before


def test_answers_from_another_machine_are_known_by_their_header(toy, teeth):
    toy.predict(teeth(3, 1)).table.to_csv("copied.csv", index=False)
    toy.predict(teeth(5, 1), "copied.csv")
    assert len(pd.read_csv("copied.csv")) == 5


def write(target, *sides, inputs=()):
    with replacing_own(target, lambda file: False, inputs) as draft:
        for name in (target.name, *sides):
            draft.with_name(name).write_text(f"{name} of {sides}")


def test_side_files_are_guarded_and_stale_ones_go(tmp_path):
    write(tmp_path / "map.tif", "map.gpx", "map.kml")
    (tmp_path / "map.gpx").write_text("edited in the field")
    with pytest.raises(paleoml.PaleomlError, match=r"map\.gpx has been changed"):
        write(tmp_path / "map.tif", "map.gpx")
    write(tmp_path / "map.tif")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map.gpx", "map.tif"]


def test_a_side_file_that_was_read_is_neither_replaced_nor_removed(tmp_path):
    write(tmp_path / "map.tif", "map.gpx")
    with pytest.raises(paleoml.PaleomlError, match="would overwrite an input"):
        write(tmp_path / "map.tif", "map.gpx", inputs=[tmp_path / "map.gpx"])
    write(tmp_path / "map.tif", inputs=[tmp_path / "map.gpx"])
    assert (tmp_path / "map.gpx").is_file()


def test_a_second_training_to_one_folder_is_refused(sixth, teeth):
    with sole_writer(Path("model")), pytest.raises(paleoml.PaleomlError, match="Another training"):
        paleoml.train("sixth", teeth=teeth(80, 0), out="./model")

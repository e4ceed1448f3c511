import numpy as np
import pandas as pd
import pytest

from paleoml import PaleomlError
from paleoml.datasets.simulated.taxonomy import simulate
from paleoml.io.tables.reader import read_table
from paleoml.studies.taxonomy.config import Inputs
from paleoml.studies.taxonomy.inputs.cells import read_measurements
from paleoml.studies.taxonomy.inputs.data import load
from paleoml.studies.taxonomy.inputs.suite import check
from paleoml.validation.rules import Finding

CELLS = {
    "12.5": (12.5, "exact"),
    " 1,8 ": (1.8, "exact"),
    "−0.18": (-0.18, "exact"),
    "1e-2": (0.01, "exact"),
    "7 mm": (7, "exact"),
    "10 ± 2": (10, "exact"),
    "~10": (10, "approximate"),
    "ca. 10": (10, "approximate"),
    "4?": (4, "approximate"),
    "?8.3": (8.3, "approximate"),
    "3,6*": (3.6, "approximate"),
    "(17)": (17, "approximate"),
    "17.5 (MCA)": (17.5, "approximate"),
    ">5": (5, "limit"),
    "<0.5": (0.5, "limit"),
    "12+": (12, "limit"),
    "6-7": (6.5, "range"),
    "6 – 7": (6.5, "range"),
    "11 or 12": (11.5, "range"),
    "2,5 to 3?": (2.75, "range"),
    "?": (np.nan, "missing"),
    "NA": (np.nan, "missing"),
    "-999": (np.nan, "missing"),
    "/": (np.nan, "inapplicable"),
    "Absent": (np.nan, "inapplicable"),
    "2/5mm": (np.nan, "unreadable"),
    "2024-06-07": (np.nan, "unreadable"),
    "inf": (np.nan, "unreadable"),
}


def table(n=24, **columns):
    taxa = np.repeat(["Alpha", "Beta"], n // 2)
    return pd.DataFrame({"taxon": taxa, "length": np.linspace(1, 9, n).round(2)} | columns)


def used_as(data):
    return data.columns.set_index("column")["used_as"].to_dict()


def problems(data):
    return [str(item) for item in check(data) if isinstance(item, Finding)]


def test_each_way_of_writing_a_number_has_its_meaning(tmp_path):
    pd.DataFrame({"id": range(len(CELLS)), "x": list(CELLS)}).to_csv(
        tmp_path / "t.csv", index=False
    )
    measured = read_measurements(read_table(tmp_path / "t.csv"), "x")
    values, meanings = zip(*CELLS.values(), strict=True)
    assert list(measured.meanings) == list(meanings)
    np.testing.assert_allclose(measured.values, values)


def test_types_are_inferred_and_can_be_overridden(load_frame):
    frame = table(
        veins=["3", "~4", "5", "broken", "?", "6-7"] * 4,
        hairs=["0", "1", "x", "1.0"] * 6,
        ornament=["None", "ridges", "Ridges ", "ridges?"] * 6,
        margin=["+", "-", "?"] * 8,
        code=[1, 2, 3] * 8,
    )
    traits = {t.column: t.states for t in load_frame(frame, types={"CODE": "qualitative"}).traits}
    assert traits == {
        "length": [],
        "veins": [],
        "hairs": ["0", "1", "x"],
        "ornament": ["None", "ridges"],
        "margin": ["+", "-"],
        "code": ["1", "2", "3"],
    }


def test_nothing_to_measure_is_a_character_and_not_a_zero(load_frame):
    data = load_frame(table(denticles=["12", "/", "?", "15"] * 6))
    assert [trait.name for trait in data.traits[1:]] == ["denticles", "denticles applies"]
    np.testing.assert_equal(data.values[:3, 1:], [[12, 1], [np.nan, 0], [np.nan, np.nan]])


def test_a_continental_spreadsheet_reads_like_a_clean_table(load_frame, tmp_path):
    frame = simulate(n_specimens=24, n_species=8)
    clean = load_frame(frame, ["genus", "species"])
    frame.loc[::5, "genus"] = frame["genus"].str.upper() + " "
    frame.loc[::4, "leaf shape"] = frame["leaf shape"].str.title()
    text = frame.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "messy.csv").write_text("Leaves of 2019\n\n" + text)
    messy = load(Inputs(specimens=tmp_path / "messy.csv", label=["species", "genus"]))
    np.testing.assert_equal(messy.values, clean.values)
    assert messy.names.to_numpy().tolist() == clean.names.to_numpy().tolist()


def test_an_epithet_is_read_with_its_genus(load_frame):
    genera = ["Aus", "Aus", "Aus", "Bus", "Bus", "Cus"] * 4
    epithets = ["major", "cf. major", "sp.", "major", "B. minor", ""] * 4
    names = load_frame(table(genus=genera, species=epithets), ["species", "genus"]).names
    assert names.columns.tolist() == ["genus", "species"]
    expected = ["Aus major", "Aus major", "", "Bus major", "Bus minor", "Cus sp."]
    assert names["species"].fillna("").tolist()[:6] == expected


def test_columns_that_give_the_answer_away_are_left_out(load_frame):
    frame = simulate(n_specimens=60, n_species=10).drop(columns="id")
    species = pd.factorize(frame["species"])[0]
    leaks = {
        "tag": frame["species"] + "_" + frame.index.astype("str"),
        "running": np.random.default_rng(0).permutation(60),
        "sp_code_2": species * 7,
        "drawer": np.array(list("ABCDEFGHIJ"))[species],
        "kin": frame["genus"] + "aceae",
        "Collecting date": [f"{1900 + n}-01-02" for n in range(60)],
        "Locality name": ["north", "south"] * 30,
    }
    diagnostic = {"vein order": np.where(species < 5, "first", "second")}
    roles = used_as(load_frame(frame.assign(**leaks, **diagnostic), "species"))
    assert {name for name, role in roles.items() if role == "left out"} == {"genus", *leaks}
    kept = load_frame(frame.assign(**leaks), "species", keep="locality name")
    assert used_as(kept)["Locality name"] == "qualitative"


def test_rows_of_one_specimen_share_a_unit_however_it_is_spaced(load_frame):
    jaws = ["PR2100", "pr 2100", "?", "?", *(f"J{n}" for n in range(20))]
    assert load_frame(table(jaw=jaws), group="jaw").units[:4].tolist() == [0, 0, 1, 2]
    assert load_frame(table(specimen=jaws)).units[:4].tolist() == [0, 0, 1, 2]


def test_a_row_entered_twice_stays_on_one_side_of_a_fold(load_frame):
    frame = simulate(n_specimens=20, n_species=4).drop(columns="id")
    data = load_frame(pd.concat([frame, frame.iloc[[3]]]), "genus")
    assert data.units.tolist() == [*range(20), 3]


def test_bracketed_codes_are_not_read_as_a_number(load_frame):
    data = load_frame(table(code=["0", "1", "2", "(12)"] * 6))
    np.testing.assert_equal(data.values[:4, 1], [0, 1, 2, np.nan])


def test_mixed_units_are_refused(load_frame):
    with pytest.raises(PaleomlError, match=r"table\.csv: width mixes the units cm, mm\. Convert"):
        load_frame(table(width=["1 cm", "12 mm"] * 12))


def test_a_trait_group_that_matches_nothing_is_refused(load_frame):
    with pytest.raises(PaleomlError, match="no column that matches 'leaf\\*', in the trait group"):
        load_frame(table(), trait_groups={"macro": ["leaf*"]})


def test_the_suite_names_unreadable_and_outlying_cells(load_frame):
    width = [f"{2 + n / 20}" for n in range(24)]
    width[3], width[7] = "2..1", "235"
    assert problems(load_frame(table(width=width))) == [
        "table.csv: row 5: width is '2..1', which is not a number and is read as not known. "
        "Correct it, or make the trait qualitative under `types`.",
        "table.csv: row 9: width is 235, far from the usual 2.65. Check its unit and decimal mark.",
    ]


def test_the_suite_stops_a_table_that_cannot_be_scored(load_frame):
    data = load_frame(table(jaw=np.repeat(["a", "b"], 12)), group="jaw", ignore="length")
    assert problems(data) == [
        "table.csv: fewer than two classes of taxon have two specimens with different jaw, so "
        "nothing can be tested. Add specimens, or use a broader label.",
        "table.csv: jaw has two values, but nested folds need at least three groups. Group by "
        "individual, or leave out --group.",
        "table.csv: no column is a usable trait: there is no other column. Add measurements or "
        "characters, or name a column with --keep.",
    ]

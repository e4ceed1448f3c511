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
    traits = {
        t.column: t.states for t in load_frame(frame, types={"CODE": "qualitative"}).matrix.traits
    }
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
    assert [trait.name for trait in data.matrix.traits[1:]] == ["denticles", "denticles applies"]
    np.testing.assert_equal(data.matrix.X[:3, 1:], [[12, 1], [np.nan, 0], [np.nan, np.nan]])


def test_a_continental_spreadsheet_reads_like_a_clean_table(load_frame, tmp_path):
    frame = simulate(n_specimens=24, n_species=8)
    clean = load_frame(frame, ["genus", "species"])
    frame.loc[::5, "genus"] = frame["genus"].str.upper() + " "
    frame.loc[::4, "leaf shape"] = frame["leaf shape"].str.title()
    text = frame.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "messy.csv").write_text("Leaves of 2019\n\n" + text)
    messy = load(Inputs(specimens=tmp_path / "messy.csv", label=["species", "genus"]))
    np.testing.assert_equal(messy.matrix.X, clean.matrix.X)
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
    assert {name for name, role in roles.items() if role in ("left out", "id")} == {"genus", *leaks}
    kept = load_frame(frame.assign(**leaks), "species", keep="locality name")
    assert used_as(kept)["Locality name"] == "qualitative"


def test_rows_of_one_specimen_share_a_unit_however_it_is_spaced(load_frame):
    jaws = ["PR2100", "pr 2100", "?", "?", *(f"J{n}" for n in range(20))]
    assert load_frame(table(jaw=jaws), group="jaw").individuals[:4].tolist() == [0, 0, 1, 2]
    assert load_frame(table(specimen=jaws)).individuals[:4].tolist() == [0, 0, 1, 2]


def test_a_row_entered_twice_stays_on_one_side_of_a_fold(load_frame):
    frame = simulate(n_specimens=20, n_species=4).drop(columns="id")
    data = load_frame(pd.concat([frame, frame.iloc[[3]]]), "genus")
    assert data.individuals.tolist() == [*range(20), 3]


def test_several_states_in_a_cell_are_not_read_as_a_number(load_frame):
    matrix = load_frame(table(code=["0", "1", "2", "(12)", "0/2", "1 & 0"] * 4)).matrix
    assert matrix.cells(1)[:6].tolist() == ["0", "1", "2", "1&2", "0/2", "0&1"]
    assert matrix.traits[1].ordered is None


def test_mixed_units_are_converted(load_frame):
    frame = table(**{"width (mm)": ["1 cm", "12 mm", "~1,1cm", "9"] * 6})
    np.testing.assert_allclose(load_frame(frame).matrix.X[:4, 1], [10, 12, 11, 9])


@pytest.mark.parametrize("code", ["-999,0", "-99", "9999", "-1", "999.9", "n.d.", "NR"])
def test_a_code_for_a_missing_value_is_no_length(load_frame, code):
    width = [code, *(f"{14 + n / 2}" for n in range(23))]
    assert np.isnan(load_frame(table(width=width)).matrix.X[:, 1]).tolist() == [True] + [False] * 23


def test_a_negative_value_among_its_like_is_kept(load_frame):
    assert load_frame(table(tilt=np.arange(-3, 9, 0.5))).matrix.X[4, 1] == -1


@pytest.mark.parametrize(
    ("heading", "by_genus"),
    [
        ("Superorder", ["Primomorphii", "Primomorphii", "Secundomorphii"]),
        ("Cohort", ["Galeomorphii", "Squalomorphii", "Squalomorphii"]),
        ("Epoch_earliest", ["Eocene", "Miocene", "Miocene"]),
        ("interval", ["Lutetian", "late Langhian", "Tortonian"]),
        ("MeanAge_ma", [45.9, 15.6, 9.5]),
        ("midpoint (ka)", [45, 15, 9]),
        ("Current_status", ["Extinct", "Extinct", "Extant"]),
        ("body mass", [310.5, 22.4, 80.1]),
        ("Formation_member_found", ["Hell Creek", "Lance", "Judith River"]),
    ],
)
def test_what_is_known_of_the_taxon_is_no_trait(load_frame, heading, by_genus):
    frame = table(18).assign(taxon=["Aus", "Bus", "Cus"] * 6, **{heading: by_genus * 6})
    assert used_as(load_frame(frame))[heading] == "left out"


@pytest.mark.parametrize(
    ("heading", "by_genus"),
    [
        ("Vein order", ["First", "Second", "Second"]),
        ("Tooth", ["serrated", "smooth", "smooth"]),
        ("Crown shape", ["Triangular", "Conical", "Hooked"]),
        ("cusps", [3, 5, 5]),
    ],
)
def test_a_diagnostic_character_is_a_trait(load_frame, heading, by_genus):
    frame = table(18).assign(taxon=["Aus", "Bus", "Cus"] * 6, **{heading: by_genus * 6})
    assert heading in [trait.column for trait in load_frame(frame).matrix.traits]


def test_a_property_of_the_site_is_no_trait(load_frame):
    frame = table(Site=["north", "south", "west"] * 8, rock=["marl", "shale", "marl"] * 8)
    assert used_as(load_frame(frame))["rock"] == "left out"


def test_a_column_of_individuals_groups_the_rows_even_if_its_numbers_restart(load_frame):
    data = load_frame(table(individual=[1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4] * 2))
    assert data.individuals.tolist() == np.arange(8).repeat(3).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_near_copies_are_found_and_ordinary_variation_is_not(load_frame, seed):
    rng, taxa = np.random.default_rng(seed), np.repeat(["Aus", "Bus"], 40)
    jaws = rng.normal(20, 2.5, (16, 4)).repeat(5, axis=0) + rng.normal(0, 0.15, (80, 4))
    sizes = (rng.lognormal(3, 0.6, (80, 1)) * rng.lognormal(0, 0.05, (80, 4))).round()
    for X, expected in ((jaws, range(12, 24)), (sizes, [80])):
        data = load_frame(pd.DataFrame(X, columns=list("abcd")).assign(taxon=taxa))
        assert len(set(data.individuals)) in expected


@pytest.mark.parametrize("ids", [[f"AM-{7 * n}" for n in range(24)], 1000 + np.arange(24) ** 2])
def test_an_unfamiliar_heading_may_hold_the_ids(load_frame, ids):
    data = load_frame(pd.DataFrame({"Inv.": ids}).join(table()))
    assert (data.ids.tolist(), len(data.matrix.traits)) == (list(map(str, ids)), 1)


def test_a_doubtful_name_is_marked(load_frame):
    data = load_frame(table().assign(taxon=["Aus", "cf. Aus", "Aus", "Bus", "Bus?", "? Cus"] * 4))
    assert data.names["taxon"].tolist()[:6] == ["Aus", "Aus", "Aus", "Bus", "Bus", "Cus?"]
    assert data.doubted["taxon"].tolist()[:6] == [False, True, False, False, True, False]


@pytest.mark.parametrize("heading", ["{a}{n}", "{a}_{n}", "LM{n}.{a}", "p{n}{a} (mm)", "{n} {a}"])
def test_raw_coordinates_are_sent_to_the_shape_study(load_frame, heading):
    rng = np.random.default_rng(0)
    points = {heading.format(a=a, n=n): rng.random(24) for n in (1, 2, 3) for a in "XY"}
    with pytest.raises(PaleomlError, match="paleoml train shape --landmarks table"):
        load_frame(table(**points))
    assert len(load_frame(table(**points), ignore=["*X*", "*Y*"], label="taxon").matrix.traits) == 1


def test_numbered_variables_are_not_taken_for_coordinates(load_frame):
    rng = np.random.default_rng(0)
    names = ["X1", "X2", "X3", "Y1", "max", "may", "apex", "body"]
    assert len(load_frame(table(**{name: rng.random(24) for name in names})).matrix.traits) == 9


@pytest.mark.parametrize(
    ("text", "kind"),
    [("lm=2\r0 0\r1 0\rID=a\r", "TPS"), ("[individuals]\n2\n[landmarks]\n3\n", "Morphologika")],
)
def test_a_landmark_file_is_named_whatever_its_suffix(tmp_path, text, kind):
    (tmp_path / "shells.txt").write_text(text, encoding="utf-16")
    with pytest.raises(PaleomlError, match=f"is a {kind} file.*train shape --landmarks"):
        load(Inputs(specimens=tmp_path / "shells.txt", label="genus"))


def test_a_table_past_the_limit_is_refused(load_frame):
    wide = pd.DataFrame(np.ones((24, 2001))).add_prefix("t").join(table()["taxon"])
    with pytest.raises(PaleomlError, match="2,001 possible traits; the limit is 2,000"):
        load_frame(wide)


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

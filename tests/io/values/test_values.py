import numpy as np
import pytest

from paleoml import PaleomlError
from paleoml.io import account
from paleoml.io.tables.individuals import find_individuals
from paleoml.io.tables.reader import read_table
from paleoml.io.values import missing, units


@pytest.fixture
def table_of(tmp_path):
    def read(*rows):
        (tmp_path / "t.tsv").write_text("\n".join(rows) + "\n", encoding="utf-8")
        return read_table(tmp_path / "t.tsv")

    return read


@pytest.fixture
def column_of(table_of):
    def read(header, *cells):
        return table_of(f"id\t{header}", *(f"n{at}\t{cell}" for at, cell in enumerate(cells)))

    return read


@pytest.mark.parametrize(
    "header",
    [
        *("length (cm)", "length [cm]", "length_cm", "length.cm", "length..cm.", "length, cm"),
        *("length in cm", "Length (in centimetres)", "lengthCm", "LENGTH_CM", "length/cm"),
    ],
)
def test_a_unit_in_a_header_is_converted(column_of, header):
    table = column_of(header, 3, 4.5)
    assert table.quantities(table.require("length"), "mm").tolist() == [30, 45]


def test_teeth_and_qualifiers_are_not_units():
    headers = ["length_m1", "length (m2)", "width_M", "length_dm", "height_C", "length (min)"]
    assert [units.split_header(header)[1] for header in headers] == [""] * len(headers)
    assert units.split_header("length_m2_mm") == ("length_m2", "mm")
    assert units.split_header("area_m2") == ("area", "m²")


def test_units_in_a_row_or_in_cells_are_converted_and_named(table_of, column_of):
    with account.reading() as lines:
        assert table_of("id\tx", "\tcm", "a\t3").quantities("x", "mm").tolist() == [30]
    assert "t.tsv: x was converted from cm to mm." in lines
    assert column_of("x", "3 cm", "45mm", "2,5 cm").quantities("x", "mm").tolist() == [30, 45, 25]
    assert column_of("x (mm)", "3 cm", "45").numbers("x (mm)").tolist() == [30, 45]
    assert column_of("rain_cm_yr", 60).quantities("rain_cm_yr", "mm").tolist() == [600]
    with pytest.raises(PaleomlError, match="x is in kg, which cannot be converted to mm"):
        column_of("x", "3 kg").quantities("x", "mm")


@pytest.mark.parametrize(
    ("header", "cell", "ma"),
    [
        *[(f"Age ({unit})", 120, 0.12) for unit in ("ka", "kya", "cal ka BP", "k.y.", "10^3 yr")],
        *[(f"Age ({unit})", 3500, 0.0035) for unit in ("yrs", "cal yr BP", "B.P.", "14C a BP")],
        *[(f"Age ({unit})", 12, 12) for unit in ("Myr BP", "mya", "millions of years", "max")],
        *[(name, 120, 0.12) for name in ("age_kyr", "ageKa", "age_calkaBP", "MAX_AGE_KA")],
        *[("age", "120 ka", 0.12), ("age (Ma)", "3500 cal BP", 0.0035), ("max_age", 12, 12)],
        ("year (AD)", 950, 0.001),
    ],
)
def test_ages_are_given_in_ma(column_of, header, cell, ma):
    assert column_of(header, cell).ages_ma(header).tolist() == pytest.approx([ma])


@pytest.mark.parametrize(
    ("header", "message"), [("age (moons)", "not a known unit"), ("age", "older than the Earth")]
)
def test_an_age_in_an_unknown_unit_is_refused(column_of, header, message):
    with pytest.raises(PaleomlError, match=message):
        column_of(header, 12000).ages_ma(header)


def test_a_latitude_is_read_in_any_spelling(column_of):
    spellings = [
        *("-18.75", "−18,750", "18.75 S", "S18.75°", "18°45'00\"S", "18º 45′ 00″ s", "S 18 45"),
        *("-18 45 00", "-18:45:00", "18d45m00sS", "18 deg 45 min South", "18-45-00S", "18S45"),
        *("-18°45.0'", "18°45'00''S", "-18.75°"),
    ]
    assert column_of("lat", *spellings).degrees("lat", "lat").tolist() == [-18.75] * len(spellings)
    assert column_of("lat", "-0 30 00", "10°30'").degrees("lat", "lat").tolist() == [-0.5, 10.5]
    assert column_of("lat (°S)", 18.75).degrees("lat (°S)", "lat").tolist() == [-18.75]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("18 75 00 E", "row 2: lon is '18 75 00 E', which has minutes or seconds of 60"),
        ("3 57 S", "is not a longitude"),
        ("-3.5 E", "two hemispheres"),
        ("3.5 36.1", "one coordinate in each cell"),
        ("near camp", "is not a coordinate"),
    ],
)
def test_an_impossible_coordinate_is_refused(column_of, cell, message):
    with pytest.raises(PaleomlError, match=message):
        column_of("lon", cell).degrees("lon", "lon")


def test_codes_are_judged_against_the_other_values(column_of):
    with account.reading() as lines:
        values = column_of("x", "14,5", "-999,0", -99, 9999, 32).numbers("x")
    np.testing.assert_array_equal(values, [14.5, np.nan, np.nan, np.nan, 32])
    assert lines == ["t.tsv: in x, -999, -99, 9999 were read as codes for a missing value."]
    for real in ([-999, -2400, -130], [9999, 8200, 120], [99, 0, 3, 1, 0, 12], [-9.9, -3, 20]):
        assert missing.find_codes(np.array(real, dtype=float)) == []
    degrees = column_of("lon", -99, 10, -999).degrees("lon", "lon")
    np.testing.assert_array_equal(degrees, [-99, 10, np.nan])


@pytest.mark.parametrize(
    ("header", "cells", "found"),
    [
        ("Individual ID", "a1 a1 a2 a2 a3 a3", True),
        ("specimen_no", "1 1 2 3 4 4", True),
        ("specimen", "1 2 3 4 ? ?", False),
        ("jaw", "upper lower upper lower upper lower", False),
        ("skull", "10.5 10.5 11.2 12.1 9.8 9.9", False),
        ("length", "1 1 2 2 3 3", False),
    ],
)
def test_individuals_need_both_the_header_and_the_values(table_of, header, cells, found):
    rows = [f"{genus}\t{cell}" for genus, cell in zip("AAAABB", cells.split(), strict=True)]
    table = table_of(f"genus\t{header}", *rows)
    assert find_individuals(table, ["genus"]) == (header if found else None)


@pytest.mark.parametrize("header", ["x (0.1 mm)", "x (mm x 10)", "x (per 5 mm)", "log x (cm)"])
def test_a_scaled_unit_is_never_taken_for_the_plain_one(column_of, header):
    with pytest.raises(PaleomlError, match="cannot be converted to mm"):
        column_of(header, 3).quantities(header, "mm")

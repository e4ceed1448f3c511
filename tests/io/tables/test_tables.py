import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paleoml import PaleomlError
from paleoml.core import limits
from paleoml.io.tables import sheets
from paleoml.io.tables.exports import write_csv, write_table
from paleoml.io.tables.reader import read_table

CLEAN = "site,lat,rain,state\nCórcoles,-2.65,1234.5,None\nSansan,43.5,850,absent\n"
NAMES = ["site", "lat", "rain", "state"]
VALUES = [["Córcoles", "Sansan"], [-2.65, 43.5], [1234.5, 850], ["None", "absent"]]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAVED_AS = {
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r").encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": SEMICOLONS.encode(),
    "thousands points": SEMICOLONS.replace("1234", "1.234").encode(),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "thousands spaces": CLEAN.replace("1234", "1\u00a0234").encode(),
    "minus sign": CLEAN.replace("-", "−").encode(),
    "title": ("Fossil sites, 2020\n\n" + CLEAN).encode(),
    "separator line": ("sep=;\n" + SEMICOLONS).encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n").encode(),
    "headers": CLEAN.replace("site,lat,rain", " SITE , Lat ,Rain (mm)").encode(),
    "units row": CLEAN.replace("state\n", "state\n,°,mm,\n").encode(),
    "units in cells": CLEAN.replace("4.5", "4.5 mm").replace("850", "850 mm").encode(),
    "totals": (CLEAN + "Total,,2084.5,\n").encode(),
    "comment": (CLEAN + "# checked twice\n").encode(),
    "row names from R": CLEAN.replace("\nC", "\n1,C").replace("\nS", "\n2,S").encode(),
}


def values_of(path):
    table = read_table(path, expect=NAMES)
    readers = [table.text, table.numbers, table.numbers, table.text]
    return [read(table.require(name)).tolist() for read, name in zip(readers, NAMES, strict=True)]


def table_of(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return read_table(tmp_path / "t.csv")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(SAVED_AS[form])
    assert values_of(tmp_path / "t.csv") == VALUES


def test_the_table_is_found_on_any_sheet(tmp_path):
    rows = [["My sites"], [], NAMES, *zip(*VALUES, strict=True)]
    workbook(tmp_path / "t.xlsx", Notes=[["A long note"]] * 30, Data=rows, **{"Data (2)": rows})
    assert values_of(tmp_path / "t.xlsx") == VALUES


def test_a_table_split_over_sheets_is_not_half_read(tmp_path):
    workbook(tmp_path / "t.xlsx", East=[NAMES, ["a", 1, 2, "x"]], West=[NAMES] + [[1] * 4] * 9)
    with pytest.raises(PaleomlError, match="could be the table: 'East', 'West'"):
        read_table(tmp_path / "t.xlsx", expect=NAMES)
    assert len(read_table(tmp_path / "t.xlsx", sheet="west").cells) == 9


def test_a_merged_cell_labels_all_its_rows(tmp_path):
    book = workbook(tmp_path / "t.xlsx", Data=[["genus", "x"], ["Equus", 1.234], [None, "2,5"]])
    book["Data"].merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table.text("genus").tolist() == ["Equus", "Equus"]
    assert table.numbers("x").tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\nx;1,234\ny;5\n", "in b, '1,234' could have a decimal mark or a thousands mark"),
        ("a;b\nx;1.234\ny;950\n", "in b, '1.234' could have a decimal mark or a thousands mark"),
        ("Title\n\na,b\nx,1\ny,about 2\n", "t.csv, row 5: b is 'about 2', which is not a number."),
        ("a,b\nx,1\ny,inf\n", "t.csv, row 3: b is 'inf', which is not a number."),
        ("a,b\nx,1\ny,2,5\nz,3\n", "t.csv, row 3: there are more cells than the header's 2."),
        ('a,b\nx,1\n"y,2\n', "unclosed quotation mark"),
        ("a,b,b\nx,1,2\n", "t.csv has more than one column 'b', with different values."),
        ("a,bb\nx,1\n", "t.csv has no column 'b'. Did you mean 'bb'?"),
        ("a,b\n", "t.csv has no rows of data."),
        ("", "t.csv has no rows of data."),
        ("\0\0\1", "t.csv is not a text table."),
    ],
)
def test_a_doubtful_file_gets_a_message_that_names_the_cause(tmp_path, text, message):
    with pytest.raises(PaleomlError) as raised:
        table = table_of(tmp_path, text)
        table.numbers(table.require("b"))
    assert message in str(raised.value)


def test_other_columns_settle_an_ambiguous_mark(tmp_path):
    assert table_of(tmp_path, "a;b\n0,5;1,234\n").numbers("b").tolist() == [1.234]
    assert table_of(tmp_path, "a;b\n0.5;1,234\n").numbers("b").tolist() == [1234]


def test_an_oversized_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 10)
    with pytest.raises(PaleomlError, match="bytes; the limit is 10"):
        table_of(tmp_path, CLEAN)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    numbers=st.lists(st.floats(-1e7, 1e7).map(lambda x: round(x, 2)), min_size=1, max_size=6),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")]),
    separator=st.sampled_from(",;\t"),
)
def test_numbers_survive_any_spelling(tmp_path_factory, numbers, marks, separator):
    spelled = [f"{x:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]}) for x in numbers]
    text = pd.DataFrame({"id": "a", "x": spelled}).to_csv(sep=separator, index=False)
    table = table_of(tmp_path_factory.mktemp("numbers"), text)
    np.testing.assert_allclose(table.numbers("x"), numbers)


def test_formulas_stay_text_in_what_we_write(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-2", "+cmd", None], "x": -1.5})
    write_csv(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        *("'=name,x", "'=1+1,-1.5", "'@x,-1.5", "-2,-1.5", "'+cmd,-1.5", ",-1.5")
    ]
    write_table(table, tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.data_type for cell in cells[:3]] == ["s"] * 3


def test_text_that_looks_like_a_number_is_kept_in_a_long_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_CELLS_AT_ONCE", 20)
    table = table_of(tmp_path, "id;x;y\n" + "007;1.200;0,5\n" * 50)
    assert set(table.text("id")) == {"007"}
    assert set(table.numbers("x")) == {1200}

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paleoml import PaleomlError
from paleoml.core import limits
from paleoml.io import account
from paleoml.io.tables import exports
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
    "NOAA": ("# a genus and a site\n" * 150 + CLEAN.replace(",", "\t")).encode(),
    "PANGAEA": ("/* DATA:\nsite\tlat\n*/\n" + CLEAN.replace(",", "\t")).encode(),
    "header as a comment": ("# " + CLEAN).encode(),
    "aligned with spaces": CLEAN.replace(",", "   ").encode(),
    "space before quotes": CLEAN.replace(",1234.5", ', "1,234.5"').encode(),
    "summary rows": (CLEAN + "Total rain,,2084.5,\nMean,20,1042,\nSD,3,4,\n").encode(),
    "subtotals": (CLEAN.replace("\nS", "\nSpain total,,1234.5,\nS")).encode(),
    "footnote": (CLEAN + "\nMeasured by the author, 2020\n".replace(",", "")).encode(),
    "units row with words": CLEAN.replace("state\n", "state\nname,decimal,mm,text\n").encode(),
    "whole rows in quotes": "".join(f'"{row}"\n' for row in CLEAN.splitlines()).encode(),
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
        ("a,b,c\nx,1,2\ny,3\nz,4,5\n", "row 3 has 2 cells where the header has 3"),
        ("a,b,c,d\nx,1,2,\ny,3,\nz,4,5,\n", "row 3 has 3 cells where the header has 4"),
        ("a,b,c,d\nx,2,5\ny,3,worn\nz,2,5\n", "row 3 has 3 cells where the header has 4"),
        ("a,b,c\nv,1,40\nw,2,50\nx,1\ny,45\n", "row 5 has 2 cells where the header has 3"),
        ("<html><table>", "t.csv is a web page or XML."),
        ("a,b,b\nx,1,2\n", "t.csv has more than one column 'b', with different values."),
        ("a,bb\nx,1\n", "t.csv has no column 'b'. Did you mean 'bb'?"),
        ("a,b\n", "t.csv has no rows of data."),
        ("", "t.csv has no rows of data."),
        ("\0\0\1", "t.csv is not a text table, or is UTF-16"),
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
    np.testing.assert_allclose(table.parse_numbers(table.text("x"), "x"), numbers)


def test_formulas_stay_text_in_what_we_write(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-2", "+cmd", None], "x": -1.5})
    write_csv(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        *("'=name,x", "'=1+1,-1.5", "'@x,-1.5", "-2,-1.5", "'+cmd,-1.5", ",-1.5")
    ]
    assert read_table(tmp_path / "t.csv").text("=name").iloc[0] == "=1+1"
    write_table(table, tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [cell.data_type for cell in cells[:3]] == ["s"] * 3


def test_text_that_looks_like_a_number_is_kept_in_a_long_file(tmp_path):
    table = table_of(
        tmp_path, "id;x;y\n" + "".join(f"00{n};{n % 900 + 1}.200;0,5\n" for n in range(1500))
    )
    assert table.text("id").iloc[7] == "007"
    assert table.numbers("x").iloc[7] == 8200


def test_stray_quotation_marks_swallow_no_rows(tmp_path):
    remarks = ['"upper bed', "", 'found at 6"', '"Equus" sp.', '"', '"']
    table = table_of(tmp_path, "id\tnote\tx\n" + "".join(f"a\t{n}\t1\n" for n in remarks))
    assert table.texts["note"].tolist() == remarks


def test_a_cell_may_hold_a_line_break(tmp_path):
    table = table_of(tmp_path, 'id,x,note\na,1,"two\nlines, one ""cell"""\nb,2,\n')
    assert table.texts["note"].to_dict() == {2: 'two lines, one "cell"', 3: ""}


@pytest.mark.parametrize(
    "text", ["a,b,note\nx,1\ny,2,worn\nz,3\n", "a,b,c,d\nx,1,,4\ny,2,5\nz,3,6\n"]
)
def test_empty_cells_may_be_dropped_from_the_ends_of_rows(tmp_path, text):
    assert table_of(tmp_path, text).numbers("b").tolist() == [1, 2, 3]


@pytest.mark.parametrize("header", ['"","pH"', '"pH"'])
def test_one_column_from_r_keeps_its_header(tmp_path, header):
    table = table_of(tmp_path, header + '\n"s0",4.0\n"s1",4.1\n')
    assert table.numbers("pH").tolist() == [4.0, 4.1]


def test_a_list_of_names_is_one_column(tmp_path):
    names = ["Equus caballus", "Bos taurus", "Sus scrofa Linnaeus, 1758"]
    table = table_of(tmp_path, "taxon name\n" + "\n".join(names[:2]))
    assert table.text("taxon name").tolist() == names[:2]


@pytest.mark.parametrize(
    ("last", "is_data"), [("Celkem,6,9,3", False), (",6,9,3", False), ("Sum Hill,6,1,0", True)]
)
def test_a_total_is_known_by_its_values(tmp_path, last, is_data):
    table = table_of(tmp_path, f"site,a,b,c\nA,1,2,1\nB,2,3,1\nC,3,4,1\n{last}\n")
    assert len(table.rows) == 3 + is_data


def test_a_code_that_the_file_declares_is_missing(tmp_path):
    table = table_of(tmp_path, "# Missing Values: -9\nx\ty\n-9.0\t-19\n-8\t2\n")
    assert table.texts.to_numpy().tolist() == [["", "-19"], ["-8", "2"]]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Bełchatów", "iso8859_2"),
        ("周口店", "gb18030"),
        ("Göriach", "mac_roman"),
        ("a", "utf-16-le"),
    ],
)
def test_a_stated_encoding_is_used_for_files_that_are_not_utf8(tmp_path, name, encoding):
    for saved_in in (encoding, "utf-8"):
        (tmp_path / "t.csv").write_text(f"id,x\n{name},1\n", encoding=saved_in)
        with account.reading(encoding):
            assert read_table(tmp_path / "t.csv").text("id").tolist() == [name]


def test_the_account_shows_what_an_assumed_encoding_gives(tmp_path):
    (tmp_path / "t.csv").write_text("id,x\nBełchatów,1\n", encoding="iso8859_2")
    with account.reading() as lines:
        read_table(tmp_path / "t.csv")
    assert "was read as cp1252, which gives 'Be³chatów'" in lines[0]


def test_a_workbook_is_known_by_its_content(tmp_path):
    workbook(tmp_path / "t.xlsx", Data=[NAMES, *zip(*VALUES, strict=True)])
    with (
        zipfile.ZipFile(tmp_path / "t.xlsx") as old,
        zipfile.ZipFile(tmp_path / "t.csv", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, re.sub(b'dimension ref=".*?"', b'dimension ref="1:3"', old.read(name))
            )
    (tmp_path / "t.xls").write_text(CLEAN, encoding="utf-8")
    assert values_of(tmp_path / "t.csv") == values_of(tmp_path / "t.xls") == VALUES


def test_an_open_document_sheet_is_read_with_its_merged_cells(tmp_path):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def cell(text, more=""):
        kind = 'office:value-type="string"'
        return f"<table:table-cell {kind} {more}><text:p>{text}</text:p></table:table-cell>"

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    rows = row(cell("genus"), cell("x"))
    rows += row(cell("Equus", 'table:number-rows-spanned="2"'), cell(1))
    rows += row("<table:covered-table-cell/>", cell(2))
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="Data">{rows}'
            "</table:table></office:document-content>",
        )
    assert read_table(tmp_path / "t.ods").cells.to_numpy().tolist() == [
        ["Equus", "1"],
        ["Equus", "2"],
    ]


def test_data_frames_are_read_from_r(tmp_path):
    import rdata

    frame = pd.DataFrame({"pH": [4.5, np.nan]}, index=pd.Index(["s0", "s1"], dtype=object))
    rdata.write_rds(tmp_path / "t.rds", frame)
    rdata.write_rda(tmp_path / "t.rda", {"lakes": frame, "other": pd.DataFrame({"x": [1, 2]})})
    for name in ("t.rds", "t.rda"):
        table = read_table(tmp_path / name, expect=["pH"])
        assert table.texts.to_numpy().tolist() == [["s0", "4.5"], ["s1", ""]]
    (tmp_path / "t.rds").write_text("pH")
    with pytest.raises(PaleomlError, match="cannot be read as R data"):
        read_table(tmp_path / "t.rds")


def test_a_table_is_written_as_its_name_says(tmp_path):
    table = pd.DataFrame({"id": ["a\x0bb"], "x": [1.5]})
    write_table(table, tmp_path / "t.tsv")
    assert (tmp_path / "t.tsv").read_text() == "id\tx\na b\t1.5\n"
    write_table(table, tmp_path / "t.XLSX")
    assert read_table(tmp_path / "t.XLSX").text("id").tolist() == ["a b"]
    with pytest.raises(PaleomlError, match=r"does not write a table as \.xls\."):
        write_table(table, tmp_path / "t.xls")


@pytest.mark.parametrize("header", [",M1,,M2,\nid,L,W,L,W", "id,M1,,M2,\n,L,W,L,W"])
def test_a_header_of_two_rows_is_joined(tmp_path, header):
    (tmp_path / "t.csv").write_text(f"{header}\na,1,2,3,4\n")
    table = read_table(tmp_path / "t.csv", expect=["id"])
    assert table.texts.to_dict("records") == [
        {"id": "a", "M1 L": "1", "M1 W": "2", "M2 L": "3", "M2 W": "4"}
    ]


def test_unquoted_decimal_commas_are_not_taken_for_row_names(tmp_path):
    (tmp_path / "t.csv").write_text("id,genus,length\nT1,Bos,30,2\nT2,Sus,14,5\n")
    with pytest.raises(PaleomlError, match="more cells than the header's 3"):
        read_table(tmp_path / "t.csv", expect=["id"])


def test_a_long_table_is_read_beyond_its_top_and_on_threads(tmp_path):
    values = np.random.default_rng(0).normal(20, 5, (30_000, 8))
    frame = pd.DataFrame(values).add_prefix("x").assign(site="Göriach, upper")
    frame.iloc[-1, 0] = -999
    path = tmp_path / "long.csv"
    path.write_text("Zähne\n" + frame.to_csv(index=False), encoding="utf-8", newline="\r\n")
    table = read_table(path)
    assert table.numbers("x7").tolist() == values[:, 7].tolist()
    assert table.numbers("x0").isna().tolist() == [False] * 29_999 + [True]
    assert set(table.text("site")) == {"Göriach, upper"}


@pytest.mark.parametrize("separator", [",", "\t"])
def test_written_text_is_what_pandas_would_write(separator, tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "_BLOCK_CELLS", 12)
    frame = pd.DataFrame(
        {
            "a,b": ['say "no"', "two\nlines", None, "tab\tand, comma"],
            "share": [1 / 3, np.nan, 1e-12, np.inf],
            "count": pd.array([1, None, 3, 1], "Int64"),
            "is_ok": [True, False, True, True],
            "kind": pd.Categorical(["x", None, "y", "x"]),
        }
    )
    for table in (frame, frame[["share"]], frame.head(0)):
        write_csv(table, tmp_path / "a.csv", separator)
        options = {"sep": separator, "lineterminator": "\n", "float_format": "%.10g"}
        assert (tmp_path / "a.csv").read_text() == table.to_csv(index=False, **options)

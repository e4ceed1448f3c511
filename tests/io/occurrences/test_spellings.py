"""The same few records, as different programs and people write them."""

import numpy as np
import pandas as pd
import pytest

from paleoml.errors import PaleomlError

TAXA = ["Abies", "Alnus", "Betula", "Pinus", "Poaceae", "Quercus"]
RANDOM = np.random.default_rng(0)
COUNTS = pd.DataFrame(RANDOM.integers(0, 60, (10, 6)), [f"s{n}" for n in range(10)], TAXA)
DECIMALS = [4.3, 7.1, 12.8, 5.6, 9.9, 6.2, 8.4, 11.7, 4.9, 10.1]


def finds(header, *cells):
    rows = (f"A;{taxon};{cells[at % len(cells)]}\n" for at, taxon in enumerate(TAXA))
    return f"site;taxon;{header}\n" + "".join(rows)


def matrix(counts=COUNTS, **more):
    return counts.assign(**more).to_csv(index_label="site")


@pytest.mark.parametrize(
    ("header", "cells", "position"),
    [
        ("lat;lon", "184500S;0473000E", [-18.75, 47.5]),
        ("lat;lon", "N1845;W12030", [18.75, -120.5]),
        ("lat;lon", "0345.6S;03630.0E", [-3.76, 36.5]),
        ("lat;NS;lon;EW", "18.75;S;47.5;W", [-18.75, -47.5]),
        ("lat_deg;lat_min;hem;lon_deg;lon_min", "0;45;South;-47;30", [-0.75, -47.5]),
        ("Latitude_S;Longitude_W", "18.75;47.5", [-18.75, -47.5]),
        ("latdeg;latmin;latdir;lngdeg;lngmin;lngdir", "18;45;S;47;30;W", [-18.75, -47.5]),
        ("latdeg;latdec;lngdeg;lngdec", "18;-18.75;47;-47.5", [-18.75, -47.5]),
        ("lon;lat;min", "10;45;3", [45, 10]),
        ("site_lat;site_long", "18.75;47.5", [18.75, 47.5]),
        ("lat;lat_min;lon;lon_min", "18.75;18;47.5;47", [18.75, 47.5]),
    ],
)
def test_positions(read, header, cells, position):
    assert read(finds(header, cells)).sites.loc["A", ["lat", "lon"]].tolist() == pytest.approx(
        position
    )


@pytest.mark.parametrize(
    ("header", "cells", "ma"),
    [
        ("Age (Ma)", "5.3-4.1", [5.3, 4.1]),
        ("age", "40 to 45 ka", [0.045, 0.04]),
        ("Age (ka)", "45 ± 2", [0.045, 0.045]),
        ("Age (Ma)", "ca. 4.5", [4.5, 4.5]),
        ("Alter (ka)", "45", [0.045, 0.045]),
        ("cal. yr B.P.", "4500", [0.0045, 0.0045]),
        ("Age (14C yr BP);Age (cal yr BP)", "4000;4500", [0.0045, 0.0045]),
        ("age_14C_BP;age_cal_BP", "4000;4500", [0.0045, 0.0045]),
        ("age;unit", "45;ka", [0.045, 0.045]),
        ("age;unit", "45;A", [45, 45]),
        ("Lower age (Ma);Upper age (Ma)", "5;4", [5, 4]),
        ("Lower age (Ma);Upper age (Ma)", "4;5", [5, 4]),
    ],
)
def test_ages(read, header, cells, ma):
    sites = read(finds(header, cells)).sites
    assert sites.loc["A", ["max_age", "min_age"]].tolist() == pytest.approx(ma)


@pytest.mark.parametrize(
    ("cells", "values", "n_present"),
    [
        (["n.d.", "-999", "3", "5", "2", "0"], "abundances", 5),
        (["2", "", "", "", "", "0"], "presences", 5),
        (["rare", "common", "F", "absent", "rare", "rare"], "presences", 5),
    ],
)
def test_a_find_that_was_not_counted_is_present(read, cells, values, n_present):
    found = read(finds("abundance", *cells))
    assert (found.values, found.presence.nnz) == (values, n_present)


def test_the_layers_of_a_cave_are_kept_apart(read):
    text = finds("Layer", "IV", "V")
    assert read(text).sites.index.tolist() == ["A (IV)", "A (V)"]
    assert read(text, pool=True).sites.index.tolist() == ["A"]


@pytest.mark.parametrize(
    "text",
    [
        matrix(Calcium=DECIMALS),
        matrix(Lycopodium=20848),
        matrix(Concentration=RANDOM.integers(20_000, 90_000, 10)),
        matrix((COUNTS > 30).astype(int), Altura=RANDOM.integers(200, 900, 10)),
    ],
    ids=["decimals", "constant", "vast", "among presences"],
)
def test_a_measurement_with_a_latin_ending_is_no_taxon(read, text):
    assert read(text).taxa == TAXA


def test_grains_counted_in_halves_and_thirds_are_a_taxon(read):
    assert "Picea" in read(matrix(Picea=[1.5, 2.33, 7.5, 4.67, 3.25] * 2)).taxa


def test_a_code_among_counts_is_no_count(read):
    assert read(matrix(Picea=[9999, 99, *range(8)])).abundance.max() == 99


def test_a_tilia_sheet(read):
    rows = [
        "Code,Name,Element,Group,5,15,25",
        "#Chron1,Age model,,,100,400,900",
        "#Samp.Analyst,Analyst,,,AB,AB,AB",
        *(f"{t[:3]},{t},pollen,TRSH,{at + 3},{9 - at},{at % 2}" for at, t in enumerate(TAXA)),
        "Lyc,Lycopodium,counted,LABO,80,95,60",
    ]
    found = read("\n".join(rows), age_unit="years")
    assert found.sites["max_age"].tolist() == pytest.approx([0.0001, 0.0004, 0.0009])
    assert (found.taxa, found.sites.index.tolist()) == (TAXA, ["5", "15", "25"])


def test_what_stands_beside_the_sites_of_a_turned_table(read):
    turned = COUNTS.T.assign(**{"Mass (kg)": DECIMALS[:6]})
    turned.insert(0, "Total", COUNTS.sum())
    turned.insert(0, "No.", range(1, 7))
    found = read(turned.to_csv(index_label="Taxon").replace("Poaceae", f"Herbs{',' * 13}\nPoaceae"))
    assert (found.taxa, found.sites.index.tolist()) == (TAXA, COUNTS.index.tolist())


@pytest.mark.parametrize(
    "below", ["site,pH,depth\ns0,5,3\ns1,6,4\n", "Legend\nCode,Meaning\nx,seen\nf,fragment\n"]
)
def test_a_second_table_is_left_out(read, said, below):
    found = read(f"{matrix()}\n{below}")
    assert (found.taxa, len(found.sites)) == (TAXA, 10)
    assert "left out a second table, from row 13 on" in said()


def test_a_second_table_with_the_columns_in_another_order_is_refused(read):
    with pytest.raises(PaleomlError, match="row 13 starts a second table"):
        read(f"{matrix()}\n{matrix(COUNTS[TAXA[::-1]])}")


def test_marks_after_a_gap_are_no_header(read):
    found = read("site,Bos,Sus,Ovis\nA,1,0,1\nB,0,1,1\n\nCave,cf.,aff.,\nD,1,1,0\n")
    assert found.presence.nnz == 8


def test_ditto_marks_and_shortened_genera(read):
    found = read("site,taxon\nA,Equus ferus\nidem,E. altidens\nB,Equus altidens\nid.,E. ferus\n")
    assert (found.taxa, found.presence.nnz) == (["Equus altidens", "Equus ferus"], 4)
    assert found.sites.index.tolist() == ["A", "B"]


def test_a_darwin_core_record_without_a_status_is_present(read):
    found = read("locality,scientificName,occurrenceStatus\nA,Bos,\nA,Sus,present\n")
    assert found.presence.nnz == 2


def test_rows_after_a_gap_are_still_data(read):
    found = read("site,taxon,count\nA,Bos,1\nA,Sus,2\n\nCave,Ovis,n.d.\nCave,Sus,3\n")
    assert found.presence.nnz == 4

"""What the reader makes of tables that do not say what they are."""

import numpy as np
import pandas as pd
import pytest

from paleoml.errors import PaleomlError
from paleoml.io.occurrences.sites import read_sites
from paleoml.io.tables.reader import read_table

TREES = ["Abies", "Betula", "Corylus", "Fagus", "Olea", "Picea"]


def pollen(n_rows=20):
    counts = np.random.default_rng(0).integers(1, 60, (n_rows, len(TREES)))
    return pd.DataFrame(counts, pd.Index([f"s{n}" for n in range(n_rows)], name="site"), TREES)


def finds(header, *places, taxa=("Bos", "Sus", "Ovis")):
    return f"taxon,{header}\n" + "".join(f"{taxon},{place}\n" for place in places for taxon in taxa)


@pytest.mark.parametrize(
    ("header", "value", "ma"),
    [
        ("Age (kya)", 120, 0.12),
        ("age_kyr", 120, 0.12),
        ("Age (yrs)", 3500, 0.0035),
        ("Age (Myr BP)", 12, 12),
        ("Age.cal.BP", 3500, 0.0035),
        ("cal yr BP", 3500, 0.0035),
        ("MeanAge_ma", 12, 12),
        ("age", "120 ka", 0.12),
        ("age", 12, 12),
    ],
)
def test_ages_are_converted_from_the_unit_they_state(read, header, value, ma):
    assert read(finds(f"site,{header}", f"A,{value}")).sites["max_age"].tolist() == [ma]


@pytest.mark.parametrize(
    "text", ["sample,Depth,Age,Abies\na,0,1,4\nb,10,3,5\n", "site,age,Abies\na,100,4\nb,3000,5\n"]
)
def test_ages_that_could_be_years_need_their_unit(read, said, text):
    with pytest.raises(PaleomlError, match=r"could be years.*--age-unit"):
        read(text)
    assert read(text, age_unit="years").sites["max_age"].max() in (3e-6, 3e-3)
    assert read(text, need_ages=False).sites["max_age"].isna().all()
    assert "not used as an age" in said()


@pytest.mark.parametrize(
    ("header", "value", "ages"),
    [
        ("stage", "Tortonian", [11.63, 7.246]),
        ("Epoch", "upper Miocene", [11.63, 5.333]),
        ("age", "Early-Middle Miocene", [23.04, 11.63]),
        ("interval", "Plio-Pleistocene", [5.333, 0.0117]),
        ("period", "Cretaceous (late Maastrichtian)", [72.2, 66]),
        ("early_interval,late_interval", "Viséan,Serpukhovian", [346.7, 323.4]),
        ("max_age,min_age", "Palaeocene,Eocene", [66, 33.9]),
        ("stage,epoch", ",Eocene", [56, 33.9]),
        ("stage,max_age,min_age", "Tortonian,10,9", [10, 9]),
    ],
)
def test_named_intervals_become_ages(read, header, value, ages):
    sites = read(finds(f"site,{header}", f"A,{value}")).sites
    assert sites[["max_age", "min_age"]].to_numpy().tolist() == [ages]


def test_names_and_numbers_may_share_a_column_of_ages(read, said):
    assert read(finds("site,age", "A,9", "B,Danian")).sites["max_age"].tolist() == [9, 66]
    assert read(finds("site,interval", "A,MN 9")).sites["max_age"].isna().all()
    assert "the ICS chart has no MN 9" in said()


def test_an_unknown_unit_of_age_is_refused(read):
    with pytest.raises(PaleomlError, match="not a known unit of age"):
        read(finds("site,Age (eons)", "A,3"))


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Key", lambda table: np.arange(1000, 1020)),
        ("POLLSUM", lambda table: table.sum(axis=1)),
        ("Conifers", lambda table: table["Abies"] + table["Picea"]),
        ("Elv", lambda table: table["Olea"] * 37 + 5),
        ("Moisture", lambda table: np.linspace(0.31, 0.9, 20) ** 2),
        ("Labnr", lambda table: 5000 + np.arange(20) * 7 % 20),
        ("Winter", lambda table: table["Olea"] - 30),
        ("Water (cm)", lambda table: table["Olea"] % 7),
    ],
)
def test_columns_that_describe_samples_are_no_taxa(read, said, header, values):
    table = pollen().assign(**{header: values})
    found = read(table.to_csv())
    assert found.taxa == TREES
    assert header in found.extras
    assert f"not read as taxa: {header}" in said()


def test_a_column_can_be_declared_a_taxon(read):
    text = pollen().assign(Oak=lambda table: table["Olea"] * 2 + 1).to_csv()
    assert "Oak" in read(text, as_taxon="Oak").taxa
    assert "Oak" in read(text, known=["Oak"]).taxa


@pytest.mark.parametrize("whole", [1, 100])
def test_a_column_outside_the_total_is_no_taxon_whatever_its_name(read, whole):
    shares = pollen().div(pollen().sum(axis=1), axis=0) * whole
    found = read(shares.assign(Anoxia=np.linspace(0.3, 0.9, 20) * whole).round(4).to_csv())
    assert (found.taxa, found.values) == (TREES, "abundances")


def counted_to(totals, seed=0):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(totals, rng.dirichlet([9, 5, 3, 1, 0.5, 0.3], len(totals)))
    return pd.DataFrame(counts, pollen(len(totals)).index, TREES)


def test_taxa_that_are_tallied_outside_a_fixed_count_stay(read):
    outside = {"Cedrus": 400 + pollen()["Olea"] * 13, "Sphagnum": 9 + pollen()["Abies"] * 4}
    assert set(read(counted_to([300] * 20).assign(**outside).to_csv()).taxa) == {*TREES, *outside}


@pytest.mark.parametrize("turned", [False, True])
def test_a_subtotal_is_no_taxon_when_one_of_its_parts_is_ignored(read, turned):
    table = counted_to(range(200, 600, 20))
    table["Arbores"] = table[TREES[:4]].sum(axis=1)
    text = (table.T.rename_axis("taxon") if turned else table).to_csv()
    assert read(text).taxa == TREES
    assert read(text, ignore=[TREES[1]]).taxa == [TREES[0], *TREES[2:]]


@pytest.mark.parametrize("part", range(4))
def test_a_subtotal_is_no_taxon_when_a_cell_is_missing(read, part):
    table = counted_to(range(200, 600, 20)).astype(float)
    table["Arbores"] = table[TREES[:4]].sum(axis=1)
    table.iloc[3, part] = np.nan
    assert read(table.to_csv()).taxa == TREES


def test_a_measurement_that_is_steadier_than_a_count_is_no_taxon(read):
    table = counted_to(range(200, 600, 20)).assign(Salinitas=34 + pollen()["Olea"] % 3)
    assert read(table.to_csv()).taxa == TREES


@pytest.mark.parametrize("seed", range(5))
def test_dominant_and_steady_taxa_stay(read, seed):
    rng = np.random.default_rng(seed)
    for counts in (
        counted_to([300] * 12, seed),
        counted_to(rng.integers(300, 320, 12), seed),
        rng.multinomial(300, [0.95, 0.01, 0.01, 0.01, 0.01, 0.01], 12),
        rng.poisson([9000, 4000, 300, 50, 20, 2], (12, 6)),
        rng.integers(3, 6, (12, 6)),
    ):
        assert read(pd.DataFrame(counts, pollen(12).index, TREES).to_csv()).taxa == TREES


def test_a_measurement_does_not_make_a_dominant_taxon_look_too_steady(read):
    counts = np.random.default_rng(0).multinomial(300, [0.95, *[0.01] * 5], 20)
    table = pd.DataFrame(counts, pollen().index, TREES).assign(Altura=range(400, 2400, 100))
    assert set(read(table.to_csv()).taxa) >= set(TREES)


@pytest.mark.parametrize("turned", [False, True])
def test_a_taxon_that_could_be_a_measurement_is_named(read, said, turned):
    table = counted_to(range(200, 600, 20)).assign(Altura=range(1500, 500, -50))
    text = (table.T.rename_axis("taxon") if turned else table).to_csv()
    assert read(text, ignore=["Altura"]).taxa == TREES
    assert "Altura" not in said()
    assert "Altura" in read(text).taxa
    assert "in nearly every sample: Altura (550 to 1,500), Abies" in said()


def test_totals_are_neither_a_taxon_nor_a_site(read):
    found = read("site,Bos,Sus,Total NISP\nA,10,10,20\nB,4,6,10\nC,0,3,3\nTotal NISP,14,19,33\n")
    assert found.abundance.toarray().tolist() == [[10, 10], [4, 6], [0, 3]]


def test_counts_under_an_unfamiliar_header_are_used_or_named(read, said):
    rows = "A,Abies,3\nA,Olea,4\nB,Abies,2\n"
    assert read("site,taxon,rel_abund\n" + rows).abundance.sum() == 9
    assert read("site,taxon,grains\n" + rows).abundance is None
    assert "grains was not used" in said()


def test_shares_of_some_of_the_taxa_are_not_certainties(read):
    found = read("site,Bos,Sus\nA,0.6,0.1\nB,0.5,0.3\n")
    assert (found.values, found.certainty.min(), found.certainty.max()) == ("abundances", 1, 1)
    unclear = "site,Bos,Sus,Ovis\nA,0.4,0.4,0.3\nB,0.45,0.3,0.45\n"
    with pytest.raises(PaleomlError, match="--values abundances or --values certainties"):
        read(unclear)
    assert read(unclear, values="certainties").abundance is None


def test_forms_and_families_stay_as_typed(read):
    names = [
        *("Alnus", "Alnus viridis", "Poaceae", "Quercus (deciduous)", "Quercus (evergreen)"),
        *("Orbulina universa (Pink)", "Orbulina universa (White)", "Pinus", "cf. Pinus"),
    ]
    text = f"site,{','.join(names)}\nA,1,2,3,4,5,6,7,8,9\n"
    assert sorted(read(text).taxa) == sorted(names)
    assert read(text, rank="genus").taxa == ["Alnus", "Orbulina", "Pinus", "Poaceae", "Quercus"]


def test_each_dated_row_of_a_core_is_a_sample(read, said):
    text = "Site,Age.cal.BP,Abies,Olea\nMere,11000,37,2\nMere,500,1,29\nTarn,800,3,4\n"
    sites = read(text).sites
    assert sites.index.tolist() == ["Mere (11000)", "Mere (500)", "Tarn"]
    assert sites["locality"].tolist() == ["Mere", "Mere", "Tarn"]
    assert "--pool" in said()
    assert read(text, pool=True).abundance.toarray().tolist() == [[38, 31], [3, 4]]


def test_a_table_of_sites_gets_the_ids_of_its_matrix(read, tmp_path):
    found = read("Core,lat,lon,Abies,Olea\nA,1,2,37,2\nA,5,6,1,29\n,7,8,3,4\nB,3,3,0,1\n")
    sites = read_sites(read_table(tmp_path / "table.csv"))
    assert sites["site"].tolist() == found.sites.index.tolist() == ["A", "A (2)", "row 4", "B"]


@pytest.mark.parametrize(
    ("text", "sites"),
    [
        (finds("site,age", "Bed,7.5", "Bed,0.5"), ["Bed (7.5)", "Bed (0.5)"]),
        (finds("site,depth", "Pit,10", "Pit,20"), ["Pit (10)", "Pit (20)"]),
        (finds("site,lon,lat", "Cave,10,40", "Cave,100,40"), ["Cave", "Cave (2)"]),
        (finds("site,lon,lat", "Cave,10,40", "Cave,10.01,40"), ["Cave"]),
        (finds("site,max_age,min_age", "Bed,12,11", "Bed,12,10.5"), ["Bed"]),
        ("site,taxon,age_ka\nCave,Bos,31\nCave,Sus,33\nCave,Ovis,40\n", ["Cave"]),
        (
            finds("site,lon,lat", "Quarry,1,2", "NR,-100,35", "NR,9,3"),
            ["Quarry", "site 1", "site 2"],
        ),
        (finds("site", "Big Pit", "Big Pit", "big_pit."), ["Big Pit"]),
        (finds("site", "KF", "NR", "WT"), ["KF", "NR", "WT"]),
        (finds("site", "Quarry", "unknown"), ["Quarry"]),
        (finds("phylum,lng,lat", "Chordata,1,2", "Chordata,3,4"), ["site 1", "site 2"]),
    ],
)
def test_which_records_are_one_site(read, text, sites):
    assert read(text).sites.index.tolist() == sites


def test_rows_without_a_site_are_counted(read, said):
    assert read(finds("site", "A", "")).certainty.nnz == 3
    assert "3 of 6 rows have no site" in said()


def test_the_collection_name_beats_a_column_called_name(read):
    found = read("collection_no,Name,collection_name,accepted_name\n1,Smith,Big Pit,Bos\n")
    assert found.sites["name"].tolist() == ["Big Pit"]


def test_names_split_over_two_columns(read):
    found = read("lid,genus_name,species_name\n1,Bos,taurus\n2,Sus,scrofa\n")
    assert (found.taxa, found.sites.index.tolist()) == (["Bos taurus", "Sus scrofa"], ["1", "2"])


def test_the_compact_vocabulary_of_the_paleobiology_database(read):
    found = read(
        "oid,cid,idn,tna,rnk,eag,lag\no1,c1,Equus ? major,Equus major,3,3.6,2.6\n"
        "o2,c1,? Canis minor,Canis minor,3,3.6,2.6\no3,c2,Ferae indet.,Ferae,25,5,4\n"
    )
    assert found.taxa == ["Canis", "Equus"]
    assert found.certainty.toarray()[0].tolist() == pytest.approx([0.7, 1])
    assert found.sites["max_age"].tolist() == [3.6, 5]


def test_neotoma_samples(read):
    rows = [
        f"7,Long Lake,{sample},{sample * 5},Calendar years BP,{name},{group},{sample}\n"
        for sample in (101, 102)
        for name, group in (("Pinus", "TRSH"), ("Poaceae", "UPHE"), ("Lycopodium spike", "LABO"))
    ]
    header = "siteid,sitename,sampleid,age,agetype,variablename,ecologicalgroup,value\n"
    found = read(header + "".join(rows))
    assert found.taxa == ["Pinus", "Poaceae"]
    assert found.abundance.toarray().tolist() == [[101, 101], [102, 102]]
    assert found.sites["max_age"].tolist() == [0.000505, 0.00051]


def test_a_turned_matrix_may_give_depths_and_ages_in_its_rows(read):
    found = read("name,S1,S2\nDepth,5,15\nAge (ka),1,2\nAbies,3,0\nPinus,4,9\nPoaceae,1,2\n")
    assert found.taxa == ["Abies", "Pinus", "Poaceae"]
    assert found.sites[["depth", "max_age"]].to_numpy().tolist() == [[5, 0.001], [15, 0.002]]


@pytest.mark.parametrize(
    ("text", "message", "settled"),
    [
        (
            "entitynum,varname,varnum,count\n1,Acacia,10,21\n1,Olea,11,5\n2,Acacia,10,4\n",
            "--set columns.taxon='varname' --set columns.site=NAME",
            {"columns": {"site": "entitynum", "taxon": "varname"}},
        ),
        (
            ",Samos,Kos,Pikermi\nEquus,1,0,1\nCanis,0,1,1\n",
            "--layout taxa-in-rows or --layout sites-in-rows",
            {"layout": "taxa-in-rows"},
        ),
        (
            "Core,type,grains\nA,oak,3\nA,pine,4\nB,oak,1\n",
            "--set columns.taxon='type'",
            {"columns": {"site": "Core", "taxon": "type"}},
        ),
        (
            "site,Gattung,species\nA,Equus,major\nB,Canis,minor\n",
            "--set columns.genus='Gattung'",
            {"columns": {"genus": "Gattung"}},
        ),
        (
            "site,taxon,grains\nA,Abies,0\nA,Olea,4\nB,Abies,2\nB,Olea,0\n",
            "--set columns.abundance='grains'",
            {"columns": {"abundance": "grains"}},
        ),
    ],
)
def test_two_plausible_readings_stop_the_run_until_one_is_chosen(read, text, message, settled):
    with pytest.raises(PaleomlError, match=message):
        read(text)
    assert len(read(text, **settled).taxa) == 2

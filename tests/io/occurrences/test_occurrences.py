import numpy as np
import pandas as pd
import pytest

from paleoml.errors import PaleomlError

EPITHETS = ("alba", "nigra", "rubra")


def cells(found, matrix=None):
    entries = (found.certainty if matrix is None else matrix).tocoo()
    return {
        (found.sites.index[row], found.taxa[column]): round(float(value), 3)
        for row, column, value in zip(*entries.coords, entries.data, strict=True)
    }


@pytest.mark.parametrize(
    "text",
    [
        "site,taxon\nA,Bos\nA,Equus\nB,Equus\n",
        "My fauna\n\nLocality;GENUS\nA; bos \na;EQUUS\nA;Equus\n\nB;Equus sp.\n",
        "site,taxon,presence\nA,Bos,1\nA,Equus,1\nB,Bos,0\nB,Equus,1\n",
        "site,taxon,present\nA,Bos,x\nA,Equus,x\nB,Bos,\nB,Equus,x\n",
        "site,Bos,Equus\nA,1,1\nB,0,1\n",
        "Cave,Bos,Equus\nA,x,X\nB,,x\n",
        ",Bos,Equus\nA,TRUE,TRUE\nB,FALSE,TRUE\n",
        "site,Bos,Equus,elevation,Collector\nA,1,1,300,Smith\nB,NA,1,0,Jones\n",
        "taxon,A,B\nBos,1,0\nEquus,1,1\n",
        "locationID,scientificName,taxonRank,occurrenceStatus\nA,Bos L.,GENUS,present\n"
        'A,"Equus Linnaeus, 1758",GENUS,present\nB,Equus,GENUS,present\nB,Bos,GENUS,absent\n',
    ],
)
def test_every_layout_gives_the_same_matrix(read, text):
    assert cells(read(text)) == {("A", "Bos"): 1, ("A", "Equus"): 1, ("B", "Equus"): 1}


def test_now_export(read):
    found = read(
        "LIDNUM\tNAME\tLAT\tLONG\tMAX_AGE\tMIN_AGE\tFAMILY\tGENUS\tSPECIES\tID_STATUS\n"
        "1\tCave\t40.5\t-3.5\t12\t11\tFelidae\tLynx\tlynx\tspecies id uncertain\n"
        "1\tCave\t40.5\t-3.5\t12\t11\tFelidae\tLynx\tindet.\t\\N\n"
        "1\tCave\t40.5\t-3.5\t12\t11\tCanidae\tCanis\tindet.\tgenus id uncertain\n"
        "2\tCave\t\\N\t\\N\t9\t8\tFelidae\tindet.\tindet.\t\\N\n"
    )
    assert (found.layout, found.rank) == ("NOW", "genus")
    assert cells(found) == {("1", "Lynx"): 1, ("1", "Canis"): 0.7}
    assert found.sites.loc["1"].tolist()[:5] == ["Cave", -3.5, 40.5, 12, 11]
    assert found.sites.index.tolist() == ["1", "2"]
    assert found.records["outcome"].tolist() == ["used", "merged", "used", "dropped"]
    assert found.records[["row", "written"]].iloc[-1].tolist() == [5, "Felidae indet."]


@pytest.mark.parametrize(
    "preamble",
    ["", '"Data Provider","The Paleobiology Database"\n"","base_name","X"\n"Records:"\n'],
)
def test_paleobiology_database_download(read, preamble):
    found = read(
        preamble + "collection_no,identified_name,accepted_name,accepted_rank,genus,"
        "max_ma,min_ma,lng,lat\n"
        "7,cf. Oldus sp.,Newus,genus,Newus,50,48,1,2\n"
        "7,Cladia indet.,Cladia,unranked clade,NO_GENUS_SPECIFIED,50,48,1,2\n"
        "8,Gavialoidea sp.,Gavialoidea,genus,Gavialoidea,40,38,3,4\n"
        "8,Newus n. sp. major,Newus (Subus) major,species,Newus (Subus),40,38,3,4\n"
    )
    assert cells(found) == {("7", "Newus"): 0.7, ("8", "Gavialoidea"): 1, ("8", "Newus"): 1}
    assert found.sites.loc["8", ["lon", "max_age"]].tolist() == [3, 40]


def test_sites_known_only_by_position_are_numbered(read):
    found = read(
        "scientificName,identificationQualifier,decimalLongitude,decimalLatitude\n"
        "Bos taurus,cf.,1.5,2.5\nEquus zebra,,1.5,2.5\nEquus zebra,,,\n"
    )
    assert cells(found) == {("site 1", "Bos taurus"): 0.7, ("site 1", "Equus zebra"): 1}
    assert found.records["reason"].iloc[-1] == "no site"


def test_ranks(read):
    text = (
        "site,taxon,family\nA,Bos taurus,Bovidae\nA,Bos indet.,Bovidae\n"
        "B,Bovidae indet.,\nB,Equus zebra,Equidae\n"
    )
    assert read(text).taxa == ["Bos", "Equus"]
    assert read(text, rank="species").taxa == ["Bos taurus", "Equus zebra"]
    assert cells(read(text, rank="family")).keys() == {
        ("A", "Bovidae"),
        ("B", "Bovidae"),
        ("B", "Equidae"),
    }
    assert "Bovidae" in read(text, rank="as-named", keep_indeterminate=True).taxa
    assert read("site,taxon\nA,Bos taurus\nA,Bos indicus\n").taxa == ["Bos indicus", "Bos taurus"]


def test_counts_are_summed_when_species_roll_up(read):
    found = read("site,Bos_taurus,Bos_indicus,Ovis\nA,3,4,0\nB,0,0,12\n")
    assert found.taxa == ["Bos_indicus", "Bos_taurus", "Ovis"]
    aligned = found.align(["Equus", "Bos"])
    assert aligned.abundance.toarray().tolist() == [[0, 7], [0, 0]]
    assert aligned.records["reason"].iloc[-1] == "not among the known taxa"


def test_fractions_are_certainties_unless_each_site_sums_to_one(read):
    assert cells(read("site,Bos,Ovis\nA,0.7,1\nB,0.9,?\n"))["A", "Bos"] == 0.7
    shares = read("site,Bos,Ovis\nA,0.7,0.3\nB,0.1,0.9\n")
    assert (cells(shares)["A", "Bos"], cells(shares, shares.abundance)["A", "Bos"]) == (1, 0.7)


def test_site_columns_of_a_wide_table_are_not_taxa(read, said):
    found = read(
        "Bos,Ovis,Capra,Sus,Cervus,LIDNUM,LOC,LATSTR,LONGSTR,Age (ka),teeth,Member\n"
        "1,0,1,0,1,21,21,40 30 00 N,03°15'W,120,14,Upper\n0,1,1,1,0,22,22,10.25,5 E,80,9,Lower\n"
    )
    assert found.taxa == ["Bos", "Capra", "Cervus", "Ovis", "Sus"]
    assert found.sites[["lat", "lon", "max_age"]].to_numpy().tolist() == [
        [40.5, -3.25, 0.12],
        [10.25, 5, 0.08],
    ]
    assert found.extras["Member"].tolist() == ["Upper", "Lower"]
    assert "not read as taxa: teeth (a measurement), Member" in said()


def test_a_wide_table_without_ids_keeps_its_first_column(read):
    found = read("Bos,Ovis\n5,2\n9,0\n1,7\n")
    assert (found.taxa, found.sites.index.tolist()) == (["Bos", "Ovis"], ["1", "2", "3"])


def test_extras_are_the_columns_that_are_constant_at_each_site(read):
    found = read(
        "Place,Beast,member,bone\nA,Bos,KBS,rib\nA,Ovis,,jaw\nB,Bos,Okote,rib\n",
        columns={"site": "Place", "taxon": "Beast"},
    )
    assert found.extras["member"].tolist() == ["KBS", "Okote"]
    assert "bone" not in found.extras


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,Bos,Ovis\nA,1,0\nB,0,l\nC,0,1\n", "row 3: Ovis is 'l', which is not a presence"),
        ("site,Bos,Ovis\nA,1,0\nB,-1,1\nC,0,1\n", "row 3: Bos is '-1'"),
        ("site,taxon,certainty\nA,Bos,1\nB,Bos,90\n", "row 3: certainty is '90', which is above 1"),
        (
            "site,taxon,lat\nA,Bos,4\nB,Bos,north\n",
            "row 3: lat is 'north', which is not a coordinate",
        ),
        ("Cave,taxon\nA,Bos\nB,Ovis\n", "has no column 'site'.*columns.site='Cave'"),
        ("site,beast\nA,Bos\nA,Ovis\n", "neither a column 'taxon' nor a column of numbers"),
    ],
)
def test_errors_name_the_place_and_the_value(read, text, message):
    with pytest.raises(PaleomlError, match=message):
        read(text)


def rewritings(counts, sites, taxa, rng):
    """Write one table of counts in each supported way."""
    wide = pd.DataFrame(counts, pd.Index(sites, name="site"), taxa)
    long = wide.reset_index().melt("site", var_name="taxon", value_name="count")
    found = long[long["count"] > 0]
    split = found["taxon"].str.split(n=1, expand=True).set_axis(["Genus", "Species"], axis=1)
    summed = wide.assign(SUM=wide.sum(axis=1), Tmin=rng.normal(size=len(wide)).round(2))
    yield wide.to_csv()
    yield wide.replace(0, "").to_csv(sep=";", index_label="Cave")
    yield wide.rename(columns=lambda name: name.replace(" ", ".")).to_csv(index_label="")
    yield wide.reset_index().to_csv()
    yield summed.to_csv(sep="\t")
    yield pd.concat([wide, wide.sum().to_frame("All sites").T]).to_csv(index_label="site")
    yield wide.T.to_csv(index_label="taxon")
    yield wide.T.assign(Total=wide.sum()).to_csv(index_label="")
    yield summed.T.to_csv(index_label="")
    yield long.to_csv(index=False)
    yield found.sample(frac=1, random_state=0).to_csv(index=False, header=["Loc", "Taxa", "NISP"])
    yield pd.concat([found.drop(columns="taxon"), split], axis=1).to_csv(index=False)
    by_site = found.sort_values("site", kind="stable")
    yield by_site.assign(site=by_site["site"].mask(by_site["site"].duplicated())).to_csv(
        index=False
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_table_rewritten_in_any_supported_way_gives_the_same_counts(read, seed):
    rng = np.random.default_rng(seed)
    sites = [f"S{n}" for n in range(12)]
    taxa = [f"{genus} {epithet}" for genus in ("Abies", "Pinus", "Salix") for epithet in EPITHETS]
    counts = rng.poisson(rng.uniform(0.5, 20, len(taxa)), (len(sites), len(taxa)))
    expected = {(sites[r], taxa[c]): counts[r, c] for r, c in zip(*counts.nonzero(), strict=True)}
    for text in rewritings(counts, sites, taxa, rng):
        found = read(text)
        got = cells(found, found.abundance)
        assert {(site, taxon.replace(".", " ")): n for (site, taxon), n in got.items()} == expected

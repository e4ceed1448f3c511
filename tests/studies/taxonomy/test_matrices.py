"""Character matrices, and other references that cannot test a classifier."""

import numpy as np
import pandas as pd
import pytest

import paleoml
from paleoml import PaleomlError
from paleoml.datasets.simulated.taxonomy import simulate
from paleoml.studies.taxonomy.config import Inputs, Settings
from paleoml.studies.taxonomy.inputs.data import load
from paleoml.studies.taxonomy.train import train

ROWS = {
    "Alphus_unus": "0 0 0 1 ?",
    "Betus_duo": "1 2 (01) 1 0",
    "Gammus_sp.": "1 1 {01} - 1",
    "Deltus_tres": "0 2 1 0 1",
}
NEXUS = (
    "#NEXUS\n[made up]\nBEGIN DATA; DIMENSIONS NTAX=4 NCHAR=5;\n"
    'FORMAT SYMBOLS="012" MISSING=? GAP=-;\nMATRIX\n'
    + "\n".join(f"{name} {row.replace(' ', '')}" for name, row in ROWS.items())
    + "\n;\nEND;\nBEGIN ASSUMPTIONS;\nTYPESET * mine = unord: 1 3-5, ord: 2;\nEND;\n"
)
MESQUITE = """#nexus
begin taxa; dimensions ntax=4; taxlabels 'Alphus unus' Betus_duo 'Gammus sp.' Deltus_tres; end;
begin characters; dimensions nchar=5; format datatype=standard gap=- missing=? symbols="0~2"
interleave; charstatelabels 1 keel / absent present;
matrix
'Alphus unus' 00
Betus_duo 12
'Gammus sp.' 11
Deltus_tres .2

'Alphus unus' 01?
Betus_duo (0 1)10
'Gammus sp.' {0 1}-1
Deltus_tres 101
;
end;
begin assumptions; options deftype=ord; typeset * untitled = unord: 1 3 - .; end;
"""
TNT = """mxram 100; nstates 8;
xread 'made up' 5 4
Alphus_unus 0001?
Betus_duo 12[01]10
Gammus_sp.\t11[01]-1
Deltus_tres 02101
;
ccode -[/1 0.4 + 1;
proc /;
"""


@pytest.fixture
def opened(tmp_path):
    def read(text, **inputs):
        (tmp_path / "matrix.txt").write_bytes(text.encode())
        return load(Inputs(specimens=tmp_path / "matrix.txt", **inputs))

    return read


@pytest.mark.parametrize("text", [NEXUS, NEXUS.replace("\n", "\r"), MESQUITE, TNT])
def test_each_dialect_gives_the_same_matrix(opened, text):
    data = opened(text)
    assert data.ids.tolist() == [name.replace("_", " ") for name in ROWS]
    assert [trait.ordered for trait in data.matrix.traits] == [False, True, False, False, False]
    assert [data.matrix.cells(at).tolist() for at in (2, 3, 4)] == [
        ["0", "0&1", "0&1" if text == TNT else "0/1", "1"],
        ["1", "1", "-", "0"],
        ["", "0", "1", "1"],
    ]


def test_names_exclusions_and_continuous_characters_follow_the_file(opened):
    keel = opened(MESQUITE).matrix.traits[0]
    assert (keel.name, keel.state_names) == ("character 1 (keel)", ("absent", "present"))
    assert len(opened(NEXUS.replace("TYPESET", "EXSET * x = 4-5; TYPESET")).matrix.traits) == 3
    mixed = "xread 2 3\n&[cont]\nAus 1.5\nBus 2.0-3.0\nCus ?\n&[num]\nAus 0\nBus 1\nCus 1\n;"
    np.testing.assert_equal(opened(mixed).matrix.X, [[1.5, 0], [2.5, 1], [np.nan, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NEXUS.replace("NTAX=4", "NTAX=5"), "NEXUS file whose matrix cannot be read"),
        (NEXUS.replace("0001?", "0001"), "NEXUS file whose matrix cannot be read"),
        (NEXUS[:130], "NEXUS file"),
        ("#NEXUS\nbegin trees; tree t = (a,b); end;", "NEXUS file with 0 complete character"),
        (NEXUS.replace("NCHAR=5", "NCHAR=5000"), "5,000 characters; the limit is 2,000"),
        (TNT.replace("02101", "0210"), "5 characters, but Deltus_tres has 4"),
    ],
)
def test_a_damaged_matrix_is_refused_by_the_name_of_its_format(opened, text, message):
    with pytest.raises(PaleomlError, match=message):
        opened(text)


def test_distances_keep_the_kinds_of_cell_apart(opened):
    tables = train(opened(NEXUS), Settings()).tables
    np.testing.assert_equal(tables["comparable"].iloc[0, 1:].tolist(), [4, 4, 3, 4])
    # The ordered step from 0 to 1 counts a half, as does 0 against (01); 0 against {01} nothing.
    np.testing.assert_allclose(
        tables["distances"].iloc[0, 1:].tolist(), [0, 2.5 / 4, 1.5 / 3, 3 / 4]
    )


def test_a_matrix_gets_a_bundle_and_places_new_specimens(tmp_path):
    (tmp_path / "matrix.nex").write_text(NEXUS)
    bundle = paleoml.train(
        "taxonomy", specimens=tmp_path / "matrix.nex", out=tmp_path / "m", track=False
    )
    wanted = {"trees/upgma.nwk", "keys/taxa.txt", "figures/ordination.svg", "tables/groups.csv"}
    assert wanted <= set(bundle.manifest.files)
    new = pd.DataFrame([["F1", "0", "2", "?", "0", "1"], ["F2", "1", *"????"]])
    new.columns = ["id", *(f"char{n}" for n in range(1, 6))]
    answers = bundle.predict(new).table[["id", "prediction", "status", "comparable"]]
    assert answers.to_numpy().tolist() == [
        ["F1", "Deltus tres", "uncertain", 4],
        ["F2", "", "unknown", 1],
    ]


def test_the_key_leads_every_taxon_to_its_name_whatever_its_unknown_states_are(load_frame):
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.choice(list("abc"), (25, 12))).add_prefix("c")
    names = [f"Taxon {number}" for number in range(25)]
    scored = truth.mask(rng.random(truth.shape) < 0.25).assign(taxon=names)
    key = train(load_frame(scored), Settings(clustering={"bootstraps": 1})).tables["key_taxa"]

    def follow(specimen, couplet=1):
        a, b = key[key["couplet"] == couplet].itertuples()
        trait, _, state = b.condition.partition(": ")
        lead = b if specimen[trait] == state else a
        return lead.taxon.split(" or ") if lead.taxon else follow(specimen, lead.go_to)

    endings = truth.apply(follow, axis=1)
    assert all(name in ending for name, ending in zip(names, endings, strict=True))
    assert endings.map(len).mean() < 1.2


def test_a_table_with_no_label_is_grouped_and_ordinated(load_frame, ask):
    frame = simulate(n_specimens=40, n_genera=2, n_species=2)
    result = train(load_frame(frame, label=[]), Settings(clustering={"bootstraps": 1}))
    assert pd.crosstab(result.tables["groups"]["ward_group"], frame["genus"]).max().sum() == 40
    assert set(result.tables["key_groups"]["taxon"]) == {"Group 1", "Group 2"}
    places = ask(result.model, frame)[["coordinate_1", "coordinate_2"]]
    np.testing.assert_allclose(places, result.tables["ordination"].iloc[:, -2:], atol=1e-3)

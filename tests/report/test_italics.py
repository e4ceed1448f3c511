import pytest

from paleoml.report.italics import italic_names, italicised
from paleoml.report.style import new_figure, styled, svg_of


@pytest.mark.parametrize(
    ("labels", "rank", "expected"),
    [
        ("Emydoidea, Clemmys, Emydidae indet., Emydinae", "Genus", "Clemmys, Emydoidea"),
        ("Emydoidea blandingii, Testudinoidea", "label", "Emydoidea blandingii"),
        ("Cervoidea, Pan, Equus sp., OTU 12", "taxon", "Equus, Pan"),
        ("Geospiza, Certhidea, Camarhynchus", "label", "Camarhynchus, Certhidea, Geospiza"),
        ("Megaraptora, Abelisauridae, Spinosauridae, Carnosauria, Tetanurae", "clade", ""),
        ("G. ruber, Orbulina universa", "label", "G. ruber, Orbulina universa"),
        ("G_aff_trinii, G_ciliata, G.ruber", "Species", "G.ruber, G_aff_trinii, G_ciliata"),
        ("Sheep, Goat, Red deer", "species", ""),
        ("Homo sapiens, Pan troglodytes, Other", "species", "Homo sapiens, Pan troglodytes"),
        ("Unnamed dromaeosaurid, Basal Theropoda, Troodon", "genus", "Troodon"),
        ("Upper, Lower, Red deer", "jaw", ""),
    ],
)
def test_only_genera_and_species_are_chosen(labels, rank, expected):
    assert ", ".join(italic_names(labels.split(", "), rank)) == expected


@pytest.mark.parametrize(
    "marked",
    [
        "It is <i>Bos</i> or <i>Equus quagga</i>, not Bovidae or Bosnia.",
        "<i>Equus</i> was found with <i>E. quagga</i> in bed E. at the top.",
        "<i>Equus</i> (<i>Hippotigris</i>) <i>quagga</i> (12) and <i>Bos</i> sp. (Kanapoi)",
        "<i>Equus</i>_<i>quagga</i> is in Equus_quagga_12.ply, in scans/Equus and Bos.ply",
        "<i>Equus qua…</i>",
        "A bone of <i>E</i>_aff_<i>quagga</i>, <i>E.</i><i>quagga</i> or <i>Bos</i> sp. B is E",
    ],
)
def test_names_are_found_within_sentences(marked):
    plain = marked.replace("<i>", "").replace("</i>", "")
    assert (
        italicised(f'<p title="Bos">{plain}', ["Bos sp. B", "Equus quagga"])
        == f'<p title="Bos">{marked}'
    )


def test_names_are_found_in_any_text_of_a_figure():
    with styled():
        figure, axes = new_figure()
        axes.set_title("Bos <b> and Bovidae")
        svg = svg_of(figure, ["Bos"]).decode()
    assert '<tspan style="font-style: italic">Bos</tspan> &lt;b&gt; and Bovidae</text>' in svg

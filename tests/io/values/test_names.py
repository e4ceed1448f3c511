import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paleoml.io.values.names import match_names, parse_name, suggest_spellings


@pytest.mark.parametrize(
    ("text", "name", "rank", "certainty", "genus_certainty"),
    [
        ("Equus quagga", "Equus quagga", "species", 1, 1),
        ("  EQUUS_QUAGGA ", "Equus quagga", "species", 1, 1),
        ("equus.quagga", "Equus quagga", "species", 1, 1),
        ("Equus quagga Boddaert, 1785", "Equus quagga", "species", 1, 1),
        ("Equus quagga (Boddaert, 1785)", "Equus quagga", "species", 1, 1),
        ("Equus Linnaeus, 1758", "Equus", "genus", 1, 1),
        ("Equus (Hippotigris) quagga", "Equus quagga", "species", 1, 1),
        ("Equus quagga boehmi", "Equus quagga boehmi", "species", 1, 1),
        ("Equus cf. quagga", "Equus quagga", "species", 0.7, 1),
        ("Equus cf. E. quagga", "Equus quagga", "species", 0.7, 1),
        ("Equus sp. cf. E. quagga", "Equus", "genus", 1, 1),
        ("Equus aff. quagga", "Equus quagga", "species", 0.5, 1),
        ("Equus quagga?", "Equus quagga", "species", 0.7, 1),
        ("cf. Equus sp.", "Equus", "genus", 0.7, 0.7),
        ("?Equus", "Equus", "genus", 0.7, 0.7),
        ("Equus ? sp.", "Equus", "genus", 0.7, 0.7),
        ('"Equus" sp.', "Equus", "genus", 0.7, 0.7),
        ("Equus sp. indet.", "Equus", "genus", 1, 1),
        ("Equus sp. A", "Equus sp. A", "species", 1, 1),
        ("Equus n. sp.", "Equus", "genus", 1, 1),
        ("Equus quagga/zebra", "Equus quagga/zebra", "genus", 1, 1),
        ("n. gen. Equus n. sp. quagga", "Equus quagga", "species", 1, 1),
        ("Equus quagga gen. et sp. nov.", "Equus quagga", "species", 1, 1),
        ("Procaimanoidea sp.", "Procaimanoidea", "genus", 1, 1),
        ("Equidae", "Equidae", "higher", 1, 1),
        ("Equidae indet.", "Equidae", "higher", 1, 1),
        ("Equidae gen. et sp. indet.", "Equidae", "higher", 1, 1),
        ("Equidae sp.", "Equidae", "higher", 1, 1),
        ("indet.", "", "none", 1, 1),
        ("Gen. sp.", "", "none", 1, 1),
        ("NO_GENUS_SPECIFIED", "", "none", 1, 1),
        ("Ammonia d'Orbigny", "Ammonia", "genus", 1, 1),
        ("Propotamochoerus van der Made", "Propotamochoerus", "genus", 1, 1),
        ("Czekanowskia Heer", "Czekanowskia", "genus", 1, 1),
        ("Dalmanitina Šnajdr", "Dalmanitina", "genus", 1, 1),
        ("Gazella Tanaka, 1980", "Gazella", "genus", 1, 1),
        ("Fagaceae Dumort.", "Fagaceae", "higher", 1, 1),
        ("Canis lupus von Meyer et al., 1832", "Canis lupus", "species", 1, 1),
        ("Bos Taurus", "Bos taurus", "species", 1, 1),
        ("Bos taurus L.", "Bos taurus", "species", 1, 1),
        ("Red Deer", "Red Deer", "informal", 1, 1),
        ("Equus ? simplicidens", "Equus simplicidens", "species", 0.7, 1),
        ("Equus? simplicidens", "Equus simplicidens", "species", 0.7, 0.7),
        ("? Canis lepophagus", "Canis lepophagus", "species", 0.7, 0.7),
        ("Globorotalia hirsuta (sin.)", "Globorotalia hirsuta (sin.)", "species", 1, 1),
        ("Globorotalia hirsuta L", "Globorotalia hirsuta L", "species", 1, 1),
        ("Globorotalia menardii + tumida", "Globorotalia menardii + tumida", "species", 1, 1),
        ("Eunotia exigua Kütz. var. bidens Hust.", "Eunotia exigua var. bidens", "species", 1, 1),
        ("Quercus (deciduous)", "Quercus (deciduous)", "genus", 1, 1),
        ("Betula (Chamaebetula)", "Betula (Chamaebetula)", "genus", 1, 1),
        ("Ulmus.Zelkova", "Ulmus Zelkova", "genus", 1, 1),
        ("Fabaceae (herbs)", "Fabaceae (herbs)", "higher", 1, 1),
        ("OTU 12", "OTU 12", "informal", 1, 1),
        ("sp_1", "sp_1", "informal", 1, 1),
        ("Taxon B", "Taxon B", "informal", 1, 1),
        ("<script>", "<script>", "informal", 1, 1),
        ("=1+1", "=1+1", "informal", 1, 1),
    ],
)
def test_open_nomenclature(text, name, rank, certainty, genus_certainty):
    parsed = parse_name(text)
    assert (parsed.name, parsed.rank) == (name, rank)
    assert (parsed.certainty, parsed.genus_certainty) == (certainty, genus_certainty)


@pytest.mark.parametrize(
    ("status", "as_species", "as_genus"),
    [
        ("", 1, 1),
        ("species id uncertain", 0.7, 1),
        ("Genus ID uncertain", 0.7, 0.7),
        ("family id uncertain", 0.5, 0.5),
    ],
)
def test_now_status(status, as_species, as_genus):
    name = parse_name("Lynx lynx").with_status(status)
    assert (name.certainty_at("species"), name.certainty_at("genus")) == (as_species, as_genus)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    st.lists(
        st.sampled_from(
            [
                "Equus",
                "quagga",
                "cf.",
                "?",
                "sp.",
                "indet.",
                "(A)",
                "n.",
                "gen.",
                "2",
                '"',
                "Equidae",
            ]
        ),
        max_size=5,
    )
)
def test_a_name_finds_its_parsed_form_in_any_case(words):
    text = " ".join(words)
    name = parse_name(text).name
    assert match_names([text], [name]) == [name] or not name
    assert parse_name(text.upper()).name.casefold() == parse_name(text.lower()).name.casefold()


def test_names_match_at_the_lowest_known_rank():
    known = ["Equus", "Equus_quagga", "T1"]
    names = ["equus cf. quagga", "Equus quagga boehmi", "Equus zebra", "t1", "T2", "indet."]
    assert match_names(names, known) == ["Equus_quagga", "Equus_quagga", "Equus", "T1", None, None]


def test_forms_match_in_any_spelling_and_never_each_other():
    known = ["Quercus.deciduous", "Orbulina universa (Pink)", "Orbulina universa (White)"]
    names = ["Quercus (deciduous)", "Quercus (evergreen)", "Orbulina universa (white)"]
    assert match_names([*names, "Orbulina universa"], known) == [known[0], None, known[2], None]


def test_only_single_slips_are_suggested():
    names = ["Gazella", "Procyon", "Taxon12", "Gazela", "Gaezlla", "Gazelle", "Urocyon", "Taxon13"]
    assert suggest_spellings(names) == dict.fromkeys(["Gazela", "Gaezlla", "Gazelle"], "Gazella")
    assert suggest_spellings(["Gazella", "Gazela"], known=["Gazella"]) == {"Gazela": "Gazella"}

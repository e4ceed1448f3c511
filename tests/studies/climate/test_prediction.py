from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import paleoml
from paleoml.errors import PaleomlError
from paleoml.studies.climate import predict as prediction
from paleoml.studies.climate.config import PredictOptions


@pytest.fixture
def predict(bundle, files):
    def run(lists, model=None, **options):
        rows = [(site, taxon) for site, taxa in lists.items() for taxon in taxa]
        source = files.write("query", pd.DataFrame(rows, columns=["site", "taxon"]))
        return prediction.predict(model or bundle.model, source, PredictOptions(**options))

    return run


@pytest.fixture(scope="module")
def fauna(simulated):
    return simulated.read("occurrences").query("site == 'S1'")["taxon"].tolist()


@pytest.fixture(scope="module")
def extinct(simulated):
    return simulated.read("fossils").query("site == 'L1'")["taxon"].tolist()


def test_predict_repeats_the_estimates_made_in_training(bundle, simulated):
    table = paleoml.predict(bundle, simulated["fossils"]).table
    assert list(table)[:7] == ["id", "prediction", "lower", "upper", "status", "reason", "nearest"]
    np.testing.assert_allclose(table["upper"], bundle.table("fossil_localities")["upper"])


def test_each_locality_gets_a_model_that_can_work(bundle, predict, fauna, extinct):
    routes = {
        key: replace(route, score=float(key.startswith("names")))
        for key, route in bundle.model.routes.items()
    }
    model = replace(bundle.model, routes=routes)
    table = predict({"living": fauna, "extinct": extinct}, model).table
    assert table["method"].tolist() == [model.route(link).method for link in ("names", "traits")]
    assert table["nearest"][0].startswith("S1; ")


def test_nothing_usable_is_unknown_and_the_names_are_listed(predict, fauna):
    typo = fauna[0] + "x"
    answer = predict({"a": [typo, "<script>"], "b": [*fauna, typo]})
    nothing, mostly = answer.table.to_dict("records")
    assert (nothing["status"], nothing["share_used"]) == ("unknown", 0)
    assert np.isnan([nothing["prediction"], nothing["lower"], nothing["upper"]]).all()
    assert nothing["reason"] == "none of its taxa is living, or has traits or a living relative"
    assert (mostly["unmatched"], mostly["taxa_used"]) == (typo, len(fauna))
    assert f"{typo} ({fauna[0]}?)" in answer.notes[-1]


def test_a_short_list_is_flagged_and_wider(predict, extinct):
    short, long = predict({"short": extinct[:2], "long": extinct}).table.to_dict("records")
    assert short["too_few_taxa"] and not long["too_few_taxa"]
    assert short["status"] == "uncertain"
    assert "fewer than 5 usable taxa" in short["reason"]
    assert short["upper"] - short["lower"] > long["upper"] - long["lower"]


def test_a_mixture_of_opposite_faunas_has_no_analogue(predict, simulated):
    traits = simulated.read("traits")[:70]
    extremes = traits.query(
        "(crown_height == 1 and lophs == 0) or (crown_height == 3 and lophs == 2)"
    )
    assert predict({"mixed": extremes["taxon"]}).table["no_analogue"][0]


def test_species_count_once_and_spelling_order_and_company_do_not_matter(predict, fauna, extinct):
    for taxa in (fauna, extinct):
        messy = [f"{name.upper()} {species}" for name in taxa[::-1] for species in ("sp.", "major")]
        alone = predict({"a": taxa}).table
        together = predict({"a": messy, "b": fauna[:3] + extinct[:3]}).table
        pd.testing.assert_frame_equal(together[:1], alone)


def test_new_taxa_are_used_through_their_traits_or_relatives(predict, files, fauna, extinct):
    new = [f"New {number}" for number in range(len(extinct))]
    traits = files.read("traits").set_index("taxon").loc[extinct].assign(taxon=new)
    source = files.write(
        "new", traits.iloc[:, ::-1].rename(columns=str.upper), sep=";", decimal=","
    )
    by_traits = predict({"a": new}, traits=source).table
    pd.testing.assert_frame_equal(by_traits, predict({"a": extinct}).table)

    kin = files.write("kin", pd.DataFrame({"taxon": new[:6], "relative": fauna[:6]}))
    by_kin = predict({"a": new[:6]}, relatives=kin).table
    assert by_kin["prediction"][0] == pytest.approx(files.read("sites")["npp"][0], abs=350)


def test_traits_in_other_units_are_flagged(predict, files, extinct):
    traits = files.read("traits")
    source = files.write("grams", traits.assign(mass_kg=traits["mass_kg"] * 1000))
    table = predict({"a": extinct}, traits=source).table
    assert "most of its taxa have traits outside the range of living ones" in table["reason"][0]


def test_a_missing_trait_is_named(predict, files, extinct):
    source = files.write("fewer", files.read("traits").drop(columns="lophs"))
    with pytest.raises(PaleomlError, match=r"fewer\.csv has no column 'lophs'"):
        predict({"a": extinct}, traits=source)


def test_without_traits_relatives_work_but_are_not_trusted(simulated, predict, extinct):
    model = simulated.train(traits=None).model
    assert predict({"a": extinct}, model).table["status"][0] == "unknown"
    table = predict({"a": extinct}, model, relatives=simulated["relatives"]).table
    assert table["prediction"][0] == pytest.approx(simulated.read("truth")["npp"][0], abs=350)
    assert "it rests on relatives, whose error could not be measured" in table["reason"][0]
    with pytest.raises(PaleomlError, match="trained without traits"):
        predict({"a": extinct}, model, traits=simulated["traits"])

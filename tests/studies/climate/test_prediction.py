from dataclasses import replace
from itertools import combinations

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


def test_traits_in_a_stated_unit_are_converted(predict, files, extinct):
    traits = files.read("traits")
    source = files.write(
        "grams",
        traits.assign(mass_g=traits.pop("mass_kg") * 1000).drop(columns="mass_kg", errors="ignore"),
    )
    converted = predict({"a": extinct}, traits=source).table
    pd.testing.assert_frame_equal(converted, predict({"a": extinct}).table)


def test_a_model_is_refitted_to_the_traits_that_there_are(bundle, files):
    source = files.write("fewer", files.read("traits")[["taxon", "lophs"]])
    fewer = paleoml.predict(bundle, files["fossils"], traits=source)
    assert "fitted again on lophs alone" in " ".join(fewer.account)
    old = fewer.table["age_ma"] > 6
    usual = bundle.table("fossil_localities")
    assert (fewer.table["standard_error"] > usual["standard_error"])[old].all()
    truth = files.read("truth").set_index("site")["npp"][fewer.table["id"]].to_numpy()
    assert np.mean((fewer.table["lower"] < truth) & (truth < fewer.table["upper"])) > 0.85


def test_a_table_with_none_of_the_traits_is_refused(predict, files, extinct):
    source = files.write("other", files.read("traits")[["taxon"]].assign(legs=4))
    with pytest.raises(PaleomlError, match=r"other\.csv has no column 'crown_height'"):
        predict({"a": extinct}, traits=source)


def test_a_now_export_goes_to_a_trend_in_one_step(bundle, files):
    finds = files.read("fossils").merge(files.read("traits")).query("age > 2")
    export = pd.DataFrame(
        {
            "LIDNUM": finds["site"].str[1:],
            "MAX_AGE": finds["age"] + 0.2,
            "MIN_AGE": finds["age"] - 0.2,
            "ORDER": "Artiodactyla",
            "GENUS": finds["taxon"].str.replace("Simu", "Nov"),
            "SPECIES": "major",
            "TCRWNHT": finds["crown_height"].map({1: "bra", 2: "mes", 3: "hys"}),
            "CROWNTYP": "L22" + finds["lophs"].astype("str") + "1",
        }
    )
    hunters = export.assign(ORDER="Carnivora", GENUS="Felis", TCRWNHT="bra", CROWNTYP="S2100")
    source = files.write("now", pd.concat([export, hunters]))
    answer = paleoml.predict(bundle, source, out=files.folder / "answers.csv")
    assert "crown_height from TCRWNHT; lophs from CROWNTYP" in " ".join(answer.account)
    truth = files.read("truth").set_index("site")["npp"]["L" + answer.table["id"]].to_numpy()
    assert np.abs(answer.table["prediction"] - truth).mean() < 150
    assert (answer.table["share_used"] == 1).all()
    assert "Age (Ma)" in (files.folder / "answers-trend.svg").read_text()


def test_thinning_does_not_move_the_mean_estimate(bundle, predict, extinct):
    triples = {str(number): some for number, some in enumerate(combinations(extinct[:9], 3))}
    table = predict({"whole": extinct[:9]} | triples).table
    assert table["prediction"][1:].mean() == pytest.approx(table["prediction"][0], abs=1e-3)


def test_richness_counts_only_as_far_as_the_specimens_support(bundle, files, predict, extinct):
    counts = {"scraps": [1, 2, 1, 3, 1, 1], "quarry": [90_000] * 6}
    rows = [
        (site, *find) for site, some in counts.items() for find in zip(extinct, some, strict=False)
    ]
    source = files.write("counted", pd.DataFrame(rows, columns=["site", "taxon", "abundance"]))
    table = paleoml.predict(bundle, source).table
    partial, whole = (
        predict({"a": extinct[:6]}, complete=flag).table["prediction"][0] for flag in (False, True)
    )
    assert abs(whole - partial) > 10
    assert table["sample_coverage"].tolist() == [0.5, 1]
    np.testing.assert_allclose(table["prediction"], [partial, whole], atol=0.5)


def test_only_unfamiliar_faunas_of_new_taxa_get_wider_intervals(bundle, predict, files):
    model = replace(bundle.model, link="traits")
    lists = files.read("occurrences").groupby("site")["taxon"].agg(list)
    fauna = max(lists, key=len)
    traits = files.read("traits")
    source = files.write("new", traits.assign(taxon=traits["taxon"].str.replace("Simu", "Nov")))
    new = [name.replace("Simu", "Nov") for name in fauna]
    lists = {"living": fauna, "renamed": new, "part": fauna[::2][:7], "new part": new[::2][:7]}
    errors = predict(lists, model, traits=source).table["standard_error"]
    assert errors[1] == pytest.approx(errors[0])
    assert errors[3] > 1.05 * errors[2]


def test_evaluate_scores_new_sites_and_notices_old_ones(bundle, files):
    truth = files.read("truth")
    in_kg = files.write("kg", truth[["site"]].assign(**{"NPP (kg/m2/yr)": truth["npp"] / 1000}))
    scored = bundle.evaluate(files["fossils"], truth=in_kg)
    errors = (
        bundle.table("fossil_localities").set_index("id")["prediction"]
        - truth.set_index("site")["npp"]
    )
    assert scored.metrics["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert scored.metrics["coverage"] >= 0.9
    assert scored.n_in_training == 0
    modern = files.read("occurrences").merge(files.read("sites")[:20][["site", "npp"]])
    renamed = files.write("renamed", modern.assign(site="again " + modern["site"]))
    assert bundle.evaluate(renamed).n_in_training == 20


def test_the_evidence_names_the_taxon_that_pulls_the_estimate(predict, simulated):
    traits = simulated.read("traits")[70:]
    grazers = traits.query("crown_height == 3 and lophs == 2")["taxon"].tolist()[:4]
    browser = traits.query("crown_height == 1 and lophs == 0")["taxon"].iloc[0]
    analogues, drivers = predict({"other": grazers, "a": [*grazers, browser]}).evidence(1)
    assert analogues.table["chord_distance"].is_monotonic_increasing
    assert drivers.table.iloc[0, 0] == browser
    assert drivers.table.iloc[0, 1] > 100


def test_without_traits_relatives_work_but_are_not_trusted(simulated, predict, extinct):
    model = simulated.train(traits=None).model
    assert predict({"a": extinct}, model).table["status"][0] == "unknown"
    table = predict({"a": extinct}, model, relatives=simulated["relatives"]).table
    assert table["prediction"][0] == pytest.approx(simulated.read("truth")["npp"][0], abs=350)
    assert "it rests on relatives, whose error could not be measured" in table["reason"][0]
    with pytest.raises(PaleomlError, match="trained without traits"):
        predict({"a": extinct}, model, traits=simulated["traits"])

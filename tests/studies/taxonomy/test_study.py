"""The whole study, on simulated leaves."""

import numpy as np
import pandas as pd
import pytest

import paleoml
from paleoml import PaleomlError
from paleoml.core.folders import file_hashes
from paleoml.datasets.simulated.taxonomy import NOISE, simulate, write
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.train import train

GROUPS = {"macroscopic": ["leaf *"], "cuticular": ["cuticle *"]}
QUICK = Settings(repeats=1, folds=3, clustering={"bootstraps": 5})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaves")
    write(folder)
    inputs = {"label": ["genus", "species"], "trait_groups": GROUPS}
    paleoml.train(
        "taxonomy",
        specimens=folder / "specimens.csv",
        out=folder / "model",
        track=False,
        jobs=1,
        **inputs,
    )
    return folder


@pytest.fixture(scope="module")
def new():
    return simulate(n_specimens=350)


def read(folder, name):
    return pd.read_csv(folder / "model" / "tables" / f"{name}.csv")


def identify(folder, frame, **options):
    frame.to_csv(folder / "new.csv", index=False)
    return paleoml.predict(folder / "model", folder / "new.csv", **options).table


def binomials(frame):
    return frame["genus"] + " " + frame["species"]


def test_the_nested_score_holds_on_new_specimens(folder, new):
    answers, scores = identify(folder, new), read(folder, "ranks").set_index("rank")["accuracy"]
    assert scores["genus"] > 0.95
    assert scores["species"] > 0.8
    assert (answers["species_prediction"] == binomials(new)).mean() > scores["species"] - 0.05
    assert answers["id"].tolist() == new["id"].tolist()


def test_the_planted_traits_and_genera_are_recovered(folder):
    shares = read(folder, "trait_groups").set_index(["rank", "group"])["share"]
    assert shares["genus", "macroscopic"] > 0.7
    assert shares["species", "cuticular"] > 0.6
    traits = read(folder, "trait_importance").query("traits == 'all traits'")
    assert not set(traits[traits["key"]]["trait"]) & set(NOISE)
    twins = traits[traits["trait"].isin(["leaf length", "leaf width"])]
    assert twins["redundant_with"].notna().sum() >= 2
    groups = read(folder, "groups")
    assert pd.crosstab(groups["ward_group"], groups["accepted"]).max(axis=1).sum() >= 30


def test_the_papers_protocol_covers_every_scenario(folder):
    table = read(folder, "paper_protocol")
    assert table.groupby(["rank", "traits"])["method"].nunique().tolist() == [5] * 6
    best = table[table["chosen"]].set_index(["rank", "traits"])["test_accuracy"]
    assert best["species", "all traits"] > best["species", "macroscopic"] + 0.3
    assert read(folder, "paper_confusion")["count"].sum() == 6 * 20


@pytest.mark.parametrize("hidden", [0.3, 0.7])
def test_answers_stay_safe_with_traits_missing(folder, new, hidden):
    gaps = np.random.default_rng(0).random(new.shape) < hidden
    gaps[:, :3] = False
    answers, truth = identify(folder, new.mask(gaps)), binomials(new)
    right = answers["prediction"] == truth.where(answers["rank"] == "species", new["genus"])
    assert (~right & (answers["status"] == "ok")).sum() <= 0.05 * (answers["status"] == "ok").sum()
    listed = [
        name in names for name, names in zip(truth, answers["species_candidates"], strict=True)
    ]
    assert np.mean(listed) > 0.85
    assert (answers["species_prediction"].str.split().str[0] == answers["genus_prediction"]).all()
    assert not (answers["species_confidence"] > answers["genus_confidence"]).any()


def overlapping(n, seed, n_taxa=4):
    """Taxa a few standard deviations apart, each along its own measurement."""
    rng, taxa = np.random.default_rng(seed), np.arange(n) % n_taxa
    X = 20 + rng.normal(size=(n, 6)) + 3.5 * np.eye(6)[taxa]
    names = np.array(["Aus", "Bus", "Cus", "Dus", "Eus"])[taxa]
    return pd.DataFrame(X.round(2), columns=list("abcdef")).assign(taxon=names)


def test_confidence_and_statuses_hold_on_fresh_specimens(trained, ask):
    model, fresh = trained(overlapping(400, 0), method="ensemble").model, overlapping(5000, 1, 5)
    is_known, gaps = fresh["taxon"] != "Eus", np.random.default_rng(0).random((5000, 7)) < 0.4
    for frame in (fresh.mask(gaps), fresh):
        answers = ask(model, frame.assign(id=range(5000)))
        right, has_guess = answers["prediction"] == fresh["taxon"], answers["confidence"].notna()
        gap = (answers["confidence"] - right)[is_known & has_guess].mean()
        assert abs(gap) < 0.04
    assert (answers["status"][is_known] == "unknown").mean() == pytest.approx(0.055, abs=0.035)
    is_ok, weights = answers["status"] == "ok", np.where(is_known, 0.9 / 4, 0.1)
    assert np.average(right[is_ok], weights=weights[is_ok]) >= 0.95
    assert is_ok[is_known].mean() > 0.5
    assert (answers["typicality"][right] < 0.2).mean() == pytest.approx(0.2, abs=0.07)


@pytest.mark.parametrize("n", [8, 20])
def test_a_model_of_noise_says_so_and_gives_no_ok(trained, ask, n):
    noise = pd.DataFrame(np.random.default_rng(n).normal(20, 2, (100 + n, 4)), columns=list("abcd"))
    result = trained(noise[:n].assign(taxon=["Aus", "Bus"] * (n // 2)), method="lda")
    assert (result.guessing.beaten, result.scores[1].folds[0]) == (False, 0.5)
    answers = ask(result.model, noise[n:])
    assert "ok" not in set(answers["status"])
    assert answers["reason"].str.contains("better than guessing").all()


def teeth(unit=" (mm)"):
    sizes = np.repeat([[30.0, 18, 45], [3, 1.8, 4.5]], 24, axis=0)
    sizes *= np.random.default_rng(0).lognormal(0, 0.05, sizes.shape)
    names = [name + unit for name in ("length", "width", "height")]
    return pd.DataFrame(sizes.round(2), columns=names).assign(taxon=np.repeat(["Equus", "Mus"], 24))


def test_stated_units_are_converted_and_others_are_suspected(trained, ask):
    model = trained(teeth(), method="lda").model
    for written in (
        {"length": ["3.0 cm"], "width": ["1.8cm"], "height": ["0.045 m"]},
        {"length": ["cm", 3.0], "width": ["cm", 1.8], "height": ["cm", 4.5]},
        {"Length [cm]": [3.0], "width_cm": [1.8], "height (µm)": [45000]},
    ):
        assert ask(model, pd.DataFrame(written)).loc[0, ["prediction", "status"]].tolist() == [
            "Equus",
            "ok",
        ]
    slips = pd.DataFrame({"length": [30000, 300], "width": [18000, 18], "height": [45000, 45]})
    assert ask(model, slips)["reason"].str.partition(";")[0].tolist() == [
        "probably other units: it fits with length (mm) and 2 more divided by 1000",
        "probably other units: it fits with length (mm) divided by 10",
    ]


def test_centimetres_are_not_ok_against_references_with_no_unit(trained, ask):
    in_cm = pd.DataFrame({"length (cm)": [3.0], "width (cm)": [1.8], "height (cm)": [4.5]})
    answer = ask(trained(teeth(""), method="lda").model, in_cm).iloc[0]
    assert (answer["status"], answer["reason"][:20]) == ("uncertain", "probably other units")


def test_mislabelled_references_are_listed_and_doubtful_ones_are_not_scored(trained):
    frame = teeth()
    frame.loc[3, "taxon"], frame.loc[30, "taxon"] = "Mus", "cf. Equus"
    result = trained(frame, method="ensemble")
    suspects = result.tables["suspect_references"].sort_values("row")
    listed = suspects[["row", "other_name", "marked_doubtful"]].to_numpy().tolist()
    assert listed == [[5, "Equus", False], [32, "Mus", True]]
    assert result.tables["held_out"]["right"].value_counts().to_dict() == {True: 46, False: 1}


def test_an_answer_says_which_traits_decided_it(trained, ask):
    model = trained(overlapping(80, 0), method="lda").model
    new = pd.DataFrame([["K7", 24, 21, 20, 20, 20, 26]], columns=["Inventar", *"abcdef"])
    answer = ask(model, new).iloc[0]
    assert (answer["id"], answer["prediction"], answer["comparable"]) == ("K7", "Aus", 6)
    assert (answer["decided_by"][0], answer["outside_range"]) == ("a", "f")


def test_references_are_placed_where_the_ordination_has_them(folder):
    answers = paleoml.predict(folder / "model", folder / "specimens.csv").table
    drawn = read(folder, "ordination").iloc[:, -2:].to_numpy()
    assert (
        np.abs(answers[["coordinate_1", "coordinate_2"]] - drawn).mean().max() < 0.1 * drawn.std()
    )


def test_evaluate_scores_new_specimens_and_knows_the_old(folder, new):
    bundle, fresh = paleoml.load(folder / "model"), new.assign(id="N" + new["id"])
    metrics = bundle.evaluate(fresh).metrics
    right = identify(folder, fresh)["species_prediction"] == binomials(fresh)
    assert (metrics["accuracy"], metrics["cases_in_training"]) == (right.mean(), 0)
    truth = fresh[["species", "id", "genus"]].iloc[::-1]
    assert bundle.evaluate(fresh.drop(columns=["genus", "species"]), truth=truth).metrics == metrics
    assert bundle.evaluate(folder / "specimens.csv").n_in_training == 80


def test_without_a_cuticle_the_answer_falls_back_to_the_genus(folder, new):
    answers = identify(folder, new.loc[:, ~new.columns.str.startswith("cuticle")])
    fell_back = (answers["rank"] == "genus") & (answers["status"] == "ok")
    assert fell_back.mean() > 0.5
    assert (answers["prediction"] == new["genus"])[fell_back].mean() > 0.95
    assert answers["next_trait"][fell_back].str.startswith("cuticle").all()


def test_the_suggested_trait_helps_more_than_another(folder, new):
    traits, rng = new.columns[3:], np.random.default_rng(0)
    shown = pd.DataFrame(rng.random((len(new), len(traits))) < 0.25, columns=traits)

    def accuracy_with(extra):
        known = shown | (extra[:, None] == traits.to_numpy())
        return (
            identify(folder, new[traits].where(known))["species_prediction"] == binomials(new)
        ).mean()

    suggested = identify(folder, new[traits].where(shown))["next_trait"].to_numpy()
    other = np.array([rng.choice(traits[~row]) for row in shown.to_numpy()])
    assert accuracy_with(suggested) > accuracy_with(other) + 0.03


def test_withheld_taxa_are_seldom_given_a_wrong_name(folder):
    withheld = read(folder, "withheld_taxa")
    species = withheld[withheld["class"].str.contains(" ")]
    assert (len(withheld), len(species)) == (39, 35)
    assert species["broader_ok_rate"].mean() > 0.6
    assert withheld["wrong_ok_rate"].mean() < 0.2


def test_doubtful_rows_say_why(folder, new):
    frame = new.iloc[:4].astype(object)
    frame.loc[0, "leaf shape"], frame.loc[1, "leaf length"] = "round", ">40"
    frame.loc[2, frame.columns[3:]] = "?"
    frame.loc[3, frame.columns[3:11]] *= [5, 0.2] * 4
    answers = identify(folder, frame, probabilities=True)
    assert answers["status"].tolist() == ["uncertain", "uncertain", "unknown", "unknown"]
    assert answers["reason"].tolist() == [
        "leaf shape is 'round', a state that no reference specimen has",
        "leaf length is '>40', only a limit",
        "too little is preserved: nothing can be compared",
        "unlike every reference, so probably of an unseen class",
    ]
    assert answers["prediction"][2] == ""
    assert answers["confidence"].isna().tolist() == [False, False, True, True]
    assert answers.filter(like="genus_probability").iloc[0].sum() == pytest.approx(1, abs=1e-3)


def test_headings_may_differ_in_case_and_order(folder, new):
    changed = new.iloc[:20, ::-1].rename(columns=lambda name: name.upper().replace(" ", "_"))
    pd.testing.assert_frame_equal(identify(folder, changed), identify(folder, new.iloc[:20]))


def test_a_table_without_the_traits_is_refused(folder):
    with pytest.raises(PaleomlError, match=r"new\.csv has none of the model's traits: leaf length"):
        identify(folder, pd.DataFrame({"id": ["a"], "weight": [3]}))


def test_following_the_printed_key_names_the_genus(folder, new):
    key = read(folder, "key_genus")

    def holds(condition, specimen):
        trait, _, states = condition.removesuffix(" *").partition(": ")
        if states:
            return specimen[trait] in states.split(" or ")
        trait, _, limit = trait.partition(" at most ")
        return specimen[trait] <= float(limit)

    def follow(specimen, couplet=1):
        a, b = key[key["couplet"] == couplet].itertuples()
        lead = a if holds(a.condition, specimen) else b
        return lead.taxon if np.isnan(lead.go_to) else follow(specimen, lead.go_to)

    assert (new.apply(follow, axis=1) == new["genus"]).mean() > 0.85
    assert key["condition"][0] in (folder / "model/keys/genus.txt").read_text()


def test_shuffled_labels_score_at_chance(load_frame):
    frame = simulate(n_specimens=160, n_species=4).drop(columns="species")
    rng = np.random.default_rng(0)
    shuffles = [frame.assign(genus=rng.permutation(frame["genus"])) for _ in range(2)]
    scores = [
        train(load_frame(each, "genus"), QUICK).metrics["accuracy_genus"] for each in shuffles
    ]
    assert np.mean(scores) == pytest.approx(0.25, abs=0.07)


def test_grouped_folds_do_not_reward_knowing_the_individual(trained):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 5)).repeat(3, axis=0) + rng.normal(0, 0.01, (120, 5)))
    frame = frame.add_prefix("m").assign(
        taxon=np.repeat(["Aus", "Bus"], 60), jaw=np.arange(120) // 3
    )
    assert trained(frame, method="kernel").metrics["accuracy_taxon"] < 0.7
    unmarked = trained(frame.drop(columns="jaw"), method="kernel").metrics
    assert unmarked["accuracy_taxon"] < 0.7 < 0.95 < unmarked["accuracy_with_near_copies"]


@pytest.mark.parametrize("method", ["lr", "knn", "nb", "cart", "svm", "extra-trees", "kernel"])
def test_a_tiny_table_trains_with_any_method_and_names_its_rare_class(load_frame, method):
    frame = pd.DataFrame(
        {"taxon": [*"aaaabbbbc"], "length": [1.0, 1.2, 1.1, 0.9, 5, 5.5, 6, 5.2, 20]}
    )
    result = train(load_frame(frame), QUICK.model_copy(update={"method": method}))
    assert result.method == method
    assert result.metrics["accuracy_taxon"] > 0.7
    assert any("cannot be scored: c." in note for note in result.notes)


def test_the_bundle_is_the_same_with_two_workers_and_keeps_names_as_text(tmp_path, monkeypatch):
    frame = simulate(n_specimens=24, n_genera=2, n_species=2).iloc[:, :9].drop(columns="species")
    frame["genus"] = np.repeat(["<script>x</script>", "=1+1"], 12)
    frame.to_csv(tmp_path / "t.csv", index=False)
    inputs = {"specimens": tmp_path / "t.csv", "label": "genus", "settings": {"repeats": 1}}
    # Each folder has a cache of its own, so only the third training finds its fits there.
    for name, folder, jobs in (("1", "a", 1), ("2", "b", 2), ("3", "a", 1)):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        paleoml.train("taxonomy", out=tmp_path / name, jobs=jobs, track=False, **inputs)
    assert file_hashes(tmp_path / "1") == file_hashes(tmp_path / "2") == file_hashes(tmp_path / "3")
    assert "<script>x" not in (tmp_path / "1/report.html").read_text()
    assert "'=1+1" in (tmp_path / "1/tables/classes.csv").read_text()


def test_genera_are_listed_for_italics_and_families_are_not(trained):
    frame = simulate(n_specimens=24, n_genera=2, n_species=2).iloc[:, :9].drop(columns="species")
    frame["genus"] = np.repeat(["Emydoidea", "Chrysemys", "Testudo"], 8)
    frame["family"] = np.repeat(["Emydidae", "Testudinidae"], [16, 8])
    result = trained(frame, "lda", label=["family", "genus"])
    assert result.taxa == ["Chrysemys", "Emydoidea", "Testudo"]

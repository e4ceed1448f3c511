from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from paleoml.core import parallel
from paleoml.core.configuration import configure, read_yaml
from paleoml.datasets.fetching import download
from paleoml.modelling.folds import Fold
from paleoml.studies.climate import held_out, paper
from paleoml.studies.climate.candidates import Candidates, link_of
from paleoml.studies.climate.config import PredictOptions
from paleoml.studies.climate.design import Design
from paleoml.studies.climate.evaluate import evaluate
from paleoml.studies.climate.inputs.data import load
from paleoml.studies.climate.inputs.faunas import Faunas
from paleoml.studies.climate.methods.productivity import lieth_npp
from paleoml.studies.climate.outputs import trends
from paleoml.studies.climate.outputs.scoring import DECLARED, Scoring
from paleoml.studies.climate.routes import Selection
from paleoml.studies.climate.train import train

PARAMS = Path(__file__).parents[3] / "params.yaml"


@pytest.fixture(scope="module")
def turkana(published):
    entry = read_yaml(PARAMS)["climate"]["turkana"]
    chosen = configure("climate", entry, folder=published("turkana"))
    data = load(chosen.inputs)
    return SimpleNamespace(
        data=data,
        modern=data.modern,
        settings=chosen.settings,
        design=Design.of(data, chosen.settings),
        models=Candidates(data.modern, chosen.settings).paper_models(),
        faunas=Faunas.link(data.fossils, data.modern.catalogue),
        authors=lambda path: pd.read_csv(download("turkana")[path], sep="\t"),
    )


def test_lieth_gives_the_published_productivity(turkana):
    sites = pd.read_csv(turkana.data.inputs.sites)
    np.testing.assert_allclose(
        lieth_npp(sites["bio1"] / 10, sites["bio12"]), sites["npp"], atol=0.51
    )


def test_the_papers_training_and_test_scores(turkana):
    design = turkana.design
    sizes = [(len(train), len(test)) for train, test in design.splits.values()]
    assert [*sizes, len(design.rows)] == [(2641, 1452), (2925, 1310), (2654, 1290), 4396]
    folds = design.splits | {"all": Fold(design.rows, design.rows)}
    variances = design.variances | {"all": turkana.modern.y.var()}
    ours = paper.score_baselines(turkana.modern, turkana.models, folds, variances)
    theirs = turkana.authors("outputs_present/results.csv")
    for column, model in {
        "R2hab": ("mean-habitat", "names"),
        "R2habrel": ("mean-habitat", "relatives"),
        "R2taxonPLS": ("taxon-assemblage", "names"),
        "R2taxonpseudoPLS": ("taxon-assemblage", "relatives"),
        "R2ecomPLS": ("ecometric", "traits"),
        "R2ecomBAS": ("two-trait", "traits"),
    }.items():
        scores = ours.groupby(["method", "link"]).get_group(model)[["train_r2", "test_r2"]]
        np.testing.assert_allclose(scores.to_numpy().ravel(), theirs[column], atol=0.005)


def test_the_papers_equations(turkana):
    fitted = paper.equations(turkana.modern, turkana.models)["coefficient"]
    np.testing.assert_allclose(
        fitted, [2980, -1323, 51, 3146, 1939, 198, 1404, 2171, -1253], atol=2
    )


def test_the_papers_113_localities_and_their_trends(turkana):
    ours = paper.predict_fossils(turkana.modern, turkana.models, turkana.faunas)
    theirs = turkana.authors("outputs_fossils/ComLocs_selected.csv")
    theirs.index = theirs["ComLoc"].str.replace("ﾖ", "–")
    theirs = theirs.loc[turkana.data.fossils.sites.index]
    assert len(ours) == 113
    for method, column, tolerance in [
        ("mean-habitat", "pred_habitat", 0.3),
        ("taxon-assemblage", "pred_taxa", 1e-6),
        ("ecometric", "pred_npp_ecomI", 3),
        ("two-trait", "pred_npp_base_ecom", 3),
        ("fortelius-2016", "pred_npp_ecom", 3),
    ]:
        np.testing.assert_allclose(ours[method], theirs[column], atol=tolerance)

    localities = trends.describe_localities(turkana.faunas, {})
    members = trends.through_time(localities, ours[["taxon-assemblage"]], "series")
    for area, file in {"east": "dataE.csv", "west": "dataW.csv"}.items():
        # The authors pool three localities of different ages, and no member, as Kanapoi.
        printed = turkana.authors(f"outputs_fossils/{file}").query("Member != 'Kanapoi'")
        found = members[members["area"] == area].set_index("member").loc[printed["Member"]]
        expected = printed[["mn_pred_taxa", "sd_pred_taxa"]]
        np.testing.assert_allclose(found[["mean", "sd"]], expected, atol=0.01)


def test_the_papers_two_traits_are_among_the_three_steadiest(turkana):
    localities = trends.describe_localities(turkana.faunas, {})
    ranked = trends.rank_traits(localities, trends.trait_means(turkana.faunas))
    assert {"AL", "OT"} < set(ranked["trait"][:3])


def test_traits_alone_beat_the_paper_with_honest_intervals(turkana):
    candidates, design = Candidates(turkana.modern, turkana.settings), turkana.design
    cells = [cell for cell in candidates.cells() if link_of(cell.method) == "traits"]
    with parallel.workers(1):
        tested = held_out.Tester(candidates).search(cells, design.nesting, "Testing")
    final = Selection(candidates, cells, tested.held_out, design.blocks)
    scoring = Scoring(design, tested, final, never_negative=True)
    means = scoring.accuracy.groupby("lists")[["r2", "coverage"]].mean()
    assert means["r2"]["complete"] > 0.33
    assert means["r2"][DECLARED] > 0.62
    assert means["r2"]["few"] > 0.10
    assert means["coverage"].between(0.85, 0.97).all()
    assert (
        scoring.by_length().query("fewest_taxa >= 3")["shift"].abs().max()
        < 0.1 * turkana.modern.y.std()
    )


def test_intervals_hold_on_another_continent(turkana, published):
    settings = turkana.settings.model_copy(update={"method": "trait-pairs", "splits": {}})
    with parallel.workers(1):
        model = train(replace(turkana.data, fossils=None), settings).model
    folder, trained = published("north-america"), {"inputs": {"target": "npp"}}
    options = PredictOptions(traits=folder / "traits.csv")
    scored = evaluate(model, folder / "occurrences.csv", folder / "sites.csv", options, trained)
    assert (scored.metrics["cases"], scored.n_in_training) == (1828, 0)
    assert scored.metrics["coverage"] >= 0.85
    assert scored.metrics["ok_coverage"] >= 0.85

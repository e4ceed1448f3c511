import numpy as np
import pandas as pd
import pytest

from paleoml.core import parallel
from paleoml.datasets.fetching import download
from paleoml.io.occurrences.reader import read_occurrences
from paleoml.studies.distribution import paper
from paleoml.studies.distribution import train as workflow
from paleoml.studies.distribution.config import Inputs, Settings
from paleoml.studies.distribution.inputs import data
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation
from paleoml.studies.distribution.outputs import ecology

GRID = {"wmf": {"alpha": 5, "factors": 15, "regularization": [10, 15]}}


@pytest.fixture(scope="module")
def miocene(published):
    return data.load(Inputs(occurrences=published("miocene-europe") / "occurrences.csv"))


@pytest.fixture(scope="module")
def sites(miocene):
    return data.assemblages_of(miocene.occurrences)


def recalls(loaded):
    with parallel.single_threaded():
        result = workflow.train(loaded, Settings(grid=GRID))
    return {score.method: np.mean(score.folds) for score in result.scores}


def test_true_negatives_are_the_authors(miocene, sites):
    files = download("miocene-europe")
    ids = pd.read_csv(files["3_data/data_occ.csv"], sep="\t")["LIDNUM"].astype(str)
    theirs = pd.read_csv(files["3_data/data_negatives.csv"], sep="\t").set_axis(ids)
    theirs = theirs.loc[miocene.occurrences.sites.index, miocene.occurrences.taxa]
    assert np.array_equal(paper.find_truths(sites, 0).negatives, np.nonzero(theirs.to_numpy()))


def test_the_authors_own_matrix_reads_as_ours(miocene):
    wide = read_occurrences(download("miocene-europe")["3_data/data_occ.csv"])
    assert wide.taxa == miocene.occurrences.taxa
    assert wide.certainty.nnz == 2618
    assert (wide.certainty != miocene.occurrences.certainty).nnz == 0


@pytest.mark.parametrize(
    ("cell", "published_row"),
    [
        ((5, 10, 15), [0.138, 0.124, 7.87, 2.35, 0.996]),
        ((30, 20, 20), [0.182, 0.162, 19.85, 5.87, 1]),
    ],
)
def test_table_2(sites, cell, published_row):
    names, truths = (
        ["mean_score", "mae_all", "mae_taxa", "mae_sites", "auc_all"],
        paper.find_truths(sites, 0),
    )
    with parallel.single_threaded():
        models = [WeightedFactorisation(*cell, seed=seed).fit(sites) for seed in range(5)]
        ours = pd.DataFrame(paper.paper_measures([one], sites, truths)[0] for one in models)[names]
    assert (abs(ours.mean() - published_row) < [0.008, 0.004, 0.6, 0.15, 0.001]).all()


def test_somosaguas_norte(miocene, sites):
    table_1 = {
        "Gomphotherium": 0.88,
        "Anchitherium": 1.02,
        "Prosantorhinus": 0.40,
        "Tethytragus": 0.65,
        "Micromeryx": 0.75,
        "Heteroprox": 0.66,
    }
    with parallel.single_threaded():
        table = ecology.relative_abundances(
            WeightedFactorisation().fit(sites), miocene.occurrences, sites
        )
    site = table[table["site_name"] == "Somosaguas Norte"].set_index("taxon")
    assert site["score"].to_dict() == pytest.approx(table_1, abs=0.08)
    assert site["relative_abundance"].sum() == pytest.approx(1)
    assert set(site["relative_abundance"].nlargest(2).index) == {"Gomphotherium", "Anchitherium"}


def test_recall_on_miocene_europe(miocene):
    found = recalls(miocene)
    assert found["auto"] >= 0.78
    assert found["wmf-untuned"] == pytest.approx(0.67, abs=0.02)
    assert found["commonest"] == pytest.approx(0.38, abs=0.03)


def test_recall_on_living_africa(published):
    found = recalls(data.load(Inputs(occurrences=published("living-africa") / "occurrences.csv")))
    assert found["auto"] > found["wmf"] > 0.9

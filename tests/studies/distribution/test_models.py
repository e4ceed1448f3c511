from copy import copy

import numpy as np
import pytest
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from paleoml.bundle import storage
from paleoml.datasets.simulated import distribution as simulator
from paleoml.io.occurrences.reader import read_occurrences
from paleoml.modelling.cells import Cell, grid_cells
from paleoml.studies.distribution import paper
from paleoml.studies.distribution.config import Settings
from paleoml.studies.distribution.estimators import (
    CommonestTaxa,
    ContextModel,
    ItemToItem,
    WeightedFactorisation,
)
from paleoml.studies.distribution.inputs.data import assemblages_of
from paleoml.studies.distribution.methods import als, assemblages, item_item
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.methods.neighbours import Neighbourhood, near_scales
from paleoml.studies.distribution.methods.ranking import HiddenOccurrences, rank_measures
from paleoml.studies.distribution.outputs import ecology
from paleoml.studies.distribution.search import measure_whole, within_capacity

MODELS = [CommonestTaxa(), ItemToItem(), WeightedFactorisation(), ContextModel()]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulator.write(folder, n_sites=200)
    return assemblages_of(read_occurrences(folder / "occurrences.csv"))


def recall(model, sites):
    hidden = HiddenOccurrences(sites, np.flatnonzero(sites.parts(0) < 2), np.arange(len(sites)))
    return hidden.measure(copy(model).fit(hidden.visible))[:, 0].mean()


@every_model
def test_a_refit_forgets_and_saving_changes_nothing(model, sites, tmp_path):
    expected = copy(model).fit(sites).transform(sites)
    storage.save(copy(model).fit(Assemblages.of(sites.certainty[:40])).fit(sites), tmp_path)
    assert np.array_equal(storage.load(tmp_path).transform(sites), expected)
    assert np.isfinite(expected).all()


@every_model
def test_scores_do_not_depend_on_the_batch(model, sites, monkeypatch):
    model = copy(model).fit(sites)
    expected = model.transform(sites)[sites.cells]
    monkeypatch.setattr(assemblages, "_BLOCK_SITES", 17)
    assert model.score_cells(sites, *sites.cells) == pytest.approx(expected, abs=1e-5)


@every_model
def test_shuffled_taxa_score_at_chance(model, sites):
    shuffled = np.random.default_rng(0).permuted(sites.certainty.toarray(), axis=1)
    chance = 10 / (sites.n_taxa - 0.8 * sites.richness.mean())
    assert recall(model, Assemblages.of(shuffled, sites.lonlat, sites.ages)) == pytest.approx(
        chance, abs=0.06
    )


def test_ages_and_positions_help_and_may_be_missing(sites):
    bare = Assemblages.of(sites.certainty)
    patchy = Assemblages.of(sites.certainty, sites.lonlat, sites.ages)
    patchy.ages[::2] = patchy.lonlat[::3] = np.nan
    full, some, none = (recall(ContextModel(), one) for one in (sites, patchy, bare))
    assert full > none > recall(CommonestTaxa(), sites) + 0.3
    assert some > none - 0.02


def test_wmf_equals_a_slow_dense_solver(sites):
    model = WeightedFactorisation(alpha=5, factors=6, regularization=8, iterations=4).fit(sites)
    values = sites.certainty.toarray()

    def solve(table, other):
        return np.array(
            [
                np.linalg.solve(
                    (other.T * (1 + 5 * row)) @ other + 8 * np.eye(6),
                    other.T @ ((1 + 5 * row) * (row > 0)),
                )
                for row in table
            ]
        )

    taxa = np.random.default_rng(0).standard_normal((sites.n_taxa, 6), dtype=np.float32)
    for _ in range(4):
        places = solve(values, taxa)
        taxa = solve(values.T, places)
    assert model.transform(sites) == pytest.approx(places @ taxa.T, abs=1e-3)
    assert model.transform(values) == pytest.approx(solve(values, taxa) @ taxa.T, abs=1e-3)


def test_wmf_equals_implicit(sites, monkeypatch):
    monkeypatch.setattr(als, "_BLOCK_NUMBERS", 12 * 12 * 50)
    model = WeightedFactorisation(alpha=20, factors=12, regularization=5).fit(sites)
    theirs = AlternatingLeastSquares(12, 5, iterations=10, use_cg=False, num_threads=1)
    theirs.item_factors = np.random.default_rng(0).standard_normal((sites.n_taxa, 12), np.float32)
    theirs.fit(sparse.csr_matrix(sites.presence + 20 * sites.certainty), show_progress=False)
    expected = theirs.user_factors @ theirs.item_factors.T
    assert model.transform(sites) == pytest.approx(expected, abs=1e-3)


def test_a_cell_is_measured_alike_alone_and_in_a_batch(sites):
    grid = {"alpha": [0, 5, 1e38], "factors": [9], "regularization": [1, 10]}
    settings, truths = Settings(grid={"wmf": grid}), paper.find_truths(sites, 0)
    cells = grid_cells(settings.grid, ["wmf"])
    together, errors = measure_whole(sites, settings, truths, cells)
    assert [cells[at].parameters["alpha"] for at in errors] == [1e38, 1e38]
    for at in (0, 3):
        alone, _ = measure_whole(sites, settings, truths, [cells[at]])
        assert np.array_equal(alone.loc[0], together.loc[at])


def test_shares_equal_a_loop_over_each_sites_neighbours(sites):
    near = Neighbourhood(sites, near_scales(sites), size=30)
    nearest, table = near.nearest(sites), sites.presence.toarray()
    shares, profiles = near.shares(sites, nearest), near.profiles.toarray()
    for site, (rows, age) in enumerate(zip(nearest.rows, nearest.age, strict=True)):
        last_kernel = np.exp(-age) * (profiles[rows] @ profiles[site] + 0.1) ** 3
        records = (last_kernel * (rows != site)) @ table[rows]
        assert shares[site, :, -1] == pytest.approx(records / records.sum(), abs=1e-5)


def test_item_to_item_equals_a_ridge_for_each_taxon(sites, monkeypatch):
    monkeypatch.setattr(item_item, "MOST_PREDICTORS", 30)
    model, table = ItemToItem(20).fit(sites), sites.presence.toarray().astype(float)
    for taxon in (sites.occupancy.argmax(), sites.occupancy.argmin()):
        others = table[:, np.setdiff1d(model.predictors_, taxon)]
        expected = Ridge(20, fit_intercept=False).fit(others, table[:, taxon]).predict(others)
        assert model.transform(sites)[:, taxon] == pytest.approx(expected, abs=1e-4)


def test_measures_equal_plain_ones_with_refits_from_scratch(sites, monkeypatch):
    monkeypatch.setattr(assemblages, "_BLOCK_SITES", 64)
    truths, model = paper.find_truths(sites, 0), WeightedFactorisation(5, 10, 15).fit(sites)
    [ours] = paper.paper_measures([model], sites, truths)
    scores, values, negatives = (
        model.transform(sites),
        sites.certainty.toarray(),
        tuple(truths.negatives),
    )
    labels = np.r_[np.ones(len(truths.positives)), np.zeros(truths.n_negatives)]
    assert ours["auc_all"] == pytest.approx(
        roc_auc_score(labels, np.r_[scores[values >= 0.9], scores[negatives]])
    )
    assert ours["mae_sites"] == pytest.approx(np.abs((scores.round() - values).sum(axis=1)).mean())
    assert ours["added_share"] == pytest.approx((scores[values == 0] >= 0.5).sum() / values.sum())
    cold = [
        copy(model).fit(sites.without(hidden)).transform(sites)[sites.cells][hidden].mean()
        for hidden in truths.drawn_positives
    ]
    assert ours["positive_score"] == pytest.approx(np.mean(cold), abs=0.03)
    assert ours["positive_score"] < scores[values > 0].mean() - 0.1


def test_ranks_share_ties_fairly():
    scores = np.array([[5.0] * 8 + [1.0] * 4, [*range(12)]])
    found = rank_measures(scores, np.array([9, 1]))
    assert found[:, 0].tolist() == [0.5, 0]
    assert found[:, 1] == pytest.approx([np.mean(1 / np.arange(9, 13)), 1 / 11])


def test_the_capacity_rule_prefers_restraint():
    cells = [Cell("wmf")] * 3 + [Cell("context")]
    assert within_capacity(cells, [0, 1, 2, 3], np.array([0.1, 0.2, 0.9, 0.1]), 0.2) == [0, 1, 3]
    assert within_capacity(cells, [0, 1, 2, 3], np.array([0.3, 0.4, 0.9, 0.1]), 0.2) == [0, 3]


def test_companionship_is_the_correlation_of_scores(sites):
    model = WeightedFactorisation().fit(sites)
    profiles = ecology.taxon_profiles(model)
    assert profiles @ profiles.T == pytest.approx(np.corrcoef(model.transform(sites).T), abs=1e-4)


def test_a_taxon_is_not_found_by_having_no_other_record():
    singletons = Assemblages.of(np.repeat(np.eye(20), 10, axis=1))
    assert recall(ContextModel(), singletons) == 0

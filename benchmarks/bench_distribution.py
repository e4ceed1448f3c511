"""The paper's grid beside a plain loop, and the memory that a very large table takes."""

from functools import partial

import numpy as np
from harness import Bench, main
from implicit.cpu.als import AlternatingLeastSquares
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.metrics import mean_absolute_error, roc_auc_score

from paleoml.datasets.simulated import distribution as simulator
from paleoml.io.occurrences.reader import read_occurrences
from paleoml.modelling.cells import grid_cells
from paleoml.studies.distribution.config import Settings, WmfGrid
from paleoml.studies.distribution.inputs.data import assemblages_of
from paleoml.studies.distribution.paper import find_truths
from paleoml.studies.distribution.search import measure_whole


def our_grid(sites):
    settings = Settings()
    return measure_whole(sites, settings, find_truths(sites, 0), grid_cells(settings.grid, ["wmf"]))


def plain_cell(values, negative, exact, alpha, factors, regularization):
    def fit(table, start=None):
        confidence = sparse.csr_matrix(table)
        confidence.data = 1 + alpha * confidence.data
        model = AlternatingLeastSquares(
            factors, regularization, iterations=2 if start else 10, use_cg=not exact, num_threads=1
        )
        if start:
            model.user_factors = start.user_factors.copy()
            model.item_factors = start.item_factors.copy()
        model.fit(confidence, show_progress=False)
        return model

    def without(hidden):
        table = values.copy()
        table.flat[hidden] = 0
        return table

    rng, model, positive = np.random.default_rng(0), fit(values), values >= 0.9
    scores = model.user_factors @ model.item_factors.T
    hiddens, absents = (
        np.array([rng.choice(np.flatnonzero(one), 10, False) for _ in range(10)])
        for one in (positive, negative)
    )
    # As paleoml does, the refits take two sweeps each from one fit that saw none of the hidden.
    start, repeats = fit(without(hiddens.ravel())), []
    for hidden, absent in zip(hiddens, absents, strict=True):
        model = fit(without(hidden), start)
        drawn = (model.user_factors @ model.item_factors.T).flat[np.r_[hidden, absent]]
        auc = (drawn[:10, None] > drawn[10:]).mean()
        repeats.append([drawn[:10].mean(), drawn[10:].mean(), auc])
    return [
        scores.mean(),
        mean_absolute_error(values, scores),
        *(mean_absolute_error(values.round().sum(at), scores.round().sum(at)) for at in (0, 1)),
        roc_auc_score(positive[positive | negative], scores[positive | negative]),
        *np.mean(repeats, axis=0),
        *np.std(repeats, axis=0),
    ]


def plain_grid(sites, exact):
    values, ranges = sites.certainty.toarray(), sites.age_ranges()
    negative = (sites.ages[:, 1:] >= ranges[:, 0]) | (sites.ages[:, :1] <= ranges[:, 1])
    cells = WmfGrid().cells()
    return Parallel(-1)(delayed(plain_cell)(values, negative, exact, **cell) for cell in cells)


def run(bench: Bench) -> None:
    simulator.write(bench.folder / "usual", n_sites=351, n_taxa=104)
    sites = assemblages_of(read_occurrences(bench.folder / "usual" / "occurrences.csv"))
    ours = bench.call(partial(our_grid, sites), repeats=2)
    for solver, exact in (("the same exact solver", True), ("its approximate solver", False)):
        bench.record(
            "distribution: 64 wmf cells with refits and measures, simulated 351 × 104",
            ours,
            bench.call(partial(plain_grid, sites, exact), repeats=2),
            f"plain: joblib over implicit with {solver}, and the same refits and measures",
        )

    simulator.write(bench.folder / "large", n_sites=50_000, n_taxa=5_000)
    options = ["--occurrences", "large/occurrences.csv", "--method", "wmf", "--no-track"]
    training = bench.paleoml("train", "distribution", *options, "--out", "model")
    bench.record("distribution: train wmf, simulated 50,000 × 5,000", training)
    answer = bench.paleoml("predict", "model", "large/new_sites.csv", "--top", 20, "--out", "a.csv")
    bench.record("distribution: predict 2,500 new sites × 5,000 taxa, top 20", answer)


if __name__ == "__main__":
    main(run)

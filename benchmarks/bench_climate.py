"""The climate grid beside GridSearchCV, and memory on 100,000 sites by 1,000 taxa."""

from itertools import combinations

import numpy as np
from harness import Bench, main
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from paleoml.core.configuration import configure
from paleoml.datasets.simulated import climate
from paleoml.modelling.search import Nesting
from paleoml.studies.climate.candidates import Candidates
from paleoml.studies.climate.design import Design
from paleoml.studies.climate.held_out import Tester
from paleoml.studies.climate.inputs.data import load
from paleoml.studies.climate.methods.lists import even_weights, part_of, ratio
from paleoml.studies.climate.methods.summaries import TraitSpace

FILES = ("sites", "occurrences", "traits")


class PlainForest(RegressorMixin, BaseEstimator):
    """Our forest on complete lists, from scikit-learn's ensemble."""

    def __init__(self, traits, summaries, trees):
        self.traits = traits
        self.summaries = summaries
        self.trees = trees

    def fit(self, X, y):
        totals = X.sum(axis=0)
        by_name = self.traits is None
        self.traits_ = ratio(X.T @ y, totals, np.nan)[:, None] if by_name else self.traits
        self.named_ = np.argsort(-totals)[: 60 * by_name]
        self.space_ = TraitSpace.of(self.traits_)
        features = self._features(X)
        tried = max(features.shape[1] // 5, 3)
        self.forest_ = ExtraTreesRegressor(self.trees, min_samples_leaf=2, max_features=tried)
        self.forest_.fit(features, y, even_weights(y))
        return self

    def predict(self, X):
        return self.forest_.predict(self._features(X))

    def _features(self, X):
        summary = self.space_.summarise(X, self.traits_, self.summaries, counts=True)
        return np.hstack([summary, X[:, self.named_].toarray()])


def plain_search(candidates, folds):
    """GridSearchCV over the same cells, scored on complete and partial lists, on all cores."""
    models = []
    for cell in candidates.cells():
        model = candidates.estimator(cell)
        if model.path_parameter == "complete_weight":
            summaries = getattr(model, "summaries", "mean+spread+extremes")
            model = PlainForest(getattr(model, "traits", None), summaries, model.trees)
        models.append(model)
    pipeline = Pipeline([("model", models[0])])
    grid = GridSearchCV(
        pipeline, {"model": models}, scoring=score, cv=folds, n_jobs=-1, refit=False
    )
    return grid.fit(candidates.modern.presence, candidates.modern.y)


def score(model, X, y):
    versions = X, part_of(X, np.random.default_rng(0))
    return np.mean([r2_score(y, model.predict(lists)) for lists in versions])


def inner_folds(folds):
    """The folds that tune for each outer one, as training has them."""
    return [
        (np.intersect1d(outer.train, other.train), np.intersect1d(outer.train, other.test))
        for pair in combinations(folds, 2)
        for outer, other in (pair, pair[::-1])
    ]


def compare_grids(bench: Bench, n_sites: int) -> None:
    folder = bench.folder / f"climate-{n_sites}"
    climate.write(folder, n_sites=n_sites)
    inputs = {name: folder / f"{name}.csv" for name in FILES} | {"target": "npp"}
    chosen = configure("climate", inputs=inputs)
    data, settings = load(chosen.inputs), chosen.settings
    candidates = Candidates(data.modern, settings)
    tester, cells = Tester(candidates), candidates.cells()
    design = Design.of(data, settings)
    name = f"{len(cells)} cells, {n_sites:,} simulated sites"
    # Both sides get workers that have started.
    tester.search(cells, Nesting(design.folds[:2]), "Warming up")
    bench.record(
        f"climate: one grid search, {name}",
        bench.call(lambda: tester.search(cells, Nesting([], design.folds), "Tuning")),
        bench.call(lambda: plain_search(candidates, design.folds)),
        "GridSearchCV, same cells and 5 folds",
    )
    bench.record(
        f"climate: the nested grid of a training, {name}",
        bench.call(lambda: tester.search(cells, design.nesting, "Testing")),
        bench.call(lambda: plain_search(candidates, design.folds + inner_folds(design.folds))),
        "GridSearchCV, same cells, 5 outer and 20 inner folds",
    )


def measure_memory(bench: Bench) -> None:
    folder = bench.folder / "climate-large"
    climate.write(folder, n_sites=100_000, n_taxa=1000)
    files = [part for name in FILES for part in (f"--{name}", folder / f"{name}.csv")]
    out = folder / "model"
    training = bench.paleoml(
        "train", "climate", *files, "--target", "npp", "--out", out, "--no-track"
    )
    bench.record("climate: train on 100,000 simulated sites by 1,000 taxa", training)


def run(bench: Bench) -> None:
    compare_grids(bench, 1000)
    measure_memory(bench)


if __name__ == "__main__":
    main(run)

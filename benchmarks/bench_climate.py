"""The climate grid beside GridSearchCV, and memory on 100,000 sites by 1,000 taxa."""

from itertools import combinations

import numpy as np
from harness import Bench, main
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from paleoml.core.configuration import configure
from paleoml.datasets.simulated import climate
from paleoml.studies.climate.candidates import list_candidates
from paleoml.studies.climate.evaluation import Design, Evaluation
from paleoml.studies.climate.inputs.data import load
from paleoml.studies.climate.methods.forests import even_weights
from paleoml.studies.climate.methods.lists import part_of, ratio
from paleoml.studies.climate.methods.summaries import TraitSpace
from paleoml.studies.climate.search import Search
from paleoml.studies.climate.selection import TUNING_LISTS

FILES = ("sites", "occurrences", "traits")


class PlainForest(RegressorMixin, BaseEstimator):
    """Our forests from scikit-learn's ensemble, growing only those that the cell needs."""

    def __init__(self, traits, summaries, trees, complete_weight):
        self.traits = traits
        self.summaries = summaries
        self.trees = trees
        self.complete_weight = complete_weight

    def fit(self, X, y):
        totals, weights, rng = X.sum(axis=0), even_weights(y), np.random.default_rng(0)
        by_name = self.traits is None
        self.traits_ = ratio(X.T @ y, totals, np.nan)[:, None] if by_name else self.traits
        self.named_ = np.argsort(-totals)[: 60 * by_name]
        self.space_ = TraitSpace.of(self.traits_)
        self.parts_ = [(self.complete_weight, self._grow(X, y, weights, 2))]
        if self.complete_weight < 1:
            drawn = rng.choice(len(y), np.clip(6 * len(y), 1000, 16_000), p=weights)
            thinned = self._grow(part_of(X[drawn], rng), y[drawn], None, 6)
            self.parts_.append((1 - self.complete_weight, thinned))
        return self

    def predict(self, X):
        features = self._features(X)
        return sum(weight * forest.predict(features) for weight, forest in self.parts_)

    def _grow(self, X, y, weights, leaf):
        features = self._features(X)
        tried = max(features.shape[1] // 5, 3)
        forest = ExtraTreesRegressor(self.trees, min_samples_leaf=leaf, max_features=tried)
        return forest.fit(features, y, weights)

    def _features(self, X):
        summary = self.space_.summarise(X, self.traits_, self.summaries, counts=True)
        return np.hstack([summary, X[:, self.named_].toarray()])


def plain_search(search, folds):
    """GridSearchCV over the same cells, scored on complete and partial lists, on all cores."""
    models = []
    for number, value in search.cells:
        model = clone(search.candidates[number].estimator)
        if model.path_parameter == "complete_weight":
            summaries = getattr(model, "summaries", "mean+spread+extremes")
            model = PlainForest(getattr(model, "traits", None), summaries, model.trees, value)
        else:
            model.set_params(**{model.path_parameter: value})
        models.append(model)
    pipeline = Pipeline([("model", models[0])])
    grid = GridSearchCV(
        pipeline, {"model": models}, scoring=score, cv=folds, n_jobs=-1, refit=False
    )
    return grid.fit(search.modern.presence, search.modern.y)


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
    search = Search(data.modern, list_candidates(data.modern, settings, []))
    design = Design.of(data, settings)
    name = f"{len(search.cells)} cells, {n_sites:,} simulated sites"
    # Both sides get workers that have started.
    search.run([(design.folds[:2], TUNING_LISTS)])
    bench.record(
        f"climate: one grid search, {name}",
        bench.call(lambda: search.run([(design.folds, TUNING_LISTS)])),
        bench.call(lambda: plain_search(search, design.folds)),
        "GridSearchCV, same cells and 5 folds",
    )
    bench.record(
        f"climate: the nested grid of a training, {name}",
        bench.call(lambda: Evaluation.run(search, design, settings)),
        bench.call(lambda: plain_search(search, design.folds + inner_folds(design.folds))),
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

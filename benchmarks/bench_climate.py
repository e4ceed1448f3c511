"""The climate grid beside GridSearchCV, modern analogues beside R, long cores, and a large set.

R is timed if ``Rscript`` is on the PATH and has analogue, as conda-forge's r-analogue does.
"""

import shutil
import subprocess
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from harness import Bench, Timing, main
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import paleoml
from paleoml.core import parallel
from paleoml.core.configuration import configure
from paleoml.datasets.simulated import climate
from paleoml.modelling.search import Nesting
from paleoml.studies.climate import paper
from paleoml.studies.climate.candidates import Candidates
from paleoml.studies.climate.design import Design
from paleoml.studies.climate.held_out import Tester
from paleoml.studies.climate.inputs.data import load
from paleoml.studies.climate.methods.lists import even_weights, part_of, ratio
from paleoml.studies.climate.methods.summaries import TraitSpace

FILES = ("sites", "occurrences", "traits")
ANALOGUE_SCRIPT = """
suppressMessages(library(analogue))
read <- function(name) read.csv(name, row.names = 1)
modern <- read("occurrences.csv") / 100
temp <- read("sites.csv")$temp
taken <- system.time(model <- mat(modern, temp, method = "SQchord", kmax = 30))
cat(taken[["elapsed"]], file = "seconds")
write.csv(predict(model, read("core.csv") / 100)$predictions$model$predicted, "r.csv")
"""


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


def plain_search(candidates, folds, inner):
    """GridSearchCV over the same cells and trees, on complete and partial lists, on all cores."""
    models = []
    for cell in candidates.cells():
        model = candidates.estimator(cell, inner)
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
    with parallel.workers():
        single, nested = (
            bench.call(partial(tester.search, cells, nesting, "Testing"), repeats=3)
            for nesting in (Nesting([], design.folds), design.nesting)
        )

    def plain_nested():
        plain_search(candidates, design.folds, inner=False)
        plain_search(candidates, inner_folds(design.folds), inner=True)

    # Its best time is one with workers that have started.
    plain = bench.call(lambda: plain_search(candidates, design.folds, inner=True), repeats=3)
    bench.record(
        f"climate: one grid search, {name}", single, plain, "GridSearchCV, same cells and 5 folds"
    )
    bench.record(
        f"climate: the nested grid of a training, {name}",
        nested,
        bench.call(plain_nested),
        "GridSearchCV, same cells, 5 outer and 20 inner folds",
    )


def write_pollen(folder, n_samples=4800, n_taxa=135, n_fossils=200):
    """Simulate percentages of taxa with bell-shaped responses to one gradient."""
    rng = np.random.default_rng(0)
    temperatures = rng.uniform(0, 20, n_samples + n_fossils)
    shares = np.exp(-0.5 * ((temperatures[:, None] - rng.uniform(-3, 23, n_taxa)) / 2) ** 2)
    counts = rng.multinomial(300, shares / shares.sum(axis=1, keepdims=True))
    table = pd.DataFrame((counts / 3).round(2)).add_prefix("SIM")
    modern = table[:n_samples].rename(index="s{}".format).rename_axis("site")
    folder.mkdir(parents=True, exist_ok=True)
    modern.to_csv(folder / "occurrences.csv")
    modern[[]].assign(temp=temperatures[:n_samples].round(2)).to_csv(folder / "sites.csv")
    core = table[n_samples:].rename_axis("depth")
    core.to_csv(folder / "core.csv")
    core.assign(temp=temperatures[n_samples:].round(2)).to_csv(folder / "known.csv")


def compare_analogues(bench: Bench) -> None:
    """Ours also nests its cross-validation, scores two rivals, validates and writes a report."""
    folder = bench.folder / "climate-pollen"
    write_pollen(folder)
    files = ["--sites", "sites.csv", "--occurrences", "occurrences.csv", "--target", "temp"]
    options = ["--method", "modern-analogue", "--out", "model", "--no-track"]
    training = bench.paleoml("train", "climate", *files, *options, cwd=folder)
    answering = bench.paleoml("predict", "model", "core.csv", "--out", "answers.csv", cwd=folder)
    inputs = {name: folder / f"{name}.csv" for name in FILES[:2]} | {"target": "temp"}
    modern = load(configure("climate", inputs=inputs).inputs).modern
    script = left_out = None
    has_analogue = shutil.which("Rscript") and not subprocess.call(
        ["Rscript", "-e", "library(analogue)"], stderr=subprocess.DEVNULL
    )
    if has_analogue:
        script = bench.command(["Rscript", "-e", ANALOGUE_SCRIPT], folder)
        left_out = Timing(float((folder / "seconds").read_text()))
    size = "4,800 simulated samples by 135 taxa"
    bench.record(
        f"climate: train and predict by modern analogues, {size}",
        Timing(training.seconds + answering.seconds, training.peak_mb),
        script,
        "an R script on analogue, on one core",
    )
    bench.record(
        f"climate: modern analogues by leave-one-out, {size}",
        bench.call(lambda: paper.leave_one_out(modern), repeats=3),
        left_out,
        "analogue's mat()",
    )


def measure_cores(bench: Bench, n_samples: int, n_fossils: int) -> None:
    """A default model's answers for a core, with its test and figure, and their evaluation."""
    folder = bench.folder / f"climate-core-{n_fossils}"
    write_pollen(folder, n_samples, n_fossils=n_fossils)
    files = ["--sites", "sites.csv", "--occurrences", "occurrences.csv", "--target", "temp"]
    name = f"{n_fossils:,} simulated samples against {n_samples:,}"
    training = bench.paleoml("train", "climate", *files, "--out", "m", "--no-track", cwd=folder)
    bench.record(f"climate: train on {n_samples:,} simulated samples", training)
    for action, source, out in [
        ("predict", "core.csv", "answers.csv"),
        ("predict", "core.csv", "answers.html"),
        ("evaluate", "known.csv", "evaluation"),
    ]:
        by_command = bench.paleoml(action, "m", source, "--out", out, cwd=folder)
        call = partial(getattr(paleoml, action), folder / "m", folder / source, out=folder / out)
        bench.record(f"climate: {action} to {out}, {name}, command", by_command)
        bench.record(f"climate: {action} to {out}, {name}, Python", bench.call(call, repeats=2))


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
    compare_analogues(bench)
    for scale in (1, 10):
        measure_cores(bench, 500 * scale, 200 * scale)
    measure_memory(bench)


if __name__ == "__main__":
    main(run)

"""The taxonomy study's speed, beside plain scikit-learn, on simulated leaves."""

import sys
from functools import partial

import joblib
import numpy as np
import pandas as pd
from harness import Bench, main
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from paleoml.core import parallel
from paleoml.datasets.simulated.taxonomy import write
from paleoml.studies.taxonomy.config import PUBLISHED, Inputs, Settings
from paleoml.studies.taxonomy.inputs.data import load
from paleoml.studies.taxonomy.inputs.ranks import encode_names
from paleoml.studies.taxonomy.inputs.traits import count_states
from paleoml.studies.taxonomy.sample import Sample
from paleoml.studies.taxonomy.search import search, train_without
from paleoml.studies.taxonomy.training import grid_cells

# Trait selection is off on both sides: scikit-learn has no step that does it.
SETTINGS = Settings(repeats=1, selection={"max_correlation": 1, "cumulative_importance": 1})

PLAIN_PREDICT = """
import sys, joblib, pandas as pd
model, neighbours = joblib.load("plain.joblib")
table = pd.read_csv(sys.argv[1], na_values="?", keep_default_na=False)
table["leaf length"] = pd.to_numeric(table["leaf length"].astype(str).str.lstrip("~"))
features = model[0].transform(table)
probabilities = model[1].predict_proba(features)
answers = table[["id"]].assign(
    prediction=model.classes_[probabilities.argmax(axis=1)],
    confidence=probabilities.max(axis=1),
    nearest=list(neighbours.kneighbors(features)[1]),
)
answers.to_csv("plain.csv")
"""


def encoder(numeric, coded, states="auto"):
    measurements = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    characters = make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        OneHotEncoder(categories=states, sparse_output=False),
    )
    return make_column_transformer((measurements, numeric), (characters, coded))


def plain_search(sample, folds):
    grid, n_classes = SETTINGS.grid, sample.n_classes[0]
    models = [
        (LogisticRegression(class_weight="balanced", max_iter=300), "C", grid.lr.c),
        (KNeighborsClassifier(), "n_neighbors", grid.knn.neighbours),
        (GaussianNB(priors=[1 / n_classes] * n_classes), "var_smoothing", grid.nb.smoothing),
        (
            DecisionTreeClassifier(class_weight="balanced", random_state=0),
            "min_samples_leaf",
            grid.cart.min_leaf,
        ),
        (SVC(class_weight="balanced", break_ties=True), "C", grid.svm.c),
    ]
    states = [np.arange(n, dtype=float) for n in sample.n_states if n]
    encoding = encoder(sample.n_states == 0, sample.n_states > 0, states)
    scores = []
    for model, name, values in models:
        pipeline = Pipeline([("encode", encoding), ("model", model)])
        inner = GridSearchCV(pipeline, {f"model__{name}": values}, cv=LeaveOneGroupOut())
        options = {"groups": folds, "params": {"groups": folds}, "cv": LeaveOneGroupOut()}
        scores.append(cross_val_score(inner, sample.X, sample.y[:, 0], n_jobs=-1, **options))
    return np.transpose(scores)


def our_search(sample):
    found = search(sample, [c for c in grid_cells(SETTINGS) if c.method in PUBLISHED], SETTINGS)
    tasks = [
        (test, [found.choose(method, 0, fold) for method in PUBLISHED])
        for fold, test in enumerate(found.tests)
    ]
    return found.tests, np.array(parallel.run(partial(outer_scores, sample), tasks))


def outer_scores(sample, task):
    test, cells = task
    guesses = train_without(sample, test, SETTINGS).guesses(cells, sample.X[test])
    return (guesses == sample.y[test]).mean(axis=(1, 2))


def time_search(bench, n_specimens):
    write(bench.folder, seed=1, scale=n_specimens / 80, n_species=20)
    data = load(Inputs(specimens=bench.folder / "specimens.csv", label="species"))
    classes, y = encode_names(data.names)
    sample = Sample(data.values, count_states(data.traits), y, [len(classes[0])], data.units)
    # This first run also starts the workers, which both sides then use.
    tests, scores = our_search(sample)
    folds = sum(fold * np.isin(data.units, test) for fold, test in enumerate(tests))
    gaps = []
    ours = bench.call(lambda: our_search(sample))
    plain = bench.call(lambda: gaps.append(np.abs(scores - plain_search(sample, folds)).max()))
    note = f"largest difference in any fold's accuracy: {gaps[0]:.3f}"
    bench.record(f"taxonomy: nested search, {n_specimens} specimens", ours, plain, note)


def save_plain_model(bench):
    table = pd.read_csv(bench.folder / "specimens.csv", na_values="?", keep_default_na=False)
    table["leaf length"] = pd.to_numeric(table["leaf length"].str.lstrip("~"))
    numeric = table.select_dtypes("number").columns.tolist()
    coded = table.columns[3:].difference(numeric).tolist()
    model = make_pipeline(encoder(numeric, coded), ExtraTreesClassifier(n_jobs=-1))
    model.fit(table, table["species"])
    neighbours = NearestNeighbors(n_neighbors=3).fit(model[0].transform(table))
    joblib.dump((model, neighbours), bench.folder / "plain.joblib")


def train(bench, out):
    inputs = ("--specimens", "specimens.csv", "--label", "species", "--set", "repeats=1")
    return bench.paleoml("train", "taxonomy", *inputs, "--no-track", "--out", out)


def time_predict(bench, name, file):
    bench.record(
        f"taxonomy: predict, {name}",
        bench.paleoml("predict", "model", file, "--out", "answers.csv"),
        bench.command([sys.executable, "-c", PLAIN_PREDICT, file]),
        "the plain script is one forest, with no calibration, candidates or status",
    )


def run(bench: Bench) -> None:
    for n_specimens in (100, 800):
        time_search(bench, n_specimens)
    write(bench.folder)
    train(bench, "model")
    save_plain_model(bench)
    time_predict(bench, "36 specimens", "new-specimens.csv")
    write(bench.folder, scale=100_000 / 80)
    time_predict(bench, "100,000 specimens", "specimens.csv")
    bench.record("taxonomy: train, 100,000 specimens, one repeat", train(bench, "large"))


if __name__ == "__main__":
    main(run)

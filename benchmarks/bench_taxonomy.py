"""The taxonomy study's speed, beside plain scikit-learn, on simulated leaves."""

import sys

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

import paleoml
from paleoml.datasets.simulated.taxonomy import simulate, write
from paleoml.modelling.cells import grid_cells
from paleoml.studies.taxonomy.config import PUBLISHED, Inputs, Settings
from paleoml.studies.taxonomy.cross_validation import CrossValidation
from paleoml.studies.taxonomy.inputs.data import load
from paleoml.studies.taxonomy.methods import extra_trees
from paleoml.studies.taxonomy.train import as_sample

# Trait selection is off on both sides: scikit-learn has no step that does it.
SETTINGS = Settings(repeats=1, selection={"max_correlation": 1, "cumulative_importance": 1})

PLAIN_PREDICT = """
import sys, joblib, pandas as pd
model, neighbours, ids = joblib.load("plain.joblib")
table = pd.read_csv(sys.argv[1], na_values="?", keep_default_na=False)
table["leaf length"] = pd.to_numeric(table["leaf length"].astype(str).str.lstrip("~"))
features = model[0].transform(table)
probabilities = model[1].predict_proba(features)
answers = table[["id"]].assign(
    prediction=model.classes_[probabilities.argmax(axis=1)],
    confidence=probabilities.max(axis=1),
)
answers[["nearest_1", "nearest_2", "nearest_3"]] = ids[neighbours.kneighbors(features)[1]]
answers.to_csv("plain.csv", index=False)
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


def our_search(validation):
    found = validation.search(grid_cells(SETTINGS.grid, PUBLISHED))
    guesses = [validation.nested_guesses(found, method) for method in PUBLISHED]
    return np.transpose([validation.accuracies(each, 0) for each in guesses])


def time_search(bench, n_specimens):
    write(bench.folder, seed=1, scale=n_specimens / 80, n_species=20)
    data = load(Inputs(specimens=bench.folder / "specimens.csv", label="species"))
    sample = as_sample(data)[1]
    columns = np.arange(sample.X.shape[1])
    validation = CrossValidation(sample, np.unique(sample.y, axis=0), columns, data.ids, SETTINGS)
    # This first run also starts the workers, which both sides then use.
    scores = our_search(validation)
    rows = np.arange(n_specimens)
    folds = sum(at * np.isin(rows, fold.test) for at, fold in enumerate(validation.folds))
    gaps = []
    ours = bench.call(lambda: our_search(validation))
    plain = bench.call(lambda: gaps.append(np.abs(scores - plain_search(sample, folds)).max()))
    note = f"largest difference in any fold's accuracy: {gaps[0]:.3f}"
    bench.record(f"taxonomy: nested search, {n_specimens} specimens", ours, plain, note)


def time_trees(bench, n_specimens):
    table = simulate(n_specimens=n_specimens)
    X, y = table.select_dtypes("number").to_numpy(), pd.factorize(table["species"])[0]
    ours = bench.call(lambda: extra_trees.grow(X, y, np.ones(len(y)), 100, 0))
    plain = bench.call(lambda: ExtraTreesClassifier(100).fit(X, y))
    bench.record(
        f"taxonomy: 100 extra trees, {n_specimens} specimens", ours, plain, "one core each"
    )


def time_width(bench):
    rng, taxa = np.random.default_rng(0), np.arange(200) % 5
    for n_traits in (200, 1999):
        table = pd.DataFrame(rng.normal(20, 1, (200, n_traits)) + taxa[:, None] / 3).round(2)
        table = table.add_prefix("trait ").assign(species=np.array(list("ABCDE"))[taxa])
        table.to_csv(bench.folder / "specimens.csv", index=False)
        bench.record(f"taxonomy: train, {n_traits:,} traits", train(bench, f"wide-{n_traits}"))


def save_plain_model(bench):
    table = pd.read_csv(bench.folder / "specimens.csv", na_values="?", keep_default_na=False)
    table["leaf length"] = pd.to_numeric(table["leaf length"].str.lstrip("~"))
    numeric = table.select_dtypes("number").columns.tolist()
    coded = table.columns[3:].difference(numeric).tolist()
    model = make_pipeline(encoder(numeric, coded), ExtraTreesClassifier(n_jobs=-1))
    model.fit(table, table["species"])
    neighbours = NearestNeighbors(n_neighbors=3).fit(model[0].transform(table))
    joblib.dump((model, neighbours, table["id"].to_numpy()), bench.folder / "plain.joblib")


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


def time_evaluate(bench, n_specimens):
    write(bench.folder, scale=n_specimens / 80)
    command = bench.paleoml("evaluate", "model", "specimens.csv", "--out", f"test-{n_specimens}")
    bench.record(f"taxonomy: evaluate, {n_specimens:,} specimens, command", command)
    bundle = paleoml.load(bench.folder / "model")
    call = bench.call(lambda: bundle.evaluate(bench.folder / "specimens.csv", track=False))
    bench.record(f"taxonomy: evaluate, {n_specimens:,} specimens, Python", call)


def run(bench: Bench) -> None:
    # Past 500 specimens paleoml fits fewer inner folds, so the work would not be the same.
    for n_specimens in (100, 500):
        time_search(bench, n_specimens)
        time_trees(bench, n_specimens)
    time_width(bench)
    write(bench.folder)
    train(bench, "model")
    save_plain_model(bench)
    time_predict(bench, "36 specimens", "new-specimens.csv")
    for n_specimens in (1000, 10_000):
        time_evaluate(bench, n_specimens)
    write(bench.folder, scale=100_000 / 80)
    time_predict(bench, "100,000 specimens", "specimens.csv")
    bench.record("taxonomy: train, 100,000 specimens, one repeat", train(bench, "large"))


if __name__ == "__main__":
    main(run)

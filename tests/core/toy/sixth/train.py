from functools import partial

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from paleoml.core.results import Result, Score, Trial, fold_digest, fold_table
from paleoml.modelling.calibration import conformal_quantile
from paleoml.modelling.cells import HeldOut, grid_cells
from paleoml.modelling.folds import Fold
from paleoml.modelling.guessing import against_guessing
from paleoml.modelling.search import Nesting, choose, search


def answer(X, y, cells, fold, inner):
    models = [Ridge(**cell.parameters).fit(X[fold.train], y[fold.train]) for cell in cells]
    return HeldOut.of_rows(fold.test, [model.predict(X[fold.test]) for model in models])


def train(data, settings):
    X, y = data[["length"]].to_numpy(), data["mass"].to_numpy()
    folds = [Fold(*split) for split in KFold(4).split(X)]
    cells = grid_cells(settings.grid)
    found = search(partial(answer, X, y), cells, Nesting.in_pairs(folds), threads=True)

    def merits(held_out):
        return 1 - (held_out.answers - y[held_out.rows, None]) ** 2 / y.var()

    nested = found.nested(lambda held_out: choose(merits(held_out)))
    errors, guesses = nested.answers - y[nested.rows], y.mean() - y[nested.rows]
    saved = cells[choose(merits(found.held_out))]
    line = Ridge(**saved.parameters).fit(X, y)
    by_cell = found.held_out.fold_means(merits(found.held_out)).T
    return Result(
        model={
            "line": np.append(line.coef_, line.intercept_),
            "margin": conformal_quantile(abs(errors), 0.9),
            "mean": y.mean(),
            "ids": data["id"].tolist(),
        },
        method=saved.method,
        parameters=saved.parameters,
        metric="r2",
        protocol="Four folds.",
        scores=[
            Score("ridge", "saved", nested.fold_means(1 - errors**2 / y.var())),
            Score("mean", "baseline", nested.fold_means(1 - guesses**2 / y.var())),
        ],
        folds=fold_digest(fold.test for fold in folds),
        fold_table=fold_table(folds, data["id"]),
        trials=[Trial(c.method, c.parameters, s) for c, s in zip(cells, by_cell, strict=True)],
        methods_text="Ridge regression.",
        prediction_columns={"id": str, "prediction": float, "lower": float, "upper": float}
        | {"status": str, "reason": str},
        guessing=against_guessing(guesses**2 - errors**2),
        tables={"teeth": data},
    )

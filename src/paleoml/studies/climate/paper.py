"""The published methods, fitted and scored as the paper, or the literature on cores, does."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from paleoml.modelling.folds import Fold
from paleoml.studies.climate.inputs.faunas import Catalogue, Faunas
from paleoml.studies.climate.inputs.modern import Modern
from paleoml.studies.climate.methods.analogues import nearest_lists
from paleoml.studies.climate.methods.averaging import (
    TaxonAssemblage,
    WeightedAveraging,
    WeightedAveragingPLS,
)
from paleoml.studies.climate.methods.lists import Floats, Rows, lengths, renamed
from paleoml.studies.climate.methods.regressor import CommunityRegressor

TraitModels = Mapping[str, CommunityRegressor]

# Leaving each sample out refits a model once per sample, so its time grows with their square.
_MOST_REFITS = 500


def living_relatives(catalogue: Catalogue) -> Rows | None:
    """Give each living taxon's relative, or -1; None if they are neither listed nor inferable."""
    listed = catalogue.listed_relatives(catalogue.taxa)
    if np.mean((listed >= 0) & (listed != np.arange(len(listed)))) >= 0.5:
        return listed
    return catalogue.substitutes() if catalogue.trait_tables else None


def score_baselines(
    modern: Modern, models: TraitModels, folds: Mapping[str, Fold], variances: Mapping[str, float]
) -> pd.DataFrame:
    """Give the training and the test R² of each model on each split."""
    y, relatives, rows = modern.y, living_relatives(modern.catalogue), []
    for split, (train, test) in folds.items():
        for method, link, fitted, tested in _predictions(modern, models, relatives, train, test):
            rows.append(
                {
                    "split": split,
                    "method": method,
                    "link": link,
                    "train_sites": len(train),
                    "test_sites": len(test),
                    "train_r2": 1 - np.mean((fitted - y[train]) ** 2) / (y[train].var() or 1),
                    "test_r2": 1 - np.mean((tested - y[test]) ** 2) / variances[split],
                }
            )
    return pd.DataFrame(rows)


def predict_fossils(modern: Modern, models: TraitModels, faunas: Faunas) -> pd.DataFrame:
    """Apply each model, fitted to all sites, to the localities where it has a taxon to use.

    The taxon models learn only the taxa that stand for fossils. Relatives are inferred only if
    there is no table of them.
    """
    if faunas.catalogue.relatives:
        faunas = replace(faunas, linked=np.where(faunas.inferred, -1, faunas.linked))
    by_name, by_traits, estimates = faunas.by_name(), faunas.by_traits(), {}
    linked = np.unique(by_name.indices)
    for method, model in _taxon_models().items() if len(linked) else ():
        fitted = model.fit(modern.presence[:, linked], modern.y)
        estimates[method] = np.where(lengths(by_name), fitted.predict(by_name[:, linked]), np.nan)
    for method, model in models.items():
        fitted = clone(model).fit(modern.presence, modern.y)
        values = fitted.predict_path(by_traits, [model.path_value], faunas.traits)[:, 0]
        estimates[method] = np.where(lengths(by_traits), values, np.nan)
    return pd.DataFrame(estimates)


def equations(modern: Modern, models: TraitModels) -> pd.DataFrame:
    """Give the coefficients of the linear models on trait means, fitted to all sites."""
    rows = []
    for method, model in models.items():
        fitted = clone(model).fit(modern.presence, modern.y)
        if hasattr(fitted, "equations_"):
            terms = ["intercept", *(modern.catalogue.trait_names[at] for at in fitted.columns)]
            rows += [(method, *pair) for pair in zip(terms, fitted.equations_[-1], strict=True)]
    return pd.DataFrame(rows, columns=["method", "term", "coefficient"])


def transfer_errors(observed: Floats, estimates: Floats) -> dict[str, float]:
    """Give the measures that are usual for a transfer function (ter Braak and Juggins 1993).

    ``rmsep`` is the root mean square error of prediction. ``max_bias`` is the largest mean error,
    without its sign, among ten equal parts of the gradient.

    >>> transfer_errors(np.array([0.0, 10, 20]), np.array([3.0, 10, 20]))["max_bias"]
    3.0
    """
    errors = pd.Series(estimates - observed)
    return {
        "rmsep": float(np.sqrt((errors**2).mean())),
        "r2": float(1 - (errors**2).mean() / observed.var()),
        "mean_bias": float(errors.mean()),
        "max_bias": float(errors.groupby(pd.cut(observed, 10, labels=False)).mean().abs().max()),
    }


def leave_one_out(modern: Modern) -> pd.DataFrame:
    """Score the classical methods with fixed settings, as the R packages rioja and analogue do."""
    lists, y, estimates = modern.lists(abundance=True), modern.y, {}
    if len(y) <= _MOST_REFITS:
        models = {
            ("wa", "weighted-averaging", "inverse deshrinking"): WeightedAveraging(power=1),
            ("wa_pls_2", "wa-pls", "2 components"): WeightedAveragingPLS(2, power=1),
        }
        rows = np.arange(len(y))
        for names, model in models.items():
            fits = (model.fit(lists[rows != row], y[rows != row]) for row in rows)
            estimates[names] = np.array(
                [fit.predict(lists[[at]])[0] for at, fit in enumerate(fits)]
            )
    nearest = nearest_lists(lists, lists, 11)[1]
    is_self = nearest == np.arange(len(y))[:, None]
    others = np.take_along_axis(nearest, np.argsort(is_self, axis=1, kind="stable"), axis=1)[:, :-1]
    for k in (3, 5, 10):
        estimates[f"mat_{k}", "modern-analogue", f"{k} analogues"] = y[others[:, :k]].mean(axis=1)
    return pd.DataFrame(
        {"key": key, "method": method, "setting": setting} | transfer_errors(y, values)
        for (key, method, setting), values in estimates.items()
    )


def _taxon_models() -> dict[str, CommunityRegressor]:
    return {"mean-habitat": WeightedAveraging("none"), "taxon-assemblage": TaxonAssemblage(4)}


def _predictions(
    modern: Modern, models: TraitModels, relatives: Rows | None, train: Rows, test: Rows
) -> Iterator[tuple[str, str, Floats, Floats]]:
    known, held_out, y = modern.presence[train], modern.presence[test], modern.y[train]
    trials = [("names", _taxon_models(), known, held_out), ("traits", models, known, held_out)]
    if relatives is not None:
        # The models learn only the taxa that are somebody's relative.
        used = np.union1d(relatives, modern.catalogue.listed_relatives(modern.listed_taxa))
        used = used[used >= 0]
        stand_ins = renamed(held_out, relatives, len(relatives))
        trials.insert(1, ("relatives", _taxon_models(), known[:, used], stand_ins[:, used]))
    for link, estimators, fitting, testing in trials:
        for method, estimator in estimators.items():
            fitted = clone(estimator).fit(fitting, y)
            yield method, link, fitted.predict(fitting), fitted.predict(testing)

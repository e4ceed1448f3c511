"""Nested testing: choose inside each training region, then score outside it."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError
from paleoml.studies.climate.config import Settings, Split
from paleoml.studies.climate.inputs.data import Data
from paleoml.studies.climate.methods.lists import Rows
from paleoml.studies.climate.search import Fold, HeldOut, Search, pair_folds, spatial_folds
from paleoml.studies.climate.selection import TUNING_LISTS, Selection

DECLARED = "declared complete"
_TESTED_LISTS = (*TUNING_LISTS, "few")
_FEWEST_SPLIT_SITES = {"train": 10, "test": 3}

_Runs = tuple[HeldOut, list[HeldOut], HeldOut]
"""The outer tests, the tuning inside each of them, and the tuning of the saved model."""


@dataclass
class Design:
    """Which sites tune the saved model (`folds`), and which test the whole procedure (`splits`).

    `variances` are the denominators of each split's R²: its own test sites' for a named split,
    and all sites' for folds, whose mean is then the pooled R².
    """

    rows: Rows
    folds: list[Fold]
    buffer_km: float
    splits: dict[str, Fold]
    variances: dict[str, float]

    @classmethod
    def of(cls, data: Data, settings: Settings) -> "Design":
        """Lay out the folds and splits."""
        modern, rng = data.modern, np.random.default_rng(settings.seed)
        # By place, so that the order of the file's rows does not matter to the sample.
        by_place = np.lexsort(modern.lonlat.T)
        rows = np.sort(rng.permutation(by_place)[: settings.max_sites])
        folds, buffer_km = spatial_folds(modern, rows, settings.folds, settings.buffer_km)
        named = {name: _named(data, rows, name, split) for name, split in settings.splits.items()}
        splits = named or {f"fold {number}": fold for number, fold in enumerate(folds, 1)}
        variances = {name: modern.y[f.test if named else rows].var() for name, f in splits.items()}
        return cls(rows, folds, buffer_km, splits, variances)


@dataclass
class Evaluation:
    """The selection on all sites, and for each split its own selection and its test."""

    design: Design
    final: Selection
    tests: dict[str, tuple[Selection, HeldOut]]

    @classmethod
    def run(cls, search: Search, design: Design, settings: Settings) -> "Evaluation":
        """Run every fold of the nested cross-validation."""
        tuning = _tune_apart if settings.splits else _tune_in_pairs
        outer, inner, final = tuning(search, design, settings)
        tests = {
            name: (Selection(search, inner[number]), outer.where(outer.lists["fold"] == number))
            for number, name in enumerate(design.splits)
        }
        return cls(design, Selection(search, final), tests)

    def outcomes(self, method: str, link: str) -> pd.DataFrame:
        """Give each test list's prediction and interval, by a method as tuned inside its split."""
        parts = []
        for (split, (selection, test)), declared in product(self.tests.items(), (False, True)):
            cell = selection.best(link, method, declared, abundance=True)
            route, lists = selection.route(cell, declared), test.lists
            part = lists.assign(
                split=split,
                chosen=route.method,
                prediction=test.predictions[:, cell],
                margin=route.margin(lists["size"].to_numpy(), lists["substituted"].to_numpy()),
            )
            parts.append(
                part.query("kind == 'complete'").assign(kind=DECLARED) if declared else part
            )
        return pd.concat(parts, ignore_index=True)

    def summarise(self, outcomes: pd.DataFrame, by: list[str]) -> pd.DataFrame:
        """Score outcomes in groups."""
        error = outcomes["prediction"] - outcomes["observed"]
        terms = pd.DataFrame(
            {
                "r2": 1 - error**2 / outcomes["split"].map(self.design.variances),
                "rmse": error**2,
                "bias": error,
                "coverage": error.abs() <= outcomes["margin"] + 1e-9,
                "interval_width": 2 * outcomes["margin"],
            }
        )
        scores = terms.groupby([outcomes[key] for key in by], sort=False).mean()
        return scores.assign(rmse=np.sqrt(scores["rmse"])).reset_index()


def _tune_apart(search: Search, design: Design, settings: Settings) -> _Runs:
    """Give each named split folds of its own."""
    splits = list(design.splits.values())
    inner = [
        spatial_folds(search.modern, train, settings.folds, settings.buffer_km)[0]
        for train, _ in splits
    ]
    tuning = [(folds, TUNING_LISTS) for folds in (design.folds, *inner)]
    outer, final, *tuned = search.run([(splits, _TESTED_LISTS), *tuning])
    return outer, tuned, final


def _tune_in_pairs(search: Search, design: Design, settings: Settings) -> _Runs:
    """Take the other regions as each region's inner folds.

    A fit without regions A and B is tested on B to tune for A, and on A to tune for B, which
    halves the work. The outer folds also tune the saved model.
    """
    folds = design.folds
    pairs = list(combinations(range(len(folds)), 2))
    outer, inner = search.run([(folds, _TESTED_LISTS), (pair_folds(folds), TUNING_LISTS)])
    tuned = [
        inner.where(
            inner.lists["fold"].isin([at for at, pair in enumerate(pairs) if number in pair])
            & inner.lists["site"].isin(train)
        )
        for number, (train, _) in enumerate(folds)
    ]
    return outer, tuned, outer


def _named(data: Data, rows: Rows, name: str, split: Split) -> Fold:
    if name == "all sites":
        raise PaleomlError("The split 'all sites' is always reported. Give yours another name.")
    file_rows = data.modern.sites.index[rows]
    sides = {side: rows[data.within(areas).loc[file_rows]] for side, areas in split}
    for side, chosen in sides.items():
        if len(chosen) < _FEWEST_SPLIT_SITES[side] or np.ptp(data.modern.y[chosen]) == 0:
            raise PaleomlError(
                f"splits.{name}.{side} holds {len(chosen)} sites. It needs at least "
                f"{_FEWEST_SPLIT_SITES[side]}, with different values of the target. Widen it."
            )
    if shared := len(np.intersect1d(*sides.values())):
        raise PaleomlError(
            f"splits.{name} has {shared} sites in both train and test. Keep the areas apart."
        )
    return Fold(**sides)

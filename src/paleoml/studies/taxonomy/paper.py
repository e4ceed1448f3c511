"""The paper's own protocol, for each rank with all traits or with one group of them.

It selects traits on every specimen and then splits at random, so its scores are optimistic.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from paleoml.modelling.cache import remembered_each
from paleoml.modelling.cells import Cell, HeldOut
from paleoml.modelling.folds import Fold, holdouts, repeated_folds
from paleoml.modelling.search import Nesting, search
from paleoml.studies.taxonomy.config import Selection, Settings
from paleoml.studies.taxonomy.methods import selection
from paleoml.studies.taxonomy.methods.classifiers import Query
from paleoml.studies.taxonomy.methods.estimator import fit_ranks
from paleoml.studies.taxonomy.methods.sample import Sample
from paleoml.studies.taxonomy.methods.training import Training

ALL_TRAITS = "all traits"
_KEEP_ALL = Selection(max_correlation=1, cumulative_importance=1)


@dataclass
class Scenario:
    """One rank and one set of traits, and how the five classifiers did.

    Attributes
    ----------
    traits
        `paleoml.studies.taxonomy.methods.selection.choose`'s table.
    methods
        Each method's best parameters, and its accuracy in validation and on the test quarter.
    truth, guesses
        The test quarter's classes, and those given by the method that validation chose.
    """

    rank: int
    trait_set: str
    traits: pd.DataFrame
    methods: pd.DataFrame
    truth: np.ndarray
    guesses: np.ndarray


def run_scenarios(
    sample: Sample, trait_groups: dict[str, np.ndarray], cells: list[Cell], settings: Settings
) -> list[Scenario]:
    """Try some cells of the paper's classifiers at each rank, on each set of traits."""
    sets = {ALL_TRAITS: np.arange(sample.X.shape[1])} | trait_groups
    scopes = [(rank, name) for rank in range(sample.y.shape[1]) for name in sets if len(sets[name])]
    select = partial(_select, sample, sets, settings)
    scenarios = []
    for (rank, name), chosen in zip(
        scopes, remembered_each("Selecting traits", select, scopes), strict=True
    ):
        named = sample.rows(np.flatnonzero(sample.y[:, rank] >= 0))
        key = chosen["trait"][chosen["key"]].to_numpy()
        reduced = Sample.of_one_rank(named.X[:, key], named.y[:, rank], named.n_states[key])
        label = f"The paper's protocol (rank {rank + 1}, {name})"
        scenarios.append(Scenario(rank, name, chosen, *_compare(reduced, cells, settings, label)))
    return scenarios


def _select(
    sample: Sample, sets: dict[str, np.ndarray], settings: Settings, scope: tuple[int, str]
) -> pd.DataFrame:
    y, traits = sample.y[:, scope[0]], sets[scope[1]]
    X = sample.X[y >= 0][:, traits]
    chosen = selection.ranked(X, sample.n_states[traits], y[y >= 0], settings)
    chosen["trait"] = traits[chosen["trait"]]
    chosen["redundant_with"] = np.append(traits, -1)[chosen["redundant_with"]]
    return chosen


def _guess(
    sample: Sample, settings: Settings, cells: Sequence[Cell], fold: Fold, inner: bool
) -> HeldOut:
    training, query = Training(sample.rows(fold.train), settings), Query(sample.X[fold.test])
    guesses = [fit_ranks(cell, training)[0].predict(query).argmax(axis=1) for cell in cells]
    return HeldOut.of_rows(fold.test, guesses)


def _compare(
    sample: Sample, cells: list[Cell], settings: Settings, label: str
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Split 3:1, tune each classifier by ten-fold validation, and test it."""
    settings, y = settings.model_copy(update={"selection": _KEEP_ALL}), sample.y[:, 0]
    # A draw can leave a tiny table nothing to test, so the first usable one is taken.
    train, test = holdouts(y, test_share=0.25, n_repeats=20, seed=settings.seed)[0]
    folds = repeated_folds(y[train], n_splits=10, seed=settings.seed)
    nesting = Nesting.apart([Fold(train, test)], [[Fold(train[a], train[b]) for a, b in folds]])
    found = search(partial(_guess, sample, settings), cells, nesting, label)
    validation = pd.DataFrame(
        [(fit.answers == y[fit.rows, None]).mean(axis=0) for fit in found.inner],
        columns=range(len(cells)),
        dtype=float,
    )
    tested = found.held_out.answers.T
    table = pd.DataFrame(
        {
            "method": [cell.method for cell in cells],
            "parameters": [", ".join(f"{k}={v}" for k, v in c.parameters.items()) for c in cells],
            "validation_accuracy": validation.mean(),
            "validation_sd": validation.std(),
            "test_accuracy": (tested == y[test]).mean(axis=1),
            "test_specimens": len(test),
        }
    )
    table = table.sort_values("validation_accuracy", ascending=False, kind="stable")
    table = table.drop_duplicates("method").assign(chosen=lambda t: t.index == t.index[0])
    return table.sort_index(), y[test], tested[table.index[0]]

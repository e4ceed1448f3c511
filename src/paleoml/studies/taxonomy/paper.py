"""The paper's own protocol, for each rank with all traits or with one group of them.

It selects traits on every specimen and then splits at random, so its scores are optimistic.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from paleoml.core import parallel
from paleoml.modelling.folds import holdouts, repeated_folds
from paleoml.studies.taxonomy.config import PUBLISHED, Selection, Settings
from paleoml.studies.taxonomy.methods import selection
from paleoml.studies.taxonomy.methods.encoding import label_encoded
from paleoml.studies.taxonomy.sample import Sample
from paleoml.studies.taxonomy.training import Training, grid_cells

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
    sample: Sample, trait_groups: dict[str, np.ndarray], settings: Settings
) -> list[Scenario]:
    """Run every scenario."""
    sets = {ALL_TRAITS: np.arange(sample.X.shape[1])} | trait_groups
    ranks = range(sample.y.shape[1])
    tasks = [(rank, *named) for rank in ranks for named in sets.items() if len(named[1])]
    return parallel.run(partial(_run, sample, settings), tasks, "The paper's protocol")


def _run(sample: Sample, settings: Settings, task: tuple[int, str, np.ndarray]) -> Scenario:
    rank, trait_set, traits = task
    sample = sample.rows(np.flatnonzero(sample.y[:, rank] >= 0))
    y = sample.y[:, rank]
    encoded = label_encoded(sample.X[:, traits], sample.n_states[traits])
    importance = selection.importances(encoded, y, settings.selection.trees, settings.seed)
    chosen = selection.choose(importance, selection.correlations(encoded), settings.selection)
    chosen["trait"] = traits[chosen["trait"]]
    chosen["redundant_with"] = np.append(traits, -1)[chosen["redundant_with"]]
    key = chosen["trait"][chosen["key"]].to_numpy()
    reduced = replace(
        sample,
        X=sample.X[:, key],
        n_states=sample.n_states[key],
        y=y[:, None],
        n_classes=[sample.n_classes[rank]],
    )
    return Scenario(rank, trait_set, chosen, *_compare(reduced, settings))


def _compare(sample: Sample, settings: Settings) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Split 3:1, tune each classifier by ten-fold validation, and test it."""
    settings = settings.model_copy(update={"selection": _KEEP_ALL})
    cells, y = [c for c in grid_cells(settings) if c.method in PUBLISHED], sample.y[:, 0]

    def guesses(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return Training(sample.rows(train), settings).guesses(cells, sample.X[test])[:, :, 0]

    train, test = holdouts(y, test_share=0.25, n_repeats=20, seed=settings.seed)[0]
    folds = repeated_folds(y[train], n_splits=10, seed=settings.seed)
    validation = pd.DataFrame(
        [(guesses(train[fit], train[held]) == y[train[held]]).mean(axis=1) for fit, held in folds]
    )
    tested = guesses(train, test)
    table = pd.DataFrame(
        {
            "method": [cell.method for cell in cells],
            "parameters": [", ".join(f"{k}={v}" for k, v in cell.parameters) for cell in cells],
            "validation_accuracy": validation.mean(),
            "validation_sd": validation.std(),
            "test_accuracy": (tested == y[test]).mean(axis=1),
            "test_specimens": len(test),
        }
    )
    table = table.sort_values("validation_accuracy", ascending=False, kind="stable")
    table = table.drop_duplicates("method").assign(chosen=lambda t: t.index == t.index[0])
    return table.sort_index(), y[test], tested[table.index[0]]

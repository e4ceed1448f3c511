"""The study's identification keys."""

from functools import partial

import numpy as np
import pandas as pd

from paleoml.core.results import Result
from paleoml.modelling.cache import remembered_each
from paleoml.studies.taxonomy.cross_validation import CrossValidation
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.methods.key import Key, exhaustive_key, printable
from paleoml.studies.taxonomy.outputs.grouping import Groups, write_text

_HOW_TO_FOLLOW = (
    "If a trait cannot be seen, follow the lead marked *, and treat the result with care. After "
    "each name is the number of reference specimens that end there and belong to it."
)


def add_keys(result: Result, validation: CrossValidation, data: Specimens) -> None:
    """Add a key to each rank, with a part for each context and its accuracy on the outer folds."""
    ranks = result.model.ranks
    make = partial(_tested_key, validation, data, [rank.classes for rank in ranks])
    keys = remembered_each("Making keys", make, range(len(ranks)))
    for rank, (couplets, accuracy) in zip(ranks, keys, strict=True):
        tested = f"It named {accuracy:.0%} of held-out specimens rightly." if accuracy >= 0 else ""
        result.metrics[f"key_accuracy_{rank.key}"] = accuracy
        _add(result, couplets, rank.key, rank.name, f"{tested} {_HOW_TO_FOLLOW}".strip())
        if rank is ranks[0]:
            result.shown[f"key_{rank.key}"] = (
                f"A key to {rank.name}. {tested} Follow * when a trait cannot be seen. Printable "
                "keys to every rank are in the folder keys."
            )


def _tested_key(
    validation: CrossValidation, data: Specimens, classes: list[list[str]], rank: int
) -> tuple[pd.DataFrame, float]:
    sample, seed, contexts = validation.sample, validation.settings.seed, data.context_names()
    y, n_states, right = sample.y[:, rank], data.matrix.n_states, []
    for part in _parts(contexts):
        is_usable = (contexts == part) & (y >= 0)
        for fold in validation.folds[: validation.n_folds]:
            train = fold.train[is_usable[fold.train]]
            test = fold.test[(is_usable & validation.scorable[:, rank])[fold.test]]
            if len(test) and len(train):
                key = Key.fit(sample.X[train], n_states, y[train], seed)
                right += (key.predict(sample.X[test]) == y[test]).tolist()
    return _by_context(data, y, classes[rank], seed), float(np.mean(right)) if right else np.nan


def add_descriptive_key(result: Result, data: Specimens, groups: Groups, seed: int) -> None:
    """Add a key to the taxa if each has a row, and otherwise one to Ward's groups."""
    if data.names.shape[1]:
        name, subject = "taxa", "the taxa"
        couplets = exhaustive_key(groups.leaves.matrix, groups.leaves.names)
        preface = (
            "A taxon whose state is unknown or variable is under both leads, so an ending may name "
            "several. If a trait cannot be seen, follow both leads."
        )
    else:
        name, subject, preface = "groups", "Ward's groups", _HOW_TO_FOLLOW
        labels = [f"Group {number + 1}" for number in range(groups.of_rows.max())]
        couplets = _by_context(data, groups.of_rows - 1, labels, seed)
    _add(result, couplets, name, subject, f"It could not be tested on other specimens. {preface}")
    result.shown[f"key_{name}"] = f"A key to {subject}. {preface}"


def _parts(contexts: np.ndarray) -> list[str]:
    return [part for part in np.unique(contexts) if part] or [""]


def _by_context(data: Specimens, y: np.ndarray, classes: list[str], seed: int) -> pd.DataFrame:
    contexts, matrix, parts = data.context_names(), data.matrix, []
    for part in _parts(contexts):
        rows = np.flatnonzero((contexts == part) & (y >= 0))
        if len(rows):
            key = Key.fit(matrix.X[rows], matrix.n_states, y[rows], seed)
            couplets = key.couplets(matrix.traits, classes)
            if part:
                couplets.insert(0, "context", part)
            parts.append(couplets)
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["couplet"])


def _add(result: Result, couplets: pd.DataFrame, name: str, subject: str, preface: str) -> None:
    result.tables[f"key_{name}"] = couplets
    text = printable(couplets, f"Key to {subject}", preface)
    result.files[f"keys/{name}.txt"] = partial(write_text, text)

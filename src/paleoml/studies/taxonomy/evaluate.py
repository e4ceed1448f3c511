"""Score a saved model on new specimens whose names are known."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paleoml.core.answers import Evaluation
from paleoml.errors import PaleomlError, listed
from paleoml.io.tables.individuals import find_individuals
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.values.spelling import spelling_key
from paleoml.modelling.scoring import evaluate_names, share
from paleoml.studies.taxonomy import placement
from paleoml.studies.taxonomy.config import PredictOptions
from paleoml.studies.taxonomy.inputs import ids
from paleoml.studies.taxonomy.inputs.individuals import fingerprints, individual_keys
from paleoml.studies.taxonomy.inputs.new import NewSpecimens
from paleoml.studies.taxonomy.inputs.ranks import read_names
from paleoml.studies.taxonomy.model import Model, Placement
from paleoml.studies.taxonomy.predict import identify, read


def evaluate(
    model: Model | Placement,
    source: Path,
    truth: Path | None,
    options: PredictOptions,
    trained: dict[str, Any],
) -> Evaluation:
    """Answer for `source`, and set the answers beside the names in it or in `truth`."""
    if isinstance(model, Model):
        classes = {rank.name: rank.classes for rank in model.ranks}
    elif model.label:
        classes = {model.label: model.names.tolist()}
    else:
        raise PaleomlError("This model has no names to score. Train it again with --label.")
    new = read(model, source, options)
    names = _true_names(new, truth, classes, [model.id_column, options.id, options.group])
    group = options.group or find_individuals(new.table, list(classes))
    group = new.table.find(group or trained["inputs"].get("group") or "")
    keys = individual_keys(new.table, group) if group else pd.Series(new.table.rows).astype(str)
    in_training = _in_training(model, new, keys if group else None)
    if isinstance(model, Model):
        answers, members = identify(model, new, options)
        prefixes = {r.name: f"{r.key}_" if len(model.ranks) > 1 else "" for r in model.ranks}
    else:
        answers, members = placement.place(model, new), np.arange(len(new.ids))
        prefixes = dict.fromkeys(classes, "")
    if (names.groupby(members).nunique() > 1).any(axis=None):
        raise PaleomlError(
            f"{new.table.name}: rows with the same {options.group} have different true names. "
            "Correct them, or leave out --group."
        )
    names = names.groupby(members).first()
    guesses = pd.DataFrame({rank: answers[f"{prefixes[rank]}prediction"] for rank in names})
    is_right = (guesses == names).fillna(False)
    finest = names.columns[-1]
    # An answer at a rank that the truth lacks is judged by the broader name that it implies.
    answered_at = answers.get("rank", pd.Series(finest, answers.index))
    stands = is_right[finest].copy()
    for rank in names.columns[:-1]:
        stands = stands.mask((answered_at == rank) & names[rank].notna(), is_right[rank])
    table = answers.assign(truth=names[finest], guess=guesses[finest], prediction_right=stands)
    is_named = names[finest].notna().to_numpy()
    individuals = pd.Series(pd.factorize(keys)[0]).groupby(members).first().to_numpy()
    evaluation = evaluate_names(
        table[is_named].reset_index(drop=True),
        classes[finest],
        (np.bincount(members, in_training) > 0)[is_named],
        units=individuals[is_named],
        ok_level=trained.get("settings", {}).get("ok_level", 0.95),
    )
    for rank in names.columns[:-1]:
        known = names[rank].notna().to_numpy()
        name = f"accuracy_{prefixes[rank].removesuffix('_')}"
        evaluation.measures[name] = share(is_right[rank][known], individuals[known])
    if not is_named.all():
        evaluation.notes.append(
            f"{(~is_named).sum():,} with no sure name in {finest} were not scored: "
            f"{listed(answers['id'][~is_named])}."
        )
    return evaluation


def _true_names(
    new: NewSpecimens, truth: Path | None, classes: dict[str, list[str]], keys: list[str | None]
) -> pd.DataFrame:
    """A column for each rank that is given, in the model's spelling, with a row per specimen."""
    table = read_table(truth, expect=list(classes)) if truth else new.table
    columns = {column: rank for rank in classes if (column := table.find(rank))}
    if not columns:
        raise PaleomlError(
            f"{table.name} has no column {listed(map(repr, classes))} with the true names. Add it"
            + ("." if truth else ", or give a table of ids and names with --truth.")
        )
    names, doubted = read_names(table, list(columns))
    names = names.mask(doubted).rename(columns=columns)
    names = names[[rank for rank in classes if rank in names]]
    for rank in names:
        spellings = {spelling_key(name): name for name in classes[rank]}
        written = names[rank].dropna().unique()
        names[rank] = names[rank].map({n: spellings.get(spelling_key(n), n) for n in written})
    if truth is None:
        return names.reset_index(drop=True)
    return _matched(new, table, names, [*filter(None, reversed(keys)), *ids.ID_NAMES])


def _matched(new: NewSpecimens, table: Table, names: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Look each specimen up in a table of names, by a column that the two share."""
    column = table.find(*keys) or table.columns[0]
    own = new.table.find(column)
    wanted = pd.Series(ids.read_ids(new.table, own) if own else new.ids).map(spelling_key)
    by_id = names.groupby(table.text(column).map(spelling_key, na_action="ignore"))
    if len(clashing := (by_id.nunique() > 1).any(axis=1).loc[lambda marked: marked]):
        raise PaleomlError(
            f"{table.name}: {column} {listed(clashing.index)} has more than one name. Keep one."
        )
    return by_id.first().reindex(wanted).reset_index(drop=True)


def _in_training(model: Model | Placement, new: NewSpecimens, keys: pd.Series | None) -> np.ndarray:
    if isinstance(model, Placement):
        return np.isin(new.ids, model.names)
    if model.collection is None:
        return np.isin(new.ids, model.reference_ids) & (model.id_column is not None)
    marks = fingerprints(new.matrix.X, new.ids, None if keys is None else keys.to_numpy())
    return np.asarray((np.isin(marks, model.collection.fingerprints) & (marks > 0)).any(axis=1))

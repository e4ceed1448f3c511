"""Score a saved model on new specimens whose classes are known."""

from pathlib import Path
from typing import Any

import pandas as pd

from paleoml.core.answers import Evaluation
from paleoml.errors import PaleomlError, listed
from paleoml.io.values.spelling import spelling_key
from paleoml.modelling.scoring import evaluate_names
from paleoml.studies.shape.config import PredictOptions
from paleoml.studies.shape.inputs.data import units_of
from paleoml.studies.shape.inputs.duplicates import are_copies
from paleoml.studies.shape.inputs.labels import read_labels
from paleoml.studies.shape.model import Identifier
from paleoml.studies.shape.predict import Batch, identify, individuals, pooled_answers


def evaluate(
    model: Identifier,
    source: Path,
    truth: Path | None,
    options: PredictOptions,
    trained: dict[str, Any],
) -> Evaluation:
    """The true classes are in `truth`, or in the landmarks' own file, under the trained header."""
    inputs, batch = trained["inputs"], identify(model, source, options, truth)
    label = inputs["label"]
    own_header = inputs.get("columns", {}).get("file")
    labels = read_labels(
        truth or options.labels, source, batch.fields, [label], options.sheet, own_header
    )
    if not labels.is_separate and not labels.table.find(label):
        raise PaleomlError(
            f"{source.name} does not say what each specimen's {label} is. Give --truth a table "
            f"with the columns file (or id) and {label}."
        )
    known = {spelling_key(name): name for name in model.classes}
    names = labels.by_specimen(labels.classes(label)).map(
        lambda name: known.get(spelling_key(name), name)
    )
    table = batch.table.assign(truth=names, in_training=_in_training(model, batch))
    if options.group:
        groups = individuals(batch, labels, options.group)
        by_group = table.groupby(groups)
        if mixed := by_group["truth"].nunique().loc[lambda counts: counts > 1].index.tolist():
            raise PaleomlError(
                f"{labels.table.name} gives {listed(mixed)} more than one {label}. Correct it."
            )
        table = pooled_answers(model, batch, groups).assign(
            truth=by_group["truth"].first(), in_training=by_group["in_training"].any()
        )
    else:
        header = inputs.get("group")
        _, found = labels.individuals(
            header if header and labels.table.find(header) else None, label
        )
        if found is not None:
            table["group"] = labels.by_specimen(found)
    unlabelled = table.index[table["truth"].isna()]
    table = table.drop(unlabelled).reset_index(names="id")
    evaluation = evaluate_names(
        table.drop(columns="group", errors="ignore").assign(guess=table["prediction"]),
        model.classes,
        table["in_training"],
        units=units_of(table),
        ok_level=trained["train"].get("ok_level", 0.95),
    )
    if len(unlabelled):
        evaluation.notes.append(f"Left out, with no {label}: {listed(unlabelled)}.")
    return evaluation


def _in_training(model: Identifier, batch: Batch) -> pd.Series:
    """A copy is known by its form, as its name may be new."""
    prints = [each.fingerprint for each in batch.examined.values()]
    found = pd.Series(are_copies(prints, model.fingerprints), list(batch.examined))
    return found.reindex(batch.table.index, fill_value=False)

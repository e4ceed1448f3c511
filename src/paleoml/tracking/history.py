"""Read the trainings back from the store."""

import json

import pandas as pd
from mlflow.entities import Run

from paleoml.errors import PaleomlError
from paleoml.tracking.comparison import TrackedRun
from paleoml.tracking.records import COMMIT_TAG, EXPERIMENT_TAG, KIND_TAG, SCORE_TAG_PREFIX
from paleoml.tracking.store import open_store, store_name


def finished_runs(study: str | None = None, dataset: str | None = None) -> list[TrackedRun]:
    """Every logged training, or those of one study or data set, oldest first."""
    with open_store() as store:
        condition = f"tags.`{KIND_TAG}` = 'training' and attributes.status = 'FINISHED'"
        runs = [_tracked(run) for run in store.search(store.study_experiments(), condition)]
    runs = [run for run in runs if study in (None, run.study) and dataset in (None, run.dataset)]
    if not runs:
        raise PaleomlError(
            f"{store_name()} has no runs of {dataset or study or 'paleoml'}. Train a model, or "
            "log pulled ones with 'paleoml sync'."
        )
    return runs


def _tracked(run: Run) -> TrackedRun:
    tags = run.data.tags
    scores = [json.loads(text) for tag, text in tags.items() if tag.startswith(SCORE_TAG_PREFIX)]
    return TrackedRun(
        id=run.info.run_id[:8],
        study=tags["study"],
        dataset=tags["dataset"],
        simulated=tags["simulated"] == "true",
        saved=tags["method"],
        metric=tags["metric"],
        data=tags["data_hash"][:8],
        folds=tags["folds"][:8],
        commit=tags.get(COMMIT_TAG, "")[:8],
        experiment=tags.get(EXPERIMENT_TAG, ""),
        parameters=run.data.params,
        scores=pd.DataFrame(scores, columns=["method", "role", "score", "sd", "skill"]),
    )

"""Read the trainings back from the store."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from mlflow.entities import Run

from paleoml.bundle.reading import MANIFEST, Bundle
from paleoml.core.places import home
from paleoml.errors import PaleomlError, listed
from paleoml.project import git
from paleoml.project.history import bundles_in, held_bundles
from paleoml.project.layout import LOCK
from paleoml.tracking import provenance, tags
from paleoml.tracking.comparison import TrackedRun
from paleoml.tracking.models import BUNDLE_FOLDER
from paleoml.tracking.store import open_store, store_name

# Git's own shortest abbreviation.
_SHORTEST_PREFIX = 4


def finished_runs(study: str | None = None, dataset: str | None = None) -> list[TrackedRun]:
    """Every logged training, or those of one study or data set, oldest first."""
    with open_store() as store:
        trainings = store.trainings()
        provenance.point_at_commits(store, trainings, held_bundles(home()))
        condition = f"tags.`{tags.KIND}` = 'estimator' and attributes.status = 'FINISHED'"
        estimators = store.search(store.study_experiments(), condition)
    runs = [_tracked(run, estimators) for run in trainings]
    runs = [run for run in runs if study in (None, run.study) and dataset in (None, run.dataset)]
    if not runs:
        raise PaleomlError(
            f"{store_name()} has no runs of {dataset or study or 'paleoml'}. Train a model, or "
            "log pulled ones with 'paleoml sync'."
        )
    return runs


def find_run(runs: Sequence[TrackedRun], word: str, root: Path) -> TrackedRun:
    """The run that a user means by a model's hash, a run's id, an experiment or a Git revision."""
    found = [run for run in runs if word in run.experiment.split()]
    if not found and len(word) >= _SHORTEST_PREFIX:
        found = [run for run in runs if run.bundle.startswith(word) or run.run_id.startswith(word)]
    if not found and (commit := git.resolve(root, word)):
        held = bundles_in(next(git.contents(root, [commit], LOCK))).values()
        found = [run for run in runs if run.md5 in held]
    if len(found) > 1:
        models = listed(f"{run.model} ({run.dataset})" for run in found)
        raise PaleomlError(f"{word} fits several runs: {models}. Name one by its model.")
    if not found:
        raise PaleomlError(
            f"There is no run {word} of {listed(dict.fromkeys(run.dataset for run in runs))}. "
            "'paleoml compare' lists the runs, and 'paleoml sync --all' logs earlier ones."
        )
    return found[0]


@contextmanager
def logged_bundle(run: TrackedRun) -> Iterator[Bundle]:
    """A run's manifest and folds as the store has them, without its model or figures."""
    with tempfile.TemporaryDirectory() as scratch:
        with open_store() as store:
            names = [each.path for each in store.client.list_artifacts(run.run_id)]
            wanted = [f"model/{BUNDLE_FOLDER}/{MANIFEST}", *({"folds.csv"} & set(names))]
            for name in wanted:
                file = Path(store.client.download_artifacts(run.run_id, name, scratch))
                file.replace(Path(scratch, file.name))
        yield Bundle(scratch)


def _tracked(run: Run, estimators: list[Run]) -> TrackedRun:
    known = run.data.tags
    own = [each for each in estimators if each.data.tags[tags.PARENT] == run.info.run_id]
    # An estimator that was scored again under the same name replaces the earlier one.
    own_scores = {score["method"]: score for each in own for score in _scores(each)}
    started_from = known.get(tags.STARTED_FROM, "")[:8]
    return TrackedRun(
        run_id=run.info.run_id,
        bundle=known[tags.BUNDLE],
        md5=known.get(tags.DVC_MD5, ""),
        study=known["study"],
        dataset=known["dataset"],
        simulated=known["simulated"] == "true",
        saved=known["method"],
        metric=known["metric"],
        data=known["data_hash"][:8],
        folds=known["folds"][:8],
        commit=known.get(tags.COMMIT, "")[:8] or (started_from and f"{started_from}+edits"),
        author=known.get(tags.USER, ""),
        experiment=known.get(tags.EXPERIMENT, ""),
        parameters=run.data.params,
        scores=pd.DataFrame(
            [*_scores(run), *own_scores.values()],
            columns=["method", "role", "score", "sd", "skill"],
        ),
        own_folds={name: score["folds"] for name, score in own_scores.items()},
    )


def _scores(run: Run) -> list[dict]:
    known = run.data.tags.items()
    return [json.loads(text) for name, text in known if name.startswith(tags.SCORE_PREFIX)]

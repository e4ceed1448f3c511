"""Log bundles to MLflow, each exactly once however often it is asked for or interrupted."""

import hashlib
import os
import socket
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from mlflow.entities import DatasetInput, InputTag, Metric, Param, Run

from paleoml.bundle.reading import MANIFEST, Bundle
from paleoml.core.places import home
from paleoml.project.choices import read_choices
from paleoml.project.history import Held, bundle_md5, held_bundles
from paleoml.project.sharing import shareable_copy
from paleoml.tracking import bulk, models, provenance, records, registry, tags
from paleoml.tracking.records import Record
from paleoml.tracking.store import Store, open_store

_ARTIFACTS = ("report.html", "trials.csv", "metrics.json", "folds.csv", "figures/")


def log_bundles(
    bundles: Iterable[Bundle], *, from_history: bool = False, follow_choices: bool = True
) -> int:
    """Log the bundles that the store lacks and count them, then update commits and aliases.

    `from_history` says that they are not checked out, and so may be those of experiments.
    """
    held = held_bundles(home())
    with open_store() as store:
        _discard_interrupted(store)
        new = sum(_log_bundle(store, bundle, held, from_history) for bundle in bundles)
        provenance.point_at_commits(store, store.trainings(), held)
        for choice in read_choices(home()) if follow_choices else []:
            registry.follow_choice(store, choice)
    return new


def logged_md5s() -> set[str]:
    """DVC's names for the bundles that are logged in today's form."""
    with open_store() as store:
        logged = [run.data.tags for run in store.trainings()]
    return {each[tags.DVC_MD5] for each in logged if tags.MODEL in each}


def log_cells(store: Store, experiment_id: str, parent_id: str, cells: Iterable[Record]) -> None:
    """Log a child run for each grid cell."""
    children = [replace(cell, tags=cell.tags | {tags.PARENT: parent_id}) for cell in cells]
    if database := store.known_database():
        bulk.insert_runs(database, store.client.get_experiment(experiment_id), children)
        return
    for child in children:
        store.client.set_terminated(start_run(store, experiment_id, child), child.status)


def start_run(store: Store, experiment_id: str, record: Record) -> str:
    """Make a run with all that a record holds, and leave it running."""
    run_id = store.client.create_run(experiment_id, None, record.tags, record.name).info.run_id
    now_ms = int(time.time() * 1000)
    store.client.log_batch(
        run_id,
        metrics=[
            Metric(name, value, now_ms, step)
            for name, values in record.metrics.items()
            for step, value in enumerate(values)
        ],
        params=[Param(name, value) for name, value in record.parameters.items()],
    )
    if record.dataset:
        context = [InputTag(records.CONTEXT, record.context)]
        store.client.log_inputs(run_id, [DatasetInput(record.dataset, context)])
    return run_id


def _log_bundle(store: Store, bundle: Bundle, held: dict[str, Held], from_history: bool) -> bool:
    logged = store.training(bundle.manifest.study, bundle.hash)
    md5 = (logged and logged.data.tags.get(tags.DVC_MD5)) or bundle_md5(bundle)
    holder = held.get(md5)
    experiment = (
        holder.experiment if holder and from_history else os.environ.get("DVC_EXP_NAME", "")
    )
    if logged is None:
        origin = provenance.tags_at_training(holder) | {tags.DVC_MD5: md5}
        origin |= {tags.EXPERIMENT: experiment} if experiment else {}
        run = _write_runs(store, bundle, origin)
    else:
        run = _bring_up_to_date(store, bundle, logged, md5, experiment)
    trained_at = holder.commit.time if holder else (bundle.folder / MANIFEST).stat().st_mtime
    artifact = run.data.tags[tags.MODEL]
    registry.register(
        store, bundle, run.info.run_id, artifact, trained_at, is_trial=bool(experiment)
    )
    return logged is None


def _write_runs(store: Store, bundle: Bundle, origin: dict[str, str]) -> Run:
    """The parent is finished last, which is what marks the bundle as logged."""
    client, study = store.client, bundle.manifest.study
    experiment_id = store.experiment_id(study)
    with tempfile.TemporaryDirectory() as scratch:
        # From here on only the copy is read, so nothing private can reach the store.
        shared = shareable_copy(bundle, Path(scratch, bundle.folder.resolve().name))
        parent = records.parent_record(shared)
        parent.tags |= origin | {tags.WRITER: _writer(), tags.MODEL: "model"}
        run_id = start_run(store, experiment_id, parent)
        for name in shared.manifest.files:
            if name.startswith(_ARTIFACTS):
                client.log_artifact(run_id, str(shared.file(name)), name.rpartition("/")[0] or None)
        models.log_model(store, shared, run_id, "model")
        inherited = {name: origin[name] for name in (tags.USER, tags.EXPERIMENT) if name in origin}
        log_cells(store, experiment_id, run_id, records.cell_records(shared, inherited))
    client.set_terminated(run_id)
    # A colleague may have sent the same bundle to a shared server meanwhile.
    first = store.training(study, bundle.hash) or client.get_run(run_id)
    if first.info.run_id != run_id:
        _discard(store, experiment_id, run_id)
    return first


def _bring_up_to_date(store: Store, bundle: Bundle, run: Run, md5: str, experiment: str) -> Run:
    client, run_id, known = store.client, run.info.run_id, run.data.tags
    if tags.MODEL not in known:
        # The model of paleoml 0.1 stays where it is, for programs that name its version.
        with tempfile.TemporaryDirectory() as scratch:
            shared = shareable_copy(bundle, Path(scratch, "bundle"))
            models.log_model(store, shared, run_id, "model-2")
        client.set_tag(run_id, tags.DVC_MD5, md5)
        client.set_tag(run_id, tags.MODEL, "model-2")
    if experiment:
        # An experiment that repeats a logged result adds its name to that run.
        names = dict.fromkeys([*known.get(tags.EXPERIMENT, "").split(), experiment])
        client.set_tag(run_id, tags.EXPERIMENT, " ".join(names))
    return client.get_run(run_id)


def _discard_interrupted(store: Store) -> None:
    """While we hold the lock, any of our trainings that is still running was killed."""
    condition = f"tags.`{tags.KIND}` = 'training' and attributes.status = 'RUNNING'"
    if store.database is None:
        condition += f" and tags.`{tags.WRITER}` = '{_writer()}'"
    for run in store.search(store.study_experiments(), condition):
        _discard(store, run.info.experiment_id, run.info.run_id)


def _discard(store: Store, experiment_id: str, parent_id: str) -> None:
    children = store.search([experiment_id], f"tags.`{tags.PARENT}` = '{parent_id}'")
    for run_id in [*(child.info.run_id for child in children), parent_id]:
        store.client.set_terminated(run_id, "KILLED")
        store.client.delete_run(run_id)


def _writer() -> str:
    """Tells this copy of the project from colleagues', without giving away its place."""
    return hashlib.sha256(f"{socket.gethostname()} {home()}".encode()).hexdigest()[:16]

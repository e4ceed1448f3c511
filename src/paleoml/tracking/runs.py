"""Log bundles to MLflow, each exactly once however often it is asked for or interrupted."""

import hashlib
import json
import logging
import socket
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param

from paleoml.bundle.reading import Bundle
from paleoml.core.places import home
from paleoml.core.study import find_study
from paleoml.errors import PaleomlError
from paleoml.tracking import bulk, records, registry
from paleoml.tracking.records import BUNDLE_TAG, EXPERIMENT_TAG, KIND_TAG, WRITER_TAG, Record
from paleoml.tracking.store import Store, open_store

_PARENT_TAG = "mlflow.parentRunId"

log = logging.getLogger(__name__)


def log_or_warn(*bundles: Bundle) -> None:
    """Log bundles after training. A store that fails is reported, and is not an error."""
    try:
        log_bundles(bundles)
    except PaleomlError as error:
        folder = f" {bundles[0].folder}" if len(bundles) == 1 else ""
        log.warning("Warning: %s No training is lost: run 'paleoml sync%s' later.", error, folder)


def log_bundles(bundles: Sequence[Bundle]) -> int:
    """Log the bundles that the store lacks, and count them."""
    with open_store() as store:
        _discard_interrupted(store)
        return sum(_log_bundle(store, bundle) for bundle in bundles)


def log_cells(store: Store, experiment_id: str, parent_id: str, cells: Iterable[Record]) -> None:
    """Log a child run for each grid cell."""
    children = [replace(cell, tags=cell.tags | {_PARENT_TAG: parent_id}) for cell in cells]
    if store.database is not None:
        bulk.insert_runs(store.database, store.client.get_experiment(experiment_id), children)
        return
    for child in children:
        store.client.set_terminated(_start(store, experiment_id, child), child.status)


def _log_bundle(store: Store, bundle: Bundle) -> bool:
    experiment_id = store.experiment_id(find_study(bundle.manifest.study).name)
    logged = _finished_run(store, experiment_id, bundle)
    run_id = logged or _write_runs(store, experiment_id, bundle)
    if logged and records.experiment_name():
        _add_experiment_name(store, run_id)
    registry.register(store, bundle, run_id, choose=not records.experiment_name())
    return not logged


def _write_runs(store: Store, experiment_id: str, bundle: Bundle) -> str:
    """The parent is finished last, which is what marks the bundle as logged."""
    client, manifest = store.client, bundle.manifest
    parent = records.parent_record(bundle)
    parent.tags[WRITER_TAG] = _writer()
    run_id = _start(store, experiment_id, parent)
    dataset = Dataset(bundle.name, manifest.data_hash, "paleoml", json.dumps(manifest.data))
    client.log_inputs(
        run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])]
    )
    for name in manifest.files:
        if name in ("report.html", "trials.csv", "metrics.json") or name.startswith("figures/"):
            client.log_artifact(run_id, str(bundle.file(name)), name.rpartition("/")[0] or None)
    registry.log_model(store, bundle, run_id)
    log_cells(store, experiment_id, run_id, records.cell_records(bundle))
    client.set_terminated(run_id)
    # A colleague may have sent the same bundle to a shared server meanwhile.
    first = _finished_run(store, experiment_id, bundle) or run_id
    if first != run_id:
        _discard(store, experiment_id, run_id)
    return first


def _start(store: Store, experiment_id: str, record: Record) -> str:
    run = store.client.create_run(experiment_id, tags=record.tags, run_name=record.name)
    now_ms = int(time.time() * 1000)
    store.client.log_batch(
        run.info.run_id,
        metrics=[
            Metric(name, value, now_ms, step)
            for name, values in record.metrics.items()
            for step, value in enumerate(values)
        ],
        params=[Param(name, value) for name, value in record.parameters.items()],
    )
    return run.info.run_id


def _finished_run(store: Store, experiment_id: str, bundle: Bundle) -> str | None:
    runs = store.search(
        [experiment_id],
        f"tags.`{BUNDLE_TAG}` = '{bundle.hash}' and tags.`{KIND_TAG}` = 'training' "
        "and attributes.status = 'FINISHED'",
    )
    return runs[0].info.run_id if runs else None


def _add_experiment_name(store: Store, run_id: str) -> None:
    """An experiment that repeats a logged result adds its name to that run."""
    names = store.client.get_run(run_id).data.tags.get(EXPERIMENT_TAG, "").split()
    joined = " ".join(dict.fromkeys([*names, records.experiment_name()]))
    store.client.set_tag(run_id, EXPERIMENT_TAG, joined)


def _discard_interrupted(store: Store) -> None:
    """While we hold the lock, any of our trainings that is still running was killed."""
    condition = f"tags.`{KIND_TAG}` = 'training' and attributes.status = 'RUNNING'"
    if store.database is None:
        condition += f" and tags.`{WRITER_TAG}` = '{_writer()}'"
    for run in store.search(store.study_experiments(), condition):
        _discard(store, run.info.experiment_id, run.info.run_id)


def _discard(store: Store, experiment_id: str, parent_id: str) -> None:
    children = store.search([experiment_id], f"tags.`{_PARENT_TAG}` = '{parent_id}'")
    for run_id in [*(child.info.run_id for child in children), parent_id]:
        store.client.set_terminated(run_id, "KILLED")
        store.client.delete_run(run_id)


def _writer() -> str:
    """Tells this copy of the project from colleagues', without giving away its place."""
    return hashlib.sha256(f"{socket.gethostname()} {home()}".encode()).hexdigest()[:16]

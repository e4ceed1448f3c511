"""Add to a model's run: its evaluation on new data, or a user's estimator on the same folds."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from paleoml.bundle.reading import Bundle
from paleoml.core.places import home
from paleoml.project import git
from paleoml.project.positions import holds_positions
from paleoml.tracking import records, tags
from paleoml.tracking.records import Record
from paleoml.tracking.runs import log_bundles, start_run
from paleoml.tracking.store import open_store

_TABLES = ("answers.csv", "mistakes.csv")


def log_evaluation(bundle_folder: Path, folder: Path) -> None:
    """Log the folder that ``paleoml evaluate`` wrote.

    Where the answers may give away a locality, only the figures in ``metrics.json`` are sent.
    """
    bundle = Bundle(bundle_folder)
    metrics = json.loads((folder / "metrics.json").read_bytes())
    data = json.loads((folder / "evaluation.json").read_bytes())["data"]
    maps_localities = bool(bundle.manifest.private) and not bundle.manifest.public
    names = ["metrics.json"]
    if not maps_localities and not any(holds_positions(folder / name) for name in _TABLES):
        names += ["evaluation.json", "report.html", *_TABLES]
    record = records.evaluation_record(bundle, folder.resolve().name, metrics, data)
    _log_child(bundle, record, [folder / name for name in names])


def log_estimator(
    bundle: Bundle, name: str, folds: Sequence[float], parameters: Mapping[str, Any]
) -> None:
    """Log the scores of a user's estimator on a bundle's folds, for ``paleoml compare``."""
    _log_child(bundle, records.estimator_record(bundle, name, folds, parameters), [])


def _log_child(bundle: Bundle, record: Record, files: list[Path]) -> None:
    content = (record.name, record.tags, record.parameters, record.metrics)
    digest = hashlib.sha256(repr(content).encode()).hexdigest()
    same = f"tags.`{tags.CONTENT}` = '{digest}' and attributes.status = 'FINISHED'"
    log_bundles([bundle])
    with open_store() as store:
        parent = store.training(bundle.manifest.study, bundle.hash)
        if parent is None or store.search([parent.info.experiment_id], same):
            return
        record.tags |= {tags.PARENT: parent.info.run_id, tags.CONTENT: digest}
        record.tags[tags.USER] = git.user(home())
        run_id = start_run(store, parent.info.experiment_id, record)
        for file in files:
            store.client.log_artifact(run_id, str(file))
        store.client.set_terminated(run_id)

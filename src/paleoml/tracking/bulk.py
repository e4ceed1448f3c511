"""Write many finished runs into an SQLite store at once.

MLflow has no call for this, and spends six transactions on each run. A test holds these rows to
what its client writes, and they go only into a schema that the store knows.
"""

import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from mlflow.entities import Experiment

from paleoml.tracking import tags
from paleoml.tracking.records import CONTEXT, Record

_USE_OF_DATASET = """
INSERT INTO inputs (input_uuid, source_type, source_id, destination_type, destination_id)
SELECT :use, 'DATASET', dataset_uuid, 'RUN', :run FROM datasets
WHERE experiment_id = :experiment AND name = :name AND digest = :digest
"""
_CONTEXT_OF_USE = (
    f"INSERT INTO input_tags (input_uuid, name, value) VALUES (:use, '{CONTEXT}', :context)"
)


def insert_runs(database: Path, experiment: Experiment, records: Iterable[Record]) -> None:
    """Add the runs in one transaction. Their data sets must be in the experiment already."""
    now_ms = int(time.time() * 1000)
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    uses = []
    for record in records:
        run_id = uuid.uuid4().hex
        for table, rows in _rows(record, experiment, run_id, now_ms).items():
            tables[table] += [row | {"run_uuid": run_id} for row in rows]
        if record.dataset:
            use = {"use": uuid.uuid4().hex, "run": run_id, "experiment": experiment.experiment_id}
            uses.append(use | record.dataset.to_dictionary() | {"context": record.context})
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, rows in tables.items():
            if rows:
                columns, slots = ", ".join(rows[0]), ", ".join(f":{name}" for name in rows[0])
                connection.executemany(f"INSERT INTO {table} ({columns}) VALUES ({slots})", rows)
        connection.executemany(_USE_OF_DATASET, uses)
        connection.executemany(_CONTEXT_OF_USE, uses)


def _rows(
    record: Record, experiment: Experiment, run_id: str, now_ms: int
) -> dict[str, list[dict[str, Any]]]:
    run = {
        "name": record.name,
        "status": record.status,
        "experiment_id": experiment.experiment_id,
        "artifact_uri": f"{experiment.artifact_location}/{run_id}/artifacts",
        "start_time": now_ms,
        "end_time": now_ms,
        "lifecycle_stage": "active",
        "user_id": record.tags.get(tags.USER, "unknown"),
        "source_type": "UNKNOWN",
    }
    metrics = [
        {"key": name, "value": value, "step": step, "timestamp": now_ms, "is_nan": False}
        for name, values in record.metrics.items()
        for step, value in enumerate(values)
    ]
    labels = record.tags | {"mlflow.runName": record.name}
    return {
        "runs": [run],
        "tags": [{"key": name, "value": value} for name, value in labels.items()],
        "params": [{"key": name, "value": value} for name, value in record.parameters.items()],
        "metrics": metrics,
        "latest_metrics": list({metric["key"]: metric for metric in metrics}.values()),
    }

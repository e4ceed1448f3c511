"""Open the MLflow store: SQLite in the project, or whatever ``MLFLOW_TRACKING_URI`` names."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from paleoml.core.credentials import redact
from paleoml.core.places import home, state_folder
from paleoml.core.study import STUDIES
from paleoml.errors import PaleomlError
from paleoml.tracking import tags
from paleoml.tracking.database import create_database, has_known_schema

ARTIFACT_FOLDER = "mlruns"
DATABASE = "mlflow.db"
VIEW = "scores"

_SQLITE = "sqlite:///"
_PROBE_SECONDS = 4
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_IN_EXPERIMENT = {
    "experiments": "experiment_id = :experiment",
    "runs": "experiment_id = :experiment",
    "model_versions": "run_id IN (SELECT run_uuid FROM runs WHERE experiment_id = :experiment)",
}
_OTHER_DATABASES = ("postgresql", "mysql", "mssql")
_DRIVER_PACKAGES = {
    "psycopg": '"psycopg[binary]"',
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
}
_TRAINING = f"tags.`{tags.KIND}` = 'training' and attributes.status = 'FINISHED'"
_COLUMNS = ("metrics.`score`", "metrics.`score_sd`", "metrics.`baseline`", "attributes.`User`")
# Without these, MLflow's pages open an experiment on its traces, and show no metric of a run.
_PAGE_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    f"mlflow.sharedViewState.{VIEW}": json.dumps({"selectedColumns": _COLUMNS}),
}


class TrackingError(PaleomlError):
    """The MLflow store could not be used."""


@dataclass
class Store:
    """An open store. `database` is its file, if it is SQLite, and new files go to `artifacts`."""

    client: MlflowClient
    database: Path | None
    artifacts: str | None = None

    def experiment_id(self, study: str) -> str:
        """The study's experiment, which is made or restored if need be."""
        experiment = self.client.get_experiment_by_name(study)
        if experiment is None:
            location = f"{self.artifacts}/{study}" if self.artifacts else None
            return self.client.create_experiment(study, location, _PAGE_TAGS)
        if experiment.lifecycle_stage != "active":
            self.client.restore_experiment(experiment.experiment_id)
        for name in _PAGE_TAGS.keys() - experiment.tags:
            self.client.set_experiment_tag(experiment.experiment_id, name, _PAGE_TAGS[name])
        return experiment.experiment_id

    def known_database(self) -> Path | None:
        """The SQLite file, if its tables are the ones that paleoml's own SQL was written for."""
        return self.database if self.database and has_known_schema(self.database) else None

    def trainings(self) -> list[Run]:
        """Every logged training, oldest first."""
        return self.search(self.study_experiments(), _TRAINING)

    def training(self, study: str, bundle_hash: str) -> Run | None:
        """The run of a bundle, if it is logged."""
        condition = f"{_TRAINING} and tags.`{tags.BUNDLE}` = '{bundle_hash}'"
        return next(iter(self.search([self.experiment_id(study)], condition)), None)

    def study_experiments(self) -> list[str]:
        """The ids of the studies' experiments that exist."""
        experiments = (self.client.get_experiment_by_name(study) for study in STUDIES)
        return [found.experiment_id for found in experiments if found is not None]

    def search(self, experiment_ids: list[str], condition: str) -> list[Run]:
        """Every run that meets a condition, oldest first."""
        runs: list[Run] = []
        token = None
        while experiment_ids:
            page = self.client.search_runs(
                experiment_ids, condition, order_by=["start_time ASC"], page_token=token
            )
            runs += page
            if not (token := page.token):
                break
        return runs


def tracking_uri() -> str:
    """The address of the store in use."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{home() / DATABASE}"


def store_name() -> str:
    """The store's address, without any credentials."""
    return redact(tracking_uri())


@contextmanager
def open_store() -> Iterator[Store]:
    """Use the store, while no other paleoml process of this project does."""
    uri = tracking_uri()
    database = Path(uri.removeprefix(_SQLITE)).resolve() if uri.startswith(_SQLITE) else None
    try:
        lock = f"{database}.lock" if database else state_folder() / "tracking.lock"
        with FileLock(lock):
            if database:
                if not database.exists():
                    create_database(database, str(_artifact_root(uri, database)))
                uri = f"{_SQLITE}{database}"
            elif uri.startswith("http"):
                requests.get(f"{uri.rstrip('/')}/health", timeout=_PROBE_SECONDS, verify=_trust())
            store = Store(_client(uri), database, _artifact_root(uri, database))
            if database:
                _follow_move(store, database)
            yield store
    except requests.RequestException:
        raise TrackingError(f"The MLflow server at {store_name()} does not answer.") from None
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        cause = redact(str(error)).partition("\n")[0]
        raise TrackingError(f"The MLflow store {store_name()} failed: {cause}") from None


def _trust() -> bool | str:
    """The certificates that MLflow itself is set to trust."""
    if os.environ.get("MLFLOW_TRACKING_INSECURE_TLS", "").lower() in ("true", "1"):
        return False
    return os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH") or True


def _artifact_root(uri: str, database: Path | None) -> str | None:
    """Where artifacts go. A server decides for itself, but a bare database would use ./mlruns."""
    if database:
        return (database.parent / ARTIFACT_FOLDER).as_uri()
    if uri.startswith(_OTHER_DATABASES):
        stated = os.environ.get("MLFLOW_DEFAULT_ARTIFACT_ROOT", "").rstrip("/")
        folder = home() / Path(stated or ARTIFACT_FOLDER).expanduser()
        return stated if "://" in stated else folder.as_uri()
    return None


def _client(uri: str) -> MlflowClient:
    try:
        return MlflowClient(uri, uri)
    except ImportError as error:
        package = _DRIVER_PACKAGES.get(str(error.name), error.name)
        raise TrackingError(
            f"The MLflow store {store_name()} needs a driver. Run: pip install {package}"
        ) from None


def _follow_move(store: Store, database: Path) -> None:
    """MLflow keeps absolute paths: point paleoml's own here if the store was moved or copied."""
    for study in STUDIES:
        experiment = store.client.get_experiment_by_name(study)
        if experiment is None:
            continue
        old, here = experiment.artifact_location, f"{store.artifacts}/{study}"
        if old == here or not re.fullmatch(f"file:.*/{ARTIFACT_FOLDER}/{study}", old):
            continue
        # A store that others use counts as moved only if its artifacts came with it.
        came_along = (database.parent / ARTIFACT_FOLDER / study).is_dir()
        if not (came_along or database == home() / DATABASE):
            continue
        if not store.client.search_runs([experiment.experiment_id], _TRAINING, max_results=1):
            continue
        if not has_known_schema(database):
            raise TrackingError(
                f"{database} was moved, and this MLflow is too new for paleoml to correct its "
                "paths. Move it back, or rename it and run 'paleoml sync --all'."
            )
        with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
            for table, column in _PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/' "
                    f"AND {_IN_EXPERIMENT[table]}",
                    {"here": here, "old": old, "experiment": experiment.experiment_id},
                )

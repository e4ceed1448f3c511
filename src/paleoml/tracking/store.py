"""Open the MLflow store: SQLite in the project, or whatever ``MLFLOW_TRACKING_URI`` names."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from paleoml.core.credentials import redact
from paleoml.core.folders import replacing_file
from paleoml.core.places import home, state_folder
from paleoml.core.study import STUDIES
from paleoml.errors import PaleomlError

ARTIFACT_FOLDER = "mlruns"

_SQLITE = "sqlite:///"
_PROBE_SECONDS = 4
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


class TrackingError(PaleomlError):
    """The MLflow store could not be used."""


@dataclass
class Store:
    """An open store. `database` is its file, if it is SQLite."""

    client: MlflowClient
    database: Path | None

    def experiment_id(self, study: str) -> str:
        """The study's experiment, which is made or restored if need be."""
        experiment = self.client.get_experiment_by_name(study)
        if experiment is None:
            if self.database is None:
                return self.client.create_experiment(study)
            folder = self.database.parent / ARTIFACT_FOLDER / study
            return self.client.create_experiment(study, artifact_location=folder.as_uri())
        if experiment.lifecycle_stage != "active":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def study_experiments(self) -> list[str]:
        """The ids of the studies' experiments that exist."""
        experiments = (self.client.get_experiment_by_name(study) for study in STUDIES)
        return [found.experiment_id for found in experiments if found is not None]

    def search(self, experiment_ids: list[str], condition: str) -> list[Any]:
        """Every run that meets a condition, oldest first."""
        runs: list[Any] = []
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
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{home() / 'mlflow.db'}"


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
                _prepare_database(database)
                uri = f"{_SQLITE}{database}"
            elif uri.startswith("http"):
                requests.get(f"{uri.rstrip('/')}/health", timeout=_PROBE_SECONDS, verify=_trust())
            yield Store(MlflowClient(uri, uri), database)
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


def _prepare_database(database: Path) -> None:
    if not database.exists():
        # MLflow cannot open a store whose creation was cut short, so it is made elsewhere first.
        with replacing_file(database) as draft:
            MlflowClient(f"{_SQLITE}{draft}").search_experiments(max_results=1)
    _follow_move(database)


def _follow_move(database: Path) -> None:
    """MLflow keeps absolute paths: point them here if the project was moved or copied."""
    here = (database.parent / ARTIFACT_FOLDER).as_uri() + "/"
    with closing(sqlite3.connect(database)) as connection, connection:
        experiments = connection.execute("SELECT name, artifact_location FROM experiments")
        for name, location in experiments.fetchall():
            old = location.removesuffix(name)
            if old == here or not (
                old.startswith("file:") and old.endswith(f"/{ARTIFACT_FOLDER}/")
            ):
                continue
            for table, column in _PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"here": here, "old": old},
                )

"""Make MLflow's SQLite file, and check that its tables are ones that paleoml knows."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import mlflow
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from platformdirs import user_cache_path
from sqlalchemy import Engine, event

from paleoml.core.folders import replacing_file

# Alembic's revision in MLflow 3.19. Add a later one once the tests of tracking pass with it.
_KNOWN_SCHEMAS = ("a8f7c2d654e9",)


def has_known_schema(database: Path) -> bool:
    """Whether the tables are the ones that paleoml's own SQL was written for."""
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        (version,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    return version in _KNOWN_SCHEMAS


def create_database(database: Path, artifacts: str) -> None:
    """Make an empty store. MLflow cannot open one that was cut short, so it appears whole.

    MLflow takes a second to build its tables, so the user's cache keeps an empty store to copy.
    """
    blank = user_cache_path("paleoml") / f"empty-mlflow-{mlflow.__version__}.db"
    with replacing_file(database) as draft:
        if not _copy_blank(blank, draft, artifacts):
            _migrate(draft, artifacts)
            with suppress(OSError), replacing_file(blank) as copy:
                shutil.copyfile(draft, copy)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())


def _copy_blank(blank: Path, draft: Path, artifacts: str) -> bool:
    try:
        shutil.copyfile(blank, draft)
        if has_known_schema(draft):
            with closing(sqlite3.connect(draft)) as connection, connection:
                connection.execute(
                    "UPDATE experiments SET artifact_location = ?", [f"{artifacts}/0"]
                )
            return True
    except (OSError, sqlite3.Error):
        pass
    draft.unlink(missing_ok=True)
    return False


def _migrate(draft: Path, artifacts: str) -> None:
    def without_waiting_for_disk(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")

    event.listen(Engine, "connect", without_waiting_for_disk)
    try:
        # Windows cannot rename a file that is open.
        SqlAlchemyStore(f"sqlite:///{draft}", artifacts).engine.dispose()
    finally:
        event.remove(Engine, "connect", without_waiting_for_disk)

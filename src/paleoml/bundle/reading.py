"""Open a bundle: the folder that one training produced."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from paleoml import api
from paleoml.bundle import migrations, storage
from paleoml.bundle.manifest import FORMAT, FORMAT_VERSION, Manifest
from paleoml.core.answers import Evaluation, Prediction, notebook_html
from paleoml.core.folders import content_hash, files_to_lose, require_elsewhere
from paleoml.core.study import Study, find_study
from paleoml.errors import PaleomlError, listed, suggestion

MANIFEST = "manifest.json"
MODEL_FILES = ("model/state.json", "model/arrays.npz")

_RESTORE = "Train it again, or restore it with 'dvc pull' or from a copy."


class Bundle:
    """A trained model with its scores, tables and figures. Opening one runs no code from it.

    Parameters
    ----------
    folder
        The folder that ``paleoml train --out`` wrote.
    """

    def __init__(self, folder: Path | str, manifest: Manifest | None = None) -> None:
        self.folder = Path(folder)
        self.manifest = manifest or self._read_manifest()

    def __repr__(self) -> str:
        return f"Bundle({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        manifest = self.manifest
        lines = [
            f"{self.name}: a {manifest.study} model ({manifest.method}, {self.short_hash}).",
            "It was trained on simulated data." * manifest.simulated,
            manifest.warning,
            *manifest.promise,
            manifest.protocol,
        ]
        return notebook_html(lines, self.scores.round(3))

    def predict(
        self, source: Path | str | pd.DataFrame, out: Path | str | None = None, **options: Any
    ) -> Prediction:
        """Answer for new fossils, as `paleoml.predict` does."""
        return api.predict(self, source, out, **options)

    def evaluate(
        self,
        source: Path | str | pd.DataFrame,
        truth: Path | str | pd.DataFrame | None = None,
        out: Path | str | None = None,
        **options: Any,
    ) -> Evaluation:
        """Score the model on new data whose answers are known, as `paleoml.evaluate` does."""
        return api.evaluate(self, source, truth, out, **options)

    @property
    def study(self) -> Study:
        """The study that made the bundle."""
        return find_study(self.manifest.study)

    @property
    def name(self) -> str:
        """The data set's name, or the folder's if it has none."""
        return self.manifest.dataset or self.folder.resolve().name

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the whole bundle, since the manifest lists every file's."""
        return self.manifest.original or content_hash(self.folder / MANIFEST)

    @property
    def short_hash(self) -> str:
        """The start of `hash`, which answers carry as ``model`` and comparisons show."""
        return self.hash[:12]

    @cached_property
    def model(self) -> Any:
        """The saved model."""
        # Importing the study's prediction module is what allows its classes.
        self.study.module("predict")
        for name in MODEL_FILES:
            self.file(name)
        with self.blamed():
            upgrades = migrations.upgrades(self.manifest.study, self.manifest.format_version)
            return storage.load(self.folder / "model", upgrades)

    @property
    def metrics(self) -> dict[str, float]:
        """The headline score, its baseline, and the study's further figures."""
        return json.loads(self.file("metrics.json").read_bytes())

    @property
    def scores(self) -> pd.DataFrame:
        """Each method's held-out score, with its standard deviation over folds."""
        rows = [(each.method, each.role, each.mean, each.sd) for each in self.manifest.scores]
        return pd.DataFrame(rows, columns=["method", "role", self.manifest.metric, "sd"])

    @property
    def folds(self) -> pd.DataFrame:
        """The ``id`` and ``role`` of the rows that each ``fold`` held out."""
        return pd.read_csv(self.file("folds.csv"), keep_default_na=False, dtype={"id": str})

    @property
    def trials(self) -> pd.DataFrame:
        """Every grid cell, with its parameters and fold scores."""
        return self._read_csv("trials.csv")

    def table(self, name: str, rows: int | None = None) -> pd.DataFrame:
        """One of the tables, or its first rows."""
        return self._read_csv(f"tables/{name}.csv", rows)

    def figure(self, name: str) -> Path:
        """The SVG file of one of the figures."""
        return self.file(f"figures/{name}.svg")

    def file(self, name: str) -> Path:
        """A file of the bundle, checked against the manifest."""
        if name not in self.manifest.files:
            hint = suggestion(name, self.manifest.files)
            raise PaleomlError(f"The bundle {self.folder} has no {name}. {hint}")
        path = self.folder / name
        inside = ".." not in Path(name).parts and not Path(name).is_absolute()
        if not (inside and path.is_file() and content_hash(path) == self.manifest.files[name]):
            raise self._damaged(f"{name} is missing or has changed")
        return path

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report any failure to make sense of the bundle's contents as damage to it."""
        try:
            yield
        except (PaleomlError, MemoryError):
            raise
        except Exception as error:
            raise self._damaged(str(error).partition("\n")[0]) from error

    def _read_csv(self, name: str, rows: int | None = None) -> pd.DataFrame:
        path = self.file(name)
        return pd.read_csv(path, keep_default_na=False, na_values=[""], nrows=rows)

    def _read_manifest(self) -> Manifest:
        if not (self.folder / MANIFEST).is_file():
            raise PaleomlError(
                f"{self.folder} is not a bundle: it has no {MANIFEST}. "
                "Give the folder that 'paleoml train --out' wrote."
            )
        with self.blamed():
            content = json.loads((self.folder / MANIFEST).read_bytes())
            if content.get("format") != FORMAT:
                raise ValueError(f"{MANIFEST} is not paleoml's")
            if content["format_version"] > FORMAT_VERSION:
                raise PaleomlError(
                    f"The bundle {self.folder} has format {content['format_version']}, and this "
                    f"paleoml reads up to {FORMAT_VERSION}. Upgrade paleoml."
                )
            manifest = Manifest.model_validate(content)
            migrations.upgrade_manifest(manifest)
            return manifest

    def _damaged(self, cause: str) -> PaleomlError:
        return PaleomlError(f"The bundle {self.folder} is damaged: {cause}. {_RESTORE}")


def require_replaceable(folder: Path) -> None:
    """Refuse a destination where writing a bundle would lose anything but an older bundle."""
    require_elsewhere(folder)
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        own = {MANIFEST, *Bundle(folder).manifest.files}
    except PaleomlError:
        raise PaleomlError(
            f"{folder} exists and is not a bundle that this paleoml can read, so it was left "
            "alone. Give --out a new or empty folder."
        ) from None
    if added := [name for name in files_to_lose(folder) if name not in own]:
        raise PaleomlError(
            f"The bundle {folder} also holds {listed(added)}, which training again would delete. "
            "Move them out, or give --out another folder."
        )

"""The model that ``mlflow.pyfunc.load_model`` returns.

Logged models name this module, `ServedModel.from_folder` and `_load_pyfunc`, so they must keep
their names.
"""

import base64
import re
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paleoml.bundle.reading import Bundle
from paleoml.core import frames, ownership, predicting
from paleoml.core.study import find_study
from paleoml.errors import PaleomlError, listed

NAME = "name"
CONTENT = "content"

_MLFLOW_SCORERS = (
    "mlflow.models.evaluation.evaluators.classifier",
    "mlflow.models.evaluation.evaluators.regressor",
)
# A name with no folder in it, on any system.
_FILE_NAME = re.compile(r"[^./\\:\x00][^/\\:\x00]{0,199}")


class ServedModel:
    """Answers for rows as ``paleoml predict`` does for a file. No request names a path."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @classmethod
    def from_folder(cls, folder: str) -> "ServedModel":
        """The model of a logged bundle."""
        return cls(Bundle(folder))

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame | np.ndarray:
        """The table of answers or, for ``mlflow.models.evaluate``, the best guesses alone."""
        # Its scorers take one column only, and have no way to ask a model for it.
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if any(caller in _MLFLOW_SCORERS for caller in callers):
            return self.best_guesses(model_input)
        return self.answers(model_input)

    def answers(self, model_input: pd.DataFrame) -> pd.DataFrame:
        """The answers for rows of a table, or for files that come as ``name`` and ``content``."""
        with tempfile.TemporaryDirectory() as scratch:
            if not (columns := input_columns(self.bundle)):
                files = zip(model_input[NAME], model_input[CONTENT], strict=True)
                answers = [self._for_file(name, content, Path(scratch)) for name, content in files]
                return pd.concat(answers, ignore_index=True)
            if model_input.empty:
                raise PaleomlError(f"This model takes rows with the columns {listed(columns)}.")
            with frames.as_files({"rows": model_input.reset_index(drop=True)}) as saved:
                return self._for_table(saved["rows"], Path(scratch, "answers.csv"))

    def best_guesses(self, rows: pd.DataFrame) -> np.ndarray:
        """A name or number for each row, whatever its status. A site's rows all get the site's."""
        answers = self.answers(rows)
        if "prediction" not in answers:
            raise PaleomlError("This model gives no name or number. Use 'paleoml evaluate'.")
        guesses = answers["prediction"]
        if not pd.api.types.is_numeric_dtype(guesses):
            return guesses.fillna("").to_numpy(dtype=str)
        site = next(iter(input_columns(self.bundle)))
        by_site = dict(zip(answers["id"].astype(str), guesses, strict=True))
        return rows[site].astype(str).map(by_site).to_numpy(dtype=float)

    def _for_table(self, source: Path, out: Path) -> pd.DataFrame:
        answers = _table(self.bundle, source, out, {})
        ownership.forget(out)
        return answers

    def _for_file(self, name: str, content: bytes, scratch: Path) -> pd.DataFrame:
        if not _FILE_NAME.fullmatch(name):
            raise PaleomlError(f"{name!r} is not a file's plain name, such as skull.ply.")
        # Each file has a folder to itself, so that none is read as another's header.
        folder = Path(tempfile.mkdtemp(dir=scratch))
        source = folder / "given" / name
        source.parent.mkdir()
        source.write_bytes(content)
        if self.bundle.manifest.prediction_columns:
            return self._for_table(source, folder / "answers.csv")
        predicting.predict(self.bundle, source, folder / "map.tif", {})
        ownership.forget(folder / "map.tif")
        # As text, which MLflow's server can send: it encodes no bytes of its own accord.
        raster = base64.b64encode((folder / "map.tif").read_bytes()).decode()
        return pd.DataFrame({NAME: [name], CONTENT: [raster]})


class PathModel:
    """A model that paleoml 0.1 logged, whose signature has the path of a file."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """The answers for every file in the column ``input``, one after another."""
        if "mlflow.pyfunc.scoring_server.app" in sys.modules or "mlserver" in sys.modules:
            raise PaleomlError(
                "This version of the model takes paths, so it cannot be served. Run "
                "'paleoml sync', and serve the version that it logs."
            )
        answers = [self._answer(row.dropna().to_dict()) for _, row in model_input.iterrows()]
        return pd.concat(answers, ignore_index=True)

    def _answer(self, request: dict[str, Any]) -> pd.DataFrame:
        source, out = Path(request.pop("input")), request.pop("out", None)
        if self.bundle.manifest.prediction_columns:
            with tempfile.TemporaryDirectory() as scratch:
                return _table(self.bundle, source, Path(out or Path(scratch, "a.csv")), request)
        if out is None:
            raise PaleomlError("This model writes a raster: name it in the column 'out'.")
        predicting.predict(self.bundle, source, Path(out), request)
        return pd.DataFrame({"out": [out]})


def input_columns(bundle: Bundle) -> dict[str, type]:
    """The columns of the rows that a model takes. A model of meshes or images has none."""
    module = find_study(bundle.manifest.study).module("predict")
    return module.input_columns(bundle.model) if hasattr(module, "input_columns") else {}


def _table(bundle: Bundle, source: Path, out: Path, options: dict[str, Any]) -> pd.DataFrame:
    table = predicting.predict(bundle, source, out, options).table
    return pd.read_csv(out) if table is None else table


def _load_pyfunc(path: str) -> PathModel:
    return PathModel(Bundle(path))

"""The model that ``mlflow.pyfunc.load_model`` returns.

Logged models name this module, so it must keep its name.
"""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from paleoml.bundle.reading import Bundle
from paleoml.core import predicting
from paleoml.errors import PaleomlError

INPUT = "input"
OUT = "out"


class ServedModel:
    """Predicts as ``paleoml predict`` does, for a table with a row per input file."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """The answers for every file in the column ``input``, one after another."""
        answers = [self._answer(row.dropna().to_dict()) for _, row in model_input.iterrows()]
        return pd.concat(answers, ignore_index=True)

    def _answer(self, request: dict[str, Any]) -> pd.DataFrame:
        source, out = Path(request.pop(INPUT)), request.pop(OUT, None)
        if not self.bundle.manifest.prediction_columns:
            if out is None:
                raise PaleomlError(f"This model writes a raster: name it in the column {OUT!r}.")
            predicting.predict(self.bundle, source, Path(out), request)
            return pd.DataFrame({OUT: [out]})
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(out or Path(scratch, "answers.csv"))
            table = predicting.predict(self.bundle, source, file, request).table
            return pd.read_csv(file) if table is None else table


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(Bundle(path))

"""Take a DataFrame wherever a table's path is taken.

It is saved as a file and read by the one reader, so it gives the same result as the file would.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd


@contextmanager
def as_files(values: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield `values` with a file, named after its key, in place of each DataFrame."""
    with tempfile.TemporaryDirectory(prefix="paleoml-") as folder:
        saved = dict(values)
        for name, value in values.items():
            if isinstance(value, pd.DataFrame):
                saved[name] = Path(folder, f"{name}.csv")
                _save(value, saved[name])
        yield saved


def _save(frame: pd.DataFrame, path: Path) -> None:
    # Row numbers, even those left by a filter, are not data. Names in the index are.
    has_names = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    repeats_a_column = all(name in frame.columns for name in frame.index.names)
    frame.to_csv(path, index=has_names and not repeats_a_column, lineterminator="\n")

"""Take a DataFrame wherever a table's path is taken.

It is saved as a file and read by the one reader, so it gives the same result as the file would.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from paleoml.io.values import numerals

_SAMPLE = 50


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
    keeps_index = has_names and not repeats_a_column
    frame.iloc[:0].to_csv(path, index=keeps_index, lineterminator="\n")
    levels = range(frame.index.nlevels if keeps_index else 0)
    columns = [pd.Series(frame.index.get_level_values(level)) for level in levels]
    columns += [cells for _, cells in frame.items()]
    # Arrow writes numbers twenty times as fast as pandas does.
    rows = pa.table({str(at): _plain(cells) for at, cells in enumerate(columns)})
    with path.open("ab") as file:
        csv.write_csv(rows, file, csv.WriteOptions(include_header=False))


def _plain(cells: pd.Series) -> pa.Array:
    if not (isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "fiu"):
        return pa.array(cells.astype("str"))
    numbers = pa.array(cells.to_numpy(cells.dtype.newbyteorder("=")), from_pandas=True)
    if cells.dtype.kind != "f" or _shows_its_point(numbers[:_SAMPLE].cast(pa.string())):
        return numbers
    texts = numbers.cast(pa.string())
    if _shows_its_point(texts) or not pc.any(pc.match_substring(texts, ".")).as_py():
        return numbers
    # The point in 2.125 could be a thousands mark, but not that in 2.1250.
    return pc.replace_substring_regex(texts, r"\.\d{3}$", r"\00")


def _shows_its_point(texts: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, numerals.DECIMAL_POINT.pattern)).as_py())

import io

import numpy as np
import pandas as pd
import pytest

from paleoml.core.frames import as_files
from paleoml.io.tables.reader import read_table

FRAME = pd.DataFrame(
    {
        "name": ['a "b", c', "two\nlines", None],
        "length": [0.1 + 0.2, np.nan, 1e-20],
        "narrow": np.array([0.1, 2, np.inf], "float32"),
        "half": np.array([0.5, 2, 3], "float16"),
        "count": pd.array([1, None, 2**40], "Int64"),
        "mixed": [1, "?", 2.5],
        "kind": pd.Categorical(["x", None, "ü"]),
        "worn": [True, False, True],
        "found": pd.to_datetime(["2020-01-02", None, "2021-03-04"]),
        "rare": pd.arrays.SparseArray([0, 0, 3]),
    }
)


@pytest.mark.parametrize(
    ("frame", "index"),
    [
        (FRAME, False),
        (FRAME.iloc[[2, 0]], False),
        (FRAME.set_index("name"), True),
        (FRAME.set_index("name", drop=False), False),
        (FRAME.set_index(["name", "kind"]), True),
        (FRAME.set_axis(["a", "b", "c"]), True),
        (FRAME[["length", "length"]], False),
    ],
)
def test_a_frame_is_saved_with_the_cells_that_pandas_would_write(frame, index):
    with as_files({"table": frame}) as files:
        saved = pd.read_csv(files["table"])
    expected = pd.read_csv(io.StringIO(frame.to_csv(index=index)))
    pd.testing.assert_frame_equal(saved, expected, check_exact=True, check_dtype=False)


@pytest.mark.parametrize("kind", ["float64", "float32", ">f8"])
@pytest.mark.parametrize("lengths", [[1, 2.125, 3, 4.375], [1.125, 2.125, -3.625, np.nan]])
def test_decimal_commas_in_a_text_column_leave_true_numbers_as_they_are(lengths, kind):
    frame = pd.DataFrame({"length": np.array(lengths, kind), "width": ["2,25", "3,5"] * 2})
    with as_files({"table": frame}) as files:
        table = read_table(files["table"])
    np.testing.assert_array_equal(table.numbers("length"), lengths)
    assert table.numbers("width").tolist() == [2.25, 3.5] * 2

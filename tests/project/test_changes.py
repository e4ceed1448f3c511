import numpy as np
import pandas as pd
import pytest

from paleoml.project.merging import _merge
from paleoml.project.row_changes import row_changes


def table(*rows):
    header, *cells = (row.split(",") for row in rows)
    return pd.DataFrame(cells, columns=header, index=range(2, len(rows) + 1))


def test_rows_without_names_are_matched_by_their_other_cells():
    old = table("site,taxon", "A,Equus", "A,Mus", "B,Mus", "B,Mus")
    new = table("site,taxon", "B,Mus", "A,Hipparion", "A,Mus", "C,Mus")
    assert list(row_changes(old, new)) == [
        "Rows: 1 added, 1 removed, 1 changed.",
        "Added: C Mus (row 5).",
        "Removed: B Mus (row 5).",
        "A (row 3), taxon: Equus -> Hipparion",
    ]


def test_a_new_column_changes_no_row():
    assert list(row_changes(table("id,a", "1,2"), table("b,id,a", "5,1,2"))) == [
        "Columns added: b.",
        "Rows: 0 added, 0 removed, 0 changed.",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_planted_edits_are_counted_in_a_shuffled_table(seed):
    rng = np.random.default_rng(seed)
    old = pd.DataFrame(rng.integers(0, 3, (200, 3)), columns=list("abc")).astype(str)
    old.insert(0, "id", [f"s{row}" for row in range(200)])
    n_removed, n_edited = rng.integers(21, 60, 2)
    new = old.iloc[n_removed:].copy()
    new.iloc[:n_edited, 2] = "9"
    lines = list(row_changes(old, new.sample(frac=1, random_state=seed)))
    assert lines[0] == f"Rows: 0 added, {n_removed} removed, {n_edited} changed."
    assert lines[-1] == f"Changed cells in all: {n_edited} in b."


def test_a_merge_takes_each_sides_changes_and_names_a_clash():
    base = {"a": {"seed": 0, "k": 1}, "gone": {}}
    ours = {"a": {"seed": 1, "k": 2}, "gone": {}, "mine": {}}
    theirs = {"a": {"seed": 0, "k": 3}, "theirs": {}}
    assert _merge(base, ours, theirs, depth=9) == ["a.k"]
    assert ours == {"a": {"seed": 1, "k": 2}, "mine": {}, "theirs": {}}

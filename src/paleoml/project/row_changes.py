"""Say how two versions of a table differ, by row and by cell."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import pandas as pd

from paleoml.errors import listed

_MOST_CELLS_SHOWN = 20


def row_changes(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[str]:
    """Lines on the columns, rows and cells that changed. The order of rows is of no account.

    Examples
    --------
    >>> old = pd.DataFrame({"id": ["t1", "t2"], "genus": ["Equus", "Mus"]}, index=[2, 3])
    >>> new = pd.DataFrame({"id": ["t2", "t3"], "genus": ["Rattus", "Mus"]}, index=[2, 3])
    >>> print(*row_changes(old, new), sep="\\n")
    Rows: 1 added, 1 removed, 1 changed.
    Added: t3 (row 3).
    Removed: t1 (row 2).
    t2 (row 2), genus: Mus -> Rattus
    """
    for verb, these, those in (("added", new, old), ("removed", old, new)):
        if columns := [name for name in these if name not in those]:
            yield f"Columns {verb}: {listed(columns)}."
    shared = [name for name in new if name in old]
    if not shared:
        return
    old, new = old[shared].astype(str), new[shared].astype(str)
    key = _key(old, new)
    removed, added = _unmatched(old, new), _unmatched(new, old)
    pairs = _pairs(removed, added, key)
    removed = removed.drop(index=[before for before, _ in pairs])
    added = added.drop(index=[after for _, after in pairs])
    yield f"Rows: {len(added):,} added, {len(removed):,} removed, {len(pairs):,} changed."
    for verb, rows in (("Added", added), ("Removed", removed)):
        if len(rows):
            names = rows[key] if key else rows[shared[:2]].agg(" ".join, axis=1)
            yield f"{verb}: {listed(f'{name} (row {row})' for row, name in names.items())}."
    before, after = old.loc[[row for row, _ in pairs]], new.loc[[row for _, row in pairs]]
    rows_at, columns_at = (before.to_numpy() != after.to_numpy()).nonzero()
    for row, column in zip(rows_at[:_MOST_CELLS_SHOWN], columns_at, strict=False):
        name = f"{after[key or shared[0]].iloc[row]} (row {after.index[row]})"
        was, now = (side.iloc[row, column] or "(empty)" for side in (before, after))
        yield f"{name}, {shared[column]}: {was} -> {now}"
    if len(rows_at) > _MOST_CELLS_SHOWN:
        counts = Counter(shared[column] for column in columns_at).most_common()
        yield f"Changed cells in all: {listed(f'{n:,} in {name}' for name, n in counts)}."


def _key(old: pd.DataFrame, new: pd.DataFrame) -> str | None:
    """A column that names each row. Past the first, numbers are taken for measurements."""
    for position, name in enumerate(new):
        is_name = position == 0 or pd.to_numeric(new[name], errors="coerce").isna().any()
        if old[name].is_unique and new[name].is_unique and is_name:
            return name
    return None


def _unmatched(these: pd.DataFrame, those: pd.DataFrame) -> pd.DataFrame:
    """The rows that the other table lacks. A row that is there twice needs two matches."""

    def numbered(table: pd.DataFrame) -> pd.MultiIndex:
        hashes = pd.util.hash_pandas_object(table, index=False)
        return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])

    return these[~numbered(these).isin(numbered(those))]


def _pairs(removed: pd.DataFrame, added: pd.DataFrame, key: str | None) -> list[tuple[int, int]]:
    """The old and new number of each row that was edited."""
    if key:
        numbers = dict(zip(removed[key], removed.index, strict=True))
        return [(numbers[name], row) for row, name in added[key].items() if name in numbers]
    # With no names, an edited row is one that differs in a single cell, and not the first.
    pairs: dict[int, int] = {}
    for column in removed.columns[1:] if len(removed) and len(added) else []:
        waiting = defaultdict(list)
        rest = removed.drop(index=list(pairs), columns=column)
        for row, *cells in rest.itertuples():
            waiting[tuple(cells)].append(row)
        for row, *cells in added.drop(index=list(pairs.values()), columns=column).itertuples():
            if waiting[tuple(cells)]:
                pairs[waiting[tuple(cells)].pop(0)] = row
    return sorted(pairs.items())

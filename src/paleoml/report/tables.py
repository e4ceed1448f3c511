"""A table as a page shows it: headings with units, and rounded numbers."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from paleoml.report.wording import cell_text

# A browser takes a second or two to load this many cells.
MOST_CELLS = 400_000

_DEGREES_COLUMN = re.compile(r"(.*_)?(lon|lat|longitude|latitude)")
_NUMBER = re.compile(r"(-?(0|[1-9]\d*)(\.\d*[1-9])?(e[+-]\d+)?|-?inf)?")
# The apostrophe with which `write_csv` keeps a spreadsheet from running a formula.
_GUARDED = re.compile(r"'\s*[=+@-]")
_NAME_COLUMNS = ("id", "site", "name", "file", "specimen", "sample", "model", "run", "commit")
_UNIT_ENDINGS = {"ma": "Ma", "ka": "ka", "km": "km", "mm": "mm", "m": "m", "ha": "ha", "km2": "km²"}
_SYMBOLS = {"r2": "R²"} | {
    word: word.upper() for word in ("sd", "rmse", "rmsep", "auc", "mae", "upgma")
}


@dataclass
class ShownTable:
    """Headings, and each row's cells as escaped ``td`` elements. `n_rows` counts any left off."""

    headings: list[str]
    is_numeric: list[bool]
    rows: list[Markup]
    n_rows: int


def shown(
    frame: pd.DataFrame, headings: Mapping[str, str] | None = None, links: Sequence[str] = ()
) -> ShownTable:
    """Prepare a table. `headings` replace the names of its columns. Blank columns are left out.

    `links` are the addresses to which the first rows' first cells lead.
    """
    is_kept = [at == 0 or not _is_blank(cells) for at, (_, cells) in enumerate(frame.items())]
    top = frame.head(MOST_CELLS // max(1, frame.shape[1])).loc[:, is_kept]
    columns = [_cells(str(name), cells) for name, cells in top.items()]
    for row, address in enumerate(links):
        if address:
            start, _, rest = columns[0][row].removesuffix("</td>").partition(">")
            columns[0][row] = f'{start}><a href="{escape(address)}">{rest}</a></td>'
    return ShownTable(
        [heading(str(name), headings or {}) for name in top.columns],
        [_is_numeric(cells) for _, cells in top.items()],
        [Markup("".join(row)) for row in zip(*columns, strict=True)],
        len(frame),
    )


def heading(column: str, headings: Mapping[str, str]) -> str:
    """A column's heading: the study's own, or its name in words with any unit in brackets.

    >>> heading("oldest_plausible_ma", {}), heading("low", {"low": "Lower 90% limit (mm)"})
    ('Oldest plausible (Ma)', 'Lower 90% limit (mm)')
    """
    if column in headings or not re.fullmatch(r"[a-z0-9_ %]{2,}", column):
        return headings.get(column, column)
    *words, last = column.split("_")
    if words and last in _UNIT_ENDINGS:
        last = f"({_UNIT_ENDINGS[last]})"
    if _DEGREES_COLUMN.fullmatch(column):
        last += " (°)"
    text = " ".join(_SYMBOLS.get(word, word) for word in [*words, last])
    return text[0].upper() + text[1:]


def stored_table(path: Path) -> pd.DataFrame:
    """Read a bundle's table, so that an id such as 007 or 12.10 stays as it was written."""
    try:
        table = pd.read_csv(path, dtype="str", keep_default_na=False)
    except pd.errors.EmptyDataError:
        return pd.DataFrame()
    columns: dict[object, object] = {}
    for name, cells in table.items():
        texts = cells.tolist()
        if name not in _NAME_COLUMNS and any(texts) and all(map(_NUMBER.fullmatch, set(texts))):
            columns[name] = [float(text or "nan") for text in texts]
        else:
            columns[name] = [text[1:] if _GUARDED.match(text) else text for text in texts]
    return pd.DataFrame(columns)


def _is_blank(cells: pd.Series) -> bool:
    return len(cells) > 0 and bool((cells.isna() | cells.isin([""])).all())


def _is_numeric(cells: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells))


def _cells(name: str, cells: pd.Series) -> list[str]:
    if _is_numeric(cells):
        values = cells.to_numpy(dtype=float, na_value=np.nan)
        return [f'<td class="number">{text}</td>' for text in _numbers(name, values)]
    if cells.dropna().astype("str").isin(["True", "False"]).all():
        cells = cells.astype("str").map({"True": "yes", "False": "no"})
    texts = [
        "" if gap else cell_text(cell)
        for cell, gap in zip(cells.tolist(), cells.isna(), strict=True)
    ]
    marked = {text: _marked(name, text) for text in set(texts)}
    return [marked[text] for text in texts]


def _marked(column: str, text: str) -> str:
    if column.endswith("status") and text in ("ok", "uncertain", "unknown"):
        return f'<td><span class="tag {text}">{text}</span></td>'
    content = escape(text)
    if len(text) > 40:
        return f'<td class="prose">{content}</td>'
    return f'<td class="phrase">{content}</td>' if len(text) > 14 else f"<td>{content}</td>"


def _numbers(name: str, values: np.ndarray) -> list[str]:
    """Give a column one number of decimals, enough for three or four digits of a usual value."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    usual = np.median(sizes) if len(sizes) else 1
    most = int(np.clip((3 if 1 <= usual < 100 else 2) - np.floor(np.log10(usual)), 0, 6))
    if len(sizes) and 0.1 <= sizes.max() <= 1:
        most = 3
    decimals = next((n for n in range(most) if (sizes.round(n) == sizes).all()), most)
    if _DEGREES_COLUMN.fullmatch(name.lower()):
        # About a metre on the ground.
        decimals = 5
    smallest = 0.5 * 10.0**-decimals
    return [
        "" if math.isnan(x) else f"{x:.2g}" if 0 < abs(x) < smallest else f"{x:z.{decimals}f}"
        for x in values.tolist()
    ]

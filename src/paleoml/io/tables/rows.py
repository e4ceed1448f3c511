"""Tell the rows of data from comments, units and totals, and from rows that have slipped."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from paleoml.errors import PaleomlError, listed
from paleoml.io.tables.sheets import column_key, is_number
from paleoml.io.values import ages, numerals, units
from paleoml.io.values.missing import MISSING_NUMBER

_UNIT_CELL = re.compile(r"\(.*\)|\[.*\]|units?:?|-|°[NSEW]|n|count|dd", re.IGNORECASE)
_NUMERIC = re.compile(r"[NSEW ~<>.−+-]*\d")
_MARK = re.compile(r"yes|true|false|present|absent|cf\.?|aff\.?", re.IGNORECASE)
_COMMENT = r"^(?:#\D|#$|[-=_*`]{3,}$)"
_FOOTNOTE = re.compile(r"(notes?|sources?|legend|key|abbreviations)\b.*[: ]|[*†]", re.IGNORECASE)
_SUM_WORD = (
    r"(?:^|[^a-z])(?:sub|grand ?)?(?:tota+l[es]?|sum(?:s|a|me|ma)?|somme|gesamt)(?:$|[^a-z])"
)
_SUM_WORD += r"|^(?:[Σ∑]|all\b|overall|combined|pooled|итого|всего|[合总][计計])"
_SUMMARY = re.compile(r"(grand )?totals?\b.*|sums?:?|[Σ∑]|mean:?|average:?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"n|count|median|min(imum)?|max(imum)?|s\.?[de]\.?|st\.? ?dev|cv|%.*|percent.*|nisp|mni", re.I
)
# The share by which a sum of rounded values may miss its total.
_ROUNDING = 0.005
_FIRST_ROWS = 100
_FIRST_COLUMNS = 30


@dataclass
class Body:
    """The cells below a header. `filled` has a row per column, and marks those that hold text."""

    header: list[str]
    columns: list[ExtensionArray]
    filled: np.ndarray

    def row(self, at: int) -> list[str]:
        """One row's cells."""
        return [cells[at] for cells in self.columns]

    def label(self, at: int) -> str:
        """The first thing that a row holds."""
        return str(self.columns[self.filled[:, at].argmax()][at])

    def matching(self, column: int, pattern: str) -> np.ndarray:
        """Mark the rows whose cell in a column holds `pattern`."""
        cells = self.columns[column]
        is_encoded = isinstance(cells, pd.Categorical)
        texts = pa.array(cells.categories.array if is_encoded else cells, pa.large_string())
        found = np.asarray(pc.match_substring_regex(texts, pattern, ignore_case=True))
        return found[cells.codes] if is_encoded else found

    def labelled(self, pattern: str) -> np.ndarray:
        """Mark the rows with a word that holds `pattern` in one of the first two columns."""
        found = np.zeros(self.filled.shape[1], bool)
        for column in (0, 1):
            if _may_hold_words(self.columns[column]):
                found |= self.matching(column, pattern)
        return found

    def numbers(self, column: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A column's numbers, with 0 for anything else."""
        texts = pd.Series(self.columns[column][rows]).astype("str")
        values = numerals.plain(texts)
        if values is None:
            tidy = numerals.tidy(texts)
            marks = numerals.decimal_marks(tidy)
            values = numerals.parse(tidy, marks.pop() if len(marks) == 1 else None).to_numpy()
        return np.nan_to_num(values)


def _may_hold_words(cells: ExtensionArray) -> bool:
    """Letters come after digits and signs, so a long column of numbers is ruled out at a glance."""
    if isinstance(cells, pd.Categorical):
        return True
    characters = pa.concat_arrays(cells.__arrow_array__().chunks).buffers()[2]
    return bool(np.frombuffer(characters, np.uint8).max(initial=0) > ord("9"))


def joined_header(body: Body, above: list[str]) -> tuple[list[str], bool]:
    """The names from a header of two rows, such as M1 over L and W, and whether the body has one.

    A heading that spans several columns stands over the first of them.
    """
    header, below = body.header, body.row(0)
    named = [title for title in header if title]
    if len(set(named)) < len(named) and sum(map(bool, above)) > 1:
        above = [title.strip() for title in [*above, *[""] * len(header)][: len(header)]]
        repeats = Counter(named)
        titles = zip(above, _spread_right(above), header, strict=True)
        return [
            f"{group} {own}".strip() if repeats[own] > 1 else own or upper
            for upper, group, own in titles
        ], False
    unnamed = [at for at in range(1, len(header)) if not header[at] and below[at]]
    is_lower_half = (
        unnamed
        and below[0] in ("", header[0])
        and not any(map(is_number, below))
        and all(any(map(is_number, body.columns[at][1:20])) for at in unnamed)
    )
    if not is_lower_half:
        return header, False
    pairs = zip(header, _spread_right(header), below, strict=True)
    return [
        f"{group} {lower}".strip() if lower not in ("", own) else own for own, group, lower in pairs
    ], True


def _spread_right(titles: list[str]) -> list[str]:
    spread = list(titles)
    for at in range(1, len(spread)):
        spread[at] = spread[at] or spread[at - 1]
    return spread


def named_rows(numbers: Collection[object]) -> str:
    """Row numbers for a message.

    >>> named_rows([8]), named_rows([8, 9])
    ('row 8', 'rows 8, 9')
    """
    return f"{'rows' if len(numbers) > 1 else 'row'} {listed(numbers)}"


def second_table(name: str, body: Body, numbers: np.ndarray) -> range:
    """The positions of another table below the first, such as a legend, after an empty row."""
    n_filled = body.filled.sum(axis=0)
    starts = np.flatnonzero((n_filled[1:] > 0) & (n_filled[:-1] == 0)) + 1
    titles = {column_key(title) for title in body.header[:_FIRST_COLUMNS]} - {""}
    for start in starts[:_FIRST_ROWS].tolist():
        above, below = np.flatnonzero(n_filled[:start]), np.flatnonzero(n_filled[start:] > 1)
        if len(above) < 2 or len(below) < 2:
            continue
        top = start + int(below[0])
        cells = [str(column[top]) for column in body.columns[:_FIRST_COLUMNS]]
        is_repeated = cells[0] and cells[0] == body.columns[0][start + below[1]]
        if is_repeated or cells == body.header[:_FIRST_COLUMNS]:
            continue
        if not _is_header(body, cells, above, titles):
            continue
        has_same_columns = 2 * len(titles & set(map(column_key, cells))) > len(titles)
        if len(below) > len(above) + 1 or has_same_columns:
            raise PaleomlError(
                f"{name}, row {numbers[top]} starts a second table, with another header "
                f"({listed(filter(None, cells), 4)}). Join the two under one header, or save "
                "each as a file of its own."
            )
        return range(start, len(n_filled))
    return range(0)


def _is_header(body: Body, cells: list[str], above: np.ndarray, titles: set[str]) -> bool:
    """Whether a row names the columns anew: it repeats a title, or has words below numbers."""
    if any(_NUMERIC.match(cell) or _MARK.fullmatch(cell) for cell in cells):
        return False
    words = {
        at: cell
        for at, cell in enumerate(cells)
        if len(cell) > 1 and cell.lower() not in MISSING_NUMBER
    }
    below_numbers, has_title = set(), False
    for at, word in words.items():
        earlier = [cell for cell in body.columns[at][above[-20:]] if cell]
        if word in earlier:
            return False
        has_title |= column_key(word) in titles
        if earlier and all(map(is_number, earlier)):
            below_numbers.add(word)
    is_narrower = body.filled[max(words, default=0) + 1 :, above].all(axis=1).sum() > 1
    return len(words) > 1 and (has_title or len(below_numbers) + is_narrower > 1)


def other_rows(body: Body, widths: np.ndarray | None) -> dict[int, str]:
    """The positions of the rows that are not data, each with what it is."""
    n_filled = body.filled.sum(axis=0)
    if len(body.header) == 1:
        return {}
    is_short = np.zeros(len(n_filled), bool) if widths is None else widths < len(body.header)
    is_comment = body.matching(0, _COMMENT) & ((n_filled == 1) | is_short)
    if widths is not None:
        is_comment |= body.matching(0, "^# ") & (widths > len(body.header))
    found = dict.fromkeys(np.flatnonzero(is_comment).tolist(), "a comment")
    named = next((at for at, title in enumerate(body.header) if title), 0)
    for at in np.flatnonzero(body.columns[named] == body.header[named]).tolist():
        if body.row(at) == body.header:
            found[at] = "the header again"
    is_data = n_filled > 0
    is_data[list(found)] = False
    rows = np.flatnonzero(is_data)
    if len(rows) > 1 and _holds_units(body, rows):
        found[int(rows[0])], rows = "units", rows[1:]
    n_notes = _count_footnotes(body, rows, n_filled, is_short)
    found |= dict.fromkeys(rows[len(rows) - n_notes :].tolist(), "a note")
    return found | dict.fromkeys(_totals(body, rows[: len(rows) - n_notes]), "totals")


def _holds_units(body: Body, rows: np.ndarray) -> bool:
    """Whether the first row has no number, and units above the columns of numbers."""
    top = [(body.columns[at][rows[0]], at) for at in np.flatnonzero(body.filled[:, rows[0]])]
    if any(is_number(cell) for cell, _ in top):
        return False
    over_numbers = [
        cell for cell, at in top if any(map(_NUMERIC.match, body.columns[at][rows[1:20]]))
    ]
    if over_numbers and all(_is_unit(cell) or _UNIT_CELL.fullmatch(cell) for cell, _ in top):
        return True
    # A lone letter, such as y or t, may be a mark of presence.
    n_units = sum(_is_unit(cell) and not re.fullmatch("[^mg%°]", cell) for cell in over_numbers)
    return n_units > 0 and 3 * n_units >= len(over_numbers)


def _is_unit(cell: str) -> bool:
    return bool(units.parse(cell) or ages.parse_unit(cell))


def _count_footnotes(
    body: Body, rows: np.ndarray, n_filled: np.ndarray, is_short: np.ndarray
) -> int:
    """How many of the last rows are lines of prose below the table."""
    several = np.flatnonzero(n_filled[rows] > 1)
    if not len(several):
        return 0
    for place in range(several[-1] + 1, len(rows)):
        at, text = rows[place], body.label(rows[place])
        is_apart = (at > rows[place - 1] + 1 or is_short[at]) and text.count(" ") > 1
        if is_apart or _FOOTNOTE.match(text):
            return len(rows) - place
    return 0


def _totals(body: Body, rows: np.ndarray) -> list[int]:
    """Rows that add up others, and a closing block such as Total, Mean and SD."""
    if len(rows) < 2:
        return []
    closing: list[int] = []
    for at in rows[:0:-1].tolist():
        if not (_SUMMARY.fullmatch(body.label(at)) or _STATISTIC.fullmatch(body.label(at))):
            break
        closing.append(at)
    if not any(_SUMMARY.fullmatch(body.label(at)) for at in closing):
        closing = []
    rows = rows[: len(rows) - len(closing)]
    named = body.labelled(_SUM_WORD)[rows]
    found = []
    if 0 < named.sum() < 0.5 * len(rows):
        values = np.array([body.numbers(at)[rows] for at in range(len(body.header))])
        everything, start = values[:, ~named].sum(axis=1), 0
        for place in np.flatnonzero(named).tolist():
            own = values[:, place]
            for sums in (values[:, start:place].sum(axis=1), everything):
                agree = np.isclose(sums, own, rtol=_ROUNDING)[own != 0]
                if 2 * agree.sum() > len(agree):
                    found.append(int(rows[place]))
                    break
            start = place + 1
    if not closing and not found and _last_row_is_a_sum(body, rows):
        found.append(int(rows[-1]))
    if found and all(_STATISTIC.fullmatch(body.label(at)) for at in rows[rows > found[-1]]):
        found += rows[rows > found[-1]].tolist()
    is_mean = body.labelled("^(mean|average):?$")[rows]
    # A long table may have a column that names each row's statistic.
    means = [at for at in rows[is_mean].tolist() if _SUMMARY.fullmatch(body.label(at))]
    return sorted({*found, *closing, *(means if len(means) < 0.5 * len(rows) else [])})


def _last_row_is_a_sum(body: Body, rows: np.ndarray) -> bool:
    """Whether the last row adds up the rest in every column, whatever its label and language."""
    if len(rows) < 4:
        return False
    n_sums = 0
    for at in reversed(range(len(body.header))):
        if not is_number(body.columns[at][rows[-1]]):
            continue
        # In a long table, the first rows alone usually add up to more than the last one.
        if len(rows) > _FIRST_ROWS:
            *first, last = body.numbers(at, rows[np.r_[:_FIRST_ROWS, -1]])
            if min(first) >= 0 and sum(first) > 2 * last:
                return False
        values = body.numbers(at, rows)
        if not np.isclose(values[:-1].sum(), values[-1], rtol=_ROUNDING):
            return False
        n_sums += int(np.count_nonzero(values[:-1]) > 1)
    # One column may add up by chance, but then its row has a name like the others.
    return n_sums >= 3 or (
        n_sums > 0 and not body.filled[0, rows[-1]] and body.filled[0, rows[:-1]].all()
    )


def _gap(value: float, span: tuple[float, float]) -> float:
    return max(span[0] - value, value - span[1], 0)


def refuse_short_rows(name: str, body: Body, widths: np.ndarray, numbers: np.ndarray) -> None:
    """Refuse a row that lacks cells, unless it is plain that they are its last ones.

    `body` and `widths` hold only rows of data, whose row `numbers` are for the message.
    """
    width = max((at + 1 for at, title in enumerate(body.header) if title), default=0)
    short = np.flatnonzero(widths < width)
    if not len(short):
        return
    ends_empty = ~body.filled[np.minimum(widths, width) - 1, np.arange(len(widths))]
    has_gaps = (body.filled.sum(axis=0) < np.minimum(widths, width)).any()
    # Some programs keep the place of every gap, and drop the empty cells at a row's end.
    if len(short) > 1 and has_gaps and not ends_empty.any():
        return
    is_optional = body.filled[:width].mean(axis=1) <= 0.5
    numbers_of = cache(body.numbers)

    @cache
    def span(column: int) -> tuple[float, float] | None:
        """The range of a column in the rows that go beyond it, or None if it holds words."""
        known = body.filled[column] & (widths > min(column + 1, width - 1))
        if not known.any():
            known = body.filled[column]
        cells = body.columns[column][known][:50]
        if 2 * sum(map(is_number, cells)) <= len(cells):
            return None
        return numbers_of(column)[known].min(), numbers_of(column)[known].max()

    def has_slipped(at: int) -> bool:
        """Had a cell been skipped, the row's last value would belong to the next column."""
        last = widths[at] - 1
        own, following = span(last), span(last + 1)
        if ends_empty[at]:
            # Excel drops the empty cells of whole blocks of rows.
            return len(short) <= 2 or not is_optional[last + 1 :].all()
        if not is_number(body.columns[last][at]):
            return following is None and (own is not None or not is_optional[last + 1 :].all())
        if following is None:
            return False
        value = numbers_of(last)[at]
        return len(short) == 1 or own is None or _gap(value, following) <= _gap(value, own)

    slipped = [at for at in short.tolist() if has_slipped(at)]
    if slipped:
        others = f" So do rows {listed(numbers[slipped[1:]])}." if slipped[1:] else ""
        raise PaleomlError(
            f"{name}, row {numbers[slipped[0]]} has {widths[slipped[0]]} cells where the header "
            f"has {width}, so its values may stand in the wrong columns.{others} Add a separator "
            "for each empty cell."
        )

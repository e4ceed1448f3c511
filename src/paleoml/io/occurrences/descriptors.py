"""Which columns of a matrix describe the samples, and are no taxa: ids, sums and measurements."""

import math
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy import sparse

from paleoml.io.occurrences.cells import ROUNDING, is_id_header
from paleoml.io.occurrences.columns import latin_share
from paleoml.io.tables.sheets import column_key
from paleoml.io.values import units
from paleoml.io.values.names import looks_latin, parse_name

_SITE_HEADER = re.compile(
    r"(grand)?totals?|sum|n(gen|genera|sp|species|taxa)|(species)?richness"
    r"|(elevation|elev|altitude|alt|depth|height)m?|area|year|easting|northing|ph|sst|salinity"
    r"|pala?eol(at|on|ng)|npp|bio\d+|mat|map|temp(erature)?|precip(itation)?|rainfall"
    r"|country|region|basin|formation|member|bed|level|layer|unit|zone|mn|notes?|comments?"
    r"|\w*(spike|exotics?|tablets?|charcoal)(added|counted)?"
)
_SUM_WORD = re.compile(r"total|sum(?![a-z])|^sum|Σ", re.IGNORECASE)
_ONE_WORD = ("genus", "informal")
_SAMPLED_ROWS = 300
_MOST_SUMS = 30
_MOST_PARTS = 300
# Fewer rows than this can fit a pattern by chance.
_FEWEST_ROWS = 4
_FILLED = 0.9
# No taxon is, in its poorest sample, this many times as common as any other in its richest.
_VAST = 20
# Domin's scale of cover, the longest in use, ends here.
_HIGHEST_CLASS = 10


def find_descriptors(
    headers: Sequence[str], matrix: sparse.csc_array, sure: Collection[int] = ()
) -> dict[int, str]:
    """Give the positions of the columns that are no taxa, each with the reason.

    Parameters
    ----------
    matrix
        Samples by columns, with NaN for a cell that is neither a number nor a mark.
    sure
        Columns that are known to be taxa.
    """
    found: dict[int, str] = {}
    step = matrix.shape[0] // _SAMPLED_ROWS + 1
    for test in (
        _by_header,
        _text_or_ids,
        _sums,
        _unlike_the_rest,
        _not_counted,
        _outside_the_total,
    ):
        left = [at for at in range(len(headers)) if at not in found]
        some = matrix[:, left] if found else matrix
        if test in (_sums, _outside_the_total):
            some = some[::step]
        for at, reason in test([headers[at] for at in left], some):
            if left[at] not in sure:
                found.setdefault(left[at], reason)
    return dict(sorted(found.items()))


def find_sums(headers: Sequence[str], matrix: sparse.csc_array) -> dict[int, str]:
    """Give the columns that add up others, each with the reason."""
    return dict(_sums(list(headers), matrix[:: matrix.shape[0] // _SAMPLED_ROWS + 1]))


def possible_measurements(headers: Sequence[str], matrix: sparse.csc_array) -> dict[int, str]:
    """Give the counted taxa that no test could tell from a measurement, with their ranges.

    Those that stay furthest from zero come first.
    """
    if matrix.shape[0] < _FEWEST_ROWS:
        return {}
    columns = _columns(matrix)
    doubted = [
        at
        for at in _filled_and_named(headers, matrix, ("species", *_ONE_WORD))
        if columns[at].max() > 1 and not np.any(columns[at] % 1)
    ]
    doubted.sort(key=lambda at: -columns[at].min())
    return {at: f"{columns[at].min():,.0f} to {columns[at].max():,.0f}" for at in doubted}


def is_sum_of(total: np.ndarray, parts: np.ndarray, header: str) -> bool:
    """Tell whether `total` adds up `parts`, which has a part in each column, and not by chance."""
    if parts.shape[1] < 2 or not _agree(total, parts.sum(axis=1)).all():
        return False
    is_telling = len(total) >= _FEWEST_ROWS and total.max() > parts.max(axis=1).min()
    return bool(_SUM_WORD.search(header)) or (is_telling and not looks_latin(header))


def _agree(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Counts must be equal. Rounded shares need only be close."""
    is_whole = not (np.any(one % 1) or np.any(other % 1))
    return np.isclose(one, other, rtol=0 if is_whole else ROUNDING / 3, atol=1e-6)


def _columns(matrix: sparse.csc_array) -> list[np.ndarray]:
    """List each column's filled cells."""
    return np.split(matrix.data, matrix.indptr[1:-1]) if matrix.shape[1] else []


def _is_filled(matrix: sparse.csc_array) -> np.ndarray:
    """Mark the columns with a value in nearly every row, as a measurement has."""
    return np.diff(matrix.indptr) >= _FILLED * matrix.shape[0]


def _filled_and_named(
    headers: Sequence[str], matrix: sparse.csc_array, ranks: Collection[str] = _ONE_WORD
) -> list[int]:
    """List the filled columns whose names could be a measurement's, or a taxon's of these ranks."""
    return [
        at
        for at in np.flatnonzero(_is_filled(matrix)).tolist()
        if parse_name(headers[at]).rank in ranks and not _is_open(headers[at])
    ]


def _by_header(headers: list[str], matrix: sparse.csc_array) -> Iterator[tuple[int, str]]:
    stated = [units.split_header(header)[1] for header in headers]
    for at, (header, values) in enumerate(zip(headers, _columns(matrix), strict=True)):
        key = column_key(header)
        # These letters may name taxa too, but then hold nothing above 1.
        is_axis = key in ("x", "y", "n") and not (values <= 1).all()
        if is_id_header(header) or _SITE_HEADER.fullmatch(key) or is_axis:
            yield at, "by its name"
        elif stated[at] not in ("", "%") and stated.count(stated[at]) <= len(headers) / 2:
            is_taxon = looks_latin(header) and parse_name(header).rank != "informal"
            if not is_taxon:
                yield at, "a measurement"


def _text_or_ids(headers: list[str], matrix: sparse.csc_array) -> Iterator[tuple[int, str]]:
    n_rows = matrix.shape[0]
    for at, values in enumerate(_columns(matrix)):
        unread, has_gaps = np.isnan(values), len(values) < n_rows
        is_slip = has_gaps and unread.sum() < 5 and looks_latin(headers[at])
        if unread.any() and unread.mean() > (0.5 if has_gaps else 0.2) and not is_slip:
            yield at, "text"
        elif (values < 0).any() and not looks_latin(headers[at]) and (values < 0).sum() > 1:
            yield at, "a measurement"
        elif len(values) >= max(n_rows - 1, _FEWEST_ROWS) and not looks_latin(headers[at]):
            steps = np.diff(values)
            is_even = (steps > 0).all() and (steps == steps[0]).mean() > 0.8
            # Counts scatter by at least the root of their mean, and serial numbers by far less.
            is_serial = len(np.unique(values)) == len(values) and 20 * values.var() < values.mean()
            if (is_even and steps[0] == 1) or (
                (is_even or (is_serial and values.min() > 100)) and n_rows >= 2 * _FEWEST_ROWS
            ):
                yield at, "an id"


def _sums(headers: list[str], matrix: sparse.csc_array) -> Iterator[tuple[int, str]]:
    """Find subtotals, then the totals that are left, then counts of the taxa present."""
    if not matrix.nnz or np.isin(matrix.data, (0, 1)).all():
        return
    dense = np.nan_to_num(matrix.toarray().astype(float))
    is_part = np.ones(len(headers), dtype=bool)
    for at in np.argsort(dense.sum(axis=0), kind="stable")[-_MOST_SUMS:].tolist():
        total, is_part[at] = dense[:, at], False
        fits = is_part & (dense <= total[:, None] * (1 + ROUNDING)).all(axis=0) & dense.any(axis=0)
        parts = dense[:, fits]
        if is_sum_of(total, parts, headers[at]) or _is_subtotal(total, parts):
            yield at, "a sum"
        elif is_sum_of(total, (dense[:, is_part] > 0).astype(float), headers[at]):
            yield at, "a count of taxa"
        else:
            is_part[at] = True


def _is_subtotal(total: np.ndarray, columns: np.ndarray) -> bool:
    if _adds_up(total, columns):
        return True
    # A missing cell leaves its row's total too high. The other rows may settle it, if chance could
    # not fit so many different values.
    n_rows = math.ceil(_FILLED * len(total))
    rest = np.argsort(total - columns.sum(axis=1), kind="stable")[:n_rows]
    is_varied = len(np.unique(total[rest])) > 2 * _FEWEST_ROWS
    return is_varied and _adds_up(total[rest], columns[rest])


def _adds_up(total: np.ndarray, columns: np.ndarray) -> bool:
    chosen = _summands(total, columns)
    if chosen.sum() < 2 or np.count_nonzero(total) < max(2 * _FEWEST_ROWS, chosen.sum()):
        return False
    # A dominant taxon is close to the sum of another such taxon and a rare one.
    return bool(np.allclose(total, columns[:, chosen].sum(axis=1), rtol=1e-3, atol=1e-6))


def _summands(total: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Mark the columns whose sum comes nearest to `total`, by non-negative least squares."""
    from scipy.optimize import nnls

    if not 0 < columns.shape[1] <= _MOST_PARTS:
        return np.zeros(columns.shape[1], dtype=bool)
    return np.asarray(nnls(columns, total, maxiter=100 * columns.shape[1])[0] > 0.5)


def _unlike_the_rest(headers: list[str], matrix: sparse.csc_array) -> Iterator[tuple[int, str]]:
    """Find filled columns with numbers of another kind, or a label among scientific names."""
    columns, is_filled = _columns(matrix), _is_filled(matrix)
    is_latin = np.array([looks_latin(header) for header in headers], dtype=bool)
    for departs in (lambda values: values > 1, lambda values: values % 1 > 0):
        odd = [at for at, values in enumerate(columns) if departs(values).any()]
        unnamed = is_latin.any() and not is_latin[odd].any()
        if len(odd) <= (0.5 if unnamed else 0.25) * len(columns):
            for at in odd:
                if is_filled[at] and departs(columns[at]).mean() > 0.5 and not is_latin[at]:
                    yield at, "a measurement"
    if latin_share(headers) >= 0.5:
        capitalised = np.mean([header[:1].isupper() and not header.isupper() for header in headers])
        for at in np.flatnonzero(is_filled & ~is_latin).tolist():
            is_word = re.match(
                r"[^\W\d_]+([aiosxm]|[an]e|[aeiouy][nr])\b", headers[at].replace("_", " ")
            )
            has_odd_case = capitalised > 0.5 and (headers[at].isupper() or headers[at].islower())
            is_code = has_odd_case or not is_word or re.search(r"\d", headers[at])
            if is_code and not _is_open(headers[at]) and len(np.unique(columns[at])) > 2:
                yield at, "a measurement"
    is_coded = np.array([bool(re.search(r"\d", header)) for header in headers], dtype=bool)
    if len(headers) > 5 and is_coded.mean() >= 0.8:
        for at in np.flatnonzero(is_filled & ~is_coded & ~is_latin).tolist():
            others = (
                np.median(values) for n, values in enumerate(columns) if n != at and len(values)
            )
            if columns[at].min() > 2 * max(others, default=np.inf) and not _is_open(headers[at]):
                yield at, "a measurement"


def _not_counted(headers: list[str], matrix: sparse.csc_array) -> Iterator[tuple[int, str]]:
    """Among counts or presences, find filled columns that no counting gives, whatever the name."""
    columns = {at: values for at, values in enumerate(_columns(matrix)) if len(values)}
    # Broken pollen grains and valves are counted in halves, thirds and quarters.
    counted = {
        at
        for at, one in columns.items()
        if np.mean(np.abs(12 * one - np.round(12 * one)) > 0.041) < 0.3
    }
    whole = {at for at, values in columns.items() if not (values % 1).any()}
    ticked = {at for at, values in columns.items() if (values == 1).all()}
    if matrix.shape[0] < 2 * _FEWEST_ROWS or len(whole) < max(_FEWEST_ROWS, 0.6 * len(columns)):
        return
    if np.isclose(matrix.sum(axis=1), 100, rtol=ROUNDING).mean() > _FILLED:
        return
    highest = np.nan_to_num(matrix.max(axis=0).toarray().ravel())
    lone_words, means = set(_filled_and_named(headers, matrix)), matrix.mean(axis=0)
    for at in np.flatnonzero(_is_filled(matrix)).tolist():
        values = columns[at]
        is_constant = len(values) == matrix.shape[0] and np.ptp(values) == 0
        if (
            is_constant
            and len(ticked) < len(columns) / 2
            and (values[0] > 1 or not looks_latin(headers[at]))
        ):
            yield at, "the same in every row"
        elif at in lone_words:
            is_unticked = len(ticked) >= 0.75 * len(columns) and values.min() > 1
            is_vast = values.min() > _VAST * max(np.delete(highest, at).max(), 50)
            if at not in counted or is_unticked or is_vast:
                yield at, "a measurement"
            elif _is_too_steady(values, np.delete(means, at)):
                yield at, "steadier than any count"


def _is_too_steady(values: np.ndarray, other_means: np.ndarray) -> bool:
    """Tell whether numbers scatter far less than the counts of a taxon with a fixed share would."""
    from scipy.special import chdtr

    # Classes of abundance, such as 1 to 5, are steady too.
    if values.min() <= _HIGHEST_CLASS:
        return False
    # The largest of the other columns may be a measurement too.
    rest = other_means.sum() - other_means.max()
    binomial = values.mean() * rest / (values.mean() + rest)
    is_far_less = values.var() < binomial / 4
    return is_far_less and chdtr(len(values) - 1, len(values) * values.var() / binomial) < 1e-4


def _is_open(header: str) -> bool:
    return bool(re.search(r"(?i)\b(spp?|indet|other|undiff|type)s?\b|[/+]", header))


def _outside_the_total(headers: list[str], matrix: sparse.csc_array) -> Iterator[tuple[int, str]]:
    """Find the few filled columns without which each row adds up to 1 or to 100."""
    # Pollen sums leave some families out, which are taxa all the same.
    is_named = [looks_latin(one) and parse_name(one).rank != "genus" for one in headers]
    candidates = np.flatnonzero(_is_filled(matrix) & ~np.array(is_named, dtype=bool))
    if matrix.shape[0] < _FEWEST_ROWS or not np.any(matrix.data % 1):
        return
    sums, filled = np.nan_to_num(matrix.sum(axis=1)), np.nan_to_num(matrix[:, candidates].toarray())
    for whole in (1, 100):
        if np.isclose(sums, whole, rtol=ROUNDING).mean() > _FILLED:
            return
    for whole in (1, 100):
        chosen = _summands(sums - whole, filled)
        closes = np.isclose(sums - filled[:, chosen].sum(axis=1), whole, rtol=ROUNDING)
        if closes.mean() > _FILLED and chosen.sum() < len(headers) - 1:
            yield from ((at, "outside the total") for at in candidates[chosen].tolist())
            return

"""Read landmarks from NTSYS matrices, which geomorph and Landmark Editor also write."""

import re

import numpy as np

from paleoml.errors import PaleomlError
from paleoml.io.shapes.configurations import Configuration, read_numbers, without_codes

# The type of matrix; the rows and the columns, each with where their labels stand; the code for
# a missing value, if there are any.
_HEADER = re.compile(
    r"\s*1[\s,]+(?P<rows>\d+)(?P<row_labels>[LBE]?)[\s,]+(?P<columns>\d+)(?P<column_labels>L?)"
    r"[\s,]+(?:0|1[\s,]+(?P<code>\S+))(?:.*?DIM\s*=\s*(?P<dimensions>[23]))?.*",
    re.IGNORECASE,
)


def read_nts(text: str, file: str) -> list[Configuration]:
    """A specimen for each row, or one for the file if its rows are single landmarks."""
    lines = [
        (f"{file}, line {number}", line)
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip() and not line.lstrip().startswith(('"', "'"))
    ]
    header = _HEADER.fullmatch(lines[0][1]) if lines else None
    if header is None:
        raise PaleomlError(
            f"{file} does not start as an NTS file does, with a line such as '1 30L 24 0 DIM=2'. "
            "Export it again."
        )
    n_rows, n_columns = int(header["rows"]), int(header["columns"])
    names, values = _matrix(lines[1:], header, file)
    if header["code"]:
        values[values == read_numbers(header["code"], lines[0][0])[0]] = np.nan
    if n_columns <= 3:
        return [Configuration("", without_codes(values), landmark_names=names)]
    stated = [int(header["dimensions"])] if header["dimensions"] else [2, 3]
    possible = [count for count in stated if n_columns % count == 0]
    if len(possible) != 1:
        raise PaleomlError(
            f"{lines[0][0]}: it is not clear whether the {n_columns} columns are landmarks in two "
            "dimensions or in three. End this line with DIM=2 or DIM=3."
        )
    return [
        Configuration(name, without_codes(row.reshape(-1, possible[0])))
        for name, row in zip(names or [""] * n_rows, values, strict=True)
    ]


def _matrix(
    lines: list[tuple[str, str]], header: re.Match, file: str
) -> tuple[list[str], np.ndarray]:
    """The rows' labels and the values. Line breaks mean nothing in the format."""
    n_rows, n_columns = int(header["rows"]), int(header["columns"])
    where = header["row_labels"].upper()
    names = _labels_by_line(lines, header) if where == "L" else []
    words = [(place, word) for place, line in lines[len(names) :] for word in line.split()]
    if where == "L" and not names:
        names, words = [word for _, word in words[:n_rows]], words[n_rows:]
    if header["column_labels"]:
        words = words[n_columns:]
    if where in ("B", "E"):
        labels = slice(0 if where == "B" else n_columns, None, n_columns + 1)
        names = [word for _, word in words[labels]]
        del words[labels]
    if len(words) != n_rows * n_columns:
        raise PaleomlError(
            f"{file} announces {n_rows} rows of {n_columns} values and holds {len(words):,} "
            "values. Correct its first line, or export it again."
        )
    values = [read_numbers(word.rstrip(",").replace(",", "."), place) for place, word in words]
    return names, np.reshape(values, (n_rows, n_columns))


def _labels_by_line(lines: list[tuple[str, str]], header: re.Match) -> list[str]:
    """The first lines, if the count of the rest shows that each is one label."""
    n_rows, n_columns = int(header["rows"]), int(header["columns"])
    expected = (n_rows + bool(header["column_labels"])) * n_columns
    if sum(len(line.split()) for _, line in lines[n_rows:]) != expected:
        return []
    return [line.strip() for _, line in lines[:n_rows]]

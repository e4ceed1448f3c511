"""Read landmarks from a table, with a row per specimen or a row per landmark."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.shapes.configurations import Configuration, without_codes
from paleoml.io.tables.reader import Table
from paleoml.io.values import units

ID_HEADERS = (
    *("id", "specimen id", "specimen", "specimens", "specimen number", "catalog number"),
    *("catalogue number", "file", "filename", "name", "individual"),
)
#: What helps `read_table` to find the header.
EXPECTED = (*ID_HEADERS, "x", "y", "z", "x1", "y1", "z1")
_SIZE_HEADERS = ("centroid size", "csize", "cs")
_LANDMARK_HEADERS = ("landmark", "lm", "point", "landmark id", "landmark number", "label")
# X1, x_nasion, LM1.X and nasion x.
_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])(?:[\s._-]+|(?=\d))(?P<landmark>.+)", re.IGNORECASE)
_AXIS_LAST = re.compile(r"(?P<landmark>.+?)(?:[\s._-]+|(?<=\d))(?P<axis>[xyz])", re.IGNORECASE)
_FEWEST_LANDMARKS = 3


class NoCoordinates(PaleomlError):
    """A table holds no landmarks."""


def read_landmark_table(table: Table, own_id: str | None = None) -> list[Configuration]:
    """The specimens of a table. Its other columns become their fields."""
    id_column = table.require(own_id) if own_id else table.find(*ID_HEADERS)
    if wide := _coordinate_columns(table):
        return _wide(table, wide, id_column)
    for axes in ("xyz", "lps", "ras", "xy"):
        if all(columns := [table.find(axis) or "" for axis in axes]):
            return _long(table, columns, id_column)
    raise NoCoordinates(
        f"{table.name} has no landmarks: its columns are {listed(table.columns)}. Head them X1, "
        "Y1, Z1, X2 and so on, or give a row per landmark with the columns id, x, y and z."
    )


def _coordinate_columns(table: Table) -> dict[str, list[str]]:
    """By landmark, its columns in the order x, y, z."""
    readings = []
    for pattern in (_AXIS_LAST, _AXIS_FIRST):
        found: dict[str, dict[str, str]] = {}
        for column in table.columns:
            if match := pattern.fullmatch(units.split_header(column)[0]):
                found.setdefault(match["landmark"].lower(), {})[match["axis"].lower()] = column
        readings.append(
            {name: axes for name, axes in found.items() if len(axes) > 1 or name.isdecimal()}
        )
    best = max(readings, key=lambda reading: sum(len(axes) > 1 for axes in reading.values()))
    if sum(len(axes) > 1 for axes in best.values()) < _FEWEST_LANDMARKS:
        return {}
    wanted = "xyz" if any("z" in axes for axes in best.values()) else "xy"
    for name, axes in best.items():
        if lacking := [axis for axis in wanted if axis not in axes]:
            raise PaleomlError(
                f"{table.name} has {listed(axes.values())} but no {lacking[0].upper()} for "
                f"landmark {name}. Add the column, or remove the landmark."
            )
    # R and spreadsheets sort X10 before X2.
    order = sorted(best, key=int) if all(map(str.isdecimal, best)) else best
    return {name: [best[name][axis] for axis in wanted] for name in order}


def _wide(
    table: Table, landmarks: dict[str, list[str]], id_column: str | None
) -> list[Configuration]:
    columns = [column for axes in landmarks.values() for column in axes]
    values, unit = _values(table, columns)
    fields = _fields(table, columns)
    distinct = [column for column in fields if fields[column].is_unique and fields[column].all()]
    if id_column is None and distinct[:1] == table.columns[:1]:
        id_column = distinct[0]
    names = fields[id_column] if id_column else [f"row {row}" for row in fields.index]
    records = fields.to_dict("index").values()
    specimens = [
        Configuration(
            name,
            without_codes(row.reshape(len(landmarks), -1)),
            own,
            landmark_names=list(landmarks),
            unit=unit,
        )
        for name, row, own in zip(names, values, records, strict=True)
    ]
    if size_column := table.find(*_SIZE_HEADERS):
        account.record(f"{table.name}: each specimen's size is taken from {size_column}.")
        sizes = table.numbers(size_column, positive=True)
        specimens = [
            _resized(each, size, table.unit(size_column))
            for each, size in zip(specimens, sizes, strict=True)
        ]
    return specimens


def _long(table: Table, columns: list[str], id_column: str | None) -> list[Configuration]:
    values, unit = _values(table, columns)
    fields = _fields(table, columns)
    landmark_column = table.find(*_LANDMARK_HEADERS)
    if id_column is None or fields[id_column].is_unique:
        names = fields[landmark_column].tolist() if landmark_column else []
        if len(set(names)) < len(names):
            raise PaleomlError(
                f"{table.name} repeats its landmarks but does not say whose they are. Head the "
                "column of specimens 'id'."
            )
        return [Configuration("", without_codes(values), landmark_names=names, unit=unit)]
    # A specimen's name is often typed on its first row only.
    owners = fields[id_column].mask(fields[id_column] == "").ffill().fillna("")
    places = fields[landmark_column] if landmark_column else owners.groupby(owners).cumcount()
    positions, landmarks = pd.factorize(places)
    if landmark_column and landmarks.str.isdecimal().all():
        positions, landmarks = pd.factorize(places.astype(int), sort=True)
    specimens = []
    for name, rows in owners.groupby(owners, sort=False).indices.items():
        if len(set(positions[rows])) < len(rows):
            raise PaleomlError(
                f"{table.name}: {name} has a landmark more than once. Give each digitising an id "
                "of its own."
            )
        # Only where landmarks are named does an absent row say which one is missing.
        points = np.full((len(landmarks) if landmark_column else len(rows), len(columns)), np.nan)
        points[positions[rows]] = values[rows]
        own = fields.iloc[rows[0]].to_dict()
        names = list(map(str, landmarks)) if landmark_column else []
        specimens.append(Configuration(str(name), without_codes(points), own, [], names, unit=unit))
    return specimens


def _values(table: Table, columns: list[str]) -> tuple[np.ndarray, str]:
    """The coordinates in one unit, and that unit."""
    unit = table.unit(columns[0])
    each = [table.quantities(column, unit) if unit else table.numbers(column) for column in columns]
    return np.column_stack(each), unit


def _fields(table: Table, coordinates: list[str]) -> pd.DataFrame:
    others = [column for column in table.columns if column not in coordinates]
    texts = {column: table.text(column).fillna("") for column in others}
    return pd.DataFrame(texts, index=table.rows)


def _resized(specimen: Configuration, size: float, unit: str) -> Configuration:
    """Restore the size of coordinates that were scaled by a superimposition."""
    placed = specimen.points[~np.isnan(specimen.points[:, 0])]
    own = np.linalg.norm(placed - placed.mean(axis=0)) if len(placed) else 0
    if not (size > 0 and own > 0):
        return replace(specimen, is_scaled=False)
    return replace(specimen, points=specimen.points * size / own, unit=unit)

"""Read 3D Slicer's markups, ``.fcsv`` and ``.mrk.json``, into its LPS coordinates."""

import csv
import json
import re

import numpy as np

from paleoml.errors import PaleomlError
from paleoml.io.shapes.configurations import Configuration, read_numbers, without_codes

FCSV_SIGNATURE = re.compile(r"\A\W*Markups fiducial file", re.IGNORECASE)
_RAS_TO_LPS = np.array([-1, -1, 1])
_FCSV_SETTING = re.compile(r'"?#\s*(\w+)\s*=\s*(.*)')
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
# Slicer 5 writes a point's status after the named columns. This value means that it was placed.
_PLACED = "2"
_MILLIMETRES = {"um": 0.001, "mm": 1, "cm": 10, "m": 1000}


def read_fcsv(text: str, file: str) -> list[Configuration]:
    """The one specimen of a fiducial list."""
    lines = text.splitlines()
    settings = {found[1].lower(): found[2] for found in map(_FCSV_SETTING.match, lines) if found}
    columns = [name.strip(' "') for name in settings.get("columns", _FCSV_COLUMNS).split(",")]
    points, names = [], []
    for number, line in enumerate(lines, 1):
        if not line.strip(", \t") or line.startswith(("#", '"#')):
            continue
        [cells] = csv.reader([line])
        row = dict(zip(columns, cells, strict=False))
        place = f"{file}, line {number}"
        point = read_numbers(" ".join(row.get(axis, "x") or "NA" for axis in "xyz"), place)
        if len(point) != 3:
            raise PaleomlError(f"{place} does not have three coordinates. Save it from Slicer.")
        status = cells[len(columns) : len(columns) + 1]
        points.append(point if status in ([], [""], [_PLACED]) else [np.nan] * 3)
        names.append(row.get("label", ""))
    is_lps = settings.get("coordinatesystem", "").strip(', "').upper() in ("1", "LPS")
    placed = without_codes(np.reshape(points, (-1, 3))) * (1 if is_lps else _RAS_TO_LPS)
    return [Configuration("", placed, landmark_names=names)]


def read_markups(text: str, file: str) -> list[Configuration]:
    """The one specimen of a markups file: its points and its curves, in the file's order."""
    try:
        return [_markups(json.loads(text)["markups"])]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise PaleomlError(
            f"{file} cannot be read as 3D Slicer's markups. Save it from Slicer again."
        ) from error


def _markups(markups: list[dict]) -> Configuration:
    parts, curves = [np.empty((0, 3))], []
    names: list[str] = []
    for markup in markups:
        kind = markup.get("type", "Fiducial")
        if kind not in ("Fiducial", "Curve", "ClosedCurve"):
            continue
        controls = markup.get("controlPoints", [])
        if kind != "Fiducial":
            curves.append(list(range(len(names), len(names) + len(controls))))
        names += [str(each.get("label", "")) for each in controls]
        points = np.full((len(controls), 3), np.nan)
        for point, each in zip(points, controls, strict=True):
            if each.get("positionStatus", "defined") == "defined" and each.get("position"):
                point[:] = each["position"]
        unit = markup.get("coordinateUnits", "mm")
        # The unit is a word, or a coded triple that starts with one.
        scale = _MILLIMETRES[unit if isinstance(unit, str) else unit[0]]
        is_ras = markup.get("coordinateSystem", "LPS").upper() == "RAS"
        parts.append(without_codes(points) * scale * (_RAS_TO_LPS if is_ras else 1))
    return Configuration("", np.concatenate(parts), curves=curves, landmark_names=names, unit="mm")

"""Read the TPS files of Rohlf's tpsDig (Rohlf 2015, Hystrix 26: 9-12)."""

import re
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

import numpy as np

from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.shapes.configurations import Configuration, read_numbers, without_codes

SIGNATURE = re.compile(r"^\s*LM3?\s*=\s*\d", re.IGNORECASE | re.MULTILINE)
_KEYWORD = re.compile(r"\s*([A-Za-z]\w*)\s*=\s*(.*?)\s*")


@dataclass
class _Block:
    """A run of points: the landmarks, a curve or an outline."""

    kind: str
    count: int
    place: str
    rows: list[list[float]] = field(default_factory=list)


@dataclass
class _Record:
    """All that follows one ``LM=``."""

    blocks: list[_Block] = field(default_factory=list)
    keywords: dict[str, str] = field(default_factory=dict)


def read_tps(text: str, file: str) -> list[Configuration]:
    """The specimens, with their curves after their landmarks and ``SCALE`` applied."""
    records: list[_Record] = []
    kind = ""
    for number, line in enumerate(text.splitlines(), 1):
        place = f"{file}, line {number}"
        keyword = _KEYWORD.fullmatch(line)
        key, value = (keyword[1].upper(), keyword[2]) if keyword else ("", "")
        if key in ("LM", "LM3"):
            records.append(_Record())
            kind = "landmarks"
        if not records or not line.strip():
            continue
        if key in ("LM", "LM3", "POINTS"):
            if not value.isdecimal():
                raise PaleomlError(f"{place}: {key} is {value!r}. Write the number of points.")
            records[-1].blocks.append(_Block(kind, int(value), place))
        elif key in ("CURVES", "OUTLINES"):
            kind = key.lower()
        elif key:
            records[-1].keywords[key] = value
        else:
            records[-1].blocks[-1].rows.append(read_numbers(line, place))
    has_scales = any("SCALE" in record.keywords for record in records)
    return [_configuration(record, file, has_scales) for record in records]


def _configuration(record: _Record, file: str, others_have_scales: bool) -> Configuration:
    rows: list[list[float]] = []
    curves = []
    for block in record.blocks:
        if block.kind == "outlines":
            account.record(f"{file}: OUTLINES are left out. Resample them as CURVES to use them.")
            continue
        if len(block.rows) != block.count:
            raise PaleomlError(
                f"{block.place}: {block.count} points are announced and {len(block.rows)} follow. "
                "Correct the count, or write NA NA for each missing landmark."
            )
        if block.kind == "curves":
            curves.append(list(range(len(rows), len(rows) + block.count)))
        rows += block.rows
    place = record.blocks[0].place
    if rows and {len(row) for row in rows} not in ({2}, {3}):
        raise PaleomlError(
            f"{place}: this specimen's landmarks do not all have two, or all three, coordinates. "
            "Write one landmark on each line."
        )
    points = without_codes(np.array(rows)) if rows else np.empty((0, 2))
    keywords = dict(record.keywords)
    scale = read_numbers(keywords.pop("SCALE", "").replace(",", "."), f"{place}, SCALE")
    has_scale = bool(scale) and scale[0] > 0
    image = PureWindowsPath(keywords.get("IMAGE", "").lstrip("*")).name
    return Configuration(
        name=keywords.get("ID", "") or image,
        points=points * scale[0] if has_scale else points,
        fields={key.lower(): value for key, value in keywords.items()}
        | ({"image": image} if image else {}),
        curves=curves,
        # What was digitised on a photograph is in pixels until it is scaled.
        is_scaled=has_scale or not (others_have_scales or (bool(image) and points.shape[1] == 2)),
    )

"""Read the landmark files of Morphologika (O'Higgins and Jones 1998)."""

import re

import numpy as np

from paleoml.errors import PaleomlError
from paleoml.io.shapes.configurations import Configuration, read_numbers, without_codes

SIGNATURE = re.compile(r"^\s*\[individuals\]", re.IGNORECASE | re.MULTILINE)
_SECTION = re.compile(r"\[(\w+)\]\s*(.*)")


def read_morphologika(text: str, file: str) -> list[Configuration]:
    """The specimens, with ``[labels]`` as their fields and ``[groups]`` as the field ``group``."""
    sections: dict[str, list[tuple[str, str]]] = {}
    section: list[tuple[str, str]] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if heading := _SECTION.fullmatch(line):
            section, line = sections.setdefault(heading[1].lower(), []), heading[2]
        if line and not line.startswith("'"):
            section.append((f"{file}, line {number}", line))
    texts = {name: [line for _, line in lines] for name, lines in sections.items()}

    counts = [_count(texts, name, file) for name in ("individuals", "landmarks", "dimensions")]
    lines = sections.get("rawpoints", [])
    values = [value for place, line in lines for value in read_numbers(line, place)]
    _require_count(len(values), int(np.prod(counts)), "values in [rawpoints]", file)
    names = texts.get("names") or [""] * counts[0]
    _require_count(len(names), counts[0], "[names]", file)
    columns = _columns(texts, counts[0], file)
    return [
        Configuration(name, without_codes(points), {key: each[at] for key, each in columns.items()})
        for at, (name, points) in enumerate(zip(names, np.reshape(values, counts), strict=True))
    ]


def _columns(texts: dict[str, list[str]], n_specimens: int, file: str) -> dict[str, list[str]]:
    columns = {}
    labels, values = " ".join(texts.get("labels", [])).split(), texts.get("labelvalues", [])
    if labels and values:
        if len(labels) > 1 or len(values) != n_specimens:
            by_tabs = [cell.strip() for line in values for cell in line.split("\t")]
            fits = len(by_tabs) == n_specimens * len(labels)
            values = by_tabs if fits else " ".join(values).split()
        _require_count(len(values), n_specimens * len(labels), "[labelvalues]", file)
        columns = {label: values[at :: len(labels)] for at, label in enumerate(labels)}
    if groups := re.findall(r"(\S.*?)\s+(\d+)(?:\s+|$)", " ".join(texts.get("groups", []))):
        total = sum(int(count) for _, count in groups)
        _require_count(total, n_specimens, "members of [groups]", file)
        columns["group"] = [name for name, count in groups for _ in range(int(count))]
    return columns


def _count(texts: dict[str, list[str]], section: str, file: str) -> int:
    words = " ".join(texts.get(section, [])).split()
    if not words or not words[0].isdecimal() or not int(words[0]):
        raise PaleomlError(f"{file} has no number under [{section}]. Add it, or export it again.")
    return int(words[0])


def _require_count(found: int, expected: int, what: str, file: str) -> None:
    if found != expected:
        raise PaleomlError(
            f"{file} has {found:,} {what}, where its counts call for {expected:,}. Correct the "
            "counts at its top, or export it again."
        )

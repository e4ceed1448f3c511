"""Read the vertices and faces of a PLY file (Turk 1994), whatever else it holds.

trimesh refuses binary files that mix triangles with quadrilaterals, end in a newline, or carry
Amira's lists of materials, and it takes a cut text file for a smaller mesh.
"""

import re
import struct
from dataclasses import dataclass, field

import numpy as np

_HEADER_BYTES = 100_000
_HEADER_END = re.compile(rb"[\r\n]end_header[ \t]*(\r\n|\n|\r)")
_TYPES = {
    **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"},
    **{"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"},
    **{"int64": "q", "uint64": "Q", "float": "f", "double": "d", "float32": "f", "float64": "d"},
}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}

#: By property, an array with a row per item. Lists of unequal lengths stay a list.
Columns = dict[str, np.ndarray | list]


class CutShort(ValueError):
    """The file ends before its header says it should. The message says by how much."""


@dataclass(frozen=True)
class Property:
    """A column, with `struct`'s code for its values. A list has one for its length too."""

    name: str
    code: str
    length_code: str = ""


@dataclass(frozen=True)
class Element:
    """A table of the file, such as its vertices."""

    count: int
    properties: list[Property] = field(default_factory=list)


@dataclass(frozen=True)
class Header:
    """`byte_order` is empty for a text file, and `size` is where the body starts."""

    byte_order: str
    elements: dict[str, Element]
    size: int


def read_header(content: bytes) -> Header:
    """What the file says that it holds."""
    end = _HEADER_END.search(content, 0, _HEADER_BYTES)
    if end is None:
        raise ValueError("The header has no end.")
    byte_order, elements = "", {}
    for line in content[: end.start()].splitlines():
        # Scanners write comments in any encoding.
        match line.decode("latin-1").lower().split():
            case ["format", layout, *_]:
                byte_order = _BYTE_ORDERS[layout]
            case ["element", name, count]:
                elements[name] = element = Element(int(count))
            case ["property", "list", length_type, value_type, name]:
                element.properties.append(Property(name, _TYPES[value_type], _TYPES[length_type]))
            case ["property", value_type, name]:
                element.properties.append(Property(name, _TYPES[value_type]))
    return Header(byte_order, elements, end.end())


def read_body(content: bytes, header: Header) -> tuple[np.ndarray, np.ndarray | list]:
    """The vertices, and the polygons as rows of vertex numbers."""
    elements = {name: each for name, each in header.elements.items() if each.count}
    while list(elements)[-1] not in ("vertex", "face"):
        elements.popitem()
    tables = {}
    if header.byte_order:
        position = header.size
        for name, element in elements.items():
            tables[name], position = _binary_table(content, position, element, header.byte_order)
    else:
        rows = text_rows(content[header.size :], sum(each.count for each in elements.values()))
        for name, element in elements.items():
            tables[name], rows = _text_table(rows[: element.count], element), rows[element.count :]
    vertices = np.column_stack([tables["vertex"][axis] for axis in "xyz"]).astype(float)
    if "face" not in tables:
        return vertices, []
    [corners] = [name for name in tables["face"] if name.startswith("vertex_ind")]
    return vertices, tables["face"][corners]


def text_rows(body: bytes, expected: int) -> list[bytes]:
    """The lines of a text body that are not blank, of which there must be `expected` or more."""
    rows = list(filter(bytes.strip, body.splitlines()))
    if len(rows) < expected:
        raise CutShort(f"it has {len(rows):,} of its {expected:,} rows")
    return rows


def _text_table(rows: list[bytes], element: Element) -> Columns:
    if b"," in rows[0] + rows[-1]:
        rows = [row.replace(b",", b".") for row in rows]
    try:
        return _text_columns(np.loadtxt(rows, ndmin=2), element)
    except ValueError:
        each = [_text_columns(np.array([row.split()], dtype=float), element) for row in rows]
        return {name: [row[name][0] for row in each] for name in each[0]}


def _text_columns(values: np.ndarray, element: Element) -> Columns:
    """Name the columns of rows whose lists are equally long."""
    columns: Columns = {}
    position = 0
    for each in element.properties:
        if each.length_code:
            [length] = np.unique(values[:, position]).astype(int)
            columns[each.name] = values[:, position + 1 + np.arange(length)]
            position += length
        else:
            columns[each.name] = values[:, position]
        position += 1
    return columns


def _binary_table(content: bytes, start: int, element: Element, order: str) -> tuple[Columns, int]:
    """The element's columns, and where it ends."""
    first, _ = _binary_row(content, start, element, order)
    fields: list[tuple] = []
    lengths = {}
    for each in element.properties:
        if each.length_code:
            lengths[f"length of {each.name}"] = length = len(first[each.name])
            fields.append((f"length of {each.name}", order + each.length_code))
            fields.append((each.name, order + each.code, (length,)))
        else:
            fields.append((each.name, order + each.code))
    # Nearly always every row is laid out as the first, and NumPy reads them all at once.
    end = start + np.dtype(fields).itemsize * element.count
    if end <= len(content):
        table = np.frombuffer(content, np.dtype(fields), element.count, start)
        if all((table[name] == length).all() for name, length in lengths.items()):
            return {name: table[name] for name in first}, end
    rows, end = [], start
    for _ in range(element.count):
        row, end = _binary_row(content, end, element, order)
        rows.append(row)
    return {name: [row[name] for row in rows] for name in first}, end


def _binary_row(content: bytes, position: int, element: Element, order: str) -> tuple[dict, int]:
    row = {}
    for each in element.properties:
        length = 1
        if each.length_code:
            [length] = struct.unpack_from(order + each.length_code, content, position)
            position += struct.calcsize(order + each.length_code)
        layout = f"{order}{length}{each.code}"
        values = struct.unpack_from(layout, content, position)
        row[each.name] = values if each.length_code else values[0]
        position += struct.calcsize(layout)
    return row, position

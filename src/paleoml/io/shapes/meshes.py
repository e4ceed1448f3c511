"""Read meshes and point clouds, and write coloured ones."""

import io
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from paleoml.core import limits
from paleoml.errors import PaleomlError

MESH_SUFFIXES = (".ply", ".obj", ".stl", ".off", ".xyz")

_NO_FACES = np.empty((0, 3), dtype=np.intp)
_HEADER_BYTES = 100_000
_PLY_ELEMENT = re.compile(rb"^element\s+(\S+)\s+(\d+)", re.MULTILINE)
_OFF_COUNTS = re.compile(rb"OFF\s*(\d+)\s+(\d+).*")
_PLAIN_PLY = re.compile(
    rb"element vertex \d+\s+property \w+ x\s+property \w+ y\s+property \w+ z\s+"
    rb"(property \w+ \S+\s+)*element face \d+\s+property list \w+ \w+ vertex_ind"
)


@dataclass(frozen=True)
class Mesh:
    """Vertices of shape (n, 3), and triangles as rows of vertex numbers. A cloud has none."""

    vertices: np.ndarray
    faces: np.ndarray


def find_meshes(folder: Path) -> dict[str, Path]:
    """The mesh files in a folder and its subfolders, in order of their relative names."""
    if not folder.is_dir():
        raise PaleomlError(f"There is no folder {folder}. Give the folder that holds the meshes.")
    names = sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.suffix.lower() in MESH_SUFFIXES and not path.is_dir()
    )
    found = {name: folder.absolute() / name for name in names if "/." not in f"/{name}"}
    if not found:
        raise PaleomlError(f"{folder.name} holds no meshes. {_export_as()}")
    return found


def read_mesh(path: Path) -> Mesh:
    """Read a PLY, OBJ, STL, OFF or XYZ file. Textures and other files it names are not opened."""
    if not path.is_file():
        raise PaleomlError(f"There is no file {path}. Check its name and folder.")
    kind = path.suffix.lower()
    if kind not in MESH_SUFFIXES:
        raise PaleomlError(f"{path.name} is not a mesh. {_export_as()}")
    limits.enforce(path.name, path.stat().st_size, limits.MESH_BYTES, "bytes", "Decimate it.")
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    try:
        # Parsers fail on damaged files in every way, with warnings first.
        with warnings.catch_warnings(action="ignore"):
            mesh = _parse(content, kind, path.name)
    except (PaleomlError, MemoryError):
        raise
    except Exception as error:
        raise _damaged(path.name, f"cannot be read as {kind[1:].upper()}") from error
    _limit_vertices(path.name, len(mesh.vertices) if kind != ".stl" else len(mesh.faces) // 2)
    if not len(mesh.vertices):
        raise _damaged(path.name, "has no vertices, or is cut short")
    if len(mesh.faces) and not 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices):
        raise _damaged(path.name, "has faces on vertices that do not exist")
    if not (np.abs(mesh.vertices) < 1e30).all():
        raise _damaged(path.name, "has coordinates that are not finite numbers")
    return mesh


def write_mesh(path: Path, mesh: Mesh, colours: np.ndarray | None = None) -> None:
    """Write a mesh in the format of its suffix. `colours` has red, green and blue bytes."""
    import trimesh

    if len(mesh.faces):
        trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=colours, process=False).export(
            path
        )
    else:
        trimesh.PointCloud(mesh.vertices, colors=colours).export(path)


def _parse(content: bytes, kind: str, name: str) -> Mesh:
    if kind == ".ply":
        return _parse_ply(content, name)
    if kind == ".xyz":
        return _parse_xyz(content)
    if kind == ".off":
        content = re.sub(rb"#.*", b"", content)
        if counts := _OFF_COUNTS.search(content):
            _limit_vertices(name, int(counts[1]))
            _text_rows(content[counts.end() :], int(counts[1]) + int(counts[2]), name)
            return _with_all_faces(_parse_with_trimesh(content, kind), int(counts[2]), name)
    return _parse_with_trimesh(content, kind)


def _parse_ply(content: bytes, name: str) -> Mesh:
    start = content.index(b"\n", content.index(b"end_header", 0, _HEADER_BYTES)) + 1
    # Scanners write comments in any encoding.
    header = re.sub(rb"(?m)^(comment|obj_info).*\n", b"", content[:start])
    counts = {element: int(count) for element, count in _PLY_ELEMENT.findall(header)}
    _limit_vertices(name, counts[b"vertex"])
    if b"format ascii" not in header:
        return _parse_with_trimesh(header + content[start:], ".ply")
    rows = _text_rows(content[start:], sum(counts.values()), name)
    if list(counts)[:2] == [b"vertex", b"face"] and _PLAIN_PLY.search(header):
        # The scanners' usual layout, which NumPy reads five times faster than trimesh.
        n_vertices, n_faces = counts[b"vertex"], counts[b"face"]
        faces = np.loadtxt(rows[n_vertices:][:n_faces], np.intp, usecols=range(4), ndmin=2)
        if (faces[:, 0] == 3).all():
            return Mesh(np.loadtxt(rows[:n_vertices], usecols=range(3), ndmin=2), faces[:, 1:])
    mesh = _parse_with_trimesh(header + b"\n".join(rows), ".ply")
    return _with_all_faces(mesh, counts.get(b"face", 0), name)


def _parse_xyz(content: bytes) -> Mesh:
    """Read three leading columns, below any header. A comma beside other separators is decimal."""
    rows = [row for row in content.splitlines() if re.match(rb"\s*[-+.\d]\S*[\s,;]+[-+.\d]", row)]
    text = b"\n".join(rows).replace(b";", b" ")
    has_decimal_commas = b"." not in text and re.search(rb"\d[ \t]+[-+\d]", text)
    text = text.replace(b",", b"." if has_decimal_commas else b" ")
    return Mesh(np.loadtxt(io.BytesIO(text), usecols=range(3), ndmin=2), _NO_FACES)


def _parse_with_trimesh(content: bytes, kind: str) -> Mesh:
    import trimesh

    scene = trimesh.load_scene(
        io.BytesIO(content), kind[1:], process=False, skip_materials=True, fix_texture=False
    )
    vertices, faces = [np.empty((0, 3))], [_NO_FACES]
    for part in scene.geometry.values():
        faces.append(
            np.reshape(getattr(part, "faces", _NO_FACES), (-1, 3)) + sum(map(len, vertices))
        )
        vertices.append(np.asarray(part.vertices))
    return Mesh(np.concatenate(vertices), np.concatenate(faces))


def _text_rows(body: bytes, expected: int, name: str) -> list[bytes]:
    """Split a text body into rows. trimesh would take a cut file for a smaller mesh."""
    rows = list(filter(bytes.strip, body.splitlines()))
    if len(rows) < expected:
        raise _damaged(name, f"is cut short: it has {len(rows):,} of its {expected:,} rows")
    return rows


def _with_all_faces(mesh: Mesh, expected: int, name: str) -> Mesh:
    if len(mesh.faces) < expected:
        raise _damaged(name, f"has only {len(mesh.faces):,} of its {expected:,} faces")
    return mesh


def _limit_vertices(name: str, count: int) -> None:
    limits.enforce(name, count, limits.MESH_VERTICES, "vertices", "Decimate it.")


def _damaged(name: str, problem: str) -> PaleomlError:
    return PaleomlError(f"{name} {problem}. Export or copy it again.")


def _export_as() -> str:
    return f"Export scans as {', '.join(suffix[1:].upper() for suffix in MESH_SUFFIXES)} files."

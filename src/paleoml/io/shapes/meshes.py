"""Read meshes and point clouds, and write coloured ones."""

import io
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from paleoml.core import limits
from paleoml.errors import PaleomlError
from paleoml.io.shapes import ply
from paleoml.io.values.clutter import is_clutter

MESH_SUFFIXES = (".ply", ".obj", ".stl", ".off", ".xyz")

_NO_FACES = np.empty((0, 3), dtype=np.intp)
_OFF_COUNTS = re.compile(rb"OFF\s*(\d+)\s+(\d+).*")
_STL_HEADER_BYTES = 84
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])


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
    found = {name: folder.absolute() / name for name in names if not is_clutter(name)}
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
    except ply.CutShort as error:
        raise _damaged(path.name, f"is cut short: {error}") from error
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


def write_mesh(path: Path, mesh: Mesh) -> None:
    """Write a mesh in the format of its suffix."""
    import trimesh

    if len(mesh.faces):
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(path)
    else:
        trimesh.PointCloud(mesh.vertices).export(path)


def write_coloured(path: Path, mesh: Mesh, colours: np.ndarray) -> None:
    """Write a PLY file with red, green and blue bytes for each vertex. It imports no trimesh."""
    header = [
        "ply\nformat binary_little_endian 1.0",
        f"element vertex {len(mesh.vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        f"element face {len(mesh.faces)}",
        "property list uchar int vertex_indices\nend_header\n",
    ]
    vertices = np.hstack([mesh.vertices.astype("<f4", "C").view("u1"), colours.astype("u1")])
    faces = np.insert(mesh.faces.astype("<i4", "C").view("u1"), 0, 3, axis=1)
    path.write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())


def _parse(content: bytes, kind: str, name: str) -> Mesh:
    if kind == ".ply":
        return _parse_ply(content, name)
    if kind == ".off":
        return _parse_off(content, name)
    return {".obj": _parse_obj, ".stl": _parse_stl, ".xyz": _parse_xyz}[kind](content)


def _parse_ply(content: bytes, name: str) -> Mesh:
    header = ply.read_header(content)
    _limit_vertices(name, header.elements["vertex"].count)
    vertices, polygons = ply.read_body(content, header)
    return Mesh(vertices, _triangles(polygons))


def _parse_off(content: bytes, name: str) -> Mesh:
    content = re.sub(rb"#.*", b"", content).replace(b",", b".")
    counts = _OFF_COUNTS.search(content)
    if counts is None:
        raise ValueError("The counts are missing.")
    n_vertices, n_faces = int(counts[1]), int(counts[2])
    _limit_vertices(name, n_vertices)
    rows = ply.text_rows(content[counts.end() :], n_vertices + n_faces)
    polygons = []
    for row in rows[n_vertices : n_vertices + n_faces]:
        # A colour may follow the corners.
        length, *rest = row.split()
        polygons.append([int(rest[corner]) for corner in range(int(length))])
    return Mesh(np.loadtxt(rows[:n_vertices], usecols=range(3), ndmin=2), _triangles(polygons))


def _parse_obj(content: bytes) -> Mesh:
    # The format allows any white space, where trimesh wants one space after a line's keyword.
    lines = (b" ".join(line.split()) for line in content.replace(b",", b".").splitlines())
    return _parse_with_trimesh(b"\n".join(lines), ".obj")


def _parse_stl(content: bytes) -> Mesh:
    """Read a binary file, with any padding after its triangles, or else a text one."""
    room = (len(content) - _STL_HEADER_BYTES) // _STL_TRIANGLE.itemsize
    # Some programs leave the count at zero. Read as a count, text is too large for any file.
    count = int.from_bytes(content[_STL_HEADER_BYTES - 4 : _STL_HEADER_BYTES], "little") or room
    if not 0 < count <= room:
        return _parse_with_trimesh(content.replace(b",", b"."), ".stl")
    corners = np.frombuffer(content, _STL_TRIANGLE, count, _STL_HEADER_BYTES)["corners"]
    return Mesh(corners.reshape(-1, 3).astype(float), np.arange(3 * count).reshape(-1, 3))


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


def _triangles(polygons: np.ndarray | list) -> np.ndarray:
    """Cut each polygon into a fan of triangles about its first corner."""
    if isinstance(polygons, np.ndarray):
        alike = [polygons]
    else:
        lengths = sorted(set(map(len, polygons)))
        alike = [np.array([each for each in polygons if len(each) == n]) for n in lengths]
    fans = [rows[:, [0, at, at + 1]] for rows in alike for at in range(1, rows.shape[1] - 1)]
    return np.concatenate([_NO_FACES, *fans]).astype(np.intp)


def _limit_vertices(name: str, count: int) -> None:
    limits.enforce(name, count, limits.MESH_VERTICES, "vertices", "Decimate it.")


def _damaged(name: str, problem: str) -> PaleomlError:
    return PaleomlError(f"{name} {problem}. Export or copy it again.")


def _export_as() -> str:
    return f"Export scans as {', '.join(suffix[1:].upper() for suffix in MESH_SUFFIXES)} files."

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paleoml.core import limits
from paleoml.errors import PaleomlError
from paleoml.io.shapes.meshes import Mesh, find_meshes, read_mesh, write_mesh
from paleoml.studies.shape.methods.surface import read_surface

pytest.importorskip("trimesh")

# A pyramid on a 2 x 4 base, 3 high.
VERTICES = np.array([[0, 0, 0], [2, 0, 0], [2, 4, 0], [0, 4, 0], [1, 2, 3]], dtype=float)
SIDES = [[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]]
TRIANGLES = [*SIDES, [0, 3, 2], [0, 2, 1]]
WITH_QUAD = [*SIDES, [0, 3, 2, 1]]
AREA = 8 + 2 * np.hypot(2, 3) + 4 * np.hypot(1, 3)


def lines(rows, start="", end=""):
    return "".join(start + " ".join(f"{value:g}" for value in row) + end + "\n" for row in rows)


def counted(faces):
    return [[len(face), *face] for face in faces]


def ply_header(faces, layout="ascii", more=""):
    return (
        f"ply\nformat {layout} 1.0\ncomment numérisé\nelement vertex 5\n"
        f"property float x\nproperty float y\nproperty float z\n{more}"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )


def ascii_ply(faces=TRIANGLES, vertices=VERTICES):
    return ply_header(faces) + lines(vertices) + lines(counted(faces))


def binary_ply(faces, order):
    layout = "binary_little_endian" if order == "<" else "binary_big_endian"
    rows = [bytes([len(face)]) + np.array(face, f"{order}i4").tobytes() for face in faces]
    body = VERTICES.astype(f"{order}f4").tobytes() + b"".join(rows)
    return ply_header(faces, layout).encode("latin-1") + body


def off(faces):
    return f"OFF\n# a comment\n5 {len(faces)} 0\n" + lines(VERTICES) + lines(counted(faces))


def obj_faces(faces, corner="{0}"):
    return "".join("f " + " ".join(corner.format(at + 1) for at in face) + "\n" for face in faces)


OBJ_VERTICES = lines(VERTICES, "v ")
ASCII_STL = "".join(
    f"facet normal 0 0 0\nouter loop\n{lines(VERTICES[face], 'vertex ')}endloop\nendfacet\n"
    for face in TRIANGLES
).join(["solid bone\n", "endsolid bone\n"])
BINARY_STL = b"solid, as some programs start a binary file".ljust(80) + bytes([6, 0, 0, 0])
BINARY_STL += b"".join(
    bytes(12) + VERTICES[f].astype("<f4").tobytes() + bytes(2) for f in TRIANGLES
)
MATERIALS = b"element parameter 2\nproperty list uchar char name\nend_header"
SOUND = {
    "mixed.ply": binary_ply(WITH_QUAD, "<"),
    "quad-first.ply": binary_ply(WITH_QUAD[::-1], ">"),
    "newline.ply": binary_ply(TRIANGLES, "<") + b"\r\n",
    "amira.ply": binary_ply(TRIANGLES, "<").replace(b"end_header", MATERIALS) + b"\2Id\4Name",
    "binary.stl": BINARY_STL,
    "padded.stl": BINARY_STL + bytes(128),
    "uncounted.stl": BINARY_STL[:80] + bytes(4) + BINARY_STL[84:],
    "tabs.obj": (OBJ_VERTICES + obj_faces(WITH_QUAD)).replace(" ", "\t"),
    "indented.obj": (OBJ_VERTICES + obj_faces(TRIANGLES)).replace("\n", "\r\n  "),
    "coloured.off": f"COFF\n5 5 0\n{lines(VERTICES, end=' 9 9 9 9')}"
    + lines(counted(WITH_QUAD), end=" 0.5 0.5 0.5"),
    "plain.ply": ascii_ply(),
    "windows.PLY": "\ufeff" + ascii_ply().replace("\n", "\r\n") + "\r\n",
    "old-mac.ply": ascii_ply().replace("\n", "\r"),
    "latin.ply": ascii_ply().encode("latin-1"),
    "quad.ply": ascii_ply(WITH_QUAD),
    "coloured.ply": ply_header(TRIANGLES, more="property uchar red\n")
    + lines(VERTICES, end=" 200")
    + lines(counted(TRIANGLES)),
    "little.ply": binary_ply(TRIANGLES, "<"),
    "big.ply": binary_ply(TRIANGLES, ">"),
    "plain.off": off(TRIANGLES),
    "quad.off": off(WITH_QUAD),
    "plain.obj": OBJ_VERTICES + obj_faces(TRIANGLES),
    "quad.obj": OBJ_VERTICES + obj_faces(WITH_QUAD),
    "textured.obj": f"mtllib absent.mtl\n{OBJ_VERTICES}{lines([[0, 1]] * 5, 'vt ')}usemtl a\n"
    + obj_faces(SIDES, "{0}/{0}")
    + "usemtl b\n"
    + obj_faces(TRIANGLES[4:], "{0}/{0}"),
    "text.stl": ASCII_STL,
}


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", SOUND)
def test_every_way_of_saving_gives_the_same_surface(name, tmp_path):
    surface = read_surface(saved(tmp_path, name, SOUND[name]))
    assert surface.areas.sum() == pytest.approx(AREA)
    assert surface.centroid == pytest.approx([1, 2, (AREA - 8) / AREA])


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".stl", ".off"])
def test_written_meshes_are_read_back(suffix, tmp_path):
    write_mesh(tmp_path / f"a{suffix}", Mesh(VERTICES, np.array(TRIANGLES)))
    mesh = read_mesh(tmp_path / f"a{suffix}")
    assert np.array_equal(mesh.vertices[mesh.faces], VERTICES[TRIANGLES])


CLOUDS = {
    "a.xyz": lines(VERTICES / 2),
    "header.xyz": "X,Y,Z,R\n" + lines(VERTICES / 2, end=" 7").replace(" ", ","),
    "decimal-commas.xyz": "5\n" + lines(VERTICES / 2).replace(" ", ";").replace(".", ","),
    "a.obj": lines(VERTICES / 2, "v "),
    "a.ply": ascii_ply([], VERTICES / 2),
    "a.off": "OFF\n5 0 0\n" + lines(VERTICES / 2),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_clouds_have_points_and_no_faces(name, tmp_path):
    mesh = read_mesh(saved(tmp_path, name, CLOUDS[name]))
    assert np.array_equal(mesh.vertices, VERTICES / 2)
    assert mesh.faces.shape == (0, 3)


BROKEN = {
    "cut.ply": (ascii_ply()[:-16], "cut.ply is cut short: it has 9 of its 11 rows. Export or copy"),
    "cut.off": (off(TRIANGLES)[:-16], "cut.off is cut short: it has 9 of its 11 rows."),
    "cut-binary.ply": (binary_ply(TRIANGLES, "<")[:-13], "cut-binary.ply cannot be read as PLY."),
    "cut.stl": (ASCII_STL[:200], "cut.stl has no vertices, or is cut short."),
    "empty.obj": ("", "empty.obj has no vertices"),
    "words.ply": ("not a mesh", "words.ply cannot be read as PLY."),
    "nan.ply": (ascii_ply(vertices=VERTICES + np.nan), "has coordinates that are not finite"),
    "beyond.ply": (ascii_ply([[0, 1, 9]]), "has faces on vertices that do not exist"),
    "flat.ply": (ascii_ply(vertices=VERTICES * [1, 1, 0]), "flat.ply is flat."),
    "point.ply": (ascii_ply(vertices=VERTICES * 0), "point.ply has no surface"),
    "few.xyz": (lines(VERTICES), "few.xyz has no faces and only 5 distinct points."),
    "notes.txt": ("", "notes.txt is not a mesh. Export scans as PLY, OBJ, STL, OFF, XYZ files."),
    "huge.ply": (
        ascii_ply().replace("vertex 5", f"vertex {limits.MESH_VERTICES + 1}"),
        "huge.ply has 20,000,001 vertices; the limit is 20,000,000. Decimate it.",
    ),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_files_are_named_with_their_fault(name, tmp_path):
    content, message = BROKEN[name]
    with pytest.raises(PaleomlError) as refusal:
        read_surface(saved(tmp_path, name, content))
    assert message in str(refusal.value)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(
        ["plain.ply", "little.ply", "mixed.ply", "plain.off", "text.stl", "binary.stl"]
    ),
    st.floats(0, 0.98),
)
def test_a_cut_file_never_passes_for_a_smaller_mesh(tmp_path_factory, name, share):
    content = SOUND[name] if isinstance(SOUND[name], bytes) else SOUND[name].encode()
    path = saved(tmp_path_factory.mktemp("cut"), name, content[: int(share * len(content))])
    try:
        area = read_surface(path).areas.sum()
    except PaleomlError:
        return
    assert area == pytest.approx(AREA)


def test_a_folder_is_searched_below_without_hidden_files(tmp_path):
    (tmp_path / "goat").mkdir()
    for name in ("b.STL", "goat/a.ply", "._b.STL", "b.mtl"):
        (tmp_path / name).touch()
    assert list(find_meshes(tmp_path)) == ["b.STL", "goat/a.ply"]

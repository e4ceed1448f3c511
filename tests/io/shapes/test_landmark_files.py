import json
import zipfile

import numpy as np
import pytest

from paleoml.errors import PaleomlError
from paleoml.io.shapes.landmarks import in_order, read_landmarks

# Two specimens of four landmarks. The second lacks its third.
POINTS = np.array(
    [
        [[1.5, 2, 3], [4, 5.5, 6], [7, 8, 9.5], [2, 7, 1]],
        [[2.5, 2, 3], [4, 6.5, 6], [np.nan] * 3, [2, 8, 1]],
    ]
)


def rows(points, gap="NA", between=" ", end="\n"):
    cells = [[gap if np.isnan(value) else f"{value:g}" for value in row] for row in points]
    return "".join(between.join(row) + end for row in cells)


def tps(gap="NA", scale=1):
    return "".join(
        f"LM3=4\n{rows(points / scale, gap)}ID={name}\nSCALE={scale}\n"
        for name, points in zip("ab", POINTS, strict=True)
    )


def wide(headers, between=",", gap=""):
    lines = rows(POINTS.reshape(2, -1), gap, between).splitlines()
    return "\n".join(
        [between.join(["Specimen", *headers]), f"a{between}{lines[0]}", f"b{between}{lines[1]}"]
    )


FLAT = rows(POINTS.reshape(2, -1), "-7")
XYZ = [f"{axis}{number}" for number in range(1, 5) for axis in "XYZ"]
MORPHOLOGIKA = (
    "[Individuals]\n2\n[landmarks]\n4\n[dimensions]\n3\n[names]\na\nb\n[labels]\nSex Site\n"
    "[labelvalues]\nF Koobi\nM Ileret\n[groups]\nHomo habilis 1 Pan 1\n"
    f"[rawpoints]\n'#1\n{rows(POINTS[0])}\n'#2\n{rows(POINTS[1], '9999')}[wireframe]\n1 2\n"
)
SOUND = {
    "plain.tps": tps(),
    "scaled.tps": tps("-1", 0.5),
    "windows.TPS": "\ufeff" + tps("9999").lower().replace("\n", " \r\n\r\n"),
    "commas.tps": tps().replace(".", ","),
    "tps.txt": tps("?").replace(" ", "\t"),
    "listed.nts": f'" a comment\n1 2L 12 1 -7 DIM=3\na b\n{FLAT}',
    "editor.dta": f"1 2L 12 1 9999 Dim=3\n\na\nb\n\n{rows(POINTS.reshape(-1, 3), '9.999e+03')}",
    "leading.nts": "1 2B 12 1 -7 dim=3\na {}\nb {}".format(*FLAT.splitlines()),
    "morphologika.txt": MORPHOLOGIKA,
    "wide.csv": wide(XYZ),
    "semicolons.csv": wide(XYZ, ";", "NA").replace(".", ","),
    "geomorph.tsv": wide([f"{name[1]}.{name[0]}" for name in XYZ], "\t", "-9999"),
    "named.csv": wide([f"{point}_{axis} (mm)" for point in "pqrs" for axis in "xyz"]),
    "long.csv": "id,landmark,x,y,z\n"
    + "".join(
        f"{name},{at + 1},{rows(points[[at]], between=',')}"
        for name, points in zip("ab", POINTS, strict=True)
        for at in (3, 0, 1, 2)
        if not np.isnan(points[at, 0])
    ),
}


def read(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return read_landmarks(folder / name)


@pytest.mark.parametrize("name", SOUND)
def test_every_format_gives_the_same_specimens(name, tmp_path):
    found = read(tmp_path, name, SOUND[name])
    assert [each.name for each in found] == ["a", "b"]
    np.testing.assert_allclose([each.points for each in found], POINTS)


def markups(points, system="LPS", unit="mm", labels="pqrs"):
    controls = [
        {"label": label, "position": np.nan_to_num(point).tolist()}
        | {"positionStatus": "missing" if np.isnan(point[0]) else "defined"}
        for label, point in zip(labels, points, strict=True)
    ]
    own = {"type": "Fiducial", "coordinateSystem": system, "coordinateUnits": unit}
    return json.dumps({"markups": [own | {"controlPoints": controls}]})


def fcsv(points, system):
    lines = [
        f'{at},{rows([np.nan_to_num(point)], between=",", end="")},0,0,0,1,1,1,0,"F,{at}",,,'
        f"{3 if np.isnan(point[0]) else 2},0\n"
        for at, point in enumerate(points)
    ]
    return f"# Markups fiducial file version = 5.2\n# CoordinateSystem = {system}\n{''.join(lines)}"


RAS = POINTS[1] * [-1, -1, 1]
SINGLE = {
    "lps.mrk.json": markups(POINTS[1]),
    "ras.mrk.json": markups(RAS * 1000, "RAS", "um"),
    "lps.fcsv": fcsv(POINTS[1], "LPS"),
    "ras.fcsv": fcsv(RAS, 0),
    "single.nts": f'"b\n1 4 3 1 -7 dim=3\n{rows(POINTS[1], "-7")}',
    "single.csv": f"x,y,z\n{rows(POINTS[1], between=',')}",
}


@pytest.mark.parametrize("name", SINGLE)
def test_a_file_of_one_specimen_is_named_after_itself(name, tmp_path):
    [found] = read(tmp_path, name, SINGLE[name])
    assert found.name == name
    np.testing.assert_allclose(found.points, POINTS[1])


def test_labels_come_from_the_file(tmp_path):
    fields = read(tmp_path, "a.txt", MORPHOLOGIKA)[0].fields
    assert (fields["Sex"], fields["Site"], fields["group"]) == ("F", "Koobi", "Homo habilis")


def test_curves_follow_the_landmarks_and_pixels_have_no_size(tmp_path):
    record = "LM=1\n9 8\nCURVES=1\nPOINTS=3\n1 2\n3 4\n5 6\nIMAGE=a.jpg\n"
    scaled, unscaled = read(tmp_path, "a.tps", f"{record}SCALE=2\n{record}")
    assert scaled.points.tolist() == [[18, 16], [2, 4], [6, 8], [10, 12]]
    assert scaled.curves == [[1, 2, 3]]
    assert (scaled.is_scaled, unscaled.is_scaled) == (True, False)
    assert (scaled.name, unscaled.name) == ("a.jpg", "a.jpg (2)")


def test_negative_coordinates_are_not_taken_for_gaps(tmp_path):
    [found] = read(tmp_path, "a.tps", "LM=4\n-1 -1\n-0.5 0.4\n0 0\n1 -0.2\n")
    assert np.isfinite(found.points).all()


def test_columns_are_put_in_order_and_centroid_size_is_restored(tmp_path):
    [found] = read(tmp_path, "a.csv", "X1,X10,X2,Y1,Y10,Y2,Centroid Size\n-1,1,0,0,0,0,8\n")
    np.testing.assert_allclose(found.points[:, 0], np.array([-1, 0, 1]) * 8 / 2**0.5)


def test_named_landmarks_are_matched_by_name_but_numbered_ones_by_place(tmp_path):
    [named] = read(tmp_path, "a.mrk.json", markups(POINTS[1][[3, 0, 1]], labels="spq"))
    np.testing.assert_array_equal(in_order(named, list("pqrs")).points, POINTS[1])
    [numbered] = read(tmp_path, "a.mrk.json", markups(POINTS[0][:2], labels=["F-2", "F-1"]))
    assert in_order(numbered, ["F-1", "F-2"]) is numbered


def test_a_folder_and_its_zip_are_read_without_clutter(tmp_path):
    files = {"set/Pan/a.fcsv": SINGLE["lps.fcsv"], "set/Pan/._a.fcsv": "\0", "set/notes.txt": "Hi"}
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
        archive.extractall(tmp_path)
    for source in ("set", "all.zip"):
        [found] = read_landmarks(tmp_path / source)
        assert found.fields["folder"] == "Pan"


BROKEN = {
    "short.tps": (tps().replace("7 8 9.5\n", ""), "line 1: 4 points are announced and 3 follow"),
    "word.tps": (tps().replace("5.5", "5.5x"), "word.tps, line 3: '5.5x' is not a coordinate"),
    "ragged.tps": (tps().replace("4 5.5 6", "4 5.5"), "do not all have two, or all three"),
    "empty.tps": ("", "empty.tps has no line such as LM=12"),
    "either.nts": (f"1 2 12 0\n{FLAT}", "End this line with DIM=2 or DIM=3"),
    "cut.nts": (SOUND["listed.nts"][:-4], "announces 2 rows of 12 values and holds 22"),
    "cut.txt": (MORPHOLOGIKA.replace("2 8 1\n", ""), "has 21 values in [rawpoints]"),
    "cut.mrk.json": (SINGLE["lps.mrk.json"][:-9], "cannot be read as 3D Slicer's markups"),
    "no-z.csv": (wide([*XYZ[:-1], "note"]), "has X4, Y4 but no Z for landmark 4"),
    "traits.csv": ("id,length\na,3\n", "traits.csv has no landmarks"),
    "bone.ply": ("ply", "bone.ply is a mesh, not landmarks"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_files_are_named_with_their_fault(name, tmp_path):
    text, message = BROKEN[name]
    with pytest.raises(PaleomlError) as refusal:
        read(tmp_path, name, text)
    assert message in str(refusal.value)

import shutil

import numpy as np
import pytest

from paleoml.datasets.simulated import shape as simulated
from paleoml.errors import PaleomlError
from paleoml.io.shapes.meshes import Mesh, read_mesh, write_mesh
from paleoml.studies.shape import comparing, features
from paleoml.studies.shape.config import Features, Inputs
from paleoml.studies.shape.inputs import suite
from paleoml.studies.shape.inputs.data import load
from paleoml.validation.engine import run_suite

ROWS = [f"{name}.ply,{'sheep' if name < 'd' else 'goat'}" for name in "abcdef"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scans").mkdir()
    for number, name in enumerate("abcdef"):
        mesh = simulated.bone(simulated.Form(), 200, [number], [number, 1])
        write_mesh(tmp_path / "scans" / f"{name}.ply", mesh)
    return tmp_path


def collection(folder, rows=ROWS, header="file,species", **options):
    (folder / "labels.csv").write_text("\n".join([header, *rows]))
    paths = {"meshes": folder / "scans", "labels": folder / "labels.csv"}
    return load(Inputs(**paths, label="species", **options))


def findings(data):
    report = run_suite(suite.check(data))
    return [str(each) for each in report.errors], [str(each) for each in report.warnings]


def rescale(folder, names, factor):
    for name in names:
        mesh = read_mesh(folder / "scans" / f"{name}.ply")
        write_mesh(folder / "scans" / f"{name}.ply", Mesh(mesh.vertices * factor, mesh.faces))


def test_a_sound_collection_has_no_findings(folder):
    assert findings(collection(folder)) == ([], [])


def test_a_table_as_people_type_it_reads_as_a_clean_one(folder):
    clean = collection(folder).labelled
    typed = ["F.PLY; goat", "a;sheep", r"C:\bones\b.ply;Sheep ", ";", "./c.ply;sheep"]
    typed += ["scans/d.obj;GOAT", "e.ply;goat"]
    messy = collection(folder, typed, header="Reference bones\nFile name;SPECIES").labelled
    assert np.array_equal(messy[["specimen", "label"]], clean[["specimen", "label"]])


def test_a_name_that_fits_two_files_is_refused(folder):
    shutil.copy(folder / "scans/a.ply", folder / "scans/a.obj")
    with pytest.raises(PaleomlError, match=r"'a' could be any of a\.obj, a\.ply\. Write the whole"):
        collection(folder, ["a,sheep", *ROWS[1:]])


def test_a_file_in_another_subfolder_is_not_taken_for_a_missing_one(folder):
    (folder / "scans/sheep").mkdir()
    (folder / "scans/a.ply").rename(folder / "scans/sheep/a.ply")
    data = collection(folder, ["goat/a.ply,goat", r"D:\scans\Sheep\A,sheep"])
    assert data.rows["specimen"].fillna("").tolist() == ["", "sheep/a.ply"]


def test_faults_in_the_table_are_named_by_row(folder):
    errors, warnings = findings(collection(folder, [*ROWS, "lost.ply,goat", "A,sheep", ",goat"]))
    assert errors == [
        "labels.csv: row 10: file is empty. Write the specimen's file or id.",
        "labels.csv: row 8: file is 'lost.ply', which is not in scans. "
        "Correct the name, add the file, or remove the row.",
        "labels.csv: rows 2, 9: specimen is 'a.ply', which is listed more than once. "
        "Keep one row for each.",
    ]
    assert warnings == []


def test_unlabelled_meshes_are_left_out_with_a_warning(folder):
    data = collection(folder, [*ROWS[:4], "e.ply,Indet."])
    errors, warnings = findings(data)
    assert [path.stem for path in data.paths] == list("abcd")
    assert errors == [
        "labels.csv: two classes of species need at least 3 specimens each (sheep: 3, goat: 1). "
        "Add specimens, or merge classes."
    ]
    assert warnings == [
        "labels.csv: row 6: label is empty or unknown. Fill it in, or the specimen is left out.",
        "scans: no row of labels.csv names f.ply. Add rows for them, or they are left out.",
    ]


@pytest.mark.parametrize(
    ("header", "values", "units"),
    [
        ("Individual no.", "A1 A1 A2 B1 B1 B2", [0, 0, 1, 2, 2, 3]),
        ("animal", "1 2 3 1 1 2", [0, 1, 2, 3, 3, 4]),
        ("side", "l l r l l r", [0, 1, 2, 3, 4, 5]),
    ],
)
def test_individuals_are_kept_together_unasked(folder, header, values, units):
    rows = [f"{row},{value}" for row, value in zip(ROWS, values.split(), strict=True)]
    assert collection(folder, rows, f"file,species,{header}").units.tolist() == units


def test_a_broken_mesh_is_named(folder):
    (folder / "scans/b.ply").write_bytes((folder / "scans/b.ply").read_bytes()[:900])
    assert findings(collection(folder))[0] == [
        "scans: b.ply cannot be read as PLY. Export or copy it again. "
        "Or remove its row from the labels."
    ]


@pytest.mark.parametrize(
    ("names", "factor", "named"),
    [("b", 0.001, "mesh b.ply:"), ("e", 10, "mesh e.ply:"), ("def", 25.4, "d.ply, e.ply, f.ply:")],
)
def test_other_units_are_an_error_unless_accepted(folder, names, factor, named):
    rescale(folder, names, factor)
    [error], _ = findings(collection(folder))
    assert named in error
    assert "points to other units" in error
    assert findings(collection(folder, mixed_sizes=True)) == ([], [error])


def test_a_copy_is_found_in_another_pose_and_format(folder):
    copy = simulated.posed(read_mesh(folder / "scans/a.ply"), np.random.default_rng(0))
    write_mesh(folder / "scans/g.stl", copy)
    errors, [warning] = findings(collection(folder, [*ROWS, "g.stl,sheep"]))
    assert not errors
    assert warning.startswith("scans: a.ply, g.stl are duplicates of one scan.")
    assert findings(collection(folder, [*ROWS, "g.stl,goat"]))[0] == [
        "scans: a.ply, g.stl are duplicates of one scan, with different labels (sheep, goat). "
        "Keep the right one."
    ]


class TestCache:
    @pytest.fixture
    def work(self, monkeypatch):
        """Counts the meshes described and the pairs compared."""
        counts = {"meshes": 0, "pairs": 0, "most_pairs": np.inf}
        describe, solve = features.describe, comparing.diagram_distances

        def counted_describe(path, features):
            counts["meshes"] += 1
            return describe(path, features)

        def counted_solve(one, other):
            if counts["pairs"] >= counts["most_pairs"]:
                raise KeyboardInterrupt
            counts["pairs"] += 1
            return solve(one, other)

        monkeypatch.setattr(features, "describe", counted_describe)
        monkeypatch.setattr(comparing, "diagram_distances", counted_solve)
        monkeypatch.setattr(features, "_place", lambda *_: (None, None, None))
        monkeypatch.setattr(comparing, "_TILE_SIDE", 4)
        return counts

    def distances(self, folder, rows, cache="cache", exact=False):
        settings = Features(points=100, fragments=0, exact_distances=exact)
        return features.compute(collection(folder, rows), settings, folder / cache).distances

    @pytest.mark.parametrize("exact", [False, True])
    def test_a_new_specimen_costs_one_mesh(self, folder, work, exact):
        self.distances(folder, ROWS[:2] + ROWS[3:], exact=exact)
        work.update(meshes=0, pairs=0)
        grown = self.distances(folder, ROWS, exact=exact)
        assert (work["meshes"], work["pairs"]) == (1, 5 if exact else 0)
        assert np.array_equal(grown, self.distances(folder, ROWS, "fresh", exact))

    def test_an_interrupted_run_resumes(self, folder, work):
        work["most_pairs"] = 6
        with pytest.raises(KeyboardInterrupt):
            self.distances(folder, ROWS, exact=True)
        work["most_pairs"] = np.inf
        exact = self.distances(folder, ROWS, exact=True)
        assert (work["meshes"], work["pairs"]) == (6, 15)
        assert self.distances(folder, ROWS) == pytest.approx(exact, rel=0.1)

    def test_a_renamed_file_is_known_and_a_damaged_entry_is_made_again(self, folder, work):
        before = self.distances(folder, ROWS[:3])
        (folder / "scans/c.ply").rename(folder / "scans/z.ply")
        for pattern in ("*/meshes/*/arrays.npz", "*/collections/*/arrays.npz"):
            next((folder / "cache").glob(pattern)).write_bytes(b"PK\x03\x04")
        assert np.array_equal(self.distances(folder, [*ROWS[:2], "z.ply,sheep"]), before)
        assert work["meshes"] == 4

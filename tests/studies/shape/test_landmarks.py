import subprocess
import sys
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.spatial import procrustes
from scipy.stats import ortho_group
from sklearn.covariance import ledoit_wolf

import paleoml
from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.studies.shape import train as workflow
from paleoml.studies.shape.config import Inputs, Settings
from paleoml.studies.shape.inputs import suite
from paleoml.studies.shape.inputs.data import load
from paleoml.studies.shape.methods.discriminants import ShapeDiscriminant
from paleoml.studies.shape.methods.procrustes import ProcrustesAlignment, thin_plate_spline
from paleoml.studies.shape.methods.screening import LandmarkScreen
from paleoml.validation.rules import Finding

PLAN = np.random.default_rng(0).normal(0, 10, (12, 3))
FORMS = {
    name: PLAN + np.random.default_rng(at).normal(0, 0.8, (12, 3))
    for at, name in enumerate("abcd", 1)
}


def specimens(classes, seed=0):
    random = np.random.default_rng(seed)
    varied = [FORMS[name] + random.normal(0, 0.3, PLAN.shape) for name in classes]
    return np.array(varied) * random.lognormal(0, 0.05, (len(classes), 1, 1))


def moved(points, seed=0):
    random = np.random.default_rng(seed)
    turns = [ortho_group.rvs(points.shape[2], random_state=random) for _ in points]
    return points @ turns + random.normal(0, 100, (len(points), 1, points.shape[2]))


def table(points, **columns):
    names = [
        f"{axis}{at + 1}" for at in range(points.shape[1]) for axis in "XYZ"[: points.shape[2]]
    ]
    frame = pd.DataFrame(points.reshape(len(points), -1), columns=names)
    return frame.assign(id=[f"s{at:03}" for at in range(len(points))], **columns)


def collection(folder, frame, **options):
    frame.to_csv(folder / "points.csv", index=False)
    return load(Inputs(landmarks=folder / "points.csv", label="species", **options))


def trained(folder, frame, **settings):
    return workflow.train(collection(folder, frame), Settings(**{"splits": 5} | settings))


@pytest.fixture(autouse=True)
def few_damaged_copies(monkeypatch):
    monkeypatch.setattr(workflow, "_DAMAGED_COPIES", 10)


CLASSES = list("abc") * 20


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("landmarks")
    with chdir(folder):
        return paleoml.train(
            "shape",
            landmarks=table(moved(specimens(CLASSES)), species=CLASSES),
            label="species",
            out=folder / "bundle",
            settings={"splits": 15},
            jobs=1,
            track=False,
        )


class TestProcrustes:
    def test_two_specimens_are_as_far_apart_as_scipy_finds(self):
        points = moved(specimens("ab"))
        one, other = ProcrustesAlignment(3, size=False).fit_transform(points.reshape(2, -1))
        assert np.sum((one - other) ** 2) == pytest.approx(procrustes(*points)[2], rel=0.01)

    @pytest.mark.parametrize("n_dimensions", [2, 3])
    def test_the_spline_is_scipys(self, n_dimensions):
        sources, targets, points = np.random.default_rng(0).normal(size=(3, 9, n_dimensions))
        kernel = "thin_plate_spline" if n_dimensions == 2 else "linear"
        expected = RBFInterpolator(sources, targets, kernel=kernel, degree=1)(points)
        np.testing.assert_allclose(thin_plate_spline(sources, targets, points), expected, atol=1e-8)

    def test_missing_landmarks_are_estimated_though_no_specimen_is_complete(self):
        points = moved(specimens("a" * 12))
        broken = points.copy()
        broken[range(12), range(12)] = np.nan
        alignment = ProcrustesAlignment(3).fit(broken.reshape(12, -1))
        (found, sizes), (true, true_sizes) = (
            alignment.align(p.reshape(12, -1)) for p in (broken, points)
        )
        assert np.abs(found - true).mean() < 0.002
        assert sizes == pytest.approx(true_sizes, rel=0.02)

    def test_sliding_removes_where_points_were_put_along_a_curve(self):
        angles = np.linspace(0, np.pi, 15) + np.random.default_rng(0).normal(0, 0.04, (20, 15))
        angles[:, [0, -1]] = 0, np.pi
        X = moved(np.dstack([2 * np.cos(angles), np.sin(angles)])).reshape(20, -1)
        fixed, slid = (
            ProcrustesAlignment(curves=c, size=False).fit_transform(X) for c in ([], [range(15)])
        )
        assert slid.std(axis=0).sum() < 0.15 * fixed.std(axis=0).sum()

    def test_sliding_on_a_surface_keeps_its_height(self):
        random, heights = np.random.default_rng(0), np.repeat([0.2, 0.5], 8)[:, None]
        grid = np.mgrid[-1:1:6j, -1.5:1.5:7j].reshape(2, -1).T
        inner = np.flatnonzero((np.abs(grid) < [1, 1.5]).all(axis=1))
        places = np.repeat(grid[None], 16, axis=0)
        places[:, inner] += random.normal(0, 0.05, (16, len(inner), 2))
        X = np.dstack([places, -heights * (places**2).sum(axis=2) / 2]).reshape(16, -1)
        fixed, slid = (
            ProcrustesAlignment(3, surface=s, size=False).fit_transform(X) for s in ([], inner)
        )
        assert slid[:8].std(axis=0).sum() < 0.3 * fixed[:8].std(axis=0).sum()
        gaps = [
            np.linalg.norm(each[:8].mean(axis=0) - each[8:].mean(axis=0)) for each in (fixed, slid)
        ]
        assert gaps[1] > 0.8 * gaps[0]


class TestDiscriminant:
    @pytest.mark.parametrize("n_features", [4, 60])
    def test_distances_are_those_of_ledoit_and_wolfs_covariance(self, n_features):
        random, y = np.random.default_rng(0), np.arange(30) % 3
        X = random.normal(size=(30, n_features)) * random.lognormal(size=n_features)
        model = ShapeDiscriminant().fit(X, y)
        covariance, share = ledoit_wolf(X - model.means_[y], assume_centered=True)
        gaps = X[0] - model.means_
        expected = np.sum(
            gaps * np.linalg.solve(covariance * 30 / 27 / (1 - share), gaps.T).T, axis=1
        )
        assert model.mahalanobis(X[:1])[0] == pytest.approx(expected, rel=1e-6)

    def test_the_usual_distance_is_that_of_specimens_left_out(self):
        X, y = np.random.default_rng(0).normal(size=(45, 80)), np.arange(45) % 3
        left_out = [
            ShapeDiscriminant(1)
            .fit(np.delete(X, at, 0), np.delete(y, at))
            .mahalanobis(X[[at]])[0, y[at]]
            for at in range(45)
        ]
        assert ShapeDiscriminant(1).fit(X, y).usual_ == pytest.approx(np.median(left_out), rel=0.06)


def test_swapped_and_misplaced_landmarks_are_named_and_sound_ones_are_not():
    points = specimens(CLASSES)
    points[0, [2, 7]] = points[0, [7, 2]]
    points[1, 4] += [12, 0, 5]
    faults = LandmarkScreen.fit(moved(points)).faults(moved(points), np.arange(1, 13))
    assert faults[:2] == ["landmarks 3 and 8 look swapped", "landmark 5 looks misplaced"]
    assert not any(faults[2:])


def test_planted_species_are_ok_and_an_unseen_one_is_unknown(bundle):
    answers = bundle.predict(table(moved(specimens("abc" * 10 + "d" * 5, seed=1)))).table
    known, unseen = answers[:30], answers[30:]
    assert known["prediction"].tolist() == list("abc" * 10)
    assert (known["status"] == "ok").mean() > 0.8
    assert (unseen["status"] == "unknown").all()
    assert unseen["confidence"].isna().all()
    assert 0.3 < known["typicality"].str[2:].astype(float).mean() < 0.75
    assert bundle.metrics["ok_right"] >= 0.95


def test_no_answer_changes_when_a_specimen_is_moved_turned_or_mirrored(bundle):
    points = specimens("abcdab", seed=2)
    points[4:, :4] = np.nan
    one, other = (bundle.predict(table(moved(points, seed))).table for seed in (1, 2))
    pd.testing.assert_frame_equal(one, other)
    assert one["preserved"].tolist() == [1, 1, 1, 1, 0.67, 0.67]
    assert one["prediction"][4:].tolist() == ["a", "b"]


def test_faults_in_new_specimens_are_never_ok(bundle):
    points = specimens("aaaa", seed=3)
    points[0, [0, 5]] = points[0, [5, 0]]
    points[1] /= 10
    points[2, 2:] = np.nan
    answers = bundle.predict(table(points)).table
    assert answers["status"].tolist() == ["unknown", "unknown", "unknown", "ok"]
    for reason, words in zip(
        answers["reason"], ["1 and 6 look swapped", "units", "too little"], strict=False
    ):
        assert words in reason


def test_a_specimen_without_a_scale_goes_by_shape(bundle, tmp_path):
    [points] = specimens("b", seed=4)
    rows = "".join(f"{x} {y} {z}\n" for x, y, z in 50 * points)
    (tmp_path / "new.tps").write_text(
        f"LM3=12\n{rows}ID=x\nSCALE=0.02\nLM3=12\n{rows}ID=y\nLM3=1\n1 2 3\n"
    )
    answers = bundle.predict(tmp_path / "new.tps").table
    assert answers["prediction"].tolist() == ["b", "b", ""]
    assert answers["status"].tolist() == ["ok", "ok", "unknown"]
    assert "has 1 landmarks in 3 dimensions, not 12 in 3" in answers["reason"][2]


def test_rows_that_disagree_with_their_individual_are_shown(bundle):
    frame = table(specimens("aabcc", seed=5), Jaw=["J1", "j1", "J1", "J2", ""])
    answers = bundle.predict(frame, group="jaw").table
    assert answers["id"].tolist() == ["J1", "J2", "s004"]
    assert answers["prediction"].tolist() == ["a", "c", "c"]
    assert answers["disagreeing"].tolist() == ["s002 (b)", "", ""]


def test_evaluation_takes_the_truth_from_the_file(bundle, tmp_path):
    points = np.concatenate([moved(specimens(CLASSES))[:2], specimens("cd", seed=6)])
    evaluation = bundle.evaluate(table(moved(points), species=list("abcd")))
    assert evaluation.n_in_training == 2
    assert evaluation.mistakes["truth"].tolist() == ["d"]


def test_the_page_of_answers_shows_the_evidence(bundle, tmp_path):
    bundle.predict(table(specimens("a", seed=7)), out=tmp_path / "answers.html")
    assert "among the references" in (tmp_path / "answers.html").read_text(encoding="utf-8")


def test_landmarks_need_none_of_the_mesh_libraries(tmp_path):
    table(specimens("ab" * 4), species=list("ab" * 4)).to_csv(tmp_path / "a.csv", index=False)
    script = (
        "import sys\n"
        "from paleoml.studies.shape import config, evaluate, train\n"
        "from paleoml.studies.shape.inputs import data, suite\n"
        "from paleoml.studies.shape.outputs import figures, reasons\n"
        "found = data.load(config.Inputs(landmarks='a.csv', label='species'))\n"
        "train.train(found, config.Settings(splits=2))\n"
        "assert not {'gudhi', 'ot', 'trimesh'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_where_a_specimen_lay_in_the_scanner_is_not_learned(tmp_path):
    points = specimens("a" * 40) + 100 * (np.arange(40) % 2)[:, None, None]
    result = trained(tmp_path, table(points, species=list("xy" * 20)))
    assert np.mean(result.scores[0].folds) < 0.7
    assert not result.guessing.beaten


def test_size_tells_species_apart_unless_it_is_left_out(tmp_path):
    points = specimens("a" * 30) * (1 + 0.4 * (np.arange(30) % 2))[:, None, None]
    frame = table(points, species=list("xy" * 15))
    assert np.mean(trained(tmp_path, frame).scores[0].folds) > 0.95
    assert np.mean(trained(tmp_path, frame, use_size=False).scores[0].folds) < 0.75


def test_the_account_says_what_was_left_out(tmp_path):
    points = specimens("ab" * 4)
    points[:6, 11] = points[0, :8] = points[1, 0] = np.nan
    with account.reading() as lines:
        data = collection(tmp_path, table(points, species=list("ab" * 4)), curve=["1-4,12"])
    assert data.scheme.curves == [[0, 1, 2, 3]]
    assert len(data.labelled) == 7
    for words in ("left out landmark 12", "left out s000", "1 missing landmarks", "2 slide"):
        assert words in " ".join(lines)


def test_validation_names_swaps_and_copies(tmp_path):
    points = specimens(CLASSES)
    points[0, [2, 7]], points[4] = points[0, [7, 2]], points[1]
    data = collection(tmp_path, table(moved(points), species=CLASSES))
    assert [each.problem for each in suite.check(data) if isinstance(each, Finding)] == [
        "s001, s004 are duplicates of one specimen.",
        "some landmarks look wrong: s000 (landmarks 3 and 8 look swapped).",
    ]


def test_labels_are_matched_by_id_or_by_image(tmp_path):
    records = [f"LM=3\n0 0\n5 0\n2 {n}\nIMAGE=C:\\pics\\shell {n}.JPG\nID={n}\n" for n in (7, 8)]
    (tmp_path / "a.tps").write_text("".join(records))
    for text in ("id,species\n8,b\n7,a", "file,species\nShell 8,b\nshell 7.jpg,a"):
        (tmp_path / "labels.csv").write_text(text)
        data = load(
            Inputs(landmarks=tmp_path / "a.tps", labels=tmp_path / "labels.csv", label="species")
        )
        assert data.labelled[["specimen", "label"]].to_numpy().tolist() == [["7", "a"], ["8", "b"]]
    assert not data.scheme.is_sized


def test_a_method_for_meshes_is_refused(tmp_path):
    with pytest.raises(PaleomlError, match="tda-mkl is not a method for this kind of input"):
        trained(tmp_path, table(specimens("ab" * 4), species=list("ab" * 4)), method="tda-mkl")


def test_the_turtle_shells_reach_their_figures(published):
    path = published("turtle-shells") / "plastra.csv"
    data = load(Inputs(landmarks=path, label="species"))
    assert (len(data.labelled), data.labelled["label"].nunique()) == (992, 8)
    result = workflow.train(data, Settings(splits=5))
    auto, baseline = (np.mean(score.folds) for score in result.scores[:2])
    assert auto >= baseline > 0.97
    assert result.metrics["ok_right"] >= 0.95

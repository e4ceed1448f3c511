import shutil
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import paleoml
from paleoml.bundle import storage
from paleoml.core import parallel
from paleoml.datasets.fetching import download
from paleoml.datasets.simulated import shape as simulated
from paleoml.errors import PaleomlError
from paleoml.io.shapes.meshes import Mesh, read_mesh, write_mesh
from paleoml.studies.shape import features
from paleoml.studies.shape import predict as prediction
from paleoml.studies.shape import train as workflow
from paleoml.studies.shape.config import Features, Inputs, PredictOptions, Settings
from paleoml.studies.shape.inputs.data import load
from paleoml.studies.shape.inputs.duplicates import copy_sets, fingerprint
from paleoml.studies.shape.methods.marginal_likelihood import EvidenceMKL
from paleoml.studies.shape.methods.surface import read_surface
from paleoml.studies.shape.methods.variational import VariationalMKL
from paleoml.studies.shape.outputs.places import KIND_RGB

QUICK = {"tda_mkl": {"penalty": [0.01]}, "shape_mkl": {"width": [4]}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shape")
    simulated.write(folder, vertices=1000)
    return folder


@pytest.fixture(scope="module")
def inputs(folder):
    files = {"meshes": folder / "meshes", "labels": folder / "labels.csv"}
    return files | {"label": "species"}


@pytest.fixture(scope="module")
def bundle(folder, inputs):
    options = {
        "settings": {"splits": 10, "features.points": 300, "features.fragments": 40},
        "jobs": 1,
        "track": False,
    }
    with chdir(folder):
        return paleoml.train("shape", out=folder / "bundle", **options, **inputs)


@pytest.fixture(scope="module")
def collected(folder, inputs, bundle):
    data = load(Inputs(**inputs))
    return data, features.compute(
        data, Features(points=300, fragments=40), folder / ".paleoml/cache/shape"
    )


def trained(data, comparison, **settings):
    return workflow.train(data, Settings(**{"splits": 5, "grid": QUICK} | settings), comparison)


def means(result):
    return {score.method: np.mean(score.folds) for score in result.scores}


def answers(model, source):
    return prediction.predict(model, source, PredictOptions()).table.set_index("id")


def test_the_planted_species_are_recovered(bundle):
    scores = {score.method: score.mean for score in bundle.manifest.scores}
    assert scores["auto"] > 0.9
    assert scores["auto"] > scores["size"] + 0.15
    assert scores["tda-mkl"] > scores["commonest-class"] + 0.3
    assert {"best-kernel", "average"} < set(scores)
    assert bundle.metrics["candidate_coverage"] >= 0.85
    assert bundle.metrics["unknown_rate_withheld_classes"] > 0.4
    assert bundle.metrics["unknown_rate_known_classes"] < 0.15


def test_the_widest_loop_is_the_planted_canal(bundle):
    places = bundle.table("places").merge(bundle.table("specimens"), on="file")
    widest = places[places["kind"] == "loop"].groupby(["class", "file"])["death_radius"].max()
    for name, radius in widest.groupby("class").median().items():
        form = simulated.SPECIES[name]
        assert radius == pytest.approx(form.canal_radius_mm * form.size, rel=0.15)


def test_the_marked_mesh_is_red_around_the_canal_and_not_on_the_spine(bundle):
    import trimesh

    marked = sorted((bundle.folder / "marked").iterdir())
    assert len(marked) == len(simulated.SPECIES)
    mesh = trimesh.load_mesh(marked[0], process=False)
    is_red = (mesh.visual.vertex_colors[:, :3] == KIND_RGB["loop"]).all(axis=1)
    reach = np.linalg.norm(mesh.vertices - mesh.centroid, axis=1)
    assert is_red[reach.argmin()]
    assert not is_red[reach.argmax()]


def test_new_bones_are_identified_from_the_bundle_alone(bundle, folder, tmp_path):
    shutil.copytree(bundle.folder, tmp_path / "bundle")
    (folder / "meshes").rename(folder / "away")
    try:
        table = paleoml.predict(tmp_path / "bundle", folder / "new").table
    finally:
        (folder / "away").rename(folder / "meshes")
    assert list(table) == list(bundle.manifest.prediction_columns)
    known = table.set_index("id").loc[[f"{name}.ply" for name in simulated.SPECIES]]
    assert known["prediction"].tolist() == list(simulated.SPECIES)
    assert all(f"({row.prediction})" in row.nearest for row in known.itertuples())
    assert (known["preserved"] == 1).all()
    assert table.set_index("id").at["stranger.ply", "status"] == "unknown"


@pytest.mark.parametrize(
    ("method", "classifier"), [("shape-mkl", EvidenceMKL), ("tda-mkl", VariationalMKL)]
)
def test_the_answer_survives_saving_posing_and_remeshing(collected, method, classifier, tmp_path):
    result = trained(*collected, method=method, splits=3)
    assert result.method == method
    assert isinstance(result.model.examiner.classifier, classifier)
    storage.save(result.model, tmp_path / "model")
    form, random = simulated.SPECIES["large"], np.random.default_rng(0)
    mesh = simulated.bone(form, 2000, [7], [8])
    write_mesh(tmp_path / "a.obj", mesh)
    write_mesh(tmp_path / "posed.obj", simulated.posed(Mesh(-mesh.vertices, mesh.faces), random))
    write_mesh(tmp_path / "remeshed.stl", simulated.bone(form, 9000, [7], [8]))
    table = answers(storage.load(tmp_path / "model"), tmp_path)
    assert (table["prediction"] == "large").all()
    assert table.loc["posed.obj"].equals(table.loc["a.obj"])


def test_other_units_and_broken_files_are_unknown_with_the_reason(bundle, folder, tmp_path):
    mesh = read_mesh(folder / "new/common.ply")
    write_mesh(tmp_path / "metres.ply", Mesh(mesh.vertices / 1000, mesh.faces))
    (tmp_path / "broken.ply").write_text("ply")
    table = answers(bundle.model, tmp_path)
    assert table["status"].to_dict() == {"broken.ply": "unknown", "metres.ply": "unknown"}
    assert "cannot be read as PLY" in table.at["broken.ply", "reason"]
    assert "times the usual size, so check its units" in table.at["metres.ply", "reason"]
    with pytest.raises(PaleomlError, match=r"broken\.ply cannot be read"):
        answers(bundle.model, tmp_path / "broken.ply")


def relabelled(data, labels, **columns):
    return replace(data, rows=data.rows.assign(label=labels, **columns))


def test_shuffled_labels_score_at_chance_unless_individuals_leak(collected):
    data, comparison = collected
    grouped, leaky = [], []
    for seed in range(2):
        labels = np.random.default_rng(seed).permutation(data.rows["label"][::2]).repeat(2)
        result = trained(relabelled(data, labels), comparison)
        assert not result.guessing.beaten
        grouped.append(means(result)["auto"])
        result = trained(replace(relabelled(data, labels, group=None), group=""), comparison)
        leaky.append(means(result)["auto"])
    assert np.mean(grouped) < 0.4
    assert np.mean(leaky) > 0.6
    assert "Without a near copy in training, accuracy is" in result.summary.caveat


def some_of(comparison, rows):
    space = comparison.space
    return replace(
        comparison,
        specimens=[comparison.specimens[at] for at in rows],
        distances=comparison.distances[:, rows][:, :, rows],
        space=replace(space, shapes=space.shapes[rows], log_sizes=space.log_sizes[rows]),
        fragments=features.Fragments(np.empty(0, int), [], np.empty(0)),
    )


def test_copies_of_a_scan_never_straddle_a_split(collected):
    data, comparison = collected
    ungrouped = relabelled(data, data.rows["label"], group=None)
    folds = trained(ungrouped, some_of(comparison, np.arange(40) // 2 * 2), splits=2).fold_table
    tested = folds[folds["role"] == "test"]
    pairs = (tested["id"].str[5:9].astype(int) - 1) // 2
    assert set(pairs.groupby([tested["fold"], pairs]).size()) == {2}


def test_three_per_class_and_a_lone_specimen_are_enough(collected):
    data, comparison = collected
    kept = np.array([0, 2, 4, 8, 10, 16, 18])
    result = trained(replace(data, rows=data.rows.iloc[kept]), some_of(comparison, kept))
    assert result.model.classes == ["common", "large", "spined"]
    assert result.notes == ["Learned but not scored, having one specimen or group each: spined."]


def test_only_specimens_that_were_ever_wrong_are_listed_as_misidentified(collected):
    data, comparison = collected
    labels = data.rows["label"].mask(data.rows["group"] == "individual-002", "spined")
    tables = trained(relabelled(data, labels), comparison, splits=15, method="shape-mkl").tables
    assert {"bone-0003.ply", "bone-0004.ply"} <= set(tables["misidentified"]["file"][:4])
    assert (tables["misidentified"]["share_right"] < 1).all()


@pytest.fixture(scope="module")
def fragments(tmp_path_factory):
    """Three fifths of two new bones of each species, as open meshes in any pose."""
    folder, random = tmp_path_factory.mktemp("fragments"), np.random.default_rng(0)
    for number, (name, form) in enumerate(simulated.SPECIES.items()):
        (folder / name).mkdir()
        for side, normal in (("a", [-1, 0.3, 0]), ("b", [-1, -0.5, 0.2])):
            mesh = simulated.bone(form, 2000, [50, number], [51, number])
            heights = mesh.vertices[mesh.faces].mean(axis=1) @ normal
            kept = Mesh(mesh.vertices, mesh.faces[heights < np.quantile(heights, 0.6)])
            write_mesh(folder / name / f"{side}.stl", simulated.posed(kept, random))
    return folder


def test_fragments_are_noticed_and_named(bundle, fragments):
    table = answers(bundle.model, fragments)
    assert table["preserved"].between(0.55, 0.8).all()
    assert (table["prediction"] == table.index.str.split("/").str[0]).sum() >= 7


def test_an_individual_gets_one_answer(bundle, fragments):
    table = paleoml.predict(bundle.folder, fragments, group="folder").table
    assert table["id"].tolist() == table["prediction"].tolist() == list(simulated.SPECIES)
    assert (table["specimens"] == 2).all()


def test_why_colours_the_place_that_differs(bundle, tmp_path):
    import trimesh

    mesh = simulated.bone(simulated.Form(), 3000, [60], [61])
    tip = mesh.vertices[mesh.vertices[:, 2].argmax()]
    nearness = np.exp(-np.sum((mesh.vertices - tip) ** 2, axis=1) / 12)
    (tmp_path / "scans").mkdir()
    for name, height in (("dent", -0.5), ("bump", 0.5)):
        vertices = mesh.vertices + np.outer(nearness, [0, 0, height])
        write_mesh(tmp_path / f"scans/{name}.ply", Mesh(vertices, mesh.faces))
    paleoml.predict(bundle.folder, tmp_path / "scans", why=str(tmp_path / "why"))
    assert (tmp_path / "why/bump.ply-why.svg").is_file()
    dent, bump = (
        trimesh.load_mesh(path, process=False).visual.vertex_colors[:, :3] @ [1.0, 0, -1]
        for path in (tmp_path / "why/dent.ply-why.ply", tmp_path / "why/bump.ply-why.ply")
    )
    elsewhere = np.median(np.abs(bump - dent)[nearness < 0.01])
    assert (bump - dent)[nearness > 0.7].mean() > 3 * elsewhere > 0


def test_evaluation_knows_a_training_scan_under_another_name(bundle, folder, tmp_path):
    scans = shutil.copytree(folder / "new", tmp_path / "scans")
    old = simulated.posed(read_mesh(folder / "meshes/bone-0001.ply"), np.random.default_rng(0))
    write_mesh(scans / "old.stl", old)
    names = [*simulated.SPECIES, "stranger"]
    truth = pd.DataFrame({"file": [*names, "old"], "Species": [*names, "Common"]})
    evaluation = bundle.evaluate(scans, truth=truth)
    assert evaluation.table["id"][evaluation.table["in_training"]].tolist() == ["old.stl"]
    assert evaluation.mistakes["id"].tolist() == ["stranger.ply"]
    assert evaluation.measures["accuracy"].value == pytest.approx(5 / 6)


def test_a_scan_unlike_all_others_is_named(collected):
    data, comparison = collected
    distances = comparison.distances.copy()
    distances[:, 5] *= 5
    distances[:, :, 5] *= 5
    [note] = trained(data, replace(comparison, distances=distances), splits=2).notes
    assert note.startswith("Unlike every other specimen: bone-0006.ply.")


def test_size_can_be_ignored(collected, folder, tmp_path):
    model = trained(*collected, splits=2, kernels=["outline", "proportions"]).model
    mesh = read_mesh(folder / "new/spined.ply")
    write_mesh(tmp_path / "a.obj", mesh)
    write_mesh(tmp_path / "b.obj", Mesh(mesh.vertices * 1024, mesh.faces))
    table = answers(model, tmp_path)
    assert table.at["b.obj", "prediction"] == "spined"
    assert table.loc["b.obj"].equals(table.loc["a.obj"])


def test_results_do_not_depend_on_the_number_of_workers(collected):
    alone = trained(*collected, splits=6, method="shape-mkl")
    with parallel.workers(2):
        shared = trained(*collected, splits=6, method="shape-mkl")
    assert shared.trials == alone.trials
    assert shared.metrics == alone.metrics


def test_marking_an_absent_file_is_refused(collected):
    with pytest.raises(
        PaleomlError, match=r"marked names tibia\.ply, which is not a labelled mesh"
    ):
        trained(*collected, marked=["tibia.ply"])


def test_no_two_finch_skulls_are_taken_for_copies(published):
    paths = list((published("finch-skulls") / "meshes").iterdir())
    sets = copy_sets([fingerprint(read_surface(path)) for path in paths])
    assert len(download("finch-skulls")) == len(set(sets)) == 68


def test_the_finch_skulls_reach_their_figures(published, tmp_path):
    folder = published("finch-skulls")
    counts = pd.read_csv(folder / "labels.csv")["genus"].value_counts().to_dict()
    assert counts == {"Geospiza": 29, "Loxigilla": 14, "Tiaris": 14, "Camarhynchus": 11}
    data = load(Inputs(meshes=folder / "meshes", labels=folder / "labels.csv", label="genus"))
    # Fewer points than the default keep this quick. Only the topological kernels use them.
    comparison = features.compute(data, Features(points=600, fragments=136), tmp_path)
    result = workflow.train(data, Settings(), comparison)
    scores, metrics = means(result), result.metrics
    assert metrics["ok_share"] > 0.6
    assert metrics["ok_right"] >= 0.95
    assert metrics["accuracy_most_preserved"] > 0.85
    assert metrics["accuracy_half_preserved"] > 0.8
    assert scores["auto"] > 0.88
    assert 0.55 < scores["tda-mkl"] < 0.75
    assert scores["size"] == pytest.approx(0.55, abs=0.06)
    assert scores["commonest-class"] == pytest.approx(0.43, abs=0.01)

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
from paleoml.studies.shape.methods.surface import read_surface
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
    return files | {"label": "species", "group": "individual"}


@pytest.fixture(scope="module")
def bundle(folder, inputs):
    options = {"settings": {"splits": 10, "features.points": 300}, "jobs": 1, "track": False}
    with chdir(folder):
        return paleoml.train("shape", out=folder / "bundle", **options, **inputs)


@pytest.fixture(scope="module")
def collected(folder, inputs, bundle):
    data = load(Inputs(**inputs))
    return data, features.compute(data, Features(points=300), folder / ".paleoml/cache/shape")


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
    assert (known["status"] == "ok").sum() >= 3
    assert table.set_index("id").at["stranger.ply", "status"] == "unknown"


@pytest.mark.parametrize("method", ["auto", "tda-mkl"])
def test_the_answer_survives_saving_posing_and_remeshing(collected, method, tmp_path):
    result = trained(*collected, method=method, splits=3)
    assert method in ("auto", result.method)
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
    for seed in range(3):
        labels = np.random.default_rng(seed).permutation(data.rows["label"][::2]).repeat(2)
        grouped.append(means(trained(relabelled(data, labels), comparison))["auto"])
        leaky.append(means(trained(relabelled(data, labels, group=None), comparison))["auto"])
    assert np.mean(grouped) < 0.4
    assert np.mean(leaky) > 0.6


def test_copies_of_a_scan_never_straddle_a_split(collected):
    data, comparison = collected
    twice = np.arange(40) // 2 * 2
    copies = replace(
        comparison,
        specimens=[comparison.specimens[at] for at in twice],
        distances=comparison.distances[:, twice][:, :, twice],
    )
    ungrouped = relabelled(data, data.rows["label"], group=None)
    assert trained(ungrouped, copies, splits=2).folds == trained(*collected, splits=2).folds


def test_three_per_class_and_a_lone_specimen_are_enough(collected):
    data, comparison = collected
    kept = np.array([0, 2, 4, 8, 10, 16, 18])
    few = replace(
        comparison,
        specimens=[comparison.specimens[at] for at in kept],
        distances=comparison.distances[:, kept][:, :, kept],
    )
    result = trained(replace(data, rows=data.rows.iloc[kept]), few)
    assert result.model.classes == ["common", "large", "spined"]
    assert result.notes == ["Learned but not scored, having one specimen or group each: spined."]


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
    alone = trained(*collected, splits=6)
    with parallel.workers(2):
        shared = trained(*collected, splits=6)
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
    comparison = features.compute(data, Features(points=600), tmp_path)
    scores = means(workflow.train(data, Settings(), comparison))
    assert scores["auto"] > 0.88
    assert 0.55 < scores["tda-mkl"] < 0.75
    assert scores["size"] == pytest.approx(0.58, abs=0.06)
    assert scores["commonest-class"] == pytest.approx(0.43, abs=0.01)

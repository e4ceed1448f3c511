"""What a released paleoml stored must open whole, and give the best guesses that it gave then.

Each archive holds a bundle that was trained on simulated data, an input, and its answers.
"""

import base64
import re
import tarfile
from contextlib import chdir
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import rasterio

import paleoml
from paleoml.io.tables.exports import write_csv
from paleoml.project.layout import Project

FORMATS = Path(__file__).parent / "formats"
ARCHIVES = sorted(FORMATS.glob("*/*.tar.xz"))
BEST_GUESSES = r"id|site|taxon|score|rank|(\w+_)?prediction"


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: f"{path.parent.name}-{path.name}")
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder / "bundle", next(folder.glob("input*")), next(folder.glob("expected.*"))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


def assert_same_answers(found, expected, atol=2e-3):
    if expected.suffix == ".tif":
        with rasterio.open(found) as ours, rasterio.open(expected) as theirs:
            np.testing.assert_allclose(ours.read().astype(int), theirs.read(), atol=2)
    else:
        then = pd.read_csv(expected)
        now = pd.read_csv(found)
        assert set(then) <= set(now)
        kept = [name for name in then if re.fullmatch(BEST_GUESSES, name)]
        pd.testing.assert_frame_equal(now[kept], then[kept], rtol=1e-3, atol=atol)


def test_a_released_bundle_opens_whole_and_answers_as_it_did(stored, tmp_path):
    folder, source, expected = stored
    bundle = paleoml.load(folder)
    assert all(bundle.file(name).is_file() for name in bundle.manifest.files)
    assert bundle.metrics["score"] == bundle.manifest.headline()["score"]
    paleoml.predict(bundle, source, tmp_path / expected.name)
    assert_same_answers(tmp_path / expected.name, expected)


def test_the_registered_model_answers_as_predict_does(stored, store, tmp_path, monkeypatch):
    folder, source, expected = stored
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store}/mlflow.db")
    with chdir(store):
        paleoml.sync(folder)
    bundle, found = paleoml.load(folder), tmp_path / expected.name
    model = mlflow.pyfunc.load_model(f"models:/{bundle.manifest.study}-{bundle.name}@chosen")
    if model.metadata.get_input_schema().input_names() == ["name", "content"]:
        files = sorted(source.iterdir()) if source.is_dir() else [source]
        request = pd.DataFrame([{"name": f.name, "content": f.read_bytes()} for f in files])
    else:
        request = pd.read_csv(source, keep_default_na=False, na_values=[""])
    answers = model.predict(request)
    if expected.suffix == ".tif":
        found.write_bytes(base64.b64decode(answers["content"][0]))
    else:
        write_csv(answers, found)
    assert set(model.metadata.signature.outputs.input_names()) <= set(answers)
    # The logged model knows its sites' positions only to about 10 km.
    assert_same_answers(found, expected, atol=0.01)


@pytest.mark.parametrize(
    "params", sorted(FORMATS.glob("*/params.yaml")), ids=lambda p: p.parent.name
)
def test_released_params_are_still_understood(params):
    configurations = [dataset.configuration() for dataset in Project(params.parent).datasets()]
    assert len(configurations) == 12

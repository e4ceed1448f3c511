import pytest

from paleoml.core import parallel
from paleoml.studies.taxonomy.config import Inputs, PredictOptions, Settings
from paleoml.studies.taxonomy.inputs.data import load
from paleoml.studies.taxonomy.predict import predict
from paleoml.studies.taxonomy.train import train


@pytest.fixture(scope="module", autouse=True)
def one_worker():
    with parallel.workers(1):
        yield


@pytest.fixture
def load_frame(tmp_path):
    """Save a data frame as a user's table, and load it."""

    def loaded(frame, label="taxon", **inputs):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return load(Inputs(specimens=tmp_path / "table.csv", label=label, **inputs))

    return loaded


@pytest.fixture
def trained(load_frame):
    """Train quickly on a data frame, without writing a bundle."""

    def result(frame, method="auto", **inputs):
        settings = Settings(method=method, repeats=1, clustering={"bootstraps": 5})
        return train(load_frame(frame, **inputs), settings)

    return result


@pytest.fixture
def ask(tmp_path):
    """A model's answers for a data frame."""

    def answers(model, frame, **options):
        frame.to_csv(tmp_path / "new.csv", index=False)
        return predict(model, tmp_path / "new.csv", PredictOptions(**options)).table

    return answers

import pytest

from paleoml.core import parallel
from paleoml.studies.taxonomy.config import Inputs
from paleoml.studies.taxonomy.inputs.data import load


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

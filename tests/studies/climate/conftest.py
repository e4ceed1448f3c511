import shutil

import pandas as pd
import pytest

import paleoml
from paleoml.core import parallel
from paleoml.core.configuration import configure
from paleoml.datasets.simulated import climate
from paleoml.io import account
from paleoml.studies.climate import train as workflow
from paleoml.studies.climate.inputs import data

QUICK = {
    "folds": 3,
    "grid.taxon_forest.trees": 5,
    "grid.trait_forest": {"trees": 5, "summaries": "mean+combinations"},
    "grid.trait_linear.summaries": "mean",
    "grid.trait_kernel.width": 0.6,
}


class Files:
    """A folder of simulated inputs, which a test may edit."""

    def __init__(self, folder):
        self.folder = folder

    def __getitem__(self, name):
        return self.folder / f"{name}.csv"

    def read(self, name):
        return pd.read_csv(self[name])

    def write(self, name, table, **options):
        table.to_csv(self[name], index=False, **options)
        return self[name]

    def inputs(self, **changes):
        files = {name: self[name] for name in ("sites", "occurrences", "traits")}
        return files | {"target": "npp"} | changes

    def load(self, **changes):
        return data.load(configure("climate", inputs=self.inputs(**changes)).inputs)

    def account(self, **changes):
        with account.reading() as lines:
            self.load(**changes)
        return "\n".join(lines)

    def train(self, settings=None, **changes):
        chosen = configure("climate", None, QUICK | (settings or {}), self.inputs(**changes))
        with parallel.workers(1):
            return workflow.train(data.load(chosen.inputs), chosen.settings)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated-climate")
    climate.write(folder)
    return Files(folder)


@pytest.fixture
def files(simulated, tmp_path):
    return Files(shutil.copytree(simulated.folder, tmp_path / "files"))


@pytest.fixture(scope="session")
def bundle(simulated, tmp_path_factory):
    inputs = simulated.inputs(fossils=simulated["fossils"], units="g/m2/yr")
    out = tmp_path_factory.mktemp("climate") / "model"
    return paleoml.train("climate", out=out, settings=QUICK, jobs=1, track=False, **inputs)

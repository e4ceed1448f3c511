import pytest
import rasterio
from affine import Affine

import paleoml
from paleoml.core import parallel
from paleoml.datasets.simulated.prospecting import write
from paleoml.io.geo.grids import Grid
from paleoml.studies.prospecting.config import Inputs
from paleoml.studies.prospecting.inputs.data import load


@pytest.fixture(scope="session")
def raster():
    """Write an array of (bands, rows, columns) where the simulated scenes lie."""

    def write_raster(path, values, names=None):
        grid = Grid("EPSG:32736", Affine(30, 0, 400_000, 0, -30, 8_000_000), *values.shape[1:])
        with rasterio.open(path, "w", count=len(values), dtype=values.dtype, **grid.profile) as out:
            out.write(values)
            out.descriptions = names or out.descriptions
        return path

    return write_raster


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The input files of a simulated scene of 170 × 170 pixels."""
    folder = tmp_path_factory.mktemp("simulated-prospecting")
    write(folder, scale=0.5, n_sites=12)
    files = {"image": "image.tif", "sites": "sites.csv", "mask": "quality.tif"}
    return {field: folder / name for field, name in files.items()}


@pytest.fixture(scope="session")
def loaded(simulated):
    return load(Inputs(**simulated))


@pytest.fixture(scope="session")
def trained(simulated, tmp_path_factory):
    """A bundle, trained with elevation, and with a site whose name is a script and a formula."""
    folder = tmp_path_factory.mktemp("trained")
    text = simulated["sites"].read_text().replace("SIM-", "=1+1</script><script>throw 1</script>&")
    (folder / "sites.csv").write_text(text)
    inputs = simulated | {
        "sites": folder / "sites.csv",
        "elevation": simulated["image"].with_name("elevation.tif"),
    }
    return paleoml.train("prospecting", out=folder / "bundle", track=False, jobs=1, **inputs)


@pytest.fixture(autouse=True)
def one_worker():
    with parallel.workers(1):
        yield

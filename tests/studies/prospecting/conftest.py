import numpy as np
import pytest
import rasterio
from affine import Affine

import paleoml
from paleoml.core import parallel
from paleoml.datasets.simulated.prospecting import write
from paleoml.studies.prospecting.config import Inputs
from paleoml.studies.prospecting.inputs.data import load


@pytest.fixture(scope="session")
def raster():
    """Write an array as a GeoTIFF in UTM 36 south, by default with pixels of 30 m."""

    def write_raster(path, values, *, pixel=30, names=None, scales=None, offsets=None, **options):
        values = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
        count, height, width = values.shape
        place = {"crs": "EPSG:32736", "transform": Affine(pixel, 0, 400_000, 0, -pixel, 8_000_000)}
        shape = {"count": count, "height": height, "width": width, "dtype": values.dtype}
        path.parent.mkdir(parents=True, exist_ok=True)
        with rasterio.open(path, "w", **{"driver": "GTiff"} | place | shape | options) as target:
            target.write(values)
            for tag, given in (("descriptions", names), ("scales", scales), ("offsets", offsets)):
                if given:
                    setattr(target, tag, given)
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

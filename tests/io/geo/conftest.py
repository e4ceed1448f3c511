import numpy as np
import pytest
import rasterio
from affine import Affine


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

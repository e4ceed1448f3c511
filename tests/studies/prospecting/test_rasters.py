import json

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.windows import Window

from paleoml.core import limits
from paleoml.errors import PaleomlError
from paleoml.io.geo.areas import crop_to_bounds, crop_to_polygons
from paleoml.io.geo.rasters import open_scene

LANDSAT = "LC08_L2SP_167073_20170628_20200903_02_T1"
OLI = ["coastal", "blue", "green", "red", "nir", "swir1", "swir2"]


def flat(value, side=6, dtype="uint16"):
    return np.full((side, side), value, dtype)


def values_of(scene):
    with scene.reader() as reader:
        block = reader.read(Window(0, 0, scene.grid.width, scene.grid.height))
    return block.values(slice(None), slice(None))


def test_landsat_folder_is_ordered_scaled_and_masked(raster, tmp_path):
    for number in range(1, 8):
        raster(tmp_path / f"{LANDSAT}_SR_B{number}.TIF", flat(10_000 + 1000 * number), nodata=0)
    for other in ("ST_B10", "ST_QA", "ST_EMIS", "QA_RADSAT", "SR_QA_AEROSOL", "my_ndvi"):
        raster(tmp_path / f"{LANDSAT}_{other}.TIF", flat(7))
    quality = flat(21824)
    quality[0, :5] = [1, 22280, 23888, 21762, 21952]  # fill, cloud, shadow, dilated cloud, water
    raster(tmp_path / f"{LANDSAT}_QA_PIXEL.TIF", quality)
    scene = open_scene(tmp_path)
    values = values_of(scene)
    assert scene.band_names == OLI
    assert values[:, 3, 3] == pytest.approx(0.075 + 0.0275 * np.arange(1, 8), rel=1e-5)
    assert np.argwhere(np.isnan(values[0])).tolist() == [[0, 0], [0, 1], [0, 2], [0, 3]]


def test_level_1_uses_its_metadata_and_leaves_out_pan_and_thermal(raster, tmp_path):
    product = "LE07_L1TP_167073_20020628_20200903_02_T1"
    for band in ("B3", "B4", "B6_VCID_1"):
        raster(tmp_path / f"{product}_{band}.TIF", flat(100, dtype="uint8"))
    raster(tmp_path / f"{product}_B8.TIF", flat(100, 12, "uint8"), pixel=15)
    fields = [
        f"REFLECTANCE_MULT_BAND_{n} = 2.0E-03\nREFLECTANCE_ADD_BAND_{n} = -0.1" for n in (3, 4)
    ]
    (tmp_path / f"{product}_MTL.txt").write_text("\n".join([*fields, "SUN_ELEVATION = 30.0\n"]))
    scene = open_scene(tmp_path)
    assert (scene.band_names, scene.grid.pixel_m) == (["red", "nir"], (30, 30))
    assert values_of(scene) == pytest.approx(0.2, rel=1e-5)


@pytest.mark.parametrize(
    ("stored", "tags"),
    [
        (flat(20_000), {}),
        (flat(20_000), {"scales": [2.75e-5], "offsets": [-0.2]}),
        (flat(0.35, dtype="float32"), {}),
        (flat(3500, dtype="int16"), {}),
    ],
)
def test_scaling_is_applied_once(raster, tmp_path, stored, tags):
    for band in ("SR_B4", "SR_B5"):
        raster(tmp_path / f"{LANDSAT}_{band}.TIF", stored, **tags)
    assert values_of(open_scene(tmp_path)) == pytest.approx(0.35, rel=1e-5)


@pytest.mark.parametrize("offset", [0, -1000])
def test_sentinel_safe_folder_takes_each_band_at_its_finest(raster, tmp_path, offset):
    images = tmp_path / "GRANULE" / "L2A" / "IMG_DATA"
    ramp = 2000 + 100 * np.arange(9, dtype="uint16").reshape(3, 3)
    classes = np.array([[4, 9, 5], [5, 5, 5], [5, 5, 3]], "uint8")
    for band, metres, values in [
        ("B04", 10, flat(1500)),
        ("B04", 20, flat(9000, 3)),
        ("B08", 10, flat(3000)),
        ("B8A", 20, flat(3100, 3)),
        ("B11", 20, ramp),
        ("B01", 60, flat(1200, 1)),
        ("SCL", 20, classes),
        ("AOT", 10, flat(5)),
        ("TCI", 10, [flat(5, dtype="uint8")] * 3),
    ]:
        name = f"R{metres}m/T36KXE_20230628T073621_{band}_{metres}m.tif"
        raster(images / name, values, pixel=metres)
    raster(images.parent / "QI_DATA" / "MSK_DETFOO_B04.tif", flat(1), pixel=10)
    element = f'<BOA_ADD_OFFSET band_id="0">{offset}</BOA_ADD_OFFSET>' * bool(offset)
    (tmp_path / "MTD_MSIL2A.xml").write_text(f"<product>{element}</product>")
    scene = open_scene(tmp_path)
    values = values_of(scene)
    assert scene.band_names == ["coastal", "red", "nir", "nir_narrow", "swir1"]
    expected = (np.array([1200, 1500, 3000, 3100, 2500]) + offset) / 10_000
    assert values[:, 3, 4] == pytest.approx(expected, rel=1e-5)
    assert (np.isnan(values[0]) == np.kron(np.isin(classes, [3, 9]), np.ones((2, 2)))).all()


@pytest.mark.parametrize(
    ("names", "expected", "first"),
    [
        (["NIR", "Red", "ultrablue"], ["coastal", "red", "nir"], 3),
        (["SR_B6", "SR_B4", "ST_B10"], ["red", "swir1"], 2),
        (["B8A", "B12", "B4"], ["red", "nir_narrow", "swir2"], 3),
        (["B3", "B4", "B5"], ["b3", "b4", "b5"], 1),  # these differ between sensors
        (None, ["band_1", "band_2", "band_3"], 1),
    ],
)
def test_a_stack_is_named_by_its_descriptions(raster, tmp_path, names, expected, first):
    stored = [flat(n, dtype="float32") for n in (1, 2, 3)]
    scene = open_scene(raster(tmp_path / "stack.tif", stored, names=names))
    assert scene.band_names == expected
    assert values_of(scene)[0, 0, 0] == first


def test_generic_band_numbers_are_not_the_sensors(raster, tmp_path):
    names = [f"Band {number}" for number in range(1, 7)]
    path = raster(tmp_path / "LE07_stack.tif", [flat(5)] * 6, names=names)
    assert open_scene(path).band_names == [f"band_{number}" for number in range(1, 7)]


def test_folders_without_product_names(raster, tmp_path):
    for number in range(1, 12):
        raster(tmp_path / "bare" / f"B{number}.TIF", flat(number))
    assert open_scene(tmp_path / "bare").band_names == OLI
    for name, values in [("image", [flat(5)] * 2), ("dem", flat(9)), ("scl", flat(4))]:
        raster(tmp_path / "stack" / f"{name}.tif", values)
    scene = open_scene(tmp_path / "stack")
    assert (scene.band_names, [mask.name for mask in scene.masks]) == (
        ["band_1", "band_2"],
        ["scl"],
    )
    assert scene.notes == ["stack: left out dem, as not spectra of the ground."]


def test_a_stack_may_be_named_by_the_user_and_hold_its_own_quality_band(raster, tmp_path):
    path = raster(tmp_path / "stack.tif", [flat(5), flat(6), np.eye(6, dtype="uint16") * 8])
    scene = open_scene(path, bands=["nir", "red", "QA_PIXEL"])
    assert scene.band_names == ["red", "nir"]
    assert (np.isnan(values_of(scene)[0]) == np.eye(6)).all()


@pytest.mark.parametrize(
    ("dtype", "fill", "tag"),
    [("int16", -1, -1), ("int16", -9999, None), ("uint16", 0, None), ("float32", np.nan, None),
     ("float32", -3.4e38, None), ("float32", np.inf, None), ("float64", -1.7e308, -1.7e308)],
)  # fmt: skip
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_fill_is_masked_with_or_without_a_tag(raster, tmp_path, dtype, fill, tag):
    stored = np.stack([flat(5, dtype=dtype)] * 2)
    stored[:, 1, 2] = fill
    stored[0, 4, 4] = 0  # one dark band is no fill
    values = values_of(open_scene(raster(tmp_path / "a.tif", stored, nodata=tag)))
    assert np.argwhere(np.isnan(values[1])).tolist() == [[1, 2]]


def test_internal_and_separate_masks(raster, tmp_path):
    path = raster(tmp_path / "a.tif", [flat(5), flat(6)])
    with rasterio.open(path, "r+") as image:
        image.write_mask(~np.eye(6, dtype=bool))
    mask = raster(tmp_path / "lakes.tif", np.eye(6, dtype="uint8")[::-1])
    assert np.isnan(values_of(open_scene(path, mask=mask))[0]).sum() == 12


def test_elevation_in_degrees_is_resampled_to_the_image(raster, tmp_path):
    image = raster(tmp_path / "a.tif", flat(5, 20))
    step, grid = 0.001, open_scene(image).grid
    lon = 32.0 + step * (np.arange(100) + 0.5)
    place = {"crs": "EPSG:4326", "transform": Affine(step, 0, 32.0, 0, -step, -18.05)}
    heights = raster(tmp_path / "dem.tif", np.tile(1e4 * (lon - 32), (100, 1)), **place)
    expected = 1e4 * (grid.lonlat([[10.5, 10.5]])[0, 0] - 32)
    assert values_of(open_scene(image, elevation=heights))[1, 10, 10] == pytest.approx(
        expected, abs=0.2
    )


@pytest.mark.parametrize(("crs", "step", "top"), [(4326, 0.001, 60.003), (3857, 111.3, 8_400_000)])
def test_pixel_size_is_measured_on_the_ground(raster, tmp_path, crs, step, top):
    place = {"crs": f"EPSG:{crs}", "transform": Affine(step, 0, 0, 0, -step, top)}
    grid = open_scene(raster(tmp_path / "a.tif", flat(5), **place)).grid
    assert grid.pixel_m[0] == pytest.approx(111.2 / 2, rel=0.01)


def test_cropping_to_a_box_and_to_a_polygon(raster, tmp_path):
    numbers = np.arange(1, 101, dtype="uint16").reshape(10, 10)
    scene = open_scene(raster(tmp_path / "a.tif", numbers))
    cropped = crop_to_bounds(scene, "400060, 7999850, 400150, 7999970")
    assert (values_of(cropped)[0] == numbers[1:5, 2:5]).all()
    triangle = scene.grid.lonlat([[2, 1], [6.2, 1], [2, 5.2], [2, 1]]).tolist()
    (tmp_path / "area.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [triangle]})
    )
    cropped = crop_to_polygons(scene, tmp_path / "area.geojson")
    values = values_of(cropped)[0]
    assert values[~np.isnan(values)].tolist() == [13, 14, 15, 16, 23, 24, 25, 33, 34, 43]
    assert cropped.encloses(np.array([[0.5, 0.5], [3.5, 3.5], [np.nan, 1]])).tolist() == [1, 0, 0]
    with pytest.raises(
        PaleomlError, match=r"--bounds 1,2,3,4 lies outside a.tif, which covers lon 32"
    ):
        crop_to_bounds(scene, "1,2,3,4")
    with pytest.raises(PaleomlError, match="Give four numbers: west,south,east,north"):
        crop_to_bounds(scene, "1,2,3")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_bad_images_are_refused_with_a_remedy(raster, tmp_path, monkeypatch):
    def refusal(path, **options):
        with pytest.raises(PaleomlError) as error:
            scene = open_scene(path, **options)
            scene.strips()
            values_of(scene)
        return str(error.value)

    good = raster(tmp_path / "good.tif", np.random.default_rng(0).random((2, 99, 99)))
    (tmp_path / "cut.tif").write_bytes(good.read_bytes()[:50_000])
    (tmp_path / "virtual.tif").write_text('<VRTDataset rasterXSize="1" rasterYSize="1"/>')
    for name in ("cut.tif", "virtual.tif"):
        assert refusal(tmp_path / name) == (
            f"{name} cannot be read: it is damaged, incomplete or not a raster. "
            "Download or export it again."
        )
    assert "does not say where on the Earth" in refusal(
        raster(tmp_path / "a.tif", flat(1), crs=None)
    )
    assert "--bands gives 1 names" in refusal(good, bands=["red"])
    assert "does not cover the same ground" in refusal(
        good, mask=raster(tmp_path / "m.tif", flat(0))
    )
    for date in ("20170628", "20180628"):
        raster(tmp_path / "two" / f"LC08_{date}_SR_B4.TIF", flat(1))
    assert "holds more than one red band" in refusal(tmp_path / "two")
    (tmp_path / "empty").mkdir()
    assert "unpack it first" in refusal(tmp_path / "empty")
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 9000)
    assert refusal(good) == "good.tif has 9,801 pixels; the limit is 9,000. Crop it with --bounds."

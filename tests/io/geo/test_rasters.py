import json
import shutil

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from paleoml.core import limits
from paleoml.errors import PaleomlError
from paleoml.io import account
from paleoml.io.geo.areas import crop_to_bounds, crop_to_polygons
from paleoml.io.geo.companions import companions, image_files
from paleoml.io.geo.exports import write_cog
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
    stored = [flat(n / 8, dtype="float32") for n in (1, 2, 3)]
    scene = open_scene(raster(tmp_path / "stack.tif", stored, names=names))
    assert scene.band_names == expected
    assert values_of(scene)[0, 0, 0] == first / 8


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
    with account.reading() as lines:
        scene = open_scene(tmp_path / "stack")
    assert (scene.band_names, [mask.name for mask in scene.masks]) == (
        ["band_1", "band_2"],
        ["scl"],
    )
    assert "stack: left out dem, as not spectra of the ground." in lines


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


SIX = OLI[1:]
GROUND = np.array([0.06, 0.1, 0.11, 0.32, 0.25, 0.17])[:, None, None] * np.random.default_rng(
    0
).uniform(0.7, 1.3, (6, 12, 12))
COLLECTION_2 = ((GROUND + 0.2) / 2.75e-5).round()
SURFACE = [f"SR_B{number}" for number in range(2, 8)]
SENTINEL = ["B2", "B3", "B4", "B8", "B11", "B12"]


def write_bands(raster, folder, pattern, labels, stored):
    for label, values in zip(labels, stored, strict=True):
        raster(folder / pattern.format(label), values)
    return folder


def assert_the_ground(scene):
    assert scene.band_names == SIX
    assert values_of(scene) == pytest.approx(GROUND, abs=2e-4)


@pytest.mark.parametrize(
    ("stored", "tags"),
    [
        (COLLECTION_2.astype("int16"), {"names": SURFACE}),
        (COLLECTION_2.astype("float32"), {"names": SURFACE}),
        (COLLECTION_2 + 0.5, {"names": SURFACE}),  # a median of scenes
        ((1e4 * GROUND).astype("uint16"), {"names": SURFACE}),
        (1e4 * GROUND, {"names": SENTINEL}),
        (GROUND, {"names": SENTINEL}),
        (GROUND, {"names": SIX, "scales": [2.75e-5] * 6, "offsets": [-0.2] * 6}),
        ([*1e4 * GROUND, np.full((12, 12), np.nan)], {"names": [*SENTINEL, "QA60"]}),
    ],
)
def test_the_type_of_a_stack_does_not_change_its_reflectances(raster, tmp_path, stored, tags):
    assert_the_ground(open_scene(raster(tmp_path / "a.tif", stored, **tags)))


@pytest.mark.parametrize(
    ("pattern", "labels", "stored"),
    [
        ("LC08_L1TP_167073_20170828_sr_band{}.tif", range(2, 8), (1e4 * GROUND).astype("int16")),
        ("landsat_B0{}.tif", range(2, 8), GROUND),
        ("LT52240631988227CUB02_B{}.TIF", "1234576", [*GROUND, 1000 * GROUND[0]]),
        ("L71224063_06320020101_B{}.TIF", [10, 20, 30, 40, 50, 70, 61], [*GROUND, GROUND[0]]),
        ("{}.tif", ["blue", "green", "red", "nir08", "swir16", "swir22"], GROUND),
        ("T36KXE_20230628T073621_{}.tif", SENTINEL, 1e4 * GROUND + 1000),
        ("T36KXE_20230628T073621_{}.tif", SENTINEL, 1e4 * GROUND),
    ],
)
def test_folders_of_every_age_give_the_same_bands(raster, tmp_path, pattern, labels, stored):
    write_bands(raster, tmp_path, pattern, labels, stored)
    raster(tmp_path / "LC08_sr_aerosol.tif" if "sr_" in pattern else tmp_path / "x_qa.tif", flat(8))
    for clutter in ("Thumbs.db", "._" + pattern.format(labels[0]), "__MACOSX/B4.tif"):
        (tmp_path / clutter).parent.mkdir(exist_ok=True)
        (tmp_path / clutter).write_bytes(b"\0\5\26\7")
    assert_the_ground(open_scene(tmp_path))


@pytest.mark.parametrize(
    ("name", "field"),
    [("MTL.txt", '{0} = "{1}"\n'), ("MTL.json", '"{0}": "{1}",'), ("MTL.xml", "<{0}>{1}</{0}>")],
)
def test_metadata_names_the_sensor_and_scaling_of_renamed_bands(raster, tmp_path, name, field):
    write_bands(raster, tmp_path, "B{}.tif", range(2, 8), COLLECTION_2.astype("uint16"))
    fields = [("PROCESSING_LEVEL", "L2SP"), ("SENSOR_ID", "OLI_TIRS"), ("SUN_ELEVATION", 30)]
    for scale, offset in ((2.75e-5, -0.2), (2e-5, -0.1)):
        fields += [(f"REFLECTANCE_MULT_BAND_{n}", scale) for n in range(1, 8)]
        fields += [(f"REFLECTANCE_ADD_BAND_{n}", offset) for n in range(1, 8)]
    (tmp_path / f"{LANDSAT}_{name}").write_text("".join(field.format(*one) for one in fields))
    assert_the_ground(open_scene(tmp_path))


def test_numbers_that_fit_two_satellites_stop_the_run(raster, tmp_path):
    write_bands(raster, tmp_path, "B0{}.tif", range(2, 8), GROUND)
    with pytest.raises(PaleomlError, match=r"red edge on Sentinel-2.*Landsat 8. Give --sensor"):
        open_scene(tmp_path)
    assert_the_ground(open_scene(tmp_path, sensor="Landsat 8"))


def test_a_temperature_among_reflectances_is_refused(raster, tmp_path):
    stored = [*GROUND[:5], 290 + GROUND[0], GROUND[5]]
    path = raster(tmp_path / "a.tif", stored, names=[f"B{n}" for n in range(1, 8)])
    with pytest.raises(PaleomlError, match=r"B6 has a median of 290.*--sensor"):
        open_scene(path)
    assert_the_ground(open_scene(path, sensor="landsat5"))


@pytest.mark.parametrize("prefix", ["AST_L1T_00305_", ""])
def test_aster_is_not_sentinel(raster, tmp_path, prefix):
    labels = ["B01", "B02", "B3N", "B04", "B06", "B12"]
    scene = open_scene(write_bands(raster, tmp_path, prefix + "{}.tif", labels, GROUND))
    assert scene.band_names == ["green", "red", "nir", "swir1", "swir2"]


def test_an_offset_that_was_already_taken_off_is_refused(raster, tmp_path):
    tags = {"names": SIX, "scales": [1e-4] * 6, "offsets": [-0.1] * 6}
    path = raster(tmp_path / "a.tif", (1e4 * GROUND).astype("uint16"), **tags)
    with pytest.raises(PaleomlError, match=r"cannot be reflectances.*negative.*give --offset 0"):
        open_scene(path)
    assert_the_ground(open_scene(path, offset=0))
    with pytest.raises(PaleomlError, match=r"-1000 is --scale 0.0001 --offset -0.1"):
        open_scene(path, offset=-1000)
    bare = raster(tmp_path / "b.tif", COLLECTION_2, names=SIX)
    assert_the_ground(open_scene(bare, scale=2.75e-5, offset=-0.2))


@pytest.mark.parametrize(
    ("stored", "names", "fill"),
    [(GROUND, SIX, -9999), (GROUND, SIX, -1), (GROUND, SIX, 255), (1e4 * GROUND, None, -32768),
     (COLLECTION_2.astype("uint16"), SURFACE, 0)],
)  # fmt: skip
def test_fill_in_one_band_masks_the_pixel(raster, tmp_path, stored, names, fill):
    stored = stored.copy()
    stored[2, :2] = fill
    masked = np.isnan(values_of(open_scene(raster(tmp_path / "a.tif", stored, names=names))))
    assert masked[:, :2].all()
    assert not masked[:, 2:].any()


@pytest.mark.parametrize(
    ("name", "clear", "snow"),
    [("LC08_L1TP_167073_01_T1", 2720, 3744), ("LC81670732015240LGN00", 20480, 23552)],
)  # fmt: skip
def test_snow_in_both_kinds_of_bqa(raster, tmp_path, name, clear, snow):
    quality = np.where(np.eye(12), snow, clear).astype("uint16")
    write_bands(raster, tmp_path, name + "_{}.TIF", ["B4", "BQA"], [GROUND[0], quality])
    assert (np.isnan(values_of(open_scene(tmp_path))[0]) == np.eye(12)).all()


def test_an_alpha_band_masks(raster, tmp_path):
    path = raster(tmp_path / "a.tif", [*GROUND, 255 * (1 - np.eye(12))])
    with rasterio.open(path, "r+") as image:
        image.colorinterp = [*image.colorinterp[:6], ColorInterp.alpha]
    assert (np.isnan(values_of(open_scene(path))) == np.tile(np.eye(12), (6, 1, 1))).all()


@pytest.mark.parametrize("part", ["", "GRANULE/L1C", "GRANULE/L1C/IMG_DATA"])
def test_a_copy_of_any_part_of_a_safe_folder_keeps_its_offset_and_clouds(raster, tmp_path, part):
    safe = tmp_path / "product.SAFE"
    write_bands(raster, safe / "GRANULE/L1C/IMG_DATA", "{}.tif", SENTINEL, 1e4 * GROUND + 1000)
    classes = np.zeros((3, 6, 6), "uint8")
    classes[[0, 1, 2], 0, [0, 1, 2]] = 1
    raster(safe / "GRANULE/L1C/QI_DATA/MSK_CLASSI_B00.tif", classes, pixel=60)
    (safe / "MTD_MSIL1C.xml").write_text('<RADIO_ADD_OFFSET band_id="0">-1000</RADIO_ADD_OFFSET>')
    place, files = image_files(safe / part)
    for name, file in files.items():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, tmp_path / "copy" / name)
    expected = GROUND.copy()
    expected[:, :2, :6] = np.nan
    values = values_of(open_scene(tmp_path / "copy" / place))
    assert values == pytest.approx(expected, abs=1e-6, nan_ok=True)
    assert ("/MTD_MSIL1C.xml" in companions(safe / part)) == bool(part)


def test_a_south_up_image_is_read_north_up(raster, tmp_path):
    flipped = {"transform": Affine(30, 0, 400_000, 0, 30, 8_000_000 - 360)}
    image = raster(tmp_path / "a.tif", GROUND[:, ::-1], **flipped)
    heights = raster(tmp_path / "dem.tif", 100 * GROUND[0, ::-1], **flipped)
    scene = open_scene(image, elevation=heights)
    assert scene.grid == open_scene(raster(tmp_path / "b.tif", GROUND)).grid
    assert values_of(scene) == pytest.approx(np.stack([*GROUND, 100 * GROUND[0]]), rel=1e-5)


@pytest.mark.parametrize(("tag", "pixel"), [(None, 30), (None, 45), (-32768, 45)])
def test_untagged_voids_are_not_resampled_into_pits(raster, tmp_path, tag, pixel):
    stored = flat(300, 12, "int16")
    stored[2, 2], stored[5, 5] = -9999, -32768
    dem = raster(tmp_path / "dem.tif", stored, pixel=pixel, nodata=tag)
    heights = values_of(open_scene(raster(tmp_path / "a.tif", GROUND), elevation=dem))[-1]
    assert 2 <= np.isnan(heights).sum() <= 8
    assert heights[~np.isnan(heights)] == pytest.approx(300)


def test_an_earlier_map_in_the_folder_is_no_band(raster, tmp_path):
    grid = open_scene(write_bands(raster, tmp_path, "layer_{}.tif", "abc", GROUND[:3])).grid
    write_cog(tmp_path / "scores.tif", flat(1, 12), grid, "score", nodata=0)
    assert len(open_scene(tmp_path).bands) == 3

from paleoml.core.configuration import configure
from paleoml.io.geo.companions import metadata_files
from paleoml.project.adding import _copy_files, _entry


def write(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_a_part_of_a_safe_product_keeps_its_metadata_and_namesakes_stay_apart(tmp_path):
    product = tmp_path / "S2B_MSIL2A_20230101T000000_N0509.SAFE"
    write(product / "MTD_MSIL2A.xml", "the offset")
    bands = write(product / "GRANULE/L2A/IMG_DATA/R10m/T36_B02_10m.jp2").parent
    sites, mask = write(tmp_path / "a/x.tif", "first"), write(tmp_path / "b/x.tif", "second")
    inputs = {"image": bands, "elevation": sites, "mask": mask, "sites": write(tmp_path / "s.csv")}
    configuration = configure("prospecting", inputs=inputs)
    raw = tmp_path / "project/raw"
    entry = _entry(configuration, _copy_files(configuration, raw))
    copied = configure("prospecting", entry, folder=raw).inputs
    assert [file.read_text() for file in metadata_files(copied.image)] == ["the offset"]
    assert copied.image.is_relative_to(raw)
    assert (copied.elevation.read_text(), copied.mask.read_text()) == ("first", "second")


def test_a_list_of_files_is_copied_and_entered_as_a_list(tmp_path):
    walked = [write(tmp_path / day / "track.gpx", day) for day in ("monday", "tuesday")]
    configuration = configure(
        "prospecting", inputs={"image": write(tmp_path / "image.tif"), "walked": walked}
    )
    raw = tmp_path / "project/raw"
    entry = _entry(configuration, _copy_files(configuration, raw))
    copied = configure("prospecting", entry, folder=raw).inputs.walked
    assert [file.read_text() for file in copied] == ["monday", "tuesday"]
    assert all(file.is_relative_to(raw) for file in copied)

"""No exact position reaches an MLflow store or an archive. Every byte of both is searched."""

import base64
import io
import re
import tarfile
import zipfile
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

import paleoml
from paleoml.cli.main import main
from paleoml.project.positions import holds_positions

MAPS = (".tif", ".gpx", ".kml", ".geojson", "map.html")
INPUTS = {
    "climate": "--sites demo/sites.csv --occurrences demo/occurrences.csv --target npp "
    "--fossils demo/fossils.csv --method weighted-averaging",
    "prospecting": "--image demo/image.tif --sites demo/sites.csv --method logistic",
}


def numbers_in(name, content):
    """Every number in a file: in its text, its arrays, and the files packed or embedded in it."""
    if name.endswith(".whl"):
        return
    if name.endswith(".npy"):
        array = np.load(io.BytesIO(content))
        if array.dtype.kind == "f":
            yield name, array.ravel().astype(float)
            return
        content = " ".join(array.ravel().astype(str)).encode()
    elif zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as packed:
            for member in packed.namelist():
                yield from numbers_in(f"{name}/{member}", packed.read(member))
        return
    assert not name.endswith(MAPS), name
    for embedded in re.findall(rb"svg\+xml;base64,([\w+/=]+)", content):
        yield from numbers_in(f"{name}/figure", base64.b64decode(embedded))
    yield name, np.array(re.findall(rb"\d{1,3}\.\d{3,}", content), dtype=float)


def leaks(files, sites):
    """The files in which both coordinates of some sites appear, to within about two metres."""
    found = set()
    for file in files:
        for name, numbers in numbers_in(str(file), file.read_bytes()):
            numbers = np.sort(np.append(abs(numbers[np.isfinite(numbers)]), np.inf))
            wanted = abs(sites[["lon", "lat"]].to_numpy())
            nearest = numbers[np.searchsorted(numbers, wanted - 2e-5)]
            if (nearest < wanted + 2e-5).all(axis=1).mean() > 0.1:
                found.add(name)
    return found


def in_store(folder):
    return [folder / "mlflow.db", *(path for path in folder.glob("mlruns/**/*") if path.is_file())]


def assert_private(folder, sites):
    (model,) = folder.glob("models/*/*")
    bundle = paleoml.load(model)
    assert leaks([*in_store(folder), folder / "review.zip"], sites) == set()
    figures = {bundle.file(name).read_bytes() for name in bundle.manifest.private}
    with zipfile.ZipFile(folder / "review.zip") as archive:
        sent = [*map(archive.read, archive.namelist()), *(f.read_bytes() for f in in_store(folder))]
    for figure in figures:
        assert not any(figure == each or base64.b64encode(figure) in each for each in sent)


def run_and_archive(folder, words):
    assert main(["init", str(folder)]) == 0
    with chdir(folder):
        for command in (f"add {words}", "run", "archive --out review.zip"):
            assert main(command.split()) == 0


@pytest.fixture
def darwin_core(occurrences, tmp_path):
    """Finds with no site's name, only a position to six decimals."""
    finds = pd.read_csv(occurrences)
    rng = np.random.default_rng(0)
    sites = pd.DataFrame(rng.uniform([20, 5], [40, 25], (40, 2)).round(6), columns=["lon", "lat"])
    finds = finds.join(sites, on=finds["site"].str[5:].astype(int).rename("key"))
    names = {"taxon": "scientificName", "lon": "decimalLongitude", "lat": "decimalLatitude"}
    finds[list(names)].rename(columns=names).to_csv(tmp_path / "finds.csv", index=False)
    return f"distribution finds --occurrences {tmp_path}/finds.csv --method item-item", sites


def test_darwin_core_positions_stay_at_home(darwin_core, tmp_path):
    words, sites = darwin_core
    assert leaks([tmp_path / "finds.csv"], sites)
    run_and_archive(tmp_path / "lab", words)
    assert_private(tmp_path / "lab", sites)


@pytest.mark.release
def test_a_public_data_set_is_shared_whole(darwin_core, tmp_path):
    words, sites = darwin_core
    run_and_archive(tmp_path / "lab", f"{words} --public")
    assert any(name.endswith("finds.csv") for name in leaks([tmp_path / "lab/review.zip"], sites))


@pytest.mark.release
@pytest.mark.parametrize("study", INPUTS)
def test_sites_maps_and_survey_plans_stay_at_home(study, tmp_path):
    demo = paleoml.example(f"simulated-{study}", tmp_path / "lab/demo")
    run_and_archive(tmp_path / "lab", f"{study} ours {INPUTS[study]}")
    assert paleoml.load(tmp_path / f"lab/models/{study}/ours").manifest.private
    assert_private(tmp_path / "lab", pd.read_csv(demo / "sites.csv"))


@pytest.mark.parametrize("study", ["climate", "distribution", "prospecting"])
def test_a_bundle_of_format_1_sends_no_position_or_map(study, root, tmp_path, monkeypatch):
    with tarfile.open(root / f"tests/bundle/formats/1/simulated-{study}.tar.xz") as stored:
        stored.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    tables = [pd.read_csv(file) for file in tmp_path.glob("bundle/tables/*.csv")]
    if study == "distribution":
        # Only its model has the positions.
        tables = [pd.DataFrame(np.load("bundle/model/arrays.npz")["a21"], columns=["lon", "lat"])]
    sites = [table[["lon", "lat"]].dropna() for table in tables if {"lon", "lat"} <= set(table)]
    assert any(leaks(tmp_path.glob("bundle/**/*.[cn]*"), each) for each in sites)
    paleoml.sync("bundle")
    assert not any(leaks(in_store(tmp_path), each) for each in sites)
    assert [file.name for file in tmp_path.glob("mlruns/**/*.svg")] == ["scores.svg"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("site,decimalLatitude,decimalLongitude", True),
        ("Site;LAT_DD;LONG_DD", True),
        ("id\tX\tY\tgenus", True),
        ("id,Easting,Northing", True),
        ("id,place\nt1,3°57'N 36°11'E", True),
        ('id,place\nt1,"3.9512, 36.1874"', True),
        ("id,place\nt1,POINT (36.1 3.9)", True),
        ("# Northernmost_Latitude: 3.95\ndepth,Pinus", True),
        ("id,genus,longitudinal ridges,angle\nt1,Equus,long,30°", False),
        ("site,Equus,Mus\nA,x,x", False),
        ("id,length,width\nt1,30.1234,18.5678", False),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_positions_are_seen_however_they_are_written(tmp_path, text, expected, encoding):
    (tmp_path / "a.csv").write_text(text, encoding=encoding)
    assert holds_positions(tmp_path / "a.csv") == expected


def test_positions_are_seen_on_a_sheet_that_no_study_reads(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"length": [1]}).to_excel(book, sheet_name="Teeth")
        pd.DataFrame({"Lat": [3.9], "Lon": [36.1]}).to_excel(book, sheet_name="Localities")
    assert holds_positions(tmp_path / "a.xlsx")

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from rasterio.warp import transform

import paleoml
from paleoml.errors import PaleomlError
from paleoml.studies.prospecting.config import Inputs
from paleoml.studies.prospecting.inputs.data import load

SITES = pd.DataFrame(
    {
        "name": ["A", "B", "C"],
        "fossil": ["yes", "yes", "no"],
        "x": [400_045.5, 400_315.5, 400_555.5],
        "y": [7_999_925.5, 7_999_535.5, 7_999_805.5],
    }
)
LON, LAT = transform("EPSG:32736", "EPSG:4326", SITES["x"], SITES["y"])
DEGREES = SITES[["name", "fossil"]].assign(lon=LON, lat=LAT)
ROWS = list(DEGREES.itertuples(index=False))


@pytest.fixture(scope="module")
def image(raster, tmp_path_factory):
    values = np.random.default_rng(0).integers(1, 999, (3, 20, 20), dtype="uint16")
    values[:, 19, 19] = 0
    return raster(tmp_path_factory.mktemp("sites") / "image.tif", values)


def geojson(table, x="lon", y="lat", **members):
    features = [
        {"geometry": {"type": "Point", "coordinates": [row[x], row[y], 12]},
         "properties": {"Name": row["name"], "FOSSIL": row["fossil"] == "yes", "remark": None}}
        for row in table.to_dict("records")
    ]  # fmt: skip
    return json.dumps({"type": "FeatureCollection", "features": features, **members})


def gpx(tag, words):
    points = "".join(
        f'<wpt lat="{lat}" lon="{lon}"><name>{name}</name><{tag}>{words[fossil]}</{tag}></wpt>'
        for name, fossil, lon, lat in ROWS
    )
    track = '<trk><trkseg><trkpt lat="1" lon="1"/></trkseg></trk>'
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{points}{track}</gpx>'


def kml(in_folders):
    marks = []
    for name, fossil, lon, lat in ROWS:
        data = f'<ExtendedData><Data name="fossil"><value>{fossil}</value></Data></ExtendedData>'
        point = f"<Point><coordinates> {lon},{lat},0 </coordinates></Point>"
        mark = f"<Placemark><name>{name}</name>{data * (not in_folders)}{point}</Placemark>"
        folder = {"yes": "Fossil sites", "no": "Non-localities"}[fossil]
        marks.append(f"<Folder><name>{folder}</name>{mark}</Folder>" if in_folders else mark)
    return (
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{"".join(marks)}</Document></kml>'
    )


def sexagesimal(degrees, letter):
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return f"{minutes // 60:.0f}°{minutes % 60:.0f}'{seconds:.3f}\"{letter}"


FILES = {
    "degrees.csv": DEGREES.to_csv(index=False),
    "metres.csv": SITES.to_csv(index=False),
    "european.csv": "Our sites\n\n"
    + DEGREES.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=","),
    "metres_called_degrees.csv": SITES.set_axis(["Locality", "Fossil sites", "Long", "Lat"], axis=1)
    .replace({"yes": "Vertebrates + Invertebrates", "no": "Non-localities 2018"})
    .to_csv(index=False),
    "sexagesimal.csv": DEGREES.assign(
        lon=[sexagesimal(lon, "E") for lon in LON], lat=[sexagesimal(lat, " S") for lat in LAT]
    ).to_csv(index=False),
    "spaced.csv": DEGREES.assign(
        lon=[re.sub("[°'\"]", " ", sexagesimal(lon, "E")) for lon in LON],
        lat=[re.sub("[°'\"]", " ", sexagesimal(lat, "S")) for lat in LAT],
    ).to_csv(index=False),
    "plain.geojson": geojson(DEGREES),
    "projected.geojson": geojson(
        SITES, "x", "y", crs={"properties": {"name": "urn:ogc:def:crs:EPSG::32736"}}
    ),
    "typed.gpx": gpx("type", {"yes": "Fossil", "no": "barren"}),
    "described.gpx": gpx("desc", {"yes": "fossil=yes", "no": "No fossils found"}),
    "data.kml": kml(in_folders=False),
    "folders.kml": kml(in_folders=True),
}


def assert_the_three_sites(image, path, **options):
    sites = load(Inputs(image=image, sites=path, **options)).sites.table
    assert sites[["name", "fossil"]].to_numpy().tolist() == [
        ["A", "yes"],
        ["B", "yes"],
        ["C", "no"],
    ]
    assert sites["column"].tolist() == pytest.approx([1.517, 10.517, 18.517], abs=0.01)
    assert sites["row"].tolist() == pytest.approx([2.483, 15.483, 6.483], abs=0.01)
    assert sites["lat"].tolist() == pytest.approx(LAT, abs=1e-6)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_sites(image, tmp_path, name):
    (tmp_path / name).write_text(FILES[name], encoding="utf-8")
    assert_the_three_sites(image, tmp_path / name)


def test_workbook_archive_own_columns_and_another_crs(image, tmp_path):
    DEGREES.to_excel(tmp_path / "a.xlsx", index=False)
    assert_the_three_sites(image, tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", FILES["data.kml"])
    assert_the_three_sites(image, tmp_path / "a.kmz")
    north = SITES.assign(y=SITES["y"] - 1e7).set_axis(["a", "b", "c", "d"], axis=1)
    north.to_csv(tmp_path / "a.csv", index=False)
    columns = {"name": "a", "fossil": "b", "x": "c", "y": "d"}
    assert_the_three_sites(image, tmp_path / "a.csv", sites_crs="epsg:32636", columns=columns)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (DEGREES.assign(lon=LAT, lat=LON), "apparently because lon and lat are swapped"),
        (DEGREES.assign(lat=np.abs(LAT)), "the latitude has the wrong sign"),
        (SITES.assign(x=SITES["y"], y=SITES["x"]), "apparently because x and y are swapped"),
        (SITES.assign(y=SITES["y"] - 1e7), "the other UTM hemisphere.*Add 10,000,000 to y"),
        (DEGREES.assign(lon=100, lat=95), "no fossil site can be used: 2 points .A in row 2, B in"),
        (DEGREES.assign(fossil="no"), "no point is marked yes"),
        (
            DEGREES.assign(fossil=["yes", "maybe", "no"]),
            "row 3.*maybe.*Write yes for a fossil site",
        ),
        (DEGREES.assign(lat=[LAT[0], "near camp", LAT[2]]), "row 3: lat is 'near camp'"),
        (DEGREES.rename(columns={"fossil": "found"}), "no column 'fossil', but 'found' holds yes"),
        (DEGREES.drop(columns="lat"), "no columns lon and lat, nor x and y"),
    ],
)
def test_mistakes_are_named(image, tmp_path, table, message):
    table.to_csv(tmp_path / "sites.csv", index=False)
    with pytest.raises(PaleomlError, match=message):
        paleoml.validate("prospecting", image=image, sites=tmp_path / "sites.csv")


def test_unusable_points_are_counted_and_named(image, tmp_path):
    extra = (
        "Far,yes,500000,7999925\nCloudy,yes,400590,7999410\nTwin,yes,400050,7999920\n"
        "Lost,no,,\nUnseen,,400100,7999900\nSlip,yes,7999925,400045\n"
    )
    (tmp_path / "sites.csv").write_text(FILES["metres.csv"] + extra)
    report = paleoml.validate("prospecting", image=image, sites=tmp_path / "sites.csv")
    assert {warning.problem for warning in report.warnings} == {
        "2 points (Far in row 5, Slip in row 10) are outside the image.",
        "1 point (Slip in row 10) is outside image.tif, apparently because x and y are swapped.",
        "1 point (Cloudy in row 6) is under cloud or without data.",
        "1 point (Twin in row 7) is in the same pixel as another fossil site.",
        "1 point (Lost in row 8) is without coordinates.",
        "1 point (Unseen in row 9) is not marked as fossil or not.",
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.geojson", "[1, 2", "a.geojson is not valid GeoJSON"),
        ("a.geojson", '{"type": "Pint", "coordinates": [1, 2]}', "has the type 'Pint'"),
        ("a.gpx", "<gpx><wpt/></gpx>", "a.gpx is not valid GPX"),
        ("a.kml", '<!DOCTYPE kml [<!ENTITY a "b">]><kml>&a;</kml>', "a.kml is not valid KML"),
        ("a.gpx", "<gpx/>", "a.gpx holds no points"),
    ],
)
def test_broken_files_are_refused(image, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(PaleomlError, match=message):
        load(Inputs(image=image, sites=tmp_path / name))

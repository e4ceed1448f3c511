import json

import numpy as np
import pandas as pd
import pytest
from affine import Affine
from rasterio.crs import CRS

from paleoml.io import account
from paleoml.io.geo.exports import outlines_in_wgs84, write_geojson
from paleoml.io.geo.grids import WGS84, Grid
from paleoml.io.geo.points import read_points
from paleoml.io.geo.tracks import covered_pixels

GRID = Grid(CRS.from_epsg(32736), Affine(30, 0, 400_000, 0, -30, 8_000_000), 40, 40)
START, END = np.array([-5.2, 3.3]), np.array([30.7, 22.4])
LINE = GRID.lonlat([START, (START + END) / 2, END]).tolist()
TRACK = "".join(f'<trkpt lat="{lat}" lon="{lon}"/>' for lon, lat in [(0, 0), *LINE])
FILES = {
    "a.gpx": f'<gpx><wpt lat="1" lon="1"/><trk><trkseg>{TRACK}</trkseg><trkseg/></trk></gpx>',
    "route.gpx": f"<gpx><rte>{TRACK.replace('trkpt', 'rtept')}</rte></gpx>",
    "a.geojson": json.dumps({"type": "MultiLineString", "coordinates": [LINE]}),
    "a.kml": "<kml><Placemark><LineString><coordinates>"
    + " ".join(f"{lon},{lat},0" for lon, lat in LINE)
    + "</coordinates></LineString></Placemark></kml>",
    "track.kml": '<kml xmlns:gx="g"><Placemark><gx:Track>'
    + "".join(f"<gx:coord>{lon} {lat} 0</gx:coord>" for lon, lat in LINE)
    + "</gx:Track></Placemark></kml>",
}


@pytest.mark.parametrize("name", FILES)
def test_a_track_covers_the_pixels_within_reach(tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    centres = np.column_stack(np.divmod(np.arange(1600), 40)[::-1]) + 0.5
    step = END - START
    along = ((centres - START) @ step / (step @ step)).clip(0, 1)
    distances_m = 30 * np.linalg.norm(centres - START - along[:, None] * step, axis=1)
    is_covered = np.isin(np.arange(1600), covered_pixels([tmp_path / name], GRID, 50))
    assert is_covered[distances_m < 49.5].all()
    assert not is_covered[distances_m > 50.1].any()


def test_a_track_among_the_sites_is_named(tmp_path):
    (tmp_path / "a.gpx").write_text(FILES["a.gpx"])
    with account.reading() as lines:
        read_points(tmp_path / "a.gpx", GRID.crs)
    assert "left out 1 tracks" in lines[0]
    assert "--walked" in lines[0]


def test_no_name_is_a_position(tmp_path):
    rows = ["name,lon,lat", '"-18.91234, 34.61234",34.6,-18.9', "GPL-12.5,34.6,-18.9"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    assert read_points(tmp_path / "a.csv", GRID.crs).names.tolist() == ["point 2", "GPL-12.5"]


@pytest.mark.parametrize(
    "grid",
    [
        Grid(CRS.from_epsg(32760), Affine(30, 0, 818_900, 0, -30, 8_119_000), 40, 40),
        Grid(WGS84, Affine(0.0003, 0, 179.99405, 0, -0.0003, -17), 40, 40),
    ],
)
def test_a_patch_across_180_is_cut_there_and_read_back_whole(tmp_path, grid):
    ring = np.array([[1, 5], [1, 9], [39, 9], [39, 5], [1, 5]], dtype=float)
    (parts,) = outlines_in_wgs84([[[ring]]], grid)
    assert sorted(np.sign(outer[:, 0].mean()) for (outer,) in parts) == [-1, 1]
    assert all(np.ptp(outer[:, 0]) < 0.02 and np.abs(outer).max() == 180 for (outer,) in parts)
    write_geojson(tmp_path / "a.geojson", pd.DataFrame({"name": ["P"]}), [parts])
    assert len(covered_pixels([tmp_path / "a.geojson"], grid, 0)) == 4 * 38

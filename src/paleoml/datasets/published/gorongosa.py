"""A Landsat 8 image of 6 × 6 km of Gorongosa National Park, and the places searched in it."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import rdata
from affine import Affine

from paleoml.datasets.source import Reference, Source
from paleoml.io.tables.exports import write_csv
from paleoml.io.tables.reader import read_table

SOURCE = Source(
    name="gorongosa",
    credit=(
        "d'Oliveira Coelho, Anemone and Carvalho (2021), Unsupervised learning of satellite images "
        "enhances discovery of late Miocene fossil sites in the Urema Rift, Gorongosa, Mozambique, "
        "PeerJ. Landsat 8 image from the US Geological Survey."
    ),
    terms="MIT",
    caveat=(
        "The paper does not say how near a target pixel a point must be, and no single rule gives "
        "its table, so two are shown. The four sites of 2018 were found with its cluster map."
    ),
    references=[
        Reference(label="Within-cluster sum of squares", metric="wcss", published=6.2382e8),
        Reference(label="Target cluster, % of area", metric="target_area_percent", published=4.49),
        Reference(label="True positives (ours: within 30 m)", metric="near_tp", published=15),
        Reference(label="False positives (ours: within 30 m)", metric="near_fp", published=12),
        Reference(label="True positives (ours: inside a pixel)", metric="inside_tp", published=15),
        Reference(label="True negatives (ours: inside a pixel)", metric="inside_tn", published=62),
        Reference(
            label="Accuracy (ours: inside a pixel)", metric="inside_accuracy", published=0.846
        ),
    ],
)

_BANDS = ("ultrablue", "blue", "green", "red", "nearinfrared", "SWIR1", "SWIR2")
_PIXEL_M = 30
_FOUND_IN_2018 = ("GPL-10", "GPL-11", "GPL-12", "GPL-12b")


def prepare(downloaded: dict[str, Path], folder: Path) -> None:
    """Write ``image.tif`` and ``sites.csv``."""
    _write_image(rdata.read_rds(downloaded["data_tbl.rds"]), folder / "image.tif")
    write_csv(_sites(downloaded["gpl.xlsx"]), folder / "sites.csv")


def _write_image(table: pd.DataFrame, path: Path) -> None:
    # The rows of "Fossil Sites" repeat pixels. Despite their names, the coordinates are metres.
    pixels = table[table["cluster"] != "Fossil Sites"].sort_values(
        ["latitude", "longitude"], ascending=[False, True]
    )
    height, width = pixels["latitude"].nunique(), pixels["longitude"].nunique()
    west, north = pixels["longitude"].min() - _PIXEL_M / 2, pixels["latitude"].max() + _PIXEL_M / 2
    with rasterio.open(
        path,
        "w",
        count=len(_BANDS),
        height=height,
        width=width,
        dtype="int16",
        crs="EPSG:32636",
        transform=Affine(_PIXEL_M, 0, west, 0, -_PIXEL_M, north),
        compress="deflate",
    ) as image:
        image.write(pixels[list(_BANDS)].to_numpy("int16").T.reshape(-1, height, width))
        image.descriptions = _BANDS


def _sites(workbook: Path) -> pd.DataFrame:
    table = read_table(workbook)
    names, kinds = table.text("Locality"), table.text("Fossil sites")
    is_site = ~kinds.str.startswith("Non-localities")
    is_later = names.isin(_FOUND_IN_2018) | kinds.str.endswith("2018")
    sites = pd.DataFrame(
        {
            "name": names,
            "fossil": np.where(is_site, "yes", "no"),
            "survey": np.where(is_later, "after", "before"),
            "x": table.numbers("Long"),
            "y": table.numbers("Lat"),
        }
    )
    # The authors drop non-localities that round to the same 100 m as a fossil site.
    squares = pd.MultiIndex.from_frame(sites[["x", "y"]].round(-2))
    return sites[is_site | ~squares.isin(squares[is_site])]

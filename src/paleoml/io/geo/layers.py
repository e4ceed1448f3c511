"""Open raster files, and describe each of their bands."""

import math
import warnings
from dataclasses import dataclass
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

from paleoml.errors import PaleomlError, listed
from paleoml.io.geo.companions import DRIVERS
from paleoml.io.geo.grids import Grid

#: The tag on every raster that paleoml writes, so that none is taken for a band of a scene.
SOFTWARE = {"TIFFTAG_SOFTWARE": "paleoml"}


class UnplacedError(PaleomlError):
    """A raster has no georeference."""


@dataclass(frozen=True)
class Layer:
    """One band of one file. Its values are ``stored * scale + offset``.

    A stored value is fill if it is `nodata`, one of the untagged `voids`, or outside `valid`.
    """

    path: Path
    index: int
    label: str
    grid: Grid
    dtype: str
    nodata: float | None
    block_rows: int
    name: str = ""
    scale: float = 1.0
    offset: float = 0.0
    unit: str = ""
    voids: tuple[float, ...] = ()
    valid: tuple[float, float] = (-math.inf, math.inf)
    is_ours: bool = False


def open_raster(path: Path) -> rasterio.DatasetReader:
    """Open a raster file, or say why it cannot be opened."""
    if not path.is_file():
        raise PaleomlError(f"There is no file or folder {path}. Check its name and place.")
    if path.suffix.lower() not in DRIVERS:
        raise PaleomlError(
            f"{path.name} is not a kind of raster that paleoml reads ({listed(DRIVERS)}). "
            "Export it as a GeoTIFF or, if it is an archive, unpack it and give the folder."
        )
    try:
        return rasterio.open(path, driver=DRIVERS[path.suffix.lower()])
    except RasterioIOError as error:
        raise damaged(path) from error


def damaged(path: Path) -> PaleomlError:
    """The error for a raster that GDAL cannot decode."""
    return PaleomlError(
        f"{path.name} cannot be read: it is damaged, incomplete or not a raster. "
        "Download or export it again."
    )


def file_layers(path: Path) -> list[Layer]:
    """The bands of one file, labelled by their descriptions."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        source = open_raster(path)
    with source:
        if not source.crs or source.transform.is_identity:
            raise UnplacedError(
                f"{path.name} does not say where on the Earth it lies. Export it as a GeoTIFF "
                "with a coordinate reference system."
            )
        grid = Grid(source.crs, source.transform, source.height, source.width)
        colours = [colour.name for colour in source.colorinterp]
        # GDAL calls any three bytes red, green and blue, so only alpha is taken on trust.
        return [
            Layer(
                path.absolute(),  # a cluster's workers have their own working folders
                at + 1,
                source.descriptions[at] or ("alpha" if colours[at] == "alpha" else ""),
                grid,
                source.dtypes[at],
                source.nodatavals[at],
                source.block_shapes[at][0],
                scale=source.scales[at],
                offset=source.offsets[at],
                unit=source.units[at] or "",
                is_ours=SOFTWARE.items() <= source.tags().items(),
            )
            for at in range(source.count)
        ]

"""Which files belong to an image. Nothing here opens a raster, so it is quick to import."""

import os
import re
from pathlib import Path

from paleoml.io.values.clutter import is_clutter

#: GDAL's driver for each kind of raster. It is never guessed, because a virtual raster could make
#: GDAL open other files or addresses.
DRIVERS = {
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".jp2": "JP2OpenJPEG",
    ".img": "HFA",
    ".grd": "RRASTER",
    ".bil": "EHdr",
}

_IN_PLACE_OF_SUFFIX = (".gri", ".hdr", ".prj", ".tfw", ".j2w", ".blw", ".ige")
_AFTER_SUFFIX = (".aux.xml", ".msk")
_LANDSAT_METADATA = re.compile(r"(.*?)_?MTL\.(txt|json|xml)", re.IGNORECASE)
_SENTINEL_METADATA = re.compile(r"MTD_MSIL\w+\.xml", re.IGNORECASE)
_SENTINEL_PRODUCT = re.compile(r"S2[A-D]_MSIL|.*\.SAFE$", re.IGNORECASE)


def raster_files(folder: Path) -> list[Path]:
    """The rasters in a folder and below it, with B2 before B10, and without hidden files."""
    files = [file for file in _visible_files(folder) if file.suffix.lower() in DRIVERS]
    return sorted(files, key=_natural_order)


def companions(path: Path) -> dict[str, Path]:
    """The files outside a raster, or a folder of bands, that are needed to read it rightly.

    They are its headers and masks, by their suffix, and its product's metadata and cloud mask,
    by ``/`` and their name. Any other kind of file has none.
    """
    path = _absolute(path)
    if not path.is_dir() and path.suffix.lower() not in DRIVERS:
        return {}
    beside = {suffix: path.parent / (path.stem + suffix) for suffix in _IN_PLACE_OF_SUFFIX}
    beside |= {suffix: path.parent / (path.name + suffix) for suffix in _AFTER_SUFFIX}
    found = {suffix: file for suffix, file in beside.items() if path.is_file() and file.is_file()}
    for file in (*metadata_files(path), *granule_masks(path)):
        if not file.is_relative_to(path):
            found[f"/{file.name}"] = file
    return found


def image_files(path: Path) -> tuple[Path, dict[Path, Path]]:
    """How to copy any input file or folder so that the copy is read as the original is.

    A part of a Sentinel-2 product keeps its place in the product's folders, because their names
    and the metadata above it say how its values are scaled.

    Returns
    -------
    Path
        The place of `path` in the copy, relative to the copy's folder.
    dict
        Each file to copy, by its place in the copy. Hidden files are left out.
    """
    path = _absolute(path)
    is_image = path.is_dir() or path.suffix.lower() in DRIVERS
    root = ((is_image and sentinel_product(path)) or path).parent
    files = [*(_visible_files(path) if path.is_dir() else [path]), *companions(path).values()]
    return path.relative_to(root), {file.relative_to(root): file for file in files}


def metadata_files(path: Path) -> list[Path]:
    """Landsat's ``MTL`` files and Sentinel-2's ``MTD_MSIL`` file for a raster or a folder."""
    path = _absolute(path)
    near = _visible_files(path) if path.is_dir() else sorted(path.parent.glob("[!.]*"))
    if product := sentinel_product(path):
        near += sorted(product.glob("[!.]*"))
    found = []
    for file in dict.fromkeys(near):
        landsat = _LANDSAT_METADATA.fullmatch(file.name)
        # Beside a single file may lie the metadata of any number of other scenes.
        is_landsat = landsat and (path.is_dir() or path.name.startswith(landsat[1]))
        if is_landsat or _SENTINEL_METADATA.fullmatch(file.name):
            found.append(file)
    return found


def granule_masks(path: Path) -> list[Path]:
    """The cloud mask of the Sentinel-2 granule whose ``IMG_DATA`` holds `path`, if any does."""
    path = _absolute(path)
    granules = [folder.parent for folder in (path, *path.parents) if folder.name == "IMG_DATA"]
    return [
        file
        for granule in granules[:1]
        for file in raster_files(granule / "QI_DATA")
        if file.name.startswith("MSK_CLASSI")
    ]


def sentinel_product(path: Path) -> Path | None:
    """The folder of the Sentinel-2 product that `path` is a part of."""
    path = _absolute(path)
    for folder in (path, *path.parents):
        if folder.name == "GRANULE":
            return folder.parent
    for folder in (path, *path.parents):
        if folder.name == "IMG_DATA":
            return folder.parent
    return path.parent if _SENTINEL_PRODUCT.match(path.parent.name) else None


def _absolute(path: Path) -> Path:
    # Links are not followed: a file from DVC's cache would lose its name and its neighbours.
    return Path(os.path.normpath(path.absolute()))


def _visible_files(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if not is_clutter(file.relative_to(folder)))
    return sorted(file for file in files if file.is_file())


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(12) for part in re.split(r"(\d+)", path.as_posix().lower())]

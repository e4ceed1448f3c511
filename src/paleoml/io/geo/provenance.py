"""Mark the rasters that paleoml writes, so that it replaces nothing but its own output."""

import hashlib
import json
import warnings
from collections.abc import Iterable
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

SOFTWARE = {"TIFFTAG_SOFTWARE": "paleoml"}


def answer_tags(raster: Path, model: str, side_files: Iterable[Path]) -> dict[str, str]:
    """The tags of a raster of answers: its model's hash, and the files written beside it.

    Each side file is named like the raster, with an ending of its own.
    """
    digests = {file.name.removeprefix(raster.stem): _digest(file) for file in side_files}
    return {"model": model, "side_files": json.dumps(digests)}


def earlier_answer(raster: Path) -> list[Path]:
    """A raster that ``predict`` wrote, and those of its side files that nobody has edited since.

    The list is empty for any other file, and for one that does not exist.
    """
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            source = rasterio.open(raster.absolute(), driver="GTiff")
    except RasterioIOError:
        return []
    with source:
        tags = source.tags()
        # The first release wrote no tags, but nothing else writes this band.
        is_untagged = source.descriptions == ("score",) and source.scales == (1 / 65535,)
    if "side_files" not in tags or not SOFTWARE.items() <= tags.items():
        return [raster] if is_untagged else []
    digests = json.loads(tags["side_files"])
    unchanged = [
        file
        for file in sorted(raster.parent.iterdir())
        if file.name.startswith(raster.stem)
        and (digest := digests.get(file.name.removeprefix(raster.stem)))
        and file.is_file()
        and digest == _digest(file)
    ]
    return [raster, *unchanged]


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()

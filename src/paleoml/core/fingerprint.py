"""Where a training's finished work is cached: a folder for each data set, code and settings."""

import hashlib
import json
import shutil
from importlib import metadata
from pathlib import Path

from paleoml.core.configuration import Configuration
from paleoml.core.folders import content_hash
from paleoml.core.places import cache_folder

_LIBRARIES = ("paleoml", "numpy", "scipy", "pandas", "scikit-learn", "rasterio")
_CHECKING_AND_DRAWING = ("great-expectations", "matplotlib")
_SHARED_CODE = ("io", "modelling", "report", "validation", "spatial_folds.py")
#: Enough for a lab's data sets and their recent versions.
_KEPT_TRAININGS = 20


def library_versions(configuration: Configuration) -> dict[str, str]:
    """The versions of the libraries that a training's numbers depend on."""
    names = _LIBRARIES + configuration.study.extra_packages
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def training_cache(configuration: Configuration, data: dict[str, str]) -> Path | None:
    """The folder for this training, whatever its grid. None where no cache can be made."""
    settings = configuration.portable()
    settings["train"].pop("grid", None)
    package = Path(__file__).parents[1]
    study = Path(str(configuration.study.config.__file__)).parent
    code = [
        content_hash(file)
        for place in (study, *(package / name for name in _SHARED_CODE))
        for file in ([place] if place.is_file() else sorted(place.rglob("*.py")))
    ]
    versions = library_versions(configuration) | {
        name: metadata.version(name) for name in _CHECKING_AND_DRAWING
    }
    key = json.dumps([data, settings, code, versions], sort_keys=True)
    try:
        folder = cache_folder(configuration.study.name) / "trainings"
        own = folder / hashlib.sha256(key.encode()).hexdigest()[:24]
        own.mkdir(parents=True, exist_ok=True)
        own.touch()
        newest_first = sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)
        for old in newest_first[_KEPT_TRAININGS:]:
            shutil.rmtree(old, ignore_errors=True)
    except OSError:
        return None
    return own

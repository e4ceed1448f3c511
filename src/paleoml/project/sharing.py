"""Copy a bundle for other people's eyes, less whatever could lead to a locality."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from paleoml.bundle import storage
from paleoml.bundle.manifest import FORMAT_VERSION, Manifest
from paleoml.bundle.reading import MANIFEST, Bundle
from paleoml.core.folders import file_hashes
from paleoml.report.pages import bundle_page

WITHHELD = "withheld"

_REPORT = "report.html"
# Format 1 does not list its private files, so only these are known to hold no position.
_SAFE_IN_FORMAT_1 = ("metrics.json", "trials.csv", "figures/scores.svg")
# Settings in which users type degrees. A tenth of a degree is about 10 km.
_SETTINGS_IN_DEGREES = ("region", "splits", "show_sites")
_FINER_THAN_A_TENTH = re.compile(r"(?<=\d\.\d)\d+")


def shareable_copy(bundle: Bundle, folder: Path) -> Bundle:
    """Write a bundle that gives the same answers under the same hash, and may be shared."""
    manifest = bundle.manifest.model_copy(deep=True)
    folder.mkdir(parents=True)
    for name in manifest.files:
        if manifest.public or not _is_private(name, manifest):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundle.file(name), folder / name)
    if manifest.public:
        shutil.copyfile(bundle.folder / MANIFEST, folder / MANIFEST)
        return Bundle(folder)
    if manifest.format_version == 1:
        # The stored model holds exact positions. Loading it migrates them away.
        storage.save(bundle.model, folder / "model")
        manifest.format_version, manifest.notes = FORMAT_VERSION, []
    manifest.original = bundle.hash
    manifest.files = file_hashes(folder)
    manifest.figures = _kept(manifest.figures, "figures/{}.svg", manifest)
    manifest.shown = _kept(manifest.shown, "tables/{}.csv", manifest)
    manifest.configuration = shareable_settings(manifest.configuration)
    # Findings and the account quote the cells that they are about.
    manifest.validation = replace(
        manifest.validation, findings=[], account=[], inputs=manifest.configuration["inputs"]
    )
    (folder / _REPORT).write_text(bundle_page(Bundle(folder, manifest)), encoding="utf-8")
    manifest.files = file_hashes(folder)
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return Bundle(folder)


def shareable_settings(settings: Any, in_degrees: bool = False) -> Any:
    """Settings with no position finer than about 10 km.

    >>> shareable_settings({"region": ["lon >= 36.1234"], "bounds": "1,2,3,4", "label": "p0.05"})
    {'region': ['lon >= 36.1'], 'bounds': 'withheld', 'label': 'p0.05'}
    """
    if isinstance(settings, dict):
        return {
            key: WITHHELD
            if key == "bounds" and value
            else shareable_settings(value, in_degrees or key in _SETTINGS_IN_DEGREES)
            for key, value in settings.items()
        }
    if isinstance(settings, list):
        return [shareable_settings(value, in_degrees) for value in settings]
    if isinstance(settings, str) and in_degrees:
        return _FINER_THAN_A_TENTH.sub("", settings)
    return settings


def _is_private(name: str, manifest: Manifest) -> bool:
    if manifest.format_version == 1:
        return name not in _SAFE_IN_FORMAT_1
    # The report embeds the private figures and tables, so it is drawn again without them.
    return name == _REPORT or name in manifest.private


def _kept(captions: dict[str, str], pattern: str, manifest: Manifest) -> dict[str, str]:
    return {name: text for name, text in captions.items() if pattern.format(name) in manifest.files}

"""Write what a reviewer needs to rerun a project, and nothing that leads to a locality."""

import io
import platform
import shutil
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from paleoml.bundle.reading import Bundle
from paleoml.core.folders import content_hash, replacing_file
from paleoml.core.study import STUDIES
from paleoml.datasets.source import SOURCE_FILE
from paleoml.errors import PaleomlError
from paleoml.io.geo.companions import image_files
from paleoml.project import git, wheels
from paleoml.project.creation import project_files
from paleoml.project.layout import PARAMS, Dataset, Project
from paleoml.project.overview import entries
from paleoml.project.positions import holds_positions
from paleoml.project.sharing import shareable_copy, shareable_settings
from paleoml.report.wording import metric_label, score_text

_SIGNATURE = b"Written by paleoml archive"
_DVC_SETTINGS = "[core]\n    no_scm = true\n    analytics = false\n    check_update = false\n"
_README = """\
# Data, settings and models for review

Made with paleoml{commit}, on Python {python}.

| Data set | Model | Measure | Held-out score (mean ± SD over folds) |
|---|---|---|---|
{rows}

`bundles/` holds the trained models. Open the `report.html` of each. `data/raw/` holds the input
files, `params.yaml` the settings, and `constraints.txt` the version of every library.

## Rerun it

In this folder:

```sh
python3 -m venv .venv
.venv/bin/pip install -c constraints.txt "./{wheel}"
{run}
```

The new models go to `models/`, and their report to `reports/index.html`. On another kind of
computer the last digits may differ. To set a new model beside ours:

```sh
.venv/bin/paleoml compare bundles/{first} models/{first}
```
{withheld}"""
_WITHHELD = """
## Withheld localities

These files may hold exact positions of fossil sites, so they are left out, as are maps and survey
plans. Ask the authors for them and for any setting that `params.yaml` rounds or withholds. Put
them in place, and run `.venv/bin/paleoml run`.

| File | SHA-256 |
|---|---|
"""


@dataclass
class Archived:
    """The data sets in an archive, and the files that were withheld, with their hashes."""

    bundles: dict[str, Bundle] = field(default_factory=dict)
    complete: list[str] = field(default_factory=list)
    withheld: dict[str, str] = field(default_factory=dict)
    untrained: list[str] = field(default_factory=list)


def write_archive(project: Project, out: Path) -> Archived:
    """Write a zip of every trained data set. It has no Git history, remote or credentials."""
    _require_replaceable(out)
    found = entries(project)
    if stale := [each for each in found if each.bundle and each.state != "current"]:
        reasons = " ".join(f"{each.dataset.name}: {each.reason}" for each in stale)
        raise PaleomlError(f"A rerun would not give these models. {reasons}")
    archived = Archived(untrained=[each.dataset.name for each in found if not each.bundle])
    params: dict[str, dict[str, Any]] = {study: {} for study in STUDIES}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for each in found:
            if each.bundle:
                entry = _add(each.dataset, each.bundle, folder, archived)
                params[each.dataset.study][each.dataset.name] = entry
        if not archived.bundles:
            raise PaleomlError("The project has no trained model. Run 'paleoml run' or 'dvc pull'.")
        _write_project(project, params, folder, archived)
        with replacing_file(out) as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.comment = _SIGNATURE
            for file in sorted(filter(Path.is_file, folder.rglob("*"))):
                archive.write(file, file.relative_to(folder), zipfile.ZIP_DEFLATED)
    return archived


def _require_replaceable(out: Path) -> None:
    if out.suffix.lower() != ".zip":
        raise PaleomlError(f"{out} must end in .zip.")
    if out.exists():
        if zipfile.is_zipfile(out):
            with zipfile.ZipFile(out) as earlier:
                if earlier.comment == _SIGNATURE:
                    return
        raise PaleomlError(f"{out} exists and is no archive of paleoml's. Give another --out.")


def _add(dataset: Dataset, bundle: Bundle, folder: Path, archived: Archived) -> dict[str, Any]:
    """Copy one data set and its bundle, and give its entry for ``params.yaml``."""
    raw, name = dataset.root / dataset.raw, f"{dataset.study}/{dataset.name}"
    if not raw.is_dir():
        raise PaleomlError(f"{dataset.raw} is not on this machine. Run 'dvc pull'.")
    shareable_copy(bundle, folder / "bundles" / name)
    archived.bundles[name] = bundle
    # Other files in the folder, such as field notes, take no part in a rerun.
    files = {
        file: key
        for key, path in dataset.configuration().inputs.files().items()
        for file in image_files(path)[1].values()
    }
    private = set() if bundle.manifest.public else _private_files(dataset, bundle, files)
    for file in [*files, *raw.glob(SOURCE_FILE)]:
        place = file.relative_to(dataset.root)
        if file in private:
            archived.withheld[place.as_posix()] = content_hash(file)
        else:
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / place)
    if not private:
        archived.complete.append(dataset.name)
    return dataset.entry if bundle.manifest.public else shareable_settings(dataset.entry)


def _private_files(dataset: Dataset, bundle: Bundle, files: dict[Path, str]) -> set[Path]:
    found = {f for f, key in files.items() if holds_positions(f, of_landmarks=key == "landmarks")}
    renames_positions = {"lon", "lat", "x", "y"} & set(dataset.configuration().inputs.columns)
    # The study read positions under names that were not recognised here, so any file may have them.
    if renames_positions or (bundle.manifest.private and not found):
        return set(files)
    # The small files that come with an image say where it is, too.
    fields = {files[file] for file in found}
    return {file for file, key in files.items() if key in fields}


def _write_project(project: Project, params: dict, folder: Path, archived: Archived) -> None:
    studies = {name.partition("/")[0] for name in archived.bundles}
    extras = sorted(study for study in studies if STUDIES[study].extra_packages)
    wheel = wheels.write_wheel(folder).name + (f"[{','.join(extras)}]" if extras else "")
    settings = io.StringIO()
    YAML().dump(params, settings)
    pins = "".join(f"{name}=={version}\n" for name, version in wheels.all_pins(extras).items())
    files = project_files() | {
        PARAMS: settings.getvalue(),
        "constraints.txt": pins,
        ".dvc/config": _DVC_SETTINGS,
        "README.md": _readme(project, wheel, archived),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def _readme(project: Project, wheel: str, archived: Archived) -> str:
    rows = [
        f"| {name}{' (simulated)' if bundle.manifest.simulated else ''} | {bundle.short_hash} "
        f"| {metric_label(bundle.manifest.metric)} "
        f"| {score_text(bundle.manifest.score_of('saved'))} |"
        for name, bundle in archived.bundles.items()
    ]
    commit = git.resolve(project.root, "HEAD")[:8]
    edits = " with uncommitted edits" if git.is_dirty(project.root) else ""
    withheld = "".join(f"| `{name}` | `{sha}` |\n" for name, sha in archived.withheld.items())
    return _README.format(
        commit=f" from commit {commit}{edits}" if commit else "",
        python=platform.python_version(),
        rows="\n".join(rows),
        wheel=wheel,
        run=" ".join([".venv/bin/paleoml run", *(archived.complete if withheld else [])]),
        first=next(iter(archived.bundles)),
        withheld=_WITHHELD + withheld if withheld else "",
    )

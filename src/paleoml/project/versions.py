"""Record the software that results depend on, so that an upgrade reruns what it affects.

DVC sees only a project's own files. The stages therefore depend on a small file for each study,
which names the versions of the libraries that the study imports, and fingerprints paleoml's code.
"""

import hashlib
import json
import re
from functools import cache
from importlib import metadata
from pathlib import Path

from paleoml.core.study import STUDIES

FOLDER = Path("data/versions")

_MISSING = "not installed"
_PACKAGE = Path(__file__).parents[1]
# The libraries that can change a number, by the name under which they are imported.
_LIBRARIES = {
    "commonnexus": "commonnexus",
    "great_expectations": "great-expectations",
    "gudhi": "gudhi",
    "numpy": "numpy",
    "ot": "pot",
    "pandas": "pandas",
    "pint": "pint",
    "python_calamine": "python-calamine",
    "rasterio": "rasterio",
    "rdata": "rdata",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "trimesh": "trimesh",
}
# Code that only draws, logs or checks: a change to it leaves every model as it was.
_NOT_FOLLOWED = ("paleoml.report", "paleoml.tracking", "paleoml.validation.engine")
_IMPORT = re.compile(r"^ *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)


def record_versions(root: Path) -> dict[str, str]:
    """Write the files, and say what changed in each."""
    (root / FOLDER).mkdir(parents=True, exist_ok=True)
    upgrades = {}
    for part in ("datasets", "validation", *STUDIES):
        before, now = recorded(root, part), installed(root, part)
        if now != before:
            text = json.dumps(now, indent=2) + "\n"
            (root / FOLDER / f"{part}.json").write_text(text, encoding="utf-8", newline="\n")
        upgrades[part] = changes(before, now)
    return upgrades


def recorded(root: Path, part: str) -> dict[str, str]:
    """The versions that the last run used."""
    file = root / FOLDER / f"{part}.json"
    return json.loads(file.read_bytes()) if file.is_file() else {}


def locked(lock: bytes, study: str) -> frozenset[bytes]:
    """DVC's name for the versions that a study's stages used, from the text of ``dvc.lock``."""
    entry = rf"path: {FOLDER.as_posix()}/{study}.json\s+hash: md5\s+md5: (\w+)"
    return frozenset(re.findall(entry.encode(), lock))


def installed(root: Path, part: str) -> dict[str, str]:
    """The versions that a study, ``validation`` or ``datasets`` would use now."""
    if part in STUDIES:
        package = f"{STUDIES[part].parent}.{part}"
        files, imported = _reached({*_modules_in(package), "paleoml.core.pipeline"})
    else:
        files, imported = _reached(_modules_in(f"paleoml.{part}"))
    versions = {name: _version(name) for key, name in _LIBRARIES.items() if key in imported}
    if _PACKAGE.is_relative_to(root / "src"):
        # Here dvc.yaml lists the source folders themselves.
        return versions
    code = hashlib.sha256("".join(map(_text, sorted(files, key=Path.as_posix))).encode())
    return {"paleoml": _version("paleoml"), "paleoml's code": code.hexdigest()[:8]} | versions


def changes(before: dict[str, str], now: dict[str, str]) -> str:
    """The versions that differ, in words.

    >>> changes({"numpy": "2.3", "scipy": "1.17"}, {"numpy": "2.4", "scipy": "1.17"})
    'numpy went from 2.3 to 2.4'
    """
    return ", ".join(
        f"{name} went from {before[name]} to {version}"
        for name, version in now.items()
        if before.get(name, version).partition("+")[0] != version and version != _MISSING
    )


def _reached(modules: set[str]) -> tuple[set[Path], set[str]]:
    """The files of these modules and of all that they import, and the packages among those."""
    waiting, seen = list(modules), set(modules)
    while waiting:
        new = _imports(waiting.pop()) - seen
        seen |= new
        waiting += new
    files = {file for module in seen if (file := _file(module))}
    return files, {module.partition(".")[0] for module in seen}


@cache
def _imports(module: str) -> set[str]:
    file = _file(module)
    names = set()
    for plain, package, members in _IMPORT.findall(_text(file) if file else ""):
        names |= {plain or package, *(f"{package}.{name}" for name in re.findall(r"\w+", members))}
    return {name for name in names if not name.startswith(_NOT_FOLLOWED)}


def _modules_in(package: str) -> set[str]:
    files = _PACKAGE.parent.joinpath(*package.split(".")).rglob("*.py")
    return {".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts) for file in files}


@cache
def _file(module: str) -> Path | None:
    if not module.startswith("paleoml."):
        return None
    path = _PACKAGE.parent.joinpath(*module.split("."))
    for file in (path.with_suffix(".py"), path / "__init__.py"):
        # On macOS and Windows the class Bundle would otherwise pass for a module, bundle.py.
        if module.islower() and file.is_file():
            return file
    return None


@cache
def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8")


@cache
def _version(name: str) -> str:
    try:
        # A build's label, as in 2.4.0+mkl, differs between colleagues' machines.
        return metadata.version(name).partition("+")[0]
    except metadata.PackageNotFoundError:
        return _MISSING

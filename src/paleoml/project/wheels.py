"""Pack the running paleoml as a wheel, and list the libraries that are installed with it.

paleoml is in no package index, so logged models and archives carry their own copy.
"""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_PACKAGE = Path(__file__).parents[1]
_WHEEL = "Wheel-Version: 1.0\nGenerator: paleoml\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """Write the wheel into a folder. The same source gives the same bytes."""
    path = folder / f"paleoml-{metadata.version('paleoml')}-py3-none-any.whl"
    path.write_bytes(_wheel())
    return path


def direct_pins(extras: Iterable[str] = ()) -> dict[str, str]:
    """The installed version of each library that paleoml itself asks for."""
    names = (canonicalize_name(each.name) for each in _required("paleoml", extras))
    return {name: version for name in sorted(names) if (version := _installed(name))}


def all_pins(extras: Iterable[str] = ()) -> dict[str, str]:
    """The same, with all that those libraries need in turn."""
    waiting = list(_required("paleoml", extras))
    seen, pins = set(), {}
    while waiting:
        each = waiting.pop()
        name = canonicalize_name(each.name)
        if (name, frozenset(each.extras)) not in seen and (version := _installed(name)):
            seen.add((name, frozenset(each.extras)))
            pins[str(name)] = version
            waiting += _required(name, each.extras)
    return dict(sorted(pins.items()))


def _required(package: str, extras: Iterable[str]) -> Iterator[Requirement]:
    settings = [{"extra": extra} for extra in ("", *extras)]
    for each in map(Requirement, metadata.requires(package) or []):
        if each.marker is None or any(map(each.marker.evaluate, settings)):
            yield each


@cache
def _installed(name: str) -> str:
    try:
        # No index serves a build's label, such as +cpu, to everyone.
        return metadata.version(name).partition("+")[0]
    except metadata.PackageNotFoundError:
        return ""


@cache
def _wheel() -> bytes:
    files = {
        path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes()
        for path in sorted(_PACKAGE.rglob("[!.]*"), key=Path.as_posix)
        if path.is_file() and "__pycache__" not in path.parts
    }
    installed = metadata.distribution("paleoml")
    info = f"paleoml-{installed.version}.dist-info"
    for name in ("METADATA", "entry_points.txt"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = _WHEEL.encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}" for name, data in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,\n"]).encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()

"""Replace only what paleoml wrote itself, and only while nobody has changed it.

What was written is remembered in the user's cache, so that no marker is left among their files.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from paleoml.core.folders import content_hash, replacing_file
from paleoml.errors import PaleomlError


@contextmanager
def replacing_own(
    target: Path, looks_own: Callable[[Path], bool], inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """As `replacing_file`, but refuse to lose any file that is not paleoml's untouched output.

    The side files of the earlier output go with it.

    Parameters
    ----------
    looks_own
        Judges a file that there is no memory of, such as one written on another machine.
    inputs
        Files that were read for this output, which are never replaced or removed.
    """
    require_own(target, looks_own)
    folder, earlier = target.resolve().parent, _remembered(target)
    read = {path.resolve().name for path in inputs if path.resolve().parent == folder}
    with replacing_file(target) as draft:
        yield draft
        written = {file.name: content_hash(file) for file in draft.parent.iterdir()}
        for name, digest in written.items():
            if name in read:
                raise PaleomlError(
                    f"Writing {name} would overwrite an input. Give --out another name."
                )
            if not ((folder / name).is_file() and content_hash(folder / name) == digest):
                _require_untouched(folder / name, earlier, looks_own)
    for name in earlier.keys() - written.keys() - read:
        if (folder / name).is_file() and content_hash(folder / name) == earlier[name]:
            (folder / name).unlink()
    with suppress(OSError):
        _memory(target).parent.mkdir(parents=True, exist_ok=True)
        _memory(target).write_text(json.dumps(written), encoding="utf-8")


def forget(target: Path) -> None:
    """Drop the memory of an output that is about to be deleted."""
    with suppress(OSError):
        _memory(target).unlink()


def require_own(target: Path, looks_own: Callable[[Path], bool]) -> None:
    """Refuse a destination that holds anything but paleoml's untouched output."""
    _require_untouched(target.resolve(), _remembered(target), looks_own)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Refuse to start on a folder that another training is writing."""
    lock = _memory(folder).with_suffix(".lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock, timeout=0))
        except Timeout:
            raise PaleomlError(
                f"Another training is writing {folder}. Wait for it, or give --out another folder."
            ) from None
        except OSError:
            pass  # A home that cannot be written to must not stop a training.
        yield


def _require_untouched(
    file: Path, earlier: dict[str, str], looks_own: Callable[[Path], bool]
) -> None:
    if not file.exists() or (file.is_file() and file.stat().st_size == 0):
        return
    if file.name in earlier:
        if content_hash(file) == earlier[file.name]:
            return
        cause = "has been changed since paleoml wrote it"
    elif file.is_file() and looks_own(file):
        return
    else:
        cause = "exists and is no earlier answer of paleoml's"
    raise PaleomlError(
        f"{file.name} {cause}, so it was left alone. Give --out another name, or remove the file."
    )


def _remembered(target: Path) -> dict[str, str]:
    try:
        return json.loads(_memory(target).read_bytes())
    except (OSError, ValueError):
        return {}


def _memory(target: Path) -> Path:
    name = hashlib.sha256(bytes(target.resolve())).hexdigest()[:32]
    return user_cache_path("paleoml") / "written" / f"{name}.json"

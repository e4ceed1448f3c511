"""Settle the conflicts that a Git merge leaves in ``dvc.lock`` and ``params.yaml``.

Git compares lines, so it sees a conflict when two branches each add a data set at the same place.
Here the files are merged entry by entry.
"""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from paleoml.core.folders import replacing_file
from paleoml.errors import PaleomlError, listed
from paleoml.project import git
from paleoml.project.layout import LOCK, PARAMS

_ABSENT = object()
# Git's index holds the common ancestor, our side and their side under these names.
_SIDES = (":1", ":2", ":3")


def resolve_conflicts(root: Path) -> list[str]:
    """Merge and stage the two files, and say what is left to do."""
    unmerged = git.ask(root, "diff", "--name-only", "--relative", "--diff-filter=U").splitlines()
    if not unmerged:
        raise PaleomlError("Git reports no conflict here.")
    said = []
    for name in (LOCK, PARAMS):
        if name in unmerged and b"<<<<<<< " in (root / name).read_bytes():
            clashes = _merge_file(root, name)
            if clashes and name == PARAMS:
                said.append(f"Both branches changed {listed(clashes)} in {PARAMS}.")
                continue
            git.ask(root, "add", "--", name)
            unmerged.remove(name)
            said.append(f"Merged {name}.")
    if unmerged:
        remedy = "Only you can say which side is right: edit them, and 'git add' them."
        raise PaleomlError(" ".join([*said, f"Still in conflict: {listed(unmerged)}.", remedy]))
    return said


def _merge_file(root: Path, name: str) -> list[str]:
    """Merge one file, and list what both sides changed. Settings are then left as they were."""
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 1000
    base, ours, theirs = (editor.load(side) or {} for side in git.contents(root, _SIDES, name))
    # A stage's record is right only as a whole. Ours is kept, and DVC then reruns the stage.
    clashes = _merge(base, ours, theirs, depth=1 if name == LOCK else 99)
    if name == LOCK or not clashes:
        with replacing_file(root / name) as draft:
            editor.dump(ours, draft)
    return clashes


def _merge(base: Any, ours: Any, theirs: Any, depth: int) -> list[str]:
    """Bring their changes into `ours`, looking `depth` levels down where both made some."""
    clashes = []
    for key in dict.fromkeys([*ours, *theirs]):
        old, our, their = (side.get(key, _ABSENT) for side in (base, ours, theirs))
        if their in (old, our):
            continue
        if our == old and their is _ABSENT:
            del ours[key]
        elif our == old:
            ours[key] = their
        elif depth and isinstance(our, dict) and isinstance(their, dict):
            inner = _merge(old if isinstance(old, dict) else {}, our, their, depth - 1)
            clashes += [f"{key}.{each}" for each in inner]
        else:
            clashes.append(str(key))
    return clashes

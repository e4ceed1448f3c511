"""Files that operating systems and editors leave beside a user's own."""

from pathlib import PurePath

_NAMES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "$recycle.bin", "@eadir"}


def is_clutter(path: PurePath | str) -> bool:
    """Whether a file, or a folder on the way to it, is hidden, a lock file or a thumbnail store.

    Give the path relative to the folder or archive that is being listed.

    >>> [is_clutter(name) for name in ("._skull.ply", "scans/Thumbs.db", "~$a.xlsx", "skull.ply")]
    [True, True, True, False]
    """
    return any(
        part.lower() in _NAMES or (part.startswith((".", "~$")) and part != "..")
        for part in PurePath(path).parts
    )

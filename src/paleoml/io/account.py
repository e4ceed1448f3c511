"""The account of how files were read, so that nothing is merged, dropped or converted unseen.

Any reader may `record` a line. The runner opens `reading`, and shows the user what it collects.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LINES: ContextVar[list[str] | None] = ContextVar("account", default=None)
_ENCODING: ContextVar[str | None] = ContextVar("encoding", default=None)


@contextmanager
def reading(encoding: str | None = None) -> Iterator[list[str]]:
    """Yield the list that fills with the account of the files read inside the block.

    >>> with reading() as lines:
    ...     record("teeth.csv: 40 specimens and 6 traits.")
    >>> lines
    ['teeth.csv: 40 specimens and 6 traits.']
    """
    lines: list[str] = []
    lines_token, encoding_token = _LINES.set(lines), _ENCODING.set(encoding)
    try:
        yield lines
    finally:
        _LINES.reset(lines_token)
        _ENCODING.reset(encoding_token)


def record(line: str) -> None:
    """Add a sentence that names the file, what was done, and the option that changes it."""
    lines = _LINES.get()
    if lines is not None and line not in lines:
        lines.append(line)


def stated_encoding() -> str | None:
    """The user's ``--encoding``, if one was given."""
    return _ENCODING.get()

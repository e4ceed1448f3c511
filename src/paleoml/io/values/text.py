"""A file's bytes as text."""

import codecs
import re
from pathlib import Path

from paleoml.errors import PaleomlError
from paleoml.io import account


def read_utf8(path: Path) -> bytes:
    """`read_text` as UTF-8. A large file of plain ASCII is not copied twice to get there."""
    content = path.read_bytes()
    is_plain = content.isascii() and b"\0" not in content and not account.stated_encoding()
    return content if is_plain else read_text(path).encode()


def read_text(path: Path) -> str:
    """Read UTF-8, or a file with a byte-order mark; or else ``--encoding``, or Windows-1252."""
    from bs4 import UnicodeDammit

    content, stated = path.read_bytes(), account.stated_encoding()
    if not content:
        return ""
    # UTF-16 without accents is also valid UTF-8, full of zeros.
    tried = [stated] if stated and b"\0" in content else ["utf-8", stated or "cp1252"]
    try:
        allowed = {codecs.lookup(name).name for name in tried}
    except LookupError:
        raise PaleomlError(
            f"--encoding {stated} is not known. Usual ones are cp1250, mac-roman and gb18030."
        ) from None
    decoded = UnicodeDammit(content, user_encodings=tried)
    text, used = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text:
        raise PaleomlError(
            f"{path.name} is not a text table, or is UTF-16 without its mark. Save it as CSV "
            "(UTF-8) or as .xlsx, or give --encoding utf-16-le."
        )
    if not used.startswith("utf"):
        if stated and codecs.lookup(used).name not in allowed:
            raise PaleomlError(f"{path.name} is neither UTF-8 nor {stated}. Correct --encoding.")
        word = re.search(r"[^\s,;|\"]{0,20}[^\0-\x7f][^\s,;|\"]{0,20}", text)
        account.record(
            f"{path.name} is not UTF-8, and was read as {used}"
            + (f", which gives {word[0]!r}" if word else "")
            + ". If names look wrong, give its encoding, as in --encoding cp1250."
        )
    return text

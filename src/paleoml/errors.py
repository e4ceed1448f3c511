"""Errors that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class PaleomlError(ValueError):
    """A problem with the user's files or settings. The message names the cause and the remedy."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join the first few items and count the rest.

    >>> listed(range(5), most=3)
    '0, 1, 2 and 2 more'
    """
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near.

    >>> suggestion("aplha", ["alpha", "factors"])
    "Did you mean 'alpha'?"
    """
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"The choices are: {listed(by_lower_case.values(), most=20) or 'none'}."

"""Keep credentials out of everything that is printed or stored."""

import re

_USER_INFO = re.compile(r"(?<=://)\S*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S+")


def redact(text: str) -> str:
    """Remove the user, password and query from every address in `text`.

    >>> redact("https://ana:pass@example.org/mlflow?token=abc is down")
    'https://example.org/mlflow is down'
    """
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))

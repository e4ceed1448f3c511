"""Labels that differ only in how they were typed."""

import unicodedata

import numpy as np
import pandas as pd


def spelling_key(text: str) -> str:
    """What two spellings of a state or name share: all but case, underscores and a full stop."""
    words = unicodedata.normalize("NFKC", text).replace("_", " ").split()
    return " ".join(words).casefold().removesuffix(".")


def one_spelling(texts: pd.Series) -> pd.Series:
    """Respell each text in the commonest way that it is written."""
    codes, written = pd.factorize(texts, sort=True)
    counts = np.bincount(codes[codes >= 0], minlength=len(written))
    usual: dict[str, str] = {}
    for text in written[np.argsort(-counts, kind="stable")].tolist():
        usual.setdefault(spelling_key(text), text)
    respelled = pd.array([usual[spelling_key(text)] for text in written.tolist()], dtype="str")
    return pd.Series(respelled.take(codes, allow_fill=True), index=texts.index)

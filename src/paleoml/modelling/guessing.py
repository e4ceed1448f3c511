"""Test whether a model does better than guessing. One that fails gives no ``ok``."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from paleoml.bundle.storage import storable

#: The normal's one-sided 1% point. The test is held to 1%, not 5%, because cross-validated
#: answers share training rows and so vary more than independent ones would.
_CRITICAL_Z = 2.326

NO_BETTER = "the model could not be shown to do better than guessing"


@storable("guessing")
@dataclass(frozen=True)
class Guessing:
    """Whether a model beat guessing on held-out data, and the sentence that says so."""

    beaten: bool
    sentence: str


def against_guessing(gains: ArrayLike, units: ArrayLike | None = None) -> Guessing:
    """Test that held-out answers gain on a guess, by flipping the sign of each unit's gain.

    With :math:`g_u` the total gain of unit :math:`u`, the statistic is
    :math:`z = \\sum g_u / \\sqrt{\\sum g_u^2}`, which is close to standard normal when each sign
    is as likely as the other (Efron 1969, "Student's t-test under symmetry conditions").

    Parameters
    ----------
    gains
        For each held-out case, the loss of a guess less the model's.
    units
        The individual, site or region of each case. Only different units count as independent.

    Examples
    --------
    >>> against_guessing([1] * 4).beaten, against_guessing([1] * 10).beaten
    (False, True)
    """
    gains = np.asarray(gains, dtype=float)
    if units is not None:
        gains = np.bincount(np.unique(np.asarray(units), return_inverse=True)[1], gains)
    spread = np.sqrt(np.sum(gains**2))
    return verdict(bool(spread > 0 and gains.sum() / spread > _CRITICAL_Z))


def names_against_guessing(
    guesses: ArrayLike, truth: ArrayLike, units: ArrayLike | None = None
) -> Guessing:
    """Test held-out names against the same names dealt at random, and against the commonest.

    Examples
    --------
    >>> truth = [0] * 95 + [1] * 5
    >>> names_against_guessing([0] * 100, truth).beaten
    False
    >>> names_against_guessing([0, 1] * 10, [0, 1] * 10).beaten
    True
    """
    guesses, truth = np.asarray(guesses), np.asarray(truth)
    right = guesses == truth
    if not len(right) or right.mean() <= commonest_share(truth):
        return verdict(False)
    codes = np.unique(np.concatenate([guesses, truth]), return_inverse=True)[1].reshape(2, -1)
    guessed, true = (np.bincount(row, minlength=codes.max() + 1) / len(row) for row in codes)
    # Each case's term of the covariance between guesses and truth, whose mean is 0 by chance.
    gains = right - true[codes[0]] - guessed[codes[1]] + guessed @ true
    return against_guessing(gains, units)


def commonest_share(truth: ArrayLike) -> float:
    """The accuracy of always naming the commonest class.

    It is taken over all the specimens. A fold's own commonest class is the one that the fold
    happens to test least, which scores two equal classes at well under 0.5.

    >>> commonest_share(["a", "b", "a", "b"])
    0.5
    """
    counts = np.unique(np.asarray(truth), return_counts=True)[1]
    return float(counts.max() / counts.sum())


def verdict(beaten: bool) -> Guessing:
    """The outcome of a test against guessing, in words."""
    if beaten:
        return Guessing(True, "On held-out data this model does better than guessing.")
    return Guessing(
        False,
        "This model could not be shown to do better than guessing. Do not rely on it: none of "
        "its answers is ok.",
    )

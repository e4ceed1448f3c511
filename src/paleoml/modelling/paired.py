"""Whether two procedures really differ, from their scores on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit


@dataclass(frozen=True)
class Difference:
    """The mean difference over folds, with its 95% interval."""

    mean: float
    low: float
    high: float
    n_folds: int

    @property
    def is_real(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0 or self.high < 0


def paired_difference(
    first: Sequence[float], second: Sequence[float], test_to_train: float
) -> Difference:
    """The second scores less the first, with the corrected interval of Nadeau and Bengio (2003).

    Folds share training rows, so the variance of the mean of :math:`k` differences is taken as
    :math:`(1/k + n_\\mathrm{test}/n_\\mathrm{train}) s^2`, and not as :math:`s^2/k`.

    Parameters
    ----------
    test_to_train
        The size of a fold's test set over that of its training set.

    Examples
    --------
    >>> found = paired_difference([0.70, 0.72, 0.68, 0.71], [0.80, 0.84, 0.77, 0.80], 1 / 3)
    >>> round(found.mean, 3), round(found.low, 3), found.is_real
    (0.1, 0.066, True)
    """
    differences = np.subtract(second, first)
    k, mean = len(differences), float(differences.mean())
    if k < 2:
        return Difference(mean, -np.inf, np.inf, k)
    margin = float(stdtrit(k - 1, 0.975) * differences.std(ddof=1) * np.sqrt(1 / k + test_to_train))
    return Difference(mean, mean - margin, mean + margin, k)

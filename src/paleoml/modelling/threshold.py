"""The lowest score at which answers keep the promise of ``ok``."""

import numpy as np


def lowest_safe_score(
    scores: np.ndarray,
    wrong: np.ndarray,
    mixtures: np.ndarray,
    level: float,
    unit_size: float = 1.0,
    class_share: float = 0.0,
) -> float:
    """The threshold that passes the most held-out answers while `level` of them are right.

    As in conformal risk control (Angelopoulos et al. 2024), the sample's size is allowed for by
    imagining one more error than was seen: an individual, or a whole unseen class that passes as
    freely as a known one, whichever is larger. Call that :math:`a`. With :math:`w` errors among
    :math:`n` passed answers, all counted in individuals, and their standard error :math:`s` to
    spare, the threshold must give :math:`(w + s + a) / (n + 1) \\le 1 - \\mathrm{level}`.

    Parameters
    ----------
    scores
        Higher is surer. An answer with infinity has passed already, and one with minus infinity
        cannot pass.
    wrong
        Whether each answer is wrong.
    mixtures
        Of shape (mixtures, answers): weights, in specimens. The promise must hold under each.
        The first weighs only the ordinary answers, and the others add those of withheld classes.
    unit_size
        The number of specimens in an average individual.
    class_share
        The share of all specimens that the imagined class would make up.

    Returns
    -------
    float
        Infinity, when no threshold is safe.

    Examples
    --------
    It takes nineteen right answers to show 95%:

    >>> [lowest_safe_score(np.ones(n), np.zeros(n), np.ones((1, n)), 0.95) for n in (18, 19)]
    [inf, 1.0]
    """
    order = np.argsort(-scores, kind="stable")
    scores, weights = scores[order], mixtures[:, order] / unit_size
    passed, errors = weights.cumsum(axis=1), (weights * wrong[order]).cumsum(axis=1)
    imagined = np.maximum(1, class_share * passed)
    # A withheld individual weighs a fraction of an ordinary one, so its errors vary less.
    is_ordinary = mixtures[0] > 0
    withheld_weight = mixtures[:, ~is_ordinary].sum(axis=1, keepdims=True) / mixtures[0].sum()
    one_individual = np.where(is_ordinary[order], 1, withheld_weight)
    variance = (weights * wrong[order] * one_individual).cumsum(axis=1)
    risk = (errors + np.sqrt(variance) + imagined) / (passed + 1)
    ends_a_tie = np.append(scores[1:] < scores[:-1], True)
    safe = (risk <= 1 - level + 1e-12).all(axis=0) & ends_a_tie & np.isfinite(scores)
    return float(scores[safe].min(initial=np.inf))

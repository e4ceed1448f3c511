"""Which bands make the clusters."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from paleoml.core import parallel

# Enough for standard errors of a tenth of the largest importance, or less.
_TREES = 48
_PIXELS = 6000


def band_importance(
    pixels: NDArray, labels: NDArray, target: int | None, bands: list[str], seed: int
) -> pd.DataFrame:
    """Breiman's permutation importance, in a random forest that predicts each pixel's cluster.

    Each tree's accuracy on its out-of-bag pixels is compared with that after shuffling one band,
    for all pixels and for the target cluster's. scikit-learn's forest keeps those pixels private,
    so the trees are grown here.

    Returns
    -------
    DataFrame
        The mean loss of accuracy over the trees, and its standard error, for each band.
    """
    # A target of one pixel in a thousand must still be seen, so its pixels are all taken.
    rows = np.union1d(np.arange(min(_PIXELS, len(labels))), np.flatnonzero(labels == target)[:200])
    task = partial(_losses, np.ascontiguousarray(pixels[rows], "f4"), labels[rows], target)
    losses = np.array(parallel.run(task, [(seed, tree) for tree in range(_TREES)], threads=True))
    means, errors = losses.mean(axis=0), losses.std(axis=0, ddof=1) / np.sqrt(_TREES)
    columns = {
        "overall": means[0],
        "overall_se": errors[0],
        "target": means[1],
        "target_se": errors[1],
    }
    table = pd.DataFrame({"band": bands, **columns}).round(5)
    if target is None:
        table = table.drop(columns=["target", "target_se"])
    return table.sort_values("overall", ascending=False, kind="stable", ignore_index=True)


def _losses(pixels: NDArray, labels: NDArray, target: int | None, seed: tuple[int, int]) -> NDArray:
    rng = np.random.default_rng(seed)
    draws = rng.multinomial(len(labels), np.full(len(labels), 1 / len(labels)))
    tree = DecisionTreeClassifier(max_features="sqrt", random_state=rng.integers(2**31))
    tree.fit(pixels, labels, sample_weight=draws)
    unseen, truth = pixels[draws == 0], labels[draws == 0]
    versions = np.tile(unseen, (pixels.shape[1] + 1, 1, 1))
    for band, version in enumerate(versions[1:]):
        version[:, band] = rng.permutation(unseen[:, band])
    is_right = tree.predict(np.concatenate(versions)).reshape(len(versions), -1) == truth
    lost = is_right[0].astype(float) - is_right[1:]
    in_target = truth == target
    return np.array([lost.mean(axis=1), lost[:, in_target].sum(axis=1) / max(in_target.sum(), 1)])

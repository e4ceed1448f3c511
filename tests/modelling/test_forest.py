"""Saved trees against scikit-learn's own."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from paleoml.modelling.forest import Forest


def fitted(X):
    return RandomForestRegressor(20, random_state=0).fit(X, np.nansum(X, axis=1))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_it_answers_as_scikit_learn_does_even_at_a_threshold(missing):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 3)) < missing, np.nan, rng.normal(size=(300, 3)))
    reference = fitted(X)
    forest = Forest.from_sklearn(reference)
    thresholds = forest.threshold[np.isfinite(forest.threshold)]
    new = np.vstack([X, rng.choice(thresholds, (3000, 3))])
    np.testing.assert_allclose(forest.predict(new)[:, 0], reference.predict(new), atol=1e-12)


def test_a_tree_that_loops_is_refused():
    forest = Forest.from_sklearn(fitted(np.arange(20.0).reshape(10, 2)))
    forest.children[0] = 0
    with pytest.raises(ValueError, match="loops back"):
        forest.predict(np.zeros((1, 2)))

"""The checks of scikit-learn that an estimator cannot pass, each with its reason."""

EXPECTED_FAILURES = {}

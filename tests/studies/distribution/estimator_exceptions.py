"""The checks of scikit-learn that an estimator cannot pass, with the reason. There are none."""

EXPECTED_FAILURES = {}

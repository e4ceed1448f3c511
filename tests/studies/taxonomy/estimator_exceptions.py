"""The scikit-learn checks that the study's estimators fail, each with the reason."""

EXPECTED_FAILURES = {}

"""scikit-learn's own checks, on every estimator that paleoml offers."""

import runpy
from pathlib import Path

from sklearn.utils.estimator_checks import parametrize_with_checks

from paleoml import estimators

EXPECTED_FAILURES = {
    name: reasons
    for file in Path(__file__).parents[1].glob("studies/*/estimator_exceptions.py")
    for name, reasons in runpy.run_path(file)["EXPECTED_FAILURES"].items()
}


@parametrize_with_checks(
    [getattr(estimators, name)() for name in estimators.__all__],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator).__name__, {}),
    xfail_strict=True,
)
def test_an_estimator_keeps_scikit_learn_s_contract(estimator, check):
    check(estimator)

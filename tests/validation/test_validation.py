import numpy as np
import pandas as pd

from paleoml.validation import rules
from paleoml.validation.engine import run_suite

FIX = {"remedy": "Fix it."}
FRAME = pd.DataFrame(
    {"lat": [1, 95, np.inf, np.nan], "site": ["a", "a", None, "b"], "empty": np.nan},
    index=[2, 3, 4, 7],
)
FAILURES = {
    rules.MinRows(5, **FIX): "it has 4 rows, and needs at least 5.",
    rules.Between(
        "lat", -90, 90, **FIX
    ): "rows 3, 4: lat is 95, inf, which is not between -90 and 90.",
    rules.Between("lat", **FIX): "row 4: lat is inf, which is not a finite number.",
    rules.Filled("lat", **FIX): "row 7: lat is empty.",
    rules.Filled("lon", **FIX): "there is no column 'lon'.",
    rules.Unique("site", **FIX): "rows 2, 3: site is 'a', which is not unique.",
    rules.OneOf("site", ("a",), problem="is new", **FIX): "row 7: site is 'b', which is new.",
    rules.Varies("empty", **FIX): "empty has 0 different values, and needs 2.",
}


def test_each_failure_names_the_file_rows_value_and_remedy():
    report = run_suite([rules.Checked("sites.csv", FRAME, list(FAILURES))])
    assert list(map(str, report.errors)) == [
        f"sites.csv: {why} Fix it." for why in FAILURES.values()
    ]


def test_good_data_passes_and_warnings_do_not_stop_it():
    checks = [rules.Between("lat", -90, 90, **FIX), rules.MinRows(9, severity="warning", **FIX)]
    report = run_suite([rules.Checked("sites.csv", FRAME.head(1), checks)])
    report.require_passed()
    assert [check.passed for check in report.checks] == [True, False]
    assert len(report.warnings) == 1

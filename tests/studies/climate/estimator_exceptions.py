EXPECTED_FAILURES = {
    "Fortelius2016": {"check_fit2d_1feature": "The published equation takes two traits."},
}

"""Folds, the nested search, calibration and status, which every study shares."""

"""Bring the bundles of earlier formats up to date, as they are loaded."""

import statistics
from importlib import import_module

from paleoml.bundle.manifest import Manifest
from paleoml.bundle.storage import Upgrades
from paleoml.modelling.guessing import verdict


def upgrades(study: str, format_version: int) -> Upgrades:
    """What must be done to the stored objects of a bundle with this format."""
    if format_version > 1:
        return {}
    return import_module(f"{__name__}.{study}").FROM_FORMAT_1


def upgrade_manifest(manifest: Manifest) -> None:
    """Add what format 1 lacks. To beat guessing, its score must lead by two standard errors."""
    saved, baseline = manifest.score_of("saved"), manifest.score_of("baseline")
    if manifest.format_version > 1:
        return
    if manifest.prediction_columns:
        manifest.prediction_columns["model"] = "str"
    if not (saved and baseline and saved.sd is not None):
        return
    lead = statistics.fmean(saved.folds) - statistics.fmean(baseline.folds)
    manifest.guessing = verdict(lead > 2 * saved.sd / len(saved.folds) ** 0.5)

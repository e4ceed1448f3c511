"""Upgrades of the distribution study's stored objects.

Format 1 held exact positions, and named some sites by them. Both go as the model is loaded, so
that no copy of it can give them away. The bundle's own folder still answers with exact positions.
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from paleoml.bundle import storage
from paleoml.modelling.calibration import IsotonicCalibration
from paleoml.studies.distribution.methods.assemblages import coarsened
from paleoml.studies.distribution.methods.context import ContextModel, Evidence
from paleoml.studies.distribution.methods.outliers import Outliers
from paleoml.studies.distribution.model import DistributionModel

_POSITION = re.compile(r"-?\d+\.\d+(e-?\d+)? -?\d+\.\d+(e-?\d+)?")
# Each of age and place has since gained two lines of evidence.
_NEW_LINES = 4


def _model(attributes: dict[str, Any], exact: bool = False) -> DistributionModel:
    sites, recommender = attributes["sites"], attributes["recommender"]
    if not exact:
        sites = replace(sites, lonlat=coarsened(sites.lonlat))
    if isinstance(recommender, ContextModel):
        scales = recommender.evidence_.neighbourhood.scales
        recommender.evidence_ = Evidence(sites, scales, recommender.neighbours)
        recommender.weights_ = np.pad(recommender.weights_, (0, _NEW_LINES))
    numbers = iter(range(1, len(sites) + 1))
    ids = [
        f"site {next(numbers)}" if _POSITION.fullmatch(one) else one
        for one in attributes["site_ids"]
    ]
    attributes.update(sites=sites, site_ids=ids)
    return DistributionModel(
        **attributes,
        outliers=Outliers.of(sites),
        was_coarsened=not exact,
        has_exact_positions=exact,
    )


FROM_FORMAT_1: storage.Upgrades = {
    "distribution.calibration": lambda attributes: IsotonicCalibration(**attributes),
    "distribution.model": _model,
}


def with_exact_positions(folder: Path) -> DistributionModel:
    """Load a bundle's model as it is stored."""
    upgrades: storage.Upgrades = {
        **FROM_FORMAT_1,
        "distribution.model": partial(_upgraded_or_not, exact=True),
    }
    model: DistributionModel = storage.load(folder / "model", upgrades)
    return model


def _upgraded_or_not(attributes: dict[str, Any], exact: bool) -> DistributionModel:
    """A copy on an MLflow server was saved after its upgrade, and has nothing more exact."""
    if "outliers" in attributes:
        return DistributionModel(**attributes)
    return _model(attributes, exact)

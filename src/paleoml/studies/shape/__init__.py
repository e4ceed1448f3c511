"""Identify bones from 3D scans, without landmarks (Vuillien et al.)."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paleoml.core.contract import meets_contract
    from paleoml.studies.shape import config, features, predict, train
    from paleoml.studies.shape.inputs import data, suite
    from paleoml.studies.shape.outputs import figures

    meets_contract(config, data, suite, train, figures, predict, features=features)

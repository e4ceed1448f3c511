"""Identify bones from 3D scans (Vuillien et al.), whole or broken, or from landmarks."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paleoml.core.contract import meets_contract
    from paleoml.studies.shape import config, evaluate, features, predict, train
    from paleoml.studies.shape.inputs import data, suite
    from paleoml.studies.shape.outputs import figures

    meets_contract(config, data, suite, train, figures, predict, evaluate, features)

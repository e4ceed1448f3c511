"""Numerical taxonomy and identification from tables of traits (Zhang et al. 2024)."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paleoml.core.contract import meets_contract
    from paleoml.studies.taxonomy import config, evaluate, predict, train
    from paleoml.studies.taxonomy.inputs import data, suite
    from paleoml.studies.taxonomy.outputs import figures

    meets_contract(config, data, suite, train, figures, predict, evaluate)

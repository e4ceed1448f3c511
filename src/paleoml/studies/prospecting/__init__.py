"""Promising ground for fossils, from a satellite image and a few known sites."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paleoml.core.contract import meets_contract
    from paleoml.studies.prospecting import config, evaluate, predict, train
    from paleoml.studies.prospecting.inputs import data, suite
    from paleoml.studies.prospecting.outputs import figures

    meets_contract(config, data, suite, train, figures, predict, evaluate)

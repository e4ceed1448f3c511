"""Past climate from fossil communities, after Žliobaitė's "Concept drift over geological times"."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paleoml.core.contract import meets_contract
    from paleoml.studies.climate import config, evaluate, predict, train
    from paleoml.studies.climate.inputs import data, suite
    from paleoml.studies.climate.outputs import figures

    meets_contract(config, data, suite, train, figures, predict, evaluate)

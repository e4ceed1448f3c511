"""Taxa that are probably missing from sites, by recommender models (Žliobaitė 2021)."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paleoml.core.contract import meets_contract
    from paleoml.studies.distribution import config, evaluate, predict, train
    from paleoml.studies.distribution.inputs import data, suite
    from paleoml.studies.distribution.outputs import figures

    meets_contract(config, data, suite, train, figures, predict, evaluate)

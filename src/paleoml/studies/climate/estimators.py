"""The climate study's methods, as scikit-learn regressors on a matrix of sites by taxa."""

from paleoml.studies.climate.methods.analogues import ModernAnalogue
from paleoml.studies.climate.methods.averaging import (
    TaxonAssemblage,
    WeightedAveraging,
    WeightedAveragingPLS,
)
from paleoml.studies.climate.methods.community_ridge import TaxonRidge, TraitKernel, TraitPairs
from paleoml.studies.climate.methods.ecometrics import Ecometric, Fortelius2016, TraitLinear
from paleoml.studies.climate.methods.forests import TaxonForest, TraitForest
from paleoml.studies.climate.methods.kernel_ridge import AssemblageKernelRidge

__all__ = [
    "AssemblageKernelRidge",
    "Ecometric",
    "Fortelius2016",
    "ModernAnalogue",
    "TaxonAssemblage",
    "TaxonForest",
    "TaxonRidge",
    "TraitForest",
    "TraitKernel",
    "TraitLinear",
    "TraitPairs",
    "WeightedAveraging",
    "WeightedAveragingPLS",
]

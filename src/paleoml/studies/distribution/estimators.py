"""The distribution study's methods, as scikit-learn transformers of a matrix of sites by taxa."""

from paleoml.studies.distribution.methods.commonest import CommonestTaxa
from paleoml.studies.distribution.methods.context import ContextModel
from paleoml.studies.distribution.methods.item_item import ItemToItem
from paleoml.studies.distribution.methods.wmf import WeightedFactorisation

__all__ = ["CommonestTaxa", "ContextModel", "ItemToItem", "WeightedFactorisation"]

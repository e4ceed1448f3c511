"""The shape study's methods, as scikit-learn estimators."""

from paleoml.studies.shape.methods.discriminants import DiscriminantBlend, ShapeDiscriminant
from paleoml.studies.shape.methods.marginal_likelihood import EvidenceMKL
from paleoml.studies.shape.methods.procrustes import ProcrustesAlignment
from paleoml.studies.shape.methods.variational import VariationalMKL

__all__ = [
    "DiscriminantBlend",
    "EvidenceMKL",
    "ProcrustesAlignment",
    "ShapeDiscriminant",
    "VariationalMKL",
]

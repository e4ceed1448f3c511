"""The prospecting study's methods, as scikit-learn estimators."""

from paleoml.studies.prospecting.methods.classifier import SiteClassifier
from paleoml.studies.prospecting.methods.clustering import TargetCluster

__all__ = ["SiteClassifier", "TargetCluster"]

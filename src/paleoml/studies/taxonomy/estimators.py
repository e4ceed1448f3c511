"""The taxonomy study's scikit-learn estimators."""

from paleoml.studies.taxonomy.methods.estimator import TraitClassifier

__all__ = ["TraitClassifier"]

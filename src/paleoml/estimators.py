"""Each study's methods as scikit-learn estimators: the very ones that paleoml trains.

None needs an argument. They are gathered from the studies' own ``estimators`` modules.

>>> from sklearn.base import clone
>>> from paleoml.estimators import WeightedAveraging
>>> clone(WeightedAveraging())
WeightedAveraging()
"""

from paleoml.core.study import STUDIES

__all__: list[str] = []

for _study in STUDIES.values():
    _module = _study.module("estimators")
    for _name in _module.__all__:
        globals()[_name] = getattr(_module, _name)
        __all__.append(_name)

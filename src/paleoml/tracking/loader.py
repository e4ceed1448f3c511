"""What MLflow imports to load a model. A copy of this file goes into each logged model."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def _load_pyfunc(path: str) -> Any:
    if find_spec("paleoml") is None:
        # Python imports from a wheel as it does from a folder.
        sys.path.append(str(next(Path(path).glob("paleoml-*.whl"))))
    from paleoml.served import ServedModel

    return ServedModel.from_folder(path)

"""Log a bundle's model in a form that ``mlflow.pyfunc`` loads, here or in a clean environment."""

import shutil
import tempfile
import warnings
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from paleoml import served
from paleoml.bundle.reading import MANIFEST, MODEL_FILES, Bundle
from paleoml.core.study import find_study
from paleoml.project.wheels import direct_pins, write_wheel
from paleoml.tracking.store import Store

_LOADER = "paleoml_loader"
_COLUMN_TYPES = {"str": "string", "float": "double", "int": "long", "bool": "boolean"}
# Predicting imports none of these.
_ONLY_FOR_PROJECTS = ("dulwich", "dvc", "great-expectations")


def log_model(store: Store, shared: Bundle, run_id: str, artifact: str) -> None:
    """Log the part of a bundle's shareable copy that prediction needs, with paleoml itself."""
    study = find_study(shared.manifest.study)
    pins = direct_pins([study.name] if study.extra_packages else [])
    # MLflow asks for an example input, which would put the user's data in the store.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        data, model = Path(scratch, "bundle"), Path(scratch, "model")
        (data / "model").mkdir(parents=True)
        for name in (MANIFEST, *MODEL_FILES):
            shutil.copy(shared.folder / name, data / name)
        write_wheel(data)
        loader = shutil.copy(Path(__file__).with_name("loader.py"), Path(scratch, f"{_LOADER}.py"))
        mlflow.pyfunc.save_model(
            str(model),
            loader_module=_LOADER,
            code_paths=[str(loader)],
            data_path=str(data),
            signature=_signature(shared),
            pip_requirements=[
                f"{name}=={version}"
                for name, version in pins.items()
                if name not in _ONLY_FOR_PROJECTS
            ],
        )
        store.client.log_artifacts(run_id, str(model), artifact)


def _signature(bundle: Bundle) -> ModelSignature:
    if columns := served.input_columns(bundle):
        # MLflow refuses whole numbers for a double, and paleoml reads "3 cm" and "?" too.
        inputs = [ColSpec(AnyType(), name, required=False) for name in columns]
    else:
        inputs = [ColSpec("string", served.NAME), ColSpec("binary", served.CONTENT)]
    outputs = [
        ColSpec(_COLUMN_TYPES[kind], name, required=False)
        for name, kind in bundle.manifest.prediction_columns.items()
    ] or [ColSpec("string", served.NAME), ColSpec("string", served.CONTENT)]
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)))

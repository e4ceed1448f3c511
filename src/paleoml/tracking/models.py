"""Log a bundle's model in a form that ``mlflow.pyfunc`` loads, here or in a clean environment."""

import platform
import shutil
import tempfile
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType
from ruamel.yaml import YAML

from paleoml import served
from paleoml.bundle.reading import MANIFEST, MODEL_FILES, Bundle
from paleoml.core.study import Study
from paleoml.project.wheels import direct_pins, write_wheel
from paleoml.tracking.store import Store

BUNDLE_FOLDER = "data/bundle"

_LOADER = "paleoml_loader"
_COLUMN_TYPES = {"str": "string", "float": "double", "int": "long", "bool": "boolean"}
# Predicting imports none of these.
_ONLY_FOR_PROJECTS = ("dulwich", "dvc", "dvc-data", "great-expectations")


def log_model(store: Store, shared: Bundle, run_id: str, artifact: str) -> None:
    """Log the part of a bundle's shareable copy that prediction needs, with paleoml itself.

    It has no example input, which would put the user's data in the store.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / BUNDLE_FOLDER / "model").mkdir(parents=True)
        for name in (MANIFEST, *MODEL_FILES):
            shutil.copyfile(shared.folder / name, folder / BUNDLE_FOLDER / name)
        write_wheel(folder / BUNDLE_FOLDER)
        (folder / "code").mkdir()
        shutil.copyfile(Path(__file__).with_name("loader.py"), folder / "code" / f"{_LOADER}.py")
        _write_environment(shared.study, folder)
        # MLflow's save_model does the same, but first reads every installed package's files.
        model = Model(signature=_signature(shared))
        mlflow.pyfunc.add_to_model(
            model, _LOADER, BUNDLE_FOLDER, "code", "conda.yaml", "python_env.yaml"
        )
        model.save(folder / "MLmodel")
        store.client.log_artifacts(run_id, scratch, artifact)


def _write_environment(study: Study, folder: Path) -> None:
    pins = direct_pins([study.name] if study.extra_packages else [])
    needed = [f"{name}=={pins[name]}" for name in pins if name not in _ONLY_FOR_PROJECTS]
    (folder / "requirements.txt").write_text("\n".join(needed) + "\n", encoding="utf-8")
    python = platform.python_version()
    environments = {
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needed}],
        },
    }
    for name, content in environments.items():
        YAML().dump(content, folder / name)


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

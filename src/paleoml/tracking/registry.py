"""Put a bundle's model in MLflow's registry, in a form that ``mlflow.pyfunc`` can load."""

import re
import shutil
import tempfile
import warnings
from pathlib import Path

import mlflow.pyfunc
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from paleoml import served
from paleoml.bundle.reading import MANIFEST, MODEL_FILES, Bundle
from paleoml.core.configuration import file_fields
from paleoml.core.study import find_study
from paleoml.tracking.store import Store

ALIAS = "chosen"

_COLUMN_TYPES = {"str": "string", "float": "double", "int": "long", "bool": "boolean"}


def model_name(bundle: Bundle) -> str:
    """The registered model of a bundle's data set, such as ``climate-turkana``."""
    return re.sub(r"[^\w.-]", "_", f"{bundle.manifest.study}-{bundle.name}")


def log_model(store: Store, bundle: Bundle, run_id: str) -> None:
    """Log the part of the bundle that prediction needs, as the run's ``model``."""
    study = find_study(bundle.manifest.study)
    extra = f"[{study.name}]" if study.extra_packages else ""
    # MLflow asks for an example input, which would put the user's data in the store.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        data, model = Path(scratch, "bundle"), Path(scratch, "model")
        (data / "model").mkdir(parents=True)
        shutil.copy(bundle.folder / MANIFEST, data)
        for name in MODEL_FILES:
            shutil.copy(bundle.file(name), data / name)
        mlflow.pyfunc.save_model(
            str(model),
            loader_module=served.__name__,
            data_path=str(data),
            signature=_signature(bundle),
            # Not by name: a package of that name in an index would not be ours.
            pip_requirements=[f"# Install paleoml{extra} from its source.", "mlflow"],
        )
        store.client.log_artifacts(run_id, str(model), "model")


def register(store: Store, bundle: Bundle, run_id: str, *, choose: bool) -> None:
    """Give the run's model a version, once, and make it the chosen one if asked."""
    client, name = store.client, model_name(bundle)
    try:
        client.create_registered_model(name, description=find_study(bundle.manifest.study).purpose)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    versions = client.search_model_versions(f"name = '{name}' and run_id = '{run_id}'")
    source = f"{client.get_run(run_id).info.artifact_uri}/model"
    version = versions[0] if versions else client.create_model_version(name, source, run_id)
    if choose:
        client.set_registered_model_alias(name, ALIAS, version.version)


def _signature(bundle: Bundle) -> ModelSignature:
    options = file_fields(find_study(bundle.manifest.study).config.PredictOptions)
    inputs = [ColSpec("string", served.INPUT)]
    inputs += [ColSpec("string", name, required=False) for name in (served.OUT, *options)]
    columns = bundle.manifest.prediction_columns or {served.OUT: "str"}
    outputs = [ColSpec(_COLUMN_TYPES[kind], name, required=False) for name, kind in columns.items()]
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)))

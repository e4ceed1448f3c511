"""Give each logged model a version, and keep the alias ``chosen`` on the right one.

The alias is on the latest choice that any colleague has made. Until there is one, it is on the
newest model. Both times are kept in the store, so that a clone that is behind cannot move it back.
"""

import re
import time

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from paleoml.bundle.reading import Bundle
from paleoml.core.study import find_study
from paleoml.project.choices import Choice
from paleoml.tracking.store import Store

ALIAS = "chosen"

_CHOSEN_AT = "paleoml.chosen_at"
_TRAINED_AT = "paleoml.trained_at"


def model_name(study: str, dataset: str) -> str:
    """The registered model of a data set, such as ``climate-turkana``."""
    return re.sub(r"[^\w.-]", "_", f"{study}-{dataset}")


def register(
    store: Store, bundle: Bundle, run_id: str, artifact: str, trained_at: float, *, is_trial: bool
) -> None:
    """Give the run's model a version, once. An experiment's version is never made the alias."""
    client, study = store.client, bundle.manifest.study
    model = _registered(store, study, bundle.name)
    source = f"{client.get_run(run_id).info.artifact_uri}/{artifact}"
    versions = _versions(store, model, run_id)
    is_new = not versions or not str(versions[-1].source).endswith(f"/{artifact}")
    if is_new:
        # A model that is logged again in a newer form is no newer for that.
        tags = {_TRAINED_AT: repr(_trained_at(versions[0]) if versions else trained_at)}
        versions.append(client.create_model_version(model.name, source, run_id, tags))
    if ALIAS in model.aliases:
        current = client.get_model_version(model.name, model.aliases[ALIAS])
        lead = _trained_at(versions[-1]) - _trained_at(current)
        # Commits of one second have the same time, and are logged oldest first.
        is_newest = lead > 0 or (lead == 0 and is_new)
        same_run = current.run_id == run_id
    else:
        is_newest, same_run = True, False
    if same_run or (is_newest and not is_trial and _CHOSEN_AT not in model.tags):
        client.set_registered_model_alias(model.name, ALIAS, versions[-1].version)


def follow_choice(store: Store, choice: Choice) -> None:
    """Put the alias on a choice, unless the store knows a later one."""
    client = store.client
    model = _registered(store, choice.study, choice.dataset)
    if choice.time < float(model.tags.get(_CHOSEN_AT, 0)):
        return
    client.set_registered_model_tag(model.name, _CHOSEN_AT, repr(choice.time))
    run = store.training(choice.study, choice.bundle)
    if run and (versions := _versions(store, model, run.info.run_id)):
        client.set_registered_model_alias(model.name, ALIAS, versions[-1].version)


def time_for_new_choice(store: Store, study: str, dataset: str) -> float:
    """Now, but after the last choice even if a colleague's clock is ahead."""
    last = float(_registered(store, study, dataset).tags.get(_CHOSEN_AT, 0))
    return round(max(time.time(), last + 0.001), 3)


def _registered(store: Store, study: str, dataset: str) -> RegisteredModel:
    name = model_name(study, dataset)
    try:
        store.client.create_registered_model(name, description=find_study(study).purpose)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return store.client.get_registered_model(name)


def _versions(store: Store, model: RegisteredModel, run_id: str) -> list[ModelVersion]:
    found = store.client.search_model_versions(f"name = '{model.name}' and run_id = '{run_id}'")
    return sorted(found, key=lambda version: int(version.version))


def _trained_at(version: ModelVersion) -> float:
    return float(version.tags.get(_TRAINED_AT, version.creation_timestamp / 1000))

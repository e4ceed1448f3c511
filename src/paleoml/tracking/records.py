"""What a bundle becomes in MLflow: the tags, parameters and metrics of its runs."""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlflow.entities import Dataset

from paleoml.bundle.manifest import Manifest, MethodScore
from paleoml.bundle.reading import Bundle
from paleoml.report.wording import flattened, settings_text
from paleoml.tracking import tags

CONTEXT = "mlflow.data.context"

_LONGEST_VALUE = 5000


@dataclass
class Record:
    """One run's contents. A metric with several values has one per fold."""

    name: str
    tags: dict[str, str]
    parameters: dict[str, str]
    metrics: dict[str, list[float]]
    status: str = "FINISHED"
    dataset: Dataset | None = None
    context: str = "training"


def parent_record(bundle: Bundle) -> Record:
    """The run that stands for the whole training."""
    manifest = bundle.manifest
    labels = _shared_tags(bundle, "training") | {
        f"{tags.SCORE_PREFIX}{number}": json.dumps(_summary(manifest, score))
        for number, score in enumerate(manifest.scores)
    }
    labels |= {"method": manifest.method, "metric": manifest.metric, "folds": manifest.folds}
    labels["mlflow.note.content"] = manifest.protocol
    chosen = {"chosen": {"method": manifest.method, **manifest.parameters}}
    parameters = _parameters(flattened(manifest.configuration | chosen))
    metrics = _metrics({name: [value] for name, value in bundle.metrics.items()})
    return Record(bundle.name, labels, parameters, metrics, dataset=_training_data(bundle))


def cell_records(bundle: Bundle, inherited: Mapping[str, str]) -> Iterator[Record]:
    """A run for each grid cell. Its name has its score, since MLflow's table hides metrics."""
    labels = _shared_tags(bundle, "cell") | dict(inherited)
    for trial in bundle.trials.to_dict("records"):
        del trial["cell"]
        method, failed = trial.pop("method"), trial.pop("status") == "failed"
        parameters, error = json.loads(trial.pop("parameters")), trial.pop("error")
        folds = [trial.pop(name) for name in list(trial) if re.fullmatch(r"fold_\d+", name)]
        metrics = {name: [value] for name, value in trial.items()} | {"fold_score": folds}
        score = f"{trial['score']:.3f}" if math.isfinite(trial["score"]) else ""
        cause = {"error": error[:_LONGEST_VALUE]} if failed else {}
        yield Record(
            name=f"{score} {method} {settings_text(parameters)}".strip()[:200],
            tags=labels | {"method": method} | cause,
            parameters=_parameters(parameters | {"method": method}),
            metrics=_metrics(metrics),
            status="FAILED" if failed else "FINISHED",
            dataset=_training_data(bundle),
        )


def estimator_record(
    bundle: Bundle, name: str, folds: Sequence[float], parameters: Mapping[str, Any]
) -> Record:
    """The run of a user's estimator, scored on the bundle's folds."""
    score = MethodScore(method=name, role="own", folds=list(filter(math.isfinite, folds)))
    summary = _summary(bundle.manifest, score) | {"folds": [round(v, 8) for v in score.folds]}
    labels = _shared_tags(bundle, "estimator") | {"method": name}
    labels[f"{tags.SCORE_PREFIX}0"] = json.dumps(summary)
    metrics = _metrics({"score": [score.mean], "score_sd": [score.sd], "fold_score": score.folds})
    data = _training_data(bundle)
    return Record(name[:200], labels, _parameters(parameters), metrics, dataset=data)


def evaluation_record(
    bundle: Bundle, name: str, metrics: Mapping[str, float], data: Mapping[str, str]
) -> Record:
    """The run of a saved model's test on new data, whose files have the hashes in `data`."""
    digest = hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]
    return Record(
        name=f"evaluation {name}"[:200],
        tags=_shared_tags(bundle, "evaluation") | {"data_hash": digest},
        parameters={},
        metrics=_metrics({key: [value] for key, value in metrics.items()}),
        dataset=_dataset(name, digest, name, data),
        context="evaluation",
    )


def _summary(manifest: Manifest, score: MethodScore) -> dict[str, Any]:
    # Where each fold is one site, found or not, their spread only restates the mean.
    sd = None if set(score.folds) == {0, 1} else score.sd
    figures = {"score": score.mean, "sd": sd, "skill": manifest.skill(score)}
    return {"method": score.method, "role": score.role} | figures


def _shared_tags(bundle: Bundle, kind: str) -> dict[str, str]:
    manifest = bundle.manifest
    return {
        tags.KIND: kind,
        tags.BUNDLE: bundle.hash,
        "study": manifest.study,
        "dataset": bundle.name,
        "data_hash": manifest.data_hash,
        "simulated": str(manifest.simulated).lower(),
    }


def _training_data(bundle: Bundle) -> Dataset:
    manifest = bundle.manifest
    place = f"data/raw/{manifest.study}/{bundle.name}"
    return _dataset(bundle.name, manifest.data_hash, place, manifest.data)


def _dataset(name: str, digest: str, place: str, hashes: Mapping[str, str]) -> Dataset:
    """The place is relative to the project, so that it is the same in every clone."""
    source, profile = json.dumps({"uri": place}), json.dumps({"sha256": hashes})
    return Dataset(name, digest, "local", source, profile=profile)


def _key(name: str) -> str:
    """A name in the few characters that MLflow allows."""
    return re.sub(r"[^\w.\- ]", "_", name)[:250]


def _parameters(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(name): str(value)[:_LONGEST_VALUE] for name, value in values.items()}


def _metrics(values: Mapping[str, list[Any]]) -> dict[str, list[float]]:
    return {
        _key(name): [float(value) for value in series if value is not None and math.isfinite(value)]
        for name, series in values.items()
    }

"""What a bundle becomes in MLflow: the tags, parameters and metrics of its runs."""

import json
import math
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from paleoml.bundle.reading import Bundle
from paleoml.report.wording import flattened, settings_text

BUNDLE_TAG = "paleoml.bundle"
KIND_TAG = "paleoml.kind"
WRITER_TAG = "paleoml.writer"
EXPERIMENT_TAG = "dvc.experiment"
COMMIT_TAG = "mlflow.source.git.commit"
SCORE_TAG_PREFIX = "paleoml.score."

_LONGEST_VALUE = 5000


@dataclass
class Record:
    """One run's contents. A metric with several values has one per fold."""

    name: str
    tags: dict[str, str]
    parameters: dict[str, str]
    metrics: dict[str, list[float]]
    status: str = "FINISHED"


def parent_record(bundle: Bundle) -> Record:
    """The run that stands for the whole training."""
    manifest = bundle.manifest
    scores = {
        f"{SCORE_TAG_PREFIX}{number}": json.dumps(
            {"method": score.method, "role": score.role, "score": score.mean, "sd": score.sd}
            | {"skill": manifest.skill(score)}
        )
        for number, score in enumerate(manifest.scores)
    }
    tags = _shared_tags(bundle) | scores | _commit_tags()
    tags |= {KIND_TAG: "training", "method": manifest.method, "metric": manifest.metric}
    tags |= {"folds": manifest.folds, "mlflow.note.content": manifest.protocol}
    chosen = {"chosen": {"method": manifest.method, **manifest.parameters}}
    parameters = _parameters(flattened(manifest.configuration | chosen))
    metrics = {name: [value] for name, value in bundle.metrics.items()}
    return Record(bundle.name, tags, parameters, _metrics(metrics))


def cell_records(bundle: Bundle) -> Iterator[Record]:
    """A run for each grid cell."""
    tags = _shared_tags(bundle) | {KIND_TAG: "cell"}
    for trial in bundle.trials.to_dict("records"):
        del trial["cell"]
        method, failed = trial.pop("method"), trial.pop("status") == "failed"
        parameters, error = json.loads(trial.pop("parameters")), trial.pop("error")
        folds = [trial.pop(name) for name in list(trial) if re.fullmatch(r"fold_\d+", name)]
        metrics = {name: [value] for name, value in trial.items()} | {"fold_score": folds}
        yield Record(
            name=f"{method} {settings_text(parameters)}".strip()[:200],
            tags=tags | {"method": method} | ({"error": error[:_LONGEST_VALUE]} if failed else {}),
            parameters=_parameters(parameters | {"method": method}),
            metrics=_metrics(metrics),
            status="FAILED" if failed else "FINISHED",
        )


def experiment_name() -> str:
    """The name of the DVC experiment that is running, if any."""
    return os.environ.get("DVC_EXP_NAME", "")


def _shared_tags(bundle: Bundle) -> dict[str, str]:
    manifest = bundle.manifest
    tags = {
        BUNDLE_TAG: bundle.hash,
        "study": manifest.study,
        "dataset": bundle.name,
        "data_hash": manifest.data_hash,
        "simulated": str(manifest.simulated).lower(),
    }
    return tags | ({EXPERIMENT_TAG: experiment_name()} if experiment_name() else {})


def _commit_tags() -> dict[str, str]:
    commit = os.environ.get("DVC_EXP_BASELINE_REV")
    if not commit and shutil.which("git"):
        head = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        commit = subprocess.run(head, capture_output=True, text=True, check=False).stdout.strip()
    return {COMMIT_TAG: commit} if commit else {}


def _key(name: str) -> str:
    """A name in the few characters that MLflow allows."""
    return re.sub(r"[^\w.\- ]", "_", name)[:250]


def _parameters(values: Mapping[str, Any]) -> dict[str, str]:
    return {_key(name): str(value)[:_LONGEST_VALUE] for name, value in values.items()}


def _metrics(values: Mapping[str, list[Any]]) -> dict[str, list[float]]:
    return {
        _key(name): [float(value) for value in series if math.isfinite(value)]
        for name, series in values.items()
    }

"""Write a training's result as a bundle."""

import json
import math
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

from paleoml.bundle import storage
from paleoml.bundle.manifest import Manifest, MethodScore
from paleoml.bundle.plates import Drawing, saved_plates
from paleoml.bundle.reading import MANIFEST, Bundle, require_replaceable
from paleoml.core.configuration import Configuration
from paleoml.core.fingerprint import library_versions
from paleoml.core.folders import file_hashes, replacing
from paleoml.core.results import Result, Trial
from paleoml.datasets.source import source_of
from paleoml.io.tables.exports import write_csv
from paleoml.report.grids import grid_plates
from paleoml.report.pages import bundle_page
from paleoml.report.scores import score_plate
from paleoml.validation.outcome import ValidationReport

_TRIAL_COLUMNS = ["cell", "method", "parameters", "status", "score", "score_sd", "error"]


def write_bundle(
    result: Result,
    configuration: Configuration,
    validation: ValidationReport,
    out: Path,
    dataset: str | None,
) -> Bundle:
    """Write the bundle, which appears whole or not at all."""
    manifest = _manifest(result, configuration, validation, dataset)
    trials = _trials_table(result.trials)
    with replacing(out) as draft:
        storage.save(result.model, draft / "model")
        storage.write_json(manifest.headline() | _finite(result.metrics), draft / "metrics.json")
        write_csv(trials, draft / "trials.csv")
        if result.fold_table is not None:
            write_csv(result.fold_table, draft / "folds.csv")
        for name, table in result.tables.items():
            write_csv(table, _new_file(draft, f"tables/{name}.csv"))
        for name, write in result.files.items():
            write(_new_file(draft, name))
        drawings = _drawings(result, configuration, manifest, trials)
        for name, caption, svg in saved_plates(drawings, manifest.taxa):
            _new_file(draft, f"figures/{name}.svg").write_bytes(svg.encode())
            manifest.figures[name] = caption
        manifest.files = file_hashes(draft)
        manifest.private = [
            name for name in manifest.files if any(fnmatchcase(name, p) for p in result.private)
        ]
        (draft / "report.html").write_text(bundle_page(Bundle(draft, manifest)), encoding="utf-8")
        manifest.files = file_hashes(draft)
        storage.write_json(manifest.model_dump(mode="json"), draft / MANIFEST)
        require_replaceable(out)
    return Bundle(out)


def _manifest(
    result: Result, configuration: Configuration, validation: ValidationReport, dataset: str | None
) -> Manifest:
    source = source_of(*configuration.inputs.files().values())
    columns = result.prediction_columns | ({"model": str} if result.prediction_columns else {})
    return Manifest(
        study=configuration.study.name,
        dataset=dataset or (source.name if source else None),
        source=source,
        data=validation.data,
        configuration=configuration.portable(),
        versions=library_versions(configuration),
        method=result.method,
        parameters=json.loads(storage.json_text(result.parameters)),
        metric=result.metric,
        protocol=result.protocol,
        folds=result.folds,
        scores=[
            MethodScore(method=score.method, role=score.role, folds=_measured(score.folds))
            for score in result.scores
        ],
        methods_text=result.methods_text,
        notes=list(dict.fromkeys(result.notes)),
        prediction_columns={name: kind.__name__ for name, kind in columns.items()},
        figures={},
        shown=result.shown,
        validation=validation,
        guessing=result.guessing,
        promise=result.promise,
        summary=result.summary,
        headings=result.headings,
        explanations=result.explanations,
        taxa=result.taxa,
    )


def _drawings(
    result: Result, configuration: Configuration, manifest: Manifest, trials: pd.DataFrame
) -> Iterator[Drawing]:
    yield from score_plate(manifest)
    yield from grid_plates(trials, manifest.metric)
    yield from configuration.study.module("outputs.figures").draw(result)


def _trials_table(trials: list[Trial]) -> pd.DataFrame:
    rows = []
    for cell, trial in enumerate(trials, start=1):
        score = MethodScore(method=trial.method, role="candidate", folds=_measured(trial.folds))
        rows.append(
            {
                "cell": cell,
                "method": trial.method,
                "parameters": storage.json_text(trial.parameters),
                "status": "failed" if trial.error else "ok",
                "score": score.mean,
                "score_sd": score.sd,
                "error": trial.error,
            }
            | trial.measures
            | {f"fold_{number}": value for number, value in enumerate(trial.folds, start=1)}
        )
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=_TRIAL_COLUMNS)


def _measured(folds: Iterable[float]) -> list[float]:
    return [float(value) for value in folds if math.isfinite(value)]


def _finite(figures: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if math.isfinite(value)}


def _new_file(folder: Path, name: str) -> Path:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name

"""Score a bundle on new data whose true answers are known."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paleoml.bundle.reading import Bundle
from paleoml.bundle.storage import write_json
from paleoml.core.answers import Evaluation, Prediction
from paleoml.core.folders import (
    content_hash,
    file_hashes,
    files_to_lose,
    replacing,
    require_elsewhere,
)
from paleoml.core.predicting import SIMULATED, checked_options, local_model
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.tables.exports import write_csv

RECORD = "evaluation.json"


def evaluate(
    bundle: Bundle, source: Path, truth: Path | None, out: Path | None, options: Mapping[str, Any]
) -> Evaluation:
    """Evaluate on `source`, and write the results into the folder `out` if it is given."""
    checked = checked_options(bundle, source, options)
    if truth is not None and not truth.exists():
        raise PaleomlError(f"There is no file {truth}. Check its name.")
    if out is not None:
        _require_replaceable(out)
    module, trained = bundle.study.module("evaluate"), bundle.manifest.configuration
    with account.reading(checked.encoding) as lines:
        evaluation: Evaluation = module.evaluate(
            local_model(bundle), source, truth, checked, trained
        )
    evaluation.account = lines
    stamp = Prediction(model=bundle.short_hash, warning=bundle.manifest.warning).stamped
    evaluation.table, evaluation.mistakes = stamp(evaluation.table), stamp(evaluation.mistakes)
    if bundle.manifest.warning:
        evaluation.warnings.append(bundle.manifest.warning)
    if evaluation.n_in_training:
        evaluation.warnings.append(
            f"{evaluation.n_in_training:,} of the {len(evaluation.table):,} cases were also in the "
            "training data, so these scores are too good. Leave them out for a fair test."
        )
    if bundle.manifest.simulated:
        evaluation.notes.append(SIMULATED)
    if out is not None:
        files = {"input": source, "truth": truth} | checked.files()
        data = {name: content_hash(path) for name, path in files.items() if path is not None}
        _write(evaluation, bundle, source.name, data, out)
    return evaluation


def _write(
    evaluation: Evaluation, bundle: Bundle, source: str, data: dict[str, str], out: Path
) -> None:
    from paleoml.report.evaluation import evaluation_page

    with replacing(out) as draft:
        write_csv(evaluation.table, draft / "answers.csv")
        write_csv(evaluation.mistakes, draft / "mistakes.csv")
        page = evaluation_page(evaluation, bundle, source)
        (draft / "report.html").write_text(page, encoding="utf-8")
        write_json(evaluation.metrics, draft / "metrics.json")
        record = {
            "model": bundle.hash,
            "input": source,
            "data": data,
            "metric": evaluation.metric,
            "promise": evaluation.promise,
            "warnings": evaluation.warnings,
            "notes": evaluation.notes,
            "files": file_hashes(draft),
        }
        write_json(record, draft / RECORD)
        _require_replaceable(out)


def _require_replaceable(out: Path) -> None:
    """Refuse a destination that holds anything but an earlier evaluation, as it was written."""
    require_elsewhere(out)
    if out.is_file():
        raise PaleomlError(f"{out} is a file. Give --out the name of a folder.")
    try:
        own = dict(json.loads((out / RECORD).read_bytes())["files"])
        own[RECORD] = content_hash(out / RECORD)
    except (OSError, ValueError, KeyError, TypeError):
        own = {}
    names = files_to_lose(out)
    if others := [
        name for name in names if name not in own or content_hash(out / name) != own[name]
    ]:
        raise PaleomlError(
            f"{out} holds {listed(others)}, which evaluating would delete. Give --out a new or "
            "empty folder."
        )

"""Answer for new fossils from a bundle."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from paleoml.bundle.reading import Bundle
from paleoml.core.answers import Prediction
from paleoml.core.configuration import build
from paleoml.core.folders import content_hash
from paleoml.core.ownership import replacing_own, require_own
from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.io import account
from paleoml.io.tables.exports import require_table_suffix, write_table

SIMULATED = "This model was trained on simulated data."


def predict(
    bundle: Bundle, source: Path, out: Path | None, options: Mapping[str, Any]
) -> Prediction:
    """Predict for `source`, and write the answers to `out` if it is given."""
    checked = checked_options(bundle, source, options)
    looks_own = partial(_holds_answers, bundle)
    inputs = [source, *checked.files().values()]
    if out is not None:
        _require_writable(out, inputs, bundle)
        require_own(out, looks_own)
        if bundle.manifest.prediction_columns and not _is_page(out):
            require_table_suffix(out)
    with account.reading(checked.encoding) as lines:
        module = bundle.study.module("predict")
        prediction: Prediction = module.predict(local_model(bundle), source, checked)
        prediction.account, prediction.model = lines, bundle.short_hash
        prediction.warning = bundle.manifest.warning
        if prediction.table is not None:
            prediction.table = prediction.stamped(prediction.table)
        if bundle.manifest.simulated:
            prediction.notes.append(SIMULATED)
        if out is not None:
            with replacing_own(out, looks_own, inputs) as draft:
                _write(prediction, bundle, source, draft)
    return prediction


def local_model(bundle: Bundle) -> Any:
    """The saved model, with any exact positions that this copy of the bundle keeps beside it."""
    module = bundle.study.module("predict")
    if hasattr(module, "with_private_files"):
        return module.with_private_files(bundle.model, bundle.folder)
    return bundle.model


def checked_options(bundle: Bundle, source: Path, options: Mapping[str, Any]) -> Any:
    """The study's ``PredictOptions``, once they and the input are known to be usable."""
    section = bundle.study.config.PredictOptions
    if foreign := [name for name in options if name not in section.model_fields]:
        hint = suggestion(foreign[0], section.model_fields)
        raise PaleomlError(f"A {bundle.study.name} model has no option {listed(foreign)}. {hint}")
    checked = build(section, options)
    if not source.exists():
        raise PaleomlError(f"There is no file or folder {source}. Check its name.")
    return checked


def _write(prediction: Prediction, bundle: Bundle, source: Path, path: Path) -> None:
    if _is_page(path):
        if prediction.table is None:
            raise PaleomlError(
                "A page cannot hold these answers. Give --out a .csv, or .tif for a map."
            )
        from paleoml.report.answers import answers_page

        path.write_text(answers_page(bundle, prediction, source.name), encoding="utf-8")
    elif prediction.write is not None:
        prediction.write(path)
    else:
        write_table(prediction.table, path)


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def _require_writable(out: Path, inputs: list[Path], bundle: Bundle) -> None:
    if out.is_dir():
        raise PaleomlError(f"{out} is a folder. Give --out the name of a file.")
    own = [bundle.folder / name for name in ("manifest.json", *bundle.manifest.files)]
    is_input = out.resolve() in {path.resolve() for path in own + inputs}
    if is_input or (out.is_file() and content_hash(out) in bundle.manifest.data.values()):
        raise PaleomlError(f"Writing {out} would overwrite an input. Give --out another name.")


def _holds_answers(bundle: Bundle, file: Path) -> bool:
    """Whether a text file's header is that of this model's answers, with no column added."""
    with file.open("rb") as lines:
        header = lines.readline(100_000).decode("utf-8-sig", errors="replace").strip()
    found, own = (
        header.replace("\t", ",").split(","),
        [*bundle.manifest.prediction_columns, "model"],
    )
    return "status" in found and found[:2] == own[:2] and set(found) <= set(own)

"""Answer for new fossils from a bundle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paleoml.bundle.reading import Bundle
from paleoml.core.configuration import build
from paleoml.core.folders import replacing_file
from paleoml.core.results import Prediction
from paleoml.core.study import find_study
from paleoml.errors import PaleomlError, listed, suggestion
from paleoml.io import account
from paleoml.io.tables.exports import write_table


def predict(
    bundle: Bundle, source: Path, out: Path | None, options: Mapping[str, Any]
) -> Prediction:
    """Predict for `source`, and write the answers to `out` if it is given."""
    study = find_study(bundle.manifest.study)
    own = study.config.PredictOptions.model_fields
    if foreign := [name for name in options if name not in own]:
        raise PaleomlError(
            f"A {study.name} model has no option {listed(foreign)}. {suggestion(foreign[0], own)}"
        )
    checked = build(study.config.PredictOptions, options)
    if not source.exists():
        raise PaleomlError(f"There is no file or folder {source}. Check its name.")
    if out is not None:
        inputs = [source, *(value for _, value in checked if isinstance(value, Path))]
        _require_writable(out, inputs, bundle)
    with account.reading(checked.encoding) as lines:
        prediction: Prediction = study.module("predict").predict(bundle.model, source, checked)
    prediction.account = lines
    if bundle.manifest.simulated:
        prediction.notes.append("This model was trained on simulated data.")
    if out is not None:
        with replacing_file(out) as draft:
            if prediction.write is not None:
                prediction.write(draft)
            else:
                write_table(prediction.table, draft)
    return prediction


def _require_writable(out: Path, inputs: list[Path], bundle: Bundle) -> None:
    if out.is_dir():
        raise PaleomlError(f"{out} is a folder. Give --out the name of a file.")
    own = [bundle.folder / name for name in ("manifest.json", *bundle.manifest.files)]
    # In a folder of meshes or bands, a table can only be an earlier answer.
    inside = [file for path in inputs for file in path.glob("*") if file.suffix != ".csv"]
    if out.resolve() in {path.resolve() for path in own + inputs + inside}:
        raise PaleomlError(f"Writing {out} would overwrite an input. Give --out another name.")

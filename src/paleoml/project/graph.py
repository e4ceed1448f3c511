"""The stages of ``dvc.yaml``, for this project and for those that ``paleoml init`` makes."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from paleoml.core.study import STUDIES, Study
from paleoml.project.layout import OVERVIEW, PARAMS, Dataset

CodeOf = Callable[[str, str], list[str]]


def stages(command: str, code_of: CodeOf = lambda stage, study: []) -> dict[str, Any]:
    """A ``foreach`` group per study and stage, and the report.

    Parameters
    ----------
    command
        What runs a stage.
    code_of
        The source files that a stage of a study depends on.
    """
    groups = {
        f"{stage}-{study.name}": {
            "foreach": f"${{{study.name}}}",
            "do": {"cmd": f"{command} {stage} {study.name} ${{key}}"}
            | parts
            | {"deps": parts["deps"] + code_of(stage, study.name)},
        }
        for study in STUDIES.values()
        for stage, parts in _study_stages(study).items()
    }
    report = {
        "cmd": f"{command} report",
        "deps": ["data/validated", "models", PARAMS, *code_of("report", "")],
        "outs": [OVERVIEW.as_posix()],
    }
    return groups | {"report": report}


def as_yaml(all_stages: Mapping[str, Any], heading: str) -> str:
    """The text of ``dvc.yaml``."""
    writer = YAML()
    writer.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    writer.dump({"stages": all_stages}, text)
    return f"{heading}\n{text.getvalue()}"


def _study_stages(study: Study) -> dict[str, dict[str, Any]]:
    each = Dataset(Path(), study.name, "${key}", {})
    validated, features = each.validated.parent.as_posix(), each.features.as_posix()

    def stage(needs: list[str], section: str, out: str) -> dict[str, Any]:
        return {"deps": needs, "params": [f"{study.name}.${{key}}.{section}"], "outs": [out]}

    parts = {"validate": stage([each.raw.as_posix()], "inputs", validated)}
    if study.has_features:
        parts["features"] = stage([validated], "features", features)
    plot = {"template": "scatter", "x": "score", "y": "cell"}
    parts["train"] = stage(
        [validated, features] if study.has_features else [validated], "train", each.model.as_posix()
    ) | {"metrics": [each.metrics.as_posix()], "plots": [{each.plot.as_posix(): plot}]}
    return parts

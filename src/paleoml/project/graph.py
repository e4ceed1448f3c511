"""The ``dvc.yaml`` of a user's project. It has the stages of paleoml's own, less the source."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from paleoml.core.folders import replacing_file
from paleoml.core.study import STUDIES, Study
from paleoml.project import versions
from paleoml.project.layout import PARAMS, Dataset

PIPELINE = "dvc.yaml"
COMMAND = "paleoml stage"
UPGRADED = f"Added the stage 'check' to {PIPELINE}, so that upgrades of paleoml are noticed."

_HEADING = f"""\
# The stages follow the data sets in {PARAMS}. Put stages of your own above 'report'.
# 'check' and 'report' always run: one guards your files and notices upgrades, and the other lists
# no files, since their hashes in dvc.lock would conflict in every merge.
"""


def new_pipeline() -> str:
    """The text of ``dvc.yaml`` for a new project."""
    text = io.StringIO()
    _editor().dump({"stages": _stages()}, text)
    return _HEADING + text.getvalue()


def upgrade_pipeline(root: Path) -> bool:
    """Give a project made by paleoml 0.1 the stage ``check``, keeping what its users added."""
    editor = _editor()
    content = editor.load(root / PIPELINE)
    stages, wanted = content["stages"], _stages()
    if wanted["check"]["cmd"] in (stage.get("cmd") for stage in stages.values()):
        return False
    if stages.get("report", {}).get("cmd") != wanted["report"]["cmd"] or "check" in stages:
        return False
    stages.insert(0, "check", wanted["check"])
    for name, stage in wanted.items():
        if "do" in stage and name in stages:
            needs = stages[name]["do"]["deps"]
            needs.extend(path for path in stage["do"]["deps"] if path not in needs)
    del stages["report"]
    stages["report"] = wanted["report"]
    with replacing_file(root / PIPELINE) as draft:
        editor.dump(content, draft)
    return True


def _editor() -> YAML:
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 1000
    editor.indent(mapping=2, sequence=4, offset=2)
    return editor


def _stages() -> dict[str, Any]:
    check = {
        "cmd": f"{COMMAND} check",
        "always_changed": True,
        "outs": [{versions.FOLDER.as_posix(): {"persist": True}}],
    }
    groups = {
        f"{stage}-{study.name}": {
            "foreach": f"${{{study.name}}}",
            "do": {"cmd": f"{COMMAND} {stage} {study.name} ${{key}}"} | parts,
        }
        for study in STUDIES.values()
        for stage, parts in _study_stages(study).items()
    }
    return {"check": check} | groups | {"report": {"cmd": f"{COMMAND} report"}}


def _study_stages(study: Study) -> dict[str, dict[str, Any]]:
    each = Dataset(Path(), study.name, "${key}", {})
    validated = each.validated.parent

    def stage(needs: list[Path], section: str, out: Path) -> dict[str, Any]:
        return {
            "deps": [path.as_posix() for path in (*needs, versions.FOLDER / f"{study.name}.json")],
            "params": [f"{study.name}.${{key}}.{section}"],
            "outs": [out.as_posix()],
        }

    rules = versions.FOLDER / "validation.json"
    parts = {"validate": stage([each.raw, rules], "inputs", validated)}
    needs = [validated]
    if study.has_features:
        parts["features"] = stage(needs, "features", each.features)
        needs = [validated, each.features]
    plot = {"template": "scatter", "x": "score", "y": "cell"}
    parts["train"] = stage(needs, "train", each.model) | {
        "metrics": [each.metrics.as_posix()],
        "plots": [{each.plot.as_posix(): plot}],
    }
    return parts

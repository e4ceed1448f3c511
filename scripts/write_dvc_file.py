"""Write ``dvc.yaml``, in which each stage depends on exactly the code that it imports."""

import ast
from functools import cache
from pathlib import Path

from paleoml.study import STUDIES

from paleoml.project import graph

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "src"
COMMAND = "python src/stage.py"
PUBLISHED = {
    "turkana": "climate",
    "miocene-europe": "distribution",
    "living-africa": "distribution",
    "gorongosa": "prospecting",
    "finch-skulls": "shape",
    "theropod-teeth": "taxonomy",
    "bamboo-epidermis": "taxonomy",
}

# The runner reaches a study's modules by name, so they are listed here; the rest are followed.
ENTRY_MODULES = {
    "validate": ["validation.gate", "studies.{}.data", "studies.{}.suite"],
    "features": ["features", "storage", "studies.{}.data", "studies.{}.features"],
    "train": ["pipeline", "studies.{}.data", "studies.{}.workflow", "studies.{}.figures"],
    "report": ["project.overview"],
}
# Imported, but of no effect on what the stage writes.
NOT_FOLLOWED = {
    "validate": set(),
    "features": {"paleoml.validation.engine"},
    "train": {"paleoml.validation.engine"},
    "report": {"paleoml.project.stages", "paleoml.validation.engine"},
}


def dvc_file() -> str:
    """The text that ``dvc.yaml`` should have."""
    groups = {
        f"data-{name}": _data_stage(study, name, f"published.{name.replace('-', '_')}")
        for name, study in PUBLISHED.items()
    }
    for study in STUDIES:
        name = f"simulated-{study}"
        groups[f"data-{name}"] = _data_stage(study, name, f"simulated.{study}")
    heading = "# Written by 'make dvc.yaml'. Data sets and their grids are in params.yaml."
    return graph.as_yaml(groups | graph.stages(COMMAND, _code_of), heading)


def _data_stage(study: str, name: str, module: str) -> dict[str, object]:
    files = _reached({f"paleoml.datasets.{module}", "paleoml.datasets.fetching"}, set())
    pins = _file(f"paleoml.datasets.{module}").with_suffix(".tsv")
    return {
        "cmd": f"{COMMAND} data {study} {name}",
        "deps": _relative(files | ({pins} if pins.exists() else set())),
        "outs": [f"data/raw/{study}/{name}"],
    }


def _code_of(stage: str, study: str) -> list[str]:
    entries = {f"paleoml.{module.format(study)}" for module in ENTRY_MODULES[stage]}
    files = _reached(entries, NOT_FOLLOWED[stage])
    files.add(_file("paleoml.project.stages"))
    if stage in ("train", "report"):
        pages = ("page", "parts", "bundle" if stage == "train" else "overview")
        files |= {SOURCE / f"paleoml/report/templates/{page}.html" for page in pages}
    if stage == "train":
        files |= set((SOURCE / "paleoml/studies" / study).glob("*.jinja"))
    return _relative(files)


def _reached(modules: set[str], not_followed: set[str]) -> set[Path]:
    while new := set().union(*map(_imports, modules)) - modules - not_followed:
        modules = modules | new
    return set(map(_file, modules))


@cache
def _imports(module: str) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(_file(module).read_bytes())):
        if isinstance(node, ast.ImportFrom):
            names |= {str(node.module), *(f"{node.module}.{each.name}" for each in node.names)}
    return {name for name in names if name.startswith("paleoml.") and _file(name).is_file()}


def _file(module: str) -> Path:
    return SOURCE / f"{module.replace('.', '/')}.py"


def _relative(files: set[Path]) -> list[str]:
    return sorted(file.relative_to(ROOT).as_posix() for file in files)


if __name__ == "__main__":
    (ROOT / "dvc.yaml").write_text(dvc_file(), encoding="utf-8")

"""Make a DVC project for a user's own data."""

from pathlib import Path

from dulwich.repo import Repo as GitRepo
from dvc.repo import Repo

from paleoml.core.study import STUDIES
from paleoml.errors import PaleomlError, listed
from paleoml.project import graph
from paleoml.project.layout import PARAMS
from paleoml.project.versioning import dvc_errors

_IGNORED = """\
# DVC keeps these; Git keeps dvc.lock and the .dvc files that point to them.
/data/*/*/?*/
/data/versions/
/models/*/?*/
/reports/
/dvc_plots/
# 'paleoml sync' can rebuild the MLflow store from the bundles.
/mlflow.db*
/mlruns/
"""
_README = """\
# A paleoml project

    paleoml add STUDY NAME ...   version a data set and enter it in params.yaml
    paleoml run                  validate, train and write reports/index.html
    paleoml compare              rank the runs
    paleoml choose STUDY NAME    make a model the lab's
    paleoml ui                   browse them in MLflow

To share: `paleoml remote ADDRESS`, `dvc push`, then commit and push with Git.
"""


def project_files() -> dict[str, str]:
    """The text of a new project's files, by name."""
    return {
        graph.PIPELINE: graph.new_pipeline(),
        PARAMS: "# Each study's data sets. 'paleoml add' enters them; edit their grids here.\n"
        + "".join(f"{study}: {{}}\n" for study in STUDIES),
        ".gitignore": _IGNORED,
        ".gitattributes": "# Line ends are part of what DVC hashes.\n* text=auto eol=lf\n",
        "README.md": _README,
    }


def create_project(folder: Path) -> None:
    """Write the project's files, and start Git and DVC there. No file is overwritten."""
    folder = folder.resolve()
    if taken := [name for name in ("dvc.yaml", PARAMS, ".dvc") if (folder / name).exists()]:
        raise PaleomlError(f"{folder} already has {listed(taken)}. Give another folder.")
    for name, text in project_files().items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.startswith(".git") or not path.exists():
            with path.open("a", encoding="utf-8", newline="\n") as file:
                file.write("\n" * bool(file.tell()) + text)
    if not (folder / ".git").exists():
        GitRepo.init(str(folder)).close()
    with dvc_errors(), Repo.init(str(folder)) as repo, repo.config.edit() as config:
        config["core"] |= {"analytics": False, "check_update": False}

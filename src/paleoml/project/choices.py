"""The lab's choice of model for each data set, which Git keeps in ``chosen/``."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from paleoml.core.configuration import read_yaml
from paleoml.core.folders import replacing_file
from paleoml.errors import PaleomlError
from paleoml.project import git

FOLDER = Path("chosen")


@dataclass(frozen=True)
class Choice:
    """A bundle by its hash, and by DVC's name for it. Of two choices, the later `time` wins."""

    study: str
    dataset: str
    bundle: str
    md5: str
    time: float

    @property
    def path(self) -> Path:
        """A file to each data set, so that choices for different ones never conflict."""
        return FOLDER / self.study / f"{self.dataset}.yaml"


def read_choices(root: Path) -> list[Choice]:
    """The choices that are checked out."""
    return [_read(root, file) for file in sorted((root / FOLDER).glob("*/[!.]*.yaml"))]


def write_choice(root: Path, choice: Choice) -> None:
    """Record a choice in place of the last."""
    text = (
        "# The lab's model. Change it with 'paleoml choose'.\n"
        f"bundle: '{choice.bundle}'\n"
        f"dvc: '{choice.md5}'\n"
        f"time: '{datetime.fromtimestamp(choice.time, UTC).isoformat()}'\n"
    )
    with replacing_file(root / choice.path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def _read(root: Path, file: Path) -> Choice:
    name = file.relative_to(root).as_posix()
    try:
        content = read_yaml(file)
        bundle, md5 = bytes.fromhex(content["bundle"]).hex(), str(content["dvc"])
        times = [datetime.fromisoformat(content["time"]).timestamp()]
    except (KeyError, TypeError, ValueError):
        raise PaleomlError(
            f"{name} is damaged, or has a conflict from a merge. Settle it with "
            f"'paleoml choose {file.parent.name} {file.stem} RUN'."
        ) from None
    # A commit that brings an earlier choice back, as 'git revert' does, is a new choice.
    times += [commit.time for commit in git.commits(root, "-1", "--", name)]
    return Choice(file.parent.name, file.stem, bundle, md5, max(times))

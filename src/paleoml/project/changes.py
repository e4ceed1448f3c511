"""What changed in a project's data, settings and scores between two revisions."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dvc.repo import Repo

from paleoml.bundle.reading import MANIFEST, Bundle
from paleoml.core.configuration import parse_yaml
from paleoml.core.study import STUDIES
from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.io.tables.reader import read_table
from paleoml.io.tables.workbooks import R_SUFFIXES
from paleoml.project import git
from paleoml.project.guards import pointed_md5
from paleoml.project.history import file_md5, folders_in, who_must_push
from paleoml.project.layout import LOCK, PARAMS, Dataset, Project
from paleoml.project.positions import WORKBOOK_SUFFIXES
from paleoml.project.row_changes import row_changes
from paleoml.project.versioning import NotPushed, fetch_file, fetch_listing, open_repo
from paleoml.report.wording import metric_label, score_text
from paleoml.tracking.pairing import FOLDS, Scored, setting_changes, verdict

_TABLES = (".csv", ".tsv", ".tab", ".txt", *WORKBOOK_SUFFIXES, *R_SUFFIXES)


@dataclass
class Revision:
    """The project at a commit or, with no commit, as it is on disk."""

    repo: Repo
    root: Path
    commit: str

    def read(self, name: str) -> bytes:
        """A file that Git keeps."""
        if self.commit:
            return next(git.contents(self.root, [self.commit], name))
        return (self.root / name).read_bytes() if (self.root / name).is_file() else b""

    @cached_property
    def entries(self) -> dict[tuple[str, str], dict[str, Any]]:
        """The entries of ``params.yaml``, by study and name."""
        params = parse_yaml(self.read(PARAMS), PARAMS) or {}
        named = ((study, params.get(study) or {}) for study in STUDIES)
        return {(study, str(name)): each[name] for study, each in named for name in each}

    def version(self, folder: Path) -> str:
        """DVC's name for a folder's files. A folder that is on disk speaks for itself."""
        if self._is_on_disk(folder):
            return ""
        pointer = pointed_md5(self.read(f"{folder.as_posix()}.dvc"))
        return pointer or folders_in(self.read(LOCK)).get(folder.as_posix(), "")

    def listing(self, folder: Path) -> dict[str, str]:
        """The MD5 of each of a folder's files."""
        if self._is_on_disk(folder):
            files = filter(Path.is_file, (self.root / folder).rglob("*"))
            return {f.relative_to(self.root / folder).as_posix(): file_md5(f) for f in files}
        md5 = self.version(folder)
        return fetch_listing(self.repo, md5) if md5 else {}

    def file(self, folder: Path, name: str, md5: str, scratch: Path) -> Path:
        """One file of a folder, put in `scratch` under its own name."""
        source = self.root / folder / name if self._is_on_disk(folder) else None
        scratch.mkdir(parents=True, exist_ok=True)
        return Path(
            shutil.copyfile(source or fetch_file(self.repo, md5), scratch / Path(name).name)
        )

    def _is_on_disk(self, folder: Path) -> bool:
        return not self.commit and (self.root / folder).is_dir()


def changes_between(project: Project, first: str = "HEAD", second: str | None = None) -> list[str]:
    """Lines on every data set that differs. Without `second`, it is the files as they are now."""
    root, lines = project.root, []
    with open_repo(root) as repo, tempfile.TemporaryDirectory() as scratch:
        old = Revision(repo, root, _commit(root, first))
        new = Revision(repo, root, _commit(root, second) if second else "")
        for study, name in dict.fromkeys([*old.entries, *new.entries]):
            dataset = Dataset(root, study, name, {})
            if found := list(_of_dataset(dataset, old, new, Path(scratch, study, name))):
                lines += [f"{study}/{name}", *(f"  {line}" for line in found)]
    return lines


def _commit(root: Path, revision: str) -> str:
    experiments = git.ask(root, "for-each-ref", "--format=%(refname)", "refs/exps").split()
    named = [ref for ref in experiments if ref.endswith(f"/{revision}")]
    if commit := git.resolve(root, revision) or (named and git.resolve(root, named[0])):
        return commit
    raise PaleomlError(f"Git knows no revision {revision}. 'git log --oneline' lists the commits.")


def _of_dataset(dataset: Dataset, old: Revision, new: Revision, scratch: Path) -> Iterator[str]:
    before, after = (side.entries.get((dataset.study, dataset.name)) for side in (old, new))
    if before is None or after is None:
        yield "The data set was added." if before is None else "The data set was removed."
        return
    causes = [f"Setting {change}" for change in setting_changes(before, after)]
    try:
        causes += _of_files(dataset, old, new, scratch, after.get("inputs", {}))
    except NotPushed as error:
        causes.append(_not_pushed(dataset.raw, old, new, error))
    yield from causes
    try:
        yield from _of_scores(dataset, old, new, scratch, has_cause=bool(causes))
    except NotPushed as error:
        yield _not_pushed(dataset.model, old, new, error)


def _differing(folder: Path, old: Revision, new: Revision) -> list[dict[str, str]]:
    """The two listings of a folder, or none where DVC's names show that they are the same."""
    if old.version(folder) and old.version(folder) == new.version(folder):
        return [{}, {}]
    return [old.listing(folder), new.listing(folder)]


def _of_files(
    dataset: Dataset, old: Revision, new: Revision, scratch: Path, inputs: dict[str, Any]
) -> Iterator[str]:
    before, after = _differing(dataset.raw, old, new)
    edited = [name for name in sorted(after) if before.get(name, after[name]) != after[name]]
    tables = [name for name in edited if name.lower().endswith(_TABLES)]
    for verb, names in (
        ("added", sorted(after.keys() - before)),
        ("removed", sorted(before.keys() - after)),
        ("changed", [name for name in edited if name not in tables]),
    ):
        if names:
            yield f"Files {verb}: {listed(names)}."
    for name in tables:
        yield f"{name} changed."
        files = (
            old.file(dataset.raw, name, before[name], scratch / "old"),
            new.file(dataset.raw, name, after[name], scratch / "new"),
        )
        yield from (f"  {line}" for line in _of_table(files, inputs))


def _of_table(files: tuple[Path, Path], inputs: dict[str, Any]) -> list[str]:
    # The columns that the settings name help to find the sheet and its header.
    named = [value if isinstance(value, list) else [value] for value in inputs.values()]
    expect = ["site", "taxon", *(name for names in named for name in names if type(name) is str)]
    problem = None
    # The setting names the sheet of one input only.
    for sheet in dict.fromkeys([inputs.get("sheet"), None]):
        try:
            with account.reading(inputs.get("encoding")):
                old, new = (read_table(file, expect=expect, sheet=sheet).cells for file in files)
        except PaleomlError as error:
            problem = error
        else:
            return list(row_changes(old, new))
    return [f"Its rows could not be compared. {problem}"]


def _of_scores(
    dataset: Dataset, old: Revision, new: Revision, scratch: Path, *, has_cause: bool
) -> Iterator[str]:
    listings = _differing(dataset.model, old, new)
    if listings[0].get(MANIFEST) == listings[1].get(MANIFEST):
        if has_cause:
            yield "The model was not trained again, so there is no new score."
        return
    sides = []
    for word, side, listing in zip(("before", "after"), (old, new), listings, strict=True):
        if MANIFEST not in listing:
            yield f"There is no model {word} the change."
            return
        for name in {MANIFEST, FOLDS} & listing.keys():
            side.file(dataset.model, name, listing[name], scratch / word)
        sides.append(Scored.of(Bundle(scratch / word), word))
    first, second = sides
    yield (
        f"Held-out {metric_label(second.manifest.metric)}: {score_text(first.score)} -> "
        f"{score_text(second.score)} (model {first.model} -> {second.model})."
    )
    yield from verdict(first, second).sentences


def _not_pushed(folder: Path, old: Revision, new: Revision, error: NotPushed) -> str:
    """Name the author of the version that is missing."""
    for side in (new, old):
        try:
            if md5 := side.version(folder):
                for each in fetch_listing(side.repo, md5).values():
                    fetch_file(side.repo, each)
        except NotPushed:
            paths = (f"{folder.as_posix()}.dvc", LOCK)
            found = git.commits(side.root, f"-S{md5}", side.commit or "HEAD", "--", *paths)
            if found:
                return who_must_push(folder.as_posix(), found[-1])
    return f"{folder}: {error}"

"""Where a data set's files came from.

A module of `paleoml.datasets.published` is named after its data set, with underscores. It has
``SOURCE``, and ``prepare(downloaded, folder)``, which turns the downloaded files (a dictionary from
path in the repository to local file) into input files inside `folder`.

A module of `paleoml.datasets.simulated` is named after its study. It has
``write(folder, seed=0, ...)``, whose further arguments are sizes.
"""

from pathlib import Path

from pydantic import BaseModel

SOURCE_FILE = "paleoml-source.json"


class Reference(BaseModel):
    """A published figure, and the key in ``metrics.json`` of ours that answers to it."""

    label: str
    metric: str
    published: float


class Source(BaseModel):
    """A data set's origin, which is kept beside its files and copied into every bundle."""

    name: str
    credit: str
    terms: str
    simulated: bool = False
    caveat: str = ""
    references: list[Reference] = []


class _SourceFile(BaseModel):
    source: Source
    files: list[str]


def record_source(source: Source, folder: Path) -> None:
    """Note that the files now in `folder` came from `source`."""
    files = sorted(path.name for path in folder.iterdir() if path.name != SOURCE_FILE)
    text = _SourceFile(source=source, files=files).model_dump_json(indent=2)
    (folder / SOURCE_FILE).write_text(text + "\n", encoding="utf-8")


def source_of(*inputs: Path) -> Source | None:
    """The recorded origin of a data set's inputs. One simulated input makes all simulated."""
    sources = filter(None, map(_recorded_source, inputs))
    return max(sources, key=lambda source: source.simulated, default=None)


def _recorded_source(path: Path) -> Source | None:
    record = path.parent / SOURCE_FILE
    if not record.is_file():
        return None
    recorded = _SourceFile.model_validate_json(record.read_bytes())
    return recorded.source if path.name in recorded.files else None

"""Download published data sets by pinned address and checksum, and write simulated ones."""

import csv
import logging
import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import pooch
import requests
from requests.adapters import HTTPAdapter, Retry

from paleoml.core.credentials import redact
from paleoml.core.folders import replacing
from paleoml.core.study import STUDIES
from paleoml.datasets.source import Source, record_source
from paleoml.errors import PaleomlError, suggestion

ORIGIN = "https://raw.githubusercontent.com"
MIRROR_VARIABLE = "PALEOML_DATA_MIRROR"
SIMULATED_PREFIX = "simulated-"

_PINS = Path(__file__).parent / "published"
_TIMEOUT_SECONDS = 20
# A busy server is asked again for about half a minute. One that cannot be reached is not.
_RETRY = Retry(total=5, connect=0, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))


class Unavailable(PaleomlError):
    """A published data set could not be had."""


@dataclass(frozen=True)
class PinnedFile:
    """A file of a public repository, at one commit."""

    repository: str
    commit: str
    path: str
    sha256: str


def published_names() -> list[str]:
    """The names of the published data sets."""
    return sorted(path.stem.replace("_", "-") for path in _PINS.glob("*.tsv"))


def write_dataset(name: str, folder: Path) -> None:
    """Write the input files of a published or simulated data set into `folder`."""
    known = published_names() + [SIMULATED_PREFIX + study for study in STUDIES]
    if name not in known:
        raise PaleomlError(f"There is no data set {name!r}. {suggestion(name, known)}")
    with replacing(folder) as draft:
        if name.startswith(SIMULATED_PREFIX):
            study = STUDIES[name.removeprefix(SIMULATED_PREFIX)]
            study.require_installed()
            import_module(f"paleoml.datasets.simulated.{study.name}").write(draft)
            credit = "Simulated by paleoml from a seeded generator with a planted truth."
            source = Source(name=name, credit=credit, terms="MIT", simulated=True)
        else:
            module = import_module(f"paleoml.datasets.published.{name.replace('-', '_')}")
            module.prepare(download(name), draft)
            source = module.SOURCE
        record_source(source, draft)


def download(name: str) -> dict[str, Path]:
    """A published data set's files, by path in their repository, each checked against its pin."""
    with (_PINS / f"{name.replace('-', '_')}.tsv").open(encoding="utf-8", newline="") as pins:
        files = [PinnedFile(**row) for row in csv.DictReader(pins, delimiter="\t")]
    try:
        return {file.path: download_file(file) for file in files}
    except Unavailable as error:
        raise Unavailable(f"{name} could not be had: {error}") from error


def download_file(file: PinnedFile) -> Path:
    """One pinned file, from the mirror if one is set, and otherwise from its origin."""
    base = os.environ.get(MIRROR_VARIABLE) or ORIGIN
    address = f"{file.repository}/{file.commit}/{file.path}"
    remedy = f"Check the connection, or set {MIRROR_VARIABLE} to a folder or URL with a copy."
    wrong_checksum = f"{file.path} from {redact(base)} does not have its pinned checksum. {remedy}"
    if base.startswith("file://"):
        base = url2pathname(urlsplit(base).path)
    if "://" not in base:
        local = Path(base).expanduser() / address
        if not local.is_file():
            raise Unavailable(f"the mirror {base} has no {address}. Correct {MIRROR_VARIABLE}.")
        if pooch.file_hash(str(local)) != file.sha256:
            raise Unavailable(wrong_checksum)
        return local
    pooch.get_logger().setLevel(logging.ERROR)
    try:
        return Path(
            pooch.retrieve(
                f"{base.rstrip('/')}/{quote(address)}",
                known_hash=f"sha256:{file.sha256}",
                fname=Path(file.path).name,
                path=pooch.os_cache("paleoml") / file.sha256[:16],
                downloader=_download,
            )
        )
    except OSError as error:
        raise Unavailable(
            f"{file.path} could not be downloaded from {redact(base)} "
            f"({type(error).__name__}). {remedy}"
        ) from error
    except ValueError as error:
        raise Unavailable(wrong_checksum) from error


def _download(url: str, target: str, _: object) -> None:
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
        response = session.get(url, timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    Path(target).write_bytes(response.content)

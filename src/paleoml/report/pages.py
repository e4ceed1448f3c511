"""Self-contained HTML pages, drawn from stored bundles. Users' text is always escaped."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from paleoml.bundle.reading import Bundle
from paleoml.core.folders import replacing_file
from paleoml.report import tables, wording

INDEX, COMPARISON = "index.html", "comparison.html"

_METHOD_FIGURES = ("scores", "grid")
# What marks the pages in a project that are ours to replace.
_REDRAWN = b'<meta name="generator" content="paleoml report">'


@dataclass
class Contents:
    """What a page may show of a bundle.

    Attributes
    ----------
    public
        Leave out whatever may hold exact positions.
    folder
        The way from the page to the bundle's files, or None if the page travels alone.
    """

    bundle: Bundle
    public: bool = False
    folder: str | None = "./"

    @property
    def hides_text(self) -> bool:
        """Whether even the notes may name positions, as those of the first format did."""
        return self.public and self.bundle.manifest.format_version == 1

    @cached_property
    def files(self) -> list[str]:
        """The files that the page may use. The first format did not mark its private ones."""
        manifest = self.bundle.manifest
        if self.hides_text:
            return [name for name in manifest.files if name == "figures/scores.svg"]
        # A copy for sharing still lists the private files that it lacks.
        hidden = set(manifest.private) if self.public or manifest.original else set()
        return [name for name in manifest.files if name not in hidden and name != "report.html"]

    @property
    def figures(self) -> list[str]:
        """The figures of the findings, with the one for the first screen in front."""
        names = [name for name in self._figures if name not in _METHOD_FIGURES]
        return sorted(names, key=lambda name: name != self.bundle.manifest.summary.figure)

    @property
    def method_figures(self) -> list[str]:
        """The figures that compare methods and parameters."""
        return [name for name in self._figures if name in _METHOD_FIGURES]

    @property
    def tables(self) -> list[str]:
        """The names of the tables to show."""
        return [name for name in self.bundle.manifest.shown if f"tables/{name}.csv" in self.files]

    @property
    def links(self) -> dict[str, str]:
        """The bundle's other pages, such as its survey map, by title."""
        pages = [name for name in self.files if name.endswith(".html") and self.folder]
        return {name[:-5].replace("/", " ").capitalize(): self.address(name) for name in pages}

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables`."""
        return tables.stored_table(self.bundle.file(f"tables/{name}.csv"))

    def address(self, file: str) -> str:
        """The link from the page to one of the bundle's files."""
        return quote(f"{self.folder}{file}")

    @property
    def _figures(self) -> list[str]:
        return [
            name for name in self.bundle.manifest.figures if f"figures/{name}.svg" in self.files
        ]


def render(template: str, **values: Any) -> str:
    """Fill one of the package's page templates."""
    return _environment().get_template(template).render(values)


def bundle_page(bundle: Bundle, *, public: bool = False, alone: bool = False) -> str:
    """The report of one bundle.

    Parameters
    ----------
    public
        Leave out all that may hold exact positions. Such a page is also `alone`.
    alone
        Link to no other file, for a page that is shown away from its bundle, as in MLflow.
    """
    contents = Contents(bundle, public, None if public or alone else "./")
    return render("bundle.html", contents=contents, entry=None)


def write_project_pages(entries: Sequence[Any], studies: Mapping[str, Any], folder: Path) -> None:
    """Write a project's index and a page for each bundle, in a folder one below its root.

    `entries` are those of `paleoml.project.overview`.
    """
    pages = {
        item["page"]: render("bundle.html", contents=item["contents"], entry=item["entry"])
        for item in _listing(entries)
        if item["contents"]
    }
    pages[INDEX] = render("overview.html", entries=entries, studies=studies)
    if not (folder / COMPARISON).exists():
        pages[COMPARISON] = render("comparison.html", groups=[], has_index=True)
    for name, page in pages.items():
        with replacing_file(folder / name) as draft:
            draft.write_text(page, encoding="utf-8")
    for path in (path for study in studies for path in folder.glob(f"{study}-*.html")):
        if path.name not in pages and _is_page_of_a_bundle(path):
            path.unlink()


def _listing(entries: Sequence[Any]) -> list[dict[str, Any]]:
    """Each data set, real ones first, with the contents and the file name of its page."""
    return [
        {
            "entry": entry,
            "contents": entry.bundle
            and Contents(entry.bundle, folder=f"../{entry.dataset.model.as_posix()}/"),
            "page": f"{entry.dataset.study}-{entry.dataset.name}.html",
        }
        for entry in sorted(entries, key=lambda entry: entry.simulated)
    ]


def _is_page_of_a_bundle(path: Path) -> bool:
    with path.open("rb") as page:
        return _REDRAWN in page.read(500)


def _image_source(svg: Path | bytes) -> Markup:
    """An SVG as an image's address. As an image, it can run no script."""
    content = svg if isinstance(svg, bytes) else svg.read_bytes()
    return Markup("data:image/svg+xml;base64," + base64.b64encode(content).decode())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("paleoml.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates = resources.files("paleoml.report") / "templates"
    script = (templates / "page.js").read_text(encoding="utf-8")
    environment.globals |= {
        "script": Markup(script),
        # The browser runs no script but the one with this hash.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "shown": tables.shown,
        "listing": _listing,
        "roles": wording.ROLES,
    }
    environment.filters |= {
        "cell": wording.cell_text,
        "flattened": wording.flattened,
        "image": _image_source,
        "metric": wording.metric_label,
        "score": wording.score_text,
        "settings": wording.settings_text,
    }
    return environment

"""Self-contained HTML pages, drawn from stored bundles. Users' text is always escaped."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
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
from paleoml.report.italics import italicised

INDEX, COMPARISON = "index.html", "comparison.html"

_METHOD_FIGURES = ("scores", "grid")
# What marks the pages in a project that are ours to replace.
_REDRAWN = b'<meta name="generator" content="paleoml report">'


@dataclass
class Contents:
    """What a page shows of a bundle. `folder` is the way from the page to the bundle's files."""

    bundle: Bundle
    folder: str = "./"

    @property
    def files(self) -> list[str]:
        """The bundle's files, but for its own report."""
        return [name for name in self.bundle.manifest.files if name != "report.html"]

    @property
    def figures(self) -> list[str]:
        """The figures of the findings, with the one for the first screen in front."""
        names = [name for name in self.bundle.manifest.figures if name not in self.method_figures]
        return sorted(names, key=lambda name: name != self.bundle.manifest.summary.figure)

    @property
    def method_figures(self) -> list[str]:
        """The figures that compare methods and parameters."""
        return [name for name in self.bundle.manifest.figures if name.startswith(_METHOD_FIGURES)]

    @property
    def links(self) -> dict[str, str]:
        """The bundle's other pages, such as its survey map, by title."""
        pages = [name for name in self.files if name.endswith(".html")]
        return {name[:-5].replace("/", " ").capitalize(): self.address(name) for name in pages}

    def table(self, name: str) -> pd.DataFrame:
        """One of the tables, as it was written."""
        return tables.stored_table(self.bundle.file(f"tables/{name}.csv"))

    def explained(self, table: pd.DataFrame) -> dict[str, str]:
        """The sentence on each method that a table names, in a heading or in a column."""
        named = {*table.columns, *table.get("method", ()), *table.get("chosen", ())}
        explanations = self.bundle.manifest.explanations
        return {method: text for method, text in explanations.items() if method in named}

    def address(self, file: str) -> str:
        """The link from the page to one of the bundle's files."""
        return quote(f"{self.folder}{file}")


class Listed:
    """A data set on a project's index, with the file name and any contents of its own page."""

    def __init__(self, entry: Any) -> None:
        self.entry = entry
        self.page = f"{entry.dataset.study}-{entry.dataset.name}.html"
        folder = f"../{entry.dataset.model.as_posix()}/"
        self.contents = Contents(entry.bundle, folder) if entry.bundle else None


def render(template: str, taxa: Iterable[str] = (), **values: Any) -> str:
    """Fill one of the package's page templates, and set `taxa` in italics wherever they stand."""
    return _environment().get_template(template).render(values, taxa=taxa)


def bundle_page(bundle: Bundle) -> str:
    """The report of one bundle, or of its copy for sharing."""
    return render("bundle.html", bundle.manifest.taxa, contents=Contents(bundle), entry=None)


def write_project_pages(entries: Sequence[Any], studies: Mapping[str, Any], folder: Path) -> None:
    """Write a project's index and a page for each bundle, in a folder one below its root.

    `entries` are those of `paleoml.project.overview`.
    """
    listing = [Listed(entry) for entry in sorted(entries, key=lambda entry: entry.simulated)]
    pages, taxa = {}, []
    for item in listing:
        if item.contents:
            own = item.contents.bundle.manifest.taxa
            pages[item.page] = render("bundle.html", own, contents=item.contents, entry=item.entry)
            taxa += own
    pages[INDEX] = render("overview.html", taxa, listed=listing, studies=studies)
    if not (folder / COMPARISON).exists():
        pages[COMPARISON] = render("comparison.html", groups=[], has_index=True)
    for name, page in pages.items():
        with replacing_file(folder / name) as draft:
            draft.write_text(page, encoding="utf-8")
    for path in (path for study in studies for path in folder.glob(f"{study}-*.html")):
        if path.name not in pages and _is_page_of_a_bundle(path):
            path.unlink()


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
    script = "".join((templates / name).read_text("utf-8") for name in ("page.js", "pdf.js"))
    environment.globals |= {
        "script": Markup(script),
        # The browser runs no script but the one with this hash.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "heading": tables.heading,
        "shown": tables.shown,
        "roles": wording.ROLES,
    }
    environment.filters |= {
        "cell": wording.cell_text,
        "flattened": wording.flattened,
        "image": _image_source,
        "italicised": lambda markup, taxa: Markup(italicised(str(markup), taxa)),
        "metric": wording.metric_label,
        "score": wording.score_text,
        "settings": wording.settings_text,
    }
    return environment

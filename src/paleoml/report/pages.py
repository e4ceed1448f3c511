"""Self-contained HTML pages, in which users' text is always escaped."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from paleoml.bundle.reading import Bundle
from paleoml.report import wording


def render(template: str, **values: Any) -> str:
    """Fill one of the package's page templates."""
    return _environment().get_template(template).render(values)


def bundle_page(bundle: Bundle) -> str:
    """The report of one bundle."""
    return render("bundle.html", bundle=bundle)


def _image_source(svg: Path | bytes) -> str:
    """An SVG as an image's address. As an image, it can run no script."""
    content = svg if isinstance(svg, bytes) else svg.read_bytes()
    return "data:image/svg+xml;base64," + base64.b64encode(content).decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("paleoml.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": wording.cell_text,
        "flattened": wording.flattened,
        "image": _image_source,
        "metric": wording.metric_label,
        "score": wording.score_text,
        "settings": wording.settings_text,
    }
    return environment

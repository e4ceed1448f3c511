"""The page of an evaluation."""

from paleoml.bundle.reading import Bundle
from paleoml.core.answers import Evaluation
from paleoml.report.pages import render


def evaluation_page(evaluation: Evaluation, bundle: Bundle, source: str) -> str:
    """How a bundle did on the file or folder named `source`."""
    return render(
        "evaluation.html", bundle.manifest.taxa, evaluation=evaluation, bundle=bundle, source=source
    )

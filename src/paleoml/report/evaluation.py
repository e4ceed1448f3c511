"""The page of an evaluation."""

from paleoml.bundle.reading import Bundle
from paleoml.core.answers import Evaluation
from paleoml.report.pages import render


def evaluation_page(evaluation: Evaluation, bundle: Bundle, source: str) -> str:
    """How a bundle did on the file or folder named `source`."""
    mistakes = evaluation.mistakes.drop(columns="model", errors="ignore")
    if "truth" in mistakes:
        mistakes.insert(1, "truth", mistakes.pop("truth"))
    values = {"evaluation": evaluation, "mistakes": mistakes, "bundle": bundle, "source": source}
    return render("evaluation.html", bundle.manifest.taxa, **values)

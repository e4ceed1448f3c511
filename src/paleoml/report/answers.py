"""The page for new fossils: every answer, and a sheet of evidence for each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from paleoml.bundle.reading import Bundle
from paleoml.core.answers import Prediction
from paleoml.report import tables
from paleoml.report.pages import render
from paleoml.report.style import Exhibit, Plate, styled, svg_of

# Each takes a few tenths of a second to draw.
MOST_SHEETS = 200


@dataclass
class Drawn:
    """A `Plate` once it is SVG, which takes far less memory."""

    name: str
    caption: str
    svg: bytes


@dataclass
class Sheet:
    """The evidence for the answer at a position, which `is_alone` if no other has its title."""

    position: int
    title: str
    is_alone: bool
    evidence: list[Drawn | Exhibit]


def answers_page(bundle: Bundle, prediction: Prediction, source: str) -> str:
    """The answers for the file or folder named `source`, which `prediction` holds as a table."""
    taxa = bundle.manifest.taxa + prediction.taxa
    with styled():
        overview = _drawn(prediction.overview() if prediction.overview else [], taxa)
        sheets = list(islice(_sheets(prediction, taxa), MOST_SHEETS + 1))
    return render(
        "answers.html",
        taxa,
        bundle=bundle,
        prediction=prediction,
        source=source,
        overview=overview,
        sheets=sheets[:MOST_SHEETS],
        has_more=len(sheets) > MOST_SHEETS,
    )


def _sheets(prediction: Prediction, taxa: list[str]) -> Iterator[Sheet]:
    """An answer for which the study has no evidence, such as a site's second taxon, has none."""
    answers = prediction.table
    if answers is None or prediction.evidence is None:
        return
    is_shared = answers.iloc[:, 0].duplicated(keep=False).to_numpy()
    for position in range(min(len(answers), tables.MOST_CELLS // answers.shape[1])):
        if evidence := _drawn(prediction.evidence(position), taxa):
            yield Sheet(position, str(answers.iat[position, 0]), not is_shared[position], evidence)


def _drawn(items: Iterable[Plate | Exhibit], taxa: list[str]) -> list[Drawn | Exhibit]:
    return [
        Drawn(item.name, item.caption, svg_of(item.figure, taxa))
        if isinstance(item, Plate)
        else item
        for item in items
    ]

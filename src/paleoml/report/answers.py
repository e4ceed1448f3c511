"""The page for new fossils: every answer, and a sheet of evidence for each."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice

from paleoml.bundle.reading import Bundle
from paleoml.core import parallel
from paleoml.core.answers import Prediction
from paleoml.report import tables
from paleoml.report.pages import render
from paleoml.report.style import Exhibit, Plate, styled, svg_of

# Each takes a tenth or two of a second to draw.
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
        sheets = _sheets(prediction, taxa)
    return render(
        "answers.html",
        taxa,
        bundle=bundle,
        prediction=prediction,
        source=source,
        overview=overview,
        sheets=sheets[:MOST_SHEETS],
        links=_links(prediction, sheets[:MOST_SHEETS]),
        has_more=len(sheets) > MOST_SHEETS,
    )


def _titles(prediction: Prediction) -> list[str]:
    """The first cell of each answer that the page can hold."""
    answers = prediction.table
    if answers is None:
        return []
    return list(map(str, answers.iloc[: tables.MOST_CELLS // answers.shape[1], 0]))


def _links(prediction: Prediction, sheets: list[Sheet]) -> list[str]:
    """The address of each answer's own sheet, or else of the one that has its title."""
    own = {sheet.position: f"#answer-{sheet.position}" for sheet in sheets}
    by_title = {sheet.title: own[sheet.position] for sheet in sheets}
    return [own.get(at) or by_title.get(title, "") for at, title in enumerate(_titles(prediction))]


def _sheets(prediction: Prediction, taxa: list[str]) -> list[Sheet]:
    """The first sheets, and one more if there is one. They are drawn side by side."""
    evidence = prediction.evidence
    if evidence is None:
        return []
    positions: dict[str, list[int]] = {}
    for position, title in enumerate(_titles(prediction)):
        positions.setdefault(title, []).append(position)

    def sheets_of(title: str) -> list[Sheet]:
        # A site has many answers, and the study gives evidence for only the first.
        own = positions[title]
        sheets = (Sheet(at, title, len(own) == 1, _drawn(evidence(at), taxa)) for at in own)
        return list(islice((sheet for sheet in sheets if sheet.evidence), MOST_SHEETS + 1))

    found: list[Sheet] = []
    waiting = iter(positions)
    while batch := list(islice(waiting, MOST_SHEETS + 1)):
        found += chain.from_iterable(parallel.run_unpicklable(sheets_of, batch))
        if len(found) > MOST_SHEETS:
            break
    return sorted(found, key=lambda sheet: sheet.position)


def _drawn(items: Iterable[Plate | Exhibit], taxa: list[str]) -> list[Drawn | Exhibit]:
    return [
        Drawn(item.name, item.caption, svg_of(item.figure, taxa))
        if isinstance(item, Plate)
        else item
        for item in items
    ]

"""Draw a training's figures side by side, and only those that an earlier one did not draw."""

from collections.abc import Callable, Iterable
from functools import partial

from paleoml.core import parallel
from paleoml.modelling.cache import remembered
from paleoml.report.style import Plate, styled, svg_of

Drawing = Plate | Callable[[], Plate | None]


def saved_plates(drawings: Iterable[Drawing], taxa: list[str]) -> list[tuple[str, str, str]]:
    """The name, caption and SVG of each plate, with `taxa` in italics."""
    with styled():
        saved = parallel.run_unpicklable(partial(_saved, taxa), list(drawings))
    return [each for each in saved if each is not None]


def _saved(taxa: list[str], drawing: Drawing) -> tuple[str, str, str] | None:
    def save() -> tuple[str, str, str] | None:
        plate = drawing if isinstance(drawing, Plate) else drawing()
        if plate is None:
            return None
        return (plate.name, plate.caption, svg_of(plate.figure, taxa).decode())

    return remembered((drawing, taxa), save) if isinstance(drawing, partial) else save()

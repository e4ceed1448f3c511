"""Answer for a file of fossil localities, or of the samples of a core."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from paleoml.core.answers import Prediction
from paleoml.errors import PaleomlError
from paleoml.io.tables.exports import write_table
from paleoml.report.italics import italic_names
from paleoml.studies.climate import estimating
from paleoml.studies.climate.adapting import adapt
from paleoml.studies.climate.config import PredictOptions
from paleoml.studies.climate.inputs.faunas import Faunas, read_fossils
from paleoml.studies.climate.inputs.now import read_now_traits
from paleoml.studies.climate.inputs.taxon_tables import read_relatives, read_traits
from paleoml.studies.climate.model import ClimateModel
from paleoml.studies.climate.outputs import cores, trends, wording

_LONG_FORM = {"site": str, "taxon": str, "member": str, "area": str}
_LONG_FORM_NUMBERS = ("abundance", "age", "max_age", "min_age", "depth")


def predict(model: ClimateModel, source: Path, options: PredictOptions) -> Prediction:
    """Estimate the target for each locality. With ages or depths, also draw the estimates."""
    model, faunas = read_faunas(model, source, options)
    table = estimating.estimate(model, faunas, options.complete)
    localities = trends.describe_localities(faunas, model.columns | options.columns)
    notes = [f"Estimates of {model.target} are in {model.units}."] if model.units else []
    notes += estimating.unmatched_notes(faunas)
    notes += cores.describe_significance(cores.significance(model, faunas, localities))

    def overview() -> Iterator[Any]:
        from paleoml.studies.climate.outputs.fossil_figures import draw_estimates

        depth = faunas.occurrences.depth_column
        return (draw() for draw in draw_estimates(table, localities, model.label, depth))

    def evidence(row: int) -> Iterator[Any]:
        from paleoml.studies.climate.outputs.evidence import explain

        yield from explain(model, faunas, row, options.complete)

    prediction = Prediction(
        table, notes=notes, headings=wording.headings(model), overview=overview, evidence=evidence
    )
    prediction.taxa = italic_names(faunas.occurrences.taxa, "taxon")
    if trends.is_a_series(localities[table["prediction"].notna()]):
        prediction.write = partial(_write_with_figure, prediction)
    return prediction


def input_columns(model: ClimateModel) -> dict[str, type]:
    """Name the columns that a long table of occurrences may have, as the user calls them."""
    usual = _LONG_FORM | dict.fromkeys(_LONG_FORM_NUMBERS, float)
    return {model.columns.get(name, name): kind for name, kind in usual.items()}


def read_faunas(
    model: ClimateModel, source: Path, options: PredictOptions, ignore: tuple[str, ...] = ()
) -> tuple[ClimateModel, Faunas]:
    """Read the fossils and what is known of them. Give them with a model that suits them."""
    columns, catalogue, tables = model.columns | options.columns, model.catalogue, []
    if options.traits:
        if not catalogue.trait_tables:
            raise PaleomlError(
                f"This model was trained without traits, so it cannot use {options.traits.name}. "
                "Train it again with --traits, or give --relatives instead."
            )
        traits = read_traits(
            options.traits, columns, coding=catalogue.coding, units=catalogue.units, partly=True
        )
        tables.append(traits.by_taxon())
    relatives = read_relatives(options.relatives, columns) if options.relatives else {}
    ignore = (*ignore, *model.ignore)
    found = read_fossils(source, columns, options, catalogue.taxa, options.sheet, ignore)
    found, own_traits = read_now_traits(source, found, catalogue, options.sheet)
    model = adapt(model, tables if own_traits is None else [*tables, own_traits], relatives)
    return model, Faunas.link(found, model.catalogue)


def _write_with_figure(prediction: Prediction, path: Path) -> None:
    from paleoml.report.style import styled, svg_of

    write_table(prediction.table, path)
    assert prediction.overview is not None
    with styled():
        plate = next(iter(prediction.overview()))
        figure = path.with_name(f"{path.stem}-{plate.name}.svg")
        figure.write_bytes(svg_of(plate.figure))
    prediction.notes.append(f"The estimates and their 90% intervals are drawn in {figure.name}.")

"""Score a saved model on sites whose climate is known."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paleoml.core.answers import Evaluation
from paleoml.errors import PaleomlError, listed
from paleoml.io.occurrences.columns import expected_headers
from paleoml.io.occurrences.sites import read_sites
from paleoml.io.tables.reader import Table, read_table
from paleoml.io.values import units
from paleoml.modelling.scoring import evaluate_numbers
from paleoml.spatial_folds import neighbourhoods
from paleoml.studies.climate import estimating
from paleoml.studies.climate.config import PredictOptions, Target
from paleoml.studies.climate.inputs.data import match_sites
from paleoml.studies.climate.inputs.faunas import Faunas
from paleoml.studies.climate.inputs.targets import read_target
from paleoml.studies.climate.methods.intervals import COVERAGE
from paleoml.studies.climate.methods.lists import Floats, Lists
from paleoml.studies.climate.model import ClimateModel
from paleoml.studies.climate.predict import read_faunas


def evaluate(
    model: ClimateModel,
    source: Path,
    truth: Path | None,
    options: PredictOptions,
    trained: dict[str, Any],
) -> Evaluation:
    """Estimate each site of `source`, and compare with the target in `truth` or in `source`."""
    inputs, columns = trained["inputs"], model.columns | options.columns
    measured = tuple(filter(None, map(inputs.get, ("target", "temperature", "precipitation"))))
    model, faunas = read_faunas(model, source, options, ignore=measured)
    table = read_table(
        truth or source,
        expect=[*expected_headers(columns), *measured],
        sheet=None if truth else options.sheet,
    )
    sites = read_sites(table, columns, measured)
    sites["truth"] = _true_values(model, table, sites, inputs)
    if truth is None:
        found = faunas.occurrences
        sites["row"] = found.sites.index.get_indexer(found.places["site"].reindex(sites.index))
    else:
        sites["row"] = match_sites(sites, table.name, faunas.occurrences)
    sites = sites[sites["row"] >= 0].dropna(subset="truth")
    answers = estimating.estimate(model, faunas, options.complete)
    if (varies := sites.groupby("row")["truth"].nunique() > 1).any():
        raise PaleomlError(
            f"{table.name} gives {listed(answers['id'][varies.index[varies]])} more than one "
            f"{model.target}. Keep one value for each site."
        )
    known = sites.drop_duplicates("row").set_index("row").reindex(answers.index)
    answers = answers.assign(truth=known["truth"])
    scored = answers[["prediction", "truth"]].notna().all(axis=1).to_numpy()
    evaluation = evaluate_numbers(
        answers[scored],
        float(model.modern.y.mean()),
        _in_training(model, faunas, answers)[scored],
        units=neighbourhoods(known[["lon", "lat"]].to_numpy()[scored]),
        coverage=COVERAGE,
    )
    evaluation.notes += estimating.unmatched_notes(faunas)
    if not scored.all():
        evaluation.notes.append(
            f"{(~scored).sum():,} of {len(scored):,} sites have no estimate or no true value, "
            f"and are not scored: {listed(answers['id'][~scored])}."
        )
    return evaluation


def _true_values(
    model: ClimateModel, table: Table, sites: pd.DataFrame, inputs: dict[str, Any]
) -> pd.Series:
    """Read the target as training did, from a column of its own if there is one."""
    given = {name: inputs.get(name) for name in Target.model_fields if name != "raster"}
    if table.find(inputs["target"]) or not inputs.get("temperature"):
        # A raster's units, such as tenths of a degree, say nothing of this table's.
        stated = model.units if inputs.get("raster") else inputs.get("units")
        given = {"target": inputs["target"], "units": stated}
    measure = read_target(table, sites, Target.model_validate(given))[-1]
    if not (measure.units and model.units):
        return measure.values
    subject = f"{table.name}: {measure.name}"
    values = units.convert(measure.values.to_numpy(), measure.units, model.units, subject)
    return pd.Series(values, index=sites.index)


def _in_training(model: ClimateModel, faunas: Faunas, answers: pd.DataFrame) -> np.ndarray:
    """Mark the sites that have the target of a training site, and its name or its taxa."""
    modern, truth = model.modern, answers["truth"].to_numpy()
    by_name = _is_among([name.casefold() for name in answers["id"]], truth, modern.ids, modern.y)
    by_taxa = _is_among(_taxa(faunas.by_name()), truth, _taxa(modern.presence), modern.y)
    return by_name | (by_taxa & (faunas.count(~faunas.living) == 0))


def _is_among(keys: list[str], y: Floats, known_keys: list[str], known_y: Floats) -> np.ndarray:
    known = set(zip(map(str.casefold, known_keys), known_y.round(6), strict=True))
    return np.array([pair in known for pair in zip(keys, y.round(6), strict=True)])


def _taxa(lists: Lists) -> list[str]:
    return [str(sorted(row.tolist())) for row in np.split(lists.indices, lists.indptr[1:-1])]

"""Fit a saved model to what a user knows of some fossils: more taxa, or fewer traits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io import account
from paleoml.modelling.folds import Fold
from paleoml.modelling.search import Nesting
from paleoml.studies.climate.candidates import Candidates
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.held_out import Tester, beats_training_mean
from paleoml.studies.climate.model import ClimateModel
from paleoml.studies.climate.routes import Selection


def adapt(
    model: ClimateModel, tables: Sequence[pd.DataFrame], relatives: Mapping[str, str]
) -> ClimateModel:
    """Add trait tables, the most trusted first, and relatives.

    If the first table lacks some of the model's traits, the model by traits is fitted and tested
    again without them: filling them in would give intervals that are too narrow.
    """
    catalogue = model.catalogue
    names = [name for name in catalogue.trait_names if not tables or name in tables[0]]
    missing = [name for name in catalogue.trait_names if name not in names]
    catalogue = catalogue.with_traits(names)
    catalogue = replace(
        catalogue,
        trait_tables=[*(table.reindex(columns=names) for table in tables), *catalogue.trait_tables],
        relatives=catalogue.relatives | dict(relatives),
    )
    model = replace(model, modern=replace(model.modern, catalogue=catalogue))
    if not missing:
        return model
    if not model.folds:
        raise PaleomlError(
            f"The fossils lack the traits {listed(missing)}, and this model is too old to work "
            "without them. Train it again."
        )
    model = _refitted(model)
    account.record(
        f"The fossils lack {listed(missing, 20)}, so the model by traits was fitted again on "
        f"{listed(names, 20)} alone, with its own intervals. Its R² on the folds that tuned it "
        f"is {model.route('traits').score:.2f}."
    )
    return model


def _refitted(model: ClimateModel) -> ClimateModel:
    candidates = Candidates(model.modern, Settings(method="trait-pairs"))
    cells = [cell for cell in candidates.cells() if cell.method == "trait-pairs"]
    nesting = Nesting([Fold(*fold) for fold in model.folds])
    held_out = Tester(candidates).search(cells, nesting, "Testing fewer traits").held_out
    routes, estimators = Selection(candidates, cells, held_out, model.blocks).fit_routes(["traits"])
    answers = held_out.answers[:, routes["traits/partial/presence"].estimator]
    beaten = beats_training_mean(held_out.cases.assign(prediction=answers), model.blocks)
    first = max(model.estimators) + 1
    routes = {key: replace(one, estimator=first + one.estimator) for key, one in routes.items()}
    return replace(
        model,
        routes=model.routes | routes,
        estimators=model.estimators | {first + at: one for at, one in estimators.items()},
        beats_guessing=model.beats_guessing | {"traits": beaten},
    )

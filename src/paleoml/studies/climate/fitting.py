"""Fit the chosen cells to all sites, and assemble the saved model."""

from functools import partial

import numpy as np

from paleoml.core import parallel
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.inputs.data import Data
from paleoml.studies.climate.methods.lists import Lists, as_lists, presences
from paleoml.studies.climate.methods.summaries import TraitSpace
from paleoml.studies.climate.methods.taxon_models import nearest_lists
from paleoml.studies.climate.model import Analogues, ClimateModel
from paleoml.studies.climate.paper import living_relatives
from paleoml.studies.climate.search import Fold, Search
from paleoml.studies.climate.selection import TUNING_LISTS, Selection, size_groups

_ANALOGUE_QUANTILE = 0.95


def fit_model(
    data: Data, settings: Settings, selection: Selection, folds: list[Fold]
) -> ClimateModel:
    """Make the model that `selection` points to."""
    search, modern = selection.search, data.modern
    routes = selection.routes(settings.method)
    numbers = sorted({route.estimator for route in routes.values()})
    fitted = parallel.run(partial(search.fit, rows=slice(None)), numbers, "Fitting", threads=True)
    links = search.links
    usual_length = int(np.median(np.diff(modern.presence.indptr)))
    return ClimateModel(
        target=data.target.name,
        units=data.target.units,
        never_negative=data.target.never_negative,
        link=links.get(settings.method, "auto"),
        catalogue=modern.catalogue,
        estimators=dict(zip(numbers, fitted, strict=True)),
        routes=routes,
        analogues={link: _analogues(search, folds, link) for link in sorted(set(links.values()))},
        site_ids=modern.sites["site"].tolist(),
        site_targets=modern.y,
        min_taxa=min(settings.min_taxa, usual_length),
        relatives_tested=living_relatives(modern.catalogue) is not None,
        columns=data.inputs.columns,
    )


def _analogues(search: Search, folds: list[Fold], link: str) -> Analogues:
    """Set the limit where 95% of lists from a held-out region find a site at least as near."""
    traits = search.modern.catalogue.traits
    space = TraitSpace.of(traits) if link == "traits" else None

    def describe(lists: Lists) -> Lists:
        return as_lists(lists @ space.membership(traits)) if space else lists

    references, found, distances = describe(search.modern.presence), [], []
    for train, test in folds:
        described, lists = search.sample_lists(test, TUNING_LISTS)
        found.append(described["size"])
        distances.append(nearest_lists(describe(presences(lists)), references[train], 1)[0][:, 0])
    sizes, groups = size_groups(np.concatenate(found))
    limits = [np.quantile(np.concatenate(distances)[group], _ANALOGUE_QUANTILE) for group in groups]
    return Analogues(references, space, sizes, np.array(limits))

"""What one estimate rests on: its nearest modern sites, and the taxa that drive it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from paleoml.report.style import Exhibit
from paleoml.studies.climate.estimating import Linked, choose_links
from paleoml.studies.climate.inputs.faunas import Faunas
from paleoml.studies.climate.methods.lists import as_lists, scaled
from paleoml.studies.climate.model import ClimateModel

_ANALOGUES, _TAXA = 5, 8


def explain(model: ClimateModel, faunas: Faunas, row: int, complete: bool) -> Iterator[Exhibit]:
    """Give the tables for the locality at a position."""
    faunas = faunas.only(row)
    link = choose_links(model, faunas, complete)[0]
    if not link:
        return
    linked = Linked(model, faunas, link, np.array([0]))
    route, modern = linked.route(complete), model.modern
    (distances,), (sites,) = linked.analogues(route, _ANALOGUES)
    nearest = {"site": np.array(modern.ids)[sites], model.label: modern.y[sites]}
    yield Exhibit(
        "The most similar modern sites. The distance is 0 for equal communities, and 2 for "
        "those with nothing in common.",
        pd.DataFrame(nearest | {"chord_distance": distances.round(3)}),
    )
    whole = linked.lists(route.abundance)
    if whole.nnz < 2:
        return
    without_each = np.tile(whole.toarray(), (whole.nnz, 1))
    without_each[np.arange(whole.nnz), whole.indices] = 0
    rest = scaled(as_lists(without_each), whole.sum() * (1 - 1 / whole.nnz))
    estimates = linked.estimates(route, sparse.vstack([whole, rest], "csr"))
    effects = estimates[0] - estimates[1:]
    names = np.array(faunas.occurrences.taxa if link == "traits" else model.catalogue.taxa)
    strongest = np.argsort(-np.abs(effects), kind="stable")[:_TAXA]
    yield Exhibit(
        "The taxa that move the estimate most: how much higher it is with each than without.",
        pd.DataFrame({"taxon": names[whole.indices[strongest]], "effect": effects[strongest]}),
    )

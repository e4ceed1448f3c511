"""Read the sites that a saved model is asked about, and recognise those that it was trained on."""

from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.errors import PaleomlError, listed
from paleoml.io.occurrences.reader import (
    UNMATCHED,
    Occurrences,
    read_occurrences,
)
from paleoml.io.values.names import suggest_spellings
from paleoml.studies.distribution.config import PredictOptions
from paleoml.studies.distribution.inputs.data import (
    LATEST_MA,
    assemblages_of,
    find_sites,
)
from paleoml.studies.distribution.methods.assemblages import Assemblages
from paleoml.studies.distribution.model import DistributionModel


def read_sites(
    model: DistributionModel, source: Path, options: PredictOptions
) -> tuple[Occurrences, Occurrences]:
    """Read the sites that are asked for, with their own taxa and with the model's."""
    if options.age_unit == "auto":
        options = options.model_copy(update={"age_unit": model.age_unit})
    given = read_occurrences(
        source,
        rank=model.rank,
        columns=model.columns | options.columns,
        ignore=model.ignore,
        sheet=options.sheet,
        options=options,
        known=model.taxa,
    )
    _refuse_impossible_places(given)
    if options.site:
        asked = np.isin(np.arange(len(given.sites)), find_sites(given, options.site, "--site"))
        given = given.drop_sites(~asked, "the site was not asked for")
    return given, given.align(model.taxa)


def _refuse_impossible_places(given: Occurrences) -> None:
    places = given.places
    for bad, problem in (
        (places["lon"].abs() > 180, "the longitude is beyond 180°. Give decimal degrees."),
        (places["lat"].abs() > 90, "the latitude is beyond 90°. Give decimal degrees."),
        (places["min_age"] > places["max_age"], "the minimum and maximum ages are swapped."),
        (
            places["min_age"] < LATEST_MA,
            "the age is negative. Give millions of years before the present.",
        ),
    ):
        if bad.any():
            raise PaleomlError(f"{given.file}, row {listed(places.index[bad])}: {problem}")
    if given.sites.empty:
        raise PaleomlError(f"{given.file} names no site. Fill in the column 'site'.")


def namesakes(model: DistributionModel, found: Occurrences, sites: Assemblages) -> np.ndarray:
    """Find each site's training site, which has its id and most of its taxa; -1 if none has."""
    ids = pd.Series(np.arange(len(model.site_ids)), pd.Index(model.site_ids).str.casefold())
    own = ids[~ids.index.duplicated()].reindex(found.sites.index.str.casefold(), fill_value=-1)
    shared = sites.presence.multiply(model.sites.presence[own.to_numpy()]).sum(axis=1)
    return np.where(2 * shared > sites.richness, own, -1)


def recognise(model: DistributionModel, found: Occurrences) -> Assemblages:
    """Tell training sites from new ones that merely share an id, such as a row number.

    A site takes any age or position that it lacks from its namesake. It is that site only if
    nothing differs.
    """
    sites = assemblages_of(found)
    if model.has_exact_positions:
        sites.lonlat = found.sites[["lon", "lat"]].to_numpy(copy=True)
    own = namesakes(model, found, sites)
    theirs = model.sites[own]
    same = (own >= 0) & ((sites.presence != theirs.presence).sum(axis=1) == 0)
    for ours, known in ((sites.lonlat, theirs.lonlat), (sites.ages, theirs.ages)):
        np.copyto(ours, known, where=(own >= 0)[:, None] & np.isnan(ours))
        same &= np.isclose(ours, known, equal_nan=True).all(axis=1)
    sites.own = np.where(same, own, -1)
    return sites


def unknown_taxa_notes(
    model: DistributionModel, given: Occurrences, found: Occurrences
) -> list[str]:
    """Name the taxa that the model does not know, with their likely spellings."""
    unknown = given.entries["taxon"][found.entries["reason"] == UNMATCHED].unique().tolist()
    if not unknown:
        return []
    likely = suggest_spellings(unknown, model.taxa)
    named = [
        f"{name} (did you mean {likely[name]}?)" if name in likely else name for name in unknown
    ]
    return [f"These taxa are unknown to the model and were not used: {listed(named, 30)}."]

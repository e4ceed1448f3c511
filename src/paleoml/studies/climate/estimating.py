"""Estimates for fossil lists, with how far to trust each."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd

from paleoml.modelling.guessing import NO_BETTER
from paleoml.studies.climate.inputs.faunas import Faunas, describe_unmatched
from paleoml.studies.climate.methods.analogues import nearest_lists
from paleoml.studies.climate.methods.intervals import COVERAGE
from paleoml.studies.climate.methods.lists import Floats, Lists, Rows, lengths, ratio
from paleoml.studies.climate.methods.summaries import TraitSpace, has_traits
from paleoml.studies.climate.model import NO_ANALOGUE, ClimateModel, Route

COLUMNS: dict[str, type] = {
    "id": str,
    "prediction": float,
    "lower": float,
    "upper": float,
    "status": str,
    "reason": str,
    "nearest": str,
    "method": str,
    "taxa_found": int,
    "taxa_used": int,
    "share_used": float,
    "no_analogue": bool,
    "too_few_taxa": bool,
    "unmatched": str,
    "standard_error": float,
    "distance": float,
    "sample_coverage": float,
    "age_ma": float,
    "depth": float,
}
# A list goes by its names only if this share of its taxa is living.
_MOSTLY_LIVING = 0.8
# A list counts as complete by the chance that this many more specimens would add no taxon. With
# specimens drawn from the faunas of north-west Africa, 100 lowered the error at every sample size.
_FURTHER_SPECIMENS = 100
_NOTHING_USABLE = "none of its taxa is living, or has traits or a living relative"


@dataclass
class Linked:
    """Some `rows` of the fossil lists, as the model by names or the model by traits sees them."""

    model: ClimateModel
    faunas: Faunas
    link: str
    rows: Rows

    @cached_property
    def usable(self) -> np.ndarray:
        """Which names this link can use."""
        return has_traits(self.faunas.traits) if self.link == "traits" else self.faunas.linked >= 0

    @cached_property
    def sizes(self) -> Floats:
        """The number of different taxa that the model sees in each list."""
        return lengths(self.lists(False))

    def route(self, complete: bool) -> Route:
        """The route for these lists."""
        return self.model.route(self.link, complete, self.faunas.has_abundance)

    def lists(self, abundance: bool) -> Lists:
        """The lists, with a column for each fossil name or for each living taxon."""
        make = self.faunas.by_traits if self.link == "traits" else self.faunas.by_name
        return make(abundance=abundance)[self.rows]

    def share(self, names: np.ndarray) -> Floats:
        """The share of each list's usable taxa, or of their specimens, that is marked."""
        if self.faunas.has_abundance and self.model.modern.is_assemblage:
            measure = self.faunas.share
        else:
            measure = self.faunas.count
        return ratio(measure(names & self.usable), measure(self.usable))[self.rows]

    def estimates(self, route: Route, lists: Lists) -> Floats:
        """What a route makes of some lists."""
        estimator = self.model.estimators[route.estimator]
        return estimator.predict_path(lists, [route.value], self.faunas.traits)[:, 0]

    def analogues(self, route: Route, k: int = 3) -> tuple[Floats, Rows]:
        """The squared chord distances to the nearest modern sites, and their rows."""
        modern = self.model.modern
        counted = route.abundance and modern.abundance is not None
        own = modern.make_up(self.lists(counted), self.link, self.faunas.traits)
        distances, sites = nearest_lists(own, modern.make_up(modern.lists(counted), self.link), k)
        if counted:
            # Specimens of taxa that no modern site has set a sample further from all of them.
            known = self.faunas.share(self.usable)[self.rows, None]
            distances = (2 - (2 - distances) * np.sqrt(known)).clip(0)
        return distances, sites


def estimate(model: ClimateModel, faunas: Faunas, complete: bool = False) -> pd.DataFrame:
    """Estimate each locality by the link that suits it."""
    links = choose_links(model, faunas, complete)
    found, coverage = faunas.count(), faunas.coverage()
    completeness = np.full(len(found), float(complete))
    if model.weighs_coverage and not complete:
        completeness = np.nan_to_num(coverage) ** _FURTHER_SPECIMENS
    parts = [
        _answer(Linked(model, faunas, link, np.flatnonzero(links == link)), completeness)
        for link in model.modern.links
        if link in links
    ]
    empty = dict.fromkeys(["prediction", "lower", "upper", "standard_error", "distance"], np.nan)
    unknown = {
        "status": "unknown",
        "reason": np.where(found > 0, _NOTHING_USABLE, "no taxon is listed"),
        "nearest": "",
        "method": "",
        "taxa_used": 0,
        "no_analogue": False,
        "too_few_taxa": True,
        "unmatched": _names_at(faunas.presence, faunas.occurrences.taxa, faunas.linked < 0),
    }
    sites = faunas.occurrences.sites
    table = pd.concat([*parts, pd.DataFrame(unknown | empty)[links == ""]]).sort_index()
    table = table.assign(
        id=sites.index,
        taxa_found=found,
        share_used=ratio(table["taxa_used"], found).round(3),
        sample_coverage=coverage.round(3),
        age_ma=sites[["max_age", "min_age"]].mean(axis=1).to_numpy(),
        depth=sites["depth"].to_numpy(),
    )
    return table[list(COLUMNS)].astype(COLUMNS)


def choose_links(model: ClimateModel, faunas: Faunas, complete: bool) -> np.ndarray:
    """Say for each locality whether to go by ``names``, by ``traits``, or not at all."""
    linked, described = faunas.count(faunas.linked >= 0), faunas.count(has_traits(faunas.traits))
    prefer_names = np.full(len(linked), model.link == "names")
    if model.link == "auto" and "traits" in model.modern.links:
        names, traits = (
            model.route(link, complete, faunas.has_abundance) for link in ("names", "traits")
        )
        mostly_living = faunas.count(faunas.living) >= _MOSTLY_LIVING * linked
        prefer_names = (mostly_living & (names.score >= traits.score)) | (described < linked / 2)
    return np.select([linked == 0, prefer_names | (described == 0)], ["", "names"], "traits")


def unmatched_notes(faunas: Faunas) -> list[str]:
    """Name the taxa that could not be used in any way."""
    names = np.array(faunas.occurrences.taxa, dtype=object)[faunas.linked < 0].tolist()
    if not names:
        return []
    catalogue = faunas.catalogue
    known = [*catalogue.taxa, *catalogue.relatives]
    known += [name for table in catalogue.trait_tables for name in table.index]
    means = "traits (--traits) or " if catalogue.trait_tables else ""
    return [
        f"{len(names)} of {len(faunas.linked)} names matched nothing: "
        f"{describe_unmatched(names, known)}. Give their {means}living relatives (--relatives)."
    ]


def _answer(linked: Linked, completeness: Floats) -> pd.DataFrame:
    """Mix the routes for partial and for complete lists, by the chance that a list is complete."""
    model, faunas, sizes = linked.model, linked.faunas, linked.sizes
    weights = completeness[linked.rows]
    if model.modern.is_assemblage and linked.route(False).abundance:
        weights = np.ones(len(weights))
    new_share = linked.share(~faunas.living)
    best, squared_margin = np.zeros((2, len(sizes)))
    findings = []
    for complete, weight in ((False, 1 - weights), (True, weights)):
        if not weight.any():
            continue
        route = linked.route(complete)
        distances, sites = linked.analogues(route)
        best += weight * linked.estimates(route, linked.lists(route.abundance))
        drift = new_share
        if linked.link == "traits":
            drift = new_share * route.unfamiliarity(sizes, distances[:, 0])
        squared_margin += weight * route.margin(sizes, distances[:, 0], drift) ** 2
        leads = (weights > 0.5) == complete
        findings.append((route, distances[:, 0], sites, leads))
    # The route that counts most for a list names its method and judges it.
    judged = [
        _judge(linked, route, best, distances, sites)[leads]
        for route, distances, sites, leads in findings
    ]
    floor = 0 if model.never_negative else -np.inf
    best, margin = best.clip(floor), np.sqrt(squared_margin)
    return (
        pd.concat(judged)
        .sort_index()
        .assign(
            prediction=best,
            lower=(best - margin).clip(floor),
            upper=best + margin,
            standard_error=margin / NormalDist().inv_cdf((1 + COVERAGE) / 2),
        )
    )


def _judge(
    linked: Linked, route: Route, best: Floats, distances: Floats, sites: Rows
) -> pd.DataFrame:
    model, faunas, rows = linked.model, linked.faunas, linked.rows
    used = faunas.count(linked.usable)[rows]
    lost_most = used < faunas.count()[rows] / 2
    if route.abundance:
        lost_most = faunas.share(linked.usable)[rows] < 0.5
    is_odd = np.zeros(len(rows), dtype=bool)
    if linked.link == "traits":
        is_odd = linked.share(TraitSpace.of(model.catalogue.traits).beyond(faunas.traits)) > 0.5
    is_untested = route.added_bound is None or (
        linked.link == "names" and not model.relatives_tested
    )
    doubts = {
        NO_BETTER: np.full(len(rows), not model.beats_guessing[linked.link]),
        **route.doubts(best, linked.sizes, distances, model.modern.y, model.min_taxa),
        f"under half of its {'specimens' if route.abundance else 'taxa'} could be used": lost_most,
        "most of its taxa have traits outside the range of living ones": is_odd,
        "it rests on relatives, whose error could not be measured": (
            is_untested & (linked.share(~faunas.living) > 1 - _MOSTLY_LIVING)
        ),
    }
    flags = np.column_stack(list(doubts.values()))
    texts, ids = np.array(list(doubts), dtype=object), np.array(model.modern.ids, dtype=object)
    return pd.DataFrame(
        {
            "status": np.where(flags.any(axis=1), "uncertain", "ok"),
            "reason": ["; ".join(texts[raised]) for raised in flags],
            "nearest": ["; ".join(some) for some in ids[sites]],
            "method": route.method,
            "taxa_used": used,
            "no_analogue": doubts[NO_ANALOGUE] | is_odd,
            "too_few_taxa": linked.sizes < model.min_taxa,
            "unmatched": _names_at(faunas.presence[rows], faunas.occurrences.taxa, ~linked.usable),
            "distance": distances.round(4),
        },
        index=rows,
    )


def _names_at(presence: Lists, names: list[str], wanted: np.ndarray) -> list[str]:
    some, labels = presence[:, np.flatnonzero(wanted)], np.array(names, dtype=object)[wanted]
    return ["; ".join(labels[row]) for row in np.split(some.indices, some.indptr[1:-1])]

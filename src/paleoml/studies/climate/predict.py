"""Estimates for fossil localities, with how far to trust each."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from paleoml.core.results import Prediction
from paleoml.errors import PaleomlError
from paleoml.studies.climate.config import PredictOptions
from paleoml.studies.climate.faunas import Catalogue, Faunas, describe_unmatched, read_fossils
from paleoml.studies.climate.inputs.taxon_tables import read_relatives, read_traits
from paleoml.studies.climate.methods.lists import Floats, Lists, lengths, ratio
from paleoml.studies.climate.methods.summaries import TraitSpace, has_traits, trait_distances
from paleoml.studies.climate.model import MOSTLY_LIVING, ClimateModel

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
}
_NOTHING_USABLE = "none of its taxa is living, or has traits or a living relative"


def predict(model: ClimateModel, source: Path, options: PredictOptions) -> Prediction:
    """Estimate the target for each locality in a table of occurrences."""
    columns = model.columns | options.columns
    catalogue, notes = _extended(model.catalogue, options, columns)
    occurrences = read_fossils(source, columns, options.sheet)
    faunas = Faunas.link(occurrences, catalogue)
    if model.units:
        notes.append(f"Estimates of {model.target} are in {model.units}.")
    notes += [*occurrences.notes, *unmatched_notes(faunas)]
    return Prediction(estimate(model, faunas, options.complete), notes=notes)


def estimate(model: ClimateModel, faunas: Faunas, complete: bool = False) -> pd.DataFrame:
    """Estimate each locality by the link that suits it."""
    links = _choose_links(model, faunas, complete)
    parts = [
        _estimate_by(link, model, faunas, np.flatnonzero(links == link), complete)
        for link in model.analogues
        if link in links
    ]
    found = faunas.count()
    empty = dict.fromkeys(["prediction", "lower", "upper"], np.nan) | {
        "status": "unknown",
        "reason": np.where(found > 0, _NOTHING_USABLE, "no taxon is listed"),
        "nearest": "",
        "method": "",
        "taxa_used": 0,
        "no_analogue": False,
        "too_few_taxa": True,
        "unmatched": _names_at(faunas.presence, faunas.occurrences.taxa, faunas.linked < 0),
    }
    unknown = pd.DataFrame(empty)[links == ""]
    table = pd.concat([*parts, unknown]).sort_index()
    table = table.assign(id=faunas.occurrences.sites.index, taxa_found=found)
    table["share_used"] = ratio(table["taxa_used"], found).round(3)
    return table[list(COLUMNS)].astype(COLUMNS)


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


def _extended(
    catalogue: Catalogue, options: PredictOptions, columns: dict[str, str]
) -> tuple[Catalogue, list[str]]:
    notes: list[str] = []
    if options.traits:
        if not catalogue.trait_tables:
            raise PaleomlError(
                f"This model was trained without traits, so it cannot use {options.traits.name}. "
                "Train it again with --traits, or give --relatives instead."
            )
        table = read_traits(options.traits, columns, coding=catalogue.coding)
        catalogue = replace(catalogue, trait_tables=[table.by_taxon(), *catalogue.trait_tables])
        notes += table.notes
    if options.relatives:
        relatives, more = read_relatives(options.relatives, columns)
        catalogue = replace(catalogue, relatives=catalogue.relatives | relatives)
        notes += more
    return catalogue, notes


def _choose_links(model: ClimateModel, faunas: Faunas, complete: bool) -> np.ndarray:
    """Say for each locality whether to go by ``names``, by ``traits``, or not at all."""
    linked, described = faunas.count(faunas.linked >= 0), faunas.count(has_traits(faunas.traits))
    prefer_names = np.full(len(linked), model.link == "names")
    if model.link == "auto" and "traits" in model.analogues:
        names, traits = (
            model.route(link, complete, faunas.has_abundance) for link in ("names", "traits")
        )
        mostly_living = faunas.count(faunas.living) >= MOSTLY_LIVING * linked
        prefer_names = (mostly_living & (names.score >= traits.score)) | (described < linked / 2)
    return np.select([linked == 0, prefer_names | (described == 0)], ["", "names"], "traits")


def _estimate_by(
    link: str, model: ClimateModel, faunas: Faunas, rows: np.ndarray, complete: bool
) -> pd.DataFrame:
    route = model.route(link, complete, faunas.has_abundance)
    by_traits = link == "traits"
    make_lists = faunas.by_traits if by_traits else faunas.by_name
    usable = has_traits(faunas.traits) if by_traits else faunas.linked >= 0
    present, used = make_lists()[rows], faunas.count(usable)[rows]
    lists, sizes = (
        make_lists(abundance=True)[rows] if route.abundance else present,
        lengths(present),
    )

    def share(names: np.ndarray) -> Floats:
        return faunas.count(names & usable)[rows] / used

    best = model.estimators[route.estimator].predict_path(lists, [route.value], faunas.traits)[:, 0]
    strangers = share(_new_combinations(faunas) if by_traits else ~faunas.living)
    margin = route.margin(sizes, strangers)
    sites, far = model.analogues[link].nearest(present, faunas.traits, sizes)
    space = model.analogues[link].space
    odd = share(space.beyond(faunas.traits)) > 0.5 if space else np.zeros(len(rows), dtype=bool)
    floor = 0 if model.never_negative else -np.inf
    doubts = {
        f"fewer than {model.min_taxa} usable taxa": sizes < model.min_taxa,
        "under half of its taxa could be used": used < faunas.count()[rows] / 2,
        "no modern site has a similar community": far,
        "most of its taxa have traits outside the range of living ones": odd,
        "the estimate is outside the range of the modern sites": (best < model.site_targets.min())
        | (best > model.site_targets.max()),
        "on lists this long the model did no better than the mean": (
            np.interp(sizes, route.sizes, route.gain) <= 0
        ),
        "it rests on relatives, whose error could not be measured": (
            (strangers > 1 - MOSTLY_LIVING) & (not by_traits and not model.relatives_tested)
        ),
    }
    flags = np.column_stack(list(doubts.values()))
    texts, ids = np.array(list(doubts), dtype=object), np.array(model.site_ids, dtype=object)
    best = best.clip(floor)
    return pd.DataFrame(
        {
            "prediction": best,
            "lower": (best - margin).clip(floor),
            "upper": best + margin,
            "status": np.where(flags.any(axis=1), "uncertain", "ok"),
            "reason": ["; ".join(texts[raised]) for raised in flags],
            "nearest": ["; ".join(some) for some in ids[sites]],
            "method": route.method,
            "taxa_used": used,
            "no_analogue": far | odd,
            "too_few_taxa": sizes < model.min_taxa,
            "unmatched": _names_at(faunas.presence[rows], faunas.occurrences.taxa, ~usable),
        },
        index=rows,
    )


def _new_combinations(faunas: Faunas) -> np.ndarray:
    """Mark the names whose traits no living taxon has."""
    living = np.unique(faunas.catalogue.traits, axis=0)
    space = TraitSpace.of(living)
    points, others = space.place(faunas.traits), space.place(living[has_traits(living)])
    blocks = np.array_split(points, len(points) // 500 + 1)
    nearest = np.concatenate([trait_distances(block, others).min(axis=1) for block in blocks])
    return (nearest > 0) | space.beyond(faunas.traits)


def _names_at(presence: Lists, names: list[str], wanted: np.ndarray) -> list[str]:
    some, labels = presence[:, np.flatnonzero(wanted)], np.array(names, dtype=object)[wanted]
    return ["; ".join(labels[row]) for row in np.split(some.indices, some.indptr[1:-1])]

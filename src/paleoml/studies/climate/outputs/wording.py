"""The sentences of a climate report."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pandas as pd

from paleoml.core.results import Result, Summary
from paleoml.errors import listed
from paleoml.studies.climate.candidates import PUBLISHED
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.design import Design
from paleoml.studies.climate.inputs.data import Data
from paleoml.studies.climate.inputs.modern import Modern
from paleoml.studies.climate.inputs.targets import PRODUCTIVITY
from paleoml.studies.climate.model import ClimateModel
from paleoml.studies.climate.outputs.trends import is_a_series

# Thinning a list at random may move its mean estimate by this many standard deviations.
_LARGEST_SHIFT_SD = 0.1
_RANDOM_FOLDS = (
    "Without positions the folds are random. That hides how much neighbouring sites resemble each "
    "other, so errors in another region or age may be larger."
)

TABLES = {
    "fossil_localities": "The estimate for each fossil locality or sample.",
    "significance": "Whether each core's reconstruction explains more of its variance than those "
    "of random variables do (Telford and Birks 2011).",
    "method_errors": "Each method's errors on the same held-out samples, tuned without them.",
    "leave_one_out": "The classical methods with one sample left out at a time, to compare with "
    "rioja and analogue. Neighbours stay in, so these errors are optimistic.",
    "accuracy": "The saved procedure on held-out sites. Lists are complete, partial (thinned to "
    "a random length), few (thinned to a fixed small number), large (large taxa found first), "
    "or declared complete (as with --complete). "
    "Coverage is the share of sites inside the 90% interval.",
    "accuracy_by_length": "The same, on thinned lists, by the number of taxa found.",
    "saved_routes": "The model that predict uses for each kind of locality. Its taxa are linked to "
    "living ones by names or by traits, its list is partial unless it is known to be complete, and "
    "it is given as presences or as abundances.",
    "published_methods": "The paper's models, with test taxa linked to the training taxa by their "
    "names, by relatives or by traits. The split 'all sites' is tested on its own sites.",
    "equations": "Linear models on community means of traits, fitted to all modern sites.",
    "trait_selection": "Traits by the steadiness of their trend in the fossils. The first two make "
    "the steady-traits model.",
}
_FORESTS = (
    "extremely randomised trees (Geurts et al. 2006) on {}, with sites weighted evenly over the "
    "range of the target"
)
_METHODS = {
    "mean-habitat": "the mean, over the taxa, of each one's mean climate (Žliobaitė 2019)",
    "taxon-assemblage": "partial least squares on presences (Wold 1966)",
    "ecometric": "partial least squares on community means of traits (Žliobaitė 2019)",
    "two-trait": "least squares on the community means of chosen traits",
    "steady-traits": "least squares on the two traits with the steadiest trends in the fossils",
    "fortelius-2016": "the equation of Fortelius et al. (2016)",
    "weighted-averaging": "weighted averaging (ter Braak and Barendregt 1986)",
    "wa-pls": "weighted averaging partial least squares (ter Braak and Juggins 1993)",
    "modern-analogue": "the modern analogue technique (Overpeck et al. 1985)",
    "kernel-ridge": "kernel ridge regression on powers of the taxa's shares (Rasmussen and "
    "Williams 2006), averaged with the nearest modern analogues",
    "taxon-ridge": "the mean of a value for each taxon present, fitted by ridge regression",
    "taxon-forest": _FORESTS.format("presences and the optima of the taxa"),
    "trait-linear": "partial least squares on summaries of the traits",
    "trait-kernel": "the community mean of a function of the traits, learned by ridge regression",
    "trait-pairs": "the mean, over all pairs of taxa in a list, of a function of their traits "
    "that was learned by kernel ridge regression",
    "trait-forest": _FORESTS.format("summaries of the traits"),
}


def parameters(values: Mapping[str, Any]) -> str:
    """Write a cell's parameters on one line."""
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def explanations(methods: Sequence[str], for_complete_lists: Collection[str]) -> dict[str, str]:
    """Say what each method is, and why one that scores well may not have been saved."""
    phrases = _METHODS | {
        "auto": "the method that did best on held-out training sites, chosen anew in each test",
        "training mean": "a guess: always the mean of the training sites",
    }
    sentences = {name: f"{phrases[name][0].upper()}{phrases[name][1:]}." for name in methods}
    for name in sentences.keys() & for_complete_lists:
        sentences[name] += (
            " It takes a short list for a poor fauna, so it can serve only lists that are known to "
            "be complete."
        )
    return sentences


def headings(model: ClimateModel) -> dict[str, str]:
    """Give the columns of the tables their units."""
    with_units = {
        "prediction": "Estimate",
        "lower": "Lower 90% limit",
        "upper": "Upper 90% limit",
        "standard_error": "Standard error",
        "observed": "Observed",
        "rmse": "Root mean square error",
        "rmsep": "RMSEP",
        "bias": "Mean error",
        "mean_bias": "Mean error",
        "max_bias": "Maximum bias",
        "shift": "Shift from the whole list",
        "interval_width": "Width of the 90% interval",
        "effect": "Effect on the estimate",
        **{method: f"By {method}" for method in PUBLISHED},
    }
    units = f" ({model.units})" if model.units else ""
    return {name: text + units for name, text in with_units.items()} | {
        "id": "Locality or sample",
        "nearest": "Most similar modern sites",
        "chord_distance": "Squared chord distance",
        "r2": "R²",
        "coverage": "Share inside the 90% interval",
        "age_ma": "Age (Ma)",
        "distance": "Distance to the nearest modern site",
    }


def protocol(settings: Settings, design: Design, modern: Modern) -> str:
    """Say how the headline was measured."""
    where = f"the splits {', '.join(settings.splits)}" if settings.splits else _folds(design)
    if modern.is_assemblage:
        return f"R² on {where}, with every choice made inside the training samples."
    known = "by name"
    if "traits" in modern.links:
        known = "only by their traits (for methods that need names, by a relative)"
    return (
        f"R² on the full lists of {where}, with test taxa known {known}, and every choice made "
        "inside the training sites."
    )


def methods(data: Data, settings: Settings, design: Design, model: ClimateModel) -> str:
    """Write a paragraph for a paper."""
    modern, label = data.modern, model.label
    n_sites, n_taxa = modern.presence.shape
    if modern.is_assemblage:
        sentences = [
            f"We estimated {label} from the relative abundances of {n_taxa:,} taxa, with a "
            f"transfer function trained on {n_sites:,} modern samples.",
            f"It used {_method(model, 'names')}, tuned on {_folds(design)}, and was compared "
            "on the same folds with weighted averaging (ter Braak and Barendregt 1986), WA-PLS "
            "(ter Braak and Juggins 1993) and modern analogues (Overpeck et al. 1985).",
            "Each sample's 90% interval comes from the held-out errors, scaled by its distance to "
            "the nearest modern sample (Papadopoulos et al. 2008).",
        ]
    else:
        sentences = [
            f"We estimated {label} from lists of taxa, following Žliobaitė (2019, Data Mining and "
            f"Knowledge Discovery), with {n_sites:,} modern sites and {n_taxa:,} taxa.",
            f"Models were tuned on {_folds(design)}, with complete and thinned lists.",
            *(
                f"Estimates from the {link} of taxa used {_method(model, link)}."
                for link in modern.links
            ),
            "The 90% intervals come from the held-out errors, scaled by a list's length and its "
            "distance to the nearest modern site (Papadopoulos et al. 2008).",
        ]
    if "traits" in modern.links:
        sentences += [
            "For taxa that are not living, they were widened by the errors made when whole genera "
            "and families were withheld from training.",
            "Where specimens were counted, the model for complete lists was given weight as far as "
            "the sample's coverage allowed (Good 1953).",
        ]
    if len(data.measures) > 1:
        sentences.append(
            "Productivity was computed from temperature and precipitation (Lieth 1975)."
        )
    sentences += [
        "A sample has no modern analogue when its squared chord distance to the nearest modern "
        "site exceeds that of 95% of held-out sites.",
        f"Accuracy was measured as {protocol(settings, design, modern)}",
    ]
    return " ".join(sentences)


def promise(metrics: Mapping[str, float]) -> list[str]:
    """Say how the promise of ``ok`` held on sites that set neither the model nor its intervals."""
    if not metrics["ok_share"]:
        return ["No held-out list was ok, so the promise of ok could not be tested."]
    return [
        f"{metrics['ok_share']:.0%} of held-out lists were ok, and {metrics['ok_coverage']:.0%} of "
        "those had the truth inside their 90% interval."
    ]


def notes(
    data: Data, design: Design, model: ClimateModel, metrics: Mapping[str, float]
) -> list[str]:
    """List what a reader must know."""
    found, n_sites = [], len(data.usable_sites)
    if data.inputs.region:
        outside = int((~data.within(data.inputs.region)).sum())
        found.append(f"{outside:,} of {len(data.sites):,} sites lie outside the region.")
    if len(design.rows) < n_sites:
        found.append(
            f"Tuning and scores used {len(design.rows):,} of the {n_sites:,} sites (max_sites). "
            "The saved model was fitted to all."
        )
    shift = metrics.get("shift_at_three_taxa_sd", 0)
    routes = [model.route(link) for link in model.modern.links]
    follows_length = any(not model.estimators[one.estimator].ignores_length for one in routes)
    if follows_length and abs(shift) > _LARGEST_SHIFT_SD:
        found.append(
            f"This method follows the length of a list: cutting lists to three taxa moved its mean "
            f"estimate by {shift:+.2f} standard deviations. For fossil lists, prefer --method auto."
        )
    if model.catalogue.trait_names:
        found.append(f"Traits used: {listed(model.catalogue.trait_names, 30)}.")
    elif not data.modern.is_assemblage:
        found.append(
            "No traits were given, so the scores are for living taxa, and extinct ones can be used "
            "only through relatives."
        )
    return found


def summary(data: Data, result: Result) -> Summary:
    """Write the report's first screen."""
    modern, metrics, model = data.modern, result.metrics, result.model
    name = model.target.replace("_", " ")
    if model.units == PRODUCTIVITY:
        name = "net primary productivity (NPP)"
    units = f" {model.units}" if model.units else ""
    evidence = "the abundances of taxa" if modern.is_assemblage else "the taxa found at a site"
    question = (
        f"What was the {name}? It is estimated from {evidence}, using {len(modern.y):,} modern "
        f"sites with {len(modern.catalogue.taxa):,} taxa."
    )
    performance = (
        f"On held-out modern sites the typical error (RMSEP) was "
        f"{_rounded(metrics['rmsep'])}{units}, where the sites' own "
        f"standard deviation is {_rounded(modern.y.std())}{units}. The 90% "
        f"interval held {metrics['coverage_full_lists']:.0%} of the true values."
    )
    caveat = (
        "The errors are those of living communities, and leave out any change in their ecology."
    )
    if data.lonlat is None:
        caveat = _RANDOM_FOLDS
    fossils = result.tables.get("fossil_localities", pd.DataFrame(columns=["prediction"]))
    estimates = fossils["prediction"].dropna()
    if estimates.empty:
        low, high = _rounded(modern.y.min()), _rounded(modern.y.max())
        finding = (
            f"The taxa explain {max(metrics['r2_full_lists'], 0):.0%} of the variance in {name} at "
            f"held-out sites, over a range from {low} to {high}{units}."
        )
        return Summary(question, finding, "observed_predicted", performance, caveat)
    low, middle, high = map(_rounded, estimates.quantile([0.1, 0.5, 0.9]))
    finding = (
        f"The median of the {len(estimates):,} fossil estimates is {middle}{units}, and four in "
        f"five lie between {low} and {high}{units}."
    )
    doubtful = fossils["reason"][fossils["status"] != "ok"]
    if len(doubtful) > len(fossils) / 4:
        reason = doubtful.str.split("; ").explode().mode()[0]
        statuses = " or ".join(sorted(set(fossils["status"]) - {"ok"}))
        caveat = (
            f"{len(doubtful):,} of the {len(fossils):,} estimates are {statuses}. "
            f"Most often, {reason}."
        )
    figure = "core" if fossils["core"].notna().any() else "trend"
    if not is_a_series(fossils.loc[estimates.index]):
        figure = "observed_predicted"
    return Summary(question, finding, figure, performance, caveat)


def _folds(design: Design) -> str:
    if design.buffer_km is None:
        return f"{len(design.folds)} random folds"
    return f"{len(design.folds)} held-out regions with a {design.buffer_km:g} km buffer"


def _method(model: ClimateModel, link: str) -> str:
    route = model.route(link, abundance=True)
    settings = {name: value for name, value in route.parameters.items() if name != "abundance"}
    return _METHODS[route.method] + (f", with {parameters(settings)}" if settings else "")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

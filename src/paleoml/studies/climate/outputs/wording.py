"""The sentences of a climate report."""

from collections.abc import Mapping
from typing import Any

from paleoml.errors import listed
from paleoml.studies.climate.config import Settings
from paleoml.studies.climate.evaluation import Design
from paleoml.studies.climate.inputs.data import Data
from paleoml.studies.climate.model import ClimateModel

TABLES = {
    "accuracy": "The saved procedure on held-out regions. Lists are complete, partial (thinned to "
    "a random length), few (thinned to few_taxa), or declared complete (as with --complete). "
    "Coverage is the share of sites inside the 90% interval.",
    "accuracy_by_length": "The same, on thinned lists, by the number of taxa found.",
    "saved_routes": "The model that predict uses for each kind of locality.",
    "published_methods": "The paper's models, with test taxa linked to the training taxa by their "
    "names, by relatives or by traits. The split 'all sites' is tested on its own sites.",
    "equations": "Linear models on community means of traits, fitted to all modern sites.",
    "fossil_localities": "Estimates for the fossil localities, then those of the paper's models.",
    "trait_selection": "Traits by the steadiness of their trend in the fossils. The first two make "
    "the steady-traits model.",
}
_FORESTS = (
    "extremely randomised trees (Geurts et al. 2006) on {}, grown on complete lists and on lists "
    "thinned at random, with sites weighted evenly over the range of the target"
)
_METHODS = {
    "mean-habitat": "the mean habitat model (Žliobaitė 2019)",
    "taxon-assemblage": "partial least squares on presences (Wold 1966)",
    "ecometric": "partial least squares on community means of traits (Žliobaitė 2019)",
    "two-trait": "least squares on the community means of chosen traits",
    "steady-traits": "least squares on the two traits with the steadiest trends in the fossils",
    "fortelius-2016": "the equation of Fortelius et al. (2016)",
    "weighted-averaging": "weighted averaging (ter Braak and Barendregt 1986)",
    "modern-analogue": "the modern analogue technique (Overpeck et al. 1985)",
    "taxon-forest": _FORESTS.format("presences and the optima of the taxa"),
    "trait-linear": "partial least squares on summaries of the traits",
    "trait-kernel": "the community mean of a function of the traits, learned by ridge regression",
    "trait-forest": _FORESTS.format("summaries of the traits"),
}


def parameters(values: Mapping[str, Any]) -> str:
    """Write a cell's parameters on one line."""
    return ", ".join(f"{name} = {value}" for name, value in values.items())


def protocol(settings: Settings, design: Design, has_traits: bool) -> str:
    """Say how the headline was measured."""
    where = f"{len(design.splits)} held-out regions with a {design.buffer_km:g} km buffer"
    if settings.splits:
        where = f"the splits {', '.join(settings.splits)}"
    known = "by name"
    if has_traits:
        known = "only by their traits (for methods that need names, by a relative)"
    return (
        f"R² on the full lists of {where}, with test taxa known {known}, and every choice made "
        "inside the training region."
    )


def methods(data: Data, settings: Settings, design: Design, model: ClimateModel) -> str:
    """Write a paragraph for a paper."""
    n_sites, n_taxa = data.modern.presence.shape
    npp = " It was computed from temperature and precipitation (Lieth 1975)."
    used = []
    for link in model.analogues:
        route = model.route(link, abundance=True)
        chosen = f" ({parameters(route.parameters)})" if route.parameters else ""
        used.append(f"Estimates from the {link} of taxa used {_METHODS[route.method]}{chosen}.")
    return (
        f"We estimated {data.target.label} from faunal lists, following Žliobaitė (2019, Data "
        f"Mining and Knowledge Discovery), with {n_sites:,} modern sites and {n_taxa:,} taxa."
        f"{npp * (len(data.measures) > 1)} Models were tuned by {len(design.folds)}-fold spatial "
        f"cross-validation with a {design.buffer_km:g} km buffer (Roberts et al. 2017), on "
        f"complete lists and on lists thinned at random. {' '.join(used)} The 90% intervals are "
        "quantiles of the absolute errors on held-out lists of similar length, widened for taxa "
        "that are known through a stand-in. A locality has no modern analogue when its squared "
        "chord distance to the nearest modern site exceeds that of 95% of held-out lists. "
        f"Accuracy was measured as {protocol(settings, design, 'traits' in model.analogues)}"
    )


def notes(data: Data, design: Design, model: ClimateModel) -> list[str]:
    """List what a reader must know."""
    found, n_sites = [], len(data.modern.sites)
    if data.inputs.region:
        outside = int((~data.within(data.inputs.region)).sum())
        found.append(f"{outside:,} of {len(data.sites):,} sites lie outside the region.")
    if len(design.rows) < n_sites:
        found.append(
            f"Tuning and scores used a random {len(design.rows):,} of the {n_sites:,} sites "
            "(max_sites). The saved model was fitted to all; a forest draws 16,000 lists from them."
        )
    if model.catalogue.trait_names:
        found.append(f"Traits used: {listed(model.catalogue.trait_names, 30)}.")
    else:
        found.append(
            "No traits were given, so the scores are for living taxa, and extinct ones can be used "
            "only through relatives."
        )
    return found

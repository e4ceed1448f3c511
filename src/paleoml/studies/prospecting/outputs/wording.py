"""What the report says in words."""

from paleoml.core.results import Summary
from paleoml.errors import listed
from paleoml.studies.prospecting.comparison import MAX_SINGLE_FOLDS, Comparison
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.fitting import Trainer
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.methods.descriptors import available_indices
from paleoml.studies.prospecting.model import ProspectingModel
from paleoml.studies.prospecting.outputs.fieldkit import FieldKit

CAPTIONS = {
    "patches": "The plan, in the order to walk it. The folder survey has it for a GIS, a GPS unit "
    "and Google Earth, and as a zoomable map.",
    "clusters": "The clusters, from the brightest to the darkest, with their mean band values.",
    "sites": "Every point, and how much of the map it took to reach each held-out site.",
    "confusion": "Searched places against the target cluster, under two matching rules. The sites "
    "known before the survey chose that cluster, so only those found after it test it fairly.",
    "kmeans_agreement": "Each run of k-means against the mapped one. 1 is complete agreement.",
}
HEADINGS = {
    "lon": "Longitude (°)",
    "lat": "Latitude (°)",
    "area_ha": "Area (ha)",
    "cumulative_ha": "Running total (ha)",
    "area_percent": "Area (%)",
    "is_target": "Target",
    "non_localities": "Searched in vain",
    "peak_score": "Best score (0 to 1)",
    "nearest_site_m": "Edge to that site (m)",
    "held_out_area_percent": "Area to reach it (%)",
    "kmeans_held_out_area_percent": "The same by k-means (%)",
    "target_area_percent": "Target cluster (%)",
    "sample_wcss": "Within-cluster sum of squares",
    "adjusted_rand": "Adjusted Rand index",
    "tp": "Sites flagged",
    "fp": "Non-localities flagged",
    "fn": "Sites missed",
    "tn": "Non-localities passed over",
    "matthews": "Matthews correlation",
}
EXPLANATIONS = {
    "auto": "The ensemble, unless another method found held-out sites clearly sooner.",
    "ensemble": "The mean of the logistic and the kernel model.",
    "logistic": "A weighted sum of each pixel's bands and neighbourhood, fitted to the sites.",
    "kernel": "How much each pixel looks like one of the known sites.",
    "kmeans": "The published method: group like pixels, and search the group with the most sites.",
    "random ground": "What walking the same area at random would find.",
}

_MODELS = {
    "logistic": "a ridge logistic regression",
    "kernel": "a kernel logistic regression",
    "ensemble": "the mean log-odds of a linear and a kernel logistic regression",
}
_FEW_LOCALITIES = 10


def performance(metrics: dict[str, float], settings: Settings) -> str:
    """The headline in counts."""
    if "sites_tested" not in metrics:
        return "No site could be held out, so the map is untested."
    return (
        f"The best {settings.budget_percent:g}% of the map held {metrics['sites_found']} of "
        f"{metrics['sites_tested']} held-out sites (95% interval "
        f"{metrics['share_found_lower']:.0%} to {metrics['share_found_upper']:.0%}). The published "
        f"k-means method found {metrics['sites_found_by_kmeans']}, and random ground would hold "
        f"{metrics['sites_tested'] * settings.budget_percent / 100:.1f}."
    )


def promise(metrics: dict[str, float]) -> str:
    """What ``ok`` means for a plan whose model beat guessing."""
    return (
        f"The plan is ok: finding {metrics['sites_found']} of {metrics['sites_tested']} held-out "
        f"sites, with a median of {metrics['median_area_percent']:.1f}% of the map to reach one, "
        "is clearly better than random ground. That promises no fossil in any one patch."
    )


def summary(data: ProspectingData, kit: FieldKit, performance: str) -> Summary:
    """The report's first screen. It is shared, so it holds no position."""
    scene, table = data.scene, kit.table
    image = f"{data.sample.n_clear * scene.grid.pixel_ha / 100:,.1f} km² of the image"
    if kit.model.is_scouting:
        return Summary(
            question=f"What kinds of ground are there in {image}, and where can each be seen?",
            finding=f"The image falls into {table['cluster'].nunique()} clusters of like ground. "
            f"The plan has {len(table)} stops, which visit each of them.",
            figure="cluster_maps",
            performance=performance,
            caveat="The clusters know nothing of fossils. After the stops, train again with the "
            "finds as --sites, or with --set target_cluster=N for the cluster with outcrop.",
        )
    n_sites = (data.places["fossil"] == "yes").sum()
    like = f"the {n_sites} known fossil sites" if n_sites else "the chosen cluster"
    new = table[table["new_ground"]]
    return Summary(
        question=f"Which ground in {image} looks most like {like}?",
        finding=f"The most promising {table['area_ha'].sum():,.0f} ha lie in {len(table)} patches. "
        f"No search is recorded in {len(new)} of them ({new['area_ha'].sum():,.0f} ha), which "
        "come first in the plan.",
        figure="survey_maps",
        performance=performance,
        caveat=kit.warning
        or "The map finds ground that looks like the known sites. It knows nothing of the rocks' "
        "age, and it inherits the bias of past surveys.",
    )


def protocol(trainer: Trainer) -> str:
    """How the scores were measured."""
    settings, n_sites = trainer.settings, trainer.is_site.sum()
    if not n_sites:
        return "No site is known, so nothing was held out."
    unit = "fossil site" if n_sites <= MAX_SINGLE_FOLDS else "compact group of fossil sites"
    return (
        f"Each {unit} was left out with every point within {settings.buffer_m:g} m, the method was "
        "chosen and fitted on the rest, and a site scores 1 if its own pixel is then in the best "
        f"{settings.budget_percent:g}% of the map."
    )


def methods_text(data: ProspectingData, trainer: Trainer, comparison: Comparison) -> str:
    """A paragraph for a paper."""
    bands, n_sites, method = data.scene.band_names, trainer.is_site.sum(), comparison.chosen.method
    text = (
        f"We clustered the {data.sample.n_clear:,} clear pixels of {data.scene.name} by k-means "
        f"(k = {comparison.mapped_clusters.parameters['k']}) on {len(bands)} unstandardised bands, "
        f"with centres fitted to {data.sample.chips.shape[-1]:,} of them (d'Oliveira Coelho, "
        "Anemone and Carvalho 2021, PeerJ). Band importance is the out-of-bag loss of accuracy "
        "after permutation in a random forest (Breiman 2001, Machine Learning 45)."
    )
    if trainer.settings.target_cluster:
        text += f" We chose cluster {trainer.settings.target_cluster} as the target."
    elif n_sites:
        text += f" The target is the cluster with most of the {n_sites} known fossil sites."
    if method in _MODELS:
        layers = "bands"
        if available_indices(bands):
            layers += f" and indices ({listed(available_indices(bands))})"
        layers += ", their 3 × 3 means and maxima"
        if data.scene.elevation:
            layers += ", and slope, aspect and local relief"
        barren = (
            "non-localities and pixels walked in vain" if len(data.walked) else "non-localities"
        )
        text += (
            f" Pixels were ranked by {_MODELS[method]} of the fossil sites against random pixels "
            f"and {trainer.is_non_locality.sum()} {barren}, on the {layers}."
        )
    if comparison.folds:
        text += f" {protocol(trainer)} Intervals are Wilson's (1927, JASA 22)."
    return text


def cautions(
    data: ProspectingData, trainer: Trainer, comparison: Comparison, model: ProspectingModel
) -> list[str]:
    """What a reader must know about the inputs and the strength of the evidence."""
    scene, settings = data.scene, trainer.settings
    is_supervised = comparison.chosen.method in _MODELS
    notes = [model.warning] if model.guessing is None else []
    n_untested = trainer.is_site.sum() - len(comparison.rows)
    if n_untested:
        notes.append(
            f"The map is untested for {n_untested} of the fossil sites: no other lies more than "
            f"{settings.buffer_m:g} m away to learn from."
        )
    n_localities = len(set(comparison.localities))
    if 0 < n_localities < _FEW_LOCALITIES:
        notes.append(
            f"There are few separate localities ({n_localities}), so the share of sites found is "
            "a rough guide: read its interval."
        )
    if settings.target_cluster and comparison.folds:
        notes.append("If these sites led you to choose the target, its score is too high.")
    if is_supervised and not available_indices(scene.band_names):
        notes.append(
            "No vegetation index was used, as the bands are not known to include red and near "
            "infrared. Name them with --bands or --sensor."
        )
    if scene.elevation and not is_supervised:
        notes.append("The saved model is k-means, which does not use the elevation.")
    is_beside = ~trainer.is_site & ~trainer.is_non_locality
    if is_supervised and data.sites and (n_beside := is_beside[: len(data.sites.used)].sum()):
        notes.append(
            f"Non-localities in or beside a fossil site's pixel ({n_beside}) count in the "
            "confusion table, but were not learned from."
        )
    return notes

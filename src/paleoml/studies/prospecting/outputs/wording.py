"""What the report says in words."""

from paleoml.errors import listed
from paleoml.studies.prospecting.config import Settings
from paleoml.studies.prospecting.evaluation import MAX_SINGLE_FOLDS
from paleoml.studies.prospecting.fitting import Fitted
from paleoml.studies.prospecting.inputs.data import ProspectingData
from paleoml.studies.prospecting.methods.descriptors import available_indices

_MODELS = {
    "logistic": "a ridge logistic regression",
    "kernel": "a kernel logistic regression",
    "ensemble": "the mean log-odds of a linear and a kernel logistic regression",
}
_FEW_LOCALITIES = 10


def protocol(fitted: Fitted, settings: Settings) -> str:
    """How the scores were measured."""
    is_single = fitted.folds.is_site.sum() <= MAX_SINGLE_FOLDS
    unit = "Each fossil site" if is_single else "Each compact group of fossil sites"
    return (
        f"{unit} was left out with every point within {settings.buffer_m:g} m, the method was "
        "chosen and fitted on the rest, and a site scores 1 if its own pixel is then in the best "
        f"{settings.budget_percent:g}% of the map."
    )


def methods_text(data: ProspectingData, fitted: Fitted, settings: Settings) -> str:
    """A paragraph for a paper."""
    bands, n_sites = data.scene.band_names, fitted.folds.is_site.sum()
    text = (
        f"We clustered the {data.sample.n_clear:,} clear pixels of {data.scene.name} by k-means "
        f"(k = {fitted.clusters.parameters['k']}) on {len(bands)} unstandardised bands, with "
        f"centres fitted to {data.sample.chips.shape[-1]:,} of them, and took the cluster with "
        f"most of the {n_sites} known fossil sites as the target (d'Oliveira Coelho, Anemone and "
        "Carvalho 2021, PeerJ). Band importance is the out-of-bag loss of accuracy after "
        "permutation in a random forest (Breiman 2001, Machine Learning 45). "
    )
    if fitted.chosen.method in _MODELS:
        indices = [f"indices ({listed(available_indices(bands))})"] * bool(available_indices(bands))
        terrain = ", and slope, aspect and local relief" * fitted.model.uses_elevation
        text += (
            f"Pixels were ranked by {_MODELS[fitted.chosen.method]} of the fossil sites against "
            f"random pixels and {fitted.folds.is_non_locality.sum()} non-localities, on the "
            f"{' and '.join(['bands', *indices])}, their 3 × 3 means and maxima{terrain}. "
        )
    return text + protocol(fitted, settings) + " Intervals are Wilson's (1927, JASA 22)."


def cautions(data: ProspectingData, fitted: Fitted, settings: Settings) -> list[str]:
    """What a reader must know about the inputs and the strength of the evidence."""
    folds, scene = fitted.folds, data.scene
    masked = 1 - data.sample.n_clear / scene.grid.n_pixels
    n_beside = (~folds.is_site & ~folds.is_non_locality).sum()
    is_supervised = fitted.chosen.method in _MODELS
    notes = {
        f"{masked:.1%} of {scene.name} is cloud, fill or masked, and has no score.": masked > 0,
        "No vegetation index was used, as the bands are not known to include red and near "
        "infrared. Name them with --bands.": is_supervised
        and not available_indices(scene.band_names),
        "The saved model is k-means, which does not use the elevation.": scene.elevation
        and not is_supervised,
        f"Non-localities in or beside a fossil site's pixel ({n_beside}) count in the confusion "
        "table, but were not learned from.": n_beside and is_supervised,
        f"The map is untested for {folds.unlearnable.sum()} of the fossil sites: no other lies "
        f"more than {settings.buffer_m:g} m away to learn from.": folds.unlearnable.any(),
        f"There are few separate localities ({folds.n_localities}), so the share of sites found "
        "is a rough guide: read its interval.": folds.n_localities < _FEW_LOCALITIES,
    }
    return [note for note, applies in notes.items() if applies]

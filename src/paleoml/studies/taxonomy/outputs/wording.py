"""What the report says in words."""

import numpy as np

from paleoml.core.results import Result, Summary
from paleoml.errors import listed
from paleoml.modelling.cells import Cell
from paleoml.modelling.guessing import commonest_share
from paleoml.studies.taxonomy.config import Settings
from paleoml.studies.taxonomy.inputs.data import Specimens
from paleoml.studies.taxonomy.methods.sample import Sample
from paleoml.studies.taxonomy.methods.screening import MOST_FEATURES
from paleoml.studies.taxonomy.model import Rank
from paleoml.studies.taxonomy.outputs.grouping import Groups

EXPLANATIONS = {
    "auto": "The ensemble, unless another method is clearly better within the training folds.",
    "commonest-class": "A guess: every specimen gets the name of the commonest taxon.",
    "lr": "Logistic regression on the paper's key traits.",
    "knn": "The vote of the nearest references, on the paper's key traits.",
    "nb": "Naive Bayes, which takes the paper's key traits to be independent.",
    "cart": "One classification tree on the paper's key traits.",
    "svm": "A support vector machine on the paper's key traits.",
    "lda": "Linear discriminant analysis of all traits, steadied for small samples.",
    "extra-trees": "The vote of many randomised classification trees.",
    "kernel": "A weighted vote of the references, in which the most similar count most.",
    "ensemble": "The discriminants, the randomised trees and the kernel together.",
}


def protocol(data: Specimens, settings: Settings, n_folds: int) -> str:
    """How the headline was measured."""
    grouped = f", grouped by {data.group_column}" if data.group_column else ""
    if data.apart is not None:
        grouped = ", with near copies kept together"
    return (
        f"Accuracy for {data.names.columns[-1]} in {settings.repeats} × {n_folds}-fold nested "
        f"cross-validation{grouped}, with imputation, trait selection and the choice of model "
        "inside the folds."
    )


def descriptive_methods(data: Specimens, settings: Settings) -> str:
    """A paragraph on the phenetic half, to adapt for a paper."""
    text = (
        f"We analysed {len(data.ids):,} rows and {len(data.matrix.traits)} traits, following Zhang "
        "et al. (2024, Palaeontologia Electronica). Phenograms used Ward's (1963) method on "
        "label-encoded, standardised traits, and UPGMA on Gower's (1971) distance, with support "
        f"from {settings.clustering.bootstraps} bootstrap samples of the traits."
    )
    if data.within:
        text += (
            f" Log measurements were adjusted for {listed(each.column for each in data.within)} by "
            "an additive model of taxon and context."
        )
    return text


def methods(data: Specimens, settings: Settings, saved: Cell, n_folds: int) -> str:
    """A paragraph to adapt for a paper."""
    rules = settings.selection
    if settings.method == "auto":
        compared = (
            "Logistic regression, nearest neighbours, naive Bayes, a classification tree and a "
            "support vector machine were tuned on them. These were compared with shrinkage "
            "discriminants, extremely randomised trees, kernel ridge regression and the ensemble "
            "of those three, on all traits, with measurements log-scaled and gaps filled by "
            "regression. The ensemble was kept unless another model led it by more than one "
            "standard error."
        )
    else:
        compared = "Logistic regression was tuned on them."
    measured = protocol(data, settings, n_folds).replace("Accuracy", "We measured accuracy", 1)
    return (
        f"{descriptive_methods(data, settings)} Key traits were ranked by extremely randomised "
        f"trees (Geurts et al. 2006), dropped if correlated above {rules.max_correlation} with a "
        f"better one, and kept until their importance passed {rules.cumulative_importance}. "
        f"{compared} The final model was {saved.method}. {measured} Probabilities were calibrated "
        "by temperature scaling (Guo et al. 2017), and candidate sets by conformal prediction "
        "(Sadinle et al. 2019), on held-out specimens of like completeness. Names were accepted "
        f"above a threshold at which {settings.ok_level:.0%} of held-out ones were right, with "
        f"{settings.unseen_share:.0%} of specimens from taxa withheld from training."
    )


def notes(data: Specimens, searched: Sample, ranks: list[Rank]) -> list[str]:
    """What was left unscored or unused."""
    said = []
    for rank, y, could_learn in zip(ranks, searched.y.T, searched.could_learn().T, strict=True):
        rare = np.array(rank.classes)[np.unique(y[(y >= 0) & ~could_learn])]
        if len(rare):
            said.append(
                f"{rank.name}: {len(rare)} of {len(rank.classes)} classes have a single "
                f"{data.group_column or 'specimen'}, so they are learned but cannot be scored: "
                f"{listed(rare)}. tables/classes.csv lists them all."
            )
    if len(searched.y) < len(data.ids):
        said.append(
            f"The models are fitted on all {len(data.ids):,} specimens, but scores, calibration, "
            f"keys and nearest specimens use a sample of {len(searched.y):,} (see "
            "search_specimens)."
        )
    if np.where(searched.n_states > 2, searched.n_states, 1).sum() > MOST_FEATURES:
        said.append(
            f"Methods other than the paper's use the {MOST_FEATURES} measurements and states that "
            "best part the taxa, chosen inside each fold."
        )
    return said


def summary(result: Result, data: Specimens) -> Summary:
    """The report's first screen."""
    ranks, held_out = result.model.ranks, result.tables["held_out"]
    learned = " and ".join(f"{len(rank.classes):,} names of {rank.name}" for rank in ranks)
    scores = []
    for rank, answers in held_out.groupby("rank", sort=False):
        right, guessed = answers["right"], commonest_share(answers["label"])
        scores.append(
            f"{right.mean():.0%} of held-out specimens got the right {rank} ({right.sum():,} of "
            f"{len(right):,}), against {guessed:.0%} by guessing."
        )
    importance = result.tables["trait_importance"]
    best = importance[(importance["rank"] == ranks[-1].name) & importance["key"]]["trait"]
    finding = f"The traits that best tell the taxa apart are {listed(best.unique()[:3])}."
    errors = result.tables[f"confusion_{ranks[-1].key}"].query("label != predicted")
    # To call a genus by the name of its family reads as no mistake.
    broader = [name for rank in ranks[:-1] for name in rank.classes]
    errors = errors[~errors[["label", "predicted"]].isin(broader).any(axis=1)]
    for label, predicted, _ in errors.nlargest(1, "count").to_numpy():
        finding += f" A common mistake is to take {label} for {predicted}."
    caveat = "A taxon that the references lack cannot be noticed if it overlaps a known one."
    if result.model.trust.why_never:
        caveat = f"No answer will be ok: {result.model.trust.why_never}."
    elif result.metrics.get("wrong_ok_withheld_classes", 0) > 0:
        share = result.metrics["wrong_ok_withheld_classes"]
        caveat += f" Of the specimens of withheld taxa, {share:.0%} were given a wrong name as ok."
    return Summary(
        question=(
            f"Which taxon does a specimen belong to? The model learned {learned} from "
            f"{len(data.matrix.traits):,} traits of {len(data.ids):,} reference specimens."
        ),
        finding=finding,
        figure="trait_importance",
        performance=" ".join(scores),
        caveat=caveat,
    )


def why_untested(data: Specimens) -> str:
    """Why there is no score."""
    cause = "each taxon has one row" if data.names.shape[1] else "there is no --label"
    return f"Nothing could be held out to test a name, since {cause}."


def descriptive_summary(data: Specimens, groups: Groups) -> Summary:
    """The first screen of a report with no classifier."""
    sizes = groups.tables["groups"]["ward_group"].value_counts()
    rows = "taxa" if data.names.shape[1] else "specimens"
    return Summary(
        question=(
            f"How do {len(data.ids):,} {rows} group by overall similarity in "
            f"{len(data.matrix.traits):,} traits?"
        ),
        finding=f"Ward's tree was cut into {len(sizes)} groups, of {listed(sizes)} {rows}.",
        figure="phenogram_ward",
        performance=why_untested(data),
        caveat=(
            "A phenogram shows similarity, not descent. "
            f"{np.isnan(data.matrix.X).mean():.0%} of the cells have no single value, and rows "
            "with many gaps are drawn together in Ward's tree, but not in UPGMA's."
        ),
    )

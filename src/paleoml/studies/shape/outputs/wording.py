"""What the report says about a training."""

import numpy as np
import pandas as pd

from paleoml.core.results import Score, Summary
from paleoml.errors import listed
from paleoml.modelling.folds import rare_classes
from paleoml.modelling.promise import WITHHELD_HEADINGS
from paleoml.studies.shape.config import Features
from paleoml.studies.shape.examining import LandmarkExaminer
from paleoml.studies.shape.inputs.duplicates import near_copies
from paleoml.studies.shape.model import Identifier
from paleoml.studies.shape.search import Choices

CAPTIONS = {
    "accuracy_by_class": "Accuracy on each class: the mean and standard deviation over splits.",
    "misidentified": "The specimens that were misidentified most often. Check their labels.",
    "preservation": "Held-out references as they are, and when they were damaged by simulation.",
    "withheld_classes": "What became of each class when it was left out of training.",
    "kernel_weights": "What the saved model compares, and how its weights varied over the splits.",
    "weight_posterior": (
        "The posterior of the published method's four weights, with 90% intervals, given all "
        "specimens and the fitted coefficients."
    ),
}
HEADINGS = WITHHELD_HEADINGS | {
    "accuracy_sd": "Standard deviation",
    "size": "Size (the files' unit)",
    "ok_share": "Share that is ok",
    "ok_right": "Share of ok that is right",
    "preserved": "Share preserved",
    "nearest": "Nearest references",
    "nearest_distances": "Their distances (relative to size)",
    "typicality": "Typicality (0 to 1)",
    "lower": "Lower 90% limit",
    "upper": "Upper 90% limit",
}
EXPLANATIONS = {
    "auto": "The method that did best inside each training set.",
    "commonest-class": "Always guesses the class with the most specimens.",
    "tda-mkl": "The published method, which compares the loops and voids of the surfaces.",
    "shape-mkl": "Learns how much to weigh size, outline, surface, loops and voids.",
    "average": "Weighs all those comparisons equally.",
    "best-kernel": "Uses the one comparison that does best.",
    "size": "Goes by size alone.",
    "procrustes-lda": "The usual method: Procrustes alignment, then linear discriminants.",
    "procrustes-blend": "Averages linear discriminants with a classifier that can follow curves.",
}
# How many times further than usual from its neighbours a specimen must be to be named.
_ODD_RATIO = 3

_LINEARISED = "approximated by linearised optimal transport (after Wang et al. 2013)"
_CLASSIFIERS = {
    "tda-mkl": (
        "multi-class kernel logistic regression on a convex combination of the four topological "
        "kernels, with exponential priors on their weights, fitted by importance-weighted "
        "variational inference (Burda et al. 2016)"
    ),
    "shape-mkl": "a combination of kernels whose weights maximise the marginal likelihood",
    "average": "the plain average of the kernels",
    "best-kernel": "the best single kernel",
    "size": "a kernel on size alone",
    "procrustes-lda": "linear discriminants with Ledoit and Wolf's (2004) covariance",
    "procrustes-blend": (
        "the mean of regularised linear discriminants (Friedman 1989) and Gaussian-process "
        "regression on Mahalanobis distances (Rasmussen and Williams 2006)"
    ),
}


def summary(
    model: Identifier,
    label: str,
    scores: list[Score],
    tables: dict[str, pd.DataFrame],
    metrics: dict[str, float],
    notes: list[str],
) -> Summary:
    """The report's first screen."""
    saved, published, guess = (float(np.mean(score.folds)) for score in scores[:3])
    kind = "landmarks" if isinstance(model.examiner, LandmarkExaminer) else "3D scans"
    yardstick = "the usual discriminants" if kind == "landmarks" else "the published method"
    confusion = tables["confusion"]
    wrong = confusion[confusion["class"] != confusion["prediction"]].nlargest(1, "count")
    tests = confusion.groupby("class")["count"].sum()
    right = confusion[confusion["class"] == confusion["prediction"]].set_index("class")["count"]
    finding = "No held-out specimen was misidentified."
    for true, taken, count in wrong.to_numpy():
        finding = (
            f"Of the {len(tests)} classes, {(right / tests >= 0.9).sum() or 'none'} can be named "
            f"rightly in at least 90% of tests. The commonest mistake was to take {true} for "
            f"{taken}, in {count / tests[true]:.0%} of its tests."
        )
    unseen = (
        f"A {label} that the references lack was wrongly named as ok "
        f"{metrics['wrong_ok_withheld_classes']:.0%} of the time, so check that they hold every "
        "likely candidate."
    )
    never = model.trust.why_never and f"No answer will be ok: {model.trust.why_never}."
    leaks = [note for note in notes if "near copies" in note]
    return Summary(
        question=(
            f"Which {label} does a specimen belong to? The model tells {len(model.classes)} "
            f"classes apart, from the {kind} of {len(model.names):,} reference specimens."
        ),
        finding=finding,
        figure="confusion",
        performance=(
            f"{saved:.0%} of held-out specimens were named rightly, against {published:.0%} by "
            f"{yardstick} and {guess:.0%} by guessing the commonest class."
        ),
        caveat=leaks[0] if leaks else never or unseen,
    )


def on_damage(preservation: pd.DataFrame) -> list[str]:
    """A sentence on how simulated fragments fared, if there were any."""
    shown = preservation[preservation["preserved"].isin(["most", "about half"])]
    parts = [
        f"with {row.preserved} preserved, {row.accuracy:.0%} were right and {row.ok_share:.0%} ok"
        + (f" (of which {row.ok_right:.0%} right)" if row.ok_share else "")
        + ("" if row.can_be_ok else ", which does not show the promise, so none will be ok")
        for row in shown.itertuples()
    ]
    return [f"Of references damaged by simulation: {'; '.join(parts)}."] if parts else []


def notes(choices: Choices, model: Identifier, overall: np.ndarray, has_groups: bool) -> list[str]:
    """What a reader must know about the references."""
    units, labels, found = choices.problem.units, np.array(model.labels), []
    if rare := rare_classes(labels, units):
        found.append(f"Learned but not scored, having one specimen or group each: {listed(rare)}.")
    apart = np.where(units[:, None] == units, np.inf, overall).min(axis=1)
    if odd := np.array(model.names)[apart > _ODD_RATIO * np.median(apart)].tolist():
        found.append(
            f"Unlike every other specimen: {listed(odd)}. Check for a broken or wrong bone, or a "
            "fault in its scan or its landmarks."
        )
    partners = near_copies(overall, labels, units)
    if not has_groups and (partners >= 0).any():
        found.append(_on_near_copies(choices, partners))
    return found


def protocol(choices: Choices, group: str) -> str:
    """How the scores were measured, in one sentence."""
    kept = f", keeping each {group} on one side" if group else ""
    fitted = "kernel widths, weights" if "tda-mkl" in choices.problem.METHODS else "the alignment"
    return (
        f"Accuracy over {len(choices.search.outer)} random stratified splits that hold out "
        f"{choices.problem.settings.test_share:.0%} of each class{kept}; {fitted}, parameters and "
        "the method were chosen inside each training set."
    )


def methods_text(model: Identifier, method: str, choices: Choices) -> str:
    """A paragraph that a user could adapt for a paper."""
    settings = choices.problem.settings
    if isinstance(model.examiner, LandmarkExaminer):
        opening = _on_landmarks(model, model.examiner, method)
    else:
        opening = _on_scans(model, model.examiner.features, method)
    return (
        f"{opening}Accuracy was estimated over {len(choices.search.outer)} random stratified "
        "splits, with all choices made by cross-validation inside each training set. Damaged "
        "specimens were classified by regularised discriminants on the preserved part alone. "
        "Probabilities were calibrated by temperature scaling (Guo et al. 2017), and candidate "
        f"sets aim at {settings.coverage:.0%} coverage (Sadinle et al. 2019). An identification "
        "was accepted when its probability and its Mahalanobis distance passed a threshold set so "
        f"that {settings.ok_level:.0%} of accepted held-out specimens were right, with "
        f"{settings.unseen_share:.0%} of specimens from withheld classes."
    )


def _on_near_copies(choices: Choices, partners: np.ndarray) -> str:
    search, held_out = choices.search, choices.search.held_out
    right = choices.guesses(choices.problem.settings.method) == choices.problem.truth[held_out.rows]
    is_fair = np.concatenate(
        [~np.isin(partners[test], train) for train, test in search.nesting.outer]
    )
    fair = f"{right[is_fair].mean():.2f}" if is_fair.any() else "not known"
    return (
        f"{(partners >= 0).sum()} specimens come in pairs of near copies, as two bones of one "
        f"animal would. Without a near copy in training, accuracy is {fair}, not "
        f"{right.mean():.2f}. Name the column of individuals with --group."
    )


def _on_landmarks(model: Identifier, examiner: LandmarkExaminer, method: str) -> str:
    count, n_dimensions = examiner.alignment.consensus_.shape
    sliding = ""
    if examiner.scheme.curves or examiner.scheme.surface:
        sliding = "Semilandmarks slid to the least Procrustes distance (Perez et al. 2006). "
    size = " and log centroid size" if examiner.alignment.size else ""
    return (
        f"We classified {len(model.names)} specimens into {len(model.classes)} classes from "
        f"{count} landmarks in {n_dimensions} dimensions. Landmarks were superimposed by "
        "generalised Procrustes analysis with reflection (Gower 1975), and any that were missing "
        f"were estimated by thin-plate spline (Gunz et al. 2009). {sliding}The classifier was "
        f"{_CLASSIFIERS[method]}, on the Procrustes coordinates{size}. "
    )


def _on_scans(model: Identifier, features: Features, method: str) -> str:
    solved = "solved exactly" if features.exact_distances else _LINEARISED
    classifier = _CLASSIFIERS[method]
    if method != "tda-mkl":
        classifier = (
            "Gaussian-process regression on class indicators (Rasmussen and Williams 2006), using "
            + classifier
        )
    return (
        f"We classified {len(model.names)} scans into {len(model.classes)} classes without "
        "landmarks, following and extending Vuillien et al. (doi:10.5334/jcaa.181). On "
        f"{features.points:,} evenly spaced points of each surface we computed persistence "
        "diagrams of the alpha complex in dimensions 1 and 2 with GUDHI (Maria et al. 2014), raw "
        "and divided by size (the surface's root mean square radius). Order-2 Wasserstein "
        f"distances between diagrams were {solved} with POT (Flamary et al. 2021). We also "
        "measured distances in size, proportions, chord lengths (Osada et al. 2002) and spherical "
        "harmonic spectra (Kazhdan et al. 2003), and between surfaces and between convex outlines "
        "after aligning each pair. Each distance d gave a kernel exp(-d/w), with w set from the "
        f"standard deviation of the training distances. The classifier was {classifier}. "
    )

"""What the report says about a training."""

from paleoml.studies.shape.config import Settings
from paleoml.studies.shape.model import Identifier

CAPTIONS = {
    "accuracy_by_class": "Accuracy on each class: the mean and standard deviation over splits.",
    "kernel_weights": "What the saved model compares, and how its weights varied over the splits.",
    "weight_posterior": (
        "The posterior of the published method's four weights, with 90% intervals, given all "
        "specimens and the fitted coefficients."
    ),
    "withheld_classes": "How often each class is called unknown when it is left out of training.",
    "specimens": "The specimens that were misidentified most often. Check their labels and scans.",
}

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
}


def protocol(n_splits: int, settings: Settings, group: str | None) -> str:
    """How the scores were measured, in one sentence."""
    kept = f", keeping each {group} on one side" if group else ""
    return (
        f"Accuracy over {n_splits} random stratified splits that hold out "
        f"{settings.test_share:.0%} of each class{kept}; kernel widths, weights, parameters and "
        "the method were chosen inside each training set."
    )


def methods_text(model: Identifier, method: str, n_splits: int, settings: Settings) -> str:
    """A paragraph that a user could adapt for a paper."""
    solved = "exactly" if model.features.exact_distances else "on reduced diagrams"
    classifier = _CLASSIFIERS[method]
    if method != "tda-mkl":
        classifier = (
            "Gaussian-process regression on class indicators (Rasmussen and Williams 2006), using "
            + classifier
        )
    return (
        f"We classified {len(model.names)} scans into {len(model.classes)} classes without "
        "landmarks, following and extending Vuillien et al. (doi:10.5334/jcaa.181). On "
        f"{model.features.points:,} evenly spaced points of each surface we computed persistence "
        "diagrams of the alpha complex in dimensions 1 and 2 with GUDHI (Maria et al. 2014), raw "
        "and divided by size (the surface's root mean square radius). Order-2 Wasserstein "
        f"distances between diagrams were solved {solved} with POT (Flamary et al. 2021). We also "
        "measured distances in size, proportions, chord lengths (Osada et al. 2002) and spherical "
        "harmonic spectra (Kazhdan et al. 2003), and between surfaces and between convex outlines "
        "after aligning each pair. Each distance d gave a kernel exp(-d/w), with w set from the "
        f"standard deviation of the training distances. The classifier was {classifier}. Accuracy "
        f"was estimated over {n_splits} random stratified splits, with all choices made by "
        "cross-validation inside each training set. Probabilities were calibrated by temperature "
        f"scaling (Guo et al. 2017), and candidate sets aim at {settings.coverage:.0%} coverage "
        "(Sadinle et al. 2019)."
    )

"""The shape study's figures."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde
from sklearn.metrics.pairwise import euclidean_distances

from paleoml.core.results import Result
from paleoml.modelling.ordination import principal_coordinates
from paleoml.report import plots
from paleoml.report.style import BLACK, BLUE, GREY, ORANGE, RED, Plate, italicise, new_figure
from paleoml.studies.shape.config import TOPOLOGICAL
from paleoml.studies.shape.examining import LandmarkExaminer
from paleoml.studies.shape.methods.kernels import similarities
from paleoml.studies.shape.outputs.deformations import draw_deformation
from paleoml.studies.shape.outputs.portraits import portraits

_MOST_CLASSES = 20
_MOST_DRAWN = 6
_EXAGGERATION = 2
_KINDS = {"loop": "loops (red)", "void": "voids (blue, dashed)"}


def draw(result: Result) -> Iterator[Plate]:
    """The scores, the kernels and their weights, and the shapes themselves."""
    model, drawing, tables = result.model, result.drawing, result.tables
    yield Plate(
        "accuracy",
        "Accuracy over the splits, by method and by class. Boxes span the middle half of the "
        "splits; the line is the median and the diamond the mean.",
        _accuracy(result),
    )
    counts = tables["confusion"].set_index(["class", "prediction"])["count"].unstack(fill_value=0)
    yield Plate(
        "confusion",
        "What held-out specimens were taken for, summed over the splits.",
        plots.confusion_matrix(counts.reindex(columns=model.classes, fill_value=0)),
    )
    has_landmarks = isinstance(model.examiner, LandmarkExaminer)
    distances, by = drawing["overall"], "overall form"
    if has_landmarks:
        shapes = model.space.shapes / np.sqrt(model.space.shapes.shape[1])
        distances, by = euclidean_distances(shapes), "Procrustes distance"
    yield Plate(
        "ordination",
        f"The specimens by {by} (principal coordinates). The labels played no part.",
        plots.ordination(principal_coordinates(distances), model.labels),
    )
    if has_landmarks:
        yield Plate(
            "mean_shapes",
            "The mean shape of each of the larger classes (dots), with lines from the mean of all "
            "specimens and a grid that bends with the difference. Differences are drawn "
            f"{_EXAGGERATION} times their size.",
            _mean_shapes(model),
        )
    else:
        yield from _scan_plates(result)


def _scan_plates(result: Result) -> Iterator[Plate]:
    model, drawing, tables = result.model, result.drawing, result.tables
    yield Plate(
        "kernels",
        "Similarity between specimens, sorted by class: the four topological kernels, their "
        "learned combination, and the saved model's. Bright blocks on the diagonal are classes "
        "that hold together.",
        _kernels(result),
    )
    yield Plate(
        "weights",
        "Left: the posterior of the published method's kernel weights; it stays near the prior "
        "when any mixture separates the training specimens. Right: the saved model's weights, "
        "with their mean and standard deviation over the splits.",
        _weights(drawing["posterior"], tables["kernel_weights"]),
    )
    marked = dict(list(drawing["marked"].items())[:_MOST_DRAWN])
    titles = {
        name: f"{_short(model.labels[model.names.index(name)])}\n{name[-30:]}" for name in marked
    }
    yield Plate(
        "diagrams",
        "Persistence diagrams, in the scans' own unit. The further a point is above the diagonal, "
        "the more marked the loop or void; those near it come from the spacing of the points.",
        _diagrams({titles[name]: specimen.diagrams for name, (_, specimen) in marked.items()}),
    )
    places = tables["places"]
    kinds = set(places["kind"][places["file"].isin(marked)])
    shown = " and ".join(text for kind, text in _KINDS.items() if kind in kinds)
    caption = (
        f"Where the most persistent {shown} lie, from two sides. Circles show each feature as it "
        "closes, even inside the bone. The coloured meshes are in the bundle's marked folder."
    )
    bare = "Specimens from two sides. They have no loop or void wider than the points' spacing."
    yield Plate(
        "places",
        caption if kinds else bare,
        portraits(
            {titles[n]: (path, places[places["file"] == n]) for n, (path, _) in marked.items()}
        ),
    )


def _accuracy(result: Result) -> Figure:
    saved, published = (score.method for score in result.scores[:2])
    by_split = result.tables["accuracy_by_split"]
    common = pd.Series(result.model.labels).value_counts().index
    classes = sorted(common[common.isin(by_split["class"])][:_MOST_CLASSES])
    height = 1.2 + 0.4 * max(len(classes), len(result.scores))
    figure, (left, right) = new_figure(1, 2, (9, height), sharex=True)
    colours = {"saved": BLUE, "published": ORANGE}
    for row, score in enumerate(result.scores):
        _boxes(left, [score.folds], [row], colours.get(score.role, GREY), 0.6)
    names = [f"{score.method} ({score.role})" for score in result.scores]
    left.set_yticks(range(len(names)), names)
    accuracies = by_split.groupby(["method", "class"])["accuracy"]
    for method, colour, shift in ((saved, BLUE, -0.18), (published, ORANGE, 0.18)):
        values = [accuracies.get_group((method, name)) for name in classes]
        _boxes(right, values, np.arange(len(classes)) + shift, colour, 0.3)
    right.set_yticks(range(len(classes)), [_short(name) for name in classes])
    italicise(right.get_yticklabels())
    for axes, title in ((left, "All classes"), (right, "By class, in the same colours")):
        axes.set(title=title, xlabel="Accuracy (share of held-out specimens)", xlim=(-0.03, 1.03))
        axes.invert_yaxis()
    return figure


def _mean_shapes(model: Any) -> Figure:
    consensus, labels = model.examiner.alignment.consensus_, np.array(model.labels)
    classes = sorted(pd.Series(labels).value_counts().index[:9])
    columns = 2 if len(classes) in (2, 4) else 3
    rows = math.ceil(len(classes) / columns)
    figure, grid = new_figure(
        rows, columns, (9, 2.3 * rows + 0.4), squeeze=False, sharex=True, sharey=True
    )
    for axes, name in zip(grid.ravel(), classes, strict=False):
        mean = model.space.shapes[labels == name].mean(axis=0) / np.sqrt(consensus.size)
        draw_deformation(axes, consensus, consensus + _EXAGGERATION * mean.reshape(consensus.shape))
        italicise([axes.set_title(_short(name))])
    for axes in grid.ravel()[len(classes) :]:
        axes.set_visible(False)
    figure.supxlabel("Along the longest axis (centroid sizes)", size=9)
    return figure


def _boxes(axes: Any, values: list, positions: Any, colour: str, width: float) -> None:
    axes.boxplot(
        values,
        positions=positions,
        widths=width,
        orientation="horizontal",
        patch_artist=True,
        showmeans=True,
        manage_ticks=False,
        boxprops={"facecolor": colour, "edgecolor": colour},
        medianprops={"color": BLACK},
        whiskerprops={"color": colour},
        capprops={"color": colour},
        flierprops={"marker": ".", "markeredgecolor": colour},
        meanprops={"marker": "D", "markerfacecolor": "white", "markeredgecolor": colour, "ms": 5},
    )


def _kernels(result: Result) -> Figure:
    distances, tda_mkl = result.drawing["distances"], result.drawing["tda_mkl"]
    single = similarities(distances[: len(TOPOLOGICAL)], tda_mkl.widths_[: len(TOPOLOGICAL)])
    kernels = dict(zip(map(_plain, TOPOLOGICAL), single, strict=True))
    kernels["Learned (tda-mkl)"] = tda_mkl.kernel(distances)
    kernels[f"Saved ({result.method})"] = result.model.examiner.classifier.kernel(distances)
    order = np.argsort(result.model.labels, kind="stable")
    classes, sizes = np.unique(result.model.labels, return_counts=True)
    named = sizes >= len(order) / 16
    middles, names = (
        (np.cumsum(sizes) - sizes / 2 - 0.5)[named],
        [_short(n) for n in classes[named]],
    )
    figure, grid = new_figure(2, 3, (9, 6.2), sharex=True, sharey=True)
    for axes, (title, kernel) in zip(grid.T.ravel(), kernels.items(), strict=True):
        image = axes.imshow(kernel[np.ix_(order, order)], vmin=0, vmax=1, interpolation="nearest")
        axes.set_title(title)
        axes.tick_params(axis="x", rotation=90)
    grid[0, 0].set_yticks(middles, names)
    grid[0, 0].set_xticks(middles, names)
    for axes in grid.ravel():
        italicise([*axes.get_xticklabels(), *axes.get_yticklabels()])
    figure.colorbar(image, ax=grid, label="Similarity (0 to 1)", shrink=0.6)
    return figure


def _weights(posterior: pd.DataFrame, weights: pd.DataFrame) -> Figure:
    figure, (left, right) = new_figure(1, 2, (9, 3.6))
    shares = np.linspace(0, 1, 400)
    for (name, draws), dashes in zip(posterior.items(), ("-", "--", "-.", ":"), strict=True):
        # Reflecting the density keeps its mass between zero and one.
        density = gaussian_kde(draws)
        mirrored = density(shares) + density(-shares) + density(2 - shares)
        left.plot(shares, mirrored, dashes, label=_plain(str(name)))
    left.fill_between(shares, 3 * (1 - shares) ** 2, color=GREY, alpha=0.2, lw=0, label="Prior")
    left.set(xlabel="Weight (the four sum to 1)", ylabel="Posterior density", title="tda-mkl")
    left.legend()
    rows = [_plain(name) for name in weights["kernel"]]
    right.barh(rows, weights["weight"], color=BLUE, label="Saved")
    spread = {"xerr": weights["sd_over_splits"], "fmt": ".", "color": BLACK, "lw": 1}
    right.errorbar(weights["mean_over_splits"], rows, label="Over the splits", **spread)
    right.set(xlabel="Weight (all sum to 1)", xlim=(0, 1.02), title="Saved model")
    right.invert_yaxis()
    right.legend()
    return figure


def _diagrams(diagrams: dict[str, dict[str, np.ndarray]]) -> Figure:
    columns = 2 if len(diagrams) in (2, 4) else min(len(diagrams), 3)
    rows = math.ceil(len(diagrams) / columns)
    figure, grid = new_figure(
        rows, columns, (3.2 * columns, 3 * rows + 0.3), sharex=True, sharey=True, squeeze=False
    )
    for axes, (title, kinds) in zip(grid.ravel(), diagrams.items(), strict=False):
        axes.axline((0, 0), slope=1, color=GREY, lw=0.6)
        for (kind, points), colour, marker in zip(kinds.items(), (RED, BLUE), "o^", strict=True):
            look = {"c": colour, "marker": marker, "s": 14, "lw": 0, "rasterized": True}
            axes.scatter(*points.T, label=f"{kind}s".capitalize(), **look)
        axes.set_title(title)
    for axes in grid.ravel()[len(diagrams) :]:
        axes.set_visible(False)
    grid[0, 0].legend(loc="lower right")
    figure.supxlabel("Birth radius (scan units)", size=9)
    figure.supylabel("Death radius (scan units)", size=9)
    return figure


def _plain(kernel: str) -> str:
    return kernel.replace("_", ", ").capitalize()


def _short(label: str) -> str:
    return label if len(label) <= 26 else f"{label[:25]}…"
